"""How one host's clock lies on the run's time line."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_FASTEST_SLEW = 1e-3
"""ntpd changes the rate of each of two clocks by at most half of this."""


@dataclass(frozen=True, eq=False)
class HostClock:
    """At each of `times`, what to add to the host's instants. All are nanoseconds, and straight lines join them."""

    host: str
    domain: str
    times: Floats = field(default_factory=lambda: np.zeros(1))
    corrections: Floats = field(default_factory=lambda: np.zeros(1))
    errors: Floats = field(default_factory=lambda: np.zeros(1))
    doubts: Floats = field(default_factory=lambda: np.zeros(1))
    """The errors that rest on so few calls that the hosts may have woken that far apart."""
    parting: float = 0.0
    """How fast the doubt grows beyond `times`."""
    is_measured: bool = True
    """Otherwise the run timed no call that joins it to the first host."""
    start_error: float | None = 0.0
    """None if nothing bounds it."""
    drift: float | None = 0.0
    latency: float | None = None
    """One way, to the other hosts, as far as it holds up calls."""
    shows_latency: bool = False
    """Whether some call waited for all of it."""
    is_reference: bool = False
    """Whether it is the clock of the time line."""

    def correction(self, times: Any) -> Any:
        return np.interp(times, self.times, self.corrections)

    def _beyond(self, times: Any) -> Any:
        return np.abs(times - np.clip(times, self.times[0], self.times[-1]))

    def doubt(self, times: NDArray[np.int64]) -> Floats:
        return np.asarray(np.interp(times, self.times, self.doubts) + self.parting * self._beyond(times))

    def errors_until(self, end_ns: int) -> Floats:
        """At instants all over the run."""
        times = np.append(self.times.clip(0, end_ns), np.linspace(0, end_ns, 2 * len(self.times)))
        rate = _FASTEST_SLEW if self.drift is None else self.parting
        return np.asarray(np.interp(times, self.times, self.errors) + rate * self._beyond(times))

    def moved(self, ns: float) -> "HostClock":
        return replace(self, times=self.times + ns)
