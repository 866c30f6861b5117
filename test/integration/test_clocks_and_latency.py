"""Real jobs on hosts whose clocks are wrong, or whose link is slow, get the answers that they would on one host."""

import json
import os
import subprocess
import time

import pytest

from harness import Runtime, environment, succeed
from pcntr.analyses import findings
from pcntr.analyses.findings.rules import RULES, shared_cpu
from pcntr.summary import summarize

pytestmark = pytest.mark.long_variants

ATTEMPTS = 6
ON_TWO = {"LAUNCH_HOSTS": "2", "OMPI_MCA_mpi_yield_when_idle": "0"}
BLAMING = {"uneven-work", "slow-host", "wait-for-progress", "wait-for-signal", "wait-at-barrier", "late-sender"}


def program_of(runtime):
    return runtime.compile("across_hosts.c", *["-DOPENSHMEM"] * (runtime.api == "shmem"))


@pytest.fixture
def holds(tmp_path, monkeypatch):
    """Where other processes take the cores, that takes the time of other findings, and can spoil a whole run."""
    monkeypatch.setattr(findings, "RULES", [tier for tier in RULES if shared_cpu.find not in tier])

    def check(name, scene, steps, ms, assertion, pes=2, options=(), **variables):
        runtime = Runtime(name)
        env = ON_TWO | {key: str(value) for key, value in variables.items()}
        for attempt in range(ATTEMPTS):
            words = (program_of(runtime), scene, steps, ms)
            job = runtime.watch(tmp_path / str(attempt), pes, *words, options=options, env=env)
            assert job.run.complete and not job.warnings
            try:
                assertion(job.run, float(job.stdout))
                return
            except AssertionError:
                if attempt == ATTEMPTS - 1:
                    raise

    return check


def assert_clock(run, seconds, offset):
    first, second = summarize(run)["clocks"][:2]
    assert (first["host"], first["offset_seconds"], second["host"]) == ("node1", 0, "node2")
    assert second["offset_seconds"] == pytest.approx(offset, abs=second["error_seconds"])
    assert seconds <= run.seconds < seconds + 0.5


def assert_waits(run, *late):
    account = run.account()
    assert account.waiting_share > account.library_share / 2 and account.unknown_share < account.library_share / 5
    found = [finding for finding in run.findings() if finding.id in BLAMING]
    assert [(finding.id, finding.pes) for finding in found] == [("uneven-work", late)]


@pytest.mark.parametrize(
    ("name", "offset", "variables"),
    [
        ("openmpi", 0.005, {"HOST_STEP": "-3@1.5", "PCNTR_CLOSEUPS": 0}),
        ("openmpi-shmem", -2, {"PCNTR_LAYOUT": "host"}),
        ("mpich", 2, {}),
    ],
    ids=["stepped", "behind", "ahead"],
)
def test_pes_that_are_late_in_turn(holds, name, offset, variables):
    def assertion(run, seconds):
        start, last = (run.files(1).metadata.anchor(which).skew_ns for which in ("start", "last"))
        assert round((last - start) / 1e9) == (-3 if "HOST_STEP" in variables else 0)
        assert_clock(run, seconds, offset)
        assert_waits(run, 0, 1)
        assert run.account().method == "snapshots"

    holds(name, "in-turn", 250, 3, assertion, HOST_OFFSET=offset, **variables)


@pytest.mark.long
def test_a_clock_that_drifts_by_more_than_a_wait_lasts(holds):
    def assertion(run, _seconds):
        assert run.clocks()["drift_ppm"].fillna(0).tolist() == pytest.approx([0, 3000], abs=300)
        assert_waits(run, 0, 1)

    holds("openmpi", "in-turn", 300, 3, assertion, HOST_DRIFT=3000)


def test_a_program_that_never_meets_is_checked_by_its_messages(holds):
    def assertion(run, seconds):
        assert_clock(run, seconds, 0.05)
        assert_waits(run, 1)

    holds("openmpi", "never-meets", 100, 3, assertion, HOST_OFFSET=0.05)


