"""What each PE's last write says: whether it had ended, was at work, or stood in a call."""

from typing import NamedTuple

import numpy as np

from pcntr.analyses.hangs.conduct import Conduct, Poll
from pcntr.engine.counters import DIRECTIONS
from pcntr.engine.digest import Digest
from pcntr.engine.view import PEView
from pcntr.format import schema
from pcntr.format.pulse import Pulse
from pcntr.format.sites import SiteKey
from pcntr.format.standstill import Standstill, Thread

LEAST_NS = 1_000_000_000
INIT, RUN, FINALIZE = "init", "run", "finalize"
REACHED_FINALIZE, IN_OWN_CODE = "reached finalize", "in its own code"
_ENDINGS = {"finalize": REACHED_FINALIZE, "stop_collect": "stopped collecting", "exit": "exited", "abort": "aborted"}
_WRITE_PERIOD_NS = 819_200_000
_FIRST_ROWS_NS = 500_000_000
_PERIODIC_FOR_NS = 7_000_000_000
_MOSTLY_PERCENT = 50


class StuckThread(NamedTuple):
    pe: int
    thread: int
    key: SiteKey
    since: float
    """When it was first seen in this call, in seconds on the run's time line."""
    seconds: float
    """For how long it is known to have been there."""


class Life(NamedTuple):
    """Of a PE that has not finished. Times are on the run's time line."""

    written_ns: int
    due_ns: int
    """By when it would have written again. For one that has ended, that is when it did."""
    quiet_ns: int
    waited_ns: int
    """For how long it had been in one call by its last write."""
    ended_by: str | None


