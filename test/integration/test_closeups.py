"""Close-ups of real jobs at default settings: the order of events in them is exact, however busy the machine."""

import signal

import pandas as pd
import pytest

import pcntr
from example_programs import watch_example
from fabric_jobs import has_target
from harness import MPI_RUNTIMES, Runtime
from pcntr import schema
from pcntr.analyses.closeups import curves
from pcntr.summary import summarize

PES = 4


def exchanges(shmem, out, order="round-robin", rounds=3, repeats=1, pes=PES, **how):
    return shmem.watch(out, pes, shmem.compile("shmem_exchanges.c"), order, rounds, repeats, **how).run


def typical(run, **where):
    row = run.closeups(**where).iloc[0]
    assert row["typical"]
    return row, run.select(closeup=row["id"])


def pending_levels(closeup, layer="call"):
    """For each PE, the pending reads and writes after each event."""
    return {
        pe: list(
            zip(curve.eval("issued_read - completed_read"), curve.eval("issued_write - completed_write"), strict=True)
        )
        for pe, curve in curves.pe_curves(closeup, layer).items()
    }


def titles(figure):
    return [axes.get_title() for axes in figure.axes]


def test_reads_climb_before_the_first_write(shmem, out):
    run = exchanges(shmem, out, rounds=2)
    listed = run.closeups()
    assert listed[["id", "pes", "operations", "whole", "warm_up"]].to_numpy().tolist() == [
        [2, PES, 24, True, False],
        [1, PES, 24, True, True],
    ]
    row, closeup = typical(run)
    assert [site.split(":")[0] for site in row["sites"]] == ["shmem_exchanges.c"] * 2
    stairs = [(0, 0), (1, 0), (2, 0), (3, 0), (0, 0), (0, 1), (0, 2), (0, 3), (0, 0)]
    assert pending_levels(closeup) == dict.fromkeys(range(PES), stairs)
    assert list(closeup.samples.columns) == list(run.samples.columns)
    assert (
        closeup.totals("call")[["issued_read", "issued_write", "bytes_written"]].to_numpy().tolist()
        == [[3, 3, 24]] * PES
    )
    assert closeup.overlap().read_write_bounds == (0, 0)
    assert (closeup.pending().peak_read, closeup.pending().peak_write) == (3, 3)
    assert "all reads completed before" in titles(pcntr.plot.overlap(run, closeup=2))[0]
    assert titles(pcntr.plot.schedule(run, closeup=2))[0] == "The quarters fill together"
    assert [one["id"] for one in summarize(run)["closeups"]] == [2, 1]
    with pytest.raises(pcntr.SelectionError, match="no close-up 3; it has 1 to 2"):
        run.select(closeup=3)


def test_they_are_spread_over_the_run_and_the_same_on_every_pe(shmem, out):
    run = exchanges(shmem, out, rounds=320, pes=2)
    listed = run.closeups()
    assert (listed["pes"] == 2).all() and (listed["operations"] == 4).all() and listed["whole"].all()
    assert listed["like"].nunique() == 1
    for pe in range(2):
        rounds = run.files(pe).frame(schema.EXCHANGES)["closing_call"].tolist()
        # Past its 256th call a site is on the fast path.
        assert {1, 2, 4, 7, 11, 17, 26, 40, 61, 92, 139, 209, 314} <= set(rounds) and len(rounds) < 30
    assert run.totals("call")["issued_write"].tolist() == [320] * 2


def test_the_collector_never_sees_a_transfer_before_its_site_is_named(shmem, out):
    run = exchanges(shmem, out, rounds=30, repeats=40, pes=2, env={"PCNTR_INTERVAL": "100us"})
    for pe in range(2):
        rows = run.files(pe).frame(schema.CLOSEUPS).query("layer == 'call'")
        issued = (rows["issued_write"] + rows["issued_read"]).groupby(rows["closeup"]).diff().fillna(0)
        assert issued.sum() > 80 and rows["site"][issued > 0].notna().all()


def test_an_incast_shows_in_the_curves(shmem, out):
    run = exchanges(shmem, out, "incast", rounds=2)
    assert titles(pcntr.plot.schedule(typical(run)[1]))[0] == "The quarters fill one after the other"


