"""A run that ended, or stands, with PEs stuck in a call."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from pcntr.analyses.findings.facts import Cost, Facts
from pcntr.analyses.findings.finding import MAJOR, Finding
from pcntr.analyses.site_names import site_names
from pcntr.analyses.stalls import Stall, find_stall
from pcntr.units import format_pes, format_seconds

_MOST_PLACES = 4


def find(facts: Facts) -> Iterator[Finding]:
    stall = find_stall(facts.source)
    if stall is None or not _is_selected(facts, stall):
        return
    names = site_names(facts.source, {thread.key for thread in stall.threads})
    places: dict[tuple[str, str | None], set[int]] = defaultdict(set)
    for thread in stall.threads:
        places[thread.key.call, names[thread.key] if thread.key.module else None].add(thread.pe)
    ranked = sorted(places.items(), key=lambda item: (-len(item[1]), min(item[1])))
    (call, site), there = ranked[0]
    stuck = {thread.pe for thread in stall.threads}
    inside = [f"{format_pes(pes)} in {name}" + (f" at {at}" if at else "") for (name, at), pes in ranked[:_MOST_PLACES]]
    if len(ranked) > _MOST_PLACES:
        inside.append(f"others at {len(ranked) - _MOST_PLACES:,} more sites")
    message = (
        f"No counter has moved for {format_seconds(stall.seconds)}, since {format_seconds(stall.since)} into the run. "
        f"Stuck: {'; '.join(inside)}."
    )
    if stall.pending_write is not None and stall.pending_read is not None:
        message += f" Pending there: {stall.pending_write:,} writes and {stall.pending_read:,} reads."
    if stall.elsewhere:
        others = "; ".join(f"{format_pes(pes)} ({where})" for where, pes in stall.elsewhere.items())
        message += f" Not there: {others}."
    absent = sorted({pe for pes in stall.elsewhere.values() for pe in pes}) or sorted(stuck - there)
    advice = (
        f"Find out what keeps {format_pes(absent)} from the call, write or release that {call} waits for."
        if absent
        else f"Every PE waits in {call}: check that what each waits for is issued, and completed, before it."
    )
    evidence = {
        "since_seconds": stall.since,
        "stuck_pes": len(stuck),
        "absent_pes": facts.source.pes - len(stuck),
        "pending_write": stall.pending_write,
        "pending_read": stall.pending_read,
    }
    finding = facts.finding("stalled", None, Cost(stall.seconds), message, advice, evidence, pes=stuck)
    related = tuple(at for (_, at), _ in ranked[1:] if at and at != site)
    # However long the job ran before, it does not end.
    yield replace(finding, severity=MAJOR, site=site, call=call, related_sites=related)


def _is_selected(facts: Facts, stall: Stall) -> bool:
    selection = facts.source.selection
    if selection.end_ns is not None and selection.end_ns / 1e9 <= stall.since:
        return False
    keys = {part.key for line in facts.lines for part in line.parts}
    pes = set(facts.source.present)
    return any(thread.pe in pes and (selection.phase is None or thread.key in keys) for thread in stall.threads)
