"""Where the time went: outside the library, or in which kind of call."""

from collections import defaultdict
from collections.abc import Iterator

import pandas as pd

from pcntr.analyses.account import account
from pcntr.analyses.waits.charges import PART_OF
from pcntr.analyses.waits.result import waits
from pcntr.callsites.lines import Charges
from pcntr.callsites.source import Source
from pcntr.engine.frames import frame_of
from pcntr.format.calls import Traits

OUTSIDE = "outside the library"
_GROUPS = ("transfers", "synchronization", "collectives", "two-sided messages", "windows, memory and other calls")
_COLUMNS = {**dict.fromkeys(("group", "call", "pattern", "part"), "string"), "seconds": "float64", "share": "float64"}


def time_tree(source: Source) -> pd.DataFrame:
    """Each group's row is followed by those of its calls, and each call's by its waits.

    It is empty where the samples cannot tell.
    """
    charges, selection = source.derived(Charges), source.selection
    if not (charges.digest.wakeups and charges.digest.ns) or selection != selection.at_any_site():
        return frame_of([], _COLUMNS)
    spent, traits = account(source), {line.call: line.traits for line in charges.lines()}
    calls: dict[str, dict[str, float]] = {group: {} for group in _GROUPS}
    for call, seconds in spent.sites[spent.sites["seconds"] > 0].groupby("call")["seconds"].sum().items():
        calls[_group(traits[str(call)])][str(call)] = seconds
    whole = spent.seconds
    inside = sum(sum(of.values()) for of in calls.values())
    rows: list[tuple[str, str | None, str | None, str | None, float]] = [
        (OUTSIDE, None, None, None, max(whole - inside, 0))
    ]
    waited: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for call, pattern, seconds in waits(source).by_site[["call", "pattern", "seconds"]].itertuples(index=False):
        waited[call][pattern] += seconds / charges.digest.pes
    for group, of in calls.items():
        if of:
            rows.append((group, None, None, None, sum(of.values())))
        for call in sorted(of, key=lambda call: -of[call]):
            rows.append((group, call, None, None, of[call]))
            rows += [(group, call, *wait) for wait in _waits_within(waited.pop(call, {}), of[call])]
    return frame_of([(*row, row[-1] / whole) for row in rows], _COLUMNS)


def _group(call: Traits) -> str:
    waits_for_others = not (call.local or call.sets_up or call.io or call.collective or call.messages)
    tests = (call.transfers, waits_for_others or call.orders or call.opens, call.collective, call.messages, True)
    return _GROUPS[tests.index(True)]


def _waits_within(waited: dict[str, float], call_seconds: float) -> Iterator[tuple[str, str | None, float]]:
    """Waits are timed and calls are sampled, so waits that come to more than their call are scaled to fit it."""
    whole = {pattern: seconds for pattern, seconds in waited.items() if pattern not in PART_OF}
    scale = call_seconds / max(sum(whole.values()), call_seconds)
    for pattern in sorted(whole, key=lambda pattern: -whole[pattern]):
        yield pattern, None, whole[pattern] * scale
        yield from (
            (pattern, part, seconds * scale) for part, seconds in waited.items() if PART_OF.get(part) == pattern
        )
