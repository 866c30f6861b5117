"""The analyses on what a real job wrote: classes, phases and pauses, on PEs with and without a time series."""

import pytest

PUTS = 40 * 8


@pytest.mark.long_variants
def test_schedules_and_totals_per_phase(mpi, out):
    job = mpi.launch(out, 8, mpi.compile("mpi_schedules.c", linked=True), env={"PCNTR_PES": "0-5"})
    run = job.run
    assert (run.complete, run.warnings) == (True, [])
    classes = {
        "all-to-all/round-robin": "round-robin",
        "all-to-all/incast": "incast",
        "all-to-all/permuted": "permuted",
        "halves": "round-robin",
        "random": None,
        "neighbours": None,
    }
    assert {phase: run.schedule(phase=phase).kind for phase in classes} == classes

    puts = {
        "all-to-all": 3 * PUTS,
        "incast": PUTS,
        "halves": PUTS // 2,
        "paused": PUTS,
        "resumed": PUTS,
        "unregistered": 0,
    }
    for phase, count in puts.items():
        assert [(row["issued_write"], row["target"]) for row in job.totals(phase=phase)] == [(count, count)] * 8, phase
    assert [row["peak_pending_write"] for row in job.totals(phase="halves")] == [PUTS // 2] * 6 + [None] * 2
    assert [row["issued_write"] for row in job.totals()] == [7 * PUTS + PUTS // 2] * 8
    assert run.matrix(phase="permuted").dense().to_numpy().tolist() == [[40] * 8] * 8
    assert run.schedule(phase="incast").progression.iloc[-1][["q0", "q3"]].tolist() == [1, 1]
