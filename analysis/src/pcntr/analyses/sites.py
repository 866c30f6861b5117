"""Time, operations, bytes and message sizes per call site."""

from typing import Any

import pandas as pd

from pcntr.analyses.frames import frame_of, share
from pcntr.analyses.site_lines import Charges, Line
from pcntr.analyses.source import Source

_COLUMNS = {
    **dict.fromkeys(("site", "call", "kind"), "string"),
    "seconds": "Float64",
    "share": "Float64",
    **dict.fromkeys(("calls", "operations", "self_operations", "bytes"), "UInt64"),
    "mean_size": "Float64",
    "sizes": "object",
    "pes": "int64",
    "estimated": "bool",
    **dict.fromkeys(("function", "file"), "string"),
    "line": "UInt64",
    **dict.fromkeys(("module", "through"), "string"),
}


def sites(source: Source) -> pd.DataFrame:
    charges = source.derived(Charges)
    lines = sorted(charges.lines(source.selection.site), key=lambda line: (-line.ns, -line.bytes, -line.calls))
    return frame_of([_row(line, charges) for line in lines], _COLUMNS)


def _row(line: Line, charges: Charges) -> tuple[Any, ...]:
    digest, place = charges.digest, line.place
    time = (line.ns / 1e9, share(line.total("wall_ns"), digest.ns)) if digest.wakeups else (None, None)
    traffic: tuple[Any, ...] = (0, 0, 0, None, None)
    if line.is_transfer:
        # Sizes are kept per address, so those of one that several lines share say nothing about any of them.
        sizes = None if line.estimated else {size: round(calls) for size, calls in line.sizes.items()}
        to_self = None if line.tally("self_calls") is None else round(line.calls * (1 - line.remote_share))
        traffic = (line.calls, to_self, line.bytes, share(line.bytes, line.calls), sizes)
    where = (place.function, place.file, place.line, place.module, place.through)
    return place.name, line.call, line.kind, *time, line.calls, *traffic, len(line.pes), line.estimated, *where


def skip_warnings(source: Source) -> list[str]:
    """What the patterns for skipping frames did that the user is unlikely to have meant."""
    if not source.skip_frames:
        return []
    places = source.derived(Charges).places
    warnings = [
        f"no file, function or module at a call site matches {pattern.text!r}, so it skips no frames"
        for pattern in source.skip_frames
        if pattern.text not in places.patterns_used
    ]
    if places.skipped_whole_stack:
        warnings.append("the patterns skip every recorded frame of some calls, which therefore keep their own sites")
    return warnings
