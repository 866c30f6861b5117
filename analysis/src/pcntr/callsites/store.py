"""The source lines of a run's addresses, kept in its directory so that a copy of the run has them too."""

import os
import time
from collections.abc import Iterable, Mapping
from pathlib import Path

from pcntr.callsites import addr2line
from pcntr.format.binary import Binary
from pcntr.format.recorded import recorded_addresses
from pcntr.format.symbols import Chain, Location, Resolved, read_symbols, symbols_file, write_symbols

_SCAN_SECONDS = 3.0
_RESOLVE_SECONDS = 120.0


class Symbols:
    """Resolves addresses and remembers them. A missing binary or addr2line, or a read-only run, is never an error."""

    def __init__(self, directory: str | os.PathLike[str]) -> None:
        self._directory = Path(directory)
        self.known = read_symbols(self._directory)
        self._tried: dict[Binary, set[int]] = {}

    def of(self, binary: Binary) -> Resolved:
        return self.known.get(binary) or Resolved()

    def resolve_recorded(self, seconds: float = _RESOLVE_SECONDS) -> None:
        """Resolves the addresses in the run's files. What a huge run leaves no time for is resolved on demand."""
        self.resolve(recorded_addresses(self._directory, _SCAN_SECONDS), seconds)

    def retry_losses(self) -> None:
        """Looks again for the lines that an earlier look may have missed."""
        self.resolve({binary: of.chains for binary, of in self.known.items()})

    def is_older_than(self, path: str) -> bool:
        try:
            return symbols_file(self._directory).stat().st_mtime_ns < os.stat(path).st_mtime_ns
        except OSError:
            return True

    def copies(self) -> dict[tuple[str, int], int]:
        """For each module and offset that repeats an earlier call's source line: that call's offset."""
        copies = {}
        for binary, of in self.known.items():
            if sum(other.path == binary.path for other in self.known) == 1:
                firsts: dict[Chain, int] = {}
                for offset, chain in sorted(of.chains.items()):
                    if chain and chain[0].file and firsts.setdefault(chain, offset) != offset:
                        copies[binary.path, offset] = firsts[chain]
        return copies

    def resolve(self, wanted: Mapping[Binary, Iterable[int]], seconds: float = _RESOLVE_SECONDS) -> None:
        deadline = time.monotonic() + seconds
        before = dict(self.known)
        for binary, offsets in wanted.items():
            tried, known = self._tried.setdefault(binary, set()), self.of(binary)
            missing = sorted(offset for offset in set(offsets) - tried if not known.is_final(offset))
            tried.update(missing)
            if missing and time.monotonic() < deadline and binary.is_at_hand():
                found = _locate(binary.path, missing, known, deadline)
                if found != Resolved() and binary.is_at_hand():
                    self.known[binary] = known.merged(found)
        if self.known != before:
            # Another reader may have added some meanwhile, from binaries that are gone by now.
            for binary, saved in read_symbols(self._directory).items():
                self.known[binary] = saved.merged(self.of(binary))
            write_symbols(self._directory, self.known)


def _locate(path: str, offsets: list[int], known: Resolved, deadline: float) -> Resolved:
    """Each means gets what those before it found no line for: GNU's addr2line misses some kinds of DWARF in silence."""
    from pcntr.callsites import dwarf  # Slow to import, and most readers of a run have nothing to resolve.

    found = Resolved({offset: known.chains[offset] for offset in offsets if offset in known.chains})
    for tool in addr2line.TOOLS:
        if rest := [offset for offset in offsets if not found.is_final(offset)]:
            found = found.merged(
                Resolved(addr2line.locate(tool, path, rest, deadline - time.monotonic(), found.chains))
            )
            # It ends most stacks and has no line, so it is not worth a search through a large binary.
            found.uncovered |= {offset for offset, chain in found.chains.items() if chain == (Location("_start"),)}
    functions = {
        offset: found.chains[offset][-1].function if found.chains.get(offset) else None
        for offset in offsets
        if not found.is_final(offset)
    }
    return found.merged(dwarf.locate(path, functions, deadline))
