"""What to change in a program, and why. Each module in `rules` has a `find(facts)` that yields findings."""

from collections.abc import Collection

from pcntr.analyses.account import NOTABLE_SHARE
from pcntr.analyses.findings.facts import Facts
from pcntr.analyses.findings.finding import IDS, Finding
from pcntr.analyses.findings.functions import within_functions
from pcntr.analyses.findings.rules import RULES
from pcntr.calibration import Calibration
from pcntr.callsites.source import Source

__all__ = ["Facts", "Finding", "findings"]


def findings(
    source: Source, calibration: Calibration | None = None, *, set_aside: Collection[str] = ()
) -> list[Finding]:
    """`set_aside` are ids to leave out. Their time goes to no other finding."""
    facts = Facts(source, calibration)
    found: list[Finding] = []
    for tier in RULES:
        found += [finding for find in tier for finding in find(facts) if finding.id not in set_aside]
        facts.end_tier()
    if source.selection.functions:
        return sorted(within_functions(source, facts, found), key=_rank)
    return sorted(filter(facts.concerns_selection, found), key=_rank)


def _rank(of: Finding) -> tuple[bool, bool, float, int, str]:
    """A stall, and then a serious lack of CPUs, lead whatever their size: they spoil the other times."""
    spoils = of.id == "shared-cpu" and (of.share or 0) >= NOTABLE_SHARE
    return of.id != "stalled", not spoils, -(of.seconds or 0), IDS.index(of.id), of.site or ""
