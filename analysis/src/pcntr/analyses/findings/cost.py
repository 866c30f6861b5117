"""Time at stake, and which calls it was spent in."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

FEWEST_WAKEUPS = 10
_STANDARD_ERRORS = 3
# What a fast network takes. They only decide whether a pattern that is cheap here deserves a note.
_NETWORK_SECONDS_PER_OPERATION = 1e-6
_NETWORK_SECONDS_PER_BYTE = 1e-10

OWN, LATE, PROGRESS, LOCK, IN_CALL, NO_CPU, STALL = "own", "late", "progress", "lock", "call", "cpu", "stall"
"""Why time is spent in a call: for the call's own work; waiting for a PE that is late in its own code, does not enter
the library, holds a lock, or is busy in another call; for want of a CPU; or in the stall that the run ended in."""


class Pool(NamedTuple):
    """All the time that was spent in one line for one reason."""

    site: str
    call: str
    reason: str
    root_site: str = ""
    root_call: str = ""
    """For `IN_CALL`: the line that the awaited PE was busy in."""


@dataclass(frozen=True)
class Cost:
    """Seconds on the average PE, and how many of the collector's wake-ups they rest on; infinite for a timed call."""

    seconds: float = 0.0
    wakeups: float = math.inf
    claims: Mapping[Pool, float] = field(default_factory=dict)
    """Which pools the seconds come from."""

    def __add__(self, other: "Cost") -> "Cost":
        claims = {**self.claims, **{pool: self.claims.get(pool, 0) + part for pool, part in other.claims.items()}}
        return Cost(self.seconds + other.seconds, self.wakeups + other.wakeups, claims)

    def __mul__(self, factor: float) -> "Cost":
        if not factor > 0:
            return NO_COST
        claims = {pool: seconds * factor for pool, seconds in self.claims.items()}
        return Cost(self.seconds * factor, self.wakeups * factor, claims)

    @property
    def at_least(self) -> float:
        """A lower bound on the seconds: three standard errors of the sampling below them."""
        if self.wakeups < FEWEST_WAKEUPS:
            return 0.0
        return self.seconds * (1 - _STANDARD_ERRORS / 2 / math.sqrt(self.wakeups)) ** 2


NO_COST = Cost(0.0, 0.0)


def network_seconds(operations: float, size: float = 0) -> float:
    return operations * _NETWORK_SECONDS_PER_OPERATION + size * _NETWORK_SECONDS_PER_BYTE
