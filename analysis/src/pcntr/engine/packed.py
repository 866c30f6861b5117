"""Rows that a digest keeps for each PE. As objects they would take ten times the memory, and long to pass on."""

import pickle
from collections.abc import Iterable, Iterator
from typing import Any, Generic, TypeVar

T = TypeVar("T")

_ROWS_IN_A_PACK = 1024


class PackedRows(Generic[T]):
    """A list that can only grow and be gone through."""

    def __init__(self) -> None:
        self._packs: list[bytes] = []
        self._loose: list[T] = []

    def append(self, row: T) -> None:
        self.extend((row,))

    def extend(self, rows: Iterable[T]) -> None:
        self._loose += rows
        if len(self._loose) >= _ROWS_IN_A_PACK:
            self._packs, self._loose = self._all_packs(), []

    def merge(self, other: "PackedRows[T]") -> None:
        self._packs, self._loose = self._all_packs() + other._all_packs(), []

    def _all_packs(self) -> list[bytes]:
        return [*self._packs, pickle.dumps(self._loose, pickle.HIGHEST_PROTOCOL)] if self._loose else self._packs

    def __getstate__(self) -> dict[str, Any]:
        return {"_packs": self._all_packs(), "_loose": []}

    def __bool__(self) -> bool:
        return bool(self._packs or self._loose)

    def __iter__(self) -> Iterator[T]:
        for pack in self._packs:
            yield from pickle.loads(pack)
        yield from self._loose
