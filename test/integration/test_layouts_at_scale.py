"""A job of 66 PEs over three hosts, in both layouts."""

import contextlib
import os
import random
import shlex
import signal
import subprocess
import time

import pandas as pd
import pytest

import pcntr
from harness import ROOT, Runtime, environment
from pcntr.errors import RunError
from pcntr.summary import summarize

HOSTS = ROOT / "test" / "hosts"
PES = 66
COUNTERS = ["issued_write", "completed_write", "bytes_written", "target", "peak_pending_write"]


def job(settings, *steps):
    openmpi = Runtime("openmpi")
    mca = {"plm_rsh_agent": HOSTS, "plm_rsh_no_tree_spawn": 1, "pml": "ob1", "btl": "self,tcp", "osc": "pt2pt"}
    mca |= {"mpi_yield_when_idle": 1, "odls_base_sigkill_timeout": 0}
    options = [word for name, value in mca.items() for word in ("--mca", name, value)]
    options += [word for name, value in settings.items() for word in ("-x", f"{name}={value}")]
    hosts = ",".join(f"10.77.0.{host}:{PES // 3}" for host in (1, 2, 3))
    launcher = ["mpirun.openmpi", "--allow-run-as-root", *options, "--host", hosts, "--bind-to", "none", "-n", PES]
    return [str(word) for word in (HOSTS, *launcher, openmpi.compile("mpi_script.c", linked=True), *steps)]


def look_until_all_have_put(out, least, launcher):
    while launcher.poll() is None:
        time.sleep(0.5)
        with contextlib.suppress(RunError):
            run = pcntr.load(out, cache=False)
            writes = run.totals(layer="call").set_index("pe").issued_write.fillna(0)
            if (writes >= least).sum() == PES:
                return writes, [run.metadata(pe)["pid"] for pe in range(PES)]
    raise AssertionError(f"the job ended by itself, with {launcher.returncode}")


@pytest.mark.long
@pytest.mark.parametrize("layout", ["pe", "host"])
def test_the_totals_are_exact_and_random_kills_lose_none(out, tmp_path, layout):
    """Starting takes most of the time, so one job does for both: it stops collecting, copies that finished run, and
    collects again until it is killed. No test can count on hitting a write; test_host_layout.py tears some."""
    finished = tmp_path / "finished"
    counted = ["register", "start", "put", 20, "flush", "begin", "late", "put", 300, "flush", "end", "stop", "barrier"]
    keep = ["shell", shlex.join(["cp", "-r", str(out), str(finished)]), "barrier"]
    go_on = ["start", *["put", 1, "sleep", 100] * 300, "hang"]
    settings = {"PCNTR_OUTPUT": out, "PCNTR_LAYOUT": layout, "PCNTR_BUFFER": 1, "PCNTR_INTERVAL": "100ms"}
    command = job(settings, *counted, *keep, *go_on)
    with subprocess.Popen(command, env=environment(), stdin=subprocess.DEVNULL) as launcher:
        while launcher.poll() is None and not finished.exists():
            time.sleep(0.2)
        seen, pids = look_until_all_have_put(out, 321, launcher)
        for pid in random.sample(pids, PES // 3):
            time.sleep(random.uniform(0, 0.01))
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
    assert launcher.returncode not in (0, 124), "124 is the timeout: no kill ended the job"

    run = pcntr.load(finished)
    assert run.complete and not run.warnings
    assert run.totals(layer="call")[COUNTERS].to_numpy().tolist() == [[320, 320, 2560, 320, 300]] * PES
    assert list(run.totals(layer="call", phase="late").issued_write) == [300] * PES
    assert [run.metadata(pe)["host"] for pe in range(PES)] == [f"node{1 + pe * 3 // PES}" for pe in range(PES)]
    files_of_hosts = [len(list(out.glob(f"host-node{host}-*"))) for host in (1, 2, 3)]
    assert (files_of_hosts, any(out.glob("pe-*"))) == (([10] * 3, False) if layout == "host" else ([0] * 3, True))

    run = pcntr.load(out, cache=False)
    totals = run.totals(layer="call").set_index("pe")
    assert (totals.issued_write >= seen).all() and (totals.issued_write <= 620).all()
    assert list(totals.completed_write) == [320] * PES
    assert (summarize(run)["complete"], run.damage()) == (False, [])
    assert all("pe" in pd.read_csv(path) for path in out.glob("*.samples.csv"))
