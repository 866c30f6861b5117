"""Every form of the halo exchange gives the exact result, with the traffic that its grid implies."""

import pytest

from example_programs import has_feature, watch_example

WARMUP, STEPS = 1, 4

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


@pytest.mark.parametrize("form", ["send-receive", "fence", "pscw-new-window", "pscw", "dynamic", "notify"])
def test_mpi_form(mpi, out, form):
    job = halo(mpi, out, form)
    assert writes_to_others(job) == ({} if form == "send-receive" else edges_with(notifications=form == "notify"))
    windows = {"send-receive": 0, "pscw-new-window": 2 * (WARMUP + STEPS)}.get(form, 2)
    kinds = [context["kind"] for context in job.run.metadata(0)["contexts"]]
    assert kinds == ["dynamic" if form == "dynamic" else "created"] * windows


def test_put_and_flag(shmem, out):
    assert writes_to_others(halo(shmem, out, "put-flag")) == edges_with(notifications=1)


def test_put_with_signal(shmem, out):
    if has_feature(shmem, "defined SHMEM_SIGNAL_SET"):
        assert writes_to_others(halo(shmem, out, "put-signal")) == edges_with(notifications=0)
    else:
        job = halo(shmem, out, "put-signal", pes=1, check=False)
        assert job.returncode == 2
        assert "needs the put-with-signal of OpenSHMEM 1.5" in job.stderr
