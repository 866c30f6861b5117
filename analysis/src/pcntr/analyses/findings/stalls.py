"""Whether a run ended, or hangs, with a PE in one call and no PE getting any further."""

import time
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pcntr.analyses.findings.conduct import Conduct, Poll
from pcntr.callsites.source import Source
from pcntr.engine.counters import DIRECTIONS
from pcntr.engine.digest import Digest
from pcntr.engine.selection import Selection
from pcntr.engine.view import PEView
from pcntr.format import schema
from pcntr.format.pulse import Pulse, present_times
from pcntr.format.sites import SiteKey
from pcntr.format.time_line import TimeLine

LEAST_NS = 1_000_000_000
INIT, RUN, FINALIZE = "init", "run", "finalize"
# These calls take a while in a healthy job, so one that still runs gets this many seconds for them.
_PATIENCE = {INIT: 15.0, FINALIZE: 3.0}
_LONGEST_UNWRITTEN_NS = 1_000_000_000
# After a PE has died, Open MPI lets the others wait for this long.
_LAUNCHERS_GRACE_NS = 2_000_000_000
_ENDINGS = {"finalize": "reached finalize", "stop_collect": "stopped collecting", "exit": "exited", "abort": "aborted"}


class StuckThread(NamedTuple):
    pe: int
    thread: int
    key: SiteKey
    since: float
    """When it was first seen in this call, in seconds on the run's time line."""
    seconds: float
    """For how long it is known to have been there."""


@dataclass(frozen=True)
class Stall:
    since: float
    """From when nothing got further and a PE was stuck, in seconds on the run's time line."""
    seconds: float
    threads: list[StuckThread]
    pending_write: int | None
    """On the stuck PEs, at the call layer."""
    pending_read: int | None
    elsewhere: dict[str, list[int]]
    """The PEs that are neither stuck nor polling, by where they were last seen."""
    polls: dict[int, Poll] = field(default_factory=dict)
    stage: str = RUN
    """`init`, `run` or `finalize`. Only a stall in the run takes up the run's own time."""


class StallDigest(Digest):
    def __init__(self) -> None:
        self.moved_ns = 0
        self.end_ns = 0
        self.stuck_until_ns = 0
        self.least_ns = LEAST_NS
        self.threads: dict[str, list[StuckThread]] = {INIT: [], RUN: [], FINALIZE: []}
        self.pending: list[tuple[int | None, ...]] = []
        self.last_seen: dict[int, str] = {}
        self.polls: dict[int, Poll] = {}
        self.computing: set[int] = set()
        self.pulses: dict[int, Pulse] = {}
        """Of the PEs that had not ended."""

    def add(self, pe: PEView) -> None:
        self.end_ns = max(self.end_ns, pe.end_ns)
        ended_by = pe.metadata.ended_by
        if pe.metadata.unreturned:
            self._add_unreturned(pe)
        elif ended_by in ("finalize", "stop_collect") or not pe.files.table(schema.CALLS).rows:
            self.moved_ns = max(self.moved_ns, pe.end_ns)
            self.last_seen[pe.pe] = _ENDINGS.get(ended_by or "", "left no record of a call")
            self._take_pulse(pe, pe.end_ns, pe.end_ns)
        else:
            self._add_calls(pe)

    def _take_pulse(self, pe: PEView, now: int, moved: int) -> None:
        pulse = Pulse.of(pe.metadata, now - pe.files.offset_ns, moved - pe.files.offset_ns)
        if pulse and (pe.metadata.unreturned or not pe.metadata.ended_by):
            self.pulses[pe.pe] = pulse

    def _add_unreturned(self, pe: PEView) -> None:
        assert pe.metadata.unreturned
        call, ns, _ = pe.metadata.unreturned
        stage, entered = (INIT, 0) if pe.metadata.in_init else (FINALIZE, pe.end_ns)
        self.moved_ns = max(self.moved_ns, entered)
        self.last_seen[pe.pe] = f"in {call}" if stage == INIT else _ENDINGS["finalize"]
        self._take_pulse(pe, 0, 0)
        sites = [site for site in pe.files.sites.sites if site.key.call == call]
        key, thread = (sites[0].key, sites[0].thread) if sites else (SiteKey(call, "", 0), 0)
        # The first heartbeat comes a second after pcntr's own write began, so it can show a little less.
        if ns > LEAST_NS // 2:
            self.threads[stage].append(StuckThread(pe.pe, thread, key, entered / 1e9, ns / 1e9))

    def _add_calls(self, pe: PEView) -> None:
        table, ended_by = pe.files.table(schema.CALLS), pe.metadata.ended_by
        times, since, moved = (
            pe.files.on_time_line(table.signed(name)) for name in ("time_ns", "since_ns", "moved_ns")
        )
        now = int(times.max())
        last_moved = now if "moved_ns" in table.empty else int(moved.max())
        quiet_ns = now - last_moved
        self._take_pulse(pe, now, last_moved)
        keys = {site.id: site.key for site in pe.files.sites.sites}
        where = "outside the library"
        stuck = {}
        for row in np.flatnonzero(times == now).tolist():
            call = table.labels["call"][table.codes["call"][row]]
            if not call or "since_ns" in table.empty:
                continue
            where = f"in {call}"
            if now - since[row] > LEAST_NS:
                key = keys.get(int(table.numbers["site"][row]), SiteKey(call, "", 0))
                thread = int(table.numbers["thread"][row])
                stuck[thread] = StuckThread(pe.pe, thread, key, int(since[row]) / 1e9, int(now - since[row]) / 1e9)
        if stuck:
            self.threads[RUN] += stuck.values()
            # A stuck PE writes at any new call, and at the latest when it has stood for twice as long.
            silence = 0 if ended_by else now - int(moved.max())
            self.stuck_until_ns = max(self.stuck_until_ns, now + silence)
            self.pending.append(_pending(pe))
            if len(stuck) < (times == now).sum() and (pe.files.sites.cpus.threads or 1) > len(stuck):
                self.computing.add(pe.pe)
        else:
            conduct = Conduct(pe, now)
            last_moved, quiet_ns = max(last_moved, conduct.advanced_ns), min(quiet_ns, conduct.since_advance_ns)
            if now - last_moved < LEAST_NS and (poll := conduct.poll()) and now - poll.since_ns > LEAST_NS:
                self.polls[pe.pe], last_moved, quiet_ns = poll, poll.since_ns, now - poll.since_ns
            elif not ended_by and conduct.is_computing:
                self.computing.add(pe.pe)
                where = "outside the library, and computing or spinning"
            self.last_seen[pe.pe] = _ENDINGS.get(ended_by or "", where)
        # A PE that was busy at its last write may have been killed, still busy, at any time before the next.
        was_busy = not ended_by and quiet_ns < LEAST_NS
        if was_busy:
            last_moved, self.least_ns = now + _LONGEST_UNWRITTEN_NS, LEAST_NS + _LAUNCHERS_GRACE_NS
            self.last_seen[pe.pe] = "fell silent while at work, so it probably died"
        self.moved_ns = max(self.moved_ns, last_moved)

    def merge(self, other: "StallDigest") -> None:
        self.moved_ns = max(self.moved_ns, other.moved_ns)
        self.end_ns = max(self.end_ns, other.end_ns)
        self.stuck_until_ns = max(self.stuck_until_ns, other.stuck_until_ns)
        self.least_ns = max(self.least_ns, other.least_ns)
        for stage, threads in other.threads.items():
            self.threads[stage] += threads
        self.pending += other.pending
        self.last_seen |= other.last_seen
        self.polls |= other.polls
        self.computing |= other.computing
        self.pulses |= other.pulses


