"""The line of the program that a stack is charged to."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from pcntr.callsites.middleware import middleware_frames
from pcntr.callsites.patterns import FramePattern
from pcntr.callsites.short_names import python_name
from pcntr.callsites.store import Symbols
from pcntr.callsites.usage import UsageDigest
from pcntr.format.binary import Binary
from pcntr.format.frames import Address, Stack
from pcntr.format.modules import is_binding, is_system, python_source
from pcntr.format.sites import SiteKey
from pcntr.format.symbols import Chain, Location

_RUNTIME_HEADER = re.compile(r"(^|/)(p?shmem[-\w]*\.h|mpi\.h|mpicxx\.h|ompi/mpi/cxx/\w+\.h)$")

_NO_PYTHON_LINE = "(no line of Python)"
_PACKAGED = re.compile(r"/usr/(bin|lib(64|exec)?)/")
_FOR_PACKAGES = "install its package's -dbgsym on Debian or Ubuntu, or its -debuginfo on RHEL or SUSE"


@dataclass(frozen=True)
class Place:
    """The line of the program that a call is attributed to."""

    name: str
    """file:line, or module+offset without debug information."""
    module: str | None = None
    function: str | None = None
    file: str | None = None
    line: int | None = None
    through: str | None = None
    """If frames were skipped: the function that this line calls, or else that function's place."""
    made_at: str | None = None
    """If frames were skipped: the place of the call itself."""
    layer: str | None = None
    """The known middleware that this line calls, if any."""


class Places:
    def __init__(self, digest: UsageDigest, symbols: Symbols, patterns: Sequence[FramePattern]) -> None:
        self.plumbing, self._patterns, self._symbols = digest.plumbing, patterns, symbols
        # An offset means nothing without knowing which of several files at one path it came from.
        self._binaries = {path: min(found) for path, found in digest.binaries.items() if len(found) == 1}
        self._files, self._has_python = set(digest.python_files), bool(digest.python_files)
        self._short = _short_names(digest.binaries)
        self.locations: dict[Address, Chain] = {}
        self.of_calls = {(key.module, key.offset) for key, _ in digest.usage}
        """The addresses of the sites and of their callers."""
        self.of_calls.update(address for usage in digest.usage.values() for stack in usage.stacks for address in stack)
        self.locate(
            address
            for address in self.of_calls
            if not is_binding(address[0]) or not self._has_python or python_source(address[0])
        )
        self.patterns_used: set[str] = set()
        self.skipped_whole_stack = False

    def locate(self, addresses: Iterable[Address]) -> None:
        """Adds them to `locations`, as far as they lie in the program's modules."""
        wanted: dict[Binary, set[int]] = defaultdict(set)
        for module, offset in addresses:
            if source := python_source(module):
                self.locations[module, offset] = (Location(python_name(source[1]), source[0], offset),)
            elif module in self._binaries:
                wanted[self._binaries[module]].add(offset)
        self._symbols.resolve(wanted)
        for binary, offsets in wanted.items():
            self.locations |= {(binary.path, at): self._symbols.of(binary).chains.get(at, ()) for at in offsets}
        chains = [chain for binary in self._binaries.values() for chain in self._symbols.of(binary).chains.values()]
        self._files |= {level.file for chain in chains for level in chain if level.file}
        self._short = _short_names(self._files) | self._short

    def of(self, key: SiteKey, stack: Stack = ()) -> Place:
        """The innermost frame that is not skipped; if all are, the innermost outside the runtime."""
        if not key.module:
            return Place(key.address)
        if self._has_python and is_binding(key.module) and not any(python_source(module) for module, _ in stack):
            return Place(_NO_PYTHON_LINE)
        skipped: list[Place] = []
        frames = list(self._frames(stack or ((key.module, key.offset),)))
        in_layer, layer = middleware_frames([(address[0], location.function) for address, location in frames])
        for depth, (address, location) in enumerate(frames):
            place = self.place(address, location)
            matching = {pattern.text for pattern in self._patterns if pattern.matches(address[0], location)}
            if not matching and depth >= in_layer:
                if not skipped:
                    return place
                through = skipped[-1].function or skipped[-1].name
                return replace(place, through=through, made_at=skipped[0].name, layer=layer)
            self.patterns_used |= matching
            skipped.append(place)
        self.skipped_whole_stack |= bool(stack) and len(frames) > in_layer
        return skipped[0] if skipped else Place(key.address, key.module)

    def why_no_lines(self, places: Iterable[Place]) -> str:
        """Why those of `places` that have no line lack it, with the remedy."""
        tables = {
            os.path.basename(module): self._why_no_lines_in(module)
            for module in sorted({place.module for place in places if place.module and not place.file})
        }
        named = {reason: [name for name in tables if tables[name] == reason][:3] for reason in tables.values()}
        found = [reason.format(", ".join(names)) for reason, names in named.items()]
        return "; ".join(found) or "the calls came from no known binary"

    def _why_no_lines_in(self, module: str) -> str:
        if is_binding(module):
            return "the run has no lines of Python for the calls that {} passes on"
        tables = self._symbols.of(self._binaries[module]).line_tables if module in self._binaries else None
        if tables is None:
            return "{} could not be read: it is on another machine, is gone or was rebuilt"
        if tables:
            return "the debug information of {} has no lines for these calls"
        remedy = _FOR_PACKAGES if _PACKAGED.match(module) else "compile with -g, and do not strip"
        return f"there is no debug information in {{}} ({remedy})"

    def _frames(self, stack: Stack) -> Iterator[tuple[Address, Location]]:
        # Python's own libraries are the place of a call only in a thread that has nothing else.
        if python := [address for address in stack if python_source(address[0])]:
            stack = tuple(address for address in stack if not is_system(address[0])) or (python[0],)
        for address in stack:
            if address[0] not in self.plumbing:
                for location in self.locations.get(address) or (Location(),):
                    if not _RUNTIME_HEADER.search(location.file or ""):
                        yield address, location

    def place(self, address: Address, location: Location) -> Place:
        module, offset = address
        if location.file:
            binary = None if python_source(module) else module
            return Place(f"{self._short.get(location.file, location.file)}:{location.line}", binary, *location)
        return Place(f"{self._short.get(module, module)}+{offset:#x}", module, location.function)


def _short_names(paths: Iterable[str]) -> dict[str, str]:
    """Each file's name, with as many directories as tell it from its namesakes."""
    namesakes: dict[str, list[list[str]]] = defaultdict(list)
    for path in paths:
        namesakes[os.path.basename(path)].append(path.split("/"))
    names: dict[str, str] = {}
    for group in namesakes.values():
        depth = 1
        while len({tuple(parts[-depth:]) for parts in group}) < len(group):
            depth += 1
        names |= {"/".join(parts): "/".join(parts[-depth:]) for parts in group}
    return names
