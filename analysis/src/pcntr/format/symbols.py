"""The file in which a run keeps the source lines of its addresses."""

import contextlib
import json
import os
import secrets
from pathlib import Path
from typing import Any, NamedTuple

from pcntr.format.binary import Binary
from pcntr.format.recorded import read_json
from pcntr.format.values import text

FILE_NAME = "symbols.json"
_FORMAT = 1


class Location(NamedTuple):
    """A place in the source. What the binary does not say is None."""

    function: str | None = None
    file: str | None = None
    line: int | None = None


Known = dict[Binary, dict[int, tuple[Location, ...]]]
"""For each binary and return address: the call's line, then the lines that it was inlined into."""


def write_symbols(file: Path, known: Known) -> None:
    """Replaces the file, or leaves it as it is if the run is read-only."""
    modules = [
        binary._asdict()
        | {"addresses": {str(at): [level._asdict() for level in chain] for at, chain in sorted(places.items())}}
        for binary, places in known.items()
    ]
    temporary = file.with_name(f".{FILE_NAME}.{secrets.token_hex(4)}.tmp")
    try:
        temporary.write_text(json.dumps({"format": _FORMAT, "modules": modules}) + "\n")
        os.replace(temporary, file)
    except OSError:
        with contextlib.suppress(OSError):
            temporary.unlink()


def read_symbols(file: Path) -> Known:
    """Empty if the file is missing or damaged."""
    content = read_json(file)
    known: Known = {}
    for module in content["modules"] if isinstance(content.get("modules"), list) else ():
        if binary := Binary.of(module):
            with contextlib.suppress(AttributeError, KeyError, TypeError, ValueError):
                known[binary] = {int(at): tuple(map(_location, chain)) for at, chain in module["addresses"].items()}
    return known


def _location(level: dict[str, Any]) -> Location:
    function, file = (text(level.get(key)) for key in ("function", "file"))
    return Location(function, file, level["line"]) if file and type(level["line"]) is int else Location(function)
