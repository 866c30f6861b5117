"""Pending operations: issued minus completed, over time."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pcntr import schema
from pcntr.analyses.bins import Bins
from pcntr.analyses.counters import DIRECTIONS, Counters, Ints, Windows
from pcntr.analyses.digest import Digest
from pcntr.analyses.frames import frame_of
from pcntr.analyses.source import Source
from pcntr.analyses.totals import choose_layer
from pcntr.analyses.view import PEView

MOST_CONTEXTS = 256
_MOST_ROWS = 1 << 19
OTHER_CONTEXTS = "others"


@dataclass(frozen=True)
class Pending:
    layer: str
    table: pd.DataFrame
    """Per `pe` and `context`: `peak_write`, `peak_read`, the time-weighted `mean_write` and `mean_read`, and what was
    still pending at the end, `last_write` and `last_read`."""
    curve: pd.DataFrame
    """From `time` (seconds) on, `write` and `read` were pending on the average PE. `peak_write` and `peak_read` are
    the most on any one context since the row before."""
    peak_write: int | None
    peak_read: int | None
    mean_write: float | None
    """Weighted by time, summed over contexts, and averaged over PEs."""
    mean_read: float | None
    peak_is_bound: bool
    """Threads shared a context, so its peak is an upper bound."""


class _Layer:
    def __init__(self) -> None:
        self.rows: list[tuple[Any, ...]] = []
        self.curve = Bins(sums=2, maxima=2)
        self.curve_pes = 0
        self.bound = False


class PendingDigest(Digest):
    def __init__(self) -> None:
        self.layers = {layer: _Layer() for layer in schema.LAYERS}

    def add(self, pe: PEView) -> None:
        for layer, into in self.layers.items():
            counters = pe.counters(layer)
            if counters is None or not counters.issuing.any():
                continue
            pending = [counters.pending(direction) for direction in DIRECTIONS]
            peaks = [counters.peaks(direction) for direction in DIRECTIONS]
            into.rows += _context_rows(pe, counters, pending, peaks)
            if layer == "call":
                into.bound |= any(
                    pe.metadata.contexts.get(name, {}).get("peak") == "bound" for name in counters.contexts
                )
            if pe.metadata.time_series:
                into.curve_pes += 1
                _add_curve(into.curve, pe, counters, pending, peaks)

    def merge(self, other: "PendingDigest") -> None:
        for into, added in zip(self.layers.values(), other.layers.values(), strict=True):
            into.rows += added.rows
            into.curve.merge(added.curve)
            into.curve_pes += added.curve_pes
            into.bound |= added.bound

    def compact(self) -> None:
        for layer in self.layers.values():
            layer.curve.compact()


def _context_rows(pe: PEView, counters: Counters, pending: list[Ints], peaks: list[Ints]) -> list[tuple[Any, ...]]:
    issuing = np.flatnonzero(counters.issuing)
    names = [counters.contexts[index] for index in issuing.tolist()]
    most = max(1, min(MOST_CONTEXTS, _MOST_ROWS // pe.pes))
    groups = np.arange(min(len(names), most + 1))
    if len(names) > len(groups):
        names[most:] = [OTHER_CONTEXTS]
    duration = pe.ns_in(pe.sampled_windows) if pe.metadata.time_series else 0
    end = counters.windows.ends[-1] if len(counters.windows.ends) else -1
    rows_by_end = np.add.reduceat(counters.time <= end, counters.firsts)
    columns: list[list[Any]] = [[]] * 6
    for place, direction in enumerate(DIRECTIONS):
        area = np.add.reduceat(pending[place] * counters.held_ns.astype(float), counters.firsts)
        last = pending[place][counters.firsts + rows_by_end - 1] * (rows_by_end > 0)
        known = np.logical_and.reduceat(counters.pending_known(direction)[issuing], groups).tolist()
        figures = (
            np.maximum.reduceat(np.maximum.reduceat(peaks[place], counters.firsts)[issuing], groups).tolist(),
            (np.add.reduceat(area[issuing], groups) / duration).tolist() if duration else [None] * len(names),
            np.add.reduceat(last[issuing], groups).tolist(),
        )
        for figure, values in enumerate(figures):
            columns[2 * figure + place] = [value if ok else None for value, ok in zip(values, known, strict=True)]
    return [(pe.pe, *row) for row in zip(names, *columns, strict=True)]


def _add_curve(curve: Bins, pe: PEView, counters: Counters, pending: list[Ints], peaks: list[Ints]) -> None:
    if pe.selection.phase is None and not pe.selection.has_time_range:
        time, values = counters.time, np.array([*map(counters.changes, pending), *peaks])
    else:
        levels = [_within(counters.windows, *counters.summed(level)) for level in pending]
        edges = levels[0][0]
        time = np.append(edges, counters.time[counters.selected])
        values = np.zeros((4, len(time)), np.int64)
        values[:2, : len(edges)] = [np.diff(level, prepend=0) for _, level in levels]
        values[2:, len(edges) :] = [peak[counters.selected] for peak in peaks]
    keep = values.any(axis=0)
    curve.add(time[keep], values[:, keep])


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
    return Pending(layer, table, curve, peaks[0], peaks[1], means[0], means[1], digest.bound)
