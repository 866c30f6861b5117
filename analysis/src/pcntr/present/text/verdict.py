"""The summary's first sections: where the time went, and what to change."""

import textwrap
from collections.abc import Iterator

from pcntr.present import halts, hosts, verdict
from pcntr.present.labels import labelled
from pcntr.present.results import Results
from pcntr.present.text.columns import aligned
from pcntr.units import format_bytes, format_count, format_seconds, format_share, reworded

_WIDTH = 116


def _wrapped(text: str, indent: int = 0) -> list[str]:
    lines = textwrap.wrap(text, _WIDTH - indent, break_long_words=False, break_on_hyphens=False)
    return [" " * indent + line for line in lines]


def _table(columns: dict[str, list[str]], *texts: str) -> Iterator[str]:
    """Without the columns that are empty."""
    shown = {title: cells for title, cells in columns.items() if any(cells)}
    left = [number for number, title in enumerate(shown) if title in texts]
    return (f"  {line}" for line in aligned([list(shown), *zip(*shown.values(), strict=True)], left))


def verdict_lines(of: Results) -> Iterator[str]:
    efficiency = verdict.efficiency(of)
    yield from _wrapped(halts.sentence(of.findings, of.pe_word) or "")
    for sentence in (verdict.library_time(of), verdict.outside(of), verdict.edges(of), efficiency):
        yield from _wrapped(sentence or "")
    if efficiency:
        yield from _wrapped(verdict.USEFUL_TIME, 2)
    for sentence in (verdict.moved(of), *hosts.sentences(of)):
        yield from _wrapped(sentence or "")


def sites_lines(of: Results) -> Iterator[str]:
    if sites := verdict.dearest_sites(of):
        whose = "all" if of.has_all_sites else "those whose sites are known"
        yield f"Dearest call sites (time on the average {of.pe_word}; calls and bytes of {whose})"
        columns = {
            "site": [site["site"] for site in sites],
            "call": [site["call"] for site in sites],
            "time": [format_seconds(site["seconds"]) for site in sites],
            "share": [format_share(site["share"]) for site in sites],
            "calls": [format_count(site["calls"]) for site in sites],
            "bytes": [format_bytes(site["bytes"]) if site["bytes"] else "" for site in sites],
            "time waiting": [site["waiting"] if of.pes > 1 else "" for site in sites],
            "for": [site["waits_for"] for site in sites],
            "network": [site["network"] for site in sites],
            "unknown": [site["unknown"] for site in sites],
        }
        yield from _table(columns, "site", "call", "for")
    for note in verdict.notes(of):
        yield from _wrapped(reworded(note, of.pe_word), 2 if sites else 0)


def functions_lines(of: Results) -> Iterator[str]:
    if functions := verdict.dearest_functions(of):
        word = of.pe_word
        yield f"Dearest functions (time outside the library on the average {word})"
        spread = f"by {word}, with callees"
        columns = {
            "function": [row["function"] for row in functions],
            "dearest line": [row["site"] or "" for row in functions],
            "own time": [format_seconds(row["self_seconds"]) for row in functions],
            "share": [format_share(min(row["self_share"], 1)) for row in functions],
            spread: [row["spread"] for row in functions],
            "mostly": [row["mostly"] for row in functions],
        }
        yield from _table(columns, "function", "dearest line", spread, "mostly")
    for note in verdict.function_notes(of):
        yield from _wrapped(reworded(note, of.pe_word), 2 if functions else 0)


def findings_lines(of: Results) -> Iterator[str]:
    yield f"Findings (by time at stake per {of.pe_word})" if of.findings else "No findings."
    for finding in of.findings:
        site = f" at {labelled(finding.site, of.site_labels)}" if finding.site else ""
        stake = f", {format_seconds(finding.seconds)} ({finding.share:.1%})" if finding.seconds else ""
        yield f"  {finding.id}{site}: {finding.severity}{stake}"
        for text in (finding.message, halts.heading(finding.id)):
            yield from _wrapped(labelled(text, of.site_labels), 4)
        groups = halts.group_rows([vars(group) for group in finding.groups], of.pe_word)
        yield from (f"      {labelled(line, of.site_labels)}" for line in aligned(groups, (0, 1)))
        for text in ("" if groups else verdict.path_of(finding), finding.advice and f"Try: {finding.advice}"):
            yield from _wrapped(labelled(text, of.site_labels), 4)
