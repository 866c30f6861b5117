"""The tap under a program that uses libfabric itself: Debian's under Open MPI, and a newer one under conda's MPICH."""

import pytest

from fabric_jobs import all_complete, assert_totals, fabric_samples, left_out, provenance, tapped
from harness import EVER_LONGER_MS, PROGRAMS, Runtime
from pcntr.present.results import results_of
from pcntr.present.text.summary import summary_lines

N = 20
OLD, NEW = "openmpi", "mpich-ofi"


def run(library, provider, out, *arguments, **options):
    runtime = Runtime(library if library == OLD else f"{library}-{provider}")
    program = runtime.compile("fabric_forms.c", "-D_GNU_SOURCE", "-l:libfabric.so.1")
    options["env"] = {"FI_PROVIDER": "tcp;ofi_rxm" if provider == "rxm" else provider, **options.get("env", {})}
    return tapped(runtime, out, program, *arguments, **options)


def every_form(target):
    return [all_complete(10 * N, 9 * N, 116 * N, 104 * N, target=target and target * N)] * 2


@pytest.mark.long_variants
# Sandia's counter is bound to remote writes. Over sockets that takes in the 6 fetching atomics.
@pytest.mark.parametrize(
    ("library", "provider", "style", "progress", "mode", "target", "source"),
    [
        (OLD, "sockets", "sandia", "auto", "auto", 16, "read at each sample"),
        (NEW, "sockets", "sandia", "auto", "auto", 16, "read at each sample"),
        (OLD, "sockets", "sandia", "manual", "auto", 16, "as the runtime reads them"),
        (OLD, "shm", "sandia", "manual", "auto", 10, "as the provider adds"),
        (NEW, "shm", "sandia", "manual", "passive", 10, "as the provider adds"),
        (OLD, "rxm", "sandia", "manual", "auto", None, "as the provider adds"),
        (OLD, "sockets", "joint", "auto", "auto", 19, "one event counter"),
        (NEW, "sockets", "joint", "manual", "auto", 19, "as the runtime reads them"),
        (NEW, "shm", "joint", "manual", "auto", 19, "as the provider adds"),
        (NEW, "rxm", "joint", "manual", "direct", None, "read at each sample"),
        (OLD, "shm", "queue", "manual", "passive", None, "completion queues"),
        (NEW, "shm", "queue", "manual", "passive", None, "completion queues"),
        (NEW, "rxm", "queue", "manual", "auto", None, "completion queues"),
        (NEW, "tcp", "queue", "manual", "auto", None, "completion queues"),
        (OLD, "sockets", "queue", "manual", "auto", 19, "completion queues"),
        (OLD, "sockets", "scalable", "auto", "auto", 19, "read at each sample"),
        (NEW, "shm", "late", "manual", "auto", 19, "as the provider adds"),
    ],
)
def test_every_form_counts_once(library, provider, style, progress, mode, target, source, out):
    job = run(library, provider, out, style, progress, "forms", N, mode=mode)
    assert_totals(job, every_form(target))
    assert source in provenance(job, "completed_write")["source"]
    assert left_out(job) == set()


def test_a_hook_provider_hides_nothing(out):
    job = run(OLD, "shm", out, "joint", "manual", "forms", N, env={"FI_HOOK": "noop"})
    assert_totals(job, every_form(None))
    assert provenance(job, "completed_write")["fidelity"] == "as last seen"


@pytest.mark.long_variants
@pytest.mark.parametrize(
    ("style", "progress", "mode"),
    [("sandia", "auto", "auto"), ("joint", "manual", "auto"), ("queue", "auto", "auto"), ("queue", "auto", "passive")],
)
def test_errors_are_counted_once_and_reported(style, progress, mode, out):
    job = run(OLD, "sockets", out, style, progress, "errors", 3, mode=mode)
    assert_totals(job, [all_complete(0, 4, 0, 32, errors=3)] * 2)
    assert len(job.warnings) == 1 and "with an error" in job.warnings[0]
    assert "Warning: 6 network operations completed in error, on ranks 0-1" in summary_lines(results_of(job.run))


@pytest.mark.parametrize(("mode", "is_seen_at_once"), [("auto", True), ("passive", False)])
def test_a_write_completes_while_the_program_is_elsewhere(mode, is_seen_at_once, out):
    for ms in EVER_LONGER_MS:
        job = run(OLD, "sockets", out / str(ms), "sandia", "auto", "idle", ms, mode=mode)
        samples = fabric_samples(job).query("pe == 0 and context == 'ep:1'")
        issued, completed = (samples["time_ns"][samples[of] == 2].min() for of in ("issued_write", "completed_write"))
        if (was_seen_at_once := completed - issued < ms * 0.5e6) == is_seen_at_once:
            break
    assert was_seen_at_once == is_seen_at_once
    if not is_seen_at_once:
        assert job.run.pending("fabric").peak_write == 1
        assert job.run.overlap("fabric").outside_share > 0.5


@pytest.mark.parametrize("action", ["early", "child"])
def test_inert_outside_a_run(action, out):
    assert run(OLD, "shm", out, "queue", "manual", action, 5).run.layers == ["call"]


def test_inert_when_disabled(out):
    assert run(OLD, "shm", out, "queue", "manual", "write", 5, env={"PCNTR_ENABLE": "0"}).stdout == "untapped\n"
    assert not out.exists()


@pytest.mark.parametrize(("provider", "progress", "mode"), [("sockets", "auto", "auto"), ("shm", "manual", "direct")])
def test_exit_with_everything_open(provider, progress, mode, out):
    job = run(OLD, provider, out, "sandia", progress, "exit", 5, mode=mode, check=False)
    # mpirun gives 1 for a missing finalize, and 128 and more for a signal.
    assert job.returncode in (0, 1) and "signal" not in job.stderr.lower().replace("signals", "")
    assert job.totals("fabric")[0]["completed_write"] == 5


def future_libfabric(major):
    script = f"-Wl,--version-script={PROGRAMS / 'fabric_future.map'}"
    flags = ["-shared", "-fPIC", f"-DMAJOR={major}U", script]
    return {"LD_PRELOAD": str(Runtime(OLD).compile("fabric_future.c", *flags, name=f"future{major}", compiler="gcc"))}


def test_a_listed_provider_in_a_later_libfabric_is_only_watched(out):
    job = run(OLD, "shm", out, "joint", "manual", "forms", N, env=future_libfabric(2))
    assert_totals(job, every_form(None))
    assert provenance(job, "completed_write")["fidelity"] == "as last seen"
    actions = ("read-counters", "hook-counters", "split-counter", "bind-counters", "widen-queue")
    assert left_out(job) == {(action, "shm 2.99") for action in actions}


def test_an_unknown_libfabric_gets_one_warning(out):
    job = run(OLD, "shm", out, "queue", "manual", "write", 5, env=future_libfabric(3))
    assert (job.stdout, job.run.layers) == ("untapped\n", ["call"])
    assert len(job.warnings) == 1 and "not one from 1.5 to 2.x" in job.warnings[0]
    assert "not one from 1.5 to 2.x" in provenance(job, "issued_write")["reason"]


def test_a_domain_that_cannot_be_tapped_is_left_alone(out):
    job = run(NEW, "tcp", out, "queue", "manual", "write", 5, env={"BY_COMPLETION": "1"})
    assert job.stdout == "untapped\n"
    assert len(job.warnings) == 1 and "FI_THREAD_COMPLETION" in job.warnings[0]
    assert provenance(job, "issued_write")["fidelity"] == "lower bound"
