"""The JSON trace event format, which ui.perfetto.dev opens. Each PE is a process, with a track for each level."""

import gzip
import json
import shlex
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any

from pcntr import __version__
from pcntr.engine.digest import Progress
from pcntr.export.timeline import PHASE, PETimeline, Span, timelines
from pcntr.output import replacing
from pcntr.run import Run
from pcntr.units import printable


def write(run: Run, path: Path, progress: Progress | None) -> list[Path]:
    about = {
        "version": f"pcntr {__version__}",
        "command": shlex.join(run.overview.command),
        "run_id": run.run_id,
        "selection": str(run.selection),
        "lower_bounds": run.lower_bounds,
        "warnings": run.warnings,
    }
    with replacing(path) as plain:
        file = gzip.GzipFile("", "wb", 3, plain) if path.suffix == ".gz" else plain
        file.write(b'{"traceEvents":[')
        for number, timeline in enumerate(timelines(run, progress)):
            file.write(((",\n" if number else "\n") + ",\n".join(_events(timeline, run.pes))).encode())
        file.write(f'\n],"displayTimeUnit":"ns","metadata":{json.dumps(about)}}}\n'.encode())
        if file is not plain:
            file.close()
    return [path]


def _shared_callers(span: Span, following: Span | None) -> int:
    """How many of a stack's outer functions go on in the next span, and so stay open."""
    if not following or (following.thread, following.start) != (span.thread, span.end):
        return 0
    return len(list(takewhile(bool, map(str.__eq__, span.path, following.path))))


def _events(timeline: PETimeline, pes: int) -> Iterator[str]:
    pid = timeline.pe + 1  # Perfetto takes 0 for the idle process.

    def event(phase: str, name: str, **keys: Any) -> str:
        # The viewer shows a name that has \u escapes as it is written.
        named = {"ph": phase, "name": printable(name), "pid": pid}
        return json.dumps(named | keys, separators=(",", ":"), ensure_ascii=False)

    host = f" ({timeline.host})" if timeline.host else ""
    yield event("M", "process_name", args={"name": f"PE {timeline.pe}{host}"})
    yield event("M", "process_sort_index", args={"sort_index": timeline.pe})
    tracks: dict[tuple[str, int], int] = {}
    kept = 0
    for span, following in zip(timeline.spans, [*timeline.spans[1:], None], strict=False):
        if (span.kind, span.thread) not in tracks:
            tid = tracks[span.kind, span.thread] = pid + (len(tracks) + 1) * pes
            name = span.kind if span.kind == PHASE else f"thread {span.thread}: {span.kind}"
            yield event("M", "thread_name", tid=tid, args={"name": name})
        # With a start and a duration instead, rounding could make neighbours overlap, and the viewer drop one.
        track = {"cat": span.kind, "tid": tracks[span.kind, span.thread]}
        names = span.path or (span.name,)
        yield from (event("B", name, **track, ts=span.start / 1e3, args=span.details) for name in names[kept:])
        kept = _shared_callers(span, following)
        yield from (event("E", name, **track, ts=span.end / 1e3) for name in reversed(names[kept:]))
    for level in timeline.levels:
        # The viewer names a track by the event's name and the argument's, one after the other.
        group, _, name = level.name.partition(" ")
        start = event("C", group)[:-1]
        for time, value in zip(level.time.tolist(), level.value.tolist(), strict=True):
            yield f'{start},"ts":{time / 1e3},"args":{{"{name}":{value}}}}}'
