"""Totals, pending operations and overlap, on runs small enough to work out by hand."""

import pandas as pd
import pytest
from handmade import MS, HandmadeRun
from hypothesis import given
from hypothesis import strategies as st

from pcntr import SelectionError, schema

TOP = 2**64


def column(frame, name):
    return [None if pd.isna(value) else value for value in frame[name].tolist()]


@pytest.fixture
def phased(handmade):
    """`solve` lasts from 10 to 60 ms and from 80 to 90 ms, with `halo` inside it from 20 to 40 ms."""
    run = handmade(2)
    pe = run[0]
    pe.phase(10, 1, "solve").phase(20, 2, "halo", parent=1).phase(40, 1).phase(60, 0).phase(80, 1).phase(90, 0)
    pe.sample(10, issued_write=1, completed_write=1, peak_pending_write=1)
    pe.sample(20, issued_write=11, completed_write=7, peak_pending_write=9)
    pe.sample(30, context="ctx:1", issued_read=5, completed_read=5, bytes_read=40, peak_pending_read=2)
    pe.sample(40, issued_write=111, completed_write=111, peak_pending_write=50)
    pe.sample(70, issued_write=1111, completed_write=1111, peak_pending_write=700)
    pe.sample(85, issued_write=11111, completed_write=11111, peak_pending_write=3)
    pe.peer(1, writes=1001).peer(1, phase=1, writes=10).peer(1, phase=2, writes=100).peer(0, phase=1, writes=10000)
    pe.peer(1, phase=2, context="ctx:1", reads=5, bytes_read=40)
    return run


@pytest.mark.parametrize(
    ("where", "writes", "reads", "peak", "targets"),
    [
        ({}, 11111, 5, 700, [10000, 1116]),
        ({"phase": "solve"}, 10110, 5, 50, [10000, 115]),
        ({"phase": "solve/halo"}, 100, 5, 50, [0, 105]),
        ({"phase": "halo", "context": "ctx:1"}, 0, 5, 0, [0, 5]),
        ({"start": "20ms", "end": 0.07}, 1100, 5, 700, [None, None]),
        ({"phase": "solve", "start": "50ms"}, 10000, 0, 3, [None, None]),
        ({"start": "21ms", "end": "22ms"}, 0, 0, 4, [None, None]),
    ],
)
def test_totals_follow_the_selection(phased, where, writes, reads, peak, targets):
    totals = phased.load().totals(**where)
    assert column(totals, "issued_write") == [writes, 0]
    assert column(totals, "issued_read") == [reads, 0]
    assert column(totals, "peak_pending_write") == [peak, 0]
    assert column(totals, "target") == targets
    assert column(totals, "errors") == [None, None]


def test_one_pe_still_gets_its_target_from_all_origins(phased):
    assert column(phased.load().totals(pe=1), "target") == [1116]


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"phase": "slove"}, "no phase 'slove'; it has 'solve', 'solve/halo'"),
        ({"context": "win:9"}, "no context 'win:9'"),
        ({"layer": "fabric"}, "not available, because the runtime does not use libfabric"),
        ({"layer": "wire"}, "choose call or fabric"),
        ({"start": 2, "end": 1}, "time range is empty"),
        ({"start": "soon"}, "not a time"),
        ({"pe": 2}, "no files of PE 2"),
        ({"site": "app.c:1"}, "no call site 'app.c:1'"),
    ],
)
def test_a_selection_that_the_run_lacks_is_named(phased, where, message):
    with pytest.raises(SelectionError, match=message):
        phased.load().totals(**where)


def test_a_pe_without_a_time_series_has_phases_from_its_peers_and_no_time_ranges(phased):
    phased[0].metadata["time_series"] = False
    run = phased.load()
    assert column(run.totals(phase="solve", pe=0), "issued_write") == [10110]
    assert column(run.totals(phase="solve", pe=0), "completed_write") == [None]
    assert column(run.totals(start="20ms", pe=0), "issued_write") == [None]
    assert run.pending().mean_write is None


def test_a_site_is_found_by_call_or_address(handmade):
    made = handmade()
    made[0].site(calls=3, bytes=24).site("shmem_getmem", "read", offset=0x99, calls=7, bytes=70)
    run = made.load()
    for site in ("shmem_getmem", "app+0x99"):
        totals = run.totals(site=site)
        assert [column(totals, name) for name in ("issued_write", "bytes_read", "target")] == [[0], [70], [None]]


