"""A run that ended, or hangs, with PEs stuck in a call."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

import pandas as pd

from pcntr.analyses.findings.cost import Cost
from pcntr.analyses.findings.facts import Facts
from pcntr.analyses.findings.finding import MAJOR, Finding
from pcntr.analyses.findings.stalls import FINALIZE, INIT, RUN, Stall, find_stall
from pcntr.analyses.waiting.records import PLACE, seconds_at
from pcntr.callsites.names import site_names
from pcntr.format.calls import traits_of
from pcntr.format.sites import SiteKey
from pcntr.units import format_pes, format_seconds

_MOST_PLACES = 4


def find(facts: Facts) -> Iterator[Finding]:
    stall = find_stall(facts.source)
    if stall is None or not _is_selected(facts, stall):
        return
    keys = {thread.key for thread in stall.threads} | {poll.key for poll in stall.polls.values()}
    names = site_names(facts.source, {key for key in keys if key.module})
    places: dict[tuple[str, str | None], set[int]] = defaultdict(set)
    for thread in stall.threads:
        places[thread.key.call, names.get(thread.key)].add(thread.pe)
    ranked = sorted(places.items(), key=lambda item: (-len(item[1]), min(item[1])))
    (call, site), there = ranked[0]
    stuck = {thread.pe for thread in stall.threads}
    inside = [f"{format_pes(pes)} in {name}" + (f" at {at}" if at else "") for (name, at), pes in ranked[:_MOST_PLACES]]
    if len(ranked) > _MOST_PLACES:
        inside.append(f"others at {len(ranked) - _MOST_PLACES:,} more sites")
    message = f"{_opening(stall)} Stuck: {'; '.join(inside)}."
    if stall.polls:
        message += f" Only polling: {'; '.join(_pollers(stall, names)[:_MOST_PLACES])}."
    if stall.pending_write is not None and stall.pending_read is not None:
        message += f" Pending there: {stall.pending_write:,} writes and {stall.pending_read:,} reads."
    if stall.elsewhere:
        away = "; ".join(f"{format_pes(pes)} ({where})" for where, pes in stall.elsewhere.items())
        message += f" Not there: {away}."
    absent = sorted({pe for pes in stall.elsewhere.values() for pe in pes}) or sorted(stuck - there)
    advice = _advice(stall, call, absent)
    evidence = {
        "since_seconds": stall.since,
        "stuck_pes": len(stuck),
        "absent_pes": facts.source.pes - len(stuck),
        "polling_pes": len(stall.polls) or None,
        "pending_write": stall.pending_write,
        "pending_read": stall.pending_read,
    }
    cost = Cost(stall.seconds, claims=_time_in_calls(facts, stall, names).claims if stall.stage == RUN else {})
    finding = facts.finding("stalled", None, cost, message, advice, evidence, pes=stuck)
    others = [*(at for (_, at), _ in ranked), *(names.get(poll.key) for poll in stall.polls.values())]
    related = tuple(dict.fromkeys(at for at in (*others, *finding.related_sites) if at and at != site))
    if stall.stage != RUN:
        # Init and finalize stand beside the run, so their time is not within its length.
        finding = replace(finding, seconds=stall.seconds, share=stall.seconds / (stall.seconds + facts.seconds))
    # However long the job ran before, it does not end.
    yield replace(finding, severity=MAJOR, site=site, call=call, related_sites=related)


def _time_in_calls(facts: Facts, stall: Stall, names: Mapping[SiteKey, str]) -> Cost:
    """A stuck PE spent the stall in one line. Any other may have spent it polling in several."""
    rows = [(thread.pe, names.get(thread.key), thread.key.call, thread.seconds) for thread in stall.threads]
    stuck, table = pd.DataFrame(rows, columns=[*PLACE, "seconds"]), facts.table
    in_line, on_pe = (table.groupby(keys)["seconds"].transform("sum") for keys in (PLACE, "pe"))
    part = (seconds_at(stuck, table, PLACE) / in_line).where(table["pe"].isin(stuck["pe"]), stall.seconds / on_pe)
    return facts.cost_of(table, part.clip(upper=1))


def _opening(stall: Stall) -> str:
    seconds = format_seconds(stall.seconds)
    if stall.stage == INIT:
        return f"Init has not returned after {seconds}."
    what = "Finalize has not returned" if stall.stage == FINALIZE else "No counter has moved"
    what = "Nothing but polling has happened" if stall.polls else what
    return f"{what} for {seconds}, since {format_seconds(stall.since)} into the run."


def _pollers(stall: Stall, names: Mapping[SiteKey, str]) -> list[str]:
    groups: dict[str, list[int]] = defaultdict(list)
    for pe, poll in stall.polls.items():
        whom = "own memory" if poll.target == pe else f"PE {poll.target}"
        groups[f"{whom}, with {poll.key.call} at {names.get(poll.key, poll.key.address)}"].append(pe)
    return [f"{format_pes(pes)} ({what})" for what, pes in groups.items()]


def _advice(stall: Stall, call: str, absent: list[int]) -> str:
    if stall.stage == INIT:
        if absent:
            return (
                f"Find out what keeps {format_pes(absent)} from {call}: a slow start, a failed one, or code before it."
            )
        return (
            f"Every PE waits in {call}, so the runtime's start-up is slow or stuck. Check that the launcher belongs to "
            "this library and that the hosts can reach each other, and turn on the runtime's verbose output."
        )
    if stall.polls:
        remedy = "call MPI_Iprobe in the loop" if traits_of(call, "").mpi else "wait with shmem_wait_until instead"
        return (
            f"A loop that only polls may never serve other PEs' operations. If {call} needs {format_pes(stall.polls)} "
            f"to make progress, {remedy}. Otherwise check what should set the polled value before {call}."
        )
    if absent:
        return f"Find out what keeps {format_pes(absent)} from the call, write or release that {call} waits for."
    if stall.stage == FINALIZE:
        return (
            f"Look for what {call} still waits for: unfinished operations or requests, or a callback that it runs. If "
            "there is none, the runtime's own shutdown hangs; try another transport or version."
        )
    return f"Every PE waits in {call}: check that what each waits for is issued, and completed, before it."


def _is_selected(facts: Facts, stall: Stall) -> bool:
    selection = facts.source.selection
    if selection.end_ns is not None and selection.end_ns / 1e9 <= stall.since:
        return False
    keys = {part.key for line in facts.lines for part in line.parts}
    pes = set(facts.source.present)
    return any(thread.pe in pes and (selection.phase is None or thread.key in keys) for thread in stall.threads)
