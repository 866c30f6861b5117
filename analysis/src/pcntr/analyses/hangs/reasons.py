"""Finds why a job hangs: in one PE's own state, or else where the waits end."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from pcntr.analyses.hangs import collectives
from pcntr.analyses.hangs.graph import DELIVERY, FLAG, HOLDER, MEETING, MESSAGE, Wait, WaitGraph
from pcntr.analyses.hangs.knots import Hop, circle_from, knots
from pcntr.analyses.hangs.messages import MessageRoute
from pcntr.analyses.hangs.names import Names
from pcntr.analyses.hangs.scene import Scene
from pcntr.analyses.hangs.telling import CIRCLE, FLAG_PASSED, LOCK_HELD, Reason, Telling, flag_words, verb
from pcntr.analyses.hangs.unpaired import unpaired, without_partner
from pcntr.format.standstill import RECEIVE, Flag

_MOST_LINKS_TOLD = 4
_MOST_IDLE = 16
_CIRCLE_ADVICE = {
    frozenset({HOLDER}): "Take the locks in the same order on all PEs.",
    frozenset({DELIVERY}): (
        "A blocking send may wait for its receive. Post the receives first with MPI_Irecv, or use MPI_Sendrecv."
    ),
    frozenset({MESSAGE}): "Each sends only after it has received. Send first with MPI_Isend, or use MPI_Sendrecv.",
    frozenset({MEETING}): "Make the collective calls of overlapping groups in the same order on all PEs.",
    frozenset({FLAG}): "Set the neighbour's flag before waiting for one's own, and check that no write is left out.",
}
_ANY_CIRCLE = "One of them must do its part before it waits. Check the order of these calls, and that none is left out."


def _has_passed(flag: Flag) -> bool:
    """A flag comes from the value that was last wanted of it, and at first from 0."""
    start = 0 if flag.before in (None, flag.wanted) else flag.before or 0
    return flag.comparison == "==" and (start < flag.wanted < flag.value or start > flag.wanted > flag.value)


def _passed_flags(telling: Telling) -> Iterator[Reason]:
    passed = [
        (pe, thread, flag)
        for pe, threads in telling.waits.waiting.items()
        for thread in threads
        for flag in filter(_has_passed, thread.flags)
    ]
    for pe, thread, flag in passed[:1]:
        pes = sorted({of[0] for of in passed})
        sentence = (
            f"{telling.who(pe)} waits in {telling.names.call_of(pe, thread)} for {flag_words(flag)}, but it is already "
            f"{flag.value}, beyond that value"
        )
        sentence += f"; so is that of {telling.who(*pes[1:])}." if pes[1:] else "."
        advice = (
            f"Wait with SHMEM_CMP_{'GE' if flag.value > flag.wanted else 'LE'}. If the writer must not run ahead, as "
            "when it reuses a buffer, let it wait for a flag that says that this PE is ready."
        )
        yield Reason(FLAG_PASSED, sentence, advice, pes, (pe, thread))


def _lock_held(telling: Telling, wait: Wait, holder: int) -> Reason:
    taken, call = telling.lock_taken(holder, wait), telling.names.call_of(wait.pe, wait.thread)
    if waiters := [pe for pe in telling.alike(wait) if pe != holder] if wait.pe != holder else []:
        rest = f"{telling.state(holder)}; {telling.who(*waiters)} {verb(waiters, 'waits', 'wait')} for it in {call}"
    else:
        rest = f"waits for it again in {call}"
    sentence = f"{telling.who(holder)} still holds the lock that it took{taken}, and {rest}."
    advice = "Release the lock on every path from that line, early returns included, and before waiting for other PEs."
    return Reason(LOCK_HELD, sentence, advice, [holder], (wait.pe, wait.thread))


def _chain(telling: Telling, links: Sequence[Hop]) -> str:
    told = links if len(links) <= _MOST_LINKS_TOLD else links[: _MOST_LINKS_TOLD - 1]
    parts = [f"{telling.who(wait.pe)} waits {telling.awaited(wait, target)}" for wait, target in told]
    if rest := [link.wait.pe for link in links[len(told) :]]:
        parts.append(f"and so on through {telling.who(*rest)}, back to {telling.who(links[0].wait.pe)}")
    return "; ".join(parts)


def _circle(telling: Telling, links: Sequence[Hop]) -> Reason:
    first = min(range(len(links)), key=lambda at: links[at].wait.pe)
    links = [*links[first:], *links[:first]]
    who = f"{len(links):,} {telling.word}s wait for each other in a circle" if links[1:] else "One waits for itself"
    advice = _CIRCLE_ADVICE.get(frozenset(link.wait.awaits for link in links), _ANY_CIRCLE)
    waiter = links[0].wait
    pes = sorted(link.wait.pe for link in links)
    return Reason(CIRCLE, f"{who}: {_chain(telling, links)}.", advice, pes, (waiter.pe, waiter.thread))


def _meeting_and_message(telling: Telling, meeting: Wait, message: Wait, partner: int) -> Reason | None:
    """What became of the absent PE's own messages shows whether it is ahead of the others, or behind them."""
    messages, pe = telling.waits.messages, message.pe
    if message.awaits != MESSAGE or message.is_any:
        return None
    if any(
        of.route.receiver not in meeting.targets and messages.is_usual(of.route, None)
        for of in messages.strays_from(pe)
    ):
        return collectives.skipped(telling, meeting, [pe], f"waits {telling.awaited(message, partner)}")
    sends = [need for need in message.thread.needs if need.what == RECEIVE and need.peer is not None]
    backlogs = [messages.backlog(MessageRoute(need.communicator(pe), pe, need.peer or 0)) for need in sends]
    if sends and all(of and not of.strays and not of.may_match for of in backlogs):
        return without_partner(telling, message, [partner])
    return None


