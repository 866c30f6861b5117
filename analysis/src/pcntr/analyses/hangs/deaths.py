"""Whether a job has lost a PE, and which went first. pcntr handles no signal, so a crash shows only as silence."""

import signal
from typing import NamedTuple

from pcntr.analyses.hangs.last_words import LEAST_NS, Life
from pcntr.analyses.hangs.scene import Scene
from pcntr.analyses.hangs.stalls import Stall

_SHELLS_SIGNAL = 128
_CRASHES = (signal.SIGILL, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGSEGV)
_FROM_OUTSIDE = (0, 124, *range(_SHELLS_SIGNAL + 1, _SHELLS_SIGNAL + signal.NSIG))
"""Unless they are among the next, or stand for a crash. 124 is that of `timeout`."""
_EITHER = (1, signal.SIGINT, signal.SIGKILL, signal.SIGALRM, signal.SIGTERM, _SHELLS_SIGNAL + signal.SIGKILL, 255)
"""Open MPI gives the class of a rank's fatal error, and Hydra the bits of all its ranks' signals."""
_KILLING_NS = 250_000_000
"""A job that is killed from outside loses its PEs within about this time."""
_NOTICED_NS = 100_000_000
_LAUNCHERS_GRACE_NS = 3_000_000_000
"""After a PE has died, Open MPI lets the others wait for up to 2 s."""


class Death(NamedTuple):
    first: list[int]
    """The PEs that went first; none if that is unknown."""
    since: float
    """Until when all PEs are known to have lived, in seconds on the run's time line."""
    has_failed: bool
    """Whether the launcher's exit status shows that a PE has failed. If not, it may have been killed."""


def crash_signal(status: int | None) -> signal.Signals | None:
    return next((crash for crash in _CRASHES if status == _SHELLS_SIGNAL + crash), None)


def _first_gone(scene: Scene, has_failed: bool) -> list[int]:
    lives = scene.words.lives
    latest = scene.words.end_ns
    gone = {pe: life for pe, life in lives.items() if life.due_ns <= latest and pe not in scene.alive}
    if not gone:
        return []
    earliest = min(life.due_ns for life in gone.values())
    first = [pe for pe, life in gone.items() if life.written_ns < earliest or life.due_ns == earliest]
    if silent := [pe for pe in first if not lives[pe].ended_by]:
        # A write that only some PEs made can also be the instant at which the job was killed.
        is_awaited = len(silent) == 1 and any(
            life.waited_ns > _NOTICED_NS for pe, life in lives.items() if pe not in gone
        )
        return silent if has_failed or is_awaited or latest > earliest + _KILLING_NS else []
    is_orderly = scene.ending.exit_status == 0 or (len(gone) == scene.pes and latest < earliest + _KILLING_NS)
    return [] if is_orderly else first


def _explains(scene: Scene, death: Death, stall: Stall) -> bool:
    """Whether the job stands because it has lost a PE. Else someone has ended a job that hung."""
    stuck = {thread.pe for thread in stall.threads}

    def went_unasked(life: Life) -> bool:
        is_outlived = scene.words.end_ns > life.due_ns + _LAUNCHERS_GRACE_NS
        return is_outlived or life.written_ns < stall.since * 1e9 + LEAST_NS

    if death.has_failed and not stuck.issuperset(death.first or scene.words.lives):
        return True
    return any(pe not in stuck and went_unasked(scene.words.lives[pe]) for pe in death.first)


def find_death(scene: Scene, stall: Stall | None) -> Death | None:
    lives, (status, interrupted) = scene.words.lives, scene.ending
    if not lives:
        return None
    # A PE that aborts or exits chooses the status itself.
    is_telling = status is not None and not interrupted and not any(life.ended_by for life in lives.values())
    has_failed = is_telling and bool(crash_signal(status) or status not in (*_FROM_OUTSIDE, *_EITHER))
    first = _first_gone(scene, has_failed)
    if not (first or has_failed or (is_telling and status in _EITHER)):
        return None
    since_ns = min(lives[pe].written_ns for pe in first or lives)
    death = Death(first, since_ns / 1e9, has_failed)
    return death if stall is None or _explains(scene, death, stall) else None
