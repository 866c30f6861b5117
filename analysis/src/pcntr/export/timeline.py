"""What the trace formats show of a PE: levels that hold until they change, and named spans of time."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from pcntr.analyses import messages
from pcntr.analyses.waits.charges import PART_OF
from pcntr.engine.counters import DIRECTIONS, ROW, Counters, Ints
from pcntr.engine.digest import Progress
from pcntr.engine.frames import records
from pcntr.engine.view import PEView
from pcntr.export.closeups import closeup_views
from pcntr.format import schema
from pcntr.run import Run

PHASE, STANDING_CALL, WAIT, WAIT_PART = "phase", "standing in", "wait state", "part of a wait state"
STATE, STACK = "sampled state", "sampled stack"
_STATE_NAMES = {"outside": "own code", "library": "{}", "waiting": "waiting in {}"}
_TOTALS = {
    "issued_write": "writes issued",
    "issued_read": "reads issued",
    "bytes_written": "bytes written",
    "bytes_read": "bytes read",
    "target": "operations as target",
    "errors": "errors",
    "library_ns": "ns in the library",
}
_PER_LAYER = (
    *(f"{what} {direction}s" for what in ("pending", "peak pending") for direction in DIRECTIONS),
    *_TOTALS.values(),
)
_REPEATED = ("fabric", _TOTALS["library_ns"])
"""Time in the library belongs to the PE, not to a layer, so only the call layer gets a track for it."""
_TWO_SIDED = {name: name.replace("_", " ") for name in messages.COUNTERS}
_QUEUES = {name: f"{name} queue" for name in messages.DEPTHS}
_GROUPS = {**dict.fromkeys(schema.LAYERS, _PER_LAYER), "messages": (*_QUEUES.values(), *_TWO_SIDED.values())}
_GROUPS |= {f"{layer}-close-ups": _PER_LAYER[: len(DIRECTIONS)] for layer in schema.LAYERS}
LEVEL_NUMBERS = {
    f"{group}: {name}": 100 * place + number
    for place, (group, names) in enumerate(_GROUPS.items(), 1)
    for number, name in enumerate(names, 1)
}
"""A number for each level, for formats that go by numbers. Users' saved views depend on them: add only at the ends."""


class Level(NamedTuple):
    name: str
    time: Ints
    value: Ints


class Span(NamedTuple):
    kind: str
    thread: int
    start: int
    end: int
    name: str
    details: dict[str, str | int]
    path: tuple[str, ...] = ()
    """Of a stack: its functions, outermost first."""


@dataclass
class PETimeline:
    """Times are nanoseconds on the run's time line."""

    pe: int
    host: str | None
    start: int
    end: int
    levels: list[Level] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)


def views(run: Run, progress: Progress | None) -> Iterator[PEView]:
    total = len(run.present)
    for done, view in enumerate(run.views(), 1):
        yield view
        if progress:
            progress(done, total)


def timelines(run: Run, progress: Progress | None) -> Iterator[PETimeline]:
    waits = run.waits().instances
    waits_of = waits.groupby("pe").indices
    states = run.states()
    states_of = states.groupby("pe").indices
    stacks = run.stacks()
    stacks_of = stacks.groupby("pe").indices
    for view in views(run, progress):
        timeline = PETimeline(view.pe, view.metadata.host, view.files.offset_ns, view.end_ns)
        groups = {layer: _levels(view, counters) for layer in schema.LAYERS if (counters := view.counters(layer))}
        for group, curves in (groups | {"messages": _message_levels(view)}).items():
            levels = (
                _changes(view, f"{group}: {name}", time, value)
                for name, time, value in curves
                if (group, name) != _REPEATED
            )
            timeline.levels += [level for level in levels if level.value.any()]
        timeline.levels += _closeup_levels(run, view)
        for span in (*_phases(view), *_standing_calls(view)):
            timeline.spans += _clipped(view, span)
        if view.pe in waits_of:
            timeline.spans += _waits(waits.iloc[waits_of[view.pe]])
        if view.pe in states_of:
            timeline.spans += _states(states.iloc[states_of[view.pe]])
        if view.pe in stacks_of:
            timeline.spans += _stacks(stacks.iloc[stacks_of[view.pe]])
        yield timeline


def _levels(view: PEView, counters: Counters) -> Iterator[Level]:
    known = counters.known_columns()
    for direction in DIRECTIONS:
        if not (known[ROW[f"issued_{direction}"]] and known[ROW[f"completed_{direction}"]]):
            continue
        time, pending = counters.summed(counters.pending(direction))
        yield Level(f"pending {direction}s", time, pending)
        yield Level(f"peak pending {direction}s", *_peaks(view, counters, direction, time, pending))
    for column, name in _TOTALS.items():
        if not known[ROW[column]]:
            continue
        values = counters.values[ROW[column]].view(np.int64)
        if column == "library_ns":  # Each context's rows repeat the PE's figure.
            yield Level(name, counters.time[counters.by_time], np.maximum.accumulate(values[counters.by_time]))
        else:
            yield Level(name, *counters.summed(values))


def _closeup_levels(run: Run, view: PEView) -> Iterator[Level]:
    """What was pending in each close-up, and 0 between them."""
    parts = [] if view.selection.closeup else [part for _, part in closeup_views(run, view)]
    for layer, direction in product(schema.LAYERS, DIRECTIONS):
        times, levels = [], []
        for part in parts:
            if counters := part.counters(layer):
                time, pending = counters.summed(counters.pending(direction))
                times += [time, time[-1:] + 1]
                levels += [pending, np.zeros(1, np.int64)]
        if any(level.any() for level in levels):
            order = np.argsort(time := np.concatenate(times), kind="stable")
            yield _changes(view, f"{layer}-close-ups: pending {direction}s", time[order], np.concatenate(levels)[order])


