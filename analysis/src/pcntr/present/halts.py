"""Sentences and lines about a job that hangs or has lost a PE, for the summary, the report and `top`."""

from collections.abc import Mapping, Sequence
from typing import Any

from pcntr.analyses.findings.finding import Finding
from pcntr.analyses.findings.halts import DIED, HALTS
from pcntr.units import format_pes, format_seconds

_MOST_GROUPS = 8
_MOST_FRAMES = 10


def sentence(findings: Sequence[Finding], word: str) -> str | None:
    """What comes before the account of the time, since it changes what that means."""
    halt = next((finding for finding in findings if finding.id in HALTS), None)
    if not halt:
        return None
    if halt.id == DIED:
        return f"The job has lost a {word}: see the finding {halt.id}."
    since, seconds = format_seconds(float(halt.evidence["since_seconds"] or 0)), format_seconds(halt.seconds or 0)
    return f"The job made no progress for {seconds}, from {since} into the run: see the finding {halt.id}."


def heading(id: str) -> str:
    return "Where they were at their last writes:" if id == DIED else ""


def group_rows(groups: Sequence[Mapping[str, Any]], word: str) -> list[list[str]]:
    """For each: the PEs, and where they are. Of many groups, the smallest and the largest."""
    rows = [[format_pes(group["pes"], 4, word), _place(group)] for group in groups]
    if len(rows) > _MOST_GROUPS:
        left_out = groups[_MOST_GROUPS - 2 : -1]
        pes = len({pe for group in left_out for pe in group["pes"]})
        rows[_MOST_GROUPS - 2 : -1] = [[f"{pes:,} {word}s", f"in {len(left_out):,} other places"]]
    return rows


def _place(group: Mapping[str, Any]) -> str:
    stack, site = list(group["stack"]), group["site"]
    if len(stack) > _MOST_FRAMES:
        stack[1 : 2 - _MOST_FRAMES] = ["…"]
    is_in_stack = bool(stack) and stack[-1].endswith(f" at {site}")
    return (
        str(group["doing"])
        + (f" at {site}" if site and not is_in_stack else "")
        + (f": {' > '.join(stack)}" if stack else "")
    )
