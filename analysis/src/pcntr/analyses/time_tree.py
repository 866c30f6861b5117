"""Where the time went: outside the library, or in which kind of call."""

from collections import defaultdict
from collections.abc import Iterator

import pandas as pd

from pcntr.analyses.waits.charges import PART_OF
from pcntr.analyses.waits.result import waits
from pcntr.callsites.lines import Charges
from pcntr.callsites.source import Source
from pcntr.engine.frames import frame_of

OUTSIDE = "outside the library"
_GROUPS = {
    "transfers": ("write", "read"),
    "synchronization": ("complete", "sync", "lock", "barrier", "wait", "test", "request"),
    "collectives": ("collective",),
    "two-sided messages": ("message",),
}
_OTHER = "windows, memory and other calls"
_GROUP_OF = {kind: group for group, kinds in _GROUPS.items() for kind in kinds}
_COLUMNS = {**dict.fromkeys(("group", "call", "pattern", "part"), "string"), "seconds": "float64", "share": "float64"}


def time_tree(source: Source) -> pd.DataFrame:
    """Each group's row is followed by those of its calls, and each call's by its waits.

    It is empty where the samples cannot tell.
    """
    charges = Charges(source)
    digest, selection = charges.digest, source.selection
    if not (digest.wakeups and digest.ns) or selection.site is not None or selection.context is not None:
        return frame_of([], _COLUMNS)
    calls: dict[str, dict[str, float]] = {group: defaultdict(float) for group in (*_GROUPS, _OTHER)}
    for line in charges.lines():
        if ns := line.total("wall_ns"):
            calls[_GROUP_OF.get(line.kind, _OTHER)][line.call] += ns / digest.pes / 1e9
    whole = digest.ns / digest.pes / 1e9
    inside = sum(sum(of.values()) for of in calls.values())
    rows: list[tuple[str, str | None, str | None, str | None, float]] = [
        (OUTSIDE, None, None, None, max(whole - inside, 0))
    ]
    waited: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for call, pattern, seconds in waits(source).by_site[["call", "pattern", "seconds"]].itertuples(index=False):
        waited[call][pattern] += seconds / digest.pes
    for group, of in calls.items():
        if of:
            rows.append((group, None, None, None, sum(of.values())))
        for call in sorted(of, key=lambda call: -of[call]):
            rows.append((group, call, None, None, of[call]))
            rows += [(group, call, *wait) for wait in _waits_within(waited.pop(call, {}), of[call])]
    return frame_of([(*row, row[-1] / whole) for row in rows], _COLUMNS)


def _waits_within(waited: dict[str, float], call_seconds: float) -> Iterator[tuple[str, str | None, float]]:
    """Waits are timed and calls are sampled, so waits that come to more than their call are scaled to fit it."""
    whole = {pattern: seconds for pattern, seconds in waited.items() if pattern not in PART_OF}
    scale = call_seconds / max(sum(whole.values()), call_seconds)
    for pattern in sorted(whole, key=lambda pattern: -whole[pattern]):
        yield pattern, None, whole[pattern] * scale
        yield from (
            (pattern, part, seconds * scale) for part, seconds in waited.items() if PART_OF.get(part) == pattern
        )
