"""A look at all PEs of a job that may still be running: what `pcntr top` shows."""

import contextlib
import dataclasses
import os
import time
from collections import Counter
from typing import Any

from pcntr.callsites.names import site_names
from pcntr.errors import RunError, SelectionError
from pcntr.format import schema
from pcntr.format.listing import Listing, list_run
from pcntr.format.overview import Finalizes
from pcntr.format.pulse import present_times
from pcntr.format.sites import SiteKey
from pcntr.format.time_line import Start, TimeLine, time_line
from pcntr.live.follower import ALIVE, Follower, Status
from pcntr.run import Run
from pcntr.units import format_pes

_TIME_PER_MEASURING = 50
"""The clocks are measured again and again, in at most one part in so many of the time."""


def _may_be_stuck(status: Status) -> bool:
    if status.state in ("init", "finalize"):
        return any(call.seconds > 1 for call in status.calls)
    return status.state in ("waiting", "silent", "ended")


class Job:
    """Follows the newest launch in the directory at `path`: all its PEs, or those in the ranges `pes`."""

    def __init__(self, path: str | os.PathLike[str], pes: list[range] | None = None) -> None:
        self._path, self._wanted = os.path.abspath(path), pes
        self.has_started = self._has_looked = False
        self._follow(None)

    def _follow(self, run_id: str | None) -> None:
        self._run_id = run_id
        self._followers: dict[int, Follower] = {}
        self._line, self._line_is_due = TimeLine(), 0.0
        self._keys: dict[tuple[int, int | None], SiteKey] = {}
        self._names: dict[SiteKey, str] = {}
        self._stall: tuple[str, list[dict[str, Any]]] = ("", [])

    def look(self) -> dict[str, Any]:
        """Returns the job's present state, as `pcntr top --json` prints it."""
        # Whether the path names a launch by its id takes a search of its parent, which is too much for every look.
        if self._has_looked and not self.has_started and not os.path.exists(self._path):
            raise RunError(f"{self._path} does not exist")
        self._has_looked = True
        listing = list_run(self._path)
        self.has_started = True
        if listing.run_id != self._run_id:
            self._follow(listing.run_id)
        pes = [pe for pe in sorted(listing.files) if self._wanted is None or any(pe in one for one in self._wanted)]
        if not pes:
            raise SelectionError(f"the run has none of the PEs asked for; it has {format_pes(listing.files)}")
        statuses = self._statuses(listing, pes)
        metadata = max((self._followers[pe].metadata for pe in pes), key=lambda of: of.exists)
        size = metadata.pes or max(listing.files) + 1
        self._let_finalize_end(statuses)
        self._name_sites(listing, statuses)
        states = Counter(status.state for status in statuses)
        return {
            "format": schema.FORMAT,
            "run_id": listing.run_id,
            "command": metadata.command,
            "pes": size,
            "pe_word": metadata.pe_word,
            "missing": max(size - len(listing.files), 0),
            "seconds": max(status.seconds for status in statuses),
            "over": not any(state in states for state in ALIVE),
            "lower_bounds": any(self._followers[pe].metadata.lower_bounds for pe in pes),
            "states": dict(states),
            "later_runs": listing.later,
            "launch_note": listing.note,
            "findings": self._stalled(listing, states) if any(map(_may_be_stuck, statuses)) else [],
            "status": [self._row(status) for status in statuses],
        }

    def _statuses(self, listing: Listing, pes: list[int]) -> list[Status]:
        for pe in pes:
            self._follower(pe).read(listing.files[pe])
        starts = {pe: start for pe in pes if (start := Start.of(self._followers[pe].metadata))}
        if starts.keys() != self._line.offsets_ns.keys() or time.monotonic() > self._line_is_due:
            began = time.monotonic()
            self._line = time_line(starts, listing.files)
            self._line_is_due = time.monotonic() + _TIME_PER_MEASURING * (time.monotonic() - began)
        pulses = {pe: pulse for pe in pes if (pulse := self._followers[pe].pulse)}
        nows = present_times(pulses, self._line, time.time_ns())
        return [self._followers[pe].status(nows.get(pe, 0)) for pe in pes]

    def _follower(self, pe: int) -> Follower:
        if pe not in self._followers:
            self._followers[pe] = Follower(pe)
        return self._followers[pe]

    def _let_finalize_end(self, statuses: list[Status]) -> None:
        """A PE that the launcher killed as the job left finalize has finished, as it has for `Run.complete`."""
        finalizes = Finalizes()
        for pe, follower in self._followers.items():
            finalizes.add(pe, follower.metadata)
        stuck = finalizes.unreturned(self._line)
        for status in statuses:
            if status.state == "silent" and self._followers[status.pe].metadata.finished and status.pe not in stuck:
                status.state, status.calls = "finished", []

    def _name_sites(self, listing: Listing, statuses: list[Status]) -> None:
        for status in statuses:
            if any(call.site is not None and (status.pe, call.site) not in self._keys for call in status.calls):
                self._keys |= {(status.pe, id): key for id, key in self._followers[status.pe].site_keys().items()}
        if new := set(self._keys.values()) - self._names.keys():
            try:
                self._names |= site_names(Run(listing.path, cache=False), new)
            except RunError:
                return  # A file was being written. Until the next look, its sites go by their addresses.

    def _stalled(self, listing: Listing, states: Counter[str]) -> list[dict[str, Any]]:
        """The finding `stalled`, if the job has it. It takes reading the whole run, so only after a change."""
        if (fingerprint := f"{listing.fingerprint()} {states}") != self._stall[0]:
            with contextlib.suppress(RunError):
                found = Run(listing.path, cache=False).findings()
                self._stall = fingerprint, [dataclasses.asdict(of) for of in found if of.id == "stalled"]
        return self._stall[1]

    def _row(self, status: Status) -> dict[str, Any]:
        calls = []
        for call in status.calls:
            key = self._keys.get((status.pe, call.site))
            calls.append(call._asdict() | {"site": key and self._names.get(key, key.address)})
        return dataclasses.asdict(status) | {"calls": calls}
