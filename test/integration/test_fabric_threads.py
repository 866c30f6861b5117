"""Threads against the collector at 100 us. bench/fabric_stress runs this 50 times over."""

import os
import shutil

import pytest

import ucx_jobs
from fabric_jobs import MPICH, OPEN_MPI, fabric_samples, has_target, provenance, sandia, tapped
from harness import Runtime

RUNS = int(os.environ.get("FABRIC_STRESS_RUNS", "2"))
MODES = ["auto", "direct", "auto", "passive", "auto"]
OVER_UCX = ["openmpi-ucx-sm", "openmpi-ucx-sm-shmem", "mpich-ucx-tcp"]
if RUNS > 2:
    OVER_UCX += ["openmpi-ucx-tcp", "openmpi-ucx-tcp-shmem", "mpich-ucx-sm"]
    OVER_UCX += [f"{name}-ucx-{over}" for name in ("openmpi5", "mpich5") for over in ("sm", "tcp")]
    OVER_UCX += ["openmpi5-ucx-sm-shmem", "openmpi5-ucx-tcp-shmem"]
# Without pcntr too, these mostly crash or hang when threads share a window, or make contexts.
FRAGILE = ("openmpi5-ucx-sm", "openmpi5-ucx-tcp", "openmpi-ucx-tcp-shmem", "openmpi5-ucx-tcp-shmem")
IN_FLIGHT = 4 * 16  # of each direction: the threads times the longest burst


def check_samples(job):
    # Bounds on one counter of both directions can put all that is pending under either.
    most = IN_FLIGHT * (2 if provenance(job, "completed_write")["source"].startswith("one event counter") else 1)
    for _, rows in fabric_samples(job).groupby(["pe", "context"], observed=True):
        for name in ("issued_write", "completed_write", "issued_read", "completed_read", "target"):
            assert rows[name].dropna().is_monotonic_increasing
        for direction in ("write", "read"):
            issued, completed = (rows[f"{of}_{direction}"].dropna().astype("int64") for of in ("issued", "completed"))
            assert (issued - completed).between(0, most).all()


def check_totals(job, runtime, mode):
    pairs = dict(map(int, line.split()) for line in job.stdout.splitlines())
    for row in job.totals("fabric"):
        # Sandia's barriers are a few more writes, and its target counter has no gets.
        own = row["issued_write"] - pairs[row["pe"]]
        assert 0 < own < 16 if runtime.api == "shmem" else own == 0
        assert row["completed_write"] == row["issued_write"]
        assert row["completed_read"] == row["issued_read"] == pairs[row["pe"]]
        if has_target(runtime) and mode != "passive":
            assert row["target"] == pairs[1 - row["pe"]] * (1 if runtime.api == "shmem" else 2) + own


@pytest.mark.long_variants
@pytest.mark.parametrize("run", range(RUNS))
@pytest.mark.parametrize("name", [*OPEN_MPI, *MPICH, "sandia"])
def test_stress(name, run, out):
    runtime = sandia() if name == "sandia" else Runtime(name)
    mode = MODES[run % len(MODES)]
    job = tapped(runtime, out, runtime.compile(f"fabric_{runtime.api}.c", "-pthread"), "stress", 300, mode=mode)
    assert job.run.complete
    check_samples(job)
    check_totals(job, runtime, mode)
    shutil.rmtree(out)


@pytest.mark.long
@pytest.mark.parametrize("run", range(RUNS if RUNS > 2 else 1))
@pytest.mark.parametrize("name", OVER_UCX)
def test_stress_over_ucx(name, run, out):
    runtime = Runtime(name)
    job = ucx_jobs.run(runtime, out, "gentle" if name in FRAGILE else "stress", 300, source=f"fabric_{runtime.api}.c")
    check_samples(job)
    pairs = dict(map(int, line.split()) for line in job.stdout.splitlines())
    ucx_jobs.assert_all_ended(job.totals("fabric"))
    for row in job.totals("fabric"):
        # OpenSHMEM's barriers are a few more operations.
        own = [row[name] - pairs[row["pe"]] for name in ("issued_write", "issued_read")]
        assert all(0 <= count < (64 if runtime.api == "shmem" else 1) for count in own)
    shutil.rmtree(out)
