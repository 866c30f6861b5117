"""A straight line through timings that span several orders of magnitude."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

# The most that the median and the worst point may lie off the line, as a share of the lower of the two.
QUALITY_LIMITS = {"good": (0.10, 0.75), "fair": (0.35, 3.0)}


@dataclass(frozen=True)
class Fit:
    """seconds = intercept + slope × x. With a single point the slope is unknown."""

    intercept: float
    slope: float | None
    points: tuple[tuple[int, float], ...]

    def seconds(self, x: float) -> float:
        """Returns the time that the line gives at `x`: bytes, PEs or neighbours."""
        return self.intercept + (self.slope or 0.0) * x

    @property
    def median_error(self) -> float | None:
        """None below three points, which any line would fit."""
        return float(np.median(self._errors())) if len(self.points) > 2 else None

    @property
    def worst_error(self) -> float | None:
        return max(self._errors()) if len(self.points) > 2 else None

    @property
    def quality(self) -> str | None:
        """`good`, `fair` or `poor`; None below three points."""
        median, worst = self.median_error, self.worst_error
        if median is None or worst is None:
            return None
        return next((name for name, most in QUALITY_LIMITS.items() if median <= most[0] and worst <= most[1]), "poor")

    def _errors(self) -> list[float]:
        ratios = (self.seconds(x) / measured for x, measured in self.points)
        return [max(ratio, 1 / ratio) - 1 for ratio in ratios]


def fit_line(points: Iterable[tuple[int, float]]) -> Fit:
    """Least squares of the relative error, with neither term negative.

    Plain least squares would let the noise of the largest transfers decide the latency.
    """
    kept = tuple(sorted(points))
    x, seconds = np.array(kept, dtype=float).T
    if x[0] == x[-1]:
        return Fit(float(np.median(seconds)), None, kept)
    terms = np.column_stack([1 / seconds, x / seconds])
    norms = np.linalg.norm(terms, axis=0)
    intercept, slope = np.linalg.lstsq(terms / norms, np.ones(len(x)), rcond=None)[0] / norms
    intercept_alone, slope_alone = terms.sum(axis=0) / norms**2
    if slope < 0:
        intercept, slope = intercept_alone, 0.0
    elif intercept < 0:
        intercept, slope = 0.0, slope_alone
    return Fit(float(intercept), float(slope), kept)