def test_counters_keep_all_64_bits_and_wrap(handmade):
    made = handmade()
    made[0].sample(10, issued_write=TOP - 3, completed_write=TOP - 4, bytes_written=TOP - 1)
    made[0].sample(20, issued_write=2, completed_write=TOP - 1, issued_read=TOP - 5)
    made[0].peer(0, writes=2, reads=TOP - 5)
    run = made.load()
    assert column(run.totals(), "bytes_written") == [TOP - 1]
    assert column(run.totals(), "target") == [TOP - 3]
    assert column(run.totals(start="15ms"), "issued_write") == [5]
    assert run.pending().peak_write == 3
    assert column(run.samples, "issued_write") == [TOP - 3, 2]


def test_layers_are_apart_and_one_unknown_term_makes_a_sum_unknown(handmade):
    made = handmade()
    made[0].sample(5, issued_write=1, completed_write=1).peer(0, writes=1)
    made[0].sample(10, "ep:1", "fabric", issued_write=4, completed_write=3, issued_read=2, completed_read=2)
    made[0].sample(10, "ep:2", "fabric", issued_write=5, completed_write=5, issued_read=1)
    made[0].sample(10, "pe", "fabric", target=77)
    run = made.load()
    totals = run.totals()
    assert column(totals, "layer") == run.layers == ["call", "fabric"]
    assert column(totals, "issued_write") == [1, 9]
    assert column(totals, "completed_read") == [0, None]
    assert column(totals, "target") == [1, 77]
    assert column(run.pending("fabric").table, "peak_read") == [0, None]
    assert run.pending(context="ep:1").layer == "fabric"


def test_a_counter_that_a_tap_lost_sight_of_has_no_total(handmade):
    made = handmade()
    made[0].sample(10, "ep:1", "fabric", issued_write=1, completed_write=0, issued_read=1, completed_read=0)
    made[0].sample(20, "ep:1", "fabric", issued_write=5, completed_write=None, completed_read=None)
    made[0].sample(30, "ep:1", "fabric", completed_read=1)
    run = made.load()
    totals = run.totals(layer="fabric")
    assert [column(totals, name) for name in ("issued_write", "completed_write", "completed_read")] == [
        [5],
        [None],
        [1],
    ]
    assert run.pending("fabric").peak_write is None


def test_pending_is_weighted_by_time_not_by_rows(phased):
    run = phased.load()
    assert run.pending().mean_write == pytest.approx(4 * 20 / 100)
    assert run.pending(phase="solve").mean_write == pytest.approx(4 * 20 / 60)
    inside = run.pending(start="25ms", end="35ms")
    assert inside.mean_write == pytest.approx(4)
    assert column(inside.table, "last_write") == [4, 0]
    assert inside.curve[["time", "write"]].to_numpy().tolist() == [[0.025, 4], [0.03, 4], [0.035, 0]]


def test_a_pause_in_sampling_has_no_weight_in_the_mean(handmade):
    made = handmade()
    made[0].sample(10, issued_write=6).sample(80, completed_write=6)
    made[0].row(schema.PHASES, time_ns=20 * MS, phase=0, sampling=0).phase(80, 0)
    assert made.load().pending().mean_write == pytest.approx(6 * 10 / 40)


def test_a_thinned_curve_keeps_its_peaks(handmade):
    made = handmade()
    for row in range(1, 9000):
        made[0].sample(
            row / 100, issued_write=row, completed_write=row - row % 2, peak_pending_write=1 + 98 * (row == 4321)
        )
    curve = made.load().pending().curve
    assert 500 < len(curve) <= 2000
    assert curve["peak_write"].max() == 99
    assert curve["time"][curve["peak_write"].idxmax()] == pytest.approx(0.04321, abs=2e-4)