def _message_levels(view: PEView) -> Iterator[Level]:
    if view.selection.context is not None or view.selection.site is not None:
        return
    table = view.files.table(schema.MESSAGES)
    order = np.argsort(table.signed("time_ns"), kind="stable")
    time = view.files.on_time_line(table.signed("time_ns")[order])
    for column, name in _TWO_SIDED.items() if table.rows else ():
        yield Level(name, time, np.cumsum(table.signed(column)[order]))
    if view.files.path(schema.QUEUES.suffix):
        time, depths = messages.queue_depths(view)
        yield from (Level(name, time, depth) for name, depth in zip(_QUEUES.values(), depths, strict=True))


def _peaks(view: PEView, counters: Counters, direction: str, time: Ints, pending: Ints) -> tuple[Ints, Ints]:
    """Each sample's peak on any context, drawn over the interval before it."""
    peaks = np.zeros((len(time), 2), np.int64)
    np.maximum.at(peaks[:, 0], np.searchsorted(time, counters.time), counters.peaks(direction))
    peaks[:, 1] = np.minimum(peaks[:, 0], pending)
    collector = view.metadata.collector
    interval = max(collector.interval_ns or 0, collector.median_interval_ns or 0)
    starts = np.append(view.files.offset_ns, time[:-1])
    if interval and view.metadata.time_series:
        starts = np.where(time - starts > 2 * interval, time - interval, starts)
    return np.column_stack((starts, time)).ravel(), peaks.ravel()


def _changes(view: PEView, name: str, time: Ints, value: Ints) -> Level:
    """The level where each selected stretch starts, and its changes within them."""
    windows = view.windows
    edges = np.union1d(np.maximum(windows.starts, view.files.offset_ns), time[windows.contain(time)])
    held = np.append(0, value)[np.searchsorted(time, edges, side="right")]
    changed = np.ones(len(held), bool)
    changed[1:] = held[1:] != held[:-1]
    return Level(name, edges[changed], held[changed])


def _phases(view: PEView) -> Iterator[Span]:
    for start, end, phase in zip(*(column.tolist() for column in view.phase_spans()), strict=True):
        if phase:
            yield Span(PHASE, 0, start, end, view.metadata.phase_name(phase), {})


def _standing_calls(view: PEView) -> Iterator[Span]:
    """The calls that threads were seen to stay in while no counter moved."""
    if not view.files.path(schema.CALLS.suffix):
        return
    rows = view.files.frame(schema.CALLS).dropna(subset=["call", "since_ns"])
    placed = view.files.on_time_line
    last = rows.drop_duplicates(["thread", "since_ns"], keep="last")
    for thread, call, since, seen in zip(
        *(last[name] for name in ("thread", "call", "since_ns", "time_ns")), strict=True
    ):
        yield Span(STANDING_CALL, int(thread), placed(int(since)), placed(int(seen)), call, {})


def _waits(instances: pd.DataFrame) -> Iterator[Span]:
    for wait in records(instances):
        start, end = round(wait["start"] * 1e9), round((wait["start"] + wait["seconds"]) * 1e9)
        details = {key: wait[key] for key in ("call", "site", "cause_pe", "cause_call", "cause_site")}
        known = {key: value for key, value in details.items() if value is not None}
        if start < end:
            yield Span(
                WAIT_PART if wait["pattern"] in PART_OF else WAIT, wait["thread"], start, end, wait["pattern"], known
            )


def _states(rows: pd.DataFrame) -> list[Span]:
    """One span for each series of equal samples. They come by thread, in the order of time."""
    spans: list[Span] = []
    for row in records(rows):
        name = _STATE_NAMES[row["state"]].format(row["call"] or "an unknown call")
        details = {"state": row["state"], "after" if row["state"] == "outside" else "site": row["site"]}
        known = {key: value for key, value in (details | {"cause_pe": row["cause_pe"]}).items() if value is not None}
        span = Span(STATE, row["thread"], round(row["start"] * 1e9), round(row["end"] * 1e9), name, known)
        _extend(spans, span)
    return spans


def _stacks(rows: pd.DataFrame) -> list[Span]:
    """A thread that has made no call yet has no number. It is the one that called init, which is usually 0."""
    spans: list[Span] = []
    rows = rows[rows["thread"].notna() | ~rows["start"].isin(rows["start"][rows["thread"] == 0])]
    for row in records(rows.fillna({"thread": 0}).sort_values(["thread", "start"])):
        if path := (*row["path"], *filter(None, [row["call"]])) if row["path"] else ():
            start, end = round(row["start"] * 1e9), round(row["end"] * 1e9)
            _extend(spans, Span(STACK, row["thread"], start, end, " > ".join(path), {}, path))
    return spans


def _extend(spans: list[Span], span: Span) -> None:
    if spans and spans[-1].end == span.start and spans[-1]._replace(start=span.start, end=span.end) == span:
        span = span._replace(start=spans.pop().start)
    spans.append(span)


def _clipped(view: PEView, span: Span) -> Iterator[Span]:
    starts, ends = view.windows.starts, view.windows.ends
    for at in range(np.searchsorted(ends, span.start, side="right"), np.searchsorted(starts, span.end)):
        start, end = max(span.start, int(starts[at])), min(span.end, int(ends[at]))
        if start < end:
            yield span._replace(start=start, end=end)
