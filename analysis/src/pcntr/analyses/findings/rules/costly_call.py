"""Lines that take much of the run, and that no other finding explains."""

from collections import defaultdict
from collections.abc import Iterator

from pcntr.analyses.findings import wording
from pcntr.analyses.findings.cost import FEWEST_WAKEUPS, IN_CALL, NO_COST, NO_CPU, OWN, STALL, Cost
from pcntr.analyses.findings.facts import Facts
from pcntr.analyses.findings.finding import Finding
from pcntr.analyses.findings.rules.blocking_exchange import nonblocking_form
from pcntr.analyses.findings.rules.self_traffic import may_poll
from pcntr.callsites.lines import Line
from pcntr.units import format_bytes, format_pes, format_share, plural

COSTLY_SHARE = 0.1
_MUCH_IN_LIBRARY = 0.2
_LARGE_BYTES = 32 * 1024
_MANY_CALLS = 100
_SLOW_OPERATION_NS = 5000
_LONGEST_MEETING = 1e-3
"""Seconds. A call that moves little and takes longer than this is held up by something."""


def find(facts: Facts) -> Iterator[Finding]:
    least = COSTLY_SHARE * facts.seconds
    groups = _sharing_their_time([line for line in facts.lines if line.ns])
    left = {line: facts.unclaimed(sum((_cost(facts, of) for of in groups[line]), NO_COST)) for line in groups}
    ranked = sorted(left, key=lambda line: -left[line].seconds)
    for line in ranked:
        if _is_sampled(left[line], least) and (line.place.name, line.call) not in facts.named:
            yield _finding(facts, groups[line], left[line])
    # What remains of a dear line is waiting whose root is spread over other calls, or a lack of CPUs.
    for line in ranked:
        if _is_sampled(facts.time_in(line), least) and (line.place.name, line.call) not in facts.mentioned:
            yield _finding(facts, groups[line], facts.time_in(*groups[line]))
    if not facts.named and _is_sampled(sum(left.values(), NO_COST), _MUCH_IN_LIBRARY * facts.seconds):
        more = f" It is the dearest of many, which take {format_share(facts.causes.account.library_share or 0)} in all."
        yield _finding(facts, groups[ranked[0]], left[ranked[0]], more)


def _sharing_their_time(lines: list[Line]) -> dict[Line, list[Line]]:
    """Lines that reach one call in a middleware are timed together. The one with the most calls leads each group."""
    groups: dict[object, list[Line]] = defaultdict(list)
    for line in sorted(lines, key=lambda line: -line.calls):
        groups[line.parts[0].key if line.estimated else line].append(line)
    return {group[0]: group for group in groups.values()}


def _is_sampled(cost: Cost, least: float) -> bool:
    return cost.seconds >= least and cost.wakeups >= FEWEST_WAKEUPS


def _cost(facts: Facts, line: Line) -> Cost:
    """The line's own time, and the waiting in it that has its root in no other call."""
    waiting = facts.time_in(line).claims.keys()
    return facts.own_time(line) + facts.from_pools(
        pool for pool in waiting if pool.reason not in (OWN, IN_CALL, NO_CPU, STALL)
    )


def _finding(facts: Facts, lines: list[Line], cost: Cost, more: str = "") -> Finding:
    inside, line = facts.time_in(*lines), Line(part for of in lines for part in of.parts)
    names = [of.place.name for of in lines]
    each, size = inside.seconds * facts.pes / max(line.calls, 1), line.mean_size or 0
    waits = facts.causes.account.waits
    waits = waits[waits["site"].isin(names) & (waits["call"] == line.call)]
    waiting = min(float(waits["seconds"].sum()) / facts.pes / (inside.seconds or 1), 1)
    by_cause = waits.groupby("cause_pe")["seconds"].sum()
    late = by_cause.index[by_cause >= by_cause.max() / 3].tolist()
    message = (
        f"{line.call} takes {format_share(min(inside.seconds / facts.seconds, 1))} of the run: "
        f"{plural(line.calls, 'call')}{f' of {format_bytes(size)} on average' if size else ''}, at "
        f"{wording.about_seconds(each)} each."
    )
    if len(lines) > 1:
        message += f" They come from {wording.listed(names)}; pcntr cannot tell how the time divides among these."
    if size >= _LARGE_BYTES and each and (line.blocking or line.kind != "write") and "_I" not in line.call:
        message += f" That is about {format_bytes(wording.rounded(size / each))}/s."
    if waiting >= 0.25:
        message += f" {wording.about(100 * waiting).capitalize()}% of that is waiting"
        message += f", for {format_pes(late)}{' in turn' if len(late) > 1 else ''}." if late else "."
    starved = sum(part for pool, part in inside.claims.items() if pool.reason == NO_CPU)
    if 4 * starved >= inside.seconds > 0:
        message += (
            f" {wording.about_seconds(starved).capitalize()} of the call's time may come from PEs that lacked a CPU."
        )
    evidence = {"calls": line.calls, "seconds_per_call": each, "mean_size": size or None, "waiting_share": waiting}
    meets = line.kind in ("barrier", "collective", "wait") and size < _LARGE_BYTES
    if waiting >= 0.5 and late:
        advice = _IN_TURN if len(late) > 1 else _ONE_IS_LATE.format(pe=late[0])
    else:
        advice = _WAITING if meets and each >= _LONGEST_MEETING else _advice(facts, line, size)
    return facts.finding("costly-call", lines[0], cost, message + more, advice, evidence, related=lines)


