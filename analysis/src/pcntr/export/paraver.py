"""A Paraver trace: records in NAME.prv, their names in NAME.pcf, and those of the PEs and hosts in NAME.row."""

import os
import re
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from pcntr.engine.counters import Ints
from pcntr.engine.digest import Progress
from pcntr.errors import PcntrError
from pcntr.export.timeline import (
    LEVEL_NUMBERS,
    PHASE,
    STACK,
    STANDING_CALL,
    STATE,
    WAIT,
    WAIT_PART,
    PETimeline,
    timelines,
)
from pcntr.format import schema
from pcntr.output import replacing
from pcntr.run import Run
from pcntr.units import printable

FIRST_TYPE = 87_000_000
SPAN_TYPES = {kind: FIRST_TYPE + number for number, kind in enumerate((PHASE, STANDING_CALL, WAIT, WAIT_PART), 1)}
CAUSE_TYPE = FIRST_TYPE + 5
SPAN_TYPES[STATE] = FIRST_TYPE + 6
SPAN_TYPES[STACK] = FIRST_TYPE + 7
_STATE, _EVENT = 1, 2
_RUNNING = 1
_STATE_NUMBERS = {"outside": _RUNNING, "library": 2, "waiting": 3}
_KIND, _TASK, _THREAD, _TIME = range(4)
_FIELDS = 6
"""Of a record: those four, then an event's type and value, or a state's end and number."""
_RECORDS_IN_MEMORY = 1 << 21
_OUR_COMPANIONS = (
    re.compile(rb"DEFAULT_OPTIONS\n.*\n1 Running\n(2 In the library\n.*|\n\nSTATES_COLOR\n.*)", re.S),
    re.compile(rb"LEVEL NODE SIZE .*\nLEVEL TASK SIZE [0-9]+\nPE 0\n.*", re.S),
)
"""The .pcf and .row of any release. The user names only the trace."""


def write(run: Run, path: Path, progress: Progress | None) -> list[Path]:
    stem = path.with_suffix("") if path.suffix == ".prv" else path
    paths = [Path(f"{stem}.{suffix}") for suffix in ("prv", "pcf", "row")]
    for companion, ours in zip(paths[1:], _OUR_COMPANIONS, strict=True):
        if os.path.lexists(companion) and not (companion.is_file() and ours.fullmatch(companion.read_bytes())):
            raise PcntrError(f"{companion} was not written by pcntr and would be lost; give another name")
    names = _Names()
    threads = np.ones(run.pes, np.int64)
    with replacing(paths[0]) as trace, replacing(paths[1]) as labels, replacing(paths[2]) as rows:
        with tempfile.TemporaryDirectory(prefix=".pcntr-", dir=paths[0].parent) as scratch:
            in_order = _TimeSorter(Path(scratch))
            end = 0
            for timeline in timelines(run, progress):
                records = _records(timeline, names)
                threads[timeline.pe] = records[:, _THREAD].max()
                end = max(end, timeline.end, int(records[:, _TIME].max()))
                in_order.add(records)
            trace.write(_header(run, end, threads).encode())
            for records in in_order:
                _write_records(trace, records)
        for file, lines in ((labels, names.lines()), (rows, _row_lines(run, threads))):
            file.write(
                "".join(f"{line}\n" for line in lines).encode("ascii", "backslashreplace")
            )  # Readers want ASCII.
    return paths


class _Names:
    """The event types in use, and the number that stands for each span's name. 0 ends a span."""

    def __init__(self) -> None:
        self.levels: set[str] = set()
        self.values: dict[str, dict[str, int]] = {}

    def value(self, kind: str, name: str) -> int:
        values = self.values.setdefault(kind, {})
        return values.setdefault(name, len(values) + 1)

    def lines(self) -> Iterator[str]:
        yield from ("DEFAULT_OPTIONS", "", "LEVEL THREAD", "UNITS NANOSEC", "LOOK_BACK 100", "SPEED 1")
        yield from ("FLAG_ICONS ENABLED", "NUM_OF_STATE_COLORS 1000", "YMAX_SCALE 37", "", "")
        yield from ("DEFAULT_SEMANTIC", "", "THREAD_FUNC State As Is", "", "")
        yield from ("STATES", "0 Idle", f"{_RUNNING} Running", "2 In the library", "3 Waiting", "", "")
        yield from ("STATES_COLOR", "0 {117,195,255}", f"{_RUNNING} {{0,0,255}}")
        yield from ("2 {255,174,0}", "3 {255,0,0}", "", "")
        for kind, values in self.values.items():
            yield from ("EVENT_TYPE", f"0 {SPAN_TYPES[kind]} {kind}", "VALUES", "0 none")
            yield from (f"{value} {printable(name).strip() or '(no name)'}" for name, value in values.items())
            yield from ("", "")
        if WAIT in self.values:
            yield from ("EVENT_TYPE", f"0 {CAUSE_TYPE} the task waited for (its PE + 1)", "", "")
        for name in sorted(self.levels, key=LEVEL_NUMBERS.__getitem__):
            yield from ("EVENT_TYPE", f"0 {FIRST_TYPE + LEVEL_NUMBERS[name]} {name}", "", "")


