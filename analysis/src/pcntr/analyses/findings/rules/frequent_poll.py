"""Tests or probes that nearly all find nothing, in a loop that also works.

`Line.never` decides what is nearly all. The polls of one function make one finding, if they take a major share.
"""

from collections import defaultdict
from collections.abc import Iterator

from pcntr.analyses.findings import wording
from pcntr.analyses.findings.facts import Facts
from pcntr.analyses.findings.finding import Finding
from pcntr.callsites.lines import Line


def find(facts: Facts) -> Iterator[Finding]:
    loops: dict[tuple[object, ...], list[Line]] = defaultdict(list)
    working = facts.waiting.working_polls
    for line in facts.lines:
        if line.key in working and line.never("found"):
            loops[line.place.module, line.place.function].append(line)
    for lines in loops.values():
        if not facts.is_large(cost := facts.own_time(*lines)):
            continue
        main = max(lines, key=lambda line: line.ns)
        found, each = round(main.tally("found") or 0), main.ns / 1e9 / main.calls
        yield facts.finding(
            "frequent-poll",
            main,
            cost,
            f"{f'Only {found:,}' if found else 'None'} of the {main.calls:,} calls of this {main.call} found anything. "
            f"They take {wording.about_seconds(each)} each, and the loop around them is not waiting.",
            "Call it less often: once for many steps of the work, or when some time has passed.",
            {"calls": main.calls, "found": found, "seconds_per_call": each},
            related=lines,
        )
