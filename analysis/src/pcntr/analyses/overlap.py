"""Overlap of writes with reads, and of communication with the program's own work."""

from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from pcntr.analyses.totals import choose_layer
from pcntr.callsites.functions import own_sites
from pcntr.callsites.source import Source
from pcntr.engine.bins import Bins
from pcntr.engine.counters import ROW, Counters, Counts, differences
from pcntr.engine.digest import GroupDigest
from pcntr.engine.frames import frame_of, share
from pcntr.engine.group import PEGroup
from pcntr.engine.packed import PackedRows
from pcntr.engine.view import PEView
from pcntr.format import schema

_CURVE = ("completed_read", "issued_write")
_COUNTS = ("writes", "writes_during_reads", "writes_surely_during_reads", "writes_possibly_during_reads")
_SECONDS = ("pending_seconds", "outside_seconds", "issuing_seconds", "completing_seconds")


@dataclass(frozen=True)
class Overlap:
    """The result of `Run.overlap`. Shares are from 0 to 1, and None is unknown."""

    layer: str
    table: pd.DataFrame
    """Per `pe`, the counts and the seconds that the shares are made of."""
    curve: pd.DataFrame
    """`completed_read` and `issued_write` up to each `time` (seconds), summed over PEs."""
    read_write_share: float | None
    """An estimate of the share of writes that were issued while a read was pending."""
    read_write_bounds: tuple[float, float] | None
    """The least and the most that the samples allow. They are far apart if an exchange fits between two samples."""
    outside_share: float | None
    """The share of the time with operations pending that was spent outside the library."""
    issuing_seconds: float | None
    """In puts, gets and atomics, on the average PE."""
    completing_seconds: float | None
    """In quiets, flushes, OpenSHMEM's barriers and other calls that can complete them, on the average PE."""

    @property
    def outside_label(self) -> str:
        """The name of `outside_share`. At the call layer a put may have been a plain copy, which overlaps nothing."""
        return "overlap" if self.layer == "fabric" else "opportunity for overlap"


class OverlapDigest(GroupDigest):
    def __init__(self) -> None:
        self.rows = {layer: PackedRows[tuple[Any, ...]]() for layer in schema.LAYERS}
        self.curves = {layer: Bins(sums=len(_CURVE)) for layer in schema.LAYERS}

    def add_group(self, group: PEGroup) -> None:
        for layer in schema.LAYERS:
            if counters := group.counters(layer):
                self._add_layer(layer, counters, group.members(counters))

    def _add_layer(self, layer: str, counters: Counters, pes: list[PEView]) -> None:
        follows = counters.known_by_pe[[ROW[name] for name in (*_CURVE, "issued_read")]].all(axis=0)
        follows &= np.array([pe.metadata.time_series for pe in pes])
        steps = counters.changes(counters.values[[ROW[name] for name in _CURVE]]).view(np.int64)
        self.curves[layer].add_changes(counters.time, steps, counters.selected & counters.per_row(follows))
        times = [ROW["pending_ns"], ROW["overlap_ns"]]
        columns = (follows, _writes_during_reads(counters).T, counters.growth[times].T, counters.known_by_pe[times].T)
        by_pe = zip(pes, *(column.tolist() for column in columns), strict=True)
        for pe, has_counts, counts, sampled_ns, known in compress(by_pe, counters.pe_issues.tolist()):
            if not has_counts:
                counts = [None] * len(_COUNTS)
            elif layer == "call" and _reads_block_the_only_thread(pe):
                counts = [counts[0], 0, 0, 0]
            sampled = [ns / 1e9 if is_known else None for ns, is_known in zip(sampled_ns, known, strict=True)]
            self.rows[layer].append((pe.pe, *counts, *sampled, *_call_seconds(pe)))

    def merge(self, other: "OverlapDigest") -> None:
        for layer in schema.LAYERS:
            self.rows[layer].merge(other.rows[layer])
            self.curves[layer].merge(other.curves[layer])

    def compact(self) -> None:
        for curve in self.curves.values():
            curve.compact()


def _writes_during_reads(counters: Counters) -> Counts:
    """By PE: all writes, then those likely, surely and possibly issued while a read was pending on any context."""
    firsts, reads_now = counters.pe_instants, counters.summed(counters.pending("read"))[1]
    writes, issued, completed = (
        differences(counters.summed(counters.values[ROW[name]].view(np.int64))[1], firsts)
        for name in ("issued_write", "issued_read", "completed_read")
    )
    writes = writes.view(np.uint64) * counters.selected[counters.instants]
    reads_before = reads_now - differences(reads_now, firsts)
    surely = reads_before > completed
    # One read at both ends of an interval is what blocking calls look like, and those overlap nothing.
    likely = surely | (np.minimum(reads_before, reads_now) > 1)
    possibly = (reads_before > 0) | (issued != 0) | likely
    return np.array([np.add.reduceat(writes * during, firsts) for during in (True, likely, surely, possibly)])


def _reads_block_the_only_thread(pe: PEView) -> bool:
    """Then no write was issued while a read was pending, however far apart the samples are."""
    transfers = [site for site in pe.files.sites.sites if site.traits.transfers]
    reads = [site.traits.blocking for site in transfers if site.traits.reads]
    return bool(reads) and all(reads) and len({site.thread for site in transfers}) == 1


def _call_seconds(pe: PEView) -> tuple[float | None, float | None]:
    if pe.selection.has_time_range or pe.selection.context is not None or not pe.files.sites.sites:
        return None, None
    sites = own_sites(pe)
    issuing = sum(site.ns for site in sites if site.traits.transfers)
    by_request = any(site.traits.transfers and site.traits.nonblocking for site in pe.files.sites.sites)
    completing = sum(
        site.ns
        for site in sites
        if ((site.traits.completes or site.traits.closes) and not site.traits.sets_up)
        or (by_request and site.traits.requests)
    )
    return issuing / 1e9, completing / 1e9


def overlap(source: Source, layer: str | None = None) -> Overlap:
    layer = choose_layer(source, layer)
    digest = source.digest(OverlapDigest)
    dtypes = {"pe": "int64", **dict.fromkeys(_COUNTS, "UInt64"), **dict.fromkeys(_SECONDS, "Float64")}
    table = frame_of(digest.rows[layer], dtypes)
    bins = digest.curves[layer]
    so_far = np.cumsum(bins.values.view(np.uint64), axis=1)
    curve = pd.DataFrame({"time": bins.last_keys() / 1e9, **dict(zip(_CURVE, so_far, strict=True))})
    writes, likely, surely, possibly = (float(table[name].astype("Float64").sum()) for name in _COUNTS)
    timed = table.dropna(subset=["pending_seconds", "outside_seconds"])
    issuing, completing = (share(float(table[name].sum()), table[name].count()) for name in _SECONDS[2:])
    return Overlap(
        layer,
        table,
        curve,
        read_write_share=share(likely, writes),
        read_write_bounds=(surely / writes, possibly / writes) if writes else None,
        outside_share=share(float(timed["outside_seconds"].sum()), float(timed["pending_seconds"].sum())),
        issuing_seconds=issuing,
        completing_seconds=completing,
    )
