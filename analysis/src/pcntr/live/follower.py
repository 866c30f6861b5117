"""The present state of a job, from the files that it is writing. Each look reads only what has changed."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcntr.format import schema
from pcntr.format.growing import GrowingFile
from pcntr.format.host_pe import open_pe
from pcntr.format.indexes import stamp
from pcntr.format.metadata import Edge, Metadata
from pcntr.format.pe import PEFiles
from pcntr.format.pulse import WRITE_SLACK_NS, Pulse
from pcntr.format.sites import SiteKey
from pcntr.format.standstill import Standstill
from pcntr.format.table import Table
from pcntr.format.time_line import TimeLine

SECOND = 10**9
ALIVE = ("init", "running", "waiting", "finalize")
_NO_METADATA = Metadata({})
_FOLLOWED = (schema.SAMPLES, schema.CALLS, schema.PHASES, schema.MESSAGES)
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
    """`init`; `running`; `waiting`, in one call for over a second with no counter moving; `finalize`; `finished`;
    `ended`, without final totals; or `silent`, if its process is gone or has stopped writing."""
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
    messages: int | None = None
    """Two-sided messages sent. They are no part of the one-sided counts above."""
    message_bytes: int | None = None
    messages_per_second: float | None = None
    message_bytes_per_second: float | None = None
    init_seconds: float | None = None
    finalize_seconds: float | None = None


class _Sent:
    """The messages and bytes that a PE has sent."""

    def __init__(self) -> None:
        self._settled_ns, self._settled = -1, np.zeros(2, np.uint64)
        """The totals before the last instant, whose rows may be provisional and are read again."""
        self._history = {0: self._settled}
        """The totals at each instant of the last second, and at the one before."""
        self.has_rows = False

    def add(self, table: Table) -> None:
        table = table.take(np.flatnonzero(table.signed("time_ns") > self._settled_ns))
        times, rows = np.unique(table.signed("time_ns"), return_inverse=True)
        sums = np.zeros((len(times), 2), np.uint64)
        np.add.at(sums, rows, np.stack([table.numbers["issued_send"], table.numbers["bytes_sent"]], axis=1))
        totals = self._settled + sums.cumsum(axis=0)
        if len(times) > 1:
            self._settled_ns, self._settled = int(times[-2]), totals[-2]
        self._history |= zip(times.tolist(), totals, strict=True)
        oldest = self._a_second_before(max(self._history))
        self._history = {instant: of for instant, of in self._history.items() if instant >= oldest}
        self.has_rows = True

    def _a_second_before(self, ns: int) -> int:
        return max(instant for instant in self._history if instant <= max(ns - SECOND, 0))

    @property
    def totals(self) -> list[int]:
        return list(self._history[max(self._history)].tolist())

    def rates(self, last_ns: int) -> list[float]:
        before, (*earlier, last) = self._a_second_before(last_ns), sorted(self._history)
        # Provisional rows stand for all the time since the rows before them.
        span = last_ns - before if earlier[-1:] == [before] else min(last_ns, SECOND)
        return list(((self._history[last] - self._history[before]) / (span / SECOND)).tolist())


class Follower:
    """Follows one PE's files. Each `look` reads what was added since the last, and returns the PE's `Status`."""

    def __init__(self, pe: int) -> None:
        self.pe = pe
        self.metadata = _NO_METADATA
        self._files = PEFiles(pe, 0, 0, {})
        self._stamp: object = None
        self._growing: dict[schema.TableSchema, GrowingFile] = {}
        self._sent = _Sent()
        self._contexts: dict[str, NDArray[np.uint64]] = {}
        """The latest row of each context."""
        self._times = np.zeros(1, np.int64)
        self._sums = np.zeros((len(_COLUMNS), 1), np.uint64)
        """The counters at each of `_times`, summed over contexts."""
        self._calls: Table | None = None
        self._phase = 0
        self._last_ns = 0

    def read(self, folders: dict[str, str]) -> None:
        self._files = files = open_pe(self.pe, 0, 0, folders)
        if (changed := [stamp(files.path(of)) for of in (schema.METADATA_SUFFIX, schema.INIT_SUFFIX)]) != self._stamp:
            self.metadata, self._stamp = files.metadata, changed
        if self.standstill:
            return
        self._growing = self._growing or {kind: GrowingFile(kind) for kind in _FOLLOWED}
        for kind, file in self._growing.items():
            table = file.new_rows(files)
            if table is None or not table.rows:
                continue
            self._last_ns = max(self._last_ns, int(table.signed("time_ns").max()))
            if kind is schema.SAMPLES:
                self._add_samples(table)
            elif kind is schema.CALLS:
                self._calls = table
            elif kind is schema.MESSAGES:
                self._sent.add(table)
            else:
                self._phase = int(table.signed("phase")[-1])

    @property
    def standstill(self) -> Standstill | None:
        """While there is one it stands for the tables, whose rows are left for when the PE goes on."""
        return self.metadata.standstill

    def files(self, pes: int, line: TimeLine) -> PEFiles:
        """With the metadata as last read."""
        files = open_pe(self.pe, pes, line.offsets_ns.get(self.pe, 0), self._files.folders, line.clock_of(self.pe))
        files.keep_metadata(self.metadata)
        return files

    @property
    def pulse(self) -> Pulse | None:
        if standstill := self.standstill:
            return Pulse.of(self.metadata, standstill.time_ns, standstill.since_ns)
        moved = int(self._calls.signed("moved_ns").max()) if self._calls else self._last_ns
        return Pulse.of(self.metadata, self._last_ns, moved)

    def site_keys(self) -> dict[int | None, SiteKey]:
        if standstill := self.standstill:
            return {thread.site: thread.key for thread in standstill.threads if thread.key}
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

    def status(self, now_ns: int) -> Status:
        """As of the last `read`. `now_ns` is on the clock of its `pulse`."""
        metadata, anchor, standstill = self.metadata, self.metadata.anchor(), self.standstill
        last_ns = standstill.time_ns if standstill else self._last_ns
        now = now_ns - anchor.realtime_ns if anchor else last_ns
        if metadata.unreturned:
            state = "silent" if self._is_silent(now_ns) else "init" if metadata.in_init else "finalize"
            now = metadata.end_ns or 0
        elif metadata.finished or metadata.ended_by:
            state, now = "finished" if metadata.finished else "ended", max(metadata.end_ns or 0, last_ns)
        elif self._is_silent(now_ns):
            state, now = "silent", last_ns
        else:
            state, now = "running", max(now, last_ns)
        status = Status(self.pe, metadata.host, state, now / SECOND)
        if standstill:
            _add_totals(status, standstill)
        elif self._contexts or (metadata.exists and not metadata.rows_written):
            self._add_counters(status)
        status.init_seconds, status.finalize_seconds = (
            edge and self._seconds_in(edge, state, now_ns) for edge in (metadata.init, metadata.finalize)
        )
        if edge := metadata.unreturned:
            status.calls = [Call(0, edge.call, self._site_of(edge.call), self._seconds_in(edge, state, now_ns))]
        elif state != "finished":
            status.phase = metadata.phase_name(standstill.phase if standstill else self._phase) or None
            self._add_calls(status, now)
        return status

    def _seconds_in(self, edge: Edge, state: str, now_ns: int) -> float:
        pulse = self.pulse
        goes_on = not edge.returned and state in ALIVE
        return (edge.ns + (max(now_ns - pulse.written_ns, 0) if pulse and goes_on else 0)) / SECOND

    def _site_of(self, call: str) -> int | None:
        if standstill := self.standstill:
            return next((thread.site for thread in standstill.threads if thread.key and thread.key.call == call), None)
        if (table := self._calls) is None or call not in table.labels["call"]:
            return None
        return int(table.signed("site")[table.codes["call"] == table.labels["call"].index(call)][-1])

    def _add_counters(self, status: Status) -> None:
        latest = self._sums[:, -1]
        status.writes, status.reads, written, read = latest[:4].tolist()
        status.bytes = written + read
        status.pending_write, status.pending_read = np.maximum((latest[:2] - latest[4:]).view(np.int64), 0).tolist()
        # Without a time series, a PE of an earlier release wrote its messages only at the end.
        has_messages = self.metadata.time_series or self.metadata.ended_by or self._sent.has_rows
        if has_messages:
            status.messages, status.message_bytes = self._sent.totals
        if status.state not in ("running", "waiting") or not self._last_ns:
            return
        if has_messages:
            status.messages_per_second, status.message_bytes_per_second = self._sent.rates(self._last_ns)
        start = max(self._last_ns - SECOND, 0)
        before = max(int(np.searchsorted(self._times, start, side="right")) - 1, 0)
        if not self.metadata.time_series and before < len(self._times) - 1:
            start = int(self._times[before])  # It keeps only its latest totals, so all that we know is our last look.
        growth = (latest - self._sums[:, before])[:4] / (max(self._last_ns - start, 1) / SECOND)
        status.writes_per_second, status.reads_per_second = growth[:2].tolist()
        status.bytes_per_second = float(growth[2:].sum())

    def _sightings(self) -> Iterator[tuple[int, str, int | None, int, int, int]]:
        """Of each thread in a call at the last write: its id, call and site, and the three times of a calls row."""
        if standstill := self.standstill:
            for of in (thread for thread in standstill.threads if thread.inside):
                yield (
                    of.id or 0,
                    of.key.call if of.key else "",
                    of.site,
                    standstill.time_ns,
                    of.since_ns,
                    standstill.moved_ns,
                )
        elif table := self._calls:
            times = table.signed("time_ns")
            for row in np.flatnonzero(times == times.max()).tolist():
                if call := table.labels["call"][table.codes["call"][row]]:
                    thread, site, since, moved = (
                        int(table.signed(name)[row]) for name in ("thread", "site", "since_ns", "moved_ns")
                    )
                    yield thread, call, site, int(times[row]), since, moved

    def _add_calls(self, status: Status, now: int) -> None:
        for thread, call, site, written, since, moved in self._sightings():
            # A busy PE has left this call by now. A stuck one is still in it, or it would have written again.
            standing = written - max(since, moved) >= SECOND
            status.calls.append(Call(thread, call, site, ((now if standing else written) - since) / SECOND))
            if standing and status.state == "running":
                status.state = "waiting"

    def _is_silent(self, now_ns: int) -> bool:
        pulse = self.pulse
        return pulse is None or (now_ns - pulse.written_ns >= WRITE_SLACK_NS and pulse.has_stopped(now_ns))


def _add_totals(status: Status, standstill: Standstill) -> None:
    total = standstill.total
    status.writes, status.reads = total("issued_write"), total("issued_read")
    status.bytes = total("bytes_written") + total("bytes_read")
    status.pending_write, status.pending_read = standstill.pending("write"), standstill.pending("read")
    status.messages, status.message_bytes = total("issued_send"), total("bytes_sent")
    if status.state == "running":
        status.writes_per_second = status.reads_per_second = status.bytes_per_second = 0.0
        status.messages_per_second = status.message_bytes_per_second = 0.0
