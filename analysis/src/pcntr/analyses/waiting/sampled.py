"""Shares out each site's sampled time on each PE as its snapshots were, or else by what the call is."""

from typing import Any

import numpy as np
import pandas as pd

from pcntr.analyses.waiting.columns import METHODS, in_blocks
from pcntr.analyses.waiting.reasons import BRIEF_NS, CODE, COPY_NS_PER_BYTE, NONE, ROUND_TRIP_NS
from pcntr.analyses.waiting.steps import cells

_CAUSE = {f"cause_{name}": name for name in ("pe", "inside", "site", "next")}
_SITE = ["pe", "site"]
_NARROW = {
    **dict.fromkeys(("pe", "site", "snapshots", *_CAUSE), "int32"),
    **dict.fromkeys(("reason", "own_reason"), "int8"),
}
_KEPT = [*_NARROW, "direct", "method", "is_brief", "meets", "polls", "seconds", "error", "whole", "wakeups", "calls"]


def seen_parts(states: pd.DataFrame, whole_run: pd.DataFrame) -> pd.DataFrame:
    """The `part` of each `pe`'s snapshots in each `site` that has each `reason` and cause."""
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
    return split.assign(part=split["weight"] / split.groupby(_SITE)["weight"].transform("sum"))


def shares(times: pd.DataFrame, seen: pd.DataFrame, last_pe: int) -> pd.DataFrame:
    """Splits the rows of `times`, a `pe` and `site` each, into their `seen_parts`. What they leave is the calls' own.

    Each part also has the seconds of its `whole` row.
    """
    split = times.assign(whole=times["seconds"]).merge(seen, how="left")
    split = split.fillna({"part": 1.0, "snapshots": 0, "direct": True, "is_brief": False})
    split = split.fillna(dict.fromkeys(("reason", "own_reason", *_CAUSE), NONE))
    split["method"] = pd.Series("snapshots", split.index, METHODS)
    split = _by_traits(split.astype({"direct": bool, "is_brief": bool}), last_pe)
    split["seconds"] *= split["part"]
    # Both the site's time and this part of it rest on samples.
    spread = (1 - split["part"]) / split["snapshots"].clip(1) + (1 - split["run_share"]) / split["wakeups"].clip(1)
    # The clocks' error is a bound, which is about two standard errors.
    split["error"] = split["seconds"] * np.sqrt(spread.clip(0) + (split["blur"].fillna(0) / 2) ** 2)
    return split[_KEPT].astype(_NARROW)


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


def without_disturbance(split: pd.DataFrame) -> pd.DataFrame:
    """In brief calls that several PEs make, only lateness beyond that of the PE which waits least is real."""
    doubtful = split["is_brief"] & split["own_reason"].isin((CODE["late"], CODE["signal"]))
    rows = split.loc[split["snapshots"] > 0, [*_SITE, "seconds"]]
    per_pe = (rows["seconds"] * doubtful[rows.index]).groupby([rows["site"], rows["pe"]]).transform("sum")
    least = per_pe.groupby(rows["site"]).transform("min") * (rows.groupby("site")["pe"].transform("nunique") > 1)
    real = (rows["seconds"] * (1 - least / per_pe)).reindex(split.index)
    return split.drop(columns="is_brief").assign(seconds=split["seconds"].mask(doubtful, real).fillna(0))


def by_site_times(split: pd.DataFrame, seconds: "pd.Series[float]") -> pd.DataFrame:
    """For runs that lack some PE's snapshots, or whose hosts woke by their own clocks: compares times in a call.

    In a meeting, what a PE has beyond the least is waiting for that one. Any other waiting needs a PE to be elsewhere.
    `seconds` are the PEs'.
    """
    unknown = split["reason"].isin([CODE[name] for name in ("clocks", "absent", "unseen")])
    site, seen, pes = split["site"], split["snapshots"] > 0, split["pe"].groupby(split["site"])
    lacks_snapshots = site.isin(site[unknown & seen].unique()) | ~site.isin(site[seen].unique())
    chosen = lacks_snapshots & (pes.transform("min") < pes.transform("max"))
    late, doubts = _compared(split, _at_sites(split, unknown, chosen), seconds)
    return pd.concat([split[~(unknown & chosen)], late, doubts], ignore_index=True)


def _at_sites(split: pd.DataFrame, unknown: "pd.Series[bool]", chosen: "pd.Series[bool]") -> pd.DataFrame:
    """For each chosen PE and site: the `row` with most unknown time, all that is `unknown`, and all but the waits."""
    rows = split[_SITE].assign(
        unknown=split["seconds"] * unknown, seconds=split["seconds"] * (split["own_reason"] == NONE), row=split.index
    )[chosen]
    rows["rank"] = np.argsort(np.argsort(rows["unknown"].to_numpy()))

    def summed(own: pd.DataFrame) -> pd.DataFrame:
        groups = own.groupby(_SITE)
        sums = groups[["seconds", "unknown"]].transform("sum")
        return own.assign(seconds=sums["seconds"], unknown=sums["unknown"])[
            own["rank"] == groups["rank"].transform("max")
        ]

    rows = in_blocks(rows, summed)
    return rows.sort_values("rank", ignore_index=True).drop(columns="rank")


def _compared(split: pd.DataFrame, met: pd.DataFrame, seconds: "pd.Series[float]") -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows of lateness, and those of the time that stays unknown."""

    def of(name: str, rows: pd.DataFrame = met) -> np.ndarray:
        return split[name].to_numpy()[rows["row"]]

    def error(rows: pd.DataFrame) -> np.ndarray:
        return np.asarray(rows["seconds"] / np.sqrt(of("wakeups", rows).clip(1)))

    def copies(rows: pd.DataFrame, **columns: Any) -> pd.DataFrame:
        unseen = {"own_reason": NONE, "snapshots": 0, **dict.fromkeys(_CAUSE, NONE)}
        return split.take(rows["row"].to_numpy()).assign(**unseen | columns).astype(_NARROW).astype({"method": METHODS})

    last = met.loc[met[["site", "seconds"]].sort_values("seconds").drop_duplicates("site").index]
    at = pd.Index(last["site"]).get_indexer(pd.Index(met["site"]))
    excess = np.minimum(met["seconds"] - last["seconds"].to_numpy()[at], met["unknown"]).to_numpy()
    elsewhere = float(seconds.sum()) - met.groupby("site")["seconds"].transform("sum").to_numpy()
    elsewhere -= (seconds.reindex(met["pe"]).to_numpy() - of("whole")).clip(0)
    is_brief = (last["seconds"].to_numpy() * 1e9 < BRIEF_NS * of("calls", last))[at] & ~of("polls")
    left = np.minimum(met["unknown"].to_numpy() - excess, elsewhere.clip(0) * ~is_brief) + excess * ~of("meets")
    is_late = of("meets") & (excess != 0)
    late = copies(
        met[is_late],
        seconds=excess[is_late],
        error=np.hypot(error(met[is_late]), error(last)[at[is_late]]),
        cause_pe=last["pe"].to_numpy()[at[is_late]],
        method="site times",
        direct=True,
        reason=CODE["late"],
        own_reason=CODE["late"],
    )
    return late, copies(met[left != 0], seconds=left[left != 0])
