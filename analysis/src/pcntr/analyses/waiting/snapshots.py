"""Gathers the states and steps of all PEs."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pandas as pd

from pcntr.analyses.waiting.reasons import NEVER, NONE
from pcntr.engine.counters import Ints, Mask, firsts_of
from pcntr.engine.digest import GroupDigest
from pcntr.engine.group import PEGroup, stacked
from pcntr.engine.instants import Instants, Numbering, joined, or_none
from pcntr.engine.packed import PackedRows
from pcntr.engine.selection import Selection
from pcntr.engine.view import PEView
from pcntr.format import schema
from pcntr.format.calls import Traits
from pcntr.format.sites import Site, SiteKey

_MOST_PARTNERS = 32
_FIRST_SITE = 1

THREAD = ["deadline", "pe", "thread"]
"""The columns that name one thread in one snapshot."""
COLUMNS = {
    "states": (*THREAD, "instant", "doubt", "start", "end", "late", "phase", "inside", "id", "calls", "site", "next",
               "mean_ns", "mean_bytes", "finds", "counts_finds"),
    "needs": (*THREAD, "nth", "need", "peer", "key", "step"),
    "steps": ("deadline", "pe", "nth", "key", "steps"),
    "targets": ("pe", "peer", "writes"),
}  # fmt: skip
"""A `deadline` is on the run's time line, to within the `doubt` of its host's clock. The PEs of one snapshot have the
same `instant`, and `nth` numbers a PE's own. `start` and `end` bound the part of the time line that a state stands for.
`id` is the PE's own number for a site, and `site` an index into `sites`. A poll `finds` unless it is known never to
have, and its `mean_ns` is the time from one find to the next. A PE with too many `targets` to list has the one `peer`
NONE."""


class SiteOf(NamedTuple):
    key: SiteKey
    kind: str
    traits: Traits


class Ending(NamedTuple):
    """How a PE ended. Times are on the run's time line."""

    pe: int
    end: int
    is_final: bool
    finalize: tuple[SiteOf, int, tuple[str, ...]] | None
    """The site, thread and phase in which it entered that, unless sampling was paused."""


