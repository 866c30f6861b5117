"""Each finding on a real program that has the fault, and none on its repaired twin."""

import json

import pytest

import pcntr
from harness import succeed
from marks import site
from pcntr import calibration

PES = 4


def watch(runtime, out, case, variant, pes=PES, **options):
    return runtime.watch(out / variant, pes, runtime.compile(f"{runtime.api}_faults.c"), case, variant, **options)


def faults_in(run):
    """Without the findings that the load on this host decides."""
    of_the_host = {"shared-cpu", "uneven-work", "wait-for-progress", "window-setup", "costly-call"}
    # Debian's MPICH has UCX emulate every one-sided operation, whatever the program does.
    of_the_host |= {"emulated-rma"} if "MPICH" in run.overview.runtimes[0] else set()
    # Sandia's OpenSHMEM is launched over sockets.
    of_the_host |= {"slow-transport"} if "Sandia" in run.overview.runtimes[0] else set()
    return [finding for finding in run.findings() if finding.id not in of_the_host]


def only_finding(runtime, out, case, id, pes=PES, **options):
    """The fault's one finding, once it is known to be at the marked line and absent from the twin."""
    found = faults_in(watch(runtime, out, case, "faulty", pes, **options).run)
    assert [(finding.id, finding.site) for finding in found] == [(id, site(f"{runtime.api}_faults.c", case))]
    assert faults_in(watch(runtime, out, case, "repaired", pes, **options).run) == []
    return found[0]


def test_blocking_put(shmem, out):
    finding = only_finding(shmem, out, "exchange", "blocking-exchange")
    assert finding.evidence == {"operations": 240, "bytes": 240 * 65536, "origins": PES}
    assert "shmem_long_put_nbi" in finding.advice


def test_blocking_atomic_needs_a_non_blocking_form(shmem, out):
    run = watch(shmem, out, "reserve", "faulty").run
    assert run.schedule().kind == "round-robin"
    expected = [] if "OpenSHMEM 1.4" in run.overview.runtimes[0] else [site("shmem_faults.c", "reserve")]
    found = [finding for finding in faults_in(run) if "shmem_long_atomic_fetch_add_nbi" in finding.advice]
    assert [finding.site for finding in found] == expected
    assert found == faults_in(run)


@pytest.mark.long_variants
@pytest.mark.parametrize(("case", "remedy"), [("flush", "MPI_Win_flush_all"), ("lock", "MPI_Win_lock_all")])
def test_completing_each_put(mpi, out, case, remedy):
    finding = only_finding(mpi, out, case, "blocking-exchange")
    assert finding.evidence["operations"] == 36
    assert remedy in finding.advice


def test_shmem_incast(shmem, out):
    assert only_finding(shmem, out, "incast", "incast").evidence["operations"] == 240


def test_mpi_incast(one_mpi, out):
    assert only_finding(one_mpi, out, "incast", "incast").evidence["operations"] == 36


def test_shmem_reads_before_writes(shmem, out):
    finding = only_finding(shmem, out, "overlap", "no-read-write-overlap")
    assert finding.evidence == {"reads": 240, "writes": 240, "writes_during_reads": 0}
    assert "two contexts" in finding.advice


def test_mpi_reads_before_writes(mpi, out):
    assert "MPI_Wait" in only_finding(mpi, out, "overlap", "no-read-write-overlap").advice


def test_random_atomic_adds(shmem, out):
    finding = only_finding(shmem, out, "small", "small-messages")
    assert finding.evidence["operations"] == pytest.approx(PES * 80_000 * 3 / 4, rel=0.15)
    assert finding.evidence["mean_size"] == 8
    assert pcntr.load(out / "faulty").schedule().kind is None


def test_elementwise_puts_are_priced(one_mpi, out):
    finding = only_finding(one_mpi, out, "small", "small-messages", pes=2)
    assert finding.evidence == {"operations": 6 * 8192, "mean_size": 8, "operations_per_peer_and_sync": 8192}
    put = calibration.Transfer(calibration.Fit(1e-6, 0.0, ()), gap=1e-6, overlap=None)
    model = calibration.Model("mpi", True, "any", None, 2, 1, (), "", {"put": put}, {})
    calibration.save(calibration.Calibration((model,)), out / calibration.FILE_NAME)
    summary = json.loads(succeed([one_mpi.prefix / "bin" / "pcntr", "summary", "--json", out / "faulty"]))
    (priced,) = [of for of in summary["findings"] if of["id"] == "small-messages"]
    assert priced["evidence"]["model_seconds"] == pytest.approx(3 * 8192e-6)
    assert priced["evidence"]["model_aggregated_seconds"] == pytest.approx(24e-6)


def test_operations_aimed_at_self_raise_nothing(shmem, out):
    run = watch(shmem, out, "self", "faulty").run
    assert run.totals(layer="call")["issued_read"].tolist() == [160_000, 0, 0, 0]
    assert faults_in(run) == []


def test_load_imbalance(shmem, out):
    finding = only_finding(shmem, out, "imbalance", "load-imbalance")
    assert finding.pes == (1,)
    assert finding.evidence["max_over_mean"] == pytest.approx(740 / 200)


def test_hot_target(shmem, out):
    finding = only_finding(shmem, out, "hot", "hot-target")
    assert finding.pes == (2,)
    assert finding.evidence["bytes"] == 3 * 800 * 65536


def test_wait_for_signal(shmem, out):
    finding = only_finding(shmem, out, "signal", "wait-for-signal", options=["--interval", "1ms"])
    assert (finding.severity, finding.pes, finding.evidence["likely_writer"]) == ("major", (0, 2, 3), 1)
    assert finding.seconds > 0.2


def test_a_recorded_wait_for_a_signal_needs_no_samples(shmem, out):
    def unsampled(variant):
        program = shmem.compile("shmem_faults.c")
        return shmem.watch_between_samples(out / variant, PES, program, "signal", variant, options=["--waits"]).run

    (finding,) = faults_in(unsampled("faulty"))
    assert (finding.id, finding.site) == ("wait-for-signal", site("shmem_faults.c", "signal"))
    assert (finding.severity, finding.pes) == ("major", (0, 2, 3))
    # The twin's PEs wait at its last barrier instead.
    twin = unsampled("repaired")
    assert [finding.id for finding in faults_in(twin)] == ["wait-at-barrier"]


def test_window_churn(mpi, out):
    assert only_finding(mpi, out, "churn", "window-churn", pes=2).evidence == {"windows_per_pe": 12, "most_alive": 1}


@pytest.mark.long
def test_killed_while_stalled(shmem, out):
    (finding,) = faults_in(watch(shmem, out, "stall", "faulty", pes=2, check=False).run)
    assert (finding.id, finding.severity, finding.site) == ("stalled", "major", site("shmem_faults.c", "stall"))
    assert (finding.pes, finding.call, finding.evidence["pending_write"]) == ((0,), "shmem_long_wait_until", 1)
    assert "PE 1 is sleeping" in finding.message
    working = watch(shmem, out, "stall", "repaired", pes=2, check=False).run
    assert not working.complete
    assert [finding.id for finding in faults_in(working)] == ["died", "wait-for-signal"]


@pytest.mark.long
def test_aborted_while_stalled(one_mpi, out):
    finding = only_finding(one_mpi, out, "stall", "stalled", pes=2, check=False)
    assert (finding.pes, finding.call) == ((0,), "MPI_Barrier")
    assert finding.seconds > 1
