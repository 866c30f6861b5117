"""Measures the hosts' clocks against the first one's, and the latency. docs/reference/hosts.md has the method."""

from dataclasses import replace

import numpy as np
import pandas as pd

from pcntr.format.clock import Floats, HostClock
from pcntr.format.clock_bounds import SHORT_STRETCH_NS, calls_of, pairs_of, stretches_of
from pcntr.format.trips import ROUND_TRIP

_MOST_DRIFT = 1e-4
"""How fast two clocks are taken to part where nothing measures them."""
_MOST_HOPS = 16
_ENOUGH_PAIRS = 3
_STRETCHES_PER_CHANCE = 32
_USUAL_LATENCY_NS = 50e3
"""A latency that no call shows goes into the correction. Within a cluster it is below this."""
_SMALL_ERROR_NS = 100e3


def measured(trips: pd.DataFrame, clocks: list[HostClock]) -> dict[int, HostClock]:
    """By their index, those of `clocks` that the trips reach from the first.

    `trips` are those of `read_trips`, with their `host` and times from its start. A round trip has a `target` host.
    """
    calls = calls_of(trips[trips["trip"] != ROUND_TRIP])
    latencies = shown = _round_trips(trips[trips["trip"] == ROUND_TRIP]) / 2
    found, errors = {0: clocks[0]}, pd.Series([0.0])
    # Hosts that share no call with the first are reached through the others.
    for _ in range(_MOST_HOPS):
        pairs = pairs_of(calls, errors)
        if pairs.empty or (stretches := stretches_of(pairs)).empty:
            break
        shown, own = _latencies(stretches, shown)
        latencies = own.combine_first(latencies)
        knots = _knots(stretches, latencies, shown)
        columns = knots[["time", "correction", "error", "doubt"]].to_numpy().T
        joined = {host: _joined(clocks[host], *columns[:, rows]) for host, rows in _by_host(knots).items()}
        found |= joined
        if len(found) == len(clocks):
            break
        errors = pd.concat([errors, knots.groupby("host")["error"].median()])
        _correct(calls, joined)
    # The first host is one end of every link that was measured, so a slow one is taken to be the other end's.
    latency_of = latencies.to_dict() | ({0: latencies.min()} if len(latencies) else {})
    showing = {*shown.index, *([0] if len(shown) else [])}
    return {
        host: replace(of, latency=latency_of.get(host), shows_latency=host in showing) for host, of in found.items()
    }


def _by_host(rows: pd.DataFrame) -> dict[int, np.ndarray]:
    return {int(str(host)): np.asarray(own) for host, own in rows.groupby("host").indices.items()}


def _least(*by_host: "pd.Series[float]") -> "pd.Series[float]":
    least: pd.Series[float] = pd.concat(by_host).groupby(level=0).min()
    return least


def _round_trips(trips: pd.DataFrame) -> "pd.Series[float]":
    """The shortest that each host has a part in."""
    trips = trips[(trips["target"] >= 0) & (trips["target"] != trips["host"])]
    return _least(*((trips["end"] - trips["start"]).set_axis(trips[end]) for end in ("host", "target")))


def _correct(calls: pd.DataFrame, clocks: dict[int, HostClock]) -> None:
    times = calls[["entry", "exit"]].to_numpy(copy=True)
    for host, rows in _by_host(calls).items():
        if host in clocks:
            times[rows] += clocks[host].correction(times[rows])
    calls[["entry", "exit"]] = times


