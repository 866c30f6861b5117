"""The lines of source around a call site, if the file here is plausibly the one that was compiled."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from pcntr.callsites.lines import Charges, Line
from pcntr.callsites.short_names import plain_name
from pcntr.callsites.source import Source

_LINES_AROUND = 4
_MOST_FILE_BYTES = 1 << 22
_LONGEST_LINE = 160
# A run may come from someone else, and a page is passed on: never quote a file that is not source code.
_SOURCE_SUFFIX = re.compile(
    r"\.([ch](pp|xx|\+\+)?|cc|hh|cu|cuh|hip|inc|inl|[it]pp|tcc|f(or|pp|tn|[0-9]{2})?|rs|py)", re.I
)


class Excerpt(NamedTuple):
    first: int
    """The number of the first of `lines`."""
    lines: list[str]
    line: int
    """The number of the call's line."""
    newer: bool
    """Whether the file may have changed since the program was built."""
    file: Path
    """Its real path."""


def excerpt(source: Source, line: Line) -> Excerpt | None:
    """The file must be older than the binary that ran, or still have the call on that line."""
    place = line.place
    if not (place.file and place.line):
        return None
    try:
        file = Path(os.path.realpath(place.file))
        if not (_SOURCE_SUFFIX.fullmatch(file.suffix) and file.is_file() and file.stat().st_size <= _MOST_FILE_BYTES):
            return None
        lines = file.read_bytes().decode(errors="replace").removesuffix("\n").split("\n")
        binaries = source.derived(Charges).digest.binaries.get(place.module or "", ())
        older = any(of.is_at_hand() and file.stat().st_mtime <= os.path.getmtime(of.path) for of in binaries)
    except (OSError, ValueError):
        return None
    callee = plain_name(place.through).rpartition("::")[2].rstrip("_") if place.through else line.call
    if not 0 < place.line <= len(lines) or not (older or callee.lower() in lines[place.line - 1].lower()):
        return None
    first = max(place.line - _LINES_AROUND, 1)
    shown = [text.rstrip().expandtabs(4) for text in lines[first - 1 : place.line + _LINES_AROUND]]
    cut = [text[:_LONGEST_LINE] + "…" * (len(text) > _LONGEST_LINE) for text in shown]
    return Excerpt(first, cut, place.line, not older, file)
