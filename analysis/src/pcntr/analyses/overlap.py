"""Overlap of writes with reads, and of communication with the program's own work."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pcntr import schema
from pcntr.analyses.bins import Bins
from pcntr.analyses.counters import ROW, Counters
from pcntr.analyses.digest import Digest
from pcntr.analyses.frames import frame_of, share
from pcntr.analyses.source import Source
from pcntr.analyses.totals import choose_layer
from pcntr.analyses.view import PEView

_CURVE = ("completed_read", "issued_write")
_COUNTS = ("writes", "writes_during_reads", "writes_surely_during_reads", "writes_possibly_during_reads")
_SECONDS = ("pending_seconds", "outside_seconds", "issuing_seconds", "completing_seconds")
_COMPLETING = ("complete", "sync", "request", "lock", "barrier")


@dataclass(frozen=True)
class Overlap:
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
    """In quiets, flushes, barriers and other calls that can complete them, on the average PE."""

    @property
    def outside_label(self) -> str:
        """At the call layer a pending put may already have been copied, so nothing need have overlapped."""
        return "overlap" if self.layer == "fabric" else "opportunity for overlap"


class OverlapDigest(Digest):
    def __init__(self) -> None:
        self.rows: dict[str, list[tuple[Any, ...]]] = {layer: [] for layer in schema.LAYERS}
        self.curves = {layer: Bins(sums=len(_CURVE)) for layer in schema.LAYERS}

    def add(self, pe: PEView) -> None:
        for layer in schema.LAYERS:
            counters = pe.counters(layer)
            if counters is None or not counters.issuing.any():
                continue
            known, growth = counters.known_columns(), counters.growth()
            counts: tuple[int | None, ...] = (None,) * len(_COUNTS)
            if pe.metadata.time_series and all(known[ROW[name]] for name in (*_CURVE, "issued_read")):
                counts = _writes_during_reads(counters)
                if layer == "call" and _reads_block_the_only_thread(pe):
                    counts = (counts[0], 0, 0, 0)
                steps = counters.steps[[ROW[name] for name in _CURVE]].view(np.int64)
                keep = counters.selected & steps.any(axis=0)
                self.curves[layer].add(counters.time[keep], steps[:, keep])
            sampled = [growth[ROW[name]] / 1e9 if known[ROW[name]] else None for name in ("pending_ns", "overlap_ns")]
            self.rows[layer].append((pe.pe, *counts, *sampled, *_call_seconds(pe)))

    def merge(self, other: "OverlapDigest") -> None:
        for layer in schema.LAYERS:
            self.rows[layer] += other.rows[layer]
            self.curves[layer].merge(other.curves[layer])

    def compact(self) -> None:
        for curve in self.curves.values():
            curve.compact()


def _writes_during_reads(counters: Counters) -> tuple[int, ...]:
    """All writes, then those likely, surely and possibly issued while a read was pending on any context."""
    time, reads_now = counters.summed(counters.pending("read"))
    writes, issued, completed = (
        _differences(counters.summed(counters.values[ROW[name]].view(np.int64))[1])
        for name in ("issued_write", "issued_read", "completed_read")
    )
    writes = writes.view(np.uint64) * counters.windows.contain(time)
    reads_before = reads_now - _differences(reads_now)
    surely = reads_before > completed
    # One read at both ends of an interval is what blocking calls look like, and those overlap nothing.
    likely = surely | (np.minimum(reads_before, reads_now) > 1)
    possibly = (reads_before > 0) | (issued != 0) | likely
    return int(writes.sum()), *(int(writes[during].sum()) for during in (likely, surely, possibly))


def _reads_block_the_only_thread(pe: PEView) -> bool:
    """Then no write was issued while a read was pending, however far apart the samples are."""
    transfers = [site for site in pe.files.sites.sites if site.is_transfer]
    reads = [site.raw.get("blocking") is True for site in transfers if site.kind == "read"]
    return bool(reads) and all(reads) and len({site.thread for site in transfers}) == 1


def _differences(values: NDArray[Any]) -> NDArray[Any]:
    differences = values.copy()
    differences[1:] -= values[:-1]
    return differences


def _call_seconds(pe: PEView) -> tuple[float | None, float | None]:
    if pe.selection.has_time_range or pe.selection.context is not None or not pe.files.sites.sites:
        return None, None
    sites = pe.sites
    issuing = sum(site.ns for site in sites if site.is_transfer)
    return issuing / 1e9, sum(site.ns for site in sites if site.kind in _COMPLETING) / 1e9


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
