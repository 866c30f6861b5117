"""The source lines of a run's addresses, kept in its directory so that a copy of the run has them too."""

import os
import time
from collections.abc import Iterable, Mapping
from pathlib import Path

from pcntr.callsites.addr2line import find_tool, locate
from pcntr.format.binary import Binary
from pcntr.format.recorded import recorded_addresses
from pcntr.format.symbols import FILE_NAME, Location, read_symbols, write_symbols

_SCAN_SECONDS = 3.0
_RESOLVE_SECONDS = 120.0


class Symbols:
    """Resolves addresses and remembers them. A missing binary or addr2line, or a read-only run, is never an error."""

    def __init__(self, directory: str | os.PathLike[str]) -> None:
        self._file = Path(directory, FILE_NAME)
        self.known = read_symbols(self._file)
        self._tried: dict[Binary, set[int]] = {}

    def locations(self, binary: Binary, offset: int) -> tuple[Location, ...]:
        """Innermost first, with one for each level of inlining; none if the address is not resolved."""
        return self.known.get(binary, {}).get(offset, ())

    def resolve_recorded(self, seconds: float = _RESOLVE_SECONDS) -> None:
        """Resolves the addresses in the run's files. What a huge run leaves no time for is resolved on demand."""
        if find_tool():
            self.resolve(recorded_addresses(self._file.parent, _SCAN_SECONDS), seconds)

    def is_older_than(self, path: str) -> bool:
        try:
            return self._file.stat().st_mtime_ns < os.stat(path).st_mtime_ns
        except OSError:
            return True

    def copies(self) -> dict[tuple[str, int], int]:
        """For each module and offset that repeats an earlier call's source line: that call's offset."""
        copies = {}
        for binary, places in self.known.items():
            if sum(other.path == binary.path for other in self.known) == 1:
                firsts: dict[tuple[Location, ...], int] = {}
                for offset, chain in sorted(places.items()):
                    if chain and chain[0].file and firsts.setdefault(chain, offset) != offset:
                        copies[binary.path, offset] = firsts[chain]
        return copies

    def resolve(self, wanted: Mapping[Binary, Iterable[int]], seconds: float = _RESOLVE_SECONDS) -> None:
        deadline = time.monotonic() + seconds
        added = False
        for binary, offsets in wanted.items():
            tried = self._tried.setdefault(binary, set())
            missing = sorted(set(offsets) - self.known.get(binary, {}).keys() - tried)
            tried.update(missing)
            if missing and time.monotonic() < deadline and binary.is_at_hand():
                found = locate(binary.path, missing, deadline - time.monotonic())
                if found and binary.is_at_hand():
                    self.known.setdefault(binary, {}).update(found)
                    added = True
        if added:
            self._save()

    def _save(self) -> None:
        # Another reader may have added some meanwhile, from binaries that are gone by now.
        for binary, places in read_symbols(self._file).items():
            self.known[binary] = places | self.known.get(binary, {})
        write_symbols(self._file, self.known)
