"""Two-sided messages, and the depth of the queues that they wait in. They are never part of the one-sided totals."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pcntr.callsites.source import Source
from pcntr.engine.bins import PairBins
from pcntr.engine.counters import Ints
from pcntr.engine.digest import Digest
from pcntr.engine.frames import frame_of
from pcntr.engine.packed import PackedRows
from pcntr.engine.view import PEView
from pcntr.format import schema
from pcntr.format.metadata import MessageBound
from pcntr.format.schema import MESSAGES, QUEUES
from pcntr.format.table import Table

COUNTERS, DEPTHS = schema.MESSAGE_COUNTERS, schema.QUEUE_DEPTHS
MOST_POINTS = 2000
SENT = ("issued_send", "bytes_sent")
_MOST_PAIRS = 1 << 20
_OTHER = "other"


class MessageTotalsDigest(Digest):
    """What the summary and the findings need, which is a few numbers for each PE."""

    def __init__(self) -> None:
        self.totals = PackedRows[tuple[int, ...]]()
        self.peaks: list[tuple[int, int, int, int, float]] = []
        """Each PE with MPI_T variables: its two peaks, and in how many readings and seconds the first was reached."""
        self.refused = False
        self.bounds: set[MessageBound] = set()

    def add(self, pe: PEView) -> None:
        if pe.files.path(MESSAGES.suffix):
            table = pe.files.table(MESSAGES)
            selected = _selected(pe, table)
            self.totals.append((pe.pe, *(int(table.numbers[name][selected].sum()) for name in COUNTERS)))
        self.bounds.update(pe.metadata.message_bounds)
        self.refused |= pe.metadata.reads_queues is False
        if pe.metadata.reads_queues and pe.metadata.time_series:
            time, (unexpected, posted) = queue_depths(pe)
            highest = np.maximum.accumulate(np.append(0, unexpected))
            rises = time[highest[1:] > highest[:-1]]
            seconds = float(rises[-1] - rises[0]) / 1e9 if len(rises) else 0.0
            self.peaks.append((pe.pe, int(highest[-1]), int(posted.max(initial=0)), len(rises), seconds))

    def merge(self, other: "MessageTotalsDigest") -> None:
        self.totals.merge(other.totals)
        self.peaks += other.peaks
        self.refused |= other.refused
        self.bounds |= other.bounds


class MessagePairsDigest(Digest):
    """What was `SENT` between each pair of PEs, and of hosts."""

    def __init__(self) -> None:
        self.pairs, self.hosts = (PairBins(len(SENT), most=_MOST_PAIRS) for _ in range(2))
        self.to_self: dict[int, tuple[int, int]] = {}

    def add(self, pe: PEView) -> None:
        if not pe.files.path(MESSAGES.suffix):
            return
        table = pe.files.table(MESSAGES)
        rows = _selected(pe, table)
        peer, values = table.signed("peer")[rows], np.array([table.signed(name)[rows] for name in SENT])
        keep = values.any(axis=0) & (peer >= 0) & (peer < pe.pes)
        if "peer" in table.empty:
            keep &= ~table.empty["peer"][rows]
        peer, values = peer[keep], values[:, keep]
        self.pairs.add_pairs(pe.pe, peer, values)
        self.hosts.add_pairs(int(pe.host_numbers[pe.pe]), pe.host_numbers[peer], values)
        sends, size = values.astype(np.uint64)[:, peer == pe.pe].sum(axis=1).tolist()
        self.to_self[pe.pe] = (sends, size)

    def merge(self, other: "MessagePairsDigest") -> None:
        self.pairs.merge(other.pairs)
        self.hosts.merge(other.hosts)
        self.to_self |= other.to_self

    def compact(self) -> None:
        self.pairs.compact()
        self.hosts.compact()


class MessageDetailDigest(Digest):
    in_first_pass = False
    cached = False

    def __init__(self) -> None:
        self.peers: list[pd.DataFrame] = []
        self.queues: list[pd.DataFrame] = []

    def add(self, pe: PEView) -> None:
        if pe.files.path(MESSAGES.suffix):
            table = pe.files.table(MESSAGES)
            names = _identities(pe)
            rows = table.frame(MESSAGES.columns, ("pe",)).take(_selected(pe, table))
            rows["communicator"] = rows["communicator"].map(lambda name: names.get(name, _OTHER))
            self.peers.append(
                rows.groupby(["pe", "communicator", "peer"], dropna=False)[list(COUNTERS)].sum().reset_index()
            )
        if pe.files.path(QUEUES.suffix):
            time, depths = queue_depths(pe)
            kept = _peaks_and_ends(depths)
            self.queues.append(
                pd.DataFrame({"pe": pe.pe, "time": time[kept] / 1e9, **dict(zip(DEPTHS, depths[:, kept], strict=True))})
            )

    def merge(self, other: "MessageDetailDigest") -> None:
        self.peers += other.peers
        self.queues += other.queues


def _selected(pe: PEView, table: Table) -> Ints:
    """The rows in the selected time. Messages are not kept per window or call site, so selecting one gives none."""
    if pe.selection.context is not None or pe.selection.site is not None:
        return np.empty(0, np.int64)
    if pe.selection.is_whole_time:
        return np.arange(table.rows)
    return np.flatnonzero(pe.windows.contain(pe.files.on_time_line(table.signed("time_ns"))))


def why_not_kept(source: Source) -> str | None:
    if source.selection.context is not None or source.selection.site is not None:
        return "messages are kept per peer and time, not per window or call site"
    return None


def _identities(pe: PEView) -> dict[str | None, str]:
    """A name for each communicator that is the same on all PEs. Each PE numbers them in its own order of first use."""
    return {
        name: str(kind) if kind in ("world", "self") else f"key {key}" if key else _OTHER
        for name, (kind, key) in pe.metadata.communicators.items()
    }


def queue_depths(pe: PEView) -> tuple[Ints, Ints]:
    """The instants of a PE's readings, and a row for each queue with its depth over all communicators."""
    table = pe.files.table(QUEUES)
    order = np.argsort(table.signed("time_ns"), kind="stable")
    codes, depths = table.codes["communicator"][order], np.array([table.signed(name)[order] for name in DEPTHS])
    steps = np.empty_like(depths)
    for code in np.unique(codes):
        steps[:, codes == code] = np.diff(depths[:, codes == code], prepend=0)
    time = pe.files.on_time_line(table.signed("time_ns")[order])
    kept = np.isin(order, _selected(pe, table))
    kept[:-1] &= time[:-1] != time[1:]
    return time[kept], steps.cumsum(axis=1)[:, kept]


