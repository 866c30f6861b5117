"""The finding of a job that hangs, or has lost a PE. It needs few of the run's files, so `pcntr top` has it too."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from pcntr.analyses.findings.finding import MAJOR, Cause, Finding
from pcntr.analyses.hangs.deaths import Death, crash_signal
from pcntr.analyses.hangs.fate import Fate
from pcntr.analyses.hangs.groups import Group, groups_of, last_written, shown_threads
from pcntr.analyses.hangs.last_words import FINALIZE, INIT, RUN
from pcntr.analyses.hangs.names import Names, at
from pcntr.analyses.hangs.reasons import find_reason
from pcntr.analyses.hangs.scene import Scene
from pcntr.analyses.hangs.stalls import Stall
from pcntr.format.calls import traits_of
from pcntr.format.standstill import Thread
from pcntr.units import capitalized, format_pes, format_seconds, listed, reworded

HALTS = STALLED, DIED = ("stalled", "died")
_MOST_RELATED = 8


def halt_finding(fate: Fate) -> Finding:
    """A stall's share is of the whole run, with an init or finalize that has not returned."""
    scene, halt = fate
    names = Names(scene)
    groups = groups_of(scene, names)
    if isinstance(halt, Stall):
        whole = max(scene.words.end_ns / 1e9, halt.since + halt.seconds)
        finding = replace(_stalled(scene, halt, names, groups), seconds=halt.seconds, share=halt.seconds / whole)
    else:
        finding = _died(scene, halt, names)
    sites = (group.site for group in groups)
    message, advice = (reworded(text, scene.pe_word, capital=True) for text in (finding.message, finding.advice))
    return replace(
        finding,
        message=message,
        advice=advice,
        evidence={"since_seconds": halt.since, **finding.evidence},
        related_sites=tuple(dict.fromkeys(site for site in sites if site and site != finding.site))[:_MOST_RELATED],
        groups=groups,
    )


def _at_call(finding: Finding, names: Names, pe: int, thread: Thread) -> Finding:
    path = tuple(frame.function for frame in names.frames(pe, thread.stack) if frame.is_named)
    site = names.line(pe, thread.key) if thread.key and not thread.inside else names.line_of(pe, thread)
    return replace(finding, site=site, call=thread.key and thread.key.call, path=path if thread.inside else ())


def _stalled(scene: Scene, stall: Stall, names: Names, groups: Sequence[Group]) -> Finding:
    words, stuck = scene.words, sorted({thread.pe for thread in stall.threads})
    reason = find_reason(scene, names) if stall.stage != INIT else None
    pe, thread = reason.waiter if reason and reason.why else _most_common(scene, stall)
    pending = zip(*words.pending, strict=True) if stall.stage == RUN else ([None], [None])
    writes, reads = (None if None in counts else sum(filter(None, counts)) for counts in pending)
    counts = {"stuck_pes": len(stuck), "absent_pes": scene.pes - len(stuck), "polling_pes": len(words.polls) or None}
    counts |= {"pending_write": writes, "pending_read": reads}
    evidence = {name: count for name, count in counts.items() if count is not None}
    cause = None
    if reason and reason.why:
        message, advice, pes = capitalized(reason.sentence), reason.advice, reason.pes
    else:
        absent = reason.pes if reason else sorted(set(range(scene.pes)).difference(stuck))
        where = capitalized(reason.sentence) if reason else _whereabouts(groups)
        message = f"{_opening(scene, stall)} {_no_reason(scene, stall)} {where}"
        if writes or reads:
            message += f" The stuck PEs have {writes or 0:,} writes and {reads or 0:,} reads pending."
        advice, pes = (reason and reason.advice) or _advice(scene, stall, thread, absent), stuck
    if reason and len(reason.pes) == 1 and (odd := words.standstills.get(reason.pes[0])):
        cause = next(
            (Cause.at(names.frames(reason.pes[0], of.stack)) for of in shown_threads(odd) if not of.inside), None
        )
    finding = Finding(STALLED, MAJOR, message, advice, None, None, None, None, pes=tuple(sorted(pes)), cause=cause)
    finding = replace(finding, evidence={"why": reason and reason.why, **evidence})
    return _at_call(finding, names, pe, thread)


def _most_common(scene: Scene, stall: Stall) -> tuple[int, Thread]:
    """A thread at the site where most are stuck."""
    key = Counter(thread.key for thread in stall.threads).most_common(1)[0][0]
    pe = next(thread.pe for thread in stall.threads if thread.key == key)
    described = scene.words.standstills[pe].threads if pe in scene.words.standstills else []
    return pe, next((thread for thread in described if thread.key == key), Thread(key=key, inside=True))


