"""What the trips say about one host's clock against the others', stretch by stretch. All times are nanoseconds.

No PE leaves a call before those that it needs have entered theirs. Each such pair on two hosts bounds the correction
of one clock from one side, and PEs leave a small meeting at nearly one instant.
"""

import numpy as np
import pandas as pd

from pcntr.format.trips import MEETING, SEND, SMALL_MEETING, SMALL_RECEIVE

SHORT_STRETCH_NS = 100e6
_LONGEST_GAP_NS = 250e6
_PAIRS_IN_STRETCH = 6
_MOST_STRETCHES = 256
_WAITING_RECEIVE_NS = 100e3


def calls_of(trips: pd.DataFrame) -> pd.DataFrame:
    """For each `id` and `host`: the last `entry` that others need, and the first `exit` that needs others.

    `least` is the time that the last PE to come spent in a meeting.
    """
    trip = trips["trip"]
    calls = trips.assign(
        entry=trips["start"].where(trip <= SEND),
        exit=trips["end"].where(trip != SEND),
        took=(trips["end"] - trips["start"]).where(trip != SEND),
        is_large=~trip.isin((SMALL_MEETING, SEND, SMALL_RECEIVE)),
        meets=trip <= MEETING,
        error=0.0,
    )
    calls = _together(calls, ["id", "host"]).reset_index()
    return calls.assign(least=calls["took"].where(calls["meets"]).groupby(calls["id"]).transform("min"))


def _together(calls: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    return calls.groupby(keys).agg(
        {"entry": "max", "exit": "min", "took": "min", "is_large": "max", "meets": "max", "error": "max"}
    )


def pairs_of(calls: pd.DataFrame, errors: "pd.Series[float]") -> pd.DataFrame:
    """For the hosts without one of `errors`: at each `time` the correction is from `low` to `high`, and `likely`.

    If that comes from a message which its receiver waited for, `received` is how long it waited.
    """
    is_known = calls["host"].isin(errors.index)
    known = _together(calls[is_known].assign(error=calls["host"].map(errors)), ["id"])
    own = calls[~is_known].merge(known.add_suffix("_there"), left_on="id", right_index=True)
    is_large, took = own["is_large"] | own["is_large_there"], own[["took", "took_there"]]
    awaits_third = took.min(axis=1) - own["least"] > took.max(axis=1) / 4
    pairs = own[["host", "least"]].assign(
        time=own["exit"].fillna(own["entry"]),
        low=own["entry_there"] - own["exit"],
        high=own["exit_there"] - own["entry"],
        low_took=own["took"].mask(is_large | awaits_third),
        high_took=own["took_there"].mask(is_large | awaits_third),
        is_large=is_large,
        least_small=own["least"].mask(is_large),
        inherited=own["error_there"],
    )
    low, high = (pairs[side].where(pairs[f"{side}_took"] > _WAITING_RECEIVE_NS) for side in ("low", "high"))
    pairs["likely"] = (own["exit_there"] - own["exit"]).where(own["meets"], low.fillna(high))
    pairs["received"] = took.max(axis=1).where(~own["meets"] & pairs["likely"].notna())
    return pairs.dropna(subset=["low", "high"], how="all").sort_values(["host", "time"], ignore_index=True)


def stretches_of(pairs: pd.DataFrame) -> pd.DataFrame:
    """The same for a few pairs at a time, with their `count` and `scatter`, and `half` the room between the bounds.

    `shows` counts the calls on each side which show that to be the latency. `took` is how long the PE that came late
    was in its calls.
    """
    pairs = pairs.assign(number=_numbered(pairs))
    # PEs leave a large meeting far apart.
    has_small = pairs["likely"].mask(pairs["is_large"]).notna().groupby(pairs["number"]).transform("any")
    pairs["likely"] = pairs["count"] = pairs["likely"].mask(has_small & pairs["is_large"])
    is_used = pairs["likely"].notna() | pairs["likely"].isna().groupby(pairs["number"]).transform("all")
    sums = dict.fromkeys(("time", "likely", "least", "least_small", "received"), "median")
    sums |= {"host": "first", "count": "count", "inherited": "max", "low": "max", "high": "min"}
    stretches = pairs.assign(time=pairs["time"].where(is_used)).groupby("number").agg(sums)
    stretches["likely"] = stretches["likely"].fillna((stretches["low"] + stretches["high"]) / 2)
    stretches = stretches.dropna(subset="likely")
    pairs = pairs[pairs["number"].isin(stretches.index)]
    number = pairs["number"]

    drifted, scatter = _drift_within(pairs, stretches)
    low, high = pairs["low"] - drifted, pairs["high"] - drifted
    stretches = stretches.assign(low=low.groupby(number).max(), high=high.groupby(number).min(), scatter=scatter)
    half = (stretches["high"] - stretches["low"]) / 2
    # A bound shows the latency only if the PE was in its call while the word was on its way.
    quarter = number.map(half / 2)
    took = pd.DataFrame(
        {
            "low": pairs["low_took"].where(low >= number.map(stretches["low"]) - quarter),
            "high": pairs["high_took"].where(high <= number.map(stretches["high"]) + quarter),
        }
    )
    shows = took.ge(quarter, axis=0).groupby(number).sum().min(axis=1)
    return stretches.assign(half=half, shows=shows, took=took.groupby(number).median().min(axis=1, skipna=False))


def _numbered(pairs: pd.DataFrame) -> "pd.Series[int]":
    """Cuts each host's pairs into stretches, none of which has a long gap."""
    gap = pairs.groupby("host")["time"].diff()
    run = pairs.groupby((~(gap < (pairs["time"].abs() / 4).clip(_LONGEST_GAP_NS))).cumsum())
    size = run["time"].transform("size")
    by_time = (run["time"].transform("max") - run["time"].transform("min")) // SHORT_STRETCH_NS + 1
    # The median of three is safe from a PE that lost its CPU once.
    parts = by_time.clip(size // _PAIRS_IN_STRETCH, (size // 3).clip(size.clip(upper=2))).clip(1, _MOST_STRETCHES)
    return run.ngroup() * _MOST_STRETCHES + run.cumcount() * parts.astype("int64") // size


def _drift_within(pairs: pd.DataFrame, stretches: pd.DataFrame) -> tuple["pd.Series[float]", "pd.Series[float]"]:
    """How far each pair has drifted from its stretch's middle, and how much the pairs scatter without that."""
    number, points = pairs["number"], stretches[["time", "likely"]]
    after, before = (points.groupby(stretches["host"]).shift(by).fillna(points) for by in (-1, 1))
    slope = ((after["likely"] - before["likely"]) / (after["time"] - before["time"])).replace([np.inf, -np.inf], 0)
    drifted = number.map(slope.fillna(0)) * (pairs["time"] - number.map(stretches["time"]))
    # The neighbours' slope can be noise. A true one brings the pairs closer together.
    around = pairs["likely"] - number.map(stretches["likely"])
    flat, sloped = (deviation.abs().groupby(number).quantile(0.75) for deviation in (around, around - drifted))
    is_sloped = sloped < 0.7 * flat
    return drifted * number.map(is_sloped).astype(bool), flat.mask(is_sloped, sloped).fillna(0)
