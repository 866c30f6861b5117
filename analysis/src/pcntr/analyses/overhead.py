"""What watching cost, and how finely it sampled, by the collector's own account."""

from dataclasses import dataclass

import pandas as pd

from pcntr.analyses.digest import Digest
from pcntr.analyses.frames import frame_of, share
from pcntr.analyses.source import Source
from pcntr.analyses.view import PEView
from pcntr.reader.jsonfile import count, mapping, nanoseconds, text

_TIMES = {"cpu_seconds": "cpu_ns", "interval_seconds": "median_interval_ns", "last_interval_seconds": "interval_ns"}
_COUNTS = ("wakeups", "rows", "dropped_samples")


@dataclass(frozen=True)
class Overhead:
    table: pd.DataFrame
    """Per `pe`: its `seconds`, the collector's `cpu_seconds` and their `cpu_share`, the median `interval_seconds`
    reached, the `last_interval_seconds` aimed at, and its `wakeups`, `rows` and `dropped_samples`."""
    cpu_share: float | None
    """The collectors' CPU time as a share of the PEs' time. It slows the program only where they share a core."""
    interval_seconds: float | None
    """The median over the PEs."""
    interval_asked: str | None
    """`PCNTR_INTERVAL`."""


class OverheadDigest(Digest):
    def __init__(self) -> None:
        self.rows: list[tuple[float | None, ...]] = []
        self.asked: str | None = None

    def add(self, pe: PEView) -> None:
        collector = mapping(pe.metadata.raw.get("collector"))
        # The metadata of a PE that did not end is as old as its last change.
        lifetime = pe.metadata.end_ns if pe.metadata.ended_by else None
        times = [lifetime, *(nanoseconds(collector.get(key)) if lifetime else None for key in _TIMES.values())]
        counts = [count(collector.get(key)) if lifetime else None for key in _COUNTS]
        self.rows.append((pe.pe, *(ns / 1e9 if ns else None for ns in times), *counts))
        self.asked = self.asked or text(mapping(pe.metadata.raw.get("settings")).get("PCNTR_INTERVAL"))

    def merge(self, other: "OverheadDigest") -> None:
        self.rows += other.rows
        self.asked = self.asked or other.asked


def overhead(source: Source) -> Overhead:
    digest = source.digest(OverheadDigest)
    dtypes = {"pe": "int64", **dict.fromkeys(("seconds", *_TIMES), "Float64"), **dict.fromkeys(_COUNTS, "UInt64")}
    table = frame_of(digest.rows, dtypes)
    table.insert(3, "cpu_share", table["cpu_seconds"] / table["seconds"])
    timed, intervals = table.dropna(subset=["cpu_share"]), table["interval_seconds"].dropna()
    cpu_share = share(float(timed["cpu_seconds"].sum()), float(timed["seconds"].sum()))
    return Overhead(table, cpu_share, float(intervals.median()) if len(intervals) else None, digest.asked)
