"""Keeps the indexes of shared files, so that a process scans each file once however many PEs it holds."""

import os
from typing import Any, Protocol

_MOST_BYTES = 64 << 20

Stamp = tuple[int, int, int, int]


def stamp(path: str | None) -> Stamp | None:
    """Changes when the file does."""
    try:
        status = os.stat(path or "")
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class Index(Protocol):
    """It never changes once it is made, so threads can share it."""

    @property
    def memory(self) -> int: ...


class _Indexes:
    def __init__(self) -> None:
        self._by_path: dict[str, Index] = {}
        self._memory = 0

    def get(self, path: str) -> Any:
        return self._by_path.get(path)

    def put(self, path: str, index: Index) -> None:
        if earlier := self._by_path.pop(path, None):
            self._memory -= earlier.memory
        if self._memory > _MOST_BYTES:
            self._by_path, self._memory = {}, 0
        self._by_path[path] = index
        self._memory += index.memory


INDEXES = _Indexes()
