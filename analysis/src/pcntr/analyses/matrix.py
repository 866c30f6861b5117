"""Who sent how much to whom, from the call layer's per-peer counts of one-sided operations or of messages."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pcntr.analyses.damage import lacking
from pcntr.analyses.messages import MessagePairsDigest, why_not_kept
from pcntr.callsites.source import Source
from pcntr.engine.bins import PairBins
from pcntr.engine.counters import Counts, Ints
from pcntr.engine.digest import GroupDigest
from pcntr.engine.group import PEGroup
from pcntr.engine.view import PEView
from pcntr.format import schema

MOST_PAIRS = 1 << 20


@dataclass(frozen=True)
class Matrix:
    """The result of `Run.matrix`. A read counts for the PE that issued it."""

    pes: int
    pairs: pd.DataFrame
    """A row for each `origin` and `target` with traffic: writes, reads, bytes each way, `operations` and `bytes`.
    If `two_sided`, only the last two: the messages that the origin sent, and their size."""
    block: int
    """1, unless there were too many pairs: then a row sums `block` origins and targets, from those that it names."""
    by_host: pd.DataFrame
    """The same with host names."""
    unavailable: str | None = None
    """Why there are no rows, if that is not for lack of traffic."""
    layer: str = "call"
    two_sided: bool = False

    def dense(self, value: str = "operations", most: int = 256) -> pd.DataFrame:
        """Returns the column `value` of `pairs` as a DataFrame of origins by targets.

        With more than `most` PEs, cells sum square blocks and are labelled by their first PEs.
        """
        block = self.block * -(-self.pes // (most * self.block))
        firsts = np.arange(0, self.pes, block)
        cells = np.zeros((len(firsts), len(firsts)), np.uint64)
        where = (self.pairs["origin"].to_numpy() // block, self.pairs["target"].to_numpy() // block)
        np.add.at(cells, where, self.pairs[value].to_numpy())
        return pd.DataFrame(cells, index=pd.Index(firsts, name="origin"), columns=pd.Index(firsts, name="target"))


class MatrixDigest(GroupDigest):
    def __init__(self) -> None:
        self.pairs = PairBins(len(schema.PEER_VALUES), most=MOST_PAIRS)
        self.hosts = PairBins(len(schema.PEER_VALUES), most=MOST_PAIRS)
        self.origins = 0
        self.to_self: dict[int, tuple[int, int]] = {}
        """Operations and bytes that each PE aimed at itself."""
        self._received: Counts | None = None

    def add_group(self, group: PEGroup) -> None:
        if group.selection.has_time_range or group.selection.site is not None:
            return
        pes = [pe for pe, lost in zip(group.views, group.peers_lost, strict=True) if not lost and _has_peers(pe)]
        if not pes:
            return
        self.origins += len(pes)
        parts, numbers = [pe.peers() for pe in pes], [pe.pe for pe in pes]
        origin = np.repeat(numbers, [len(part.peer) for part in parts])
        peer, values = np.concatenate([part.peer for part in parts]), np.hstack([part.values for part in parts])
        if not (keep := (peer >= 0) & values.any(axis=0)).all():
            origin, peer, values = origin[keep], peer[keep], values[:, keep]
        self.pairs.add_pairs(origin, peer, values.view(np.int64))
        self.hosts.add_pairs(group.host_numbers[origin], group.host_numbers[peer], values.view(np.int64))
        if self._received is None:
            self._received = np.zeros((2, group.pes), np.uint64)
        both, own, to_self = values[0::2] + values[1::2], peer == origin, np.zeros((2, len(pes)), np.uint64)
        for received, aimed_at_self, amounts in zip(self._received, to_self, both, strict=True):
            np.add.at(received, peer, amounts)
            np.add.at(aimed_at_self, np.searchsorted(numbers, origin[own]), amounts[own])
        self.to_self.update(zip(numbers, zip(*to_self.tolist(), strict=True), strict=True))

    def merge(self, other: "MatrixDigest") -> None:
        self.pairs.merge(other.pairs)
        self.hosts.merge(other.hosts)
        self.origins += other.origins
        self.to_self |= other.to_self
        if other._received is not None:
            self._received = other._received if self._received is None else self._received + other._received

    def compact(self) -> None:
        self.pairs.compact()
        self.hosts.compact()

    def received(self, pes: int) -> Counts | None:
        """The operations and the bytes aimed at each PE; None unless every PE's per-peer counts are there."""
        return self._received if self.origins == pes else None


def _has_peers(pe: PEView) -> bool:
    if pe.selection.phase is not None and not pe.metadata.exists:
        return False
    rows = pe.files.table(schema.PEERS).rows
    return not pe.files.is_damaged(schema.PEERS) and (bool(rows) or not pe.samples_lost)


def matrix(source: Source) -> Matrix:
    digest = source.digest(MatrixDigest)
    unavailable = None
    if source.selection.has_time_range or source.selection.site is not None:
        unavailable = "per-peer counts are kept per phase, not per time or call site"
    elif not digest.origins:
        unavailable = "the per-peer counts are missing"
    by_host, pairs = (_frame(*bins.pairs(), bins.values) for bins in (digest.hosts, digest.pairs))
    return Matrix(source.pes, pairs, 1 << digest.pairs.shift, _with_names(source, by_host), unavailable)


def message_matrix(source: Source) -> Matrix:
    digest = source.digest(MessagePairsDigest)
    columns = ("origin", "target", "operations", "bytes")
    by_host, pairs = (
        pd.DataFrame(dict(zip(columns, (*bins.pairs(), *bins.values.view(np.uint64)), strict=True)))
        for bins in (digest.hosts, digest.pairs)
    )
    block = 1 << digest.pairs.shift
    is_lost = pairs.empty and lacking(source, schema.MESSAGES.suffix)
    unavailable = why_not_kept(source) or ("the counts of messages are missing" if is_lost else None)
    return Matrix(source.pes, pairs, block, _with_names(source, by_host), unavailable, two_sided=True)


def _with_names(source: Source, by_host: pd.DataFrame) -> pd.DataFrame:
    names = np.array(source.hosts, dtype=object)
    for column in ("origin", "target"):
        by_host[column] = names[by_host[column].to_numpy()]
    return by_host


def _frame(origins: Ints, targets: Ints, values: Ints) -> pd.DataFrame:
    counts = values.view(np.uint64)
    columns = dict(zip(schema.PEER_VALUES, counts, strict=True))
    sums = {"operations": counts[0] + counts[1], "bytes": counts[2] + counts[3]}
    return pd.DataFrame({"origin": origins, "target": targets, **columns, **sums})
