"""Schedule progression over time, and the class of each call site's schedule."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

from pcntr.analyses.schedule.orders import Evidence
from pcntr.analyses.schedule.unrolled import visits
from pcntr.analyses.totals import choose_layer
from pcntr.callsites.names import site_names
from pcntr.callsites.source import Source
from pcntr.engine.bins import Bins
from pcntr.engine.counters import ROW
from pcntr.engine.digest import GroupDigest
from pcntr.engine.frames import frame_of
from pcntr.engine.group import PEGroup
from pcntr.engine.selection import Selection
from pcntr.engine.view import PEView, original
from pcntr.format import schema
from pcntr.format.sites import Site, SiteKey

_QUARTER_ROWS = slice(ROW[schema.QUARTER_OPS[0]], ROW[schema.QUARTER_OPS[-1]] + 1)


@dataclass(frozen=True)
class Schedule:
    """The result of `Run.schedule`."""

    layer: str
    """The layer of `progression`. Classes always come from the call layer."""
    kind: str | None
    """`round-robin`, `incast`, `permuted` or None, at the call site that moves the most bytes."""
    site: str | None
    """That call site."""
    sites: pd.DataFrame
    """A row per transferring site and phase, by falling `bytes`, with its class in `schedule`."""
    progression: pd.DataFrame
    """At each `time` (seconds), the share of its final count that each quarter of the PEs, `q0` … `q3`, had got."""
    groups: tuple[range, ...]
    """The PEs of each quarter."""


@dataclass
class _Traffic:
    operations: int = 0
    bytes: int = 0
    evidence: Evidence = field(default_factory=Evidence)


class ScheduleDigest(GroupDigest):
    def __init__(self) -> None:
        self.curves = {layer: Bins(sums=schema.QUARTERS) for layer in schema.LAYERS}
        self.sites: dict[tuple[SiteKey, str], _Traffic] = defaultdict(_Traffic)
        self.pes_with_sites = 0
        self.has_traffic = False

    def add_group(self, group: PEGroup) -> None:
        self._add_progression(group)
        for pe in group.views:
            self._add_sites(pe)

    def _add_sites(self, pe: PEView) -> None:
        self.pes_with_sites += bool(pe.files.sites.sites and pe.metadata.exists)
        threads: dict[tuple[SiteKey, int], list[Site]] = defaultdict(list)
        for site in pe.sites:
            if site.traits.transfers:
                threads[original(site.key, pe.copies), site.phase].append(site)
        for (key, phase), sites in threads.items():
            traffic = self.sites[key, pe.metadata.phase_name(phase)]
            traffic.operations += sum(site.calls for site in sites)
            traffic.bytes += sum(site.bytes for site in sites)
            if key.module:
                traffic.evidence.add(pe.pe, visits(sites, pe.pe, pe.pes), partial(_team, pe, sites))

    def _add_progression(self, group: PEGroup) -> None:
        for layer, curve in self.curves.items():
            if (counters := group.counters(layer)) is None:
                continue
            if layer == "call":
                steps = counters.changes(counters.values[_QUARTER_ROWS]).view(np.int64)
            else:
                quarters = counters.per_row(schema.QUARTERS * group.numbers[counters.members] // group.pes)
                received = counters.changes(counters.values[ROW["target"]]).view(np.int64)
                steps = received * (quarters == np.arange(schema.QUARTERS)[:, None])
            has_series = counters.per_row([pe.metadata.time_series for pe in group.members(counters)])
            self.has_traffic |= curve.add_changes(counters.time, steps, counters.selected & has_series)

    def merge(self, other: "ScheduleDigest") -> None:
        self.pes_with_sites += other.pes_with_sites
        self.has_traffic |= other.has_traffic
        for layer, curve in self.curves.items():
            curve.merge(other.curves[layer])
        for key, added in other.sites.items():
            traffic = self.sites[key]
            traffic.operations += added.operations
            traffic.bytes += added.bytes
            traffic.evidence.merge(added.evidence)

    def compact(self) -> None:
        for curve in self.curves.values():
            curve.compact()


def _team(pe: PEView, sites: list[Site], seen: set[int], only_some_seen: bool) -> Sequence[int]:
    """The PEs that a site exchanges with, in the order of their ranks in its window."""
    group = pe.metadata.members(sites[0].context)
    if only_some_seen:
        table = pe.files.table(schema.PEERS)
        rows = (table.signed("phase") == sites[0].phase) & ~table.is_empty("peer")
        contexts = {site.context for site in sites}
        if contexts <= set(table.labels["context"]):
            rows &= np.array([name in contexts for name in table.labels["context"]])[table.codes["context"]]
        members = {pe.pe, *np.minimum(table.signed("peer")[rows], pe.pes - 1).tolist()}
        if len(members) == pe.pes and max(seen) < pe.pes and group in (None, range(pe.pes)):
            return range(pe.pes)
        seen = seen | members
    if isinstance(group, range):
        return sorted(seen, reverse=group.step < 0)
    ranked = [member for member in dict.fromkeys(group or ()) if member in seen]
    return ranked if len(ranked) == len(seen) else sorted(seen)


def site_classes(source: Source) -> dict[tuple[SiteKey, str], str | None]:
    """The class of each transferring site in each phase. Copies of a line are under their `view.original`."""
    digest = source.on_all_pes().digest(ScheduleDigest)
    idle = source.selection.has_time_range and not digest.has_traffic
    absent = source.pes - digest.pes_with_sites
    return {key: None if idle else traffic.evidence.verdict(absent) for key, traffic in digest.sites.items()}


def schedule(source: Source, layer: str | None = None) -> Schedule:
    layer = choose_layer(source, layer)
    digest = source.digest(ScheduleDigest)
    classes = site_classes(source)
    ranked = _ranked(digest)
    names = site_names(source, {key for key, _ in digest.sites})
    rows = [
        (names[key], key.call, phase, classes[key, phase], of.evidence.origins, of.operations, of.bytes)
        for (key, phase), of in ranked
    ]
    texts = dict.fromkeys(("site", "call", "phase", "schedule"), "string")
    sites = frame_of(rows, {**texts, "origins": "int64", "operations": "UInt64", "bytes": "UInt64"})
    top = _top(digest)
    edges = [-(-quarter * source.pes // schema.QUARTERS) for quarter in range(schema.QUARTERS + 1)]
    groups = tuple(map(range, edges, edges[1:]))
    kind, site = (classes[top], names[top[0]]) if top else (None, None)
    return Schedule(layer, kind, site, sites, progression(source, layer), groups)


def _ranked(digest: ScheduleDigest) -> list[tuple[tuple[SiteKey, str], _Traffic]]:
    return sorted(digest.sites.items(), key=lambda item: (-item[1].bytes, -item[1].operations, item[0]))


def _top(digest: ScheduleDigest) -> tuple[SiteKey, str] | None:
    """The site that moves the most bytes, and the phase in which it moves most of them."""
    ranked = _ranked(digest)
    bytes_at: dict[SiteKey, int] = defaultdict(int)
    for (key, _), traffic in ranked:
        bytes_at[key] += traffic.bytes
    top = max(bytes_at, key=bytes_at.__getitem__, default=None)
    return next((where for where, _ in ranked if where[0] == top), None)


def class_in_whole_run(source: Source) -> str | None:
    """Of the selection's busiest site and phase. Unlike `Schedule.kind`, it needs no further pass over other PEs."""
    top = _top(source.digest(ScheduleDigest))
    return site_classes(source.with_selection(Selection())).get(top) if top else None


def progression(source: Source, layer: str) -> pd.DataFrame:
    """As `Schedule.progression`."""
    curve = source.digest(ScheduleDigest).curves[layer]
    frame = pd.DataFrame({"time": curve.last_keys() / 1e9})
    for quarter, steps in enumerate(curve.values.view(np.uint64)):
        so_far = np.cumsum(steps, dtype=float)
        frame[f"q{quarter}"] = so_far / so_far[-1] if steps.any() else np.nan
    return frame
