"""Planted delays come back on the right PE with the right cause, and synchronizations are counted exactly."""

import functools

import pytest

from example_programs import has_feature
from harness import CUSTOM, MPI_RUNTIMES, PROGRAMS, SHMEM_RUNTIMES, Runtime
from pcntr.analyses.waits.charges import PATTERNS
from pcntr.analyses.waits.records import WAITS
from pcntr.engine.frames import records
from pcntr.summary import summarize

pytestmark = pytest.mark.long_variants

DELAY = 0.4
WAITER, CULPRIT = 0, 2
WAIT_FINDINGS = {pattern.replace("_", "-") for pattern in PATTERNS}
PT2PT = [] if CUSTOM else ["openmpi-pt2pt"]

# Each scene's pattern, and the call that causes it.
MPI_SCENES = {
    "late_post": ("late_post", "MPI_Win_post"),
    "early_wait": ("early_wait", "MPI_Win_complete"),
    "early_test": ("early_wait", "MPI_Win_complete"),
    "late_complete": ("late_complete", "MPI_Win_complete"),
    "wait_at_fence": ("wait_at_fence", "MPI_Win_fence"),
    "early_fence": ("early_fence", "MPI_Put"),
    "wait_at_barrier": ("wait_at_barrier", "MPI_Barrier"),
    "wait_at_create": ("wait_at_create", "MPI_Win_allocate"),
    "wait_at_free": ("wait_at_free", "MPI_Win_free"),
    "lock_contention": ("lock_contention", "MPI_Win_unlock"),
    "shared_holder": ("lock_contention", "MPI_Win_unlock"),
    "late_sender": ("late_sender", "MPI_Send"),
    "late_for_waitall": ("late_sender", "MPI_Send"),
    "late_for_probe": ("late_sender", "MPI_Send"),
}
EARLY_TRANSFER = {"early_transfer": ("early_transfer", "MPI_Win_post")}
PROGRESS = {"wait_for_progress": ("wait_for_progress", "MPI_Allreduce")}
SHMEM_SCENES = {
    "wait_at_barrier": ("wait_at_barrier", "shmem_barrier_all"),
    "lock_contention": ("lock_contention", "shmem_clear_lock"),
    "heap_lock": ("lock_contention", "shmem_clear_lock"),
    "wait_for_signal": ("wait_for_signal", "shmem_long_p"),
    "loop_of_tests": ("wait_for_signal", "shmem_long_p"),
}
# Where the delay is there but the pattern is not.
MPI_ABSENT = {"early_wait": "late_complete", "wait_at_fence": "early_fence", "shared_locks": "lock_contention"}
SHMEM_ABSENT = {"different_locks": "lock_contention", "tests_between_work": "wait_for_signal"}


def scenes_of(name):
    if name.endswith("-shmem"):
        return SHMEM_SCENES
    if name == "openmpi-pt2pt":  # it blocks in other calls, and locks late
        return {scene: MPI_SCENES[scene] for scene in ("late_post", "lock_contention")} | EARLY_TRANSFER | PROGRESS
    return MPI_SCENES | (PROGRESS if name == "mpich" else {})


def play(runtime, out, delay, idle):
    # On Open MPI 5 a static lock works only if it has the same address on every PE.
    flags = ["-no-pie"] if has_feature(runtime, "OSHMEM_MAJOR_VERSION >= 5") else []
    program = runtime.compile(f"{runtime.api}_waits.c", *flags, linked=True)
    chosen = scenes_of(runtime.name) if runtime.name in PT2PT else []
    job = runtime.watch(out, 3, program, round(delay * 1000), round(idle * 1000), *chosen, options=["--waits"])
    assert job.warnings == []
    assert job.run.waits().unmatched == 0
    return job.run


def seconds_of(waits, pattern, pe):
    return float(waits.by_pe.query("pattern == @pattern and pe == @pe")["seconds"].sum())


def overrun(run, scene):
    """How much longer than the delay the scene took. A busy machine can add that much to any wait in it."""
    return max(run.phase_totals().set_index("phase")["max_seconds"][scene] - DELAY, 0)


@functools.cache
def source_line(site):
    file, _, line = site.partition(":")
    return (PROGRAMS / file).read_text().splitlines()[int(line) - 1]