def _records(timeline: PETimeline, names: _Names) -> Ints:
    task = timeline.pe + 1
    threads = {thread: place for place, thread in enumerate(sorted({0, *(span.thread for span in timeline.spans)}), 1)}
    listed = [
        (_STATE, task, threads[span.thread], span.start, span.end, _STATE_NUMBERS[str(span.details["state"])])
        for span in timeline.spans
        if span.kind == STATE
    ]
    unsampled = sorted(set(threads.values()) - {record[_THREAD] for record in listed})
    listed += [(_STATE, task, thread, timeline.start, timeline.end, _RUNNING) for thread in unsampled]
    # Where one span ends as the next begins, the later value takes the place of the end.
    edges = {(span.kind, span.thread, span.end): 0 for span in timeline.spans}
    edges |= {(span.kind, span.thread, span.start): names.value(span.kind, span.name) for span in timeline.spans}
    listed += [
        (_EVENT, task, threads[thread], at, SPAN_TYPES[kind], value) for (kind, thread, at), value in edges.items()
    ]
    causes = [
        (span, int(span.details["cause_pe"]) + 1)
        for span in timeline.spans
        if span.kind == WAIT and "cause_pe" in span.details
    ]
    tasks = {(span.thread, span.end): 0 for span, _ in causes} | {(span.thread, span.start): of for span, of in causes}
    listed += [(_EVENT, task, threads[thread], at, CAUSE_TYPE, value) for (thread, at), value in tasks.items()]
    parts = [np.array(listed, np.int64)]
    for level in timeline.levels:
        names.levels.add(level.name)
        columns = (_EVENT, task, 1, level.time, FIRST_TYPE + LEVEL_NUMBERS[level.name], level.value)
        parts.append(np.column_stack(np.broadcast_arrays(*columns)))
    return np.concatenate(parts)


class _TimeSorter:
    """Paraver wants the records of all PEs in time order, and there may be more than memory holds."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._waiting: list[Ints] = []
        self._waiting_records = 0
        self._piles: list[Path] = []
        self._landmarks: list[Ints] = []
        self._step = max(_RECORDS_IN_MEMORY // 1024, 1)

    def add(self, records: Ints) -> None:
        self._waiting.append(records)
        self._waiting_records += len(records)
        if self._waiting_records >= _RECORDS_IN_MEMORY:
            self._spill()

    def _spill(self) -> None:
        pile = _by_time(np.concatenate(self._waiting))
        self._piles.append(self._scratch / str(len(self._piles)))
        pile.tofile(self._piles[-1])
        self._landmarks.append(pile[:: self._step, _TIME].copy())
        self._waiting, self._waiting_records = [], 0

    def __iter__(self) -> Iterator[Ints]:
        if self._waiting:
            self._spill()
        landmarks = np.sort(np.concatenate([np.empty(0, np.int64), *self._landmarks]))
        per_slice = _RECORDS_IN_MEMORY // self._step
        done = [0] * len(self._piles)
        for limit in (*landmarks[per_slice::per_slice].tolist(), 2 * schema.MAX_TIME_NS):
            parts = [np.empty((0, _FIELDS), np.int64)]
            for number, (pile, marks) in enumerate(zip(self._piles, self._landmarks, strict=True)):
                most = int(np.searchsorted(marks, limit, side="right")) * self._step - done[number]
                part = np.fromfile(pile, np.int64, most * _FIELDS, offset=done[number] * _FIELDS * 8)
                part = part.reshape(-1, _FIELDS)
                parts.append(part[part[:, _TIME] <= limit])
                done[number] += len(parts[-1])
            yield _by_time(np.concatenate(parts))


def _by_time(records: Ints) -> Ints:
    return records[np.argsort(records[:, _TIME], kind="stable")]


def _write_records(file: BinaryIO, records: Ints) -> None:
    no_cpu, application = np.zeros(len(records), np.int64), np.ones(len(records), np.int64)
    columns = [records[:, _KIND], no_cpu, application, *records[:, _TASK:].T]
    table = pa.table(columns, names=[str(number) for number in range(len(columns))])
    pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(include_header=False, delimiter=":"))


def _header(run: Run, end: int, threads: Ints) -> str:
    date = time.strftime("%d/%m/%Y at %H:%M", time.localtime((run.overview.time_line.start_realtime_ns or 0) // 10**9))
    hosts, host_of = run.overview.host_numbers()
    cpus = ",".join(str(int(count)) for count in np.bincount(host_of, threads))
    tasks = ",".join(f"{count}:{host + 1}" for count, host in zip(threads.tolist(), host_of.tolist(), strict=True))
    return f"#Paraver ({date}):{end}_ns:{len(hosts)}({cpus}):1:{run.pes}({tasks}),0\n"


def _row_lines(run: Run, threads: Ints) -> Iterator[str]:
    levels = {
        "NODE": [printable(host) for host in run.hosts],
        "TASK": [f"PE {pe}" for pe in range(run.pes)],
        "THREAD": [
            f"PE {pe}.{n}" if count > 1 else f"PE {pe}" for pe, count in enumerate(threads) for n in range(count)
        ],
    }
    for level, names in levels.items():
        yield from (f"LEVEL {level} SIZE {len(names)}", *names, "")
