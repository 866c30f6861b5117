"""Says which callers a line's time belongs to, so that a program's own layer over MPI hides nothing."""

from collections import Counter

from pcntr.callsites.lines import Line
from pcntr.callsites.paths import Caller, Frame
from pcntr.units import format_share

_NOTABLE_PART = 0.2
"""A caller is named from this share of a line's time. It stands out if that exceeds its share of calls by as much."""


def dear_callers(line: Line, callers: list[Caller]) -> tuple[str, list[Frame]]:
    """A sentence on the first frame at which the expensive call paths differ from the cheap ones, and those callers."""
    whole_ns, whole_calls = sum(of.ns for of in callers), sum(of.calls for of in callers)
    if not (line.has_timed_stacks and whole_ns and whole_calls):
        return "", []
    first: tuple[str, list[Frame]] = "", []
    for depth in range(2, max(len(of.frames) for of in callers) + 1):
        ns, calls = Counter[Frame](), Counter[Frame]()
        for caller in (of for of in callers if len(of.frames) >= depth):
            ns[caller.frames[-depth]] += round(caller.ns)
            calls[caller.frames[-depth]] += round(caller.calls)
        dear = [frame for frame, part in ns.most_common() if part >= _NOTABLE_PART * whole_ns and frame.is_named]
        if len(ns) < 2 or not dear or any(frame.place.name == line.place.name for frame in dear):
            continue
        parts = [
            f"{format_share(min(ns[frame] / whole_ns, 1))} of the time and "
            f"{format_share(min(calls[frame] / whole_calls, 1))} of the calls come through {frame}"
            for frame in dear
        ]
        found = f" Several places reach this {line.call}: {'; '.join(parts)}.", dear
        if any(ns[frame] / whole_ns - calls[frame] / whole_calls >= _NOTABLE_PART for frame in dear):
            return found
        first = found if len(dear) > 1 and not first[1] else first
    return first
