"""A look at all PEs of a job that may still be running: what `pcntr top` shows."""

import contextlib
import dataclasses
import os
from collections import Counter
from typing import Any

from pcntr import schema
from pcntr.analyses.site_names import site_names
from pcntr.errors import RunError, SelectionError
from pcntr.live import ALIVE, Follower, Status
from pcntr.reader.jsonfile import count
from pcntr.reader.listing import Listing, list_run
from pcntr.reader.sites import SiteKey
from pcntr.run import load
from pcntr.units import format_pes


class Job:
    def __init__(self, path: str | os.PathLike[str], pes: list[range] | None = None) -> None:
        self._path, self._wanted = os.path.abspath(path), pes
        self._followers: dict[int, Follower] = {}
        self._keys: dict[tuple[int, int | None], SiteKey] = {}
        self._names: dict[SiteKey, str] = {}
        self._stall: tuple[str, list[dict[str, Any]]] = ("", [])
        self.has_started = False

    def look(self) -> dict[str, Any]:
        listing = list_run(self._path)
        self.has_started = True
        pes = [pe for pe in sorted(listing.files) if self._wanted is None or any(pe in one for one in self._wanted)]
        if not pes:
            raise SelectionError(f"the run has none of the PEs asked for; it has {format_pes(listing.files)}")
        statuses = [self._follower(pe).look(listing.files[pe]) for pe in pes]
        metadata = max((self._followers[pe].metadata for pe in pes), key=lambda of: bool(of.raw))
        size = count(metadata.raw.get("pes"), schema.MAX_PES) or max(listing.files) + 1
        self._name_sites(statuses)
        states = Counter(status.state for status in statuses)
        return {
            "format": schema.FORMAT,
            "command": metadata.command,
            "pes": size,
            "missing": max(size - len(listing.files), 0),
            "seconds": max(status.seconds for status in statuses),
            "over": not any(state in states for state in ALIVE),
            "states": dict(states),
            "later_runs": listing.other_runs,
            "findings": self._stalled(listing) if states.keys() & {"waiting", "silent", "ended"} else [],
            "status": [self._row(status) for status in statuses],
        }

    def _follower(self, pe: int) -> Follower:
        if pe not in self._followers:
            self._followers[pe] = Follower(pe)
        return self._followers[pe]

    def _name_sites(self, statuses: list[Status]) -> None:
        for status in statuses:
            if any((status.pe, call.site) not in self._keys for call in status.calls):
                self._keys |= {(status.pe, id): key for id, key in self._followers[status.pe].site_keys().items()}
        if new := set(self._keys.values()) - self._names.keys():
            try:
                self._names |= site_names(load(self._path, cache=False), new)
            except RunError:
                return  # A file was being written. Until the next look, its sites go by their addresses.

    def _stalled(self, listing: Listing) -> list[dict[str, Any]]:
        """It takes reading the whole run, which is done again only when a file has changed."""
        if (fingerprint := listing.fingerprint()) != self._stall[0]:
            with contextlib.suppress(RunError):
                found = load(self._path, cache=False).findings()
                self._stall = fingerprint, [dataclasses.asdict(of) for of in found if of.id == "stalled"]
        return self._stall[1]

    def _row(self, status: Status) -> dict[str, Any]:
        calls = []
        for call in status.calls:
            key = self._keys.get((status.pe, call.site))
            calls.append(call._asdict() | {"site": key and self._names.get(key, key.address)})
        return dataclasses.asdict(status) | {"calls": calls}
