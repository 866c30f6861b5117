"""The tap on providers that are not on the safe list, through a stand-in that has their habits."""

import pytest

from fabric_jobs import all_complete, assert_totals, left_out, provenance
from harness import Runtime, succeed

EXPECTED = all_complete(5, 3, 40, 24)
NO_COMPLETIONS = {**EXPECTED, "completed_write": None, "completed_read": None, "errors": None}


def run(out, *arguments, mode="auto"):
    runtime = Runtime("openmpi")
    standin = runtime.compile("fabric_standin.c", "-shared", "-fPIC", name="libstandin.so", compiler="gcc")
    program = runtime.compile("fabric_habits.c", standin)
    shim = [] if mode == "bare" else [runtime.prefix / "bin" / "pcntr-exec"]
    # Freed memory is spoilt, so that a table that outlives the tap's record of it ends the job.
    env = {"PCNTR_FABRIC": mode, "PCNTR_INTERVAL": "100us", "MALLOC_PERTURB_": "165"}
    return runtime.launch(out, 1, *shim, program, *arguments, env=env)


def run_passively(out, *arguments):
    """The stand-in prints all that was asked of it, so equal output shows that the tap asked for nothing."""
    job = run(out, *arguments)
    assert job.stdout == run(out / "bare", *arguments, mode="bare").stdout
    assert job.run.metadata(0)["fabric"]["progress_changed"] is False
    return job


@pytest.mark.long_variants
@pytest.mark.parametrize(
    "case",
    [
        "opx flags second",
        "efa flags second",
        "cxi counters tick",
        "cxi flags alias",
        "psm2 flags scalable",
        "psm3 flags scalable",
        "psm3 joint plain",
        "verbs flags connected",
        "lnx flags plain",
    ],
)
def test_counts_are_right_and_the_provider_is_left_alone(case, out):
    job = run_passively(out, *case.split())
    assert_totals(job, [{**EXPECTED, "target": None}])
    assert job.warnings == []
    assert provenance(job, "issued_write")["fidelity"] == "exact"
    assert provenance(job, "completed_write")["fidelity"] == "as last seen"
    assert "not known to be safe" in provenance(job, "target")["reason"]
    assert ("bind-counters", f"{case.split()[0]} 2.6") in left_out(job) or "connected" in case


@pytest.mark.parametrize("provider", ["opx", "efa"])
def test_a_queue_of_bare_contexts_is_not_widened(provider, out):
    job = run_passively(out, provider, "contexts", "second")
    assert_totals(job, [NO_COMPLETIONS])
    assert "widening it is not known to be safe" in provenance(job, "completed_write")["reason"]
    assert ("widen-queue", f"{provider} 2.6") in left_out(job)


def test_a_provider_that_claims_its_own_progress_is_not_polled(out):
    job = run_passively(out, "psm3", "counters", "error")
    assert_totals(job, [all_complete(6, 3, 48, 24, errors=1)])
    assert "not known to be safe" in provenance(job, "completed_write")["reason"]
    assert {("poll-counters", "psm3 2.6"), ("read-counters", "psm3 2.6")} <= left_out(job)


def test_a_target_counter_that_nobody_read_is_not_zero(out):
    assert_totals(run_passively(out, "psm3", "counters", "unread"), [{**EXPECTED, "target": None}])


def test_direct_polls_it_but_leaves_its_errors_to_the_runtime(out):
    job = run(out, "psm3", "counters", "error", mode="direct")
    assert_totals(job, [all_complete(6, 3, 48, 24, errors=1)])
    assert "threading 1," in job.stdout and job.stdout.endswith("error reads 1\n")
    assert job.run.metadata(0)["fabric"]["progress_changed"] is True
    assert provenance(job, "completed_write") == {"source": "event counters, read at each sample", "fidelity": "exact"}
    assert provenance(job, "errors")["fidelity"] == "as last seen"


@pytest.mark.parametrize(
    ("case", "cause"),
    [("cxi counters trigger", "FI_QUEUE_WORK"), ("efa flags gpu", "GPU"), ("fickle flags plain", "replaced")],
)
def test_operations_that_pass_the_tap_make_its_counts_lower_bounds(case, cause, out):
    job = run_passively(out, *case.split())
    for counter in ("issued_write", "bytes_written", "completed_write", "errors"):
        assert provenance(job, counter)["fidelity"] == "lower bound"
        assert cause in provenance(job, counter)["reason"]
    assert len(job.warnings) == 1 and cause in job.warnings[0]


@pytest.mark.parametrize("case", ["cxi joint mapped", "cxi selective alias"])
def test_completions_that_the_tap_cannot_follow_are_unknown(case, out):
    job = run_passively(out, *case.split())
    assert provenance(job, "completed_write")["fidelity"] == "unknown"
    assert_totals(job, [NO_COMPLETIONS])


def test_a_weak_reference_to_fi_fabric_finds_no_fabric():
    runtime = Runtime("openmpi")
    program = runtime.compile("fabric_weak.c", compiler="gcc")
    assert succeed([runtime.prefix / "bin" / "pcntr-exec", program]) == succeed([program]) == "no fabric\n"
