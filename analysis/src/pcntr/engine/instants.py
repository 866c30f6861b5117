"""Tables that PEs fill at shared instants, thinned so that a run of any size takes about the same memory."""

from collections.abc import Hashable
from itertools import pairwise
from typing import Generic, TypeVar

import numpy as np
import pandas as pd

from pcntr.engine.counters import Ints, firsts_of, on_time_line
from pcntr.engine.group import stacked
from pcntr.engine.selection import Selection
from pcntr.engine.view import PEView
from pcntr.format.schema import TableSchema
from pcntr.format.table import Table

NONE = -1
_ROWS_IN_ALL = 1_500_000
_FEWEST_ROWS = 8

T = TypeVar("T", bound=Hashable)


class Numbering(Generic[T]):
    def __init__(self) -> None:
        self.numbers: dict[T, int] = {}

    def of(self, item: T) -> int:
        return self.numbers.setdefault(item, len(self.numbers))

    def translation(self, other: "Numbering[T]") -> Ints:
        """Our numbers by the other's; NONE stays."""
        return np.array([*map(self.of, other.numbers), NONE])


class Instants:
    """The rows of some PEs' table that thinning leaves, by PE, time and thread. An owner is an index into `pes`."""

    def __init__(self, pes: list[PEView], kind: TableSchema, *beside: TableSchema) -> None:
        """The PEs have an anchor. The tables `beside` count towards the memory."""
        self.pes = pes
        self.numbers: Ints = np.array([pe.pe for pe in pes])
        self.table, owners = stacked([pe.files.table(kind) for pe in pes])
        self.all_owners = owners
        most_rows = max(_ROWS_IN_ALL // pes[0].pes, _FEWEST_ROWS)
        sizes = [sum(pe.files.table(of).rows for of in (kind, *beside)) for pe in pes]
        # A PE that must drop more than another still keeps only snapshots that the other keeps.
        masks = np.array([(1 << max((rows - 1) // most_rows, 0).bit_length()) - 1 for rows in sizes])
        times = self.table.signed("time_ns")
        zeros = np.array([anchor.realtime_ns if (anchor := pe.metadata.anchor()) else 0 for pe in pes])
        ids = np.where(self.table.is_empty("instant"), times + zeros[owners], self.table.signed("instant"))
        rows = np.flatnonzero(_scrambled(ids) & masks[owners] == 0)
        self.rows: Ints = rows[np.lexsort((self.table.signed("thread")[rows], times[rows], owners[rows]))]
        self.owners, self.ids = owners[self.rows], ids[self.rows]
        """An id is the same on the PEs that woke together."""
        self.times = on_time_line(
            [pe.files for pe in pes], np.bincount(self.owners, minlength=len(pes)), times[self.rows]
        )
        self.starts_instant = firsts_of(self.owners, self.times)
        self.instants, self.instant_owners = self.times[self.starts_instant], self.owners[self.starts_instant]
        """The instants of each PE, on the run's time line."""
        spans = pairwise(self.instant_owners.searchsorted(np.arange(len(pes) + 1)).tolist())
        self.by_pe = [(pe, slice(*span)) for pe, span in zip(pes, spans, strict=True) if span[0] < span[1]]
        """Each PE that has any, and its part of `instants`."""

    def stretches(self) -> tuple[Ints, Ints]:
        """Each instant stands for the time up to halfway to its neighbours, but for none in which sampling paused."""
        instants = self.instants
        halfway = (instants[1:] + instants[:-1]) // 2
        starts, ends = np.append(0, halfway), np.append(halfway, 0)
        for pe, own in self.by_pe:
            starts[own.start], ends[own.stop - 1] = pe.offset_ns, max(pe.end_ns, instants[own.stop - 1])
            if pe.files.may_have_paused() and len((sampled := pe.sampled_windows).starts):
                breaks = sampled.starts[1:] > sampled.ends[:-1]
                resumed, paused = sampled.starts[np.append(True, breaks)], sampled.ends[np.append(breaks, True)]
                within = np.maximum(np.searchsorted(resumed, instants[own]) - 1, 0)
                for edges in (starts, ends):
                    edges[own] = np.clip(edges[own], resumed[within], paused[within])
        return starts, ends

    def phases(self, numbering: Numbering[tuple[str, ...]]) -> Ints:
        """The number of the phase at each instant."""
        numbers: list[int] = []
        places = []
        for pe, own in self.by_pe:
            edges, ids = pe.phase_changes()
            places.append(edges.searchsorted(self.instants[own]) + len(numbers))
            numbers += [numbering.of(pe.metadata.phase_paths.get(phase, ())) for phase in (0, *ids.tolist())]
        return np.array(numbers)[np.concatenate(places)]


def joined(parts: list[Ints]) -> Ints:
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)


def _scrambled(numbers: Ints) -> Ints:
    """Bits that look random, and are the same wherever they are worked out."""
    mixed = numbers.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return np.asarray(mixed >> np.uint64(33), np.int64)


def or_none(table: Table, column: str) -> Ints:
    return np.where(table.is_empty(column), NONE, table.signed(column))


def selected(spans: pd.DataFrame, phases: list[tuple[str, ...]], selection: Selection) -> pd.DataFrame:
    """The rows, from `start` to `end` in a `phase` of these, cut to the selected time."""
    if selection.is_whole_time:
        return spans
    spans = spans[np.array([*map(selection.includes_phase, phases), False])[spans["phase"]]]
    limits = {name: spans[name].clip(selection.start_ns, selection.end_ns) for name in ("start", "end")}
    return spans.assign(**limits)[limits["start"] < limits["end"]]
