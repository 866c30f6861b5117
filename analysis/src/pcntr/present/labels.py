"""Puts text about a run in its author's words: functions in place of offsets."""

import re
from collections import Counter
from collections.abc import Mapping

from pcntr.callsites.lines import Charges
from pcntr.callsites.paths import Naming, callers_of
from pcntr.callsites.short_names import plain_name
from pcntr.engine.selection import FUNCTION_MARK, Selection
from pcntr.run import Run

_OFFSET = re.compile(r"\+0x[0-9a-f]+")


def site_labels(run: Run) -> dict[str, str]:
    """For each site without a line: `solve()`, or `solve() at 0x4f2` if that makes the same call more than once.

    A site whose function has no name is shown under the nearest caller that has one.
    """
    charges = run.with_selection(Selection()).derived(Charges)
    lines = [line for line in charges.lines() if line.place.file is None and _OFFSET.search(line.place.name)]
    alike = Counter((plain_name(line.place.function), line.call) for line in lines if line.place.function)
    labels, naming = {}, Naming(charges.places)
    for line in lines:
        name, offset = line.place.name, line.place.name.rpartition("+")[2]
        if line.place.function:
            function = plain_name(line.place.function)
            labels[name] = function + FUNCTION_MARK + f" at {offset}" * (alike[function, line.call] > 1)
        elif (frames := callers_of(line, naming)[0].frames) and frames[-1].place.function:
            labels[name] = f"{offset} under {frames[-1].function}{FUNCTION_MARK}"
    return labels


def labelled(text: str, labels: Mapping[str, str]) -> str:
    """`text` with the label of each site that it names by module and offset."""
    for offset in reversed(list(_OFFSET.finditer(text))) if labels else ():
        before = text[: offset.end()]
        if name := max(filter(before.endswith, labels), key=len, default=None):
            text = before.removesuffix(name) + labels[name] + text[offset.end() :]
    return text
