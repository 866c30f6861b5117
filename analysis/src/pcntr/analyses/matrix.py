"""Who sent how much to whom, from the call layer's per-peer counts."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pcntr import schema
from pcntr.analyses.bins import PairBins
from pcntr.analyses.counters import ROW, Counts, Ints
from pcntr.analyses.digest import Digest
from pcntr.analyses.source import Source
from pcntr.analyses.view import PEView

MOST_PAIRS = 1 << 20


@dataclass(frozen=True)
class Matrix:
    pes: int
    pairs: pd.DataFrame
    """A row for each `origin` and `target` with traffic: writes, reads, bytes each way, `operations` and `bytes`."""
    block: int
    """1, unless there were too many pairs: then a row sums `block` origins and targets, from those that it names."""
    by_host: pd.DataFrame
    """The same with host names."""
    unavailable: str | None = None
    """Why there are no rows, if that is not for lack of traffic."""
    layer: str = "call"

    def dense(self, value: str = "operations", most: int = 256) -> pd.DataFrame:
        """Origins by targets, summed into at most `most` blocks a side that are labelled by their first PEs."""
        block = self.block * -(-self.pes // (most * self.block))
        firsts = np.arange(0, self.pes, block)
        cells = np.zeros((len(firsts), len(firsts)), np.uint64)
        where = (self.pairs["origin"].to_numpy() // block, self.pairs["target"].to_numpy() // block)
        np.add.at(cells, where, self.pairs[value].to_numpy())
        return pd.DataFrame(cells, index=pd.Index(firsts, name="origin"), columns=pd.Index(firsts, name="target"))


class MatrixDigest(Digest):
    def __init__(self) -> None:
        self.pairs = PairBins(len(schema.PEER_VALUES), most=MOST_PAIRS)
        self.hosts = PairBins(len(schema.PEER_VALUES), most=MOST_PAIRS)
        self.origins = 0
        self.to_self: dict[int, tuple[int, int]] = {}
        """Operations and bytes that each PE aimed at itself."""
        self._received: Counts | None = None

    def add(self, pe: PEView) -> None:
        if pe.selection.has_time_range or pe.selection.site is not None or not _has_peers(pe):
            return
        self.origins += 1
        peers = pe.peers()
        keep = (peers.peer >= 0) & peers.values.any(axis=0)
        peer, values = peers.peer[keep], peers.values[:, keep]
        self.pairs.add_pairs(pe.pe, peer, values.view(np.int64))
        self.hosts.add_pairs(int(pe.host_numbers[pe.pe]), pe.host_numbers[peer], values.view(np.int64))
        if self._received is None:
            self._received = np.zeros((2, pe.pes), np.uint64)
        both = values[0::2] + values[1::2]
        np.add.at(self._received[0], peer, both[0])
        np.add.at(self._received[1], peer, both[1])
        operations, size = both[:, peer == pe.pe].sum(axis=1).tolist()
        self.to_self[pe.pe] = (operations, size)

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
        """The operations and the bytes aimed at each PE; unknown unless every origin told its part."""
        return self._received if self.origins == pes else None


def _has_peers(pe: PEView) -> bool:
    if pe.selection.phase is not None and not pe.metadata.raw:
        return False
    rows = pe.files.table(schema.PEERS).rows
    if pe.files.is_damaged(schema.PEERS):
        return False
    if (pe.metadata.finished or not rows) and _samples_exceed_peers(pe):
        pe.files.problems.add(f"{schema.PEERS.suffix}: per-peer counts are missing, so targets are unknown")
        return False
    return bool(rows) or not pe.samples_lost


def _samples_exceed_peers(pe: PEView) -> bool:
    """Both files count every operation, so then the peers file has lost rows."""
    counters = pe.counters("call")
    if counters is None:
        return False
    peers = pe.files.table(schema.PEERS).numbers
    sampled = int(counters.steps[[ROW["issued_write"], ROW["issued_read"]]].sum())
    return 0 < (sampled - int(peers["writes"].sum()) - int(peers["reads"].sum())) % 2**64 < 2**63


def matrix(source: Source) -> Matrix:
    digest = source.digest(MatrixDigest)
    unavailable = None
    if source.selection.has_time_range or source.selection.site is not None:
        unavailable = "per-peer counts are kept per phase, not per time or call site"
    elif not digest.origins:
        unavailable = "the per-peer counts are missing"
    by_host = _frame(*digest.hosts.pairs(), digest.hosts.values)
    names = np.array(source.hosts, dtype=object)
    for column in ("origin", "target"):
        by_host[column] = names[by_host[column].to_numpy()]
    pairs = _frame(*digest.pairs.pairs(), digest.pairs.values)
    return Matrix(source.pes, pairs, 1 << digest.pairs.shift, by_host, unavailable)


def _frame(origins: Ints, targets: Ints, values: Ints) -> pd.DataFrame:
    counts = values.view(np.uint64)
    columns = dict(zip(schema.PEER_VALUES, counts, strict=True))
    sums = {"operations": counts[0] + counts[1], "bytes": counts[2] + counts[3]}
    return pd.DataFrame({"origin": origins, "target": targets, **columns, **sums})