def _pending(pe: PEView) -> tuple[int | None, ...]:
    counters = pe.counters("call")
    if counters is None:
        return (None, None) if pe.samples_lost else (0, 0)
    return tuple(int(counters.summed(counters.pending(direction))[1][-1]) for direction in DIRECTIONS)


def _span(digest: StallDigest, stage: str, threads: list[StuckThread]) -> tuple[float, float]:
    """When the stall began, and for how many seconds it is known to have lasted."""
    if stage == INIT:
        return 0.0, max(thread.seconds for thread in threads)
    since = max(digest.moved_ns / 1e9, min(thread.since for thread in threads))
    if stage == FINALIZE:
        return since, max(thread.since + thread.seconds for thread in threads) - since
    return since, min(digest.stuck_until_ns, digest.end_ns) / 1e9 - since


def _may_go_on(digest: StallDigest, line: TimeLine, stage: str, threads: list[StuckThread], seconds: float) -> bool:
    """Whether the job still runs, and may only be waiting for something slow."""
    slow = digest.computing | {pe for pe, poll in digest.polls.items() if poll.target != pe}
    if stage == FINALIZE:
        # It is usual for most PEs to wait there while one writes the results.
        slow |= digest.pulses.keys() - digest.polls.keys() - {thread.pe for thread in threads}
    if seconds < _PATIENCE.get(stage, 0):
        slow |= {thread.pe for thread in threads}
    nows = present_times(digest.pulses, line, time.time_ns())
    return any(not digest.pulses[pe].has_stopped(nows[pe]) for pe in slow & digest.pulses.keys())


def find_stall(source: Source) -> Stall | None:
    """The stall that the job is in by its latest files, if any. The selection does not matter."""
    overview = source.overview
    if not overview.unfinished and not overview.in_finalize:
        return None
    digest = source.with_selection(Selection()).digest(StallDigest)
    # PEs wait in a later stage for those in an earlier one.
    stage = next((stage for stage, threads in digest.threads.items() if threads), None)
    if stage is None or (stage == FINALIZE and (digest.computing or not overview.in_finalize)):
        return None
    threads = digest.threads[stage]
    since, seconds = _span(digest, stage, threads)
    if seconds <= digest.least_ns / 1e9 or _may_go_on(digest, overview.time_line, stage, threads, seconds):
        return None
    stuck = {thread.pe for thread in threads}
    places = dict.fromkeys(range(source.pes), "left no files") | digest.last_seen
    places |= {thread.pe: f"in {thread.key.call}" for thread in digest.threads[RUN]}
    elsewhere: dict[str, list[int]] = {}
    for pe, where in places.items():
        if pe not in stuck and pe not in digest.polls:
            elsewhere.setdefault(where, []).append(pe)
    pending = zip(*digest.pending, strict=True) if stage == RUN else ([None], [None])
    writes, reads = (None if None in counts else sum(filter(None, counts)) for counts in pending)
    return Stall(since, seconds, threads, writes, reads, elsewhere, digest.polls, stage)
