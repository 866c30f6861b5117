"""What to change in a program, and why. Each module in `rules` has a `find(facts)` that yields findings."""

import importlib
import pkgutil

from pcntr.analyses.findings import rules
from pcntr.analyses.findings.facts import Facts
from pcntr.analyses.findings.finding import Finding
from pcntr.analyses.source import Source
from pcntr.calibration import Calibration

__all__ = ["Facts", "Finding", "findings"]


def findings(source: Source, calibration: Calibration | None = None) -> list[Finding]:
    facts = Facts(source, calibration)
    modules = [
        importlib.import_module(found.name) for found in pkgutil.iter_modules(rules.__path__, f"{rules.__name__}.")
    ]
    found: list[Finding] = [finding for module in modules for finding in module.find(facts)]
    return sorted(filter(facts.concerns_selection, found), key=lambda of: (-(of.seconds or 0), of.id, of.site or ""))
