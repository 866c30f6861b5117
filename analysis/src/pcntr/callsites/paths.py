"""Stacks as their author would read them: the program's own functions, outermost first."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pcntr.callsites.lines import Line
from pcntr.callsites.places import Place, Places
from pcntr.callsites.short_names import plain_name
from pcntr.callsites.usage import ROW_VALUES
from pcntr.format.frames import Address, Stack
from pcntr.format.modules import is_system, python_source
from pcntr.format.symbols import Location

_SYSTEM_HEADER = re.compile(r"^/usr/include/|/include/c\+\+/|/lib/(gcc|clang)/")
_SYSTEM_FUNCTION = re.compile(r"(std|__gnu_cxx)::|_start$")


class Frame(NamedTuple):
    function: str
    """Its short name. In a stack without any name it is the module and offset at which the function begins."""
    place: Place

    @property
    def site(self) -> str | None:
        return self.place.name if self.place.file else None

    @property
    def is_named(self) -> bool:
        return bool(self.place.function or self.place.file)

    def __str__(self) -> str:
        return f"{self.function} at {self.site}" if self.site else self.function


class CallPath(NamedTuple):
    frames: tuple[Frame, ...] = ()
    below: Address | None = None
    """What the last of them has called, if that is a library's function, or one without a name."""

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(frame.function for frame in self.frames)


class Naming:
    def __init__(self, places: Places, starts: Mapping[Address, int] | None = None) -> None:
        """`places` must have located the addresses. `starts` has the offset at which the function of each begins."""
        self._places, self._starts = places, starts or {}
        self._known: dict[Address, tuple[Frame, ...]] = {}

    def is_own(self, module: str) -> bool:
        return module not in self._places.plumbing and not is_system(module)

    def path(self, stack: Stack) -> CallPath:
        own = [address for address in reversed(stack) if self.is_own(address[0])]
        # A thread of one of Python's libraries has only those to show.
        own = own or [address for address in reversed(stack) if python_source(address[0])]
        frames: list[Frame] = []
        last = None
        for address in own:
            for frame in self._frames_at(address):
                if frames and frame.function in ("", frames[-1].function):
                    frames[-1], last = Frame(frames[-1].function, frame.place), address
                elif frame.function:
                    frames, last = [*frames, frame], address
        if not frames and own:
            frames, last = (
                [Frame(self._unnamed(address), self._places.place(address, Location())) for address in own],
                own[-1],
            )
        under = stack[: stack.index(last)] if last else stack
        in_library = [address for address in under if not self.is_own(address[0]) and not python_source(address[0])]
        below = in_library[-1:] if not under or not self.is_own(under[0][0]) else under[:1]
        return CallPath(tuple(frames), below[0] if below else None)

    def _unnamed(self, address: Address) -> str:
        module = os.path.basename((python_source(address[0]) or address)[0])
        return f"{module}+{self._starts[address]:#x}" if address in self._starts else module

    def _frames_at(self, address: Address) -> tuple[Frame, ...]:
        if address not in self._known:
            self._known[address] = tuple(self._read_frames(address))
        return self._known[address]

    def _read_frames(self, address: Address) -> Iterator[Frame]:
        """With the functions that were inlined there. A lambda has a line and no name."""
        for location in reversed(self._places.locations.get(address, ())):
            name = location.function or ""
            name = name if python_source(address[0]) else plain_name(name) if name != "operator()" else ""
            if (
                (name or location.file)
                and not _SYSTEM_FUNCTION.match(name)
                and not _SYSTEM_HEADER.search(location.file or "")
            ):
                yield Frame(name, self._places.place(address, location))


class Caller(NamedTuple):
    frames: tuple[Frame, ...]
    calls: float
    ns: float


def callers_of(line: Line, naming: Naming) -> list[Caller]:
    """The paths that lead to a line's call, the dearest first."""
    sums: dict[tuple[Frame, ...], list[float]] = defaultdict(lambda: [0.0, 0.0])
    for part in line.parts:
        for stack in part.stacks:
            rows, own = part.usage.stacks[stack], sums[naming.path(stack or (part.key[1:],)).frames]
            for at, value in enumerate(("calls", "ns")):
                own[at] += sum(rows[ROW_VALUES.index(value) :: len(ROW_VALUES)])
    return sorted((Caller(frames, *own) for frames, own in sums.items()), key=lambda of: (-of.ns, -of.calls))
