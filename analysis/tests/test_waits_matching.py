"""Matching and clock alignment, on stored runs whose waits are known."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pcntr
import waits_run
from pcntr.analyses.waits.records import EVENTS, WAITS
from pcntr.engine.frames import records
from pcntr.summary import summarize
from waits_run import DELAY_NS, Clock

MS = 1_000_000
PES, STEPS = 4, 40
# How many PEs wait the whole delay in each step.
WAITERS = {"wait_at_barrier": 3, "wait_at_fence": 3, "late_post": 1, "late_sender": 1, "lock_contention": 1}


def stored(directory, *clocks, kinds=waits_run.KINDS):
    waits_run.write(directory, PES, STEPS, kinds, clocks or (Clock(),))
    return pcntr.load(directory)


def assert_planted(waits, tolerance):
    for pattern, waiters in WAITERS.items():
        found = waits.instances[(waits.instances["pattern"] == pattern) & (waits.instances["seconds"] > 20e-6)]
        assert len(found) == waiters * STEPS, pattern
        assert found["seconds"].tolist() == pytest.approx([DELAY_NS / 1e9] * len(found), abs=tolerance)
        assert found["cause_pe"].tolist() == [step % PES for step in range(STEPS) for _ in range(waiters)]


def test_on_one_host_the_waits_are_exact(tmp_path):
    waits = stored(tmp_path).waits()
    assert_planted(waits, 101e-9)
    assert (waits.clock_error, waits.unmatched, waits.notes) == (0, 0, ())
    assert (waits.pairs, waits.unneeded) == ((3 + 1) * PES * STEPS, 2 * PES * STEPS)


@pytest.mark.long_variants
@pytest.mark.parametrize(
    "clocks",
    [
        [Clock(), Clock(50 * MS)],
        [Clock(), Clock(-3000 * MS, 5e-4)],
        [Clock(7 * MS, -2e-4), Clock(), Clock(-20 * MS, 8e-4), Clock(MS, 1e-2)],
        [Clock(), Clock(MS, 9e-4, drifts_from_ns=100 * MS)],
    ],
    ids=["shifted", "drifting", "four hosts", "slewed in mid-run"],
)
def test_shifted_and_drifting_clocks_are_aligned(tmp_path, clocks):
    run = stored(tmp_path, *clocks)
    waits = run.waits()
    assert 0 < waits.clock_error < DELAY_NS / 1e9
    assert_planted(waits, min(waits.clock_error, 5e-6))
    assert summarize(run)["wait_details"]["clock_error_seconds"] == waits.clock_error


def move_to_another_host(directory, pe, shift_ns, drift):
    path = directory / f"pe-{pe:06d}.json"
    metadata = json.loads(path.read_text())
    metadata["clock"]["domain"] = "another host"
    for anchor in ("start", "last"):
        metadata["clock"][anchor]["realtime_ns"] += shift_ns
    path.write_text(json.dumps(metadata))
    path = directory / f"pe-{pe:06d}.waits.csv"
    rows = pd.read_csv(path, dtype_backend="numpy_nullable")
    times = [name for name in rows if name.endswith("ns")]
    rows[times] = (rows[times] * (1 + drift)).round().astype("Int64")
    rows.to_csv(path, index=False)


@pytest.mark.parametrize(("shift_ns", "drift"), [(50 * MS, 0), (-3000 * MS, 5e-4), (20 * MS, -9e-4)])
def test_a_real_run_keeps_its_waits_when_a_clock_is_shifted_and_drifts(tmp_path, shift_ns, drift):
    def long_waits(waits):
        return waits.instances.query("seconds > 0.005").sort_values(["pe", "start"])

    real = Path(__file__).parents[2] / "test" / "runs" / "format-1" / "halo"
    move_to_another_host(shutil.copytree(real, tmp_path / "run"), 1, shift_ns, drift)
    waits = pcntr.load(tmp_path / "run").waits()
    expected, found = long_waits(pcntr.load(real, cache=False).waits()), long_waits(waits)
    assert len(expected) >= 4
    assert 0 < waits.clock_error < 0.003
    who = ["pattern", "pe", "cause_pe"]
    assert found[who].to_numpy().tolist() == expected[who].to_numpy().tolist()
    assert found["seconds"].tolist() == pytest.approx(expected["seconds"].tolist(), abs=waits.clock_error)


def test_hosts_that_share_no_collective_have_an_unknown_error(tmp_path):
    run = stored(tmp_path, Clock(), Clock(50_000), kinds=("message",))
    assert run.waits().clock_error is None
    assert "PEs 1, 3 shared no timed call" in run.waits().notes[0]


def test_a_missing_pe_leaves_its_calls_out(tmp_path):
    stored(tmp_path, kinds=("barrier", "pscw"))
    for file in tmp_path.glob("pe-000003.*"):
        file.unlink()
    waits = pcntr.load(tmp_path).waits()
    assert waits.unmatched == (3 + 2) * STEPS
    assert set(waits.by_pe["pattern"]) == {"late_post", "early_wait"}
    assert 3 not in set(waits.instances["cause_pe"])


def test_selection_narrows_the_waiting_pe_and_cuts_at_the_time_range(tmp_path):
    run = stored(tmp_path, kinds=("barrier",))
    [row] = records(run.waits(pe=2, start="1.05ms", end="2.1ms").by_pe)
    assert (row["pe"], row["count"], row["seconds"]) == (2, 2, pytest.approx(250e-6))


def with_rows(handmade, pes, rows):
    """Rows are (pe, event, from, until, peer, detail), in ms."""
    made = handmade(pes)
    for pe in made:
        pe.metadata["waits"] = {"stopped_ns": None}
        pe.tables[WAITS] = []
    for pe, event, start, end, peer, detail in rows:
        cells = {"time_ns": start * MS, "ns": (end - start) * MS, "peer": peer, "detail": detail}
        made[pe].row(WAITS, event=event, key=1, sequence=1, thread=0, **cells)
    return made


def found(made):
    rows = records(made.load().waits().instances)
    return [(row["pattern"], row["pe"], round(row["seconds"] * 1000), row["cause_pe"]) for row in rows]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        # A fence that one rank left before the other entered did not synchronize.
        ([(0, "fence", 1, 2, None, 3), (1, "fence", 1, 9, None, 3), (2, "fence", 5, 9, None, 3)], []),
        # Where locks are taken in the unlock, the one that asked second is the one that waits.
        (
            [
                (0, "lock", 1, 1, 2, 1),
                (0, "unlock", 2, 10, 2, None),
                (1, "lock", 3, 3, 2, 1),
                (1, "unlock", 4, 12, 2, None),
            ],
            [("lock_contention", 1, 6, 0)],
        ),
        # MPI_Win_lock_all holds every target.
        (
            [
                (0, "lock", 1, 1, None, 0),
                (0, "unlock", 9, 9, None, None),
                (1, "lock", 3, 10, 2, 1),
                (1, "unlock", 11, 11, 2, None),
            ],
            [("lock_contention", 1, 6, 0)],
        ),
        # Locks on different targets do not conflict.
        (
            [
                (0, "lock", 1, 1, 1, 1),
                (0, "unlock", 9, 9, 1, None),
                (1, "lock", 3, 10, 2, 1),
                (1, "unlock", 11, 11, 2, None),
            ],
            [],
        ),
        # Time spent waiting for the lock is not also spent waiting for progress.
        (
            [
                (0, "lock", 1, 1, 2, 1),
                (0, "unlock", 9, 9, 2, None),
                (1, "lock", 3, 20, 2, 1),
                (1, "unlock", 21, 21, 2, None),
                (2, "outside", 2, 19, None, None),
            ],
            [("lock_contention", 1, 6, 0), ("wait_for_progress", 1, 10, 2)],
        ),
        # A flush of all targets waits for those that it has transfers to, and only until it returns.
        (
            [
                (0, "flush", 5, 20, None, None),
                (0, "lock_transfers", 4, 4, 1, None),
                (1, "outside", 1, 12, None, None),
                (2, "outside", 1, 19, None, None),
            ],
            [("wait_for_progress", 0, 7, 1)],
        ),
        ([(0, "flush", 5, 6, 1, None), (1, "outside", 1, 12, None, None)], []),
        # Messages match by tag.
        ([(0, "receive", 1, 9, 1, 5), (1, "send", 4, 4, 0, 6), (1, "send", 8, 8, 0, 5)], [("late_sender", 0, 7, 1)]),
        # A sender is not late while a message to it is on its way.
        (
            [(0, "send", 1, 1, 1, 5), (0, "receive", 1, 9, 1, 5), (1, "receive", 0, 6, 0, 5), (1, "send", 8, 8, 0, 5)],
            [("late_sender", 1, 1, 0), ("late_sender", 0, 2, 1)],
        ),
        # A broadcast waits for its root alone.
        (
            [(0, "collective", 1, 9, 1, 3), (1, "collective", 4, 5, None, 3), (2, "collective", 8, 9, 1, 3)],
            [("wait_at_collective", 0, 3, 1)],
        ),
    ],
)
def test_who_is_charged(handmade, rows, expected):
    assert found(with_rows(handmade, 3, rows)) == expected


@pytest.mark.parametrize(("writes", "writer"), [((5, 5), None), ((5, 6), 2)])
def test_the_likely_writer_made_most_of_the_writes(handmade, writes, writer):
    made = with_rows(handmade, 3, [(0, "signal", 1, 9, None, None)])
    made[0].peer(0, writes=100)
    for pe, count in enumerate(writes, 1):
        made[pe].peer(0, writes=count)
    assert found(made) == [("wait_for_signal", 0, 8, writer)]


_small = st.integers(0, 3)
_row = st.tuples(
    st.integers(0, 2),
    st.sampled_from(EVENTS),
    st.integers(0, 20),
    st.integers(0, 20),
    st.none() | _small,
    st.none() | _small,
)


@pytest.mark.long
@settings(max_examples=25)
@given(rows=st.lists(_row, max_size=60), hosts=st.integers(1, 3))
def test_any_records_give_waits_no_longer_than_their_calls(tmp_path_factory, handmade, rows, hosts):
    made = with_rows(handmade, 3, [(pe, event, start, start + ms, *rest) for pe, event, start, ms, *rest in rows])
    made.directory = tmp_path_factory.mktemp("records")
    for pe in made:
        pe.metadata["clock"]["domain"] = str(pe.pe % hosts)
        pe.metadata["groups"] = [{"size": size, "first": 0, "stride": 1} for size in range(4)]
    run = made.load()
    for wait in records(run.waits().instances):
        assert 0 < wait["seconds"] <= 1.11e-3 * max(ms for pe, _, _, ms, *_ in rows if pe == wait["pe"])
    json.dumps(summarize(run), allow_nan=False)