class SnapshotsDigest(GroupDigest):
    """Empty for a part of the run: the cause of a wait can lie outside any selection."""

    def __init__(self) -> None:
        self.parts: dict[str, list[Ints]] = defaultdict(list)
        """Each has an array for each of its `COLUMNS`."""
        self.sites = Numbering[SiteOf]()
        self.phases = Numbering[tuple[str, ...]]()
        self.endings = PackedRows[Ending]()

    def frame(self, name: str) -> pd.DataFrame:
        """It shares the digest's memory, so its cells must not be changed."""
        parts = self.parts[name] or [np.empty((len(COLUMNS[name]), 0), np.int64)]
        return pd.DataFrame(joined(parts).T, columns=COLUMNS[name], copy=False)

    def add_group(self, group: PEGroup) -> None:
        if group.selection != Selection():
            return
        started = [pe for pe in group.views if pe.metadata.anchor()]
        self.endings.extend(map(_ending, started))
        if not (pes := list(filter(_has_snapshots, started))):
            return
        snapshots = Instants(pes, schema.STATES, schema.STEPS)
        if not len(snapshots.rows):
            return
        self._add_states(snapshots)
        self._add_needs(snapshots)
        self._add_steps(snapshots)
        self._add_targets([pe for pe, _ in snapshots.by_pe])

    def _keep(self, name: str, *columns: Ints | Mask) -> None:
        self.parts[name].append(np.array(columns, np.int64))

    def _add_states(self, of: Instants) -> None:
        table = of.table
        first = firsts_of(of.owners, of.times, table.signed("thread")[of.rows])
        rows, owners, instant = of.rows[first], of.owners[first], (np.cumsum(of.starts_instant) - 1)[first]
        starts, ends = of.stretches()
        ids = or_none(table, "site")[rows]
        nexts = _next_calls(of)[rows]
        by_site = np.lexsort((nexts, ids, owners))
        is_new = firsts_of(owners[by_site], ids[by_site], nexts[by_site])
        seen: dict[int, list[tuple[int, int]]] = defaultdict(list)
        for owner, site_id, next_id in np.column_stack([owners, ids, nexts])[by_site[is_new]].tolist():
            seen[owner].append((site_id, next_id))
        sites = np.array([row for owner, own in seen.items() for row in self._describe_sites(of.pes[owner], own)])
        which_site = np.empty_like(by_site)
        which_site[by_site] = np.cumsum(is_new) - 1
        self._keep(
            "states",
            *(of.times[first], of.numbers[owners], table.signed("thread")[rows], of.ids[first], _doubts(of)[instant]),
            *(starts[instant], ends[instant], table.signed("late_ns")[rows], of.phases(self.phases)[instant]),
            *(table.signed("inside")[rows] != 0, ids, table.signed("calls")[rows], *sites[which_site].T),
        )

    def _describe_sites(self, pe: PEView, ids: list[tuple[int, int]]) -> list[tuple[int, ...]]:
        """For each site and next one, the columns of the states from `site` on."""
        sites = {site.id: site for site in pe.files.sites.sites if site.id is not None}

        def number(site_id: int | None) -> int:
            return self.sites.of(_site_of(site)) if (site := sites.get(site_id or NONE)) else NONE

        def describe(site_id: int, next_id: int) -> tuple[int, ...]:
            if not (site := sites.get(site_id)):
                return NONE, number(_FIRST_SITE if site_id == NONE else next_id), 0, 0, 0, 0
            found = site.tallies.get("found", site.calls)
            means = site.ns // max(found, 1), min(site.bytes // max(site.calls, 1), NEVER)
            finds = found > 0 or not pe.metadata.finished
            return number(site_id), number(site.next_id or next_id), *means, finds, "found" in site.tallies

        return [describe(*pair) for pair in ids]

    def _add_needs(self, of: Instants) -> None:
        table = of.table
        known = [schema.NEEDS.index(label) if label in schema.NEEDS else NONE for label in table.labels["need"]]
        needs = np.array(known, np.int64)[table.codes["need"][of.rows]]
        nth = np.cumsum(of.starts_instant) - 1 - of.instant_owners.searchsorted(of.owners)
        rows, owners = of.rows[needs != NONE], of.owners[needs != NONE]
        self._keep(
            "needs",
            *(of.times[needs != NONE], of.numbers[owners], table.signed("thread")[rows]),
            *(
                nth[needs != NONE],
                needs[needs != NONE],
                or_none(table, "peer")[rows],
                table.signed("key")[rows],
                table.signed("step")[rows],
            ),
        )

    def _add_steps(self, of: Instants) -> None:
        """Each counter's total as of each instant before which it changed, and at its last change after them all."""
        tables = [pe.files.table(schema.STEPS) for pe, _ in of.by_pe]
        table, owners = stacked(tables)
        if not table.rows:
            return
        order = np.lexsort((table.signed("time_ns"), table.signed("key"), owners))
        keys, gains = table.signed("key")[order], or_none(table, "steps")[order]
        spans = [own for _, own in of.by_pe]
        placed = [pe.files.on_time_line(own.signed("time_ns")) for (pe, _), own in zip(of.by_pe, tables, strict=True)]
        at = [of.instants[span].searchsorted(times) for span, times in zip(spans, placed, strict=True)]
        firsts, afters = np.array([(span.start, span.stop) for span in spans])[owners].T
        instant = np.concatenate(at)[order] + firsts
        is_new_key = firsts_of(owners, keys)
        so_far = np.cumsum(np.maximum(gains, 0))
        before = (so_far - np.maximum(gains, 0))[is_new_key][np.cumsum(is_new_key) - 1]
        totals = np.where(gains == NONE, NEVER, so_far - before)
        last = np.append(firsts_of(owners, keys, instant, gains == NONE)[1:], True)
        owner = of.instant_owners[firsts[last]]
        times = np.where(instant < afters, of.instants[np.minimum(instant, afters - 1)], np.concatenate(placed)[order])
        nth = np.minimum(instant, afters - 1) - firsts
        self._keep("steps", times[last], of.numbers[owner], nth[last], keys[last], totals[last])

    def _add_targets(self, pes: list[PEView]) -> None:
        table, owners = stacked([pe.files.table(schema.PEERS) for pe in pes])
        peers, origins = or_none(table, "peer"), np.array([pe.pe for pe in pes])[owners]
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
        self.endings.merge(other.endings)

    def compact(self) -> None:
        self.parts.update({name: [joined(parts)] for name, parts in self.parts.items() if parts})


def _next_calls(of: Instants) -> Ints:
    """For each row, before thinning. Only the last row of a stretch outside the library has the call that ended it."""
    stretch = [of.all_owners, *map(of.table.signed, ("thread", "inside", "site", "calls"))]
    return np.asarray(pd.Series(or_none(of.table, "next")).groupby(stretch).transform("max"), np.int64)


def _doubts(of: Instants) -> Ints:
    doubts = np.zeros(len(of.instants), np.int64)
    for pe, own in of.by_pe:
        if pe.files.clock:
            doubts[own] = pe.files.clock.doubt(of.instants[own])
    return doubts


def _site_of(site: Site) -> SiteOf:
    return SiteOf(site.key, site.kind, site.traits)


def _ending(pe: PEView) -> Ending:
    finalize, metadata = None, pe.metadata
    sites = [site for site in pe.files.sites.sites if site.traits.ends]
    if sites and metadata.ended_by == "finalize" and pe.sampled_windows.ends.max(initial=0) == pe.end_ns:
        last = max(sites, key=lambda site: site.id or 0)
        finalize = _site_of(last), last.thread, metadata.phase_paths.get(last.phase, ())
    return Ending(pe.pe, pe.end_ns, metadata.end_ns is not None, finalize)


def _has_snapshots(pe: PEView) -> bool:
    """Without its steps, a PE would seem never to have done its part, and be blamed for every wait."""
    return bool(pe.files.path(schema.STATES.suffix)) and not pe.files.has_lost_rows(schema.STEPS)
