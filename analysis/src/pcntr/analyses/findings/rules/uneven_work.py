"""PEs that wait for others which are still in the program's own code.

`Blame.is_large` has the thresholds. Where `--waits` recorded a pattern that has an id, that id replaces `uneven-work`.
"""

import math
from collections.abc import Iterator

from pcntr.analyses.code.samples import FILE, KERNEL, SLEEPING
from pcntr.analyses.findings import wording
from pcntr.analyses.findings.blame import Blame, blames
from pcntr.analyses.findings.culprits import activity_of, in_function
from pcntr.analyses.findings.facts import Facts
from pcntr.analyses.findings.finding import Finding
from pcntr.analyses.findings.rules.wait_for_signal import is_for_flag
from pcntr.analyses.thresholds import FRACTION
from pcntr.analyses.waiting import LATE, SIGNAL
from pcntr.units import format_pes

_BALANCE = "Give {who} less work before {where}, or move work that needs no other PE after this call."
_POST_EARLY = "Have {who} reach {where} as soon as its buffer is free. With a second buffer it can post a step early."
_SHARE_OUT = (
    "Move some of the work{place} from {who} to the others. If it cannot be divided, give them work that does not "
    "depend on it before they wait. If the work is already equal, look for a slower core or more distant memory there."
)
_SERIAL = (
    "Divide the work{place} among the PEs, or make it cheaper. If it must stay on {who}, give the others work that "
    "does not depend on it before they wait."
)
_EVEN_OUT = (
    "If the work{place} varies from step to step, even out each step or synchronize less often. If one PE needs "
    "another's result, pass it on in smaller pieces, so that both work at once."
)
_BY_ACTIVITY = {
    FILE: "Read or write less often{place}, let each PE do its own part (as with MPI-IO), or hand the file to a thread "
    "or a PE that nobody waits for.",
    SLEEPING: "Remove or shorten the sleep{place}. If it waits for something, wake it as soon as that is there.",
    KERNEL: "If {who} allocates and frees large blocks{place}, keep and reuse them: each new page costs a fault.",
}
# For the patterns of `--waits` that have ids of their own: what the PEs wait for, and the advice.
_TEXTS = {
    "late_post": ("for a target to post", _POST_EARLY),
    "early_transfer": ("for its target to post", _POST_EARLY),
    "early_wait": (
        "for an origin to complete",
        "Have {who} reach {where} sooner, or do the work that needs no incoming data before this call.",
    ),
    "late_complete": (
        "after all data was sent, for an origin to complete",
        "Move {where} up to just after the last transfer of {who}.",
    ),
    "wait_at_fence": (
        "for the last rank to arrive",
        f"{_BALANCE} With post/start/complete/wait only its neighbours would wait.",
    ),
    "early_fence": (
        "while data for them was still being issued",
        "Have {who} issue the transfers at {where} before its other work.",
    ),
    "wait_at_barrier": ("for the last PE to arrive", _BALANCE),
    "wait_at_create": ("for the last rank to arrive", f"{_BALANCE} Or create the window once, at the start."),
    "wait_at_free": ("for the last rank to arrive", f"{_BALANCE} Or keep the window until the end."),
    "late_sender": (
        "for a message that was not yet sent",
        "Have {who} reach {where} before its other work, or use MPI_Irecv and wait only when the data is needed.",
    ),
}


def find(facts: Facts) -> Iterator[Finding]:
    table = facts.table
    for blame in blames(facts, table[table["reason"].isin((LATE, SIGNAL)) & ~is_for_flag(facts)]):
        yield _recorded(facts, blame) if blame.pattern in _TEXTS else _uneven_work(facts, blame)


def _recorded(facts: Facts, blame: Blame) -> Finding:
    awaited, advice = _TEXTS[blame.pattern]
    pe, share = blame.evidence["cause_pe"], blame.evidence["cause_share"] or 0
    return facts.finding(
        blame.pattern.replace("_", "-"),
        blame.line,
        blame.cost,
        f"{blame.describe(awaited)} PE {pe} causes {share:.0%} of it, in {blame.next_call}.{in_function(blame)}",
        advice.format(who=f"PE {pe}" if share > 0.5 else "the late PEs", where=blame.next_call),
        blame.evidence,
        pes=blame.waiters,
        related=blame.related,
        cause=blame.cause,
    )


def _on_one_host(facts: Facts, blame: Blame) -> str:
    hosts = facts.waiting.timeline.hosts
    if not hosts.are_several or len(blame.causes) < 2:
        return ""
    number = int(hosts.of(blame.causes)[0])
    if blame.causes != hosts.pes_of(number):
        return ""
    return f" These are all the PEs of {hosts.names[number]}. If their work is equal to the others', that host is slow."


def _uneven_work(facts: Facts, blame: Blame) -> Finding:
    late, early = (facts.waiting.outside.reindex(pes).mean() for pes in (blame.causes, blame.waiters))
    extra, culprit, place = float(late - early), blame.culprit, wording.between(*blame.late_stretch)
    who = "each other in turn" if blame.in_turn else blame.who if blame.causes else "a PE that pcntr cannot name"
    message = blame.describe(f"for {who}") + in_function(blame)
    if culprit and culprit.frames:
        place = f" in {culprit.frames[-1].function}"
    elif place:
        message += f" That time goes to the program's own code{place}."
    # PEs that work equally long in all can still wait for each other, if they do not work at the same time.
    if (culprit and culprit.is_excess) or extra >= FRACTION * blame.by_waiter.max():
        if not (culprit and culprit.is_excess):
            message += (
                f" Outside {facts.source.api_name}, {blame.who} spend{'s' if len(blame.causes) == 1 else ''} "
                f"{wording.about_seconds(late)} and {format_pes(blame.waiters)} {wording.about_seconds(early)}."
            )
        advice = _SHARE_OUT if not (culprit and culprit.is_alone) else _SERIAL
    else:
        if math.isfinite(extra):
            message += " Over the whole run the late PEs work little or no longer than those that wait."
        advice = _EVEN_OUT
    message += _on_one_host(facts, blame)
    advice = _BY_ACTIVITY.get(activity_of(culprit), advice) if culprit else advice
    evidence = blame.evidence | {
        "extra_seconds": extra if math.isfinite(extra) else None,
        "extra_function_seconds": culprit.seconds if culprit and culprit.is_excess else None,
    }
    return facts.finding(
        "uneven-work",
        blame.line,
        blame.cost,
        message,
        advice.format(who=blame.who, place=place),
        evidence,
        pes=blame.causes,
        related=blame.related,
        cause=blame.cause,
    )