class LastWordsDigest(Digest):
    def __init__(self) -> None:
        self.moved_ns = 0
        self.end_ns = 0
        self.stuck_until_ns = 0
        self.threads: dict[str, list[StuckThread]] = {INIT: [], RUN: [], FINALIZE: []}
        self.pending: list[tuple[int | None, ...]] = []
        self.last_seen: dict[int, str] = {}
        self.polls: dict[int, Poll] = {}
        self.computing: set[int] = set()
        self.pulses: dict[int, Pulse] = {}
        """Of the PEs that had not ended."""
        self.lives: dict[int, Life] = {}
        self.standstills: dict[int, Standstill] = {}

    def add(self, pe: PEView) -> None:
        metadata = pe.metadata
        if standstill := metadata.standstill:
            self.standstills[pe.pe] = standstill
        if metadata.unreturned:
            self._add_unreturned(pe)
        elif metadata.ended_by in ("finalize", "stop_collect"):
            self._note_moved(_end_of(pe))
            self.last_seen[pe.pe] = _ENDINGS[metadata.ended_by]
        elif standstill and speaks_for_itself(standstill):
            self._add_standstill(pe, standstill)
        elif pe.files.table(schema.CALLS).rows:
            self._add_calls(pe)
        else:
            self._note_moved(pe.end_ns)
            self.last_seen[pe.pe] = _ENDINGS.get(metadata.ended_by or "", "left no record of a call")
            self._note_life(pe, pe.end_ns, pe.end_ns, pe.end_ns)

    def _note_moved(self, moved_ns: int) -> None:
        self.moved_ns, self.end_ns = max(self.moved_ns, moved_ns), max(self.end_ns, moved_ns)

    def _note_life(self, pe: PEView, now: int, moved: int, entered: int) -> None:
        metadata, start = pe.metadata, pe.files.offset_ns
        self.end_ns = max(self.end_ns, now)
        if not metadata.ended_by and (pulse := Pulse.of(metadata, now - start, moved - start)):
            self.pulses[pe.pe] = pulse
        due, anchor = now + max(now - moved, LEAST_NS), metadata.anchor()
        if metadata.ended_by:
            due = now
        elif anchor and metadata.describes_standstills and not metadata.standstill and now - moved < _PERIODIC_FOR_NS:
            after = max(now, start + _FIRST_ROWS_NS)
            due = after + _WRITE_PERIOD_NS - (anchor.realtime_ns + after - start) % _WRITE_PERIOD_NS
        if metadata.exists:
            self.lives[pe.pe] = Life(now, due, now - moved, now - entered, metadata.ended_by)

    def _add_unreturned(self, pe: PEView) -> None:
        assert pe.metadata.unreturned
        call, ns, _ = pe.metadata.unreturned
        stage, entered = (INIT, 0) if pe.metadata.in_init else (FINALIZE, _end_of(pe))
        self._note_moved(entered)
        self.last_seen[pe.pe] = f"in {call}" if stage == INIT else REACHED_FINALIZE
        if pulse := Pulse.of(pe.metadata, 0, 0):
            self.pulses[pe.pe] = pulse
        # The first heartbeat comes a second after pcntr's own write began, so it can show a little less.
        if ns <= LEAST_NS // 2:
            return
        described = pe.metadata.standstill.threads if pe.metadata.standstill else []
        found = [(of.id or 0, of.key) for of in described if of.key and of.key.call == call]
        found = found or [(site.thread, site.key) for site in pe.files.sites.sites if site.key.call == call]
        thread, key = found[0] if found else (0, SiteKey(call, "", 0))
        self.threads[stage].append(StuckThread(pe.pe, thread, key, entered / 1e9, ns / 1e9))

    def _add_standstill(self, pe: PEView, standstill: Standstill) -> None:
        """It needs none of the PE's tables, which is what makes a large job quick to explain."""
        now, still = pe.files.on_time_line(standstill.time_ns), pe.files.on_time_line(standstill.since_ns)
        stuck = []
        for thread in waiting_threads(standstill):
            since = still if thread.polls else pe.files.on_time_line(thread.since_ns)
            assert thread.key
            stuck.append(StuckThread(pe.pe, thread.id or 0, thread.key, since / 1e9, (now - since) / 1e9))
        if stuck:
            self._add_stuck(pe, stuck, now, still, tuple(map(standstill.pending, DIRECTIONS)))
        else:
            self.last_seen[pe.pe] = _ENDINGS.get(pe.metadata.ended_by or "", IN_OWN_CODE)
        if working_threads(standstill):
            self.computing.add(pe.pe)
        self._note_moved(still)
        self._note_life(pe, now, still, still if stuck else now)

    def _add_stuck(
        self, pe: PEView, stuck: list[StuckThread], now: int, moved: int, pending: tuple[int | None, ...]
    ) -> None:
        self.threads[RUN] += stuck
        # A stuck PE writes at any new call, and at the latest when it has stood for twice as long.
        self.stuck_until_ns = max(self.stuck_until_ns, now if pe.metadata.ended_by else 2 * now - moved)
        self.pending.append(pending)

    def _add_calls(self, pe: PEView) -> None:
        table, ended_by = pe.files.table(schema.CALLS), pe.metadata.ended_by
        times, since, moved = (
            pe.files.on_time_line(table.signed(name)) for name in ("time_ns", "since_ns", "moved_ns")
        )
        now = entered = int(times.max())
        self.end_ns = max(self.end_ns, pe.end_ns)
        last_moved = now if "moved_ns" in table.empty else int(moved.max())
        quiet_ns = now - last_moved
        keys = {site.id: site.key for site in pe.files.sites.sites}
        where = IN_OWN_CODE
        stuck = {}
        for row in np.flatnonzero(times == now).tolist():
            call = table.labels["call"][table.codes["call"][row]]
            if not call or "since_ns" in table.empty:
                continue
            where, entered = f"in {call}", min(entered, int(since[row]))
            if now - since[row] > LEAST_NS:
                key = keys.get(int(table.numbers["site"][row]), SiteKey(call, "", 0))
                thread = int(table.numbers["thread"][row])
                stuck[thread] = StuckThread(pe.pe, thread, key, int(since[row]) / 1e9, int(now - since[row]) / 1e9)
        self._note_life(pe, now, last_moved, entered)
        if stuck:
            self._add_stuck(pe, list(stuck.values()), now, last_moved, _pending(pe))
            if len(stuck) < (times == now).sum() and (pe.files.sites.cpus.threads or 1) > len(stuck):
                self.computing.add(pe.pe)
        else:
            conduct = Conduct(pe, now)
            last_moved, quiet_ns = max(last_moved, conduct.advanced_ns), min(quiet_ns, conduct.since_advance_ns)
            if now - last_moved < LEAST_NS and (poll := conduct.poll()) and now - poll.since_ns > LEAST_NS:
                self.polls[pe.pe], last_moved, quiet_ns = poll, poll.since_ns, now - poll.since_ns
            elif not ended_by and conduct.is_computing:
                self.computing.add(pe.pe)
            self.last_seen[pe.pe] = _ENDINGS.get(ended_by or "", where)
        if pe.pe in self.lives and not stuck:
            self.lives[pe.pe] = self.lives[pe.pe]._replace(quiet_ns=quiet_ns)
        # A PE that was busy at its last write may have been killed, still busy, at any time before the next.
        self.moved_ns = max(self.moved_ns, now + LEAST_NS if not ended_by and quiet_ns < LEAST_NS else last_moved)

    def merge(self, other: "LastWordsDigest") -> None:
        self.moved_ns = max(self.moved_ns, other.moved_ns)
        self.end_ns = max(self.end_ns, other.end_ns)
        self.stuck_until_ns = max(self.stuck_until_ns, other.stuck_until_ns)
        for stage, threads in other.threads.items():
            self.threads[stage] += threads
        self.pending += other.pending
        self.computing |= other.computing
        for name in ("last_seen", "polls", "pulses", "lives", "standstills"):
            getattr(self, name).update(getattr(other, name))


def waiting_threads(standstill: Standstill) -> list[Thread]:
    """Those that stand in one call, or do little else than repeat a test that finds nothing."""
    only_polls = (standstill.library_percent or 0) >= _MOSTLY_PERCENT
    return [
        thread
        for thread in standstill.threads
        if (thread.inside and standstill.time_ns - thread.since_ns >= LEAST_NS)
        or (thread.polls and (only_polls or thread.doing == "sleeping"))
    ]


def working_threads(standstill: Standstill) -> list[Thread]:
    """Those that compute or spin, with a test now and then or without."""
    busy = [thread for thread in standstill.threads if thread.is_busy]
    return busy and [thread for thread in busy if thread not in waiting_threads(standstill)]


def speaks_for_itself(standstill: Standstill) -> bool:
    """If not, as of a PE that seems to sleep, its tables must show whether anything in it is at work."""
    return bool(waiting_threads(standstill) or working_threads(standstill))


def _end_of(pe: PEView) -> int:
    stated = pe.metadata.end_ns
    return pe.end_ns if stated is None else pe.files.on_time_line(stated)


def _pending(pe: PEView) -> tuple[int | None, ...]:
    counters = pe.counters("call")
    if counters is None:
        return (None, None) if pe.samples_lost else (0, 0)
    return tuple(int(counters.summed(counters.pending(direction))[1][-1]) for direction in DIRECTIONS)
