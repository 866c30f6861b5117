"""Sparse tables of bounded size: when one has too many cells, neighbouring cells are joined, two by two.

The result does not depend on the order in which data arrives, and needs no bounds in advance. Idle time takes no cells,
so a short exchange in a long run keeps its detail.
"""

import numpy as np

from pcntr.analyses.counters import Ints

CURVE_POINTS = 2000
_WAITING_CELLS = 1 << 13
_HALF = 32


class Bins:
    """Columns of integers by key. The first `sums` columns are added up in a cell; the others keep their largest."""

    def __init__(self, sums: int, maxima: int = 0, most: int = CURVE_POINTS) -> None:
        self.shift = 0
        self.keys: Ints = np.empty(0, np.int64)
        self.values: Ints = np.empty((sums + maxima, 0), np.int64)
        self._sums, self._most = sums, most
        self._waiting: list[tuple[Ints, Ints]] = []
        self._waiting_cells = 0

    def _coarser(self, keys: Ints, bits: int) -> Ints:
        return keys >> bits

    def add(self, keys: Ints, values: Ints) -> None:
        self._wait(self._coarser(keys, self.shift), values)

    def merge(self, other: "Bins") -> None:
        other.compact()
        if other.shift > self.shift:
            self.compact(other.shift)
        self._wait(self._coarser(other.keys, self.shift - other.shift), other.values)

    def _wait(self, keys: Ints, values: Ints) -> None:
        self._waiting.append((keys, values))
        self._waiting_cells += len(keys)
        if self._waiting_cells > max(_WAITING_CELLS, len(self.keys)):
            self.compact()

    def compact(self, least_shift: int = 0) -> None:
        if not self._waiting and least_shift <= self.shift:
            return
        keys = np.concatenate([self.keys, *(keys for keys, _ in self._waiting)])
        values = np.concatenate([self.values, *(values for _, values in self._waiting)], axis=1)
        self._waiting, self._waiting_cells = [], 0
        bits = max(least_shift - self.shift, 0)
        cells = _distinct(self._coarser(keys, bits))
        while len(cells) > self._most:
            bits += 1
            cells = _distinct(self._coarser(cells, 1), nearly_sorted=True)
        self.shift += bits
        self.keys, self.values = cells, np.zeros((len(values), len(cells)), np.int64)
        where = np.searchsorted(cells, self._coarser(keys, bits))
        for column, (into, added) in enumerate(zip(self.values, values, strict=True)):
            (np.add if column < self._sums else np.maximum).at(into, where, added)

    def last_keys(self) -> Ints:
        """The largest key that each cell stands for."""
        return ((self.keys + 1) << self.shift) - 1


class PairBins(Bins):
    """Keyed by two numbers, which are joined into square blocks."""

    def add_pairs(self, first: int, seconds: Ints, values: Ints) -> None:
        self.add((first << _HALF) | seconds, values)

    def _coarser(self, keys: Ints, bits: int) -> Ints:
        return (keys >> (_HALF + bits) << _HALF) | ((keys & ((1 << _HALF) - 1)) >> bits) if bits else keys

    def pairs(self) -> tuple[Ints, Ints]:
        """The smallest pair that each cell stands for."""
        return self.keys >> _HALF << self.shift, (self.keys & ((1 << _HALF) - 1)) << self.shift


def _distinct(keys: Ints, nearly_sorted: bool = False) -> Ints:
    ordered = np.sort(keys, kind="stable" if nearly_sorted else None)
    return ordered[np.append(True, ordered[1:] != ordered[:-1])] if len(keys) else keys
