"""PEs that are in different collective calls, or have left one out."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from pcntr.analyses.hangs.graph import Wait
from pcntr.analyses.hangs.names import at
from pcntr.analyses.hangs.telling import COLLECTIVES, Reason, Telling, verb
from pcntr.format.calls import plain_form
from pcntr.format.standstill import Thread
from pcntr.units import listed, ordinal

_ADVICE = (
    "All members must make the same collective calls in the same order. Look for a branch, a loop's exit or an early "
    "return before these lines that depends on a value of the PE's own."
)
_ROOT_ADVICE = "All members must name the same root. Check how each works it out, and on which communicator."


def _stuck_steps(telling: Telling) -> dict[int, dict[int, tuple[int, Thread]]]:
    """By key and by PE, the number of the collective that it waits for."""
    stuck: dict[int, dict[int, tuple[int, Thread]]] = defaultdict(dict)
    for pe, threads in telling.waits.waiting.items():
        for thread in threads:
            for need in thread.needs:
                if need.key is not None and need.key in telling.waits.meetings:
                    stuck[need.key][pe] = need.step, thread
    return stuck


def mismatches(telling: Telling) -> Iterator[Reason]:
    """Members' calls of one number differ, at or shortly before one in which a PE is stuck."""
    for key, stuck in _stuck_steps(telling).items():
        members = telling.waits.meetings[key]
        alike: dict[tuple[int, str], list[int]] = defaultdict(list)
        for pe, own in members.items():
            alike[own.count, str(own.recent)].append(pe)
        last = max(step for step, _ in stuck.values())
        steps = {members[pes[0]].count - back for pes in alike.values() for back in range(len(members[pes[0]].recent))}
        for step in sorted(step for step in steps if step <= last):
            sides: dict[tuple[str, int | None], list[int]] = defaultdict(list)
            for pes in alike.values():
                if meeting := members[pes[0]].at(step):
                    sides[plain_form(meeting.call), meeting.root] += pes
            if len(sides) > 1:
                only_roots = len({call for call, _ in sides}) == 1
                yield _mismatch(telling, key, step, list(sides.values()), stuck, only_roots)
                break


def _mismatch(
    telling: Telling,
    key: int,
    step: int,
    sides: list[list[int]],
    stuck: dict[int, tuple[int, Thread]],
    only_roots: bool,
) -> Reason:
    sides = sorted((sorted(pes) for pes in sides), key=lambda pes: (len(pes), pes))
    names, parts = telling.names, []
    are_in = [pes[0] in stuck and stuck[pes[0]][0] == step for pes in sides]
    for pes, is_in in list(zip(sides, are_in, strict=True))[:4]:
        meeting = telling.waits.meetings[key][pes[0]].at(step)
        assert meeting
        thread = stuck[pes[0]][1] if is_in else None
        is_there = thread and thread.site == meeting.site
        call = at(
            meeting.call, names.line_of(pes[0], thread) if thread and is_there else names.site(pes[0], meeting.site)
        )
        parts.append((pes, call + (f" with root {meeting.root}" if only_roots else "")))
    which = f"{ordinal(step)} collective on {telling.group(sides[0][0], key)}"
    (odd, call), *others = parts
    if all(are_in):
        rest = listed(f"{telling.who(*pes)} in {other}" for pes, other in others)
        sentence = f"{telling.who(*odd)} {verb(odd, 'is in its', 'are in their')} {which}, {call}, and {rest}"
    else:
        rest = listed(f"{other} on {telling.who(*pes)}" for pes, other in others)
        sentence = f"the {which} was {call} on {telling.who(*odd)}, but {rest}"
    pes = [pe for side in sides if len(side) == len(odd) for pe in side]
    waiter = next((pe for side in sides for pe in side if pe in stuck), min(stuck))
    advice = _ROOT_ADVICE if only_roots else _ADVICE
    return Reason(COLLECTIVES, f"{sentence}: these calls do not match.", advice, pes, (waiter, stuck[waiter][1]))


def skipped(telling: Telling, wait: Wait, absent: Sequence[int], instead: str | None = None) -> Reason:
    """The absent PEs have gone on to something that comes after the collective."""
    assert wait.need and wait.need.key
    count = telling.waits.steps_of(absent[0], wait.need.key)
    made = "" if count in (None, wait.need.step - 1) else f", having made only {count:,}"
    sentence = (
        f"{telling.in_meeting(wait, telling.alike(wait))}, which {telling.who(*absent)} {verb(absent, 'has', 'have')} "
        f"skipped{made}: {'it' if len(absent) == 1 else telling.who(absent[0])} {instead or telling.state(absent[0])}."
    )
    return Reason(COLLECTIVES, sentence, _ADVICE, absent, (wait.pe, wait.thread))


def crossed(telling: Telling, one: Wait, other: Wait) -> Reason:
    """Each collective lacks a PE that is in the other. The one that lacks fewer is taken to be the right one."""
    absent = [telling.waits.absent(of.need.key or 0, of.need.step) if of.need else () for of in (one, other)]
    odd = [pe for pes in absent if len(pes) == min(map(len, absent)) for pe in pes]
    if len(absent[0]) < len(absent[1]):
        one, other = other, one
    told = ", and ".join(telling.in_meeting(wait, telling.alike(wait)) for wait in (one, other))
    sentence = f"{told}: each of these calls needs a {telling.word} that is in the other."
    return Reason(COLLECTIVES, sentence, _ADVICE, odd, (one.pe, one.thread))


def unequal_counts(telling: Telling) -> Iterator[Reason]:
    """All have reached finalize, whose own barrier can stand in for the one that a PE left out."""
    waits = telling.waits
    for key, members in waits.meetings.items() if len(waits.ended) == waits.scene.pes else ():
        sides: dict[int, list[int]] = defaultdict(list)
        for pe, own in members.items():
            sides[own.count].append(pe)
        if len(sides) > 1:
            (count, odd), *others = sorted(sides.items(), key=lambda side: (len(side[1]), side[0]))
            most = max(members, key=lambda pe: members[pe].count)
            last = members[most].at(members[most].count)
            sentence = (
                f"{telling.who(*odd)} made {count:,} collective calls on {telling.group(odd[0], key)} before finalize, "
                f"and {listed(f'{telling.who(*pes)} made {other:,}' for other, pes in others)}"
            )
            sentence += f", the last of them {at(last.call, telling.names.site(most, last.site))}." if last else "."
            thread = next(iter(waits.standstills[most].threads), Thread())
            yield Reason(COLLECTIVES, sentence, _ADVICE, odd, (most, thread))