def test_a_long_exchange_is_labelled_and_output_stays_within_the_budget(shmem, out):
    run = exchanges(shmem, out, rounds=12, repeats=2000, pes=2, env={"PCNTR_MAX_OUTPUT": "200kB"})
    assert len(run.closeups()) and not run.closeups()["whole"].any()
    assert run.totals("call")["issued_read"].tolist() == [24_000] * 2
    assert (out / "pe-000000.closeups.csv").stat().st_size < 20_000


def test_they_can_be_turned_off(shmem, out):
    run = exchanges(shmem, out, pes=2, env={"PCNTR_CLOSEUPS": "0"})
    assert run.closeups().empty and not list(out.glob("*.closeups.csv"))
    assert run.why_no_closeups == "it was recorded with PCNTR_CLOSEUPS=0"


@pytest.mark.parametrize(
    ("variant", "levels", "shape"),
    [
        ("blocking", [(1, 0), (0, 0), (0, 1), (0, 0)] * 4, "alternate, and never overlap"),
        (
            "nb-all",
            [(1, 0), (2, 0), (3, 0), (4, 0), (0, 0), (0, 1), (0, 2), (0, 3), (0, 4), (0, 0)],
            "all reads completed before",
        ),
        (
            "pipelined",
            [(1, 0), (2, 0), (3, 0), (4, 0), (3, 0), (3, 1), (2, 1), (2, 2), (1, 2), (1, 3), (0, 3), (0, 4), (0, 0)],
            "75% of writes were issued while",
        ),
    ],
)
def test_the_sort_on_mpi(out, variant, levels, shape):
    run = watch_example(Runtime(MPI_RUNTIMES[0]), out, PES, "sort-mpi", variant=variant, keys=4096, trials=4).run
    row, closeup = typical(run, phase="trial")
    assert (row["pes"], row["operations"], row["warm_up"]) == (PES, 2 * PES * PES, False)
    assert pending_levels(closeup) == {pe: [(0, 0), *levels] for pe in range(PES)}
    assert shape in titles(pcntr.plot.overlap(closeup))[0]


def test_threads_with_a_window_each(out):
    runtime = Runtime(MPI_RUNTIMES[0])
    run = watch_example(runtime, out, PES, "sort-mpi", variant="pipelined-2t", keys=4096, trials=4).run
    row, closeup = typical(run, phase="trial")
    assert (row["pes"], row["operations"], row["whole"]) == (PES, 2 * PES * PES, True)
    assert closeup.pending().table[["peak_read", "peak_write"]].to_numpy().tolist() == [[2, 2]] * (2 * PES)


def test_only_registered_contexts_between_start_and_stop(shmem, out):
    run = shmem.launch(out, 2, shmem.compile("shmem_collect.c", linked=True)).run
    first = run.select(closeup=1).pending("call", pe=0).table
    assert first["context"].tolist() == ["default", "ctx:1"]
    assert first["peak_write"].tolist() == [1, 20]
    assert set(pd.read_csv(out / "pe-000000.closeups.csv").query("layer == 'call'")["context"]) == {"default", "ctx:1"}


def test_a_killed_job_keeps_those_that_it_had_written(out):
    runtime = Runtime(MPI_RUNTIMES[0])
    steps = ["barrier", "put", 5, "flush", "barrier", "sleep", 2000, "kill", int(signal.SIGKILL)]
    run = runtime.watch(out, 2, runtime.compile("mpi_script.c", linked=True), *steps, check=False).run
    assert not run.complete
    assert pending_levels(typical(run)[1])[0] == [(0, writes) for writes in (0, 1, 2, 3, 4, 5, 0)]


def test_the_fabric_layer(out):
    runtime = Runtime("openmpi-ofi-sockets")
    run = watch_example(runtime, out, 2, "halo-mpi", form="fence", steps=4).run
    _, closeup = typical(run)
    calls, fabric = closeup.totals("call"), closeup.totals("fabric")
    assert (fabric["bytes_written"] >= calls["bytes_written"]).all() and calls["bytes_written"].all()
    assert not has_target(runtime) or fabric["target"].notna().all()
    each = closeup.pending("fabric").latencies
    assert (each["direction"] == "write").sum() == fabric["completed_write"].sum() > 0
    assert each["seconds"].between(0, (closeup.selection.end_ns - closeup.selection.start_ns) / 1e9).all()
