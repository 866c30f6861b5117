"""Lines that take much of the run, and that no other finding explains.

A line is reported if `NOTABLE_SHARE` of the run is left in it.
"""

from collections import defaultdict
from collections.abc import Iterator

from pcntr.analyses.account import NOTABLE_SHARE
from pcntr.analyses.findings import wording
from pcntr.analyses.findings.blame import Blame
from pcntr.analyses.findings.cost import Cost
from pcntr.analyses.findings.facts import Facts
from pcntr.analyses.findings.finding import Finding
from pcntr.analyses.findings.rules.network_latency import in_a_sentence
from pcntr.analyses.findings.rules.self_traffic import may_poll
from pcntr.analyses.thresholds import BATCH_BYTES, FRACTION, MANY, SEVERAL
from pcntr.analyses.waiting import LATE, NETWORK, OWN, WAITS
from pcntr.callsites.lines import Line
from pcntr.units import format_bytes, format_share, plural

_SHARE_OF_ALL_CALLS = 2 * NOTABLE_SHARE
"""If no line has a finding and yet all calls together take this share of the run, the most expensive is reported."""
_EMPTY_POLLS = (
    "Nearly all of these calls find nothing. If the loop works between them, call it once for many steps of that work. "
    "If it only waits, start the transfers sooner, or move less data."
)
"""A loop that spends most of its time in its polls may be either, so it is no `frequent-poll`."""


def find(facts: Facts) -> Iterator[Finding]:
    least, groups = NOTABLE_SHARE * facts.seconds, _sharing_their_time(facts.lines)
    # First by where time was lost, then by where it was spent: a line can wait for losses spread over many other lines.
    for time, has_finding in ((facts.time_from, facts.named), (facts.time_in, facts.mentioned)):
        left = {line: facts.unclaimed(time(*group)) for line, group in groups.items()}
        for line in sorted(left, key=lambda line: -left[line].seconds):
            if left[line].seconds >= least and left[line].is_sampled and line.key not in has_finding:
                yield finding_for(facts, groups[line], left[line])
    whole = Cost(sum(of.seconds for of in left.values()), sum(of.variance for of in left.values()))
    if not facts.named and whole.seconds >= _SHARE_OF_ALL_CALLS * facts.seconds and whole.is_sampled:
        line = max(left, key=lambda line: left[line].seconds)
        share = format_share(min(whole.seconds / facts.seconds, 1))
        more = f" It is the most expensive of many calls, which take {share} in all."
        yield finding_for(facts, groups[line], left[line], more)


def _sharing_their_time(lines: list[Line]) -> dict[Line, list[Line]]:
    """Groups the lines that reach one call of a middleware, if no stacks say how its time divides among them.

    Each group's key is its line with the most calls.
    """
    groups: dict[object, list[Line]] = defaultdict(list)
    for line in sorted(lines, key=lambda line: -line.calls):
        groups[line.parts[0].key if line.estimated and not line.has_timed_stacks else line].append(line)
    return {group[0]: group for group in groups.values()}


def finding_for(facts: Facts, lines: list[Line], cost: Cost, more: str = "") -> Finding:
    line, names = Line(part for of in lines for part in of.parts), [of.place.name for of in lines]
    rows = facts.waiting.rows
    rows = rows[rows["site"].isin(names) & (rows["call"] == line.call) & rows["pe"].isin(facts.source.present)]
    waits, seconds = Blame(facts, rows[rows["reason"].isin(WAITS)]), float(rows["seconds"].sum())
    each, size, waiting = (
        seconds / max(line.calls, 1),
        line.mean_size or 0,
        float(waits.by_waiter.sum()) / (seconds or 1),
    )
    message = (
        f"{line.call} takes {format_share(min(seconds / facts.pes / facts.seconds, 1))} of the run: "
        f"{plural(line.calls, 'call')}{f' of {format_bytes(size)} on average' if size else ''}, at "
        f"{wording.about_seconds(each)} each."
    )
    if len(lines) > 1:
        message += f" They come from {wording.listed(names)}; pcntr cannot tell how the time divides among these."
    if waiting >= FRACTION:
        message += f" {wording.about(100 * waiting).capitalize()}% of that is waiting"
        message += f", for {waits.who}." if waits.causes else "."
    elif size >= BATCH_BYTES and each and not (line.traits.nonblocking or line.traits.writes > line.traits.blocking):
        message += f" That is about {format_bytes(wording.rounded(size / each))}/s."
    message += in_a_sentence(facts, lines[0])
    if line.only_reads:
        message += " They only read: their operation is MPI_NO_OP."
    evidence = {"calls": line.calls, "seconds_per_call": each, "mean_size": size or None, "waiting_share": waiting}
    is_own = 2 * sum(part for pool, part in cost.claims.items() if pool.root_reason in (OWN, NETWORK)) >= cost.seconds
    advice = _own_advice(facts, line, size) if is_own and 2 * waiting < 1 else _waiting_advice(waits)
    return facts.finding("costly-call", lines[0], cost, message + more, advice, evidence, related=lines)


def _waiting_advice(waits: Blame) -> str:
    rows = waits.rows
    for_work = rows["seconds"][(rows["reason"] == LATE) & ~rows["follows"]].sum()
    if not waits.causes or 2 * for_work < rows["seconds"].sum():
        return ""
    if waits.in_turn:
        return "Synchronize less often or with fewer PEs, or start the exchange early and work while it goes on."
    return f"See whether {waits.who} can do less before this call, or the others more."


def _own_advice(facts: Facts, line: Line, size: float) -> str:
    traits, large = line.traits, size >= BATCH_BYTES
    repeated, many = (line.calls >= calls * len(line.pes) for calls in (SEVERAL, MANY))
    if traits.io:
        return wording.file_advice(line, many=repeated, small=not large)
    if may_poll(line) and (2 * line.remote_share < 1 or traits.peeks or line.only_reads):
        wait = "a message" if traits.mpi else "shmem_wait_until on a local flag"
        return (
            f"If this polls a flag or a lock, the time is a wait: let the other PE write sooner, and wait for {wait}. "
            "If it reads data that is on the PE itself, read it directly."
        )
    if line.only_reads:
        return (
            "Unless other PEs update this data at the same time, use a plain MPI_Get. MPI may let only one "
            "accumulate into a target at a time, so that these calls exclude each other."
        )
    if large and not traits.nonblocking:
        form = wording.nonblocking_form(line.call, facts.shmem_version) if traits.blocking else None
        form = "the non-blocking form" if traits.mpi and not traits.transfers else form
        return "Move only what is needed or has changed." + (f" With {form}, other work can go on." if form else "")
    if traits.transfers and many and not large:
        advice = "If the algorithm allows it, move more with each operation."
        return advice + " If the remote variable is static or global, try it on the symmetric heap." * (not traits.mpi)
    if traits.collective and many:
        return "Call it less often: combine several values or steps in one call, and take it out of inner loops."
    if (traits.sends or traits.receives) and many and size and not large:
        return "If several messages go to one peer in a step, send them as one."
    if traits.sets_up:
        once = "This is set-up, which counts for less in a longer run. To exclude it, use --phase or --function."
        return "Allocate once, before the loop, and reuse the memory." if repeated else once
    if (traits.requests or traits.completes) and not traits.polls and any(of.bytes for of in facts.beside(line)):
        return "Earlier transfers or messages complete here. Start them sooner and work meanwhile, or move less data."
    if traits.polls:
        return _EMPTY_POLLS if many and line.never("found") else ""
    return "Call it less often." if many else ""
