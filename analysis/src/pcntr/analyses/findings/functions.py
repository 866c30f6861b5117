"""Narrows findings to the calls that were made under the selected functions."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from pcntr.analyses.findings.facts import Facts
from pcntr.analyses.findings.finding import NOTE, Finding
from pcntr.analyses.findings.halts import HALTS
from pcntr.analyses.thresholds import MAJOR_SHARE, NOTE_SHARE
from pcntr.callsites.lines import NEARLY_ALL, Charges, Line
from pcntr.callsites.source import Source


def within_functions(source: Source, facts: Facts, found: Iterable[Finding]) -> Iterator[Finding]:
    """The rules see all calls. A finding keeps the part of its stake that its sites have under the functions."""
    chosen = source.derived(Charges).lines(source.selection.sites)
    for finding in found:
        if finding.id == "shared-cpu":  # It spoils the times in every function.
            yield finding
        elif facts.concerns_selection(finding):
            part = _part(finding, chosen, facts.lines)
            if part >= NEARLY_ALL or finding.id in HALTS or finding.seconds is None or finding.share is None:
                yield finding
            elif (share := finding.share * part) >= NOTE_SHARE:
                note = f"These figures cover all callers. The time at stake is the {part:.0%} under this function."
                yield replace(
                    finding,
                    seconds=finding.seconds * part,
                    share=share,
                    severity=finding.severity if share >= MAJOR_SHARE else NOTE,
                    message=f"{finding.message} {note}",
                )


def _part(finding: Finding, chosen: list[Line], every: list[Line]) -> float:
    """By time, or by calls where none was sampled."""
    names = {finding.site, *finding.related_sites}
    own, whole = ([line for line in lines if line.place.name in names] for lines in (chosen, every))
    measure = "ns" if any(line.ns for line in whole) else "calls"
    return float(sum(getattr(line, measure) for line in own) / (sum(getattr(line, measure) for line in whole) or 1))
