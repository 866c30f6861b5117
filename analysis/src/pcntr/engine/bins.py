"""Sparse tables of bounded size: when one has too many cells, neighbouring cells are joined, two by two.

The result does not depend on the order in which data arrives, and needs no bounds in advance. Idle time takes no cells,
so a short exchange in a long run keeps its detail.
"""

import numpy as np

from pcntr.engine.counters import Ints, Mask, firsts_of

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

    def _bits_to_drop(self, cells: Ints) -> int:
        """The least that may leave few enough cells. Neighbours join once the bits in which they differ are gone."""
        return int(np.partition((cells[1:] ^ cells[:-1]).view(np.uint64), -self._most)[-self._most]).bit_length()

    def add(self, keys: Ints, values: Ints) -> None:
        self._wait(self._coarser(keys, self.shift), values)

    def add_changes(self, keys: Ints, values: Ints, wanted: Mask | bool = True) -> bool:
        """Adds the `wanted` items in which any value is not zero. Returns whether there was one."""
        keep = np.flatnonzero(wanted & values.any(axis=0))
        self.add(*((keys, values) if len(keep) == len(keys) else (keys[keep], values.take(keep, axis=1))))
        return len(keep) > 0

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
            more = self._bits_to_drop(cells)
            bits += more
            cells = _distinct(self._coarser(cells, more), nearly_sorted=True)
        self.shift += bits
        self.keys, self.values = cells, np.zeros((len(values), len(cells)), np.int64)
        where = _places(cells, self._coarser(keys, bits))
        for column, (into, added) in enumerate(zip(self.values, values, strict=True)):
            (np.add if column < self._sums else np.maximum).at(into, where, added)

    def last_keys(self) -> Ints:
        """The largest key that each cell stands for."""
        return ((self.keys + 1) << self.shift) - 1


class PairBins(Bins):
    """Keyed by two numbers, which are joined into square blocks."""

    def add_pairs(self, first: int | Ints, seconds: Ints, values: Ints) -> None:
        self.add((first << _HALF) | seconds, values)

    def _coarser(self, keys: Ints, bits: int) -> Ints:
        return (keys >> (_HALF + bits) << _HALF) | ((keys & ((1 << _HALF) - 1)) >> bits) if bits else keys

    def _bits_to_drop(self, cells: Ints) -> int:
        return 1

    def pairs(self) -> tuple[Ints, Ints]:
        """The smallest pair that each cell stands for."""
        return self.keys >> _HALF << self.shift, (self.keys & ((1 << _HALF) - 1)) << self.shift


def _is_dense(keys: Ints, least: int, most: int) -> bool:
    """Whether a table of all numbers in the keys' range is cheaper than sorting or searching."""
    return most - least < 4 * len(keys)


def _distinct(keys: Ints, nearly_sorted: bool = False) -> Ints:
    if not len(keys):
        return keys
    if _is_dense(keys, least := int(keys.min()), most := int(keys.max())):
        is_used = np.zeros(most - least + 1, bool)
        is_used[keys - least] = True
        return np.asarray(np.flatnonzero(is_used) + least)
    ordered = np.sort(keys, kind="stable" if nearly_sorted else None)
    return np.asarray(ordered[firsts_of(ordered)])


def _places(cells: Ints, keys: Ints) -> Ints:
    """The index of each key in `cells`."""
    if not len(keys) or not _is_dense(keys, least := int(cells[0]), most := int(cells[-1])):
        return np.searchsorted(cells, keys)
    places = np.empty(most - least + 1, np.int64)
    places[cells - least] = np.arange(len(cells))
    return places[keys - least]
