"""Schedule progression over time, and the class of each call site's schedule."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

from pcntr import schema
from pcntr.analyses.bins import Bins
from pcntr.analyses.counters import ROW
from pcntr.analyses.digest import Digest
from pcntr.analyses.frames import frame_of
from pcntr.analyses.orders import Evidence
from pcntr.analyses.site_names import site_names
from pcntr.analyses.source import Source
from pcntr.analyses.totals import choose_layer
from pcntr.analyses.unrolled import visits
from pcntr.analyses.view import PEView, original
from pcntr.reader.sites import Site, SiteKey

_QUARTER_ROWS = slice(ROW[schema.QUARTER_OPS[0]], ROW[schema.QUARTER_OPS[-1]] + 1)


@dataclass(frozen=True)
class Schedule:
    layer: str
    """Of `progression`. Classes always come from the call layer."""
    kind: str | None
    """`round-robin`, `incast`, `permuted` or None, at the call site that moves the most bytes."""
    site: str | None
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


class ScheduleDigest(Digest):
    def __init__(self) -> None:
        self.curves = {layer: Bins(sums=schema.QUARTERS) for layer in schema.LAYERS}
        self.sites: dict[tuple[SiteKey, str], _Traffic] = defaultdict(_Traffic)
        self.pes_with_sites = 0
        self.has_traffic = False

    def add(self, pe: PEView) -> None:
        self._add_progression(pe)
        self.pes_with_sites += bool(pe.files.sites.sites and pe.metadata.raw)
        threads: dict[tuple[SiteKey, int], list[Site]] = defaultdict(list)
        for site in pe.sites:
            if site.is_transfer:
                threads[original(site.key, pe.copies), site.phase].append(site)
        for (key, phase), sites in threads.items():
            traffic = self.sites[key, pe.metadata.phase_name(phase)]
            traffic.operations += sum(site.calls for site in sites)
            traffic.bytes += sum(site.bytes for site in sites)
            if key.module:
                traffic.evidence.add(pe.pe, visits(sites, pe.pe, pe.pes), partial(_team, pe, sites))

    def _add_progression(self, pe: PEView) -> None:
        for layer, curve in self.curves.items():
            counters = pe.counters(layer)
            if counters is None or not pe.metadata.time_series:
                continue
            if layer == "call":
                steps = counters.steps[_QUARTER_ROWS].view(np.int64)
            else:
                steps = np.zeros((schema.QUARTERS, len(counters.time)), np.int64)
                steps[schema.QUARTERS * pe.pe // pe.pes] = counters.steps[ROW["target"]].view(np.int64)
            keep = counters.selected & steps.any(axis=0)
            curve.add(counters.time[keep], steps[:, keep])
            self.has_traffic |= bool(keep.any())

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
        rows = (table.signed("phase") == sites[0].phase) & ~table.empty.get("peer", np.zeros(table.rows, bool))
        contexts = {site.context for site in sites}
        if contexts <= set(table.labels["context"]):
            rows &= np.array([name in contexts for name in table.labels["context"]])[table.codes["context"]]
        member = np.zeros(pe.pes, bool)
        member[np.minimum(table.signed("peer")[rows], pe.pes - 1)] = True
        member[pe.pe] = True
        whole = member.all() and max(seen) < pe.pes and group in (None, range(pe.pes))
        if whole:
            return range(pe.pes)
        seen = seen.union(np.flatnonzero(member).tolist())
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
    ranked = sorted(digest.sites.items(), key=lambda item: (-item[1].bytes, -item[1].operations, item[0]))
    names = site_names(source, {key for key, _ in digest.sites})
    rows = [
        (names[key], key.call, phase, classes[key, phase], of.evidence.origins, of.operations, of.bytes)
        for (key, phase), of in ranked
    ]
    texts = dict.fromkeys(("site", "call", "phase", "schedule"), "string")
    sites = frame_of(rows, {**texts, "origins": "int64", "operations": "UInt64", "bytes": "UInt64"})
    bytes_at: dict[SiteKey, int] = defaultdict(int)
    for (key, _), traffic in ranked:
        bytes_at[key] += traffic.bytes
    top = max(bytes_at, key=bytes_at.__getitem__, default=None)
    kind = next((classes[key] for key, _ in ranked if key[0] == top), None)
    edges = [-(-quarter * source.pes // schema.QUARTERS) for quarter in range(schema.QUARTERS + 1)]
    groups = tuple(map(range, edges, edges[1:]))
    return Schedule(layer, kind, names[top] if top else None, sites, _progression(digest.curves[layer]), groups)


def _progression(curve: Bins) -> pd.DataFrame:
    frame = pd.DataFrame({"time": curve.last_keys() / 1e9})
    for quarter, steps in enumerate(curve.values.view(np.uint64)):
        so_far = np.cumsum(steps, dtype=float)
        frame[f"q{quarter}"] = so_far / so_far[-1] if steps.any() else np.nan
    return frame
