"""The program's own functions are named, on real jobs. Shares have wide margins, since the machine may be busy."""

import json
import os

import pytest

import pcntr
from code_jobs import UNPRIVILEGED, assert_python_lines, finding, needs_perf
from harness import CUSTOM, PROGRAMS, Runtime, execute
from marks import site

pytestmark = pytest.mark.long_variants

SIGNAL = {"PCNTR_CODE": "signal"}


def mark(name):
    return site("own_code.c", name)


def own_code(runtime, *flags):
    flags = ["-DOPENSHMEM"] if runtime.api == "shmem" else flags
    return runtime.compile("own_code.c", "-D_GNU_SOURCE", "-pthread", *flags, name="".join(["own_code", *flags]))


def shares(run):
    table = run.functions().set_index("function")
    return table["self_seconds"] / run.account().seconds


def assert_force_is_named(run):
    found = finding(run, "uneven-work")
    assert (found.site, found.pes, found.path) == (mark("meeting"), (0,), ("main", "halo"))
    assert (found.cause.function, found.cause.site) == ("force", mark("force"))
    assert found.cause.path == ("main", "halo", "force") and f"force at {mark('force')}" in found.message
    first, second = run.functions().iloc[:2].to_dict("records")
    assert (first["function"], second["function"], second["max_pe"]) == ("update", "force", 0)
    assert first["caused_seconds"] > 0 and second["max_seconds"] > 3 * second["min_seconds"]


@needs_perf
@pytest.mark.parametrize(
    ("before", "env"),
    [([], {}), (UNPRIVILEGED, {"PCNTR_LAYOUT": "host"}), ([], SIGNAL)],
    ids=["default", "unprivileged", "signal"],
)
def test_the_excess_is_named_and_not_what_is_dearest_or_last(one_mpi, out, before, env):
    assert_force_is_named(one_mpi.watch(out, 2, *before, own_code(one_mpi), "halo", env=env).run)


@needs_perf
def test_the_same_in_openshmem(shmem, out):
    assert_force_is_named(shmem.watch(out, 2, own_code(shmem), "halo").run)


@needs_perf
@pytest.mark.skipif(CUSTOM, reason="it needs the Fortran compiler of Debian's MPICH")
def test_the_same_in_fortran(out):
    mpich = Runtime("mpich")
    program = mpich.compile("own_code.f90", "-fno-inline", name="own_code_fortran", compiler="mpif90.mpich")
    cause = finding(mpich.watch(out, 2, program).run, "uneven-work").cause
    assert (cause.function, cause.site) == ("physics::advance", site("own_code.f90", "advance"))


def test_under_a_filter_that_kills_for_perf_the_two_calls_enclose_the_late_code(one_mpi, out):
    job = one_mpi.watch(out, 2, own_code(one_mpi), "halo", "filtered")
    found, time = finding(job.run, "uneven-work"), pcntr.summary.summarize(job.run)["time"]
    assert job.run.complete and job.warnings == [] and found.cause is None
    assert [mark(name) in found.message for name in ("faces", "between", "meeting")] == [True, True, False]
    assert time["outside"]["computing"] is None and "force" not in [row["function"] for row in time["functions"]]
    assert [note for note in time["notes"] if "seccomp" in note and "PCNTR_CODE=signal" in note]


@pytest.mark.parametrize("setting", [[], ["filtered"]], ids=["default", "without perf"])
def test_time_in_a_call_goes_to_the_caller_that_spent_it(one_mpi, out, setting):
    found = finding(one_mpi.watch(out, 2, own_code(one_mpi), "layer", *setting).run, "uneven-work")
    assert found.path == ("main", "layer", "solve", "sum") and mark("solve") in found.related_sites
    sites = pcntr.load(out, skip_frames="^sum$").account().sites
    assert (sites["site"][0], sites["calls"][0]) == (mark("solve"), 40)
    under = [pcntr.load(out).account(function=name).sites["seconds"].sum() for name in ("solve", "dots")]
    assert under[0] > under[1]


@needs_perf
@pytest.mark.parametrize("flags", [[], ["-O0"]], ids=["optimized", "with frame pointers"])
def test_a_write_that_never_blocks_is_placed_without_privilege(one_mpi, out, flags):
    run = one_mpi.watch(out, 1, *UNPRIVILEGED, own_code(one_mpi, *flags), "writes").run
    found = finding(run, "file-io")
    assert (found.site, found.cause.path) == (mark("checkpoint"), ("main", "writes", "checkpoint"))
    assert run.account().outside.file_io > 0.5


