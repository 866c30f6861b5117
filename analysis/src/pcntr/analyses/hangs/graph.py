"""Who waits for whom in a job that stands still, by what each PE has said of itself."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from pcntr.analyses.hangs.last_words import REACHED_FINALIZE, waiting_threads
from pcntr.analyses.hangs.messages import Backlogs, MessageRoute
from pcntr.analyses.hangs.scene import Scene
from pcntr.format.standstill import LOCK, MAYBE_STEP, RECEIVE, SEND, STEP, Meetings, Need, Thread

MEETING, MESSAGE, DELIVERY, HOLDER, EPOCH, FLAG, PROGRESS = range(7)
"""What a wait is for. A send waits for `DELIVERY`."""
_MOST_PES_WITH_WRITERS = 256


class Wait(NamedTuple):
    pe: int
    thread: Thread
    awaits: int
    targets: tuple[int, ...]
    """PEs that wait for the same share this object, so that a large job makes a small graph."""
    need: Need | None = None
    is_any: bool = False
    """Whether pcntr does not know which of the targets it waits for."""


class WaitGraph:
    def __init__(self, scene: Scene) -> None:
        self.scene, self.standstills = scene, scene.words.standstills
        self.ended = {pe for pe, where in scene.words.last_seen.items() if where == REACHED_FINALIZE}
        self.waiting = {
            pe: threads
            for pe, standstill in self.standstills.items()
            if pe not in self.ended and (threads := waiting_threads(standstill))
        }
        self.messages = Backlogs(self.standstills, self.waiting)
        self._absent: dict[tuple[int, int], tuple[int, ...]] = {}
        self._anyone: dict[int | None, tuple[int, ...]] = {}
        self._known: dict[int, list[Wait]] = {}

    def of(self, pe: int) -> list[Wait]:
        """Worked out when first asked for, since the waits of a few PEs mostly lead to the cause."""
        if pe not in self._known:
            # Another of its threads may yet do what the others wait for.
            threads = [] if pe in self.scene.words.computing else self.waiting.get(pe, [])
            self._known[pe] = [wait for thread in threads for wait in self._waits_of(pe, thread) if wait.targets]
        return self._known[pe]

    @cached_property
    def meetings(self) -> dict[int, dict[int, Meetings]]:
        """By key, and by PE."""
        meetings: dict[int, dict[int, Meetings]] = defaultdict(dict)
        for pe, standstill in self.standstills.items():
            for key, own in standstill.meetings.items():
                meetings[key][pe] = own
        return dict(meetings)

    def _in_job(self, pes: Iterable[int | None]) -> tuple[int, ...]:
        return tuple(pe for pe in pes if pe is not None and 0 <= pe < self.scene.pes)

    def _members(self, key: int) -> Sequence[int]:
        known = self.meetings.get(key, {})
        listed = next((of.members for of in known.values() if 0 < len(of.members) <= self.scene.pes), None)
        return self._in_job(listed or known)

    def steps_of(self, pe: int, key: int) -> int | None:
        """None if unknown. A counter that starts at its first use is absent until then."""
        standstill, known = self.standstills.get(pe), self.meetings.get(key, {})
        if pe in known:
            return known[pe].count
        starts_late = not known or next(iter(known.values())).held_on == "set"
        return standstill.epochs.get(key, 0) if standstill and standstill.is_whole and starts_late else None

    def _behind(self, pes: Iterable[int], key: int, step: int) -> tuple[int, ...]:
        """Those that have not taken the step, or else those of which that is unknown."""
        counts = {pe: self.steps_of(pe, key) for pe in pes}
        behind = tuple(pe for pe, count in counts.items() if count is not None and count < step)
        return behind or tuple(pe for pe, count in counts.items() if count is None)

    def absent(self, key: int, step: int) -> tuple[int, ...]:
        """From a collective, of all its members."""
        if (key, step) not in self._absent:
            counting = (pe for pe, standstill in self.standstills.items() if key in standstill.epochs)
            self._absent[key, step] = self._behind(self._members(key) or counting, key, step)
        return self._absent[key, step]

    def _step_waits(self, pe: int, thread: Thread) -> Iterator[Wait]:
        by_step: dict[tuple[int, int], list[Need]] = defaultdict(list)
        for need in thread.needs:
            if need.what in (STEP, MAYBE_STEP) and need.key:
                by_step[need.key, need.step].append(need)
        for (key, step), needs in by_step.items():
            named = self._in_job(need.peer for need in needs if need.what == STEP)
            targets = self._behind(named, key, step) if named else ()
            if not targets and any(need.peer is None for need in needs):
                targets = self.absent(key, step)
            elif not targets:
                targets = self._behind(self._in_job(need.peer for need in needs), key, step)
            if targets:
                yield Wait(pe, thread, MEETING if key in self.meetings else EPOCH, targets, needs[0])

    @cached_property
    def _locks(self) -> dict[int, tuple[int, ...]]:
        """The holders of each. A library may take a lock late, so a PE that waits under it may not have it."""
        holders = defaultdict(list)
        for pe, standstill in self.standstills.items():
            for key in standstill.locks:
                under = (thread for thread in self.waiting.get(pe, ()) if not thread.traits.opens)
                if not any(need.what == LOCK and need.key == key for thread in under for need in thread.needs):
                    holders[key].append(pe)
        return {key: tuple(pes) for key, pes in holders.items()}

    def _anyone_of(self, communicator: int | None) -> tuple[int, ...]:
        if communicator not in self._anyone:
            members = range(self.scene.pes) if communicator is None else self._members(communicator)
            self._anyone[communicator] = tuple(pe for pe in members if pe not in self.ended)
        return self._anyone[communicator]

    def _message_waits(self, pe: int, thread: Thread) -> Iterator[Wait]:
        """Of a call for several requests, only the counts tell which are not complete."""
        is_alone = len(thread.needs) == 1
        for need in thread.needs:
            if need.what == SEND and need.key and need.peer is None:
                if not self.messages.may_have_come(pe, need):
                    yield Wait(pe, thread, MESSAGE, self._anyone_of(need.communicator(pe)), need, is_any=True)
            elif need.what == SEND and need.key and (senders := self._in_job([need.peer])):
                backlog = self.messages.backlog(MessageRoute(need.communicator(pe), senders[0], pe))
                if need in backlog.unmet if backlog else is_alone or need.peer not in self.standstills:
                    yield Wait(pe, thread, MESSAGE, senders, need)

    def _delivery_waits(self, pe: int, thread: Thread) -> Iterator[Wait]:
        for need in thread.needs:
            if need.what == RECEIVE and need.key and (receivers := self._in_job([need.peer])):
                backlog = self.messages.backlog(MessageRoute(need.communicator(pe), pe, receivers[0]))
                if any(send.tag == need.tag for send in backlog.strays) if backlog else len(thread.needs) == 1:
                    yield Wait(pe, thread, DELIVERY, receivers, need)

    @cached_property
    def _writers(self) -> dict[int, set[int]]:
        """The PEs that have changed each one's memory, or may have, by an atomic."""
        writers = defaultdict(set)
        for pe in self.standstills if len(self.standstills) == self.scene.pes <= _MOST_PES_WITH_WRITERS else ():
            peers = self.scene.view(pe).peers()
            for target in peers.peer[(peers.values[0] > 0) | (peers.values[1] > 0)].tolist():
                writers[target].add(pe)
        return writers

    def _flag_wait(self, pe: int, thread: Thread) -> Wait:
        writers = {1 - pe} if self.scene.pes == 2 else self._writers.get(pe, set()) - {pe}
        if len(writers) == 1:
            return Wait(pe, thread, FLAG, self._in_job(writers))
        return Wait(pe, thread, FLAG, self._anyone_of(None), is_any=True)

    def _waits_of(self, pe: int, thread: Thread) -> list[Wait]:
        if thread.traits.flag:
            return [self._flag_wait(pe, thread)]
        waits = [*self._step_waits(pe, thread), *self._message_waits(pe, thread)]
        waits += [
            Wait(pe, thread, HOLDER, self._locks[need.key], need)
            for need in thread.needs
            if need.what == LOCK and need.key in self._locks
        ]
        # A small send is complete without its receive, and a call for any one request does not need them all.
        waits = waits or list(self._delivery_waits(pe, thread))
        waits = [wait for wait in waits if len(wait.targets) > 1 or not self.ended.issuperset(wait.targets)] or waits
        peers = dict.fromkeys(self._in_job([thread.target, *(need.peer for need in thread.needs)]))
        away = tuple(peer for peer in peers if peer not in self.waiting)
        return waits or [Wait(pe, thread, PROGRESS, away)] * bool(away)
