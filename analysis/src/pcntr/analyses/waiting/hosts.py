"""Which host each PE is on, and what is known between two hosts."""

from typing import Any

import numpy as np

from pcntr.analyses.waiting.reasons import NONE
from pcntr.engine.counters import Ints
from pcntr.format.time_line import TimeLine

SEVERAL_HOSTS = -2
"""In place of a host, for a call that needs the members of a group on more than one."""


class Hosts:
    """A host is an index into the time line's clocks."""

    def __init__(self, line: TimeLine, pes: int) -> None:
        self.are_several = len(line.clocks) > 1
        self.names = [clock.host for clock in line.clocks]
        self._numbers = np.full(pes + 1, NONE)
        self._numbers[list(line.clock_numbers)] = list(line.clock_numbers.values())
        latencies = np.array([np.nan if clock.latency is None else clock.latency for clock in line.clocks], float)
        self._latencies = np.append(latencies, [np.fmax.reduce(latencies, initial=np.nan), np.nan])
        errors = [float(np.sort(clock.errors)[len(clock.errors) // 2]) for clock in line.clocks]
        self._errors = np.array([*errors, max(errors, default=0), 0])

    def of(self, pes: Any) -> Ints:
        """NONE for a PE that is not known."""
        pes = np.asarray(pes)
        return self._numbers[np.where(pes < len(self._numbers), pes, NONE)]

    def pes_of(self, host: int) -> list[int]:
        return list(np.flatnonzero(self._numbers == host).tolist())

    def latency(self, own: Any, other: Any) -> np.ndarray:
        """One way, in nanoseconds; NaN if it is unknown. A slow link is that of one of its ends."""
        return np.asarray(np.fmax(self._latencies[own], self._latencies[other]))

    def error(self, own: Any, other: Any) -> np.ndarray:
        """The usual one between their clocks, in nanoseconds."""
        return np.asarray(np.maximum(self._errors[own], self._errors[other]))
