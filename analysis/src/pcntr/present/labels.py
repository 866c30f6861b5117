"""Puts text about a run in its author's words: functions in place of offsets."""

import re
from collections import defaultdict
from collections.abc import Mapping

from pcntr.callsites.functions import plain_name
from pcntr.callsites.lines import Charges
from pcntr.engine.selection import FUNCTION_MARK, Selection
from pcntr.run import Run

_OFFSET = re.compile(r"\+0x[0-9a-f]+")


def site_labels(run: Run) -> dict[str, str]:
    """For each site that has a function but no line: `solve()`, or `solve() #2` for the second such site in it."""
    offsets: dict[str, dict[str, int]] = defaultdict(dict)
    for part in run.with_selection(Selection()).derived(Charges).parts:
        place = part.place
        if place.file is None and place.function:
            offsets[plain_name(place.function)][place.name] = int(place.name.rpartition("+")[2], 16)
    return {
        name: function + FUNCTION_MARK + (f" #{number}" if len(sites) > 1 else "")
        for function, sites in offsets.items()
        for number, name in enumerate(sorted(sites, key=sites.__getitem__), 1)
    }


def labelled(text: str, labels: Mapping[str, str]) -> str:
    """`text` with the label of each site that it names by module and offset."""
    for offset in reversed(list(_OFFSET.finditer(text))) if labels else ():
        before = text[: offset.end()]
        if name := max(filter(before.endswith, labels), key=len, default=None):
            text = before.removesuffix(name) + labels[name] + text[offset.end() :]
    return text
