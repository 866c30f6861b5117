"""Turns each site's sampled time on each PE into waiting, by the snapshots or else by comparing the PEs."""

import numpy as np
import pandas as pd

from pcntr.analyses.account.links import LATE, LOCK, PROGRESS
from pcntr.analyses.account.snapshots import NONE

WAIT_KEYS = ["reason", "own_reason", "direct", "cause_pe", "cause_inside", "cause_site", "cause_next"]
KINDS_THAT_SYNCHRONIZE = ("barrier", "collective", "sync")
_DISTURBED_NS = 40_000
"""A wake-up stops its PE for about this long, so in a shorter call the other PEs can seem to wait for that one."""
_CLOCKS_AGREE_NS = 10_000_000
"""On different hosts, snapshots are trusted only for calls that are long beside the error of synchronized clocks."""


def by_snapshots(times: pd.DataFrame, states: pd.DataFrame, whole_run: pd.DataFrame, one_clock: bool) -> pd.DataFrame:
    """The rows of `times`, a `pe` and `site` each, split by `WAIT_KEYS`. Time that is no waiting has no `reason`."""
    seen = states[(states["inside"] != 0) & states["known"]]
    if not one_clock:
        seen = seen[seen.groupby("site")["mean_ns"].transform("mean") >= _CLOCKS_AGREE_NS]
    named = seen["waiting"] & (seen["cause"] != NONE)
    cause = whole_run.iloc[seen["cause"].where(named, 0)].set_index(seen.index)
    seen = seen.assign(
        weight=(seen["end"] - seen["start"]).clip(1),
        **{f"cause_{name}": cause[name].where(named, NONE) for name in ("pe", "inside", "site", "next")},
    )
    split = seen.groupby(["pe", "site", *WAIT_KEYS], as_index=False).agg(
        weight=("weight", "sum"), snapshots=("weight", "size"), mean_ns=("mean_ns", "mean")
    )
    at_site = split.groupby(["pe", "site"])
    split["part"] = split["weight"] / at_site["weight"].transform("sum")
    split["of"] = at_site["snapshots"].transform("sum")
    split = split.merge(times)
    split["seconds"] *= split["part"]
    # Both the site's time and this part of it rest on samples.
    spread = (1 - split["part"]) / split["snapshots"] + (1 - split["run_share"]) / split["wakeups"].clip(1)
    split["error"] = split["seconds"] * np.sqrt(spread.clip(0))
    return _without_disturbance(split)


def _without_disturbance(split: pd.DataFrame) -> pd.DataFrame:
    """In short calls that several PEs make, only lateness beyond that of the PE which waits least is real."""
    doubtful = ~split["own_reason"].isin((NONE, LOCK, PROGRESS))
    doubtful &= split.groupby("site")["mean_ns"].transform("mean") < _DISTURBED_NS
    per_pe = (split["seconds"] * doubtful).groupby([split["site"], split["pe"]]).transform("sum")
    least = per_pe.groupby(split["site"]).transform("min") * (split.groupby("site")["pe"].transform("nunique") > 1)
    return split.assign(seconds=split["seconds"].where(~doubtful, split["seconds"] * (1 - least / per_pe)).fillna(0))


def by_site_times(met: pd.DataFrame, useful: "pd.Series[float]") -> pd.DataFrame:
    """Where PEs meet, the one with least time in the call is taken to be late, and the others' excess as waiting."""
    met = met[(met.groupby("site")["pe"].transform("size") > 1) & (met.groupby("site")["wakeups"].transform("sum") > 0)]
    met = met.assign(useful=useful.reindex(met["pe"]).to_numpy())
    last = met.sort_values(["seconds", "useful"], ascending=[True, False]).drop_duplicates("site").set_index("site")
    last = last.reindex(met["site"]).set_index(met.index)
    error = np.hypot(*(of["seconds"] / np.sqrt(of["wakeups"].clip(1)) for of in (met, last)))
    excess = met["seconds"] - last["seconds"]
    reason = np.where(excess > 0, LATE, NONE)
    return met.assign(
        seconds=excess, error=error, snapshots=0, reason=reason, own_reason=reason, direct=True, cause_pe=last["pe"]
    ).assign(cause_inside=0, cause_site=NONE, cause_next=NONE)
