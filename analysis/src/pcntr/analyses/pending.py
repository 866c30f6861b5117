"""Pending operations: issued minus completed, over time."""

from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from pcntr.analyses.closeups.curves import latencies
from pcntr.analyses.totals import choose_layer
from pcntr.callsites.source import Source
from pcntr.engine.bins import Bins
from pcntr.engine.counters import DIRECTIONS, Counters, Ints, Mask, Windows
from pcntr.engine.digest import GroupDigest
from pcntr.engine.frames import frame_of
from pcntr.engine.group import PEGroup
from pcntr.engine.packed import PackedRows
from pcntr.engine.selection import Selection
from pcntr.engine.view import PEView
from pcntr.format import schema

MOST_CONTEXTS = 256
_MOST_ROWS = 1 << 19
OTHER_CONTEXTS = "others"


@dataclass(frozen=True)
class Pending:
    """The result of `Run.pending`. An operation is pending from its issue to its completion. None is unknown."""

    layer: str
    table: pd.DataFrame
    """Per `pe` and `context`: `peak_write`, `peak_read`, the time-weighted `mean_write` and `mean_read`, and what was
    still pending at the end, `last_write` and `last_read`."""
    curve: pd.DataFrame
    """From `time` (seconds) on, `write` and `read` were pending on the average PE. `peak_write` and `peak_read` are
    the most on any one context since the row before."""
    peak_write: int | None
    """The most writes that were pending on any one context."""
    peak_read: int | None
    mean_write: float | None
    """Weighted by time, summed over contexts, and averaged over PEs."""
    mean_read: float | None
    peak_is_bound: bool
    """Threads shared a context, so its peak is an upper bound."""
    latencies: pd.DataFrame | None = None
    """In a close-up, a row per operation: `pe`, `context`, `direction`, when it was `issued`, and the `seconds` until
    it was seen complete."""


class _Layer:
    def __init__(self) -> None:
        self.rows = PackedRows[tuple[Any, ...]]()
        self.curve = Bins(sums=2, maxima=2)
        self.curve_pes = 0
        self.bound = False


class PendingDigest(GroupDigest):
    def __init__(self) -> None:
        self.layers = {layer: _Layer() for layer in schema.LAYERS}

    def add_group(self, group: PEGroup) -> None:
        for layer, into in self.layers.items():
            counters = group.counters(layer)
            if counters is None or not counters.issuing.any():
                continue
            pes = group.members(counters)
            owners = counters.per_row(np.arange(len(pes)))[counters.firsts]
            into.rows.extend(_context_rows(pes, counters, owners))
            if layer == "call":
                contexts = compress(zip(owners.tolist(), counters.contexts, strict=True), counters.pe_issues[owners])
                into.bound |= any(pes[owner].metadata.peak_is_bound(name) for owner, name in contexts)
            has_curve = counters.pe_issues & [pe.metadata.time_series for pe in pes]
            into.curve_pes += int(has_curve.sum())
            _add_curve(into.curve, group.selection, counters, has_curve)

    def merge(self, other: "PendingDigest") -> None:
        for into, added in zip(self.layers.values(), other.layers.values(), strict=True):
            into.rows.merge(added.rows)
            into.curve.merge(added.curve)
            into.curve_pes += added.curve_pes
            into.bound |= added.bound

    def compact(self) -> None:
        for layer in self.layers.values():
            layer.curve.compact()


