"""What to change in a program, and why. Each module in `rules` has a `find(facts)` that yields findings."""

from collections.abc import Collection

from pcntr.analyses.account import NOTABLE_SHARE
from pcntr.analyses.findings.facts import Facts
from pcntr.analyses.findings.finding import IDS, Finding
from pcntr.analyses.findings.functions import within_functions
from pcntr.analyses.findings.halts import HALTS, halt_finding
from pcntr.analyses.findings.rules import RULES
from pcntr.analyses.hangs.fate import Fate, fate_of
from pcntr.analyses.hangs.stalls import Stall
from pcntr.calibration import Calibration
from pcntr.callsites.lines import Charges
from pcntr.callsites.source import Source

__all__ = ["Facts", "Finding", "findings"]


def findings(
    source: Source, calibration: Calibration | None = None, *, set_aside: Collection[str] = ()
) -> list[Finding]:
    """`set_aside` are ids to leave out. Their time goes to no other finding."""
    fate = fate_of(source)
    facts = Facts(source, calibration, fate and fate.stood_since)
    found = [halt_finding(fate)] if fate and _is_selected(source, fate) else []
    found = [finding for finding in found if finding.id not in set_aside]
    for tier in RULES if facts.has_time else ():
        found += [finding for find in tier for finding in find(facts) if finding.id not in set_aside]
        facts.end_tier()
    if source.selection.functions:
        return sorted(within_functions(source, facts, found), key=_rank)
    return sorted(filter(facts.concerns_selection, found), key=_rank)


def _is_selected(source: Source, fate: Fate) -> bool:
    selection, halt = source.selection, fate.halt
    if selection.end_ns is not None and selection.end_ns / 1e9 <= halt.since:
        return False
    if not isinstance(halt, Stall):
        return True
    lines = source.with_selection(selection.at_any_site()).derived(Charges).lines()
    keys, pes = {part.key for line in lines for part in line.parts}, set(source.present)
    return any(thread.pe in pes and (selection.phase is None or thread.key in keys) for thread in halt.threads)


def _rank(of: Finding) -> tuple[bool, bool, float, int, str]:
    """By time at stake. But a hang or crash leads, and then a serious lack of CPUs: they distort the other times."""
    spoils = of.id == "shared-cpu" and (of.share or 0) >= NOTABLE_SHARE
    return of.id not in HALTS, not spoils, -(of.seconds or 0), IDS.index(of.id), of.site or ""
