"""The bucket sort's variants leave the signatures that docs/study.md describes."""

import pytest

from example_programs import counts, has_feature, watch_example
from harness import MPI_RUNTIMES, Runtime

PES, KEYS, WARMUP, TRIALS = 4, 4096, 1, 3

# Threads, and the most reads and writes that are pending at once on each thread's context.
SIGNATURES = {
    "blocking": (1, 1, 1),
    "nb-put": (1, 1, PES),
    "nb-all": (1, PES, PES),
    "pipelined": (1, PES, PES),
    "nb-put-2t": (2, 1, PES // 2),
    "nb-put-4t": (4, 1, PES // 4),
    "pipelined-2t": (2, PES // 2, PES // 2),
    "pipelined-4t": (4, PES // 4, PES // 4),
}


def sort(runtime, out, pes=PES, **arguments):
    arguments = {"keys": KEYS, "warmup": WARMUP, "trials": TRIALS} | arguments
    return watch_example(runtime, out, pes, f"sort-{runtime.api}", **arguments)


def assert_signature(job, variant):
    for phase, rounds in (("warm-up", WARMUP), ("trial", TRIALS)):
        operations = rounds * PES
        assert counts(job, "issued_read", "completed_read", "bytes_read", phase=phase) == (
            [(operations, operations, 8 * operations)] * PES
        )
        assert counts(job, "issued_write", "completed_write", "bytes_written", "target", phase=phase) == (
            [(operations, operations, 4 * KEYS * rounds, 2 * operations)] * PES
        )
    threads, reads, writes = SIGNATURES[variant]
    contexts = job.run.pending("call", phase="trial").table.query("peak_write > 0")
    assert contexts[["peak_read", "peak_write"]].to_numpy().tolist() == [[reads, writes]] * (PES * threads)


@pytest.mark.parametrize("variant", SIGNATURES)
def test_mpi_variant(mpi, out, variant):
    assert_signature(sort(mpi, out, variant=variant), variant)


@pytest.mark.parametrize("variant", SIGNATURES)
def test_shmem_variant(shmem, out, variant):
    if variant.startswith(("blocking", "nb-put")) or has_feature(shmem, "SHMEM_MINOR_VERSION >= 5"):
        assert_signature(sort(shmem, out, variant=variant), variant)
    else:
        job = sort(shmem, out, pes=1, variant=variant, check=False)
        assert job.returncode == 2
        assert "needs the non-blocking atomics of OpenSHMEM 1.5" in job.stderr


@pytest.mark.parametrize("schedule", ["round-robin", "incast", "permuted"])
def test_the_schedule_is_recognised(shmem, out, schedule):
    sites = sort(shmem, out, pes=6, schedule=schedule).run.schedule("call", phase="trial").sites
    assert sites["schedule"].tolist() == [schedule] * 2


@pytest.mark.parametrize(("pes", "keys", "variant"), [(1, 100, "blocking"), (3, 1, "pipelined-4t")])
def test_one_pe_and_empty_buckets(out, pes, keys, variant):
    job = sort(Runtime(MPI_RUNTIMES[0]), out, pes, keys=keys, variant=variant)
    assert counts(job, "issued_write", "bytes_written", phase="trial") == [(TRIALS * pes, TRIALS * 4 * keys)] * pes
