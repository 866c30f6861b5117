"""Time, operations, bytes and message sizes per call site."""

from collections import defaultdict
from typing import Any

import pandas as pd

from pcntr.callsites.lines import Charges, Line
from pcntr.callsites.source import Source
from pcntr.engine.frames import frame_of, share
from pcntr.format.sites import SiteKey

_MEASURES = (
    *("blocks", "block_bytes", "operations_per_sync", "peer_operations_per_sync"),
    *("moved_operations", "moved_bytes"),
)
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
    **dict.fromkeys(_MEASURES, "Float64"),
    "completed_by": "object",
}


def sites(source: Source) -> pd.DataFrame:
    charges = source.derived(Charges)
    lines = sorted(charges.lines(source.selection.sites), key=lambda line: (-line.ns, -line.bytes, -line.calls))
    names = {key: place.name for key, place in charges.main_places().items()}
    return frame_of([_row(line, charges, names) for line in lines], _COLUMNS)


def _row(line: Line, charges: Charges, names: dict[SiteKey, str]) -> tuple[Any, ...]:
    digest, place = charges.digest, line.place
    time = (line.ns / 1e9, share(line.total("wall_ns"), digest.ns)) if digest.wakeups else (None, None)
    where = (place.function, place.file, place.line, place.module, place.through)
    completers: dict[str, float] = defaultdict(float)
    for key, its_share in line.completed_by.items():
        completers[names.get(key) or charges.places.of(key).name] += its_share
    measures = (*(getattr(line, name) for name in _MEASURES), dict(completers) or None)
    what = (place.name, line.call, line.kind)
    return *what, *time, line.calls, *_traffic(line), len(line.pes), line.estimated, *where, *measures


def _traffic(line: Line) -> tuple[Any, ...]:
    # Sizes are kept per address, so those of one that several lines share say nothing about any of them.
    sizes = None if line.estimated else {size: round(calls) for size, calls in line.sizes.items()}
    if line.traits.transfers:
        to_self = None if line.tally("self_calls") is None else round(line.calls * (1 - line.remote_share))
        return line.calls, to_self, line.bytes, line.mean_size, sizes
    if line.mean_size is not None:
        return 0, 0, line.bytes, line.mean_size, sizes
    return 0, 0, None if line.traits.collective or line.traits.messages else 0, None, None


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
