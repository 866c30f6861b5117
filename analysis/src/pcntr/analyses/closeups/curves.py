"""What each PE's counters did through a close-up, and which shape that makes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pcntr.callsites.source import Source
from pcntr.engine.counters import DIRECTIONS, ROW, Counters
from pcntr.engine.frames import frame_of
from pcntr.engine.view import PEView
from pcntr.format import schema

MOST_PES = 64
"""Of a larger close-up, so many are read, evenly spread."""
_COLUMNS = ("issued_write", "completed_write", "issued_read", "completed_read", *schema.QUARTER_OPS)
_POINTS = 241
_STRETCHES = 12
_MOST_OPERATIONS = 1 << 15
# How far apart the first and the last quarter fill, on average, as a share of the exchange. Incast has 0.75.
_APART, _TOGETHER = 0.45, 0.25
_MOST_LEFT_OPEN = 0.4
ORDER_UNKNOWN = "too few samples to tell whether reads and writes overlap"
IN_TURN = "the quarters fill one after the other"

Floats = NDArray[np.float64]


def _views(source: Source) -> list[PEView]:
    present = source.present
    return [
        source.view(present[at]) for at in np.unique(np.linspace(0, len(present) - 1, MOST_PES).round()).astype(int)
    ]


def pe_curves(source: Source, layer: str) -> dict[int, pd.DataFrame]:
    """For each PE that issued anything: `time` since its first transfer, and its counters summed over contexts."""
    curves = {}
    for view in _views(source):
        counters = view.counters(layer)
        if counters is None or not counters.issuing.any():
            continue
        known = counters.known_columns()
        sums = {name: counters.summed(counters.values[ROW[name]].view(np.int64)) for name in _COLUMNS}
        time = sums["issued_write"][0]
        curve = pd.DataFrame({name: total if known[ROW[name]] else np.nan for name, (_, total) in sums.items()})
        curve = curve.assign(time=np.maximum(time - _first_transfer(view), 0) / 1e9)[
            time <= view.windows.ends.max(initial=0)
        ]
        curve = curve.drop_duplicates(list(_COLUMNS))
        if curve[["issued_write", "issued_read"]].to_numpy().any():
            curves[view.pe] = curve.reset_index(drop=True)
    return curves


def _first_transfer(view: PEView) -> int:
    calls = view.counters("call")
    return int(calls.time.min()) if calls else view.selection.start_ns or 0


def typical_pe(curves: dict[int, pd.DataFrame]) -> int:
    """Of the PEs with the median number of operations, the one that took the median time."""
    operations = {pe: int(curve[["issued_write", "issued_read"]].iloc[-1].sum()) for pe, curve in curves.items()}
    usual = sorted(operations.values())[len(operations) // 2]
    by_time = sorted((pe for pe in curves if operations[pe] == usual), key=lambda pe: curves[pe]["time"].iloc[-1])
    return by_time[(len(by_time) - 1) // 2]


def read_write_shape(curve: pd.DataFrame) -> str | None:
    """What one PE's issued writes against its completed reads show, in words; None unless it has both."""
    reads, writes = (np.append(0, curve[name].to_numpy(float)) for name in ("completed_read", "issued_write"))
    if not (reads[-1] > 0 and writes[-1] > 0):
        return None
    new_writes, new_reads = np.diff(writes), np.diff(reads)
    if new_writes @ new_reads > _MOST_LEFT_OPEN * writes[-1] * reads[-1]:
        return ORDER_UNKNOWN
    if not writes[reads < reads[-1]].any():
        return "all reads completed before the first write was issued"
    if writes[reads == 0].max() == writes[-1]:
        return "all writes were issued before a read was seen to complete"
    pending_before = np.append(0, curve["issued_read"].to_numpy(float))[:-1] - reads[:-1]
    during = new_writes[pending_before > new_reads].sum() / writes[-1]
    if during:
        return f"{during:.0%} of writes were issued while a read was pending"
    return "reads and writes alternate, and never overlap"


def with_reads_and_writes(curves: dict[int, pd.DataFrame]) -> dict[int, pd.DataFrame]:
    """Without the writes from before the first transfer, which at the fabric layer are the opening barrier's."""
    earlier = {pe: curve["issued_write"][curve["time"] == 0].to_numpy().max(initial=0) for pe, curve in curves.items()}
    own = {pe: curve.assign(issued_write=(curve["issued_write"] - earlier[pe]).clip(0)) for pe, curve in curves.items()}
    return {pe: curve for pe, curve in own.items() if read_write_shape(curve)}


