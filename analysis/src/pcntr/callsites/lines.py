"""Call sites as the user knows them: a call on a line, however many addresses and stacks lead to it."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pcntr.callsites.places import Place, Places
from pcntr.callsites.source import Source
from pcntr.callsites.usage import ROW_VALUES, Usage, UsageDigest
from pcntr.engine.selection import FUNCTION_MARK
from pcntr.format.frames import Stack
from pcntr.format.modules import is_binding
from pcntr.format.sites import SiteKey

Floats = NDArray[np.float64]

NEARLY_ALL = 0.9
_MOST_ALTERNATIVES = 3


@dataclass(frozen=True)
class Part:
    """The share of one return address, in one phase, that is charged to one place."""

    key: SiteKey
    phase: str
    place: Place
    usage: Usage
    tables: tuple[Floats, ...]
    """For each of `stacks`, its rows of `ROW_VALUES`. They share the digest's memory."""
    calls: int
    bytes: int
    ns: int
    stacks: tuple[Stack, ...]

    @property
    def share(self) -> float:
        return self.calls / self.usage.calls if self.usage.calls else 1.0


class Line:
    """One call on one source line, over all PEs, threads, phases and return addresses."""

    def __init__(self, parts: Iterable[Part]) -> None:
        self.parts = sorted(parts, key=lambda part: (-part.calls, part.key, part.phase))
        first = self.parts[0]
        self.place, self.call = first.place, first.key.call
        self.kind, self.traits = first.usage.kind, first.usage.traits
        self.calls = sum(part.calls for part in self.parts)
        self.bytes = sum(part.bytes for part in self.parts)
        self.ns = sum(part.ns for part in self.parts)

    @property
    def key(self) -> tuple[str, str]:
        """Equal for one call on one line, in whichever phases."""
        return self.place.name, self.call

    @property
    def phases(self) -> set[str]:
        return {part.phase for part in self.parts}

    @property
    def estimated(self) -> bool:
        """Whether it shares an address with other lines, so that its figures are split by sampled stacks."""
        return any(part.share < 1 for part in self.parts)

    @property
    def has_timed_stacks(self) -> bool:
        """Whether most of the time at its addresses was split among their callers by samples, and not by calls."""
        return 2 * sum(part.usage.guessed_ns for part in self.parts) <= sum(part.usage.ns for part in self.parts)

    def only(self, wanted: Callable[[Part], bool]) -> "Line | None":
        parts = list(filter(wanted, self.parts))
        return Line(parts) if parts else None

    def tally(self, name: str) -> float | None:
        """The operations that one of `format.sites.TALLIES` counts; None if the run lacks it."""
        if not all(name in part.usage.tallies for part in self.parts):
            return None
        return sum(part.usage.tallies[name] * part.share for part in self.parts)

    def never(self, name: str) -> bool:
        """Whether the tally `name` is known, and counts at most a tenth of the operations."""
        tally = self.tally(name)
        return tally is not None and tally <= (1 - NEARLY_ALL) * self.calls

    @property
    def is_issued_alone(self) -> bool:
        """Whether its operations are issued while no other of their direction is pending."""
        return self.never("during_reads" if self.traits.reads else "during_writes")

    @property
    def remote_share(self) -> float:
        """Of the operations, those aimed at other PEs."""
        # `self_calls` and the sizes come from the same samples, which cover a little less than `calls`.
        sampled = sum(self.sizes.values()) or self.calls
        return max(1 - (self.tally("self_calls") or 0) / sampled, 0.0) if sampled else 0.0

    @property
    def is_to_self(self) -> bool:
        """Whether a PE aims nearly all of the operations at itself."""
        return self.remote_share <= 1 - NEARLY_ALL

    @property
    def surely_remote(self) -> int:
        """A lower bound on its operations aimed at other PEs, which holds even if other lines share its address."""
        return sum(max(part.calls - part.usage.tallies.get("self_calls", 0), 0) for part in self.parts)

    @cached_property
    def sizes(self) -> dict[int, float]:
        sizes: dict[int, float] = defaultdict(float)
        for part in self.parts:
            for size, calls in part.usage.sizes.items():
                sizes[size] += calls * part.share
        return dict(sorted(sizes.items()))

    @property
    def mean_size(self) -> float | None:
        """The bytes of an operation, message or collective call. None for other calls, and where they are unknown."""
        count = self.calls if self.traits.transfers else sum(self.sizes.values())
        return self.bytes / count if count else None

    def _measure(self, name: str) -> float:
        return sum(part.usage.measures[name] * part.share for part in self.parts)

    def _ratio(self, measure: str, per: str) -> float | None:
        return self._measure(measure) / count if (count := self._measure(per)) else None

    @property
    def blocks(self) -> float | None:
        """The mean number of separate pieces in those calls that have several. None if contiguous or unknown."""
        return self._ratio("strided_blocks", "strided_calls")

    @property
    def block_bytes(self) -> float | None:
        return self._ratio("strided_bytes", "strided_blocks")

    @property
    def strided_share(self) -> float:
        """Of the calls, those that `blocks` is about."""
        return min(self._measure("strided_calls") / self.calls, 1.0) if self.calls else 0.0

    @property
    def only_reads(self) -> bool:
        """Whether nearly all its calls are accumulates with MPI_NO_OP."""
        return self._measure("no_op_calls") >= NEARLY_ALL * self.calls > 0

    @property
    def operations_per_sync(self) -> float | None:
        """How many operations one of its addresses issues between two synchronizations of the thread, if any."""
        return self._ratio("batched_calls", "batches")

    @property
    def peer_operations_per_sync(self) -> float | None:
        """How many of those go to one peer. It errs low."""
        return self._ratio("batched_calls", "peer_batches")

    @property
    def moved_operations(self) -> float | None:
        """For a call that synchronizes: the thread's one-sided operations from one call here to the next."""
        return self._ratio("gap_operations", "gaps")

    @property
    def moved_bytes(self) -> float | None:
        return self._ratio("gap_bytes", "gaps")

    @cached_property
    def completed_by(self) -> dict[SiteKey, float]:
        """The share of its operations that each site completes, largest first, among those seen to complete."""
        operations: dict[SiteKey, float] = defaultdict(float)
        for part in self.parts:
            for key, count in part.usage.completed_by.items():
                operations[key] += count * part.share
        total = sum(operations.values())
        return {key: count / total for key, count in sorted(operations.items(), key=lambda item: -item[1]) if count}

    def _column(self, value: str) -> Floats:
        return _column([table for part in self.parts for table in part.tables], value)

    @cached_property
    def pes(self) -> NDArray[np.int64]:
        return np.flatnonzero(np.bincount(self._column("pe").astype(np.int64)))

    def total(self, value: str) -> float:
        """One of `usage.ROW_VALUES`, summed over PEs."""
        return float(self._column(value).sum())

    def per_pe(self, value: str) -> Floats:
        """The same for each of `pes`."""
        return np.asarray(np.bincount(self._column("pe").astype(np.int64), self._column(value))[self.pes], np.float64)


