"""The summary's section on what to change."""

from collections.abc import Iterator

from pcntr.analyses.findings import Finding
from pcntr.present import halts, verdict
from pcntr.present.labels import labelled
from pcntr.present.results import Results
from pcntr.present.text.columns import aligned, wrapped
from pcntr.units import format_seconds, format_share


def findings_lines(of: Results, explained: int, listed: int) -> Iterator[str]:
    """The first `explained` findings whole, and then only headlines, up to `listed` in all."""
    yield f"Findings (by time at stake per {of.pe_word})" if of.findings else verdict.no_findings(of)
    for number, finding in enumerate(of.findings[:listed]):
        yield _headline(of, finding)
        if number < explained:
            yield from _explanation(of, finding)
    if explained < len(of.findings):
        unlisted = len(of.findings) - listed
        yield f"  --verbose explains every finding{f', and lists {unlisted:,} more' * (unlisted > 0)}."


def _headline(of: Results, finding: Finding) -> str:
    site = f" at {labelled(finding.site, of.site_labels)}" if finding.site else ""
    stake = f", {format_seconds(finding.seconds)} ({format_share(finding.share or 0)})" if finding.seconds else ""
    return f"  {finding.id}{site}: {finding.severity}{stake}"


def _explanation(of: Results, finding: Finding) -> Iterator[str]:
    for text in (finding.message, halts.heading(finding.id)):
        yield from wrapped(labelled(text, of.site_labels), 4)
    groups = halts.group_rows([vars(group) for group in finding.groups], of.pe_word)
    yield from (f"      {labelled(line, of.site_labels)}" for line in aligned(groups, (0, 1)))
    for text in ("" if groups else verdict.path_of(finding), finding.advice and f"Try: {finding.advice}"):
        yield from wrapped(labelled(text, of.site_labels), 4)
