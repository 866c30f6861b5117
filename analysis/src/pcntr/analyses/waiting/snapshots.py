"""Gathers the states and steps of all PEs, thinned so that a run of any size takes about the same memory."""

from collections import defaultdict
from collections.abc import Hashable
from itertools import pairwise
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from pcntr.analyses.waiting.reasons import NEVER, NONE
from pcntr.engine.counters import Ints, Mask, firsts_of
from pcntr.engine.digest import GroupDigest
from pcntr.engine.group import PEGroup, stacked
from pcntr.engine.selection import Selection
from pcntr.engine.view import PEView
from pcntr.format import schema
from pcntr.format.calls import Traits
from pcntr.format.metadata import Anchor
from pcntr.format.sites import Site, SiteKey
from pcntr.format.table import Table

_ROWS_IN_ALL = 1_500_000
_FEWEST_ROWS = 8
_MOST_PARTNERS = 32

THREAD = ["deadline", "pe", "thread"]
"""The columns that name one thread in one snapshot."""
COLUMNS = {
    "states": (*THREAD, "start", "end", "late", "phase", "inside", "id", "calls", "site", "next",
               "mean_ns", "mean_bytes", "finds", "counts_finds"),
    "needs": (*THREAD, "need", "peer", "key", "step"),
    "steps": ("deadline", "pe", "key", "steps"),
    "targets": ("pe", "peer", "writes"),
}  # fmt: skip
"""A `deadline` is on the real-time clock, and equal on all PEs of a snapshot. `start` and `end` bound the part of
the time line that a state stands for. `id` is the PE's own number for a site, and `site` an index into `sites`.
A poll `finds` unless it is known never to have, and its `mean_ns` is the time from one find to the next. A PE with too
many `targets` to list has the one `peer` NONE."""

T = TypeVar("T", bound=Hashable)


class SiteOf(NamedTuple):
    key: SiteKey
    kind: str
    traits: Traits


class Ending(NamedTuple):
    """How a PE ended. Times are on the run's time line, and `zero` is that line's start on the PE's real-time clock."""

    pe: int
    clock: str
    zero: int
    start: int
    end: int
    is_final: bool
    finalize: tuple[SiteOf, int, tuple[str, ...]] | None
    """The site, thread and phase in which it entered that, unless sampling was paused."""


class _Numbering(Generic[T]):
    def __init__(self) -> None:
        self.numbers: dict[T, int] = {}

    def of(self, item: T) -> int:
        return self.numbers.setdefault(item, len(self.numbers))

    def translation(self, other: "_Numbering[T]") -> Ints:
        """Our numbers by the other's; NONE stays."""
        return np.array([*map(self.of, other.numbers), NONE])