class Charges:
    """The calls, bytes and time of a selection, attributed to source lines. Get it with `source.derived(Charges)`."""

    def __init__(self, source: Source) -> None:
        self.digest = source.digest(UsageDigest)
        self._selection = source.selection
        self.places = Places(self.digest, source.symbols, source.skip_frames)
        self.parts = [part for where, usage in self.digest.usage.items() for part in self._split(*where, usage)]

    def _split(self, key: SiteKey, phase: str, usage: Usage) -> list[Part]:
        """Calls that did not come through the selected functions take their share, under no name, and are dropped."""
        places: dict[str | None, Place] = {}
        tables: dict[str | None, list[Floats]] = defaultdict(list)
        stacks: dict[str | None, list[Stack]] = defaultdict(list)
        for stack, flat in usage.stacks.items():
            place = self.places.of(key, stack)
            charged = place.name if self._selection.includes_stack(key, stack) else None
            places.setdefault(charged, place)
            stacks[charged].append(stack)
            tables[charged].append(np.frombuffer(flat).reshape(-1, len(ROW_VALUES)))
        shares = [
            _apportion(getattr(usage, name), [float(_column(own, name).sum()) for own in tables.values()])
            for name in ("calls", "bytes", "ns")
        ]
        return [
            Part(key, phase, place, usage, tuple(tables[charged]), calls, size, ns, tuple(stacks[charged]))
            for (charged, place), calls, size, ns in zip(places.items(), *shares, strict=True)
            if charged is not None
        ]

    def lines(self, names: Sequence[str] = ()) -> list[Line]:
        """All lines, or those that go by every one of `names`."""
        grouped: dict[tuple[str, str], list[Part]] = defaultdict(list)
        for part in self.parts:
            if all(is_named(part.key, part.place, name) for name in names):
                grouped[part.place.name, part.key.call].append(part)
        return [Line(parts) for _, parts in sorted(grouped.items())]

    def main_places(self) -> dict[SiteKey, Place]:
        """For each address, the place that nearly all its calls are charged to, or else its own."""
        calls: dict[SiteKey, Counter[str]] = defaultdict(Counter)
        for part in self.parts:
            calls[part.key][part.place.name] += part.calls
        named = {part.place.name: part.place for part in self.parts}
        return {
            key: named[name] if most >= NEARLY_ALL * by_name.total() else self._shared_place(key, by_name)
            for key, by_name in calls.items()
            for name, most in by_name.most_common(1)
        }

    def _shared_place(self, key: SiteKey, calls: Counter[str]) -> Place:
        """All calls of one kind that Python makes come from one address, which would tell its author nothing."""
        if not is_binding(key.module):
            return self.places.of(key)
        names = sorted(calls)
        return Place(" or ".join(names) if len(names) <= _MOST_ALTERNATIVES else f"one of {len(names):,} lines")


def _column(tables: Sequence[Floats], value: str) -> Floats:
    return np.concatenate([table[:, ROW_VALUES.index(value)] for table in tables])


def is_named(key: SiteKey, place: Place, wanted: str) -> bool:
    """Whether the user means this site by a call's name, module+offset, or file:line with any directories.

    A function's name holds for every site here, since `Charges` has already kept only the calls under it.
    """
    if (
        wanted.endswith(FUNCTION_MARK)
        or wanted in (key.call, key.address)
        or place.name in (wanted, os.path.basename(wanted))
    ):
        return True
    return place.file is not None and f"/{place.file}:{place.line}".endswith(f"/{wanted}")


def _apportion(total: int, weights: Sequence[float]) -> list[int]:
    """Whole numbers in these proportions that add up to `total` exactly."""
    whole = sum(weights)
    shares = [round(total * (weight / whole)) if whole else 0 for weight in weights]
    shares[weights.index(max(weights))] += total - sum(shares)
    return shares
