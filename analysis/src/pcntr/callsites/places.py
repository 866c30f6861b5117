"""The line of the program that a stack is charged to."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from pcntr.callsites.middleware import middleware_frames
from pcntr.callsites.patterns import FramePattern
from pcntr.callsites.store import Symbols
from pcntr.callsites.usage import Address, UsageDigest
from pcntr.format.binary import Binary
from pcntr.format.sites import SiteKey, Stack
from pcntr.format.symbols import Location

_RUNTIME_HEADER = re.compile(r"(^|/)(p?shmem[-\w]*\.h|mpi\.h|mpicxx\.h|ompi/mpi/cxx/\w+\.h)$")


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
        self._plumbing, self._patterns = digest.plumbing, patterns
        # An offset means nothing without knowing which of several files at one path it came from.
        binaries = {path: min(found) for path, found in digest.binaries.items() if len(found) == 1}
        addresses = {(key.module, key.offset) for key, _ in digest.usage}
        addresses.update(address for usage in digest.usage.values() for stack in usage.stacks for address in stack)
        wanted: dict[Binary, set[int]] = defaultdict(set)
        for path, offset in addresses:
            if path in binaries:
                wanted[binaries[path]].add(offset)
        symbols.resolve(wanted)
        self._resolved = resolved = {path: symbols.of(binary) for path, binary in binaries.items()}
        self.locations = {
            (path, offset): resolved[path].chains.get(offset, ()) for path, offset in addresses if path in binaries
        }
        chains = [chain for of in resolved.values() for chain in of.chains.values()]
        self._short = _short_names({level.file for chain in chains for level in chain if level.file})
        self._short |= _short_names(digest.binaries)
        self.patterns_used: set[str] = set()
        self.skipped_whole_stack = False

    def of(self, key: SiteKey, stack: Stack = ()) -> Place:
        """The innermost frame that is not skipped; if all are, the innermost outside the runtime."""
        if not key.module:
            return Place(key.address)
        skipped: list[Place] = []
        frames = list(self._frames(stack or ((key.module, key.offset),)))
        in_layer, layer = middleware_frames([(address[0], location.function) for address, location in frames])
        for depth, (address, location) in enumerate(frames):
            place = self._place(address, location)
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
            os.path.basename(module): self._resolved[module].line_tables if module in self._resolved else None
            for module in sorted({place.module for place in places if place.module and not place.file})
        }
        reasons = {
            False: "there is no debug information in {} (compile with -g, and do not strip)",
            True: "the debug information of {} has no lines for these calls",
            None: "{} could not be read: it is on another machine, is gone or was rebuilt",
        }
        named = {state: ", ".join([name for name in tables if tables[name] is state][:3]) for state in reasons}
        found = [reason.format(named[state]) for state, reason in reasons.items() if named[state]]
        return "; ".join(found) or "the calls came from no known binary"

    def _frames(self, stack: Stack) -> Iterator[tuple[Address, Location]]:
        for address in stack:
            if address[0] not in self._plumbing:
                for location in self.locations.get(address) or (Location(),):
                    if not _RUNTIME_HEADER.search(location.file or ""):
                        yield address, location

    def _place(self, address: Address, location: Location) -> Place:
        module, offset = address
        if location.file:
            return Place(f"{self._short[location.file]}:{location.line}", module, *location)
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
