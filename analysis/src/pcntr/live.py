"""The present state of a job, from the files that it is writing. Each look reads only what has changed."""

import os
import socket
import time
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcntr import schema
from pcntr.reader.growing import GrowingFile, stamp
from pcntr.reader.jsonfile import count
from pcntr.reader.metadata import Metadata
from pcntr.reader.pe import PEFiles
from pcntr.reader.sites import SiteKey
from pcntr.reader.table import Table

SECOND = 10**9
ALIVE = ("running", "waiting")
_WRITE_SLACK_NS = 3 * SECOND
_COLUMNS = ("issued_write", "issued_read", "bytes_written", "bytes_read", "completed_write", "completed_read")


class Call(NamedTuple):
    thread: int
    call: str
    site: int | None
    seconds: float


@dataclass
class Status:
    """One PE's call layer. Rates are over the last second that it wrote; None is unknown."""

    pe: int
    host: str | None
    state: str
    """`running`; `waiting`, in one call for over a second with no counter moving; `finished`; `ended`, without final
    totals; or `silent`, if its process is gone or has stopped writing."""
    seconds: float
    phase: str | None = None
    writes: int | None = None
    reads: int | None = None
    bytes: int | None = None
    writes_per_second: float | None = None
    reads_per_second: float | None = None
    bytes_per_second: float | None = None
    pending_write: int | None = None
    pending_read: int | None = None
    calls: list[Call] = field(default_factory=list)


class Follower:
    """Keeps up with one PE."""

    def __init__(self, pe: int) -> None:
        self.pe = pe
        self.metadata = Metadata({})
        self._files = PEFiles(pe, 0, 0, {})
        self._stamp: object = None
        self._growing = {kind: GrowingFile(kind) for kind in (schema.SAMPLES, schema.CALLS, schema.PHASES)}
        self._contexts: dict[str, NDArray[np.uint64]] = {}
        """The latest row of each context."""
        self._times = np.zeros(1, np.int64)
        self._sums = np.zeros((len(_COLUMNS), 1), np.uint64)
        """The counters at each of `_times`, summed over contexts."""
        self._calls: Table | None = None
        self._phase = 0
        self._last_ns = 0

    def look(self, folders: dict[str, str], now_ns: int | None = None) -> Status:
        self._files = files = PEFiles(self.pe, 0, 0, folders)
        if (changed := stamp(files.path(schema.METADATA_SUFFIX))) != self._stamp:
            self.metadata, self._stamp = files.metadata, changed
        for kind, file in self._growing.items():
            table = file.new_rows(files)
            if table is None or not table.rows:
                continue
            self._last_ns = max(self._last_ns, int(table.signed("time_ns").max()))
            if kind is schema.SAMPLES:
                self._add_samples(table)
            elif kind is schema.CALLS:
                self._calls = table
            else:
                self._phase = int(table.signed("phase")[-1])
        return self._status(time.time_ns() if now_ns is None else now_ns)

    def site_keys(self) -> dict[int | None, SiteKey]:
        return {site.id: site.key for site in self._files.sites.sites}

    def _add_samples(self, table: Table) -> None:
        rows = np.flatnonzero(np.array([label == "call" for label in table.labels["layer"]])[table.codes["layer"]])
        if not len(rows):
            return
        rows = rows[np.lexsort((table.signed("time_ns")[rows], table.codes["context"][rows]))]
        codes, times = table.codes["context"][rows], table.signed("time_ns")[rows]
        values = np.array([table.numbers[name][rows] for name in _COLUMNS])
        steps = values - np.roll(values, 1, axis=1)
        firsts = np.flatnonzero(np.diff(codes, prepend=-1))
        for first, after in zip(firsts.tolist(), [*firsts[1:].tolist(), len(rows)], strict=True):
            name = table.labels["context"][codes[first]]
            steps[:, first] = values[:, first] - self._contexts.get(name, np.uint64(0))
            self._contexts[name] = values[:, after - 1].copy()
        order = np.argsort(times, kind="stable")
        sums = np.append(self._sums, self._sums[:, -1:] + np.cumsum(steps[:, order], axis=1), axis=1)
        times = np.maximum.accumulate(np.append(self._times, times[order]))
        first = max(int(np.searchsorted(times, times[-1] - SECOND, side="right")) - 1, 0)
        self._times, self._sums = times[first:].copy(), sums[:, first:].copy()

    def _status(self, now_ns: int) -> Status:
        metadata, anchor = self.metadata, self.metadata.anchor()
        now = now_ns - anchor.realtime_ns if anchor else self._last_ns
        if metadata.finished or metadata.ended_by:
            state, now = "finished" if metadata.finished else "ended", max(metadata.end_ns or 0, self._last_ns)
        elif anchor is None or self._is_silent(now):
            state, now = "silent", self._last_ns
        else:
            state, now = "running", max(now, self._last_ns)
        status = Status(self.pe, metadata.host, state, now / SECOND)
        if self._contexts or (metadata.raw and not metadata.rows_written):
            self._add_counters(status)
        if state != "finished":
            status.phase = metadata.phase_name(self._phase) or None
            self._add_calls(status, now)
        return status

    def _add_counters(self, status: Status) -> None:
        latest = self._sums[:, -1]
        status.writes, status.reads, written, read = latest[:4].tolist()
        status.bytes = written + read
        status.pending_write, status.pending_read = np.maximum((latest[:2] - latest[4:]).view(np.int64), 0).tolist()
        if status.state not in ALIVE or not self._last_ns:
            return
        start = max(self._last_ns - SECOND, 0)
        before = max(int(np.searchsorted(self._times, start, side="right")) - 1, 0)
        if not self.metadata.time_series and before < len(self._times) - 1:
            start = int(self._times[before])  # It keeps only its latest totals, so all that we know is our last look.
        growth = (latest - self._sums[:, before])[:4] / (max(self._last_ns - start, 1) / SECOND)
        status.writes_per_second, status.reads_per_second = growth[:2].tolist()
        status.bytes_per_second = float(growth[2:].sum())

    def _add_calls(self, status: Status, now: int) -> None:
        if (table := self._calls) is None:
            return
        times = table.signed("time_ns")
        for row in np.flatnonzero(times == times.max()).tolist():
            if not (call := table.labels["call"][table.codes["call"][row]]):
                continue
            thread, site, since, moved = (
                int(table.signed(name)[row]) for name in schema.CALLS.columns[2:] if name != "call"
            )
            # A busy PE has left this call since it wrote; a standing one writes again as soon as anything happens.
            standing = times[row] - max(since, moved) >= SECOND
            status.calls.append(Call(thread, call, site, ((now if standing else int(times[row])) - since) / SECOND))
            if standing and status.state == "running":
                status.state = "waiting"

    def _is_silent(self, now: int) -> bool:
        if now - self._last_ns < _WRITE_SLACK_NS:
            return False
        pid = count(self.metadata.raw.get("pid"))
        is_here = self.metadata.host == socket.gethostname() and os.path.exists("/proc/1")  # Or hidden from us.
        if pid and is_here and not os.path.exists(f"/proc/{pid}"):
            return True
        # While no counter moves, a PE writes after 1, 2, 4, … seconds.
        moved = int(self._calls.signed("moved_ns").max()) if self._calls else self._last_ns
        return now > moved + 2 * max(self._last_ns - moved, SECOND) + 2 * _WRITE_SLACK_NS
