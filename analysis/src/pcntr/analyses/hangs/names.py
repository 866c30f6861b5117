"""Puts the PEs, calls and stacks of a hang in the author's words. It reads the sites of the few PEs that it names."""

from collections.abc import Iterable
from functools import cache

from pcntr.analyses.hangs.last_words import IN_OWN_CODE
from pcntr.analyses.hangs.scene import Scene
from pcntr.callsites.paths import Frame, Naming
from pcntr.callsites.places import Places
from pcntr.callsites.usage import UsageDigest
from pcntr.format.modules import is_binding, python_source
from pcntr.format.places import Address, SiteKey, Stack
from pcntr.format.sites import Site
from pcntr.format.standstill import Meetings, Thread
from pcntr.units import format_pes, listed

_DOINGS = {
    "file": "in file I/O",
    "sleeping": "sleeping",
    "waiting": "blocked in a system call",
    **dict.fromkeys(("computing", "kernel", "running"), "computing or spinning"),
}
_MADE = {"made": "communicator", "window": "window", "file": "file"}


def doing(thread: Thread) -> str:
    if thread.key and (thread.polls or thread.inside):
        return f"{'polling with' if thread.polls else 'in'} {thread.key.call}"
    return _DOINGS.get(thread.doing or "", IN_OWN_CODE)


class Names:
    def __init__(self, scene: Scene) -> None:
        self._scene, self._digest = scene, UsageDigest()
        self._view = cache(scene.view)
        self._modules: set[str] = set()
        self._places = Places(self._digest, scene.symbols, scene.skip_frames)

    def pes(self, pes: Iterable[int]) -> str:
        return format_pes(pes, 4, self._scene.pe_word)

    def prepare(self, stacks: Iterable[tuple[int, Stack]]) -> None:
        """Looks up the lines of these PEs' stacks together, which is much quicker than one by one."""
        addresses: set[Address] = set()
        known = len(self._modules)
        for pe, stack in stacks:
            addresses.update(stack)
            if new := {module for module, _ in stack} - self._modules:
                self._modules |= new
                self._digest.add_modules(self._view(pe))
                self._digest.python_files.update(of[0] for of in map(python_source, new) if of)
        if len(self._modules) > known:
            located, self._places = (
                self._places.locations,
                Places(self._digest, self._scene.symbols, self._scene.skip_frames),
            )
            addresses.update(located)
        if new_addresses := addresses - self._places.locations.keys():
            naming = Naming(self._places)
            self._places.locate(of for of in new_addresses if naming.is_own(of[0]) or python_source(of[0]))

    def frames(self, pe: int, stack: Stack) -> tuple[Frame, ...]:
        """The program's own, outermost first."""
        self.prepare([(pe, stack)])
        return Naming(self._places).path(stack).frames

    def line(self, pe: int, key: SiteKey, stack: Stack = ()) -> str | None:
        """Without a stack, the site's known ones stand in. They tell the line where the call comes from a binding."""
        if not key.module:
            return None
        stacks = [stack]
        if not stack:
            files = self._view(pe).files.sites
            known = (of for site in files.sites if site.key == key for of in site.stacks(files.frames.modules))
            stacks = [of[0] for of in known] or stacks
        self.prepare((pe, (*stack, key[1:])) for stack in stacks)
        names = sorted({self._places.of(key, stack).name for stack in stacks})
        if len(names) > 1 and not is_binding(key.module):
            return self._places.of(key).name
        return listed(names).replace(" and ", " or ")

    def _site(self, pe: int, id: int | None) -> Site | None:
        return next((site for site in self._view(pe).files.sites.sites if site.id == id), None) if id else None

    def site(self, pe: int, id: int | None) -> str | None:
        """The line of a site of this PE."""
        site = self._site(pe, id)
        return self.line(pe, site.key) if site else None

    def call(self, pe: int, id: int | None) -> str | None:
        """`MPI_Isend at a.c:3`."""
        site = self._site(pe, id)
        return at(site.key.call, self.line(pe, site.key)) if site else None

    def line_of(self, pe: int, thread: Thread) -> str | None:
        """Where it is. A thread that polls can have been sampled between two calls."""
        if thread.key and (thread.inside or thread.polls):
            return self.line(pe, thread.key, thread.stack if thread.stack[:1] == (thread.key[1:],) else ())
        frames = self.frames(pe, thread.stack)
        return frames[-1].site if frames else None

    def call_of(self, pe: int, thread: Thread) -> str:
        """Of a thread that is in one, or polls."""
        return at(thread.key.call if thread.key else "a call", self.line_of(pe, thread))

    def where(self, pe: int, thread: Thread) -> str:
        """`in MPI_Recv at a.c:3`, or `sleeping in solve at a.c:9`."""
        if thread.inside or thread.polls:
            return at(doing(thread), self.line_of(pe, thread))
        if frames := self.frames(pe, thread.stack):
            return f"{doing(thread)} in {frames[-1]}"
        return doing(thread) + (f", after {at(thread.key.call, self.line(pe, thread.key))}" if thread.key else "")

    def group(self, pe: int, meetings: Meetings | None) -> str:
        """What collective calls are made on."""
        kind = meetings.held_on if meetings else "made"
        if kind in ("world", "self"):
            is_mpi = any(thread.traits.mpi for thread in self._scene.words.standstills[pe].threads)
            return f"MPI_COMM_{kind.upper()}" if is_mpi else "all PEs"
        if meetings and kind == "set":
            return f"the team or active set of {self.pes(meetings.members[: self._scene.pes])}"
        noun, site = _MADE.get(kind or "", "group"), meetings and self.site(pe, meetings.site)
        return f"the {noun} made at {site}" if site else f"a {noun}"


def at(what: str, line: str | None) -> str:
    return f"{what} at {line}" if line else what
