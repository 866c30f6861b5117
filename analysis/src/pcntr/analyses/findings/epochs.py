"""Which calls open, complete and separate a line's transfers."""

from collections.abc import Callable
from typing import NamedTuple

from pcntr.analyses.findings.cost import network_seconds
from pcntr.callsites.lines import Line
from pcntr.format.sites import SiteKey


class Amount(NamedTuple):
    value: float
    measured: bool
    """False in a run without these figures per site, where the value is a bound that follows from the totals."""


class Epochs:
    def __init__(self, beside: Callable[[Line], list[Line]]) -> None:
        self._beside = beside

    def opener(self, closer: Line) -> Line | None:
        """The line that takes the lock or starts the epoch which `closer` ends: the nearest one before it."""
        found = [line for line in self._beside(closer) if _opens(line, closer) and 2 * line.calls >= closer.calls]
        return min(found, key=lambda line: distance(line, closer), default=None)

    def completing(self, line: Line) -> list[tuple[Line, float]]:
        """The lines that complete these transfers or open their epochs, each with the share of it that they cause."""
        found = self._by_totals(line) if line.operations_per_sync is None else self._as_measured(line)
        for closer, share in list(found):
            if closer.traits.mpi and (opener := self.opener(closer)):
                found.append((opener, share * min(closer.calls / opener.calls, 1)))
        return found

    def _as_measured(self, line: Line) -> list[tuple[Line, float]]:
        beside, found = self._beside(line), []
        for key in line.completed_by:
            completers = _at_address(beside, key)
            # Inside a middleware, one address completes the transfers of many lines, each on that line itself.
            if on_line := [other for other in completers if other.place.name == line.place.name and other.estimated]:
                found += [(other, 1.0) for other in on_line]
            elif weight := sum(_weight(other, key) for other in beside):
                found += [(other, min(_weight(line, key) / weight, 1)) for other in completers]
        return found

    def _by_totals(self, line: Line) -> list[tuple[Line, float]]:
        others = [other for other in self._beside(line) if other.traits.mpi == line.traits.mpi]
        weight = sum(network_seconds(other.calls, other.bytes) for other in others if _needs_completion(other))
        if not weight or not _needs_completion(line):
            return []
        share = network_seconds(line.calls, line.bytes) / weight
        return [
            (other, share)
            for other in others
            if other.traits.completes and (other.traits.mpi or not other.traits.meets)
        ]

    def to_each_peer(self, line: Line) -> Amount:
        """How many of the line's operations go to one peer between two synchronizations; or else at least how many."""
        if line.peer_operations_per_sync is not None:
            return Amount(line.peer_operations_per_sync, measured=True)
        origins = len(line.pes)
        peers = max(max(part.usage.peers for part in line.parts) / origins, 1)
        separations = sum(
            other.calls * min(origins / len(other.pes), 1) for other in self._beside(line) if _separates(other)
        )
        return Amount(line.calls * line.remote_share / (peers * max(separations, origins)), measured=False)

    def moved(self, sync: Line) -> tuple[Amount, Amount]:
        """The operations and bytes before each call of a synchronizing line; or else at most how many."""
        if sync.moved_operations is not None and sync.moved_bytes is not None:
            return Amount(sync.moved_operations, measured=True), Amount(sync.moved_bytes, measured=True)
        transfers = [line for line in self._beside(sync) if line.traits.transfers]
        totals = sum(line.calls for line in transfers), sum(line.bytes for line in transfers)
        return Amount(totals[0] / sync.calls, measured=False), Amount(totals[1] / sync.calls, measured=False)


def distance(earlier: Line, later: Line) -> tuple[bool, bool, int]:
    """Sorts pairs so that the nearest in this order, in one file, comes first."""
    lines = (later.place.line or later.parts[0].key.offset) - (earlier.place.line or earlier.parts[0].key.offset)
    return later.place.file != earlier.place.file, lines < 0, abs(lines)


def _at_address(lines: list[Line], key: SiteKey) -> list[Line]:
    return [found for line in lines if (found := line.only(lambda part: part.key == key))]


def _weight(line: Line, completer: SiteKey) -> float:
    return network_seconds(line.calls, line.bytes) * line.completed_by.get(completer, 0)


def _opens(line: Line, closer: Line) -> bool:
    first, last = line.traits, closer.traits
    is_alike = (first.mpi, first.locks, first.exposes) == (last.mpi, last.locks, last.exposes)
    return first.opens and last.closes and is_alike and not (first.polls or last.polls)


def _needs_completion(line: Line) -> bool:
    return line.traits.writes or (line.traits.reads and not line.traits.blocking)


def _separates(line: Line) -> bool:
    of = line.traits
    awaits = of.flag or (of.receives and not of.nonblocking) or (of.reads and line.is_to_self)
    return awaits or of.completes or of.barrier or of.collective
