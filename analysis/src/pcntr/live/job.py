"""A look at all PEs of a job that may still be running: what `pcntr top` shows."""

import contextlib
import dataclasses
import os
import time
from collections import Counter
from typing import Any

import numpy as np

from pcntr.analyses.findings.halts import halt_finding
from pcntr.analyses.hangs.fate import fate_in
from pcntr.analyses.hangs.groups import groups_of
from pcntr.analyses.hangs.last_words import LastWordsDigest
from pcntr.analyses.hangs.names import Names
from pcntr.analyses.hangs.scene import Scene
from pcntr.callsites.store import Symbols
from pcntr.engine.selection import Selection
from pcntr.engine.view import PEView
from pcntr.errors import RunError, SelectionError
from pcntr.format import schema
from pcntr.format.listing import Listing, list_run
from pcntr.format.overview import Finalizes
from pcntr.format.pulse import present_times
from pcntr.format.sites import SiteKey
from pcntr.format.status import read_ending
from pcntr.format.symbols import FILE_NAME as SYMBOLS_FILE
from pcntr.format.time_line import Start, TimeLine, time_line
from pcntr.live.follower import ALIVE, Follower, Status
from pcntr.units import format_pes

Json = dict[str, Any]

_TIME_PER_MEASURING = 50
"""The clocks are measured again and again, in at most one part in so many of the time."""


def _may_be_stuck(status: Status) -> bool:
    if status.state in ("init", "finalize"):
        return any(call.seconds > 1 for call in status.calls)
    return status.state in ("waiting", "silent", "ended")


def _halt(scene: Scene) -> tuple[list[Json], list[Json]]:
    """The finding `stalled` or `died`, if the job has one; and where the PEs are, if it has one or some PE waits."""
    if fate := fate_in(scene):
        finding = halt_finding(fate)
        groups = [vars(group) for group in finding.groups]
        return [dataclasses.asdict(dataclasses.replace(finding, groups=())) | {"groups": groups}], groups
    is_awaited = any(scene.words.threads.values()) and scene.words.standstills
    return [], [vars(group) for group in groups_of(scene, Names(scene))] if is_awaited else []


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
        stands = any(_may_be_stuck(status) or self._followers[status.pe].standstill for status in statuses)
        findings: list[Json] = []
        groups: list[Json] = []
        # A file can be in the middle of being written. Until the next look, its sites then go by their addresses.
        with contextlib.suppress(RunError):
            scene = self._scene(listing, size, metadata.pe_word, stands)
            self._name_sites(scene, statuses)
            findings, groups = _halt(scene) if stands else ([], [])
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
            "findings": findings,
            "groups": groups,
            "status": [self._row(status) for status in statuses],
        }

    def _statuses(self, listing: Listing, pes: list[int]) -> list[Status]:
        for pe in pes:
            self._follower(pe).read(listing.files[pe])
        starts = {pe: start for pe, follower in self._followers.items() if (start := Start.of(follower.metadata))}
        if not starts.keys() <= self._line.offsets_ns.keys() or time.monotonic() > self._line_is_due:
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

    def _in_finalize(self) -> dict[int, str]:
        finalizes = Finalizes()
        for pe, follower in self._followers.items():
            finalizes.add(pe, follower.metadata)
        return finalizes.unreturned(self._line)

    def _let_finalize_end(self, statuses: list[Status]) -> None:
        """A PE that the launcher killed as the job left finalize has finished, as it has for `Run.complete`."""
        stuck = self._in_finalize()
        for status in statuses:
            if status.state == "silent" and self._followers[status.pe].metadata.finished and status.pe not in stuck:
                status.state, status.calls = "finished", []

    def _scene(self, listing: Listing, size: int, pe_word: str, stands: bool) -> Scene:
        """Only that of a job which `stands` has the PEs' last words, and then those of all."""
        if stands and self._wanted is not None:
            self._statuses(listing, [pe for pe in listing.files if not any(pe in one for one in self._wanted)])
        words, hosts = LastWordsDigest(), np.zeros(size, np.int64)

        def view(pe: int) -> PEView:
            return PEView(self._followers[pe].files(size, self._line), Selection(), hosts, {})

        for pe in sorted(listing.files) if stands else ():
            words.add(view(pe))
        ending = read_ending(listing.folder_with(schema.LAUNCHER_FILE))
        symbols = Symbols(listing.folder_with(SYMBOLS_FILE))
        return Scene(size, pe_word, words, self._line, bool(self._in_finalize()), ending, view, symbols)

    def _name_sites(self, scene: Scene, statuses: list[Status]) -> None:
        names = Names(scene)
        for status in statuses:
            if any(call.site is not None and (status.pe, call.site) not in self._keys for call in status.calls):
                self._keys |= {(status.pe, id): key for id, key in self._followers[status.pe].site_keys().items()}
            for key in (self._keys.get((status.pe, call.site)) for call in status.calls):
                if key and key not in self._names:
                    self._names[key] = names.line(status.pe, key) or key.address

    def _row(self, status: Status) -> dict[str, Any]:
        calls = []
        for call in status.calls:
            key = self._keys.get((status.pe, call.site))
            calls.append(call._asdict() | {"site": key and self._names.get(key, key.address)})
        return vars(status) | {"calls": calls}
