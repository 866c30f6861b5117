"""Where the time went: outside the library, or in which kind of call."""

from collections import defaultdict

import pandas as pd

from pcntr.analyses.frames import frame_of
from pcntr.analyses.site_lines import Charges
from pcntr.analyses.source import Source

OUTSIDE = "outside the library"
_GROUPS = {
    "transfers": ("write", "read"),
    "synchronization": ("complete", "sync", "lock", "barrier", "wait", "test", "request"),
    "collectives": ("collective",),
    "two-sided messages": ("message",),
}
_OTHER = "windows, memory and other calls"
_GROUP_OF = {kind: group for group, kinds in _GROUPS.items() for kind in kinds}
_COLUMNS = {**dict.fromkeys(("group", "call", "pattern"), "string"), "seconds": "float64", "share": "float64"}


def time_tree(source: Source) -> pd.DataFrame:
    """Each group's row is followed by those of its calls. It is empty where the samples cannot tell."""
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
    rows: list[tuple[str, str | None, str | None, float]] = [(OUTSIDE, None, None, max(whole - inside, 0))]
    for group, of in calls.items():
        rows += [(group, None, None, sum(of.values()))] * bool(of)
        for call in sorted(of, key=lambda call: -of[call]):
            rows.append((group, call, None, of[call]))
    return frame_of([(*row, row[-1] / whole) for row in rows], _COLUMNS)