def _unknown_writer(telling: Telling, wait: Wait) -> Reason:
    others = f"every other {telling.word} waits too, or has reached finalize"
    sentence = f"{telling.who(wait.pe)} waits {telling.awaited(wait, *wait.targets)}, and {others}."
    advice = "Find the write that should set this flag, and check that it is reached, and is aimed at this PE."
    return Reason(None, sentence, advice, [wait.pe], (wait.pe, wait.thread))


def _in_knot(telling: Telling, pes: set[int]) -> Reason:
    every = telling.waits
    waits = sorted((wait for pe in pes for wait in every.of(pe)), key=lambda of: (len(of.targets), of.pe))
    kinds = {wait.awaits for wait in waits}
    if locks := [wait for wait in waits if wait.awaits == HOLDER]:
        links = circle_from(locks[0], every)
        if sum(link.wait.awaits == HOLDER for link in links) > 1:
            return _circle(telling, links)
        return _lock_held(telling, locks[0], links[0].target)
    if reason := unpaired(telling, waits, is_circle=kinds <= {MESSAGE, DELIVERY}):
        return reason
    if FLAG in kinds and (len(kinds) > 1 or any(wait.is_any for wait in waits)):
        return _unknown_writer(telling, next(wait for wait in waits if wait.awaits == FLAG))
    if not (links := circle_from(waits[0], every)):
        return without_partner(telling, waits[0], [])
    if len(links) == 2:
        one, other = sorted(links, key=lambda link: link.wait.awaits)
        if one.wait.awaits == other.wait.awaits == MEETING:
            return collectives.crossed(telling, one.wait, other.wait)
        if one.wait.awaits == MEETING and (reason := _meeting_and_message(telling, one.wait, other.wait, other.target)):
            return reason
    return _circle(telling, links)


def _for_idle_pe(telling: Telling, pe: int, waits: list[Wait], idle: set[int]) -> Reason:
    """The PE waits for nobody. If it has reached finalize, it will never do its part."""
    by_kind = {wait.awaits: wait for wait in reversed(waits)}
    if HOLDER in by_kind:
        return _lock_held(telling, by_kind[HOLDER], pe)
    if pe in telling.waits.ended:
        if reason := unpaired(telling, waits, is_circle=False):
            return reason
        if meeting := by_kind.get(MEETING):
            # The PE that waits may be the one astray, in a call that the ended ones were never meant to make.
            others = (wait for of in meeting.targets for wait in telling.waits.of(of) if wait.awaits == MEETING)
            if other := next((wait for wait in others if wait.targets == (meeting.pe,)), None):
                return collectives.crossed(telling, meeting, other)
            return collectives.skipped(telling, meeting, [of for of in meeting.targets if of in telling.waits.ended])
        if message := by_kind.get(MESSAGE) or by_kind.get(DELIVERY):
            return without_partner(telling, message, [pe])
    wait = next((wait for wait in waits if not wait.is_any), waits[0])
    waiters, absent = telling.alike(wait), [of for of in wait.targets if of in idle]
    sentence = (
        f"{telling.who(*waiters)} {verb(waiters, 'waits', 'wait')} {telling.awaited(wait, *absent)}, and "
        f"{telling.who(pe)} {telling.state(pe)}."
    )
    return Reason(None, sentence, "", absent, (wait.pe, wait.thread))


def _where_waits_end(telling: Telling) -> Iterator[Reason]:
    every, ended, idle = telling.waits, telling.waits.ended, set()
    for pes in knots(every):
        if any(map(every.of, pes)):
            yield _in_knot(telling, pes)
        else:
            idle |= pes
    awaited: dict[int, list[Wait]] = defaultdict(list)
    seen = set()
    for wait in (wait for pe in every.waiting for wait in every.of(pe)):
        if id(wait.targets) not in seen:
            seen.add(id(wait.targets))
            for pe in idle.intersection(wait.targets):
                awaited[pe].append(wait)
    for pe in sorted(awaited, key=lambda pe: (pe not in ended, pe))[:_MOST_IDLE]:
        yield _for_idle_pe(telling, pe, awaited[pe], idle)


def find_reason(scene: Scene, names: Names) -> Reason | None:
    """None if no PE is known to wait for another."""
    telling, without_why = Telling(WaitGraph(scene), names), None
    for finder in (collectives.mismatches, _passed_flags, _where_waits_end, collectives.unequal_counts):
        for reason in finder(telling):
            if reason.why:
                return reason
            without_why = without_why or reason
    return without_why