@pytest.mark.long
@pytest.mark.parametrize("name", [*MPI_RUNTIMES, *PT2PT, *SHMEM_RUNTIMES])
def test_planted_delays_come_back(name, out):
    runtime = Runtime(name)
    run = play(runtime, out, DELAY, 0)
    for scene, (pattern, cause) in scenes_of(name).items():
        waits = run.waits(phase=scene)
        [row] = [row for row in records(waits.by_pe) if (row["pattern"], row["pe"]) == (pattern, WAITER)]
        assert 0.5 * DELAY < row["seconds"] < 1.1 * DELAY + overrun(run, scene), scene
        assert (row["cause_pe"], row["cause_call"]) == (CULPRIT, cause), scene
        assert f"{row['call']}(" in source_line(row["site"])
        assert f"{cause}(" in source_line(row["cause_site"])
        assert seconds_of(waits, pattern, CULPRIT) < DELAY / 2 + overrun(run, scene), scene
        [finding] = [finding for finding in run.findings(phase=scene) if finding.id == pattern.replace("_", "-")]
        assert WAITER in finding.pes
        assert finding.evidence.get("cause_pe", finding.evidence.get("likely_writer")) == CULPRIT
    absent = SHMEM_ABSENT if runtime.api == "shmem" else {} if name in PT2PT else MPI_ABSENT
    for scene, pattern in absent.items():
        assert seconds_of(run.waits(phase=scene), pattern, WAITER) < DELAY / 2 + overrun(run, scene), scene
    assert {"pattern", "pe", "seconds"} <= summarize(run)["waits"][0].keys()


@pytest.mark.parametrize("name", [*MPI_RUNTIMES, *PT2PT, *SHMEM_RUNTIMES])
def test_without_the_delay_there_is_no_finding(name, out):
    # On a busy machine PEs really wait a few time slices for each other, so the program also does something else.
    run = play(Runtime(name), out, 0, 3)
    assert WAIT_FINDINGS.isdisjoint(finding.id for finding in run.findings())
    assert run.waits().instances["seconds"].max() < DELAY / 2 + run.seconds - 3


def epochs(runtime, out, pes, *words, **options):
    program = runtime.compile("mpi_epochs.c", "-pthread", linked=True)
    return runtime.watch(out, pes, program, *words, **{"options": ["--waits"]} | options)


def test_pairwise_synchronizations_are_counted_exactly(mpi, out):
    run = epochs(mpi, out, 4, "counts").run
    for phase, pairs, unneeded in (("fence", 60, 40), ("everyone", 60, 40), ("neighbours", 20, 0)):
        waits = run.waits(phase=phase)
        assert (waits.pairs, waits.unneeded, waits.unmatched) == (pairs, unneeded, 0)
        shares = [of.evidence["unneeded_share"] for of in run.findings(phase=phase) if of.id == "unneeded-sync"]
        assert shares == ([2 / 3] if unneeded else [])
    assert run.waits(context="win:2").pairs == 60
    assert run.totals("call")["issued_write"].tolist() == [100_015] * 4
    events = run.files(0).frame(WAITS)["event"].value_counts()
    assert (events["fence_transfers"], events["fence"], events["start_transfers"]) == (6, 12, 10)
    assert events.sum() < 200


def test_threads_on_duplicates_are_matched_with_their_own_kind(mpi, out):
    run = epochs(mpi, out, 2, "threads").run
    waits = run.waits()
    barriers = records(waits.instances.query("pattern == 'wait_at_barrier'").sort_values("pe"))
    assert [(row["pe"], row["cause_pe"]) for row in barriers] == [(0, 1), (1, 0)]
    assert all(0.5 * DELAY < row["seconds"] < run.seconds for row in barriers)
    assert (waits.pairs, waits.unneeded, waits.unmatched) == (20, 0, 0)


def test_a_burst_of_records_is_written_once_each_and_in_order(one_mpi, out):
    """Enough for every thread to have the collector drain its log early, and to use the memory again."""
    program = one_mpi.compile("mpi_windows.c", "-pthread")
    run = one_mpi.watch(out, 1, program, "own", 25 * 50_000, options=["--waits"]).run
    flushes = run.files(0).frame(WAITS).query("event == 'flush'").groupby("key")
    assert len(flushes) == 4
    for _, rows in flushes:
        assert rows["sequence"].tolist() == list(range(1, 50_001))
        assert rows["time_ns"].is_monotonic_increasing


def test_a_run_that_reaches_the_cap_says_so(one_mpi, out):
    job = epochs(one_mpi, out, 2, "steps", 30, env={"PCNTR_MAX_WAITS": "40"})
    [warning] = job.warnings
    assert "PCNTR_MAX_WAITS" in warning
    waits = job.run.waits()
    assert (waits.records, waits.capped, waits.unneeded) == (80, (0, 1), 0)
    assert seconds_of(waits, "wait_at_barrier", 0) > DELAY / 2
    assert any("stopped recording" in line for line in summarize(job.run)["warnings"])
    assert job.run.totals("call")["issued_write"].tolist() == [30, 30]


def test_a_killed_run_keeps_its_waits(one_mpi, out):
    run = epochs(one_mpi, out, 2, "killed", check=False).run
    assert not run.complete
    [row] = records(run.waits().by_pe.query("pattern == 'wait_at_barrier'"))
    assert (row["pe"], row["cause_pe"], row["call"]) == (0, 1, "MPI_Barrier")
    assert run.waits().pairs == 10


def test_without_the_option_nothing_is_recorded(one_mpi, out):
    run = epochs(one_mpi, out, 2, "steps", 1, options=[]).run
    assert not list(out.glob("*.waits.csv"))
    assert (run.waits().available, run.waits().pairs, summarize(run)["waits"]) == (False, None, None)
