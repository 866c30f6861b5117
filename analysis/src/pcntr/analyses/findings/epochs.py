"""Which calls open, complete and separate a line's transfers."""

from collections.abc import Callable
from typing import NamedTuple

from pcntr.analyses.findings.cost import network_seconds
from pcntr.callsites.lines import Line
from pcntr.format.sites import SiteKey

_OPENERS = {
    "MPI_Win_unlock": "MPI_Win_lock",
    "MPI_Win_unlock_all": "MPI_Win_lock_all",
    "MPI_Win_complete": "MPI_Win_start",
    "MPI_Win_wait": "MPI_Win_post",
    "shmem_clear_lock": "shmem_set_lock",
}
_CLOSERS = ("MPI_Win_fence", "MPI_Win_complete", "MPI_Win_unlock", "MPI_Win_unlock_all")
_SEPARATING_KINDS = ("barrier", "collective", "wait", "test", "complete")
_SEPARATING_CALLS = (*_CLOSERS, "shmem_clear_lock", "MPI_Recv", "MPI_Sendrecv")


class Amount(NamedTuple):
    value: float
    measured: bool
    """False in a run without these figures per site, where the value is a bound that follows from the totals."""


class Epochs:
    def __init__(self, beside: Callable[[Line], list[Line]]) -> None:
        self._beside = beside

    def opener(self, closer: Line) -> Line | None:
        """The line that takes the lock or starts the epoch which `closer` ends: the nearest one before it."""
        wanted = _OPENERS.get(closer.call)
        found = [line for line in self._beside(closer) if line.call == wanted and 2 * line.calls >= closer.calls]
        return min(found, key=lambda line: distance(line, closer), default=None)

    def completing(self, line: Line) -> list[tuple[Line, float]]:
        """The lines that complete these transfers or open their epochs, each with the share of it that they cause."""
        found = self._by_totals(line) if line.operations_per_sync is None else self._as_measured(line)
        for closer, share in list(found):
            if closer.api == "mpi" and (opener := self.opener(closer)):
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
        others = [other for other in self._beside(line) if other.api == line.api]
        weight = sum(network_seconds(other.calls, other.bytes) for other in others if _needs_completion(other))
        if not weight or not _needs_completion(line):
            return []
        share = network_seconds(line.calls, line.bytes) / weight
        return [(other, share) for other in others if other.kind == "complete" or other.call in _CLOSERS]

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
        transfers = [line for line in self._beside(sync) if line.is_transfer]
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


def _needs_completion(line: Line) -> bool:
    return line.is_transfer and not (line.blocking and line.kind == "read")


def _separates(line: Line) -> bool:
    polls_itself = line.kind == "read" and line.is_local
    return line.kind in _SEPARATING_KINDS or line.call.startswith(_SEPARATING_CALLS) or polls_itself
