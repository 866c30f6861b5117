"""A module as a run recorded it, and whether the file at its path is still that one."""

import bisect
import contextlib
import os
import stat
import struct
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO, NamedTuple

_SYSTEM = ("libc.so", "libc-2.", "ld-linux", "ld-2.", "libpthread", "libgomp", "libomp.", "libiomp", "libffi")
_PT_NOTE = 4
_NT_GNU_BUILD_ID = 3
_MOST_NOTE_BYTES = 1 << 16
_SHT_SYMTAB, _SHT_DYNSYM = 2, 11
_STT_FUNC, _STT_GNU_IFUNC = 2, 10


class Binary(NamedTuple):
    """An executable or library. Size and time identify it only if it has no build id, since copies differ in time."""

    path: str
    build_id: str | None
    size: int | None
    mtime_ns: int | None

    @classmethod
    def of(cls, module: Any) -> "Binary | None":
        """From an entry of `modules`; None if it has no path."""
        if not isinstance(module, dict) or not isinstance(path := module.get("path"), str):
            return None
        if isinstance(build_id := module.get("build_id"), str):
            return cls(path, build_id, None, None)
        size, mtime = module.get("size"), module.get("mtime_ns")
        return cls(path, None, size if type(size) is int else None, mtime if type(mtime) is int else None)

    def is_at_hand(self) -> bool:
        """Whether the file at `path` on this machine is the one that the job loaded."""
        try:
            status = os.stat(self.path)
            if not os.path.isabs(self.path) or not stat.S_ISREG(status.st_mode):
                return False
            if self.build_id is None:
                return (status.st_size, status.st_mtime_ns) == (self.size, self.mtime_ns)
            with open(self.path, "rb") as file:
                return read_build_id(file) == self.build_id
        except (OSError, ValueError, OverflowError, struct.error):
            return False


def is_plumbing(module: dict[str, Any]) -> bool:
    """Whether it is the runtime or the system's start-up and thread code, which is never the place of a call."""
    return module.get("runtime") is True or os.path.basename(str(module.get("path"))).startswith(_SYSTEM)


def read_build_id(file: BinaryIO) -> str | None:
    header = file.read(64)
    if len(header) < 64 or header[:4] != b"\x7fELF":
        return None
    order = ">" if header[5] == 2 else "<"
    table, segment = ("32xQ14xHH", "I4xQ16xQ8xQ") if header[4] == 2 else ("28xI10xHH", "II8xI8xI")
    first, entry_size, entries = struct.unpack_from(order + table, header)
    for number in range(entries):
        file.seek(first + number * entry_size)
        kind, start, size, alignment = struct.unpack_from(order + segment, file.read(entry_size))
        if kind == _PT_NOTE:
            file.seek(start)
            if found := _find_note(file.read(min(size, _MOST_NOTE_BYTES)), order, 8 if alignment == 8 else 4):
                return found
    return None


def _find_note(notes: bytes, order: str, alignment: int) -> str | None:
    at = 0
    while at + 12 <= len(notes):
        name_size, content_size, kind = struct.unpack_from(order + "III", notes, at)
        content = at + -(-(12 + name_size) // alignment) * alignment
        if kind == _NT_GNU_BUILD_ID and notes[at + 12 : at + 12 + name_size] == b"GNU\0":
            return notes[content : content + content_size].hex()
        at = content + -(-content_size // alignment) * alignment
    return None


def inside_functions(path: str, addresses: Iterable[int]) -> set[int]:
    """The addresses that lie between the start and the end of a function in the file's symbol tables."""
    ordered, inside = sorted(addresses), set()
    with contextlib.suppress(OSError, ValueError, OverflowError, struct.error), open(path, "rb") as file:
        for start, size in _function_symbols(file):
            inside.update(ordered[bisect.bisect_left(ordered, start) : bisect.bisect_left(ordered, start + size)])
    return inside


def _function_symbols(file: BinaryIO) -> Iterator[tuple[int, int]]:
    """The address and size of each, in a 64-bit ELF file."""
    header = file.read(64)
    order = ">" if header[5:6] == b"\2" else "<"
    first, entry_size, entries = struct.unpack_from(order + "40xQ10xHH", header)
    for number in range(entries):
        file.seek(first + number * entry_size)
        kind, start, size = struct.unpack_from(order + "4xI16xQQ", file.read(entry_size))
        if kind in (_SHT_SYMTAB, _SHT_DYNSYM):
            file.seek(start)
            for info, address, length in struct.iter_unpack(order + "4xB3xQQ", file.read(size)):
                if info & 0xF in (_STT_FUNC, _STT_GNU_IFUNC):
                    yield address, length
