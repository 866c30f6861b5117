"""Time at stake, and which calls it was spent in."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from pcntr.analyses.thresholds import FEWEST_WAKEUPS

_STANDARD_ERRORS = 3
"""Time is sampled, so a cost must exceed a threshold by this many standard errors to count as surely above it."""
# What a fast network takes: 1 µs an operation, and 10 GB/s. They decide whether a pattern that was cheap in this run
# deserves a note, and weigh operations against bytes.
_NETWORK_SECONDS_PER_OPERATION = 1e-6
_NETWORK_SECONDS_PER_BYTE = 1e-10


class Pool(NamedTuple):
    """The time spent at `site` that was first lost at `root_site` for `root_reason`.

    The two sites differ where a PE waits for a PE that was held up in another call. Findings claim their time from
    pools, so that two findings do not count the same second.
    """

    site: str
    call: str
    root_site: str
    root_call: str
    root_reason: str


@dataclass(frozen=True)
class Cost:
    """Seconds on the average PE, and their variance as a count of samples; that of a timed call is 0."""

    seconds: float = 0.0
    variance: float = 0.0
    claims: Mapping[Pool, float] = field(default_factory=dict)
    """Which pools the seconds come from."""

    def __add__(self, other: "Cost") -> "Cost":
        claims = {**self.claims, **{pool: self.claims.get(pool, 0) + part for pool, part in other.claims.items()}}
        return Cost(self.seconds + other.seconds, self.variance + other.variance, claims)

    def __mul__(self, factor: float) -> "Cost":
        if not factor > 0:
            return Cost()
        claims = {pool: seconds * factor for pool, seconds in self.claims.items()}
        return Cost(self.seconds * factor, self.variance * factor, claims)

    @property
    def is_sampled(self) -> bool:
        """Whether the seconds rest on at least `FEWEST_WAKEUPS` samples."""
        return self.seconds > 0 and self.seconds**2 >= FEWEST_WAKEUPS * self.variance

    @property
    def at_least(self) -> float:
        """A lower bound on the seconds: three standard errors of the sampling below them."""
        if not self.is_sampled:
            return 0.0
        return self.seconds * (1 - _STANDARD_ERRORS / 2 * math.sqrt(self.variance) / self.seconds) ** 2


def network_seconds(operations: float, size: float = 0) -> float:
    return operations * _NETWORK_SECONDS_PER_OPERATION + size * _NETWORK_SECONDS_PER_BYTE
