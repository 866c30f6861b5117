"""A module as a run recorded it, and whether the file at its path is still that one."""

import bisect
import contextlib
import os
import stat
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

_PLUMBING = ("libc.so", "libc-2.", "ld-linux", "ld-2.", "libpthread", "libgomp", "libomp.", "libiomp", "libffi")
_FUNCTION_TYPES = ("STT_FUNC", "STT_LOOS")
"""The second is pyelftools' name for a function that the loader chooses."""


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
        except (OSError, ValueError):
            return False
        return read_build_id(self.path) == self.build_id


def is_plumbing(module: dict[str, Any]) -> bool:
    """Whether it is the runtime or the system's start-up and thread code, which is never the place of a call."""
    return module.get("runtime") is True or os.path.basename(str(module.get("path"))).startswith(_PLUMBING)


def _opened(path: str) -> Any:
    from elftools.elf.elffile import ELFFile  # Slow to import, and a command that only starts a job needs none.

    return ELFFile.load_from_path(path)


def read_build_id(path: str) -> str | None:
    # pyelftools raises all kinds of errors on what it cannot parse.
    with contextlib.suppress(Exception), _opened(path) as elf:
        notes = (note for segment in elf.iter_segments("PT_NOTE") for note in segment.iter_notes())
        return next(str(note["n_desc"]) for note in notes if note["n_type"] == "NT_GNU_BUILD_ID")
    return None


def inside_functions(path: str, addresses: Iterable[int]) -> set[int]:
    """The addresses that lie between the start and the end of a function in the file's symbol tables."""
    ordered, inside = sorted(addresses), set()
    with contextlib.suppress(Exception), _opened(path) as elf:
        for start, size in _function_symbols(elf) if ordered else ():
            inside.update(ordered[bisect.bisect_left(ordered, start) : bisect.bisect_left(ordered, start + size)])
            if len(inside) == len(ordered):
                break
    return inside


def _function_symbols(elf: Any) -> Iterator[tuple[int, int]]:
    """The address and size of each. The full table, where there is one, has the exported ones too."""
    tables = [*elf.iter_sections("SHT_SYMTAB"), *elf.iter_sections("SHT_DYNSYM")]
    for symbol in tables[0].iter_symbols():
        if symbol["st_info"]["type"] in _FUNCTION_TYPES:
            yield symbol["st_value"], symbol["st_size"]
