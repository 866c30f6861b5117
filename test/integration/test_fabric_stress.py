"""Threads against the collector at 100 us. bench/fabric_stress runs this 50 times over."""

import os
import shutil

import pytest

from fabric_jobs import MPICH, OPEN_MPI, fabric_samples, has_target, provenance, sandia, tapped
from harness import Runtime

RUNS = int(os.environ.get("FABRIC_STRESS_RUNS", "2"))
MODES = ["auto", "direct", "auto", "passive", "auto"]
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
