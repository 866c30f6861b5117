"""The bucket sort's variants leave the signatures that docs/reference/study.md describes."""

import pytest

from example_programs import counts, has_feature, watch_example
from fabric_jobs import sandia
from harness import MPI_RUNTIMES, ROOT, Runtime

pytestmark = pytest.mark.long_variants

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


# The calls that each variant is told to change. The advice leads to the next variant, and the fourth gets none.
ADVICE = {
    "blocking": [("blocking-exchange", "atomic"), ("blocking-exchange", "put")],
    "nb-put": [("blocking-exchange", "atomic")],
    "nb-all": [("no-read-write-overlap", "put")],
    "pipelined": [],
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


def assert_advice(job, api, variant, nonblocking_atomics=True):
    if variant not in ADVICE:
        return
    source = (ROOT / "examples" / "sort" / f"exchange_{api}.c").read_text().splitlines()
    found = []
    for finding in job.run.findings(phase="trial"):
        assert finding.id != "incast"
        if finding.id in ("blocking-exchange", "no-read-write-overlap"):
            file, line = finding.site.split(":")
            assert file == f"exchange_{api}.c"
            assert finding.call in source[int(line) - 1]
            function = next(text for text in reversed(source[: int(line)]) if text.startswith("static"))
            assert f"send_{variant.replace('-', '_')}(" in function
            found.append((finding.id, "put" if "put" in finding.call.lower() else "atomic"))
    assert sorted(found) == [advice for advice in ADVICE[variant] if nonblocking_atomics or advice[1] != "atomic"]


@pytest.mark.parametrize("variant", SIGNATURES)
def test_mpi_variant(mpi, out, variant):
    job = sort(mpi, out, variant=variant)
    assert_signature(job, variant)
    assert_advice(job, "mpi", variant)


@pytest.mark.parametrize("variant", SIGNATURES)
def test_shmem_variant(shmem, out, variant):
    nonblocking_atomics = has_feature(shmem, "SHMEM_MINOR_VERSION >= 5")
    if nonblocking_atomics or variant.startswith(("blocking", "nb-put")):
        job = sort(shmem, out, variant=variant)
        assert_signature(job, variant)
        assert_advice(job, "shmem", variant, nonblocking_atomics)
    else:
        job = sort(shmem, out, pes=1, variant=variant, check=False)
        assert job.returncode == 2
        assert "needs the non-blocking atomics of OpenSHMEM 1.5" in job.stderr


@pytest.mark.parametrize("schedule", ["round-robin", "incast", "permuted"])
def test_the_schedule_is_recognised(shmem, out, schedule):
    run = sort(shmem, out, pes=6, schedule=schedule).run
    assert run.schedule("call", phase="trial").sites["schedule"].tolist() == [schedule] * 2
    assert ("incast" in [finding.id for finding in run.findings()]) == (schedule == "incast")


@pytest.mark.parametrize(("pes", "keys", "variant"), [(1, 100, "blocking"), (3, 1, "pipelined-4t")])
def test_one_pe_and_empty_buckets(out, pes, keys, variant):
    job = sort(Runtime(MPI_RUNTIMES[0]), out, pes, keys=keys, variant=variant)
    assert counts(job, "issued_write", "bytes_written", phase="trial") == [(TRIALS * pes, TRIALS * 4 * keys)] * pes


def test_only_the_pipeline_interleaves_reads_and_writes(tmp_path):
    mpi, surely = Runtime(MPI_RUNTIMES[0]), {}
    for variant in ("nb-all", "pipelined"):
        # Puts of 2 MB outlast the interval, so that samples fall between them.
        job = sort(mpi, tmp_path / variant, variant=variant, keys=1 << 21, trials=5, options=["--interval", "100us"])
        surely[variant] = job.run.overlap("call").read_write_bounds[0]
    assert surely["nb-all"] == 0
    assert surely["pipelined"] > 0


@pytest.mark.parametrize(("variant", "reads"), [("nb-put", 1), ("nb-all", PES), ("pipelined", PES)])
def test_the_signatures_at_the_fabric_layer(out, variant, reads):
    """Peaks are sampled there, so it takes many exchanges to be sure of seeing one."""
    run = sort(sandia(), out, variant=variant, keys=1 << 18, trials=20, options=["--interval", "100us"]).run
    pending = run.pending("fabric", phase="trial").table
    assert pending["peak_read"].max() == reads
    assert pending["peak_write"].min() > 1
    if variant != "nb-put":
        assert (run.overlap("fabric", phase="trial").read_write_bounds[0] > 0) == (variant == "pipelined")