_IN_TURN = (
    "No one PE is always late, so the steps vary in length. Synchronize less often or with fewer PEs, or start the "
    "exchange early and work while it goes on."
)
_ONE_IS_LATE = (
    "See whether PE {pe} has more to do before this call than the others. If the work is equal, look for a slower core "
    "or more distant memory there."
)
_WAITING = (
    "It probably waits for other PEs, or for earlier transfers. Check that each PE has a CPU of its own, and run with "
    "--waits, or for longer, to learn for whom it waits."
)
_TRANSPORT = "Compare the time per call with `pcntr calibrate`, and check which transport the library chose."


def _advice(facts: Facts, line: Line, size: float) -> str:
    many, large = line.calls >= _MANY_CALLS * len(line.pes), size >= _LARGE_BYTES
    if line.is_transfer:
        return _transfer_advice(facts, line, large=large)
    if line.kind == "request" and "Test" in line.call:
        return "If this loop only polls, call the matching wait. If it works between tests, test less often."
    if line.kind in ("request", "complete") or (line.kind in ("sync", "lock") and not many):
        return (
            "This is where earlier transfers or messages complete. Start them sooner and do other work before this "
            f"call, or move less data. {_TRANSPORT}"
        )
    if line.kind in ("collective", "message") and large:
        overlap = ", or use the non-blocking form and work meanwhile" if line.api == "mpi" else ""
        return f"The time goes to moving data. Send only what is needed or has changed{overlap}."
    if line.kind == "collective" and many:
        return "Call it less often: combine several values or steps in one call, and take it out of inner loops."
    if line.kind == "message" and many:
        return f"If several messages go to one peer in a step, send them as one. {_TRANSPORT}"
    if line.kind in ("allocate", "create", "free"):
        once = "This is set-up, which counts for less in a longer run. Leave it aside with a phase, or --function."
        return "Allocate once, before the loop, and reuse the memory." if many else once
    if line.call.startswith("MPI_File"):
        return "Read or write in fewer and larger pieces, with the collective calls, or less often."
    return f"Call it less often, or move work that does not depend on it in front of it. {_TRANSPORT}"


def _transfer_advice(facts: Facts, line: Line, *, large: bool) -> str:
    if may_poll(line) and (line.remote_share < 0.5 or line.call.endswith(("swap", "_fetch"))):
        wait = "shmem_wait_until on a local flag" if line.api == "shmem" else "a message"
        return (
            f"If this polls a flag or a lock, the time is a wait: let the other PE write sooner, and wait for {wait}. "
            "If it reads data that is on the PE itself, read it directly."
        )
    if not large and line.api == "shmem" and line.ns > _SLOW_OPERATION_NS * line.calls:
        return (
            "If the remote variable is static or global, the target may have to serve each operation: put it on the "
            f"symmetric heap. Otherwise make fewer and larger operations. {_TRANSPORT}"
        )
    if not large:
        return f"If the algorithm allows it, move more with each operation. {_TRANSPORT}"
    form = nonblocking_form(line.call, facts.shmem_version) if line.blocking else None
    overlap = f" On a network, {form} lets other work go on meanwhile." if form else ""
    return f"The time goes to moving data. Move only what is needed or has changed.{overlap}"