class _Snapshots:
    """The rows of some PEs' states that thinning leaves, by PE, time and thread. An owner is an index into `pes`."""

    def __init__(self, pes: list[PEView], zeros: Ints) -> None:
        """`zeros` are the PEs' starts on the real-time clock."""
        self.pes, self.zeros = pes, zeros
        self.numbers: Ints = np.array([pe.pe for pe in pes])
        tables = [pe.files.table(schema.STATES) for pe in pes]
        self.table, owners = stacked(tables)
        most_rows = max(_ROWS_IN_ALL // pes[0].pes, _FEWEST_ROWS)
        sizes = [table.rows + pe.files.table(schema.STEPS).rows for pe, table in zip(pes, tables, strict=True)]
        # A PE that must drop more than another still keeps only snapshots that the other keeps.
        masks = np.array([(1 << max((rows - 1) // most_rows, 0).bit_length()) - 1 for rows in sizes])
        times = self.table.signed("time_ns")
        rows = np.flatnonzero(_scrambled(times + zeros[owners]) & masks[owners] == 0)
        self.rows: Ints = rows[np.lexsort((self.table.signed("thread")[rows], times[rows], owners[rows]))]
        self.owners, self.times = owners[self.rows], times[self.rows]
        self.starts_instant = firsts_of(self.owners, self.times)
        self.instants, self.instant_owners = self.times[self.starts_instant], self.owners[self.starts_instant]
        """The instants of each PE, in its own time."""
        spans = pairwise(self.instant_owners.searchsorted(np.arange(len(pes) + 1)).tolist())
        self.by_pe = [(pe, slice(*span)) for pe, span in zip(pes, spans, strict=True) if span[0] < span[1]]
        """Each PE that has any, and its part of `instants`."""


class SnapshotsDigest(GroupDigest):
    """Empty for a part of the run: the cause of a wait can lie outside any selection."""

    def __init__(self) -> None:
        self.parts: dict[str, list[Ints]] = defaultdict(list)
        """Each has an array for each of its `COLUMNS`."""
        self.sites = _Numbering[SiteOf]()
        self.phases = _Numbering[tuple[str, ...]]()
        self.endings: list[Ending] = []

    def frame(self, name: str) -> pd.DataFrame:
        """It shares the digest's memory, so its cells must not be changed."""
        parts = self.parts[name] or [np.empty((len(COLUMNS[name]), 0), np.int64)]
        return pd.DataFrame(_joined(parts).T, columns=COLUMNS[name], copy=False)

    def add_group(self, group: PEGroup) -> None:
        if group.selection != Selection():
            return
        anchors = {pe: of for pe in group.views if (of := pe.metadata.anchor())}
        self.endings += [_ending(pe, anchor) for pe, anchor in anchors.items()]
        if not (anchors := {pe: anchor for pe, anchor in anchors.items() if _has_snapshots(pe)}):
            return
        snapshots = _Snapshots(list(anchors), np.array([anchor.realtime_ns for anchor in anchors.values()]))
        if not len(snapshots.rows):
            return
        self._add_states(snapshots)
        self._add_needs(snapshots)
        self._add_steps(snapshots)
        self._add_targets([pe for pe, _ in snapshots.by_pe])

    def _keep(self, name: str, *columns: Ints | Mask) -> None:
        self.parts[name].append(np.array(columns, np.int64))

    def _add_states(self, of: _Snapshots) -> None:
        table = of.table
        first = firsts_of(of.owners, of.times, table.signed("thread")[of.rows])
        rows, owners, instant = of.rows[first], of.owners[first], (np.cumsum(of.starts_instant) - 1)[first]
        starts, ends = _stretches(of)
        ids = _or_none(table, "site")[rows]
        by_site = np.lexsort((ids, owners))
        is_new = firsts_of(owners[by_site], ids[by_site])
        seen: dict[int, list[int]] = defaultdict(list)
        for owner, site_id in zip(owners[by_site[is_new]].tolist(), ids[by_site[is_new]].tolist(), strict=True):
            seen[owner].append(site_id)
        sites = np.array([row for owner, own in seen.items() for row in self._describe_sites(of.pes[owner], own)])
        which_site = np.empty_like(by_site)
        which_site[by_site] = np.cumsum(is_new) - 1
        self._keep(
            "states",
            *(of.times[first] + of.zeros[owners], of.numbers[owners], table.signed("thread")[rows]),
            *(starts[instant], ends[instant], table.signed("late_ns")[rows], self._phases_at(of)[instant]),
            *(table.signed("inside")[rows] != 0, ids, table.signed("calls")[rows], *sites[which_site].T),
        )

    def _phases_at(self, of: _Snapshots) -> Ints:
        """The number of the phase at each instant."""
        numbers: list[int] = []
        places = []
        for pe, own in of.by_pe:
            edges, ids = pe.phase_changes()
            places.append(edges.searchsorted(of.instants[own] + pe.offset_ns) + len(numbers))
            numbers += [self.phases.of(pe.metadata.phase_paths.get(phase, ())) for phase in (0, *ids.tolist())]
        return np.array(numbers)[np.concatenate(places)]

    def _describe_sites(self, pe: PEView, ids: list[int]) -> list[tuple[int, ...]]:
        """For each, the columns of the states from `site` on."""
        sites = {site.id: site for site in pe.files.sites.sites if site.id is not None}

        def number(site_id: int | None) -> int:
            return self.sites.of(_site_of(site)) if (site := sites.get(site_id or NONE)) else NONE

        def describe(site_id: int) -> tuple[int, ...]:
            if not (site := sites.get(site_id)):
                return NONE, NONE, 0, 0, 0, 0
            found = site.tallies.get("found", site.calls)
            means = site.ns // max(found, 1), min(site.bytes // max(site.calls, 1), NEVER)
            finds = found > 0 or not pe.metadata.finished
            return number(site_id), number(site.next_id), *means, finds, "found" in site.tallies

        return list(map(describe, ids))

    def _add_needs(self, of: _Snapshots) -> None:
        table = of.table
        known = [schema.NEEDS.index(label) if label in schema.NEEDS else NONE for label in table.labels["need"]]
        needs = np.array(known, np.int64)[table.codes["need"][of.rows]]
        rows, owners = of.rows[needs != NONE], of.owners[needs != NONE]
        self._keep(
            "needs",
            *(table.signed("time_ns")[rows] + of.zeros[owners], of.numbers[owners], table.signed("thread")[rows]),
            *(
                needs[needs != NONE],
                _or_none(table, "peer")[rows],
                table.signed("key")[rows],
                table.signed("step")[rows],
            ),
        )

    def _add_steps(self, of: _Snapshots) -> None:
        """Each counter's total as of each instant before which it changed, and at its last change after them all."""
        tables = [pe.files.table(schema.STEPS) for pe, _ in of.by_pe]
        table, owners = stacked(tables)
        if not table.rows:
            return
        order = np.lexsort((table.signed("time_ns"), table.signed("key"), owners))
        keys, gains = table.signed("key")[order], _or_none(table, "steps")[order]
        spans = [own for _, own in of.by_pe]
        at = [of.instants[span].searchsorted(own.signed("time_ns")) for span, own in zip(spans, tables, strict=True)]
        firsts, afters = np.array([(span.start, span.stop) for span in spans])[owners].T
        instant = np.concatenate(at)[order] + firsts
        is_new_key = firsts_of(owners, keys)
        so_far = np.cumsum(np.maximum(gains, 0))
        before = (so_far - np.maximum(gains, 0))[is_new_key][np.cumsum(is_new_key) - 1]
        totals = np.where(gains == NONE, NEVER, so_far - before)
        last = np.append(firsts_of(owners, keys, instant, gains == NONE)[1:], True)
        owner = of.instant_owners[firsts[last]]
        times = np.where(instant < afters, of.instants[np.minimum(instant, afters - 1)], table.signed("time_ns")[order])
        self._keep("steps", times[last] + of.zeros[owner], of.numbers[owner], keys[last], totals[last])

    def _add_targets(self, pes: list[PEView]) -> None:
        table, owners = stacked([pe.files.table(schema.PEERS) for pe in pes])
        peers, origins = _or_none(table, "peer"), np.array([pe.pe for pe in pes])[owners]
        remote = (peers != NONE) & (peers != origins)
        pairs = (origins * schema.MAX_PES + peers)[remote]
        order = np.argsort(pairs, kind="stable")
        firsts = np.flatnonzero(firsts_of(pairs[order]))
        if len(firsts):
            origin, target = np.divmod(pairs[order[firsts]], schema.MAX_PES)
            writes = np.logical_or.reduceat(table.numbers["writes"][remote][order] > 0, firsts)
            few = np.bincount(origin - origin[0])[origin - origin[0]] <= _MOST_PARTNERS
            kept = few | firsts_of(origin)
            self._keep("targets", origin[kept], np.where(few, target, NONE)[kept], (writes & few)[kept])

    def merge(self, other: "SnapshotsDigest") -> None:
        sites, phases = self.sites.translation(other.sites), self.phases.translation(other.phases)
        for part in other.parts["states"]:
            for name, translation in (("site", sites), ("next", sites), ("phase", phases)):
                column = COLUMNS["states"].index(name)
                part[column] = translation[part[column]]
        for name, parts in other.parts.items():
            self.parts[name] += parts
        self.endings += other.endings

    def compact(self) -> None:
        self.parts.update({name: [_joined(parts)] for name, parts in self.parts.items() if parts})


def _site_of(site: Site) -> SiteOf:
    return SiteOf(site.key, site.kind, site.traits)


def _ending(pe: PEView, anchor: Anchor) -> Ending:
    finalize, metadata = None, pe.metadata
    sites = [site for site in pe.files.sites.sites if site.traits.ends]
    if sites and metadata.ended_by == "finalize" and pe.sampled_windows.ends.max(initial=0) == pe.end_ns:
        last = max(sites, key=lambda site: site.id or 0)
        finalize = _site_of(last), last.thread, metadata.phase_paths.get(last.phase, ())
    zero = anchor.realtime_ns - pe.offset_ns
    return Ending(pe.pe, anchor.domain, zero, pe.offset_ns, pe.end_ns, metadata.end_ns is not None, finalize)


def _has_snapshots(pe: PEView) -> bool:
    """Without its steps, a PE would seem never to have done its part, and be blamed for every wait."""
    return bool(pe.files.path(schema.STATES.suffix)) and not pe.files.has_lost_rows(schema.STEPS)


def _joined(parts: list[Ints]) -> Ints:
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)


def _scrambled(numbers: Ints) -> Ints:
    """Bits that look random, and are the same wherever they are worked out."""
    mixed = numbers.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return np.asarray(mixed >> np.uint64(33), np.int64)


def _or_none(table: Table, column: str) -> Ints:
    return np.where(table.is_empty(column), NONE, table.signed(column))


def _stretches(of: _Snapshots) -> tuple[Ints, Ints]:
    """Each instant stands for the time up to halfway to its neighbours, but for none in which sampling was paused."""
    instants = of.instants + np.array([pe.offset_ns for pe in of.pes])[of.instant_owners]
    halfway = (instants[1:] + instants[:-1]) // 2
    starts, ends = np.append(0, halfway), np.append(halfway, 0)
    for pe, own in of.by_pe:
        starts[own.start], ends[own.stop - 1] = pe.offset_ns, max(pe.end_ns, instants[own.stop - 1])
        if pe.files.may_have_paused() and len((sampled := pe.sampled_windows).starts):
            breaks = sampled.starts[1:] > sampled.ends[:-1]
            resumed, paused = sampled.starts[np.append(True, breaks)], sampled.ends[np.append(breaks, True)]
            within = np.maximum(np.searchsorted(resumed, instants[own]) - 1, 0)
            for edges in (starts, ends):
                edges[own] = np.clip(edges[own], resumed[within], paused[within])
    return starts, ends
