"""Shares out each site's sampled time on each PE as its snapshots were, or else by what the call is."""

import numpy as np
import pandas as pd

from pcntr.analyses.waiting.reasons import BRIEF_NS, CODE, COPY_NS_PER_BYTE, NONE, ROUND_TRIP_NS
from pcntr.analyses.waiting.steps import cells

_CAUSE = {f"cause_{name}": name for name in ("pe", "inside", "site", "next")}
_SITE = ["pe", "site"]


def shares(times: pd.DataFrame, states: pd.DataFrame, whole_run: pd.DataFrame, last_pe: int) -> pd.DataFrame:
    """Splits the rows of `times`, a `pe` and `site` each, by `reason` and cause. What they leave is the calls' own."""
    seen = states[(states["inside"] != 0) & (states["reason"] != NONE)]
    seen = seen.assign(
        weight=(seen["end"] - seen["start"]).clip(1),
        is_brief=seen["length"] < BRIEF_NS,
        **{name: cells(whole_run, column, seen["cause"]) for name, column in _CAUSE.items()},
    )
    keys = [*_SITE, "reason", "own_reason", "direct", *_CAUSE, "is_brief"]
    split = seen.groupby(keys, as_index=False).agg(
        weight=("weight", "sum"), snapshots=("weight", "size"), blur=("blur", "mean")
    )
    split["part"] = split["weight"] / split.groupby(_SITE)["weight"].transform("sum")
    split = times.merge(split, how="left").fillna({"part": 1.0, "snapshots": 0, "direct": True, "is_brief": False})
    split = split.fillna(dict.fromkeys(("reason", "own_reason", *_CAUSE), NONE)).assign(method="snapshots")
    split = _by_traits(split.astype({"direct": bool, "is_brief": bool}), last_pe)
    split["seconds"] *= split["part"]
    # Both the site's time and this part of it rest on samples.
    spread = (1 - split["part"]) / split["snapshots"].clip(1) + (1 - split["run_share"]) / split["wakeups"].clip(1)
    # The clocks' error is a bound, which is about two standard errors.
    split["error"] = split["seconds"] * np.sqrt(spread.clip(0) + (split["blur"].fillna(0) / 2) ** 2)
    return _without_disturbance(split)


def _by_traits(split: pd.DataFrame, last_pe: int) -> pd.DataFrame:
    """Some calls cannot wait and some can only wait. Of the others, only a quick one needs no snapshot to be judged."""
    unseen = split["reason"] == NONE
    is_quick = split["seconds"] * 1e9 < ROUND_TRIP_NS * split["calls"] + COPY_NS_PER_BYTE * split["bytes"]
    for_last = split["ends"] & (split["own_reason"] == NONE)
    for_flag = unseen & split["flag"] & ~split["polls"]
    own = split["needs_nobody"] | (unseen & is_quick & ~split["polls"] & ~split["meets"])
    reason = np.select(
        [for_last, for_flag, own & (split["reason"] != CODE["aside"]), unseen],
        [CODE["late"], CODE["signal"], CODE["own"], CODE["unseen"]],
        split["reason"],
    )
    return split.assign(
        reason=reason,
        own_reason=split["own_reason"].mask(
            for_last | for_flag | own, np.where(own & ~for_last & ~for_flag, NONE, reason)
        ),
        direct=split["direct"] | for_last,
        cause_pe=split["cause_pe"].mask(for_last, last_pe),
        method=split["method"].mask(unseen, ""),
    )


def _without_disturbance(split: pd.DataFrame) -> pd.DataFrame:
    """In brief calls that several PEs make, only lateness beyond that of the PE which waits least is real."""
    doubtful = split["is_brief"] & split["own_reason"].isin((CODE["late"], CODE["signal"]))
    per_pe = (split["seconds"] * doubtful).groupby([split["site"], split["pe"]]).transform("sum")
    seen = split["pe"].where(split["snapshots"] > 0)
    least = per_pe.where(seen.notna()).groupby(split["site"]).transform("min")
    least *= seen.groupby(split["site"]).transform("nunique") > 1
    return split.assign(seconds=split["seconds"].mask(doubtful, split["seconds"] * (1 - least / per_pe)).fillna(0))


def by_site_times(split: pd.DataFrame, seconds_on_all_pes: float) -> pd.DataFrame:
    """For runs that lack some PE's snapshots, or whose hosts woke by their own clocks: compares times in a call.

    In a meeting, what a PE has beyond the least is waiting for that one. Any other waiting needs a PE to be elsewhere.
    """
    unknown = split["reason"].isin([CODE[name] for name in ("clocks", "absent", "unseen")])
    at_site = split.assign(seen=split["snapshots"] > 0, doubted=unknown & (split["snapshots"] > 0)).groupby("site")
    chosen = (at_site["doubted"].transform("any") | ~at_site["seen"].transform("any")) & (
        at_site["pe"].transform("nunique") > 1
    )
    rows = split.assign(unknown=split["seconds"] * unknown, seconds=split["seconds"] * (split["own_reason"] == NONE))[
        chosen
    ]
    met = rows.sort_values("unknown").drop_duplicates(_SITE, keep="last")
    met[["seconds", "unknown"]] = rows.groupby(_SITE)[["seconds", "unknown"]].transform("sum").loc[met.index]
    last = (
        met.sort_values("seconds").drop_duplicates("site").set_index("site").reindex(met["site"]).set_index(met.index)
    )
    excess = np.minimum(met["seconds"] - last["seconds"], met["unknown"])
    elsewhere = seconds_on_all_pes - met.groupby("site")["seconds"].transform("sum") - met["elsewhere"]
    is_brief = (last["seconds"] * 1e9 < BRIEF_NS * last["calls"]) & ~met["polls"]
    in_turn = np.minimum(met["unknown"] - excess, elsewhere.clip(0) * ~is_brief)
    met = met.assign(own_reason=NONE, snapshots=0, **dict.fromkeys(_CAUSE, NONE))
    error = np.hypot(*(of["seconds"] / np.sqrt(of["wakeups"].clip(1)) for of in (met, last)))
    late = met.assign(seconds=excess, error=error, cause_pe=last["pe"], method="site times", direct=True)
    late = late.assign(reason=CODE["late"], own_reason=CODE["late"])[met["meets"]]
    doubts = met.assign(seconds=in_turn + excess * ~met["meets"])
    return pd.concat([split[~(unknown & chosen)], late, doubts], ignore_index=True)