@pytest.mark.long
def test_recorded_waits_lie_on_the_same_time_line(holds):
    def assertion(run, seconds):
        assert_clock(run, seconds, 2)
        waits = run.waits().instances.query("pe == 0")
        assert waits["seconds"].median() == pytest.approx(0.004, rel=0.25) and set(waits["cause_pe"]) == {1}

    holds("openmpi", "last-is-late", 100, 2, assertion, options=["--waits"], HOST_OFFSET=2)


def test_a_pe_without_samples_is_still_waited_for_at_a_collective(holds):
    def assertion(run, seconds):
        assert_clock(run, seconds, 2)
        assert_waits(run, 1)

    holds("openmpi", "last-is-late", 100, 2, assertion, HOST_OFFSET=2, PCNTR_PES=0)


def test_a_large_collective_is_its_own_cost(holds):
    def assertion(run, seconds):
        assert_clock(run, seconds, 0.05)
        assert [finding.id for finding in run.findings()] == ["costly-call"]
        assert run.account().waiting_share < run.account().library_share / 3

    holds("openmpi", "large", 50, 2, assertion, HOST_OFFSET=0.05)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root's wire is exact on busy CPUs")
@pytest.mark.parametrize(
    ("name", "scene", "options"),
    [
        ("openmpi", "broadcast", []),
        ("openmpi", "put", []),
        ("openmpi", "ring", ["--waits"]),
        ("openmpi-shmem", "get", []),
        ("mpich", "even", []),
    ],
)
def test_a_slow_link_is_named_and_no_pe_is_blamed(holds, name, scene, options):
    def assertion(run, seconds):
        assert_clock(run, seconds, 0.05)
        found = {finding.id: finding for finding in run.findings()}
        assert not BLAMING & found.keys() and "network-latency" in found
        link = found["network-latency"]
        assert link.evidence["latency_seconds"] == pytest.approx(0.012, rel=0.25)
        assert "between node1 and node2" in link.message and link.pes == ()
        assert run.account().network_share > 0.5

    holds(name, scene, 50, 1, assertion, options=options, HOST_DELAY=12, HOST_OFFSET=0.05)


def test_one_of_twelve_pes_on_three_hosts_sleeps(holds):
    def assertion(run, _seconds):
        waited = run.account().waits.groupby("cause_pe")["seconds"].sum()
        assert waited[10] > 0.7 * waited.sum() > 0
        assert (10,) in [finding.pes for finding in run.findings() if finding.id == "uneven-work"]

    variables = {"LAUNCH_HOSTS": 3, "OMPI_MCA_mpi_yield_when_idle": 1, "HOST_OFFSET": 2}
    holds("openmpi", "sleeper", 20, 50, assertion, pes=12, **variables)


def test_an_exchange_is_one_close_up_and_half_of_it_crosses_hosts(holds):
    def assertion(run, seconds):
        assert_clock(run, seconds, 2)
        summary = summarize(run)
        assert summary["across_hosts"] == {"operations_share": 0.5, "bytes_share": 0.5}
        assert summary["schedule"] == "round-robin"
        assert summary["closeups"] and all(closeup["seconds"] < 1 for closeup in summary["closeups"])

    holds("openmpi-shmem", "round-robin", 10, 20, assertion, pes=4, HOST_OFFSET=2, OMPI_MCA_mpi_yield_when_idle=1)


@pytest.mark.long
def test_top_follows_a_host_whose_clock_is_far_behind_into_a_stall(out):
    shmem = Runtime("openmpi-shmem")
    words = shmem.command(out, 2, program_of(shmem), "lost-signal", 100, 1)
    states = set()
    with subprocess.Popen(words, env=environment(ON_TWO | {"HOST_OFFSET": "-600"}), stdin=subprocess.DEVNULL) as job:
        try:
            look, deadline = {"findings": []}, time.monotonic() + 60
            while not look["findings"] and time.monotonic() < deadline:
                time.sleep(0.2)
                if len(list(out.glob("pe-*.trips.csv"))) == 2:
                    look = json.loads(succeed([shmem.prefix / "bin" / "pcntr", "top", out, "--json"]))
                    states |= set(look["states"])
        finally:
            job.terminate()
    assert [finding["id"] for finding in look["findings"]] == ["stalled"]
    assert {"waiting"} <= states <= {"running", "waiting"}
    assert [status["seconds"] for status in look["status"]] == pytest.approx([look["seconds"]] * 2, abs=0.5)
    assert look["seconds"] < 60
