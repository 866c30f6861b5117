"""A host's file of JSON records, in which each PE keeps its latest documents."""

import re
import zlib
from array import array
from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import islice
from typing import NamedTuple

from pcntr.errors import RunError
from pcntr.format import schema
from pcntr.format.files import parse_object, read_ranges, reading
from pcntr.format.indexes import INDEXES, Stamp, stamp
from pcntr.format.repeats import parse_in_pieces, parse_with_shared_frames
from pcntr.format.values import Json

METADATA, INIT, LATEST, SITES = PARTS = ("metadata", "init", "latest", "sites")

_START = re.compile(rb'\{"crc32":"([0-9a-f]{8})","pe":(\d{1,18}),"part":"([a-z]+)","version":(\d{1,20}),"value":')
_CHECKED_FROM = 20
_PART_NUMBERS = {part.encode(): number for number, part in enumerate(PARTS)}
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


class Record(NamedTuple):
    value: Json | None
    """None if it is null, or if no version is whole."""
    is_newest: bool
    """False if a later version is there, but cut short or changed."""


def _is_whole(line: bytes, start: re.Match[bytes]) -> bool:
    return zlib.crc32(line[_CHECKED_FROM : line.rfind(b"}") + 1]) == int(start[1], 16)


class RecordFile:
    """Where each PE's slots lie. Their contents are read anew on each use, since a running PE overwrites them."""

    def __init__(self, path: str, as_of: Stamp | None) -> None:
        self.path, self.stamp = path, as_of
        slots: list[tuple[int, int, int]] = []
        pes: set[int] = set()
        self.has_text = False
        if as_of is not None:
            with reading(path, schema.MAX_SHARED_BYTES), open(path, "rb", buffering=1 << 18) as file:
                place = len(_BYTE_ORDER_MARK) if file.read(len(_BYTE_ORDER_MARK)) == _BYTE_ORDER_MARK else 0
                file.seek(place)
                while line := file.readline(schema.MAX_JSON_BYTES):
                    if (start := _START.match(line)) and (part := _PART_NUMBERS.get(start[3])) is not None:
                        pe = int(start[2])
                        if pe < schema.MAX_PES:
                            slots.append((pe * len(PARTS) + part, place, place + len(line)))
                        if pe not in pes and PARTS[part] != INIT and _is_whole(line, start):
                            pes.add(pe)
                    self.has_text = self.has_text or not line.isspace()
                    place += len(line)
        if pes and max(pes) >= schema.MAX_PES:
            raise RunError(f"{path}: PE {max(pes)} is past the limit of {schema.MAX_PES:,} PEs")
        self.pes = array("q", sorted(pes))
        """Those that have a whole record, other than one of their init."""
        slots.sort()
        self._keys, self._starts, self._ends = (array("q", [slot[field] for slot in slots]) for field in range(3))
        self.memory = 32 * len(slots) + 1024

    def in_init(self) -> list[int]:
        """The PEs whose record of a long init is in force."""
        tried = {key // len(PARTS) for key in self._keys if PARTS[key % len(PARTS)] == INIT}
        pes = sorted(tried)
        return [pe for pe, record in zip(pes, self.read(pes, INIT), strict=True) if record and record.value]

    def read(self, pes: Sequence[int], part: str) -> list[Record | None]:
        keys = [pe * len(PARTS) + PARTS.index(part) for pe in pes]
        slots = [range(bisect_left(self._keys, key), bisect_left(self._keys, key + 1)) for key in keys]
        lines = iter(read_ranges(self.path, [(self._starts[at], self._ends[at]) for own in slots for at in own]))
        parse = {METADATA: parse_in_pieces, SITES: parse_with_shared_frames}.get(part, parse_object)
        return [_in_force(list(islice(lines, len(own))), parse) if own else None for own in slots]


def _in_force(lines: list[bytes], parse: Callable[[bytes], Json | None]) -> Record:
    starts = [start for line in lines if (start := _START.match(line))]
    starts.sort(key=lambda start: -int(start[4]))
    for start in starts:
        if _is_whole(line := start.string, start):
            return Record(parse(line[start.end() : line.rfind(b"}")]), start[4] == starts[0][4])
    return Record(None, False)


def record_file(path: str) -> RecordFile:
    """A file that is missing has no records."""
    index: RecordFile | None = INDEXES.get(path)
    as_of = stamp(path)
    if index is None or index.stamp != as_of:
        INDEXES.put(path, index := RecordFile(path, as_of))
    return index


def read_records(path: str, pes: Sequence[int], part: str) -> list[Record | None]:
    """For each PE, the version that is in force; None if it has no slot for this part."""
    found = record_file(path).read(pes, part)
    # A running PE may have made its record longer since the file was scanned.
    return [
        record if record is None or record.is_newest else record_file(path).read([pe], part)[0]
        for pe, record in zip(pes, found, strict=True)
    ]


def read_record(path: str, pe: int, part: str) -> Record | None:
    return read_records(path, [pe], part)[0]
