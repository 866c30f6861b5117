"""Tells a change between two sides of a comparison from the noise within them."""

import math
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

_METRIC_ERRORS, _PART_ERRORS = 2, 3
"""How many standard errors make a change. A run has many parts, and so more chances of a false alarm."""
_OWN_SPREAD, _RUN_SPREAD = 0.03, 0.01
"""Until runs show otherwise, a time is taken to vary between them by these shares of itself and of the run."""
_WAITING_OWN_SPREAD, _WAITING_RUN_SPREAD = 0.3, 0.03
"""A call that waits collects the delays of all PEs, so it varies by the lesser of these as well."""
_ASSUMED_RUNS = 2
"""That assumption weighs as much as this many measured runs."""


class Measured(NamedTuple):
    """A figure of one run, and its standard error from sampling."""

    value: float
    error: float = 0.0


def sampled(seconds: float, run_seconds: float, interval: float | None) -> Measured:
    """A time that was counted in wake-ups. All PEs wake together, so more PEs are not taken as more samples."""
    if not interval or run_seconds <= 0:
        return Measured(seconds)
    return Measured(seconds, math.sqrt(interval * max(seconds * (1 - seconds / run_seconds), interval)))


def mean(values: Iterable[float | None]) -> float | None:
    """None if any is unknown. Equal counts stay whole numbers."""
    listed = list(values)
    known = [value for value in listed if value is not None]
    if not known or len(known) < len(listed):
        return None
    return known[0] if len(set(known)) == 1 else fmean(known)


def noise(
    before: Sequence[Measured], after: Sequence[Measured], run_seconds: float | None = None, can_wait: bool = False
) -> float:
    """The largest difference between the sides' means that chance explains.

    It rests on the sampling errors and the spread within each side. With `run_seconds` the figure is a part of the
    run's time, for which some spread is assumed as well; more if it `can_wait` for other PEs.
    """
    sampling = fmean(one.error**2 for one in (*before, *after))
    squares, freedom = _squares(before) + _squares(after), len(before) + len(after) - 2
    if run_seconds is not None:
        own = fmean(one.value for one in before)
        assumed = (_OWN_SPREAD * own) ** 2 + (_RUN_SPREAD * run_seconds) ** 2
        assumed += min(_WAITING_OWN_SPREAD * own, _WAITING_RUN_SPREAD * run_seconds) ** 2 if can_wait else 0
        squares, freedom = squares + _ASSUMED_RUNS * (sampling + assumed), freedom + _ASSUMED_RUNS
    variance = max(sampling, squares / freedom if freedom else 0.0)
    errors = _METRIC_ERRORS if run_seconds is None else _PART_ERRORS
    return errors * math.sqrt(variance * (1 / len(before) + 1 / len(after)))


def change(old: float | None, new: float | None, limit: float | None) -> str | None:
    if old is None or new is None or limit is None:
        return None
    return "same" if abs(new - old) <= limit else "slower" if new > old else "faster"


def _squares(side: Sequence[Measured]) -> float:
    centre = fmean(one.value for one in side)
    return sum((one.value - centre) ** 2 for one in side)