def _latencies(stretches: pd.DataFrame, shown: "pd.Series[float]") -> tuple["pd.Series[float]", "pd.Series[float]"]:
    """By host: those that calls have `shown`, and those to work with.

    Where one host is late for every call, no call waits for the latency. The late PE's own time then stands for it.
    """
    sound = stretches[stretches["half"] >= 0].set_index("host")
    showing = sound[sound["shows"] > 0]
    least = _least(showing["half"])
    # Now and then both PEs lose their CPUs in the right calls, which looks the same.
    support = (showing["shows"] * (showing["half"] <= 1.5 * least[showing.index].to_numpy())).groupby(level=0).sum()
    shown = _least(least[support >= 2 + sound.index.value_counts()[support.index] // _STRETCHES_PER_CHANCE], shown)
    latencies = shown.combine_first(sound["took"].fillna(sound["least_small"]).groupby(level=0).median().dropna())
    return shown, latencies.clip(upper=_least(sound["half"]).reindex(latencies.index))


def _knots(stretches: pd.DataFrame, latencies: "pd.Series[float]", shown: "pd.Series[float]") -> pd.DataFrame:
    """Each stretch's `correction` and `error`, unless a better stretch nearby says more about its time."""
    host, half = stretches["host"], stretches["half"]
    # Bounds that cross come from a call that did not wait, such as a fence in some libraries.
    low, high = (stretches[side].mask(half < 0) for side in ("low", "high"))
    latency = host.map(latencies).fillna(0).clip(upper=half.clip(0))
    correction = stretches["likely"].clip(low + latency, high - latency)
    distances = pd.concat([correction - low, high - correction], axis=1)
    near, far = distances.min(axis=1).clip(upper=stretches["least"]), distances.max(axis=1, skipna=False)
    unseen = latency.where(host.isin(shown.index), _USUAL_LATENCY_NS)
    error = (2 * near).clip(unseen).fillna(-half) + stretches["scatter"]
    # A single message may have been on its way all that time, as while a connection is made.
    error = error.clip(stretches["received"].where(stretches["count"] < _ENOUGH_PAIRS))
    error = error.mask(stretches["count"] == 0, far).clip(upper=far).fillna(0).abs() + stretches["inherited"]
    doubt = error.where(stretches["count"] < _ENOUGH_PAIRS, 0)
    drifted = _MOST_DRIFT * stretches["time"]
    before = (error - drifted).groupby(host).cummin() + drifted
    after = ((error + drifted)[::-1].groupby(host[::-1]).cummin() - drifted)[::-1]
    knots = stretches[["host", "time"]].assign(correction=correction, error=error, doubt=doubt)
    return knots[error <= 2 * before.clip(upper=after) + _SMALL_ERROR_NS]


def _mirrored(values: Floats, sign: int) -> Floats:
    """With the nearest and the farthest of the others mirrored in each end. Errors add up, by a `sign` of 1."""
    return np.concatenate([2 * values[0] + sign * values[[-1, 1]], values, 2 * values[-1] + sign * values[[-2, 0]]])


def _joined(clock: HostClock, times: Floats, corrections: Floats, errors: Floats, doubts: Floats) -> HostClock:
    """Past each end the clock goes on as it did, for as long as it was measured."""
    span, change = times[-1] - times[0], corrections[-1] - corrections[0]
    is_drift_known = span > 0 and errors[0] + errors[-1] <= max(_MOST_DRIFT * span, abs(change)) / 4
    gaps = np.diff(times).clip(1)
    # Where the clock changed its rate, a straight line cuts the corner.
    errors[1:-1] += np.abs(np.diff(np.diff(corrections) / gaps)) * np.minimum(gaps[1:], gaps[:-1]) / 4
    if span > 0 and (is_drift_known or abs(change) > errors[0] + errors[-1]):
        times, corrections = _mirrored(times, -1), _mirrored(corrections, -1)
        errors, doubts = _mirrored(errors, 1), _mirrored(doubts, 1)
    # Time must not run backwards.
    corrections = np.maximum.accumulate(times / 2 + corrections) - times / 2
    at_start = np.interp(0, times, corrections)
    return replace(
        clock,
        times=times,
        corrections=corrections,
        doubts=doubts,
        errors=errors,
        parting=max(_MOST_DRIFT, abs(change) / span if span >= SHORT_STRETCH_NS else 0),
        start_error=float((errors + _MOST_DRIFT * np.abs(times) + np.abs(corrections - at_start)).min()),
        drift=float(-change / span) if is_drift_known else None,
    )