def _peaks_and_ends(depths: Ints) -> Ints:
    rows = np.arange(depths.shape[1])
    if len(rows) <= MOST_POINTS:
        return rows
    stretches = np.array_split(rows, MOST_POINTS // 3)
    return np.unique([row for of in stretches for row in (*of[depths[:, of].argmax(axis=1)], of[-1])])


@dataclass(frozen=True)
class Messages:
    """The result of `Run.messages`. `peers`, `communicators` and `queues` read the files again on first use."""

    _source: Source
    totals: pd.DataFrame
    """A row for each PE that sent or received, with the columns of COUNTERS."""
    queue_peaks: pd.DataFrame
    """A row for each PE whose queues were read: the most that was seen `unexpected` and `posted`."""
    queues_reason: str | None
    """Why the depths are unknown, or None."""
    bounds: list[MessageBound]
    """Why counters are only bounds; empty if all are exact."""

    @property
    def peers(self) -> pd.DataFrame:
        """The counters per `pe`, `communicator` and `peer`. A communicator has one name on all PEs: `world`, `self`,
        `comm:N`, or `other` for those without an identity. A wildcard receive is issued with no peer."""
        parts = self._source.digest(MessageDetailDigest).peers
        rows = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=MESSAGES.columns[1:])
        keys = [name for name in rows["communicator"].unique() if name.startswith("key ")]
        names = {key: f"comm:{number}" for number, key in enumerate(keys, 1)}
        rows["communicator"] = rows["communicator"].map(lambda name: names.get(name, name))
        return rows.astype(
            {"pe": "int64", "communicator": "string", "peer": "Int64", **dict.fromkeys(COUNTERS, "UInt64")}
        )

    @property
    def communicators(self) -> pd.DataFrame:
        """The counters per `communicator`, over all PEs."""
        return self.peers.groupby("communicator", sort=False)[list(COUNTERS)].sum().reset_index()

    @property
    def queues(self) -> pd.DataFrame:
        """`pe`, `time` in seconds, and the `unexpected` and `posted` depths, each until the PE's next row. At most
        MOST_POINTS rows a PE, with its peaks kept."""
        parts = self._source.digest(MessageDetailDigest).queues
        return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=["pe", "time", *DEPTHS])


def messages(source: Source) -> Messages:
    digest = source.digest(MessageTotalsDigest)
    reason = None
    if not digest.peaks:
        unlisted = (of.reason for of in source.overview.left_out if of.action == schema.TOOL_INTERFACE)
        reason = next(unlisted, None) or (
            "the MPI library has no MPI_T variables for them"
            if digest.refused
            else "no PE that keeps a time series sent or received"
        )
    return Messages(
        source,
        frame_of((row for row in digest.totals if any(row[1:])), {"pe": "int64", **dict.fromkeys(COUNTERS, "UInt64")}),
        frame_of([row[:3] for row in digest.peaks], dict.fromkeys(("pe", *DEPTHS), "int64")),
        reason,
        sorted(digest.bounds, key=str),
    )
