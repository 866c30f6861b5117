"""What watching cost, and how finely it sampled, by the collector's own account."""

from dataclasses import dataclass

import pandas as pd

from pcntr.callsites.source import Source
from pcntr.engine.digest import Digest
from pcntr.engine.frames import frame_of, share
from pcntr.engine.packed import PackedRows
from pcntr.engine.view import PEView

_TIMES = {"cpu_seconds": "cpu_ns", "interval_seconds": "median_interval_ns", "last_interval_seconds": "interval_ns"}
_COUNTS = ("wakeups", "rows", "dropped_samples")


@dataclass(frozen=True)
class Overhead:
    """The result of `Run.overhead`. None is unknown."""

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
        self.rows = PackedRows[tuple[float | None, ...]]()
        self.asked: str | None = None

    def add(self, pe: PEView) -> None:
        collector = pe.metadata.collector._asdict()
        # A PE that did not end has not written its final figures.
        lifetime = pe.metadata.end_ns if pe.metadata.ended_by else None
        times = [lifetime, *(collector[key] if lifetime else None for key in _TIMES.values())]
        counts = [collector[key] if lifetime else None for key in _COUNTS]
        self.rows.append((pe.pe, *(ns / 1e9 if ns else None for ns in times), *counts))
        self.asked = self.asked or pe.metadata.setting("PCNTR_INTERVAL")

    def merge(self, other: "OverheadDigest") -> None:
        self.rows.merge(other.rows)
        self.asked = self.asked or other.asked


def overhead(source: Source) -> Overhead:
    digest = source.digest(OverheadDigest)
    dtypes = {"pe": "int64", **dict.fromkeys(("seconds", *_TIMES), "Float64"), **dict.fromkeys(_COUNTS, "UInt64")}
    table = frame_of(digest.rows, dtypes)
    table.insert(3, "cpu_share", table["cpu_seconds"] / table["seconds"])
    timed, intervals = table.dropna(subset=["cpu_share"]), table["interval_seconds"].dropna()
    cpu_share = share(float(timed["cpu_seconds"].sum()), float(timed["seconds"].sum()))
    return Overhead(table, cpu_share, float(intervals.median()) if len(intervals) else None, digest.asked)
