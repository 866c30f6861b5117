"""Init, finalize and CPUs on real jobs, and which of the jobs that stand still are stalled."""

import contextlib
import os
import subprocess
import time

import pytest

import pcntr
from harness import MPI_RUNTIMES, SHMEM_RUNTIMES, Runtime, environment
from marks import site
from pcntr import schema
from pcntr.errors import RunError
from pcntr.live import Job

pytestmark = pytest.mark.long_variants

CALLS = {"mpi": ("MPI_Init", "MPI_Finalize"), "shmem": ("shmem_init", "shmem_finalize")}
ONE_CPU = min(os.sched_getaffinity(0))


@pytest.fixture(scope="session", params=[*SHMEM_RUNTIMES, MPI_RUNTIMES[-1]])
def runtime(request):
    return Runtime(request.param)


def program(runtime):
    return runtime.compile("edges.c", "-pthread", *(["-DSHMEM"] if runtime.api == "shmem" else []))


def launch(runtime, out, pes, *words, before=(), **options):
    shim = runtime.prefix / "bin" / "pcntr-exec"
    command = [*runtime.launcher(pes), *before, shim, program(runtime), *words]
    env = environment({"PCNTR_OUTPUT": str(out)})
    return subprocess.Popen([str(word) for word in command], env=env, stdin=subprocess.DEVNULL, **options)


def look_when(runtime, out, case, holds):
    """Lets the case wait until a look at the job `holds`. Returns that look, and the run once the job has ended."""
    release, deadline, look = out.parent / "release", time.monotonic() + 90, None
    with launch(runtime, out, 2, case, release, stderr=subprocess.DEVNULL):
        try:
            while not (look and holds(look)):
                assert time.monotonic() < deadline, look
                time.sleep(0.2)
                with contextlib.suppress(RunError):
                    look = Job(out).look()
        finally:
            release.touch()
    return look, pcntr.load(out)


def states(look):
    return [pe["state"] for pe in look["status"]]


def only(run, id):
    (finding,) = [finding for finding in run.findings() if finding.id == id]
    return finding


def stalled(out):
    """A launcher can exit before the system has reaped the processes that it killed."""
    deadline = time.monotonic() + 30
    while not any(finding.id == "stalled" for finding in pcntr.load(out).findings()) and time.monotonic() < deadline:
        time.sleep(0.2)
    return only(pcntr.load(out), "stalled")


def test_a_slow_init_is_timed_and_leaves_one_ordinary_run(runtime, out):
    look, run = look_when(runtime, out, "late-start", lambda look: True)
    assert (states(look), look["missing"], look["findings"], look["over"]) == (["init"], 1, [], False)
    assert (run.complete, run.warnings) == (True, [])
    assert not [path for path in out.iterdir() if path.is_dir() or ".init." in path.name]
    account = run.account()
    assert account.init_seconds == account.pes["init_seconds"].max() >= account.pes["init_seconds"][0] > 1
    assert account.finalize_seconds > 0
    assert tuple(run.metadata(1)[edge]["call"] for edge in ("init", "finalize")) == CALLS[runtime.api]


def test_a_pe_that_goes_straight_to_finalize_counts_in_the_averages(runtime, out):
    run = runtime.watch(out, 2, program(runtime), "serial-end").run
    account, first = run.account(), run.functions().iloc[0]
    assert account.outside.sleeping + account.library_share <= 1.02
    assert first["max_pe"] == 0 and first["min_seconds"] < 0.25 * first["max_seconds"]


def test_a_job_killed_in_init_says_so(runtime, out):
    _, run = look_when(runtime, out, "no-start", lambda look: True)
    finding = stalled(out)
    assert (run.complete, run.pes, finding.call, finding.pes) == (False, 2, CALLS[runtime.api][0], (0,))
    assert "1 (left no files)" in finding.message
    assert any(f"did not return from {finding.call}" in warning for warning in run.warnings)


@pytest.mark.long
def test_a_job_killed_in_finalize_is_incomplete_and_stalled(runtime, out):
    def has_stood(look):
        """Each PE writes by its own clock, and the kill must not come before either has shown it."""
        run = pcntr.load(out)
        in_finalize_ns = run.metadata(0).get("finalize", {}).get("ns", 0)
        return in_finalize_ns > 1.5e9 and (run.files(1).table(schema.CALLS).signed("time_ns") > 1.5e9).any()

    look, run = look_when(runtime, out, "no-end", has_stood)
    assert (states(look), look["findings"]) == (["finalize", "running"], [])
    finding = stalled(out)
    assert (finding.call, finding.site) == (CALLS[runtime.api][1], site("edges.c", f"{runtime.api} finalize"))
    assert not run.complete and run.metadata(0)["finished"]
    assert "finished" not in Job(out).look()["states"]


def test_a_pe_that_only_polls_does_not_hide_a_stall(runtime, out):
    look, _ = look_when(runtime, out, "poll", lambda look: look["findings"])
    (finding,) = look["findings"]
    assert (finding["site"], finding["pes"]) == (site("edges.c", f"{runtime.api} barrier"), (0,))
    assert finding["related_sites"][0] == site("edges.c", f"{runtime.api} poll")


def test_waiting_for_a_pe_that_computes_is_no_stall(shmem, out):
    def has_waited(look):
        assert look["findings"] == []
        return states(look)[0] == "waiting" and look["seconds"] > 3

    _, run = look_when(shmem, out, "compute", has_waited)
    assert run.complete and "stalled" not in [finding.id for finding in run.findings()]


def on_one_cpu(runtime, out, pes, case):
    assert launch(runtime, out, pes, case, before=["taskset", "-c", ONE_CPU]).wait() == 0
    run = pcntr.load(out)
    if run.account().pes["no_cpu_seconds"].isna().all() and not os.path.exists("/proc/self/schedstat"):
        pytest.skip("this kernel does not keep the time that threads wait for a CPU")
    return run


def test_threads_that_never_call_the_runtime_and_share_a_cpu(one_mpi, out):
    run = on_one_cpu(one_mpi, out, 1, "threads")
    (pe,) = run.account().pes.to_dict("records")
    # Each waits for 0.2 s, of which the part after its last reading is lost.
    assert pe["cpus"] == (ONE_CPU,) and 0.05 < pe["no_cpu_seconds"] < pe["seconds"]
    assert only(run, "shared-cpu").evidence["threads"] == 3


def test_two_pes_on_one_cpu(runtime, out):
    finding = on_one_cpu(runtime, out, 2, "work").findings()[0]
    assert (finding.id, finding.pes, finding.evidence["allowed_cpus"]) == ("shared-cpu", (0, 1), 1)


def test_pes_that_sleep_lack_no_cpu(one_mpi, out):
    (pe,) = on_one_cpu(one_mpi, out, 1, "sleep").account().pes.to_dict("records")
    assert pe["seconds"] - pe["no_cpu_seconds"] > 0.25, "it sleeps for 0.5 s"
