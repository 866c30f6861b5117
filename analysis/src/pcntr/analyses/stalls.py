"""Whether a run ended, or stands, with a PE in one call and no counter moving."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pcntr import schema
from pcntr.analyses.counters import DIRECTIONS
from pcntr.analyses.digest import Digest
from pcntr.analyses.source import Source
from pcntr.analyses.view import PEView
from pcntr.reader.sites import SiteKey
from pcntr.selection import Selection

LEAST_NS = 1_000_000_000
_LONGEST_UNWRITTEN_NS = 1_000_000_000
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
    """From when no counter moved and a PE was stuck, in seconds on the run's time line."""
    seconds: float
    threads: list[StuckThread]
    pending_write: int | None
    """On the stuck PEs, at the call layer."""
    pending_read: int | None
    elsewhere: dict[str, list[int]]
    """The PEs that are not stuck, by where they were last seen."""


class StallDigest(Digest):
    def __init__(self) -> None:
        self.moved_ns = 0
        self.end_ns = 0
        self.stuck_until_ns = 0
        self.threads: list[StuckThread] = []
        self.pending: list[tuple[int | None, ...]] = []
        self.last_seen: dict[int, str] = {}

    def add(self, pe: PEView) -> None:
        self.end_ns = max(self.end_ns, pe.end_ns)
        ended_by = pe.metadata.ended_by
        table = None if ended_by in ("finalize", "stop_collect") else pe.files.table(schema.CALLS)
        if table is None or not table.rows:
            self.moved_ns = max(self.moved_ns, pe.end_ns)
            self.last_seen[pe.pe] = _ENDINGS.get(ended_by or "", "left no record of a call")
            return
        time, since, moved = (table.signed(name) + pe.files.offset_ns for name in ("time_ns", "since_ns", "moved_ns"))
        now = int(time.max())
        last_moved = now if "moved_ns" in table.empty else int(moved.max())
        # A PE that was busy at its last write may have been killed, still busy, at any time before the next.
        was_busy = not ended_by and now - last_moved < LEAST_NS
        self.moved_ns = max(self.moved_ns, now + _LONGEST_UNWRITTEN_NS if was_busy else last_moved)
        keys = {site.id: site.key for site in pe.files.sites.sites}
        where = "outside the library"
        stuck = {}
        for row in np.flatnonzero(time == now).tolist():
            call = table.labels["call"][table.codes["call"][row]]
            if not call or "since_ns" in table.empty:
                continue
            where = f"in {call}"
            if now - since[row] > LEAST_NS:
                key = keys.get(int(table.numbers["site"][row]), SiteKey(call, "", 0))
                thread = int(table.numbers["thread"][row])
                stuck[thread] = StuckThread(pe.pe, thread, key, int(since[row]) / 1e9, int(now - since[row]) / 1e9)
        if stuck:
            self.threads += stuck.values()
            # Heartbeats come twice as far apart each time, and any new call would have been written before the next.
            silence = 0 if ended_by else now - int(moved.max())
            self.stuck_until_ns = max(self.stuck_until_ns, now + silence)
            self.pending.append(_pending(pe))
        else:
            self.last_seen[pe.pe] = _ENDINGS.get(ended_by or "", where)

    def merge(self, other: "StallDigest") -> None:
        self.moved_ns = max(self.moved_ns, other.moved_ns)
        self.end_ns = max(self.end_ns, other.end_ns)
        self.stuck_until_ns = max(self.stuck_until_ns, other.stuck_until_ns)
        self.threads += other.threads
        self.pending += other.pending
        self.last_seen |= other.last_seen


def _pending(pe: PEView) -> tuple[int | None, ...]:
    counters = pe.counters("call")
    if counters is None:
        return (None, None) if pe.samples_lost else (0, 0)
    return tuple(int(counters.summed(counters.pending(direction))[1][-1]) for direction in DIRECTIONS)


def find_stall(source: Source) -> Stall | None:
    """Of the whole job as its files stand, whatever the selection."""
    if not source.overview.unfinished:
        return None
    digest = source.with_selection(Selection()).digest(StallDigest)
    if not digest.threads:
        return None
    since = max(digest.moved_ns / 1e9, min(thread.since for thread in digest.threads))
    seconds = min(digest.stuck_until_ns, digest.end_ns) / 1e9 - since
    if seconds <= LEAST_NS / 1e9:
        return None
    elsewhere: dict[str, list[int]] = {}
    for pe, where in digest.last_seen.items():
        elsewhere.setdefault(where, []).append(pe)
    if absent := set(range(source.pes)) - digest.last_seen.keys() - {thread.pe for thread in digest.threads}:
        elsewhere["left no files"] = sorted(absent)
    writes, reads = (None if None in counts else sum(counts) for counts in zip(*digest.pending, strict=True))
    return Stall(since, seconds, digest.threads, writes, reads, elsewhere)
