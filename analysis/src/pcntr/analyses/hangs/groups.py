"""Where the PEs are: those with the same stack are one group, and the smallest group comes first."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from pcntr.analyses.hangs.last_words import waiting_threads, working_threads
from pcntr.analyses.hangs.names import Names, doing
from pcntr.analyses.hangs.scene import Scene
from pcntr.format import schema
from pcntr.format.standstill import Standstill, Thread

_MOST_READ = 64


@dataclass(frozen=True)
class Group:
    """PEs that were last seen in one place."""

    pes: tuple[int, ...]
    doing: str
    """As `in MPI_Barrier`, `sleeping` or `computing or spinning`."""
    site: str | None
    stack: tuple[str, ...]
    """The program's functions with their lines, outermost first. It is empty if unknown."""


def shown_threads(standstill: Standstill) -> list[Thread]:
    """Those that wait or work, and not a pool's idle ones."""
    working = [thread._replace(polls=False) for thread in working_threads(standstill)]
    return waiting_threads(standstill) + working or standstill.threads[:1]


def last_written(scene: Scene, pe: int) -> Thread:
    """The first thread of a PE that has not described itself, by its last snapshot and sample."""
    files = scene.view(pe).files
    keys = {site.id: site.key for site in files.sites.sites}
    calls, states, code = (files.table(kind) for kind in (schema.CALLS, schema.STATES, schema.CODE))
    thread = Thread()
    for row in range(states.rows)[::-1]:
        if not states.numbers["thread"][row]:
            thread = Thread(key=keys.get(int(states.numbers["site"][row])), inside=bool(states.numbers["inside"][row]))
            break
    if calls.rows and (key := keys.get(int(calls.numbers["site"][-1]))):
        return Thread(key=key, inside=True)
    thread = thread._replace(inside=thread.inside and bool(thread.key) and not calls.rows)
    if code.rows and not thread.inside and (what := code.labels["doing"][code.codes["doing"][-1]]) != "call":
        path = files.sites.frames.path(int(code.numbers["frame"][-1]))
        return thread._replace(doing=what, stack=path.stack if path else ())
    return thread


def _places(scene: Scene) -> Iterator[tuple[int, Thread | str]]:
    words = scene.words
    stuck = defaultdict(list)
    for threads in words.threads.values():
        for thread in threads:
            stuck[thread.pe].append(Thread(key=thread.key, inside=True))
    may_read = len(words.lives.keys() - words.standstills.keys() - stuck.keys()) <= _MOST_READ
    for pe in range(scene.pes):
        life, where = words.lives.get(pe), words.last_seen.get(pe, "left no files")
        if pe in words.polls:
            yield pe, Thread(key=words.polls[pe].key, polls=True)
        elif pe in words.standstills and (shown := shown_threads(words.standstills[pe])):
            yield from ((pe, thread) for thread in shown)
        elif pe in stuck:
            yield from ((pe, thread) for thread in stuck[pe])
        elif life and not life.ended_by and may_read and (last := last_written(scene, pe)) != Thread():
            yield pe, last
        else:
            yield pe, Thread(doing="computing") if pe in words.computing else where


def groups_of(scene: Scene, names: Names) -> tuple[Group, ...]:
    alike: dict[Thread | str, list[int]] = defaultdict(list)
    for pe, place in _places(scene):
        if isinstance(place, Thread):
            inside, stack = place.inside and not place.polls, place.stack
            place = Thread(key=place.key, inside=inside, polls=place.polls, doing=place.doing, stack=stack)
        alike[place].append(pe)
    names.prepare((pes[0], place.stack) for place, pes in alike.items() if isinstance(place, Thread))
    merged: dict[tuple[str, str | None, tuple[str, ...]], tuple[Group, set[int]]] = {}
    for place, pes in sorted(alike.items(), key=lambda item: -len(item[1])):
        group = _group(names, pes[0], place) if isinstance(place, Thread) else Group((), place, None, ())
        likeness = group.doing, group.site, group.stack
        if isinstance(place, Thread) and group.stack and not place.inside:
            # PEs that spin in one loop are caught at any of its lines.
            likeness = (
                group.doing,
                group.site if place.polls else names.frames(pes[0], place.stack)[-1].function,
                group.stack[:-1],
            )
        merged.setdefault(likeness, (group, set()))[1].update(pes)
    for likeness, (group, _) in list(merged.items()):
        # A PE whose stack is unknown belongs with the others at its call, if those are all alike.
        others = [of for of in merged.values() if of[0].stack and (of[0].doing, of[0].site) == likeness[:2]]
        if not group.stack and group.site and len(others) == 1:
            others[0][1].update(merged.pop(likeness)[1])
    groups = (Group(tuple(sorted(pes)), of.doing, of.site, of.stack) for of, pes in merged.values())
    return tuple(sorted(groups, key=lambda group: (len(group.pes), group.doing.startswith("in "), group.pes)))


def _group(names: Names, pe: int, thread: Thread) -> Group:
    stack = tuple(map(str, names.frames(pe, thread.stack)))
    if thread.inside or thread.polls or stack:
        return Group((), doing(thread), names.line_of(pe, thread), stack)
    return Group((), names.where(pe, thread), None, ())
