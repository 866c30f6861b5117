"""The part of a run that an analysis looks at."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypedDict

from pcntr.reader.sites import SiteKey
from pcntr.units import format_pes, format_seconds


class Where(TypedDict, total=False):
    """The keywords that every analysis takes. Times are seconds from the run's start, or text such as `250ms`."""

    context: str | None
    phase: str | None
    start: str | float | None
    end: str | float | None
    site: str | None
    pe: int | Iterable[int] | None


@dataclass(frozen=True)
class Selection:
    context: str | None = None
    phase: str | None = None
    start_ns: int | None = None
    end_ns: int | None = None
    site: str | None = None
    site_keys: tuple[SiteKey, ...] = ()
    pes: tuple[int, ...] | None = None

    @property
    def has_time_range(self) -> bool:
        return self.start_ns is not None or self.end_ns is not None

    def includes_phase(self, path: tuple[str, ...]) -> bool:
        """A phase includes those inside it. Its name may leave out the phases around it."""
        if self.phase is None:
            return True
        return any(
            "/".join(path[first:last]) == self.phase
            for first in range(len(path))
            for last in range(first + 1, len(path) + 1)
        )

    def __str__(self) -> str:
        parts = [f"{what} {name}" for what in ("phase", "context", "site") if (name := getattr(self, what)) is not None]
        for word, instant in (("from", self.start_ns), ("to", self.end_ns)):
            if instant is not None:
                parts.append(f"{word} {format_seconds(instant / 1e9)}")
        if self.pes is not None:
            parts.append(format_pes(self.pes))
        return ", ".join(parts) or "the whole run"