def _context_rows(pes: list[PEView], counters: Counters, owners: Ints) -> list[tuple[Any, ...]]:
    """`owners` gives each context's index into `pes`."""
    issuing = np.flatnonzero(counters.issuing)
    owners = owners[issuing]
    most = max(1, min(MOST_CONTEXTS, _MOST_ROWS // pes[0].pes))
    groups = np.flatnonzero(np.arange(len(owners)) - owners.searchsorted(owners) <= most)
    is_alone = (np.diff(groups, append=len(owners)) == 1).tolist()
    names = [
        counters.contexts[at] if alone else OTHER_CONTEXTS for at, alone in zip(issuing[groups], is_alone, strict=True)
    ]
    durations = np.array([pe.ns_in(pe.sampled_windows) * pe.metadata.time_series for pe in pes])[owners[groups]]
    ends = [windows.ends[-1] if len(windows.ends) else -1 for windows in counters.pe_windows]
    rows_by_end = np.add.reduceat(counters.time <= counters.per_row(ends), counters.firsts)
    held_ns = counters.held_ns.astype(float)
    columns: list[list[Any]] = [[]] * 6
    for place, direction in enumerate(DIRECTIONS):
        peak = np.maximum.reduceat(counters.peaks(direction), counters.firsts)
        area = np.add.reduceat(counters.pending(direction) * held_ns, counters.firsts)
        last = counters.pending(direction)[counters.firsts + rows_by_end - 1] * (rows_by_end > 0)
        known = np.logical_and.reduceat(counters.pending_known(direction)[issuing], groups)
        figures = (
            (np.maximum.reduceat(peak[issuing], groups), known),
            (np.add.reduceat(area[issuing], groups) / np.maximum(durations, 1), known & (durations != 0)),
            (np.add.reduceat(last[issuing], groups), known),
        )
        for figure, (values, is_known) in enumerate(figures):
            columns[2 * figure + place] = [
                value if ok else None for value, ok in zip(values.tolist(), is_known.tolist(), strict=True)
            ]
    return list(zip([pes[owner].pe for owner in owners[groups].tolist()], names, *columns, strict=True))


def _add_curve(curve: Bins, selection: Selection, counters: Counters, has_curve: Mask) -> None:
    """Each point has the changes of what is pending in each direction, and then the peaks."""
    pending, peaks = list(map(counters.pending, DIRECTIONS)), list(map(counters.peaks, DIRECTIONS))
    wanted = counters.per_row(has_curve)
    if selection.is_whole_time:
        curve.add_changes(counters.time, np.array([*map(counters.changes, pending), *peaks]), wanted)
        return
    nothing = np.zeros_like(counters.time)
    curve.add_changes(counters.time, np.array([nothing, nothing, *peaks]), wanted & counters.selected)
    columns = (counters.time[counters.instants], *(counters.summed(level)[1] for level in pending))
    by_pe = zip(counters.pe_windows, *(np.split(of, counters.pe_instants[1:]) for of in columns), strict=True)
    for windows, time, *levels in compress(by_pe, has_curve):
        edges, within = zip(*(_within(windows, time, level) for level in levels), strict=True)
        values = np.zeros((4, len(edges[0])), np.int64)
        values[:2] = np.diff(within, prepend=0)
        curve.add_changes(edges[0], values)


def _within(windows: Windows, time: Ints, level: Ints) -> tuple[Ints, Ints]:
    """A step function, brought to zero outside the windows."""
    edges = np.union1d(time, np.maximum(np.append(windows.starts, windows.ends), 0))
    held = np.append(0, level)[np.searchsorted(time, edges, side="right")]
    return edges, held * windows.contain(edges + 1)


def pending(source: Source, layer: str | None = None) -> Pending:
    layer = choose_layer(source, layer)
    digest = source.digest(PendingDigest).layers[layer]
    figures = {"peak": "UInt64", "mean": "Float64", "last": "UInt64"}
    dtypes = {f"{figure}_{direction}": dtype for figure, dtype in figures.items() for direction in DIRECTIONS}
    table = frame_of(digest.rows, {"pe": "int64", "context": "str", **dtypes})
    curve = pd.DataFrame({"time": digest.curve.last_keys() / 1e9})
    peaks: list[int | None] = []
    means: list[float | None] = []
    for place, direction in enumerate(DIRECTIONS):
        peak, mean = table[f"peak_{direction}"].dropna(), table[f"mean_{direction}"].dropna()
        peaks.append(int(peak.max()) if len(peak) else None)
        means.append(float(mean.sum()) / table["pe"][mean.index].nunique() if len(mean) else None)
        level = np.cumsum(digest.curve.values[place]) / max(digest.curve_pes, 1)
        curve[direction] = level if len(peak) else np.nan
        curve[f"peak_{direction}"] = digest.curve.values[2 + place] if len(peak) else np.nan
    each = latencies(source, layer) if source.selection.closeup else None
    return Pending(layer, table, curve, peaks[0], peaks[1], means[0], means[1], digest.bound, each)