@dataclass(frozen=True)
class Filling:
    """The share of its final count that each quarter of the PEs had received, as the exchange went from 0 to 1."""

    progress: Floats
    shares: dict[int, Floats]
    """By quarter, for those that received anything."""
    largest_step: float
    """The share of the exchange that lies between two samples, at most."""

    @property
    def shape(self) -> str | None:
        if len(self.shares) < 2:
            return None
        if self.largest_step > _MOST_LEFT_OPEN:
            return "too few steps to show an order"
        grid = np.linspace(0, 1, _POINTS)
        spread = np.ptp([np.interp(grid, self.progress, shares).mean() for shares in self.shares.values()])
        # Reads and writes can each sweep the quarters, which brings their averages together.
        edges = np.linspace(0, 1, _STRETCHES + 1)
        gains = np.diff([np.interp(edges, self.progress, shares) for shares in self.shares.values()])
        even = 1 / len(self.shares)
        if spread >= _APART or gains.max(axis=0).sum() / gains.sum() >= (1 + even) / 2:
            return IN_TURN
        return "the quarters fill together" if spread <= _TOGETHER else "the quarters fill unevenly"


def by_own_progress(curves: dict[int, pd.DataFrame]) -> Filling:
    """As if all origins kept pace. Origins that share a core run in turn, which hides an incast on the clock."""
    grid = np.linspace(0, 1, _POINTS)
    received, steps = np.zeros((schema.QUARTERS, _POINTS)), []
    for curve in curves.values():
        counts = curve[list(schema.QUARTER_OPS)].drop_duplicates().to_numpy(float).T
        if (done := counts.sum(axis=0))[-1] > 0:
            received += [np.interp(grid, done / done[-1], quarter) for quarter in counts]
            steps.append(np.diff(done, prepend=0).max() / done[-1])
    shares = {quarter: counts / counts[-1] for quarter, counts in enumerate(received) if counts[-1] > 0}
    return Filling(grid, shares, float(np.median(steps)) if steps else 1.0)


def by_arrivals(progression: pd.DataFrame) -> Filling:
    """From `Schedule.progression`, against the progress of all quarters together."""
    known = (quarter for quarter in range(schema.QUARTERS) if progression[f"q{quarter}"].notna().any())
    shares = {quarter: np.append(0.0, progression[f"q{quarter}"].to_numpy(float)) for quarter in known}
    progress = np.mean(list(shares.values()), axis=0) if shares else np.zeros(1)
    return Filling(progress, shares, float(np.diff(progress).max(initial=0)))


def latencies(source: Source, layer: str) -> pd.DataFrame:
    """A row per operation that was seen to complete: `pe`, `context`, `direction`, `issued` and `seconds`.

    Counters do not say which operation completed, so each context's are taken to complete in order. `issued` is the
    last sample before the issue, in seconds since the PE's first transfer.
    """
    rows: list[tuple[int, str, str, float, float]] = []
    for view in _views(source):
        counters = view.counters(layer)
        if counters is not None:
            rows += _latencies(view, counters)
    return frame_of(
        rows, {"pe": "int64", "context": "str", "direction": "str", "issued": "float64", "seconds": "float64"}
    )


def _latencies(view: PEView, counters: Counters) -> list[tuple[int, str, str, float, float]]:
    start = _first_transfer(view)
    instants = view.files.on_time_line(np.unique(view.samples.signed("time_ns")))
    rows = []
    for place, (first, last) in enumerate(zip(counters.firsts, [*counters.firsts[1:], None], strict=True)):
        time = counters.time[first:last]
        for direction in (of for of in DIRECTIONS if counters.pending_known(of)[place]):
            issued, completed = (
                counters.values[ROW[f"{what}_{direction}"]][first:last].view(np.int64)
                for what in ("issued", "completed")
            )
            # What was pending when the close-up began has no known issue.
            most = min(issued[-1], completed[-1], issued[0] + _MOST_OPERATIONS)
            numbers = np.arange(issued[0], most) + 1
            seen, ends = (time[np.minimum(np.searchsorted(of, numbers), len(time) - 1)] for of in (issued, completed))
            starts = np.minimum(np.maximum(instants[np.maximum(np.searchsorted(instants, seen) - 1, 0)], start), seen)
            rows += [
                (view.pe, counters.contexts[place], direction, max(at - start, 0) / 1e9, (end - at) / 1e9)
                for at, end in zip(starts.tolist(), ends.tolist(), strict=True)
            ]
    return rows
