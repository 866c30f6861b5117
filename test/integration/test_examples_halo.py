"""Every form of the halo exchange gives the exact result, with the traffic that its grid implies."""

import pytest

from example_programs import has_feature, watch_example
from harness import MPI_RUNTIMES, Runtime

WARMUP, STEPS = 1, 5

# On 2 by 2 PEs, a field of 33 cells a side has tiles 16 and 17 wide: (origin, target) and the edge's length.
SIZE = 33
EDGES = {(0, 1): 16, (1, 0): 16, (0, 2): 16, (2, 0): 16, (2, 3): 17, (3, 2): 17, (1, 3): 17, (3, 1): 17}


def halo(runtime, out, form, pes=4, **arguments):
    arguments = {"size": SIZE, "warmup": WARMUP, "steps": STEPS} | arguments
    return watch_example(runtime, out, pes, f"halo-{runtime.api}", form=form, **arguments)


def writes_to_others(job):
    pairs = job.run.matrix(phase="trial").pairs.query("origin != target")
    assert not pairs["reads"].any()
    return {(row.origin, row.target): (row.writes, row.bytes_written) for row in pairs.itertuples()}


def edges_with(notifications):
    return {pair: (STEPS * (1 + notifications), STEPS * 8 * (cells + notifications)) for pair, cells in EDGES.items()}


@pytest.mark.long_variants
@pytest.mark.parametrize("form", ["send-receive", "fence", "pscw-new-window", "pscw", "dynamic", "notify"])
def test_mpi_form(mpi, out, form):
    job = halo(mpi, out, form, options=["--waits"])
    assert writes_to_others(job) == ({} if form == "send-receive" else edges_with(notifications=form == "notify"))
    windows = {"send-receive": 0, "pscw-new-window": 2 * (WARMUP + STEPS)}.get(form, 2)
    kinds = [context["kind"] for context in job.run.metadata(0)["contexts"]]
    assert kinds == ["dynamic" if form == "dynamic" else "created"] * windows
    found = {finding.id for finding in job.run.findings()} & {"unneeded-sync", "window-churn"}
    assert found == {"fence": {"unneeded-sync"}, "pscw-new-window": {"window-churn"}}.get(form, set())

    # Along each axis a PE has one neighbour, where a fence synchronizes it with three PEs.
    epochs = 4 * 2 * (WARMUP + STEPS)
    expected = {"fence": (3 * epochs, 2 * epochs), "send-receive": (0, 0), "notify": (0, 0)}.get(form, (epochs, 0))
    waits = job.run.waits()
    assert (waits.pairs, waits.unneeded) == expected


def test_the_fence_on_3_by_3_pes_is_five_sixths_unneeded(out):
    job = halo(Runtime(MPI_RUNTIMES[0]), out, "fence", pes=9, options=["--waits"])
    (finding,) = (finding for finding in job.run.findings(phase="trial") if finding.id == "unneeded-sync")
    # Along each axis, 12 of the 9 * 8 ordered pairs are neighbours.
    assert (finding.evidence["pairs"], finding.evidence["unneeded"]) == (2 * STEPS * 72, 2 * STEPS * 60)
    assert finding.evidence["unneeded_share"] == pytest.approx(5 / 6)
    assert finding.site.startswith("forms_mpi.c:")


def test_put_and_flag(shmem, out):
    assert writes_to_others(halo(shmem, out, "put-flag")) == edges_with(notifications=1)


def test_put_with_signal(shmem, out):
    if has_feature(shmem, "defined SHMEM_SIGNAL_SET"):
        assert writes_to_others(halo(shmem, out, "put-signal")) == edges_with(notifications=0)
    else:
        job = halo(shmem, out, "put-signal", pes=1, check=False)
        assert job.returncode == 2
        assert "needs the put-with-signal of OpenSHMEM 1.5" in job.stderr
