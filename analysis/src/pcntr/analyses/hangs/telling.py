"""A reason for a hang, and the phrases that the kinds of reasons share."""

from collections.abc import Sequence
from typing import NamedTuple

from pcntr.analyses.hangs.graph import DELIVERY, FLAG, HOLDER, MESSAGE, Wait, WaitGraph
from pcntr.analyses.hangs.groups import shown_threads
from pcntr.analyses.hangs.names import Names
from pcntr.format.standstill import Flag, Thread
from pcntr.units import ordinal

WHYS = COLLECTIVES, UNMATCHED, LOCK_HELD, FLAG_PASSED, CIRCLE = (
    "different-collectives",
    "unmatched-message",
    "lock-held",
    "flag-passed",
    "circle",
)


class Reason(NamedTuple):
    why: str | None
    """One of `WHYS`. Without one, the sentence only says where the waits end."""
    sentence: str
    advice: str
    pes: Sequence[int]
    """Those that have gone astray, or among which one has."""
    waiter: tuple[int, Thread]
    """A PE and its thread, at whose call the finding stands."""


def verb(pes: Sequence[int], one: str, several: str) -> str:
    return one if len(pes) == 1 else several


def flag_words(flag: Flag) -> str:
    which = "its flag" if flag.element is None else f"element {flag.element:,} of its flags"
    return f"{which} to be {flag.comparison} {flag.wanted}"


def tag_words(tag: int | None) -> str:
    return "any tag" if tag is None else f"tag {tag}"


class Telling:
    def __init__(self, waits: WaitGraph, names: Names) -> None:
        self.waits, self.names, self.word = waits, names, waits.scene.pe_word

    def who(self, *pes: int) -> str:
        return self.names.pes(pes)

    def group(self, pe: int, key: int) -> str:
        """A communicator, window or set, as this PE or else any other knows it."""
        known = self.waits.meetings.get(key, {})
        pe = pe if pe in known else next(iter(known), pe)
        return self.names.group(pe, known.get(pe))

    def state(self, pe: int) -> str:
        """`is in MPI_Recv at a.c:3`."""
        standstill = self.waits.standstills.get(pe)
        if standstill and (threads := shown_threads(standstill)):
            return f"is {self.names.where(pe, threads[0])}"
        if poll := self.waits.scene.words.polls.get(pe):
            return f"is {self.names.where(pe, Thread(key=poll.key, polls=True))}"
        where = self.waits.scene.words.last_seen.get(pe, "left no files")
        return f"is {where}" if where.startswith(("in ", "outside")) else f"has {where}"

    def alike(self, wait: Wait) -> list[int]:
        """The PEs that wait in the same call for the same."""
        return [
            pe
            for pe, threads in self.waits.waiting.items()
            if any(thread.key == wait.thread.key for thread in threads)
            and any(
                of.awaits == wait.awaits
                and of.thread.key == wait.thread.key
                and (of.targets is wait.targets or of.targets == wait.targets)
                for of in self.waits.of(pe)
            )
        ]

    def in_meeting(self, wait: Wait, pes: Sequence[int]) -> str:
        """`rank 0 is in its 5th collective on MPI_COMM_WORLD, MPI_Bcast at a.c:3`."""
        assert wait.need and wait.need.key
        return (
            f"{self.who(*pes)} {verb(pes, 'is in its', 'are in their')} {ordinal(wait.need.step)} collective on "
            f"{self.group(wait.pe, wait.need.key)}, {self.names.call_of(wait.pe, wait.thread)}"
        )

    def lock_taken(self, holder: int, wait: Wait) -> str:
        """` with MPI_Win_lock at a.c:3`, if that is known."""
        site = self.waits.standstills[holder].locks.get((wait.need and wait.need.key) or 0)
        return f" with {call}" if (call := self.names.call(holder, site)) else ""

    def awaited(self, wait: Wait, *targets: int) -> str:
        """`in MPI_Recv at a.c:3 for a message with tag 5 from rank 1 on MPI_COMM_WORLD`."""
        whom, need = f"any {self.word}" if wait.is_any else self.who(*targets), wait.need
        if need and wait.awaits in (MESSAGE, DELIVERY):
            on = self.group(wait.pe, need.communicator(wait.pe))
            what = (
                f"a message with {tag_words(need.tag)} from {whom} on {on}"
                if wait.awaits == MESSAGE
                else f"{whom} to receive its message with {tag_words(need.tag)} on {on}"
            )
        elif wait.awaits == HOLDER:
            what = f"the lock that {whom} took{self.lock_taken(targets[0], wait)}"
        elif wait.awaits == FLAG:
            flag = next(iter(wait.thread.flags), None)
            what = f"{flag_words(flag)} (it is {flag.value})" if flag else "a flag"
            what += (
                ""
                if wait.is_any
                else f", which {'is up to' if self.waits.scene.pes == 2 else 'is probably up to'} {whom}"
            )
        else:
            what = whom
        return f"in {self.names.call_of(wait.pe, wait.thread)} for {what}"
