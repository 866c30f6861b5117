"""What real jobs cannot be made to show on demand: few wake-ups, odd endings, and every name of a call."""

import json

import pytest
from handmade import MS

import pcntr
from generate_run import generate
from pcntr import calibration
from pcntr.analyses.findings.wording import nonblocking_form


def ids_in(run, **where):
    """Without `costly-call`, which names a dear line and claims no fault."""
    return [finding.id for finding in run.findings(**where) if finding.id != "costly-call"]


@pytest.mark.parametrize(
    ("call", "in_1_4", "in_1_5"),
    [
        *((call, f"{call}_nbi", f"{call}_nbi") for call in ("shmem_int_put", "shmem_ctx_getmem", "shmem_put64")),
        ("shmem_ctx_uint_g", "shmem_ctx_uint_get_nbi", "shmem_ctx_uint_get_nbi"),
        ("shmem_long_atomic_fetch_xor", None, "shmem_long_atomic_fetch_xor_nbi"),
        ("shmem_putmem_signal", None, "shmem_putmem_signal_nbi"),
        ("shmem_longlong_fadd", None, "shmem_longlong_atomic_fetch_add_nbi"),
        ("shmem_int_cswap", None, "shmem_int_atomic_compare_swap_nbi"),
        ("shmem_swap", None, "shmem_long_atomic_swap_nbi"),
        *((f"shmem_{name}", None, None) for name in ("int_p", "int_iput", "iget64", "int_ibput", "int_atomic_add")),
        *((call, None, None) for call in ("shmem_int_put_nbi", "shmem_int_atomic_fetch_nbi", "shmemx_putmem_ct")),
    ],
)
def test_advice_names_a_call_that_exists(call, in_1_4, in_1_5):
    assert (nonblocking_form(call, (1, 4)), nonblocking_form(call, (1, 5))) == (in_1_4, in_1_5)


@pytest.mark.parametrize(("pattern", "pes"), [("stencil", 3), ("stencil", 9), ("stencil", 64), ("permuted", 8)])
def test_healthy_runs_have_none(tmp_path, pattern, pes):
    assert ids_in(pcntr.load(generate(tmp_path / "run", pes, samples=200, pattern=pattern))) == []


@pytest.mark.parametrize(
    ("wakeups", "waited_ms", "ids"), [(100, 50, ["wait-for-signal"]), (8, 50, []), (0, 50, []), (1000, 15, [])]
)
def test_a_wait_needs_enough_samples_and_time(handmade, wakeups, waited_ms, ids):
    made = handmade(2)
    made[0].site("shmem_long_wait_until", "wait", ns=waited_ms * MS, bytes=0).metadata["collector"]["wakeups"] = wakeups
    assert ids_in(made.load()) == ids


def small_puts(made, barriers):
    for pe in made:
        pe.site("shmem_long_p", calls=50_000, bytes=400_000, ns=60 * MS, sizes={"8": 50_000}, order=[1 - pe.pe])
        pe.site("shmem_barrier_all", "barrier", 0x2000, calls=barriers, bytes=0, context=None)
        pe.sample(1, issued_write=50_000).peer(1 - pe.pe, writes=50_000)
    return made


@pytest.mark.parametrize(
    ("wakeups", "severity", "seconds"), [(100, "major", 0.06), (4, "note", 0.06), (0, "note", None)]
)
def test_few_wakeups_lower_only_the_severity(handmade, wakeups, severity, seconds):
    made = small_puts(handmade(2), barriers=1)
    for pe in made:
        pe.metadata["collector"]["wakeups"] = wakeups
        pe.sites["sites"][0]["ns"] *= bool(wakeups)
    (finding,) = made.load().findings()
    assert (finding.id, finding.severity, finding.seconds) == ("small-messages", severity, pytest.approx(seconds))


@pytest.mark.long_variants
@pytest.mark.parametrize("where", [{}, {"site": "shmem_long_p"}, {"context": "default"}, {"pe": 0}, {"start": "1ms"}])
def test_a_selection_does_not_hide_the_synchronizations(handmade, where):
    assert ids_in(small_puts(handmade(2, "each"), barriers=50_000).load(), **where) == []
    assert len(small_puts(handmade(2, "once"), barriers=1).load().findings(**where)) == 1


def test_a_site_keeps_only_its_findings(handmade):
    assert small_puts(handmade(2), barriers=1).load().findings(site="shmem_barrier_all") == []


def test_a_bad_calibration_is_an_error_only_if_asked_for(handmade, cli):
    run = small_puts(handmade(2), barriers=1).write()
    (run / calibration.FILE_NAME).write_text("{")
    summary = json.loads(cli("summary", run, "--json").output)
    assert ["is not a calibration" in warning for warning in summary["warnings"]] == [True]
    assert "model_seconds" not in summary["findings"][0]["evidence"]
    refused = cli("summary", run, "--calibration", run / calibration.FILE_NAME)
    assert refused.exit_code == 1 and "is not a calibration" in refused.output


@pytest.mark.parametrize("pattern", ["", "(unclosed"])
def test_a_bad_pattern_is_refused(handmade, cli, pattern):
    refused = cli("summary", handmade().write(), "--skip-frames", pattern)
    assert refused.exit_code == 1 and "frame" in refused.output
