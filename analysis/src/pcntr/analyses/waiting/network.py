"""Finds the time on the wire in the calls that need another host."""

from typing import Any

import numpy as np
import pandas as pd

from pcntr.analyses.waiting.hosts import SEVERAL_HOSTS, Hosts
from pcntr.analyses.waiting.reasons import LATE, NONE, OWN, PROGRESS, SIGNAL
from pcntr.analyses.waiting.records import PLACE

_SITE = ["pe", "site"]
_LEAST_OWN_PART = 1 / 3
_MOST_TRIPS = 2.5
"""A call that lasts longer than so many latencies has more to wait for than the wire."""


def crossings(lines: pd.DataFrame, states: pd.DataFrame, hosts: Hosts) -> pd.DataFrame:
    """For each `PLACE` with calls that need another host: their `seconds` and `calls`, the `latency` in seconds (NaN if
    unknown), the main `far` host, and whether they `must_hear` from it."""
    seen = states[states["inside"] != 0]
    weight = (seen["end"] - seen["start"]).clip(1).astype(float)
    across = weight * (seen["far"] != NONE)
    latency = pd.Series(hosts.latency(hosts.of(seen["pe"]), seen["far"]), seen.index) / 1e9
    seen = seen[_SITE].assign(
        weight=weight,
        across=across,
        measured=across * latency.notna(),
        latency=across * latency,
        must_hear=across * seen["must_hear"],
        loops=across / seen["length"].clip(1) * 1e9,
        far=seen["far"],
    )
    sums = seen.drop(columns="far").groupby(_SITE).sum()
    far = seen[across > 0].groupby([*_SITE, "far"])["across"].sum().sort_values().reset_index()
    sums["far"] = far.drop_duplicates(_SITE, keep="last").set_index(_SITE)["far"]
    sums = sums[sums["across"] > 0].reset_index()
    lines = lines[lines["pe"].isin(sums["pe"].unique())].merge(sums)
    part = lines["across"] / lines["weight"]
    # A loop of polls waits once for each thing that it finds.
    calls = (lines["seconds"] * lines["loops"] / lines["weight"]).where(lines["polls"], lines["calls"] * part)
    lines = lines.assign(
        site=lines["line"],
        seconds=lines["seconds"] * part,
        calls=calls,
        latency=lines["latency"] / lines["measured"],
        must_hear=2 * lines["must_hear"] >= lines["across"],
    ).sort_values("seconds")
    columns = {"seconds": "sum", "calls": "sum", "latency": "last", "far": "last", "must_hear": "last"}
    return lines.groupby(PLACE, as_index=False, observed=True).agg(columns).astype({"far": "int64"})


def on_network(rows: pd.DataFrame, across: pd.DataFrame, outside: "pd.Series[float]", hosts: int) -> np.ndarray:
    """The part of each row of the table of waiting that is time on the wire.

    A call that crosses hosts is there for up to a round trip, and a meeting for one in each of its rounds. That comes
    out of its own cost. Where hosts wake a latency apart, some of it shows as waiting or as unknown.
    """
    across = across.dropna(subset="latency")
    places = pd.MultiIndex.from_frame(across[PLACE]).get_indexer(pd.MultiIndex.from_frame(rows[PLACE]))

    def seconds_of(part: "pd.Series[Any]") -> np.ndarray:
        return np.bincount(places + 1, rows["seconds"] * part, len(across) + 1)[1:]

    one_way = (across["latency"] * across["calls"]).to_numpy()
    # A send or a flush that is over before a word can get there has not waited for one.
    one_way = one_way * (across["must_hear"] | (across["seconds"] >= one_way)).to_numpy()
    rounds = np.where((across["far"] == SEVERAL_HOSTS) & across["must_hear"], np.ceil(np.log2(max(hosts, 2))), 1)
    is_own = (rows["reason"] == OWN) | (rows["doubt"] == "clocks")
    is_late, is_progress = rows["own_reason"].isin((LATE, SIGNAL)), rows["own_reason"] == PROGRESS
    own, late, progress = map(seconds_of, (is_own, is_late, is_progress))
    from_own = np.minimum(own, np.minimum(2 * rounds * one_way, across["seconds"].to_numpy()))
    # A PE that left its last call a latency after the others is that late for this one, though it worked no longer.
    unexplained = (late - seconds_of(is_late * _for_work(rows, is_late, outside))) * (
        own + late <= _MOST_TRIPS * one_way
    )
    from_late = np.minimum(np.maximum(one_way - from_own, unexplained), 2 * one_way - from_own).clip(0, late)
    # Where nearly all of a flush is waiting for a peer's progress, so was the shortest round trip.
    is_measured = across["must_hear"].to_numpy() | (own >= _LEAST_OWN_PART * (own + progress))
    from_progress = (2 * one_way - from_own - from_late).clip(0, progress) * is_measured

    part = np.zeros(len(rows))
    for chosen, taken, whole in (
        (is_own, from_own, own),
        (is_late, from_late, late),
        (is_progress, from_progress, progress),
    ):
        parts = np.divide(taken, whole, out=np.zeros(len(whole)), where=whole > 0)
        part += chosen.to_numpy() * np.append(parts, 0)[places]
    return part


def _for_work(rows: pd.DataFrame, is_late: "pd.Series[bool]", outside: "pd.Series[float]") -> "pd.Series[float]":
    """The part of each wait that the late PE's longer time outside the library surely explains."""
    variance = rows.groupby("pe")["variance"].sum()
    extra = outside.reindex(rows["cause_pe"]).to_numpy() - outside.reindex(rows["pe"]).to_numpy()
    extra -= np.sqrt(sum(variance.reindex(rows[name], fill_value=0.0).to_numpy() for name in ("cause_pe", "pe")))
    waited = (rows["seconds"] * is_late).groupby([rows["pe"], rows["cause_pe"]]).transform("sum")
    return pd.Series(extra / waited, dtype=float).fillna(0).clip(0, 1)
