"""Call sites as the user knows them: a call on a line, however many addresses and stacks lead to it."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pcntr.analyses.site_places import Place, Places
from pcntr.analyses.site_usage import ROW_VALUES, Usage, UsageDigest
from pcntr.analyses.source import Source
from pcntr.reader.sites import SiteKey

Floats = NDArray[np.float64]

NEARLY_ALL = 0.9


@dataclass(frozen=True)
class Part:
    """The share of one return address, in one phase, that is charged to one place."""

    key: SiteKey
    phase: str
    place: Place
    usage: Usage
    rows: Floats
    calls: int
    bytes: int
    ns: int

    @property
    def share(self) -> float:
        return self.calls / self.usage.calls if self.usage.calls else 1.0


class Line:
    def __init__(self, parts: Iterable[Part]) -> None:
        self.parts = sorted(parts, key=lambda part: (-part.calls, part.key, part.phase))
        first = self.parts[0]
        self.place, self.call = first.place, first.key.call
        self.kind, self.atomic, self.blocking = first.usage.kind, first.usage.atomic, first.usage.blocking
        self.calls = sum(part.calls for part in self.parts)
        self.bytes = sum(part.bytes for part in self.parts)
        self.ns = sum(part.ns for part in self.parts)

    @property
    def is_transfer(self) -> bool:
        return self.kind in ("write", "read")

    @property
    def api(self) -> str:
        return "mpi" if self.call.startswith("MPI") else "shmem"

    @property
    def phases(self) -> set[str]:
        return {part.phase for part in self.parts}

    @property
    def estimated(self) -> bool:
        """Whether it shares an address with other lines, so that its figures are split by sampled stacks."""
        return any(part.share < 1 for part in self.parts)

    def only(self, wanted: Callable[[Part], bool]) -> "Line | None":
        parts = list(filter(wanted, self.parts))
        return Line(parts) if parts else None

    def tally(self, name: str) -> float | None:
        """One of `site_usage.TALLIES`."""
        if not all(name in part.usage.tallies for part in self.parts):
            return None
        return sum(part.usage.tallies[name] * part.share for part in self.parts)

    def never(self, name: str) -> bool:
        """Whether a tally is known, and holds for hardly any operation."""
        tally = self.tally(name)
        return tally is not None and tally <= (1 - NEARLY_ALL) * self.calls

    @property
    def remote_share(self) -> float:
        """Of the operations, those aimed at other PEs."""
        # The sampled counts trail `calls`; the sizes come from the same samples.
        sampled = sum(self.sizes.values()) or self.calls
        return max(1 - (self.tally("self_calls") or 0) / sampled, 0.0) if sampled else 0.0

    @property
    def surely_remote(self) -> int:
        """The operations aimed at other PEs, even if it made all of a shared address's calls to the PE itself."""
        return sum(max(part.calls - part.usage.tallies.get("self_calls", 0), 0) for part in self.parts)

    @cached_property
    def sizes(self) -> dict[int, float]:
        sizes: dict[int, float] = defaultdict(float)
        for part in self.parts:
            for size, calls in part.usage.sizes.items():
                sizes[size] += calls * part.share
        return dict(sorted(sizes.items()))

    @cached_property
    def _rows(self) -> Floats:
        return np.concatenate([part.rows for part in self.parts])

    @cached_property
    def pes(self) -> NDArray[np.int64]:
        return np.unique(self._rows[:, 0].astype(np.int64))

    def total(self, value: str) -> float:
        """One of `site_usage.ROW_VALUES`, summed over PEs."""
        return float(self._rows[:, ROW_VALUES.index(value)].sum())

    def per_pe(self, value: str) -> Floats:
        """The same for each of `pes`."""
        places = np.searchsorted(self.pes, self._rows[:, 0])
        return np.asarray(np.bincount(places, self._rows[:, ROW_VALUES.index(value)]), np.float64)


class Charges:
    """All that a selection did, charged to places. Get it with `source.derived(Charges)`."""

    def __init__(self, source: Source) -> None:
        self.digest = source.digest(UsageDigest)
        self.places = Places(self.digest, source.symbols, source.skip_frames)
        self.parts = [part for where, usage in self.digest.usage.items() for part in self._split(*where, usage)]

    def _split(self, key: SiteKey, phase: str, usage: Usage) -> list[Part]:
        places: dict[str, Place] = {}
        tables: dict[str, list[Floats]] = defaultdict(list)
        for stack, flat in usage.stacks.items():
            place = self.places.of(key, stack)
            places.setdefault(place.name, place)
            tables[place.name].append(np.array(flat).reshape(-1, len(ROW_VALUES)))
        rows = [np.concatenate(table) for table in tables.values()]
        shares = [
            _apportion(getattr(usage, name), [float(table[:, ROW_VALUES.index(name)].sum()) for table in rows])
            for name in ("calls", "bytes", "ns")
        ]
        return [
            Part(key, phase, place, usage, table, calls, size, ns)
            for place, table, calls, size, ns in zip(places.values(), rows, *shares, strict=True)
        ]

    def lines(self, site: str | None = None) -> list[Line]:
        grouped: dict[tuple[str, str], list[Part]] = defaultdict(list)
        for part in self.parts:
            if site is None or is_named(part.key, part.place, site):
                grouped[part.place.name, part.key.call].append(part)
        return [Line(parts) for _, parts in sorted(grouped.items())]

    def main_places(self) -> dict[SiteKey, Place]:
        """For each address, the place that nearly all its calls are charged to, or else its own."""
        calls: dict[SiteKey, Counter[str]] = defaultdict(Counter)
        for part in self.parts:
            calls[part.key][part.place.name] += part.calls
        named = {part.place.name: part.place for part in self.parts}
        return {
            key: named[name] if most >= NEARLY_ALL * by_name.total() else self.places.of(key)
            for key, by_name in calls.items()
            for name, most in by_name.most_common(1)
        }


def is_named(key: SiteKey, place: Place, wanted: str) -> bool:
    """Whether the user means this site by a call's name, module+offset, or file:line with any directories."""
    if wanted in (key.call, key.address) or place.name in (wanted, os.path.basename(wanted)):
        return True
    return place.file is not None and f"/{place.file}:{place.line}".endswith(f"/{wanted}")


def _apportion(total: int, weights: Sequence[float]) -> list[int]:
    """Whole numbers in these proportions that add up to `total` exactly."""
    whole = sum(weights)
    shares = [round(total * (weight / whole)) if whole else 0 for weight in weights]
    shares[weights.index(max(weights))] += total - sum(shares)
    return shares
