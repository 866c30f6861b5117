"""The part of a run that an analysis looks at."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple, TypedDict

from pcntr.format.frames import Stack
from pcntr.format.sites import SiteKey
from pcntr.units import format_pes, format_seconds

Frames = tuple[tuple[str, int], ...]
"""The module and offset of each recorded return address in one function."""

FUNCTION_MARK = "()"
"""A site whose name ends in this stands for all the sites in that function or under it."""


class Where(TypedDict, total=False):
    """The keywords that every analysis takes. Times are seconds from the run's start, or text such as `250ms`."""

    context: str | None
    phase: str | None
    start: str | float | None
    end: str | float | None
    site: str | None
    function: str | None
    pe: int | Iterable[int] | None
    closeup: int | None


class CloseupChoice(NamedTuple):
    id: int
    start_ns: int
    end_ns: int
    pes: tuple[int, ...]
    numbers: tuple[int, ...]
    """What each of `pes` calls it in its own files."""

    def number_on(self, pe: int) -> int | None:
        at = bisect_left(self.pes, pe)
        return self.numbers[at] if self.pes[at : at + 1] == (pe,) else None


@dataclass(frozen=True)
class Selection:
    context: str | None = None
    phase: str | None = None
    start_ns: int | None = None
    end_ns: int | None = None
    site: str | None = None
    site_keys: tuple[SiteKey, ...] = ()
    pes: tuple[int, ...] | None = None
    earlier_phases: tuple[str, ...] = ()
    """What earlier calls of `select` asked for. It must hold as well as `phase`."""
    earlier_sites: tuple[str, ...] = ()
    frames: tuple[Frames, ...] = ()
    """For each of `functions`."""
    closeup: CloseupChoice | None = None
    """Its samples take the place of the collector's. The times and the PEs are narrowed to it too."""

    @property
    def phases(self) -> tuple[str, ...]:
        return () if self.phase is None else (*self.earlier_phases, self.phase)

    @property
    def sites(self) -> tuple[str, ...]:
        return () if self.site is None else (*self.earlier_sites, self.site)

    @property
    def functions(self) -> tuple[str, ...]:
        return tuple(name.removesuffix(FUNCTION_MARK) for name in self.sites if name.endswith(FUNCTION_MARK))

    def at_any_site(self) -> "Selection":
        """The same PEs and times, at all sites and contexts."""
        return replace(self, site=None, earlier_sites=(), site_keys=(), frames=(), context=None)

    def includes_stack(self, key: SiteKey, stack: Stack) -> bool:
        """Whether a call at `key`, reached through `stack`, was made in or under all selected functions."""
        if not self.frames:
            return True
        addresses = {(key.module, key.offset), *stack}
        return not any(map(addresses.isdisjoint, self.frames))

    @property
    def has_time_range(self) -> bool:
        return self.start_ns is not None or self.end_ns is not None

    @property
    def is_whole_time(self) -> bool:
        return self.phase is None and not self.has_time_range

    def includes_phase(self, path: tuple[str, ...]) -> bool:
        """A phase includes those inside it. Its name may leave out the phases around it."""
        if self.phase is None:
            return True
        names = {"/".join(path[first:last]) for last in range(len(path) + 1) for first in range(last)}
        return names.issuperset(self.phases)

    def __str__(self) -> str:
        parts = [f"phase {name}" for name in self.phases]
        parts += [] if self.context is None else [f"context {self.context}"]
        parts += [f"function {name}" for name in self.functions]
        parts += [f"site {name}" for name in self.sites if not name.endswith(FUNCTION_MARK)]
        own = self.closeup
        parts += [f"close-up {own.id}"] if own else []
        for word, instant in (("from", self.start_ns), ("to", self.end_ns)):
            if instant is not None and not (own and instant in (own.start_ns, own.end_ns)):
                parts.append(f"{word} {format_seconds(instant / 1e9)}")
        if self.pes is not None and not (own and self.pes == own.pes):
            parts.append(format_pes(self.pes))
        return ", ".join(parts) or "the whole run"
