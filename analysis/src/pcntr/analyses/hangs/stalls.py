"""Whether a run ended, or hangs, with a PE in one call and no PE getting any further."""

from typing import NamedTuple

from pcntr.analyses.hangs.last_words import FINALIZE, INIT, LEAST_NS, LastWordsDigest, StuckThread
from pcntr.analyses.hangs.scene import Scene

# These calls take a while in a healthy job, so one that still runs gets this many seconds for them.
_PATIENCE = {INIT: 15.0, FINALIZE: 3.0}


class Stall(NamedTuple):
    since: float
    """From when nothing got further and a PE was stuck, in seconds on the run's time line."""
    seconds: float
    threads: list[StuckThread]
    stage: str
    """`init`, `run` or `finalize`. Only a stall in the run takes up the run's own time."""


def _span(words: LastWordsDigest, stage: str, threads: list[StuckThread]) -> tuple[float, float]:
    """When the stall began, and for how many seconds it is known to have lasted."""
    if stage == INIT:
        return 0.0, max(thread.seconds for thread in threads)
    since = max(words.moved_ns / 1e9, min(thread.since for thread in threads))
    if stage == FINALIZE:
        return since, max(thread.since + thread.seconds for thread in threads) - since
    return since, min(words.stuck_until_ns, words.end_ns) / 1e9 - since


def _may_go_on(scene: Scene, stall: Stall) -> bool:
    """Whether the job still runs, and may only be waiting for something slow."""
    words, stuck = scene.words, {thread.pe for thread in stall.threads}
    slow = words.computing | {pe for pe, poll in words.polls.items() if poll.target != pe}
    # One that has missed a write may have died, which takes a few seconds to be sure of.
    slow |= {pe for pe, life in words.lives.items() if life.due_ns + LEAST_NS < words.end_ns and pe not in stuck}
    if stall.stage == FINALIZE:
        # It is usual for most PEs to wait there while one writes the results.
        slow |= words.pulses.keys() - words.polls.keys() - stuck
    if stall.seconds < _PATIENCE.get(stall.stage, 0):
        slow |= stuck
    return bool(slow) and not slow.isdisjoint(scene.alive)


def find_stall(scene: Scene) -> Stall | None:
    """The stall that the job is in by its latest files, if any."""
    # PEs wait in a later stage for those in an earlier one.
    stage = next((stage for stage, threads in scene.words.threads.items() if threads), None)
    if stage is None or (stage == FINALIZE and not scene.hangs_in_finalize):
        return None
    threads = scene.words.threads[stage]
    stall = Stall(*_span(scene.words, stage, threads), threads, stage)
    return stall if stall.seconds > LEAST_NS / 1e9 and not _may_go_on(scene, stall) else None