@needs_perf
@pytest.mark.parametrize("env", [{}, SIGNAL], ids=["unprivileged", "signal"])
def test_page_faults_and_old_frames_go_to_no_other_function(one_mpi, out, env):
    run = one_mpi.watch(out, 1, *UNPRIVILEGED, own_code(one_mpi), "faults", env=env).run
    found = shares(run)
    assert found.get("log_step", 0) < 0.1 < found["faults"]
    assert found.get("touch_pages", 0) + run.account().unplaced_share > 0.1
    assert found.get("touch_pages", 0) > 0.1 or not env


@pytest.mark.parametrize("flags", [[], ["-O0"]], ids=["optimized", "with frame pointers"])
def test_sleep_is_no_useful_time_and_needs_no_perf(one_mpi, out, flags):
    run = one_mpi.watch(out, 2, own_code(one_mpi, *flags), "sleeps", "filtered").run
    found, pes = finding(run, "uneven-work"), run.account().pes
    assert "nap" in found.cause.path and "Remove or shorten the sleep" in found.advice
    assert pes["useful_seconds"][0] < (pes["seconds"] - pes["library_seconds"])[0] / 2
    assert run.account().outside.sleeping > 0.2


def test_a_thread_that_waits_for_its_worker_is_not_idle(one_mpi, out):
    run = one_mpi.watch(out, 1, own_code(one_mpi), "joins").run
    assert run.functions().iloc[0][["function", "activity"]].tolist() == ["joins", "waiting"]
    assert run.account().outside.sleeping < 0.2


@needs_perf
@pytest.mark.parametrize("layout", ["pe", "host"])
def test_a_killed_job_has_its_functions(one_mpi, out, layout):
    job = one_mpi.watch(out, 1, own_code(one_mpi), "dies", env={"PCNTR_LAYOUT": layout}, check=False)
    assert not job.run.complete and job.run.damage() == []
    assert job.run.functions()["function"][0] == "update"


def test_coroutines_timers_and_descriptors_are_as_they_are_bare(one_mpi, out, tmp_path):
    bare = one_mpi.launch(out, 1, own_code(one_mpi), "undisturbed").stdout.split()
    watched = one_mpi.watch(out, 1, own_code(one_mpi), "undisturbed")
    assert watched.stdout.split() == bare and bare[:2] == ["interrupted", "0"]
    by_signal = one_mpi.watch(tmp_path / "signal", 1, own_code(one_mpi), "undisturbed", env=SIGNAL)
    assert by_signal.stdout.split() == [*bare[:-1], str(int(bare[-1]) + 1)]
    assert "in_coroutine" in shares(by_signal.run)


@needs_perf
@pytest.mark.skipif(os.geteuid() != 0, reason="a second user, whose allowance no other test needs, is absent")
def test_no_locked_memory_is_taken_from_the_job(one_mpi, out):
    holder = one_mpi.compile("hold_perf_buffers.c", "-D_GNU_SOURCE", compiler="gcc")
    # The allowance goes by the real user, and files by the effective one.
    as_other = ["setpriv", "--ruid", "54321", holder, "setpriv", "--reuid", "54321", "--inh-caps", "+dac_override"]
    as_other += ["--ambient-caps", "+dac_override"]
    job = one_mpi.launch(out, 1, *as_other, one_mpi.prefix / "bin" / "pcntr-exec", own_code(one_mpi), "pins")
    assert job.stdout == "pinned 0\n" and job.run.metadata(0)["code"]["refusal"] == "mlock"


@pytest.mark.parametrize("setting", ["PCNTR_CODE", "PCNTR_STACKS"])
def test_it_can_be_turned_off(one_mpi, out, setting):
    one_mpi.watch(out, 1, own_code(one_mpi), "pins", env={setting: "0"})
    time = json.loads(execute([one_mpi.prefix / "bin" / "pcntr", "summary", "--json", out]).stdout)["time"]
    assert (time["functions"], set(time["outside"].values()), list(out.glob("*.code.csv"))) == ([], {None}, [])


def test_mpi4py_has_pythons_lines(out):
    assert_python_lines(Runtime("openmpi").watch(out, 2, "/usr/bin/python3", PROGRAMS / "own_lines.py").run)
