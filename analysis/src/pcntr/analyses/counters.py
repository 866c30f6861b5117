"""One PE's samples at one layer, as arrays that treat all its contexts at once."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pcntr import schema
from pcntr.reader.table import Table

Ints = NDArray[np.int64]
Counts = NDArray[np.uint64]
Mask = NDArray[np.bool_]

ROW = {name: index for index, name in enumerate(schema.SAMPLE_VALUES)}
DIRECTIONS = ("write", "read")


@dataclass(frozen=True)
class Windows:
    """Disjoint stretches of time, in order. A sample at a window's end belongs to it, one at its start does not."""

    starts: Ints
    ends: Ints

    def contain(self, times: Ints) -> Mask:
        inside: Mask = np.searchsorted(self.starts, times) > np.searchsorted(self.ends, times)
        return inside

    def ns_before(self, times: Ints) -> Ints:
        """How much of the windows lies before each instant."""
        if len(self.starts) == 1:
            return np.asarray(np.minimum(np.maximum(times, self.starts[0]), self.ends[0]) - self.starts[0])
        if not len(self.starts):
            return np.zeros_like(times)
        lengths = self.ends - self.starts
        last = np.maximum(np.searchsorted(self.starts, times) - 1, 0)
        return np.asarray((np.cumsum(lengths) - lengths)[last] + np.clip(times - self.starts[last], 0, lengths[last]))


class Counters:
    """Rows are grouped by context, and in time order within each. Times are on the run's time line.

    `values[ROW[name]]` is a column as stored, and `steps[ROW[name]]` its growth since the context's previous row,
    which is right across a wrap. An empty cell repeats the value before it.
    """

    def __init__(
        self, table: Table, rows: Ints, offset_ns: int, end_ns: int, windows: Windows, sampled: Windows
    ) -> None:
        codes, time = table.codes["context"][rows], table.signed("time_ns")[rows]
        ranks = _context_ranks(table.labels["context"])[codes]
        rows = rows[_row_order(table, rows, ranks, time)]
        codes = table.codes["context"][rows]
        first = np.ones(len(rows), bool)
        first[1:] = codes[1:] != codes[:-1]
        self.firsts: Ints = np.flatnonzero(first)
        self.contexts = [table.labels["context"][code] for code in codes[self.firsts].tolist()]
        self.time: Ints = table.signed("time_ns")[rows] + offset_ns
        self.values: Counts = np.empty((len(ROW), len(rows)), np.uint64)
        self.known: Mask = np.ones((len(ROW), len(self.firsts)), bool)
        """For each column and context, whether any row has a value."""
        # Most files hold one context, and copying its columns is much faster than gathering them.
        picked = slice(None) if np.array_equal(rows, np.arange(table.rows)) else rows
        for name, index in ROW.items():
            self.values[index] = table.numbers[name][picked]
            if name in table.empty:
                self._fill(index, table.empty[name][picked], first, hold=name not in schema.PEAKS)
        self.steps: Counts = np.empty_like(self.values)
        np.subtract(self.values[:, 1:], self.values[:, :-1], out=self.steps[:, 1:])
        self.steps[:, self.firsts] = self.values[:, self.firsts]
        self.windows = windows
        self.selected: Mask = windows.contain(self.time)
        until = np.append(self.time[1:], end_ns)
        until[self.firsts[1:] - 1] = end_ns
        self.held_ns: Ints = sampled.ns_before(until) - sampled.ns_before(self.time)
        """For how much of the selected time each row's values stood, pauses in sampling left out."""
        self.issuing: Mask = np.array([name != schema.TARGET_CONTEXT for name in self.contexts])
        self.by_time: Ints = np.argsort(self.time, kind="stable")

    def _fill(self, index: int, empty: Mask, first: Mask, hold: bool) -> None:
        if empty.all():
            self.known[index] = False
        elif empty.any():
            self.known[index] = np.logical_or.reduceat(~empty, self.firsts)
            if hold:
                latest = np.maximum.accumulate(np.where(empty & ~first, 0, np.arange(len(empty))))
                self.values[index] = self.values[index][latest]

    def known_columns(self) -> Mask:
        """Whether each column's sum over contexts is known: one unknown term makes it unknown."""
        known = np.asarray(self.known[:, self.issuing].all(axis=1) & self.issuing.any())
        known[ROW["target"]] = self.known[ROW["target"]].any()
        return known

    def growth(self) -> Counts:
        """Each column's growth in the selection, summed over contexts."""
        steps = self.steps if self.selected.all() else self.steps[:, self.selected]
        return np.asarray(steps.sum(axis=1, dtype=np.uint64))

    def pending_known(self, direction: str) -> Mask:
        known: Mask = self.known[ROW[f"issued_{direction}"]] & self.known[ROW[f"completed_{direction}"]]
        return known

    def pending(self, direction: str) -> Ints:
        """Issued minus completed in each row; 0 in the contexts where that is unknown."""
        difference = self.values[ROW[f"issued_{direction}"]] - self.values[ROW[f"completed_{direction}"]]
        pending: Ints = np.maximum(difference.view(np.int64), 0)
        known = self.pending_known(direction)
        return pending if known.all() else pending * np.repeat(known, np.diff(self.firsts, append=len(self.time)))

    def peaks(self, direction: str) -> Ints:
        """The most that was pending in the selected time up to, or just after, each row."""
        pending = self.pending(direction)
        between = self.values[ROW[f"peak_pending_{direction}"]].view(np.int64)
        return np.asarray(np.maximum(between * self.selected, pending * (self.selected | (self.held_ns > 0))))

    def changes(self, per_row: Ints) -> Ints:
        """How a quantity differs from the context's previous row."""
        change = np.empty_like(per_row)
        np.subtract(per_row[1:], per_row[:-1], out=change[1:])
        change[self.firsts] = per_row[self.firsts]
        return change

    def summed(self, per_row: Ints) -> tuple[Ints, Ints]:
        """The instants with a sample, and a quantity that holds between rows, summed over contexts at each."""
        if len(self.firsts) == 1:
            time, total = self.time, per_row
        else:
            time, total = self.time[self.by_time], np.cumsum(self.changes(per_row)[self.by_time])
        last = np.append(time[1:] != time[:-1], True)
        return time[last], total[last]


def context_sort_key(name: str) -> tuple[bool, str, int, str]:
    kind, _, number = name.partition(":")
    return name != "default", kind, len(number), number


def _context_ranks(labels: list[str]) -> Ints:
    ranks = np.empty(len(labels), np.int64)
    ranks[sorted(range(len(labels)), key=lambda code: context_sort_key(labels[code]))] = np.arange(len(labels))
    return ranks


def _row_order(table: Table, rows: Ints, ranks: Ints, time: Ints) -> Ints:
    order = np.argsort(ranks, kind="stable")
    if ((np.diff(time[order]) > 0) | (np.diff(ranks[order]) > 0)).all():
        return order
    # The rows were reordered, or two share an instant: the later one then has the larger counts.
    progress = np.sum([table.numbers[name][rows] for name in schema.COUNTERS], axis=0)
    return np.lexsort((progress, time, ranks))
