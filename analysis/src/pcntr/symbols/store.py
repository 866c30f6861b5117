"""The source lines of a run's addresses, kept in its directory so that a copy of the run has them too."""

import contextlib
import json
import os
import secrets
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pcntr.symbols.addr2line import Location, find_tool, locate
from pcntr.symbols.binary import Binary
from pcntr.symbols.recorded import read_json, recorded_addresses

FILE_NAME = "symbols.json"
_FORMAT = 1
_SCAN_SECONDS = 3.0
_RESOLVE_SECONDS = 120.0

Known = dict[Binary, dict[int, tuple[Location, ...]]]


class Symbols:
    """Nothing here raises: without a binary, addr2line or the right to write, less is known or kept."""

    def __init__(self, directory: str | os.PathLike[str]) -> None:
        self._file = Path(directory, FILE_NAME)
        self.known = _read(self._file)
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
        """For each module and offset that the compiler made from a line more than once, that line's first offset."""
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
        for binary, places in _read(self._file).items():
            self.known[binary] = places | self.known.get(binary, {})
        modules = [
            binary._asdict()
            | {"addresses": {str(at): [level._asdict() for level in chain] for at, chain in sorted(places.items())}}
            for binary, places in self.known.items()
        ]
        temporary = self._file.with_name(f".{FILE_NAME}.{secrets.token_hex(4)}.tmp")
        try:
            temporary.write_text(json.dumps({"format": _FORMAT, "modules": modules}) + "\n")
            os.replace(temporary, self._file)
        except OSError:
            with contextlib.suppress(OSError):
                temporary.unlink()


def _read(file: Path) -> Known:
    content = read_json(file)
    known: Known = {}
    for module in content["modules"] if isinstance(content.get("modules"), list) else ():
        if binary := Binary.of(module):
            with contextlib.suppress(AttributeError, KeyError, TypeError, ValueError):
                known[binary] = {int(at): tuple(map(_location, chain)) for at, chain in module["addresses"].items()}
    return known


def _location(level: dict[str, Any]) -> Location:
    function, file = (_text(level.get(key)) for key in ("function", "file"))
    return Location(function, file, level["line"]) if file and type(level["line"]) is int else Location(function)


def _text(value: object) -> str | None:
    return value.encode(errors="replace").decode() if isinstance(value, str) else None