def _opening(scene: Scene, stall: Stall) -> str:
    seconds = format_seconds(stall.seconds)
    if stall.stage == INIT:
        return f"Init has not returned after {seconds}."
    what = "Finalize has not returned" if stall.stage == FINALIZE else "No counter has moved"
    what = "Nothing but polling has happened" if scene.words.polls else what
    return f"{what} for {seconds}, since {format_seconds(stall.since)} into the run."


def _whereabouts(groups: Sequence[Group]) -> str:
    places = ((format_pes(of.pes, 4), at(of.doing, of.site)) for of in groups)
    told = (f"{pes} {place}" if place.startswith("in ") else f"{pes} ({place})" for pes, place in places)
    return f"Last seen: {listed(told)}."


def _no_reason(scene: Scene, stall: Stall) -> str:
    if stall.stage != INIT and not scene.words.standstills:
        return "The run does not say what the PEs waited for, so pcntr cannot tell why."
    return "pcntr has found no reason."


def _advice(scene: Scene, stall: Stall, thread: Thread, absent: Sequence[int]) -> str:
    call, polls = thread.key.call if thread.key else "the call", scene.words.polls
    if stall.stage == INIT:
        if absent:
            return (
                f"Find out what keeps {format_pes(absent)} from {call}: a slow start, a failed one, or code before it."
            )
        return (
            f"Every PE waits in {call}, so the runtime's start-up is slow or stuck. Check that the launcher belongs to "
            "that runtime and that the hosts can reach each other, and turn on the runtime's verbose output."
        )
    if polls:
        remedy = "call MPI_Iprobe in the loop" if traits_of(call, "").mpi else "wait with shmem_wait_until instead"
        return (
            f"A loop that only polls may never serve other PEs' operations. If {call} needs {format_pes(polls)} "
            f"to make progress, {remedy}. Otherwise check what should set the polled value before {call}."
        )
    if absent:
        return f"Find out what keeps {format_pes(absent)} from going on."
    if stall.stage == FINALIZE:
        return (
            f"Look for what {call} still waits for: unfinished operations or requests, or a callback that it runs. If "
            "there is none, the runtime's own shutdown hangs; try another transport or version."
        )
    if not scene.words.standstills:
        return "Run the job again with this release of pcntr."
    return (
        "No PE is seen to be waiting for another. Check that the counts and datatypes of these calls agree. If "
        "they do, the runtime or the network is at fault; try another transport."
    )


def _died(scene: Scene, death: Death, names: Names) -> Finding:
    finding = Finding(DIED, MAJOR, "", "", None, None, None, None, pes=tuple(death.first))
    code, crash = scene.ending.exit_status, crash_signal(scene.ending.exit_status)
    status = (
        f" The launcher's exit status was {code}{f', which stands for {crash.name}' if crash else ''}." if code else ""
    )
    advice = "Look in the job's output for an error message or a backtrace, or for a core file."
    if not death.has_failed:
        advice += " Without any, ask the batch system or dmesg whether a process ran out of memory."
    if not death.first:
        what = "A PE has crashed" if crash else "A PE has failed" + ", or the job was killed" * (not death.has_failed)
        message = f"{what}. pcntr cannot tell which went first: the job ended before any had missed a write."
        return replace(finding, message=message + status, advice=advice)
    pe, life = death.first[0], scene.words.lives[death.first[0]]
    if life.ended_by:
        how = "aborted the job" if life.ended_by == "abort" else "exited without finalize"
        message = f"{capitalized(names.pes(death.first))} {how}, {format_seconds(life.written_ns / 1e9)} into the run."
        advice = "Look in the job's output for why it did."
    else:
        span = " and ".join(format_seconds(round(ns / 1e9, 2)) for ns in (life.written_ns, life.due_ns))
        who = f"{'One of ' * (len(death.first) > 1)}{names.pes(death.first)}"
        message = f"{capitalized(who)} went first, between {span} into the run, while others went on."
    described = shown_threads(scene.words.standstills[pe]) if pe in scene.words.standstills else []
    thread = described[0] if described else last_written(scene, pe)
    whose = "Its" if len(death.first) == 1 else f"{capitalized(names.pes([pe]))}'s"
    if thread.key:
        last = f" {whose} last call, as last written, was {at(thread.key.call, names.line(pe, thread.key))}."
    else:
        last = f" {whose} last write came before any call."
    return _at_call(replace(finding, message=message + last + status, advice=advice), names, pe, thread)
