"""The samples of one or more PEs at one layer, as arrays that treat all their contexts at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from pcntr.format import schema
from pcntr.format.pe import PEFiles
from pcntr.format.table import Table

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


class Timing(Protocol):
    """What `Counters` needs to know of a PE. `PEView` defines these."""

    files: PEFiles

    @property
    def end_ns(self) -> int: ...
    @property
    def windows(self) -> Windows: ...
    @property
    def sampled_windows(self) -> Windows: ...


def firsts_of(*keys: NDArray[Any]) -> Mask:
    """Marks the rows that differ from the one before in any of these columns."""
    first = np.ones(len(keys[0]), bool)
    first[1:] = keys[0][1:] != keys[0][:-1]
    for key in keys[1:]:
        first[1:] |= key[1:] != key[:-1]
    return first


def on_time_line(pes: Sequence[PEFiles], counts: Ints, times: Ints) -> Ints:
    """For so many instants of each PE, one after the other."""
    if all(files.clock is None for files in pes):
        return np.asarray(times + np.repeat([files.offset_ns for files in pes], counts), np.int64)
    parts = np.split(times, np.cumsum(counts)[:-1])
    return np.concatenate([files.on_time_line(part) for files, part in zip(pes, parts, strict=True)])


def differences(values: NDArray[Any], firsts: Ints) -> NDArray[Any]:
    """How each value, along the last axis, differs from the one before. Those at `firsts` start from zero."""
    change = np.empty_like(values)
    np.subtract(values[..., 1:], values[..., :-1], out=change[..., 1:])
    change[..., firsts] = values[..., firsts]
    return change


class Counters:
    """Rows are grouped by PE and context, and in time order within each. Times are on the run's time line.

    `values[ROW[name]]` is a column as stored, and `steps[ROW[name]]` its growth since the context's previous row,
    which is right across a wrap. An empty cell repeats the value before it.
    """

    def __init__(self, table: Table, rows: Ints, places: Ints, pes: Sequence[Timing]) -> None:
        """`rows` are those of `table` to take, and `places`, which never falls, gives each one's index into `pes`."""
        self.pe_firsts: Ints = np.flatnonzero(firsts_of(places))
        self.members: Ints = places[self.pe_firsts]
        """The places of the PEs that have rows. What is said to be by PE has an item for each of them."""
        self._rows_by_pe = np.diff(self.pe_firsts, append=len(rows))
        self.pe_windows = [pes[place].windows for place in self.members.tolist()]
        timings = [pes[place] for place in self.members.tolist()]
        rows = _in_order(table, rows, places)
        # Most files hold one context, and copying its columns is much faster than gathering them.
        picked = slice(None) if len(rows) == table.rows and (rows[1:] > rows[:-1]).all() else rows
        codes = table.codes["context"][picked]
        first = firsts_of(codes, places)
        self.firsts: Ints = np.flatnonzero(first)
        self._lasts: Ints = np.append(self.firsts[1:], len(rows)) - 1
        self.contexts = [table.labels["context"][code] for code in codes[self.firsts].tolist()]
        self.pe_contexts: Ints = self.firsts.searchsorted(self.pe_firsts)
        """By PE, the index of its first context."""
        self.time = on_time_line([pe.files for pe in timings], self._rows_by_pe, table.signed("time_ns")[picked])
        self.values: Counts = np.empty((len(ROW), len(rows)), np.uint64)
        self.known: Mask = np.ones((len(ROW), len(self.firsts)), bool)
        """For each column and context, whether it has a value in its last row, or for a peak in any."""
        for name, index in ROW.items():
            self.values[index] = table.numbers[name][picked]
            if name in table.empty:
                self._fill(index, table.empty[name][picked], first, hold=name not in schema.PEAKS)
        until = np.append(self.time[1:], 0)
        contexts_by_pe = np.diff(self.pe_contexts, append=len(self.firsts))
        until[self._lasts] = np.repeat([pe.end_ns for pe in timings], contexts_by_pe)
        self.selected: Mask = self._contained(self.pe_windows)
        self.held_ns: Ints = self._ns_within([pe.sampled_windows for pe in timings], until)
        """How long each row's values held within the selected time, without pauses in sampling."""
        self.issuing: Mask = np.array([name != schema.TARGET_CONTEXT for name in self.contexts])
        """For each context, whether it issues operations, unlike the one that holds the target counter."""
        self.pe_issues: Mask = np.logical_or.reduceat(self.issuing, self.pe_contexts)
        self._has_one_context = len(self.firsts) == len(self.pe_firsts)
        self._pending: dict[str, Ints] = {}
        self._peaks: dict[str, Ints] = {}

    def per_row(self, by_pe: Sequence[Any] | NDArray[Any]) -> NDArray[Any]:
        return np.repeat(by_pe, self._rows_by_pe)

    def _bounds(self, windows: list[Windows]) -> tuple[Ints, Ints] | None:
        """The start and the end for each row, if every PE has just one window."""
        if any(len(own.starts) != 1 for own in windows):
            return None
        starts, ends = np.concatenate([own.starts for own in windows]), np.concatenate([own.ends for own in windows])
        return self.per_row(starts), self.per_row(ends)

    def _pe_by_pe(self, method: Callable[[Windows, Ints], Any], windows: list[Windows], times: Ints) -> NDArray[Any]:
        return np.concatenate(list(map(method, windows, np.split(times, self.pe_firsts[1:]))))

    def _contained(self, windows: list[Windows]) -> Mask:
        if bounds := self._bounds(windows):
            return (self.time > bounds[0]) & (self.time <= bounds[1])
        return self._pe_by_pe(Windows.contain, windows, self.time)

    def _ns_within(self, windows: list[Windows], until: Ints) -> Ints:
        if bounds := self._bounds(windows):
            before, after = (np.minimum(np.maximum(times, bounds[0]), bounds[1]) for times in (self.time, until))
        else:
            before, after = (self._pe_by_pe(Windows.ns_before, windows, times) for times in (self.time, until))
        return np.asarray(after - before)

    def _fill(self, index: int, empty: Mask, first: Mask, hold: bool) -> None:
        if empty.all():
            self.known[index] = False
        elif empty.any():
            self.known[index] = np.logical_or.reduceat(~empty, self.firsts)
            if hold:
                # A tap can lose sight of a counter. Its last value is then no total.
                self.known[index] &= ~empty[self._lasts]
                latest = np.maximum.accumulate(np.where(empty & ~first, 0, np.arange(len(empty))))
                self.values[index] = self.values[index][latest]

    @cached_property
    def steps(self) -> Counts:
        return self.changes(self.values)

    @cached_property
    def known_by_pe(self) -> Mask:
        """For each column and PE, whether the sum over its contexts is known: one unknown term makes it unknown."""
        known: Mask = np.logical_and.reduceat(self.known | ~self.issuing, self.pe_contexts, axis=1) & self.pe_issues
        known[ROW["target"]] = np.logical_or.reduceat(self.known[ROW["target"]], self.pe_contexts)
        return known

    def known_columns(self) -> Mask:
        """Whether each column is known on all PEs."""
        return np.asarray(self.known_by_pe.all(axis=1))

    @cached_property
    def growth(self) -> Counts:
        """For each column and PE, the growth in the selection, summed over contexts."""
        if self.selected.all():
            return np.add.reduceat(self.values[:, self._lasts], self.pe_contexts, axis=1)
        return np.add.reduceat(self.steps * self.selected, self.pe_firsts, axis=1)

    def pending_known(self, direction: str) -> Mask:
        known: Mask = self.known[ROW[f"issued_{direction}"]] & self.known[ROW[f"completed_{direction}"]]
        return known

    def pending(self, direction: str) -> Ints:
        """Issued minus completed in each row; 0 in the contexts where that is unknown."""
        if direction not in self._pending:
            difference = self.values[ROW[f"issued_{direction}"]] - self.values[ROW[f"completed_{direction}"]]
            self._pending[direction] = np.maximum(difference.view(np.int64), 0)
            if not (known := self.pending_known(direction)).all():
                self._pending[direction] *= np.repeat(known, self._lasts + 1 - self.firsts)
        return self._pending[direction]

    def peaks(self, direction: str) -> Ints:
        """For each row, the most that was pending since the row before or until the next, within the selected time."""
        if direction not in self._peaks:
            between, held = self.values[ROW[f"peak_pending_{direction}"]].view(np.int64), self.pending(direction)
            if not self.selected.all():
                between, held = between * self.selected, held * (self.selected | (self.held_ns > 0))
            self._peaks[direction] = np.maximum(between, held)
        return self._peaks[direction]

    def changes(self, per_row: NDArray[Any]) -> NDArray[Any]:
        """How a quantity differs from the context's previous row."""
        return differences(per_row, self.firsts)

    @cached_property
    def by_time(self) -> Ints:
        """The rows in the order of PE and time."""
        return (
            np.arange(len(self.time)) if self._has_one_context else np.lexsort((self.time, self.per_row(self.members)))
        )

    @cached_property
    def _ends_instant(self) -> Mask:
        """In the order of `by_time`, whether a row is the last of its PE at its instant."""
        return np.append(firsts_of(self.time[self.by_time], self.per_row(self.members))[1:], True)

    @cached_property
    def instants(self) -> Ints:
        """A row for each item of what `summed` returns."""
        return self.by_time[self._ends_instant]

    @cached_property
    def pe_instants(self) -> Ints:
        """By PE, the index of its first item of `instants`."""
        return np.flatnonzero(self._ends_instant).searchsorted(self.pe_firsts)

    def summed(self, per_row: Ints) -> tuple[Ints, Ints]:
        """Sums a per-row quantity over each PE's contexts. Returns its instants with a sample, and the sum at each."""
        if self._has_one_context and len(self.instants) == len(self.time):
            return self.time, per_row
        total = np.cumsum(self.changes(per_row)[self.by_time])
        total -= self.per_row(np.append(0, total[self.pe_firsts[1:] - 1]))
        return self.time[self.instants], total[self._ends_instant]


def context_sort_key(name: str) -> tuple[bool, str, int, str]:
    kind, _, number = name.partition(":")
    return name != "default", kind, len(number), number


def _context_ranks(labels: list[str]) -> Ints:
    ranks = np.empty(len(labels), np.int64)
    ranks[sorted(range(len(labels)), key=lambda code: context_sort_key(labels[code]))] = np.arange(len(labels))
    return ranks


def _in_order(table: Table, rows: Ints, places: Ints) -> Ints:
    labels = table.labels["context"]
    ranks = places * len(labels) + _context_ranks(labels)[table.codes["context"][rows]]
    if (ranks[1:] < ranks[:-1]).any():
        order = np.argsort(ranks, kind="stable")
        rows, ranks = rows[order], ranks[order]
    time = table.signed("time_ns")[rows]
    if ((time[1:] > time[:-1]) | (ranks[1:] > ranks[:-1])).all():
        return rows
    # The rows were reordered, or two share an instant: the later one then has the larger counts.
    progress = np.sum([table.numbers[name][rows] for name in schema.COUNTERS], axis=0)
    return rows[np.lexsort((progress, time, ranks))]
