"""The short examples: each verifies its own result, and its traffic is known exactly."""

from collections import Counter

import pytest

from example_programs import counts, examples_of, watch_example
from harness import execute

TRAFFIC = ("issued_write", "bytes_written", "issued_read", "bytes_read")


def scramble(x):
    x = (x + 0x9E3779B97F4A7C15) % 2**64
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
    return x ^ x >> 31


def test_the_stencil_stands_as_2_3_4_on_its_grid(shmem, out):
    steps, tile = 5, 32
    imbalance = watch_example(shmem, out, 9, "stencil", tile=tile, steps=steps).run.imbalance("call", phase="steps")
    assert imbalance.grid == (3, 3)
    for metric, unit in (("operations", steps), ("target", steps), ("bytes", steps * tile * 8)):
        assert (imbalance.on_grid(metric) / unit).to_numpy().tolist() == [[2, 3, 2], [3, 4, 3], [2, 3, 2]]


def test_hash_table(shmem, out):
    pes, keys = 3, 200
    job = watch_example(shmem, out, pes, "hashtable", keys=keys)
    assert counts(job, *TRAFFIC, phase="insert") == [(keys, 24 * keys, 2 * keys, 16 * keys)] * pes

    hashes = [scramble(key) for key in range(pes * keys)]
    owned = Counter(value % pes for value in hashes)
    assert counts(job, "target", phase="insert") == [(3 * owned[pe],) for pe in range(pes)]

    # Which entry comes first in a chain depends on timing, but each place in it is looked up once.
    chains = Counter((value % pes, value // pes % keys) for value in hashes)
    entries = sum(length * (length + 1) // 2 for length in chains.values())
    looked_up = [sum(column) for column in zip(*counts(job, *TRAFFIC, phase="look-up"), strict=True)]
    assert looked_up == [0, 0, pes * keys + entries, 8 * pes * keys + 24 * entries]
    assert job.run.schedule().kind is None


def test_sparse_exchange(mpi, out):
    pes, messages = 4, 2 * 5
    job = watch_example(mpi, out, pes, "sparse-exchange", targets=2, rounds=5)
    assert counts(job, *TRAFFIC, phase="exchange") == [(messages, 256 * messages, messages, 8 * messages)] * pes
    assert counts(job, "peak_pending_write", "peak_pending_read") == [(2, 2)] * pes
    pairs = job.run.matrix().pairs
    assert (pairs["origin"] != pairs["target"]).all()
    assert (pairs["writes"] == pairs["reads"]).all()


def test_fft(mpi, out):
    pes, size, rounds = 4, 16, 3
    job = watch_example(mpi, out, pes, "fft", size=size, rounds=rounds)
    assert counts(job, *TRAFFIC, phase="transform") == [(rounds * size, rounds * 16 * size**3 // pes, 0, 0)] * pes
    assert counts(job, "peak_pending_write") == [(size,)] * pes, "every put of a round is pending at once"
    assert job.run.schedule().kind == "round-robin"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["sort-mpi", "--variant", "fast"], "--variant cannot be 'fast'"),
        (["sort-mpi", "--keys", "12x"], "--keys cannot be '12x'"),
        (["sort-mpi", "--keys", "0"], "--keys cannot be '0'"),
        (["sort-mpi", "--keys"], "--keys needs a value"),
        (["halo-mpi", "--keys", "1"], "unknown option '--keys'"),
        (["halo-mpi", "--size", "1"], "too small for 2 by 1 PEs"),
        (["fft", "--size", "24"], "power of two"),
        (["sparse-exchange", "--targets", "2"], "at least 3 ranks"),
    ],
)
def test_a_bad_command_line_is_refused_once(one_mpi, words, cause):
    result = execute([*one_mpi.launcher(2), examples_of(one_mpi) / words[0], *words[1:]])
    assert result.returncode == 2
    assert result.stderr.count(cause) == 1