def test_contexts_past_the_table_size_are_added_up(handmade):
    made = handmade()
    for window in range(1, 301):
        made[0].sample(1, f"win:{window}", issued_write=window)
    table = made.load().pending().table
    assert table.iloc[-2:][["context", "peak_write", "last_write"]].to_numpy().tolist() == [
        ["win:256", 256, 256],
        ["others", 300, sum(range(257, 301))],
    ]


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 9), st.integers(0, 9)), min_size=1, max_size=30), st.data())
def test_any_time_range_agrees_with_a_walk_through_every_millisecond(tmp_path_factory, steps, data):
    made = HandmadeRun(tmp_path_factory.mktemp("run"), 1)
    issued, completed, history = [0] * 3, [0] * 3, [(0, 0)]
    for ms, (context, issues, completions) in enumerate(steps, 1):
        issued[context] += issues
        completed[context] = min(completed[context] + completions, issued[context])
        made[0].sample(ms, f"ctx:{context}", issued_write=issued[context], completed_write=completed[context])
        history.append((sum(issued), sum(issued) - sum(completed)))
    start = data.draw(st.integers(0, len(steps) - 1))
    end = data.draw(st.integers(start + 1, len(steps)))
    run = made.load().select(start=f"{start}ms", end=f"{end}ms")
    assert column(run.totals(), "issued_write") == [history[end][0] - history[start][0]]
    assert run.pending().mean_write == pytest.approx(sum(level for _, level in history[start:end]) / (end - start))


@pytest.mark.parametrize(
    ("rows", "share", "bounds"),
    [
        pytest.param([(8, 0, 0), (8, 8, 0), (8, 8, 8)], 0, (0, 0), id="reads, then writes"),
        pytest.param([(8, 0, 0), (8, 3, 3), (8, 6, 6), (8, 8, 8)], 0.75, (0.75, 1), id="pipeline"),
        pytest.param([(1, 0, 0), (5, 4, 4), (8, 8, 8)], 0, (0, 1), id="blocking"),
        pytest.param([(8, 8, 8)], 0, (0, 1), id="between two samples"),
    ],
)
def test_writes_during_reads(handmade, rows, share, bounds):
    made = handmade()
    for ms, (issued_read, completed_read, issued_write) in enumerate(rows, 1):
        made[0].sample(ms, "ctx:1", issued_read=issued_read, completed_read=completed_read)
        made[0].sample(ms, "ctx:2", issued_write=issued_write)
    overlap = made.load().overlap()
    assert (overlap.read_write_share, overlap.read_write_bounds) == (share, bounds)
    assert overlap.curve.iloc[-1][["completed_read", "issued_write"]].tolist() == [8, 8]


@pytest.mark.parametrize(("writing_thread", "most"), [(0, 0), (1, 1)])
def test_blocking_reads_overlap_no_write_of_their_own_thread(handmade, writing_thread, most):
    made = handmade()
    made[0].sample(1, issued_read=8, completed_read=8, issued_write=8)
    made[0].site("shmem_getmem", "read", blocking=True).site(thread=writing_thread)
    assert made.load().overlap().read_write_bounds == (0, most)


def test_time_outside_the_library_is_only_an_opportunity_at_the_call_layer(handmade):
    made = handmade()
    made[0].sample(50, issued_write=1, pending_ns=40 * MS, overlap_ns=10 * MS, library_ns=30 * MS)
    made[0].sample(50, "ctx:1", library_ns=30 * MS)
    made[0].site(ns=2 * MS).site("shmem_quiet", "complete", ns=28 * MS)
    run = made.load()
    overlap = run.overlap()
    assert (overlap.outside_share, overlap.outside_label) == (0.25, "opportunity for overlap")
    assert (overlap.issuing_seconds, overlap.completing_seconds) == (0.002, 0.028)
    assert column(run.times(), "library_seconds") == [0.03]
    assert column(run.times(start="40ms", end="50ms"), "library_seconds") == [0.006]


def test_clocks_align_by_monotonic_time_on_a_host_and_by_real_time_between_hosts(handmade):
    made = handmade(4)
    anchors = [("a", 5000, 900_000), ("a", 5002, 900_002), ("a", 5004, 999_999), ("b", 70, 900_007)]
    for pe, (domain, monotonic, realtime) in zip(made, anchors, strict=True):
        pe.metadata["clock"] = {
            "domain": domain,
            "start": {"monotonic_ns": monotonic * MS, "realtime_ns": realtime * MS},
        }
        pe.sample(10, issued_write=1).peer(0, writes=1)
    run = made.load()
    assert run.samples["time"].tolist() == [0.010, 0.012, 0.014, 0.017]
    assert column(run.totals(start="11ms", end="15ms"), "issued_write") == [0, 1, 1, 0]
    assert run.seconds == 0.107
