"""One table of all waiting: from the records of `--waits` where there are any, and else from the account."""

import numpy as np
import pandas as pd

from pcntr.analyses.account import Account
from pcntr.analyses.findings.cost import IN_CALL, LATE, LOCK, PROGRESS
from pcntr.analyses.waits.charges import PART_OF
from pcntr.analyses.waits.result import waits
from pcntr.callsites.source import Source

NOBODY = -1
COLUMNS = {
    "pe": "int64",
    **dict.fromkeys(("site", "call", "reason"), "object"),
    # The awaited PE, and the calls around its stretch of code. Texts are empty where unknown.
    "cause_pe": "int64",
    **dict.fromkeys(("after_site", "after_call", "before_site", "before_call"), "object"),
    # The line in which the awaited PE lost the time, if it was in the library.
    **dict.fromkeys(("root_site", "root_call"), "object"),
    # The pattern of a recorded wait, and how many there were.
    "pattern": "object",
    "count": "float64",
    # Whether the chain of waits ends in one for a flag.
    "for_flag": "float64",
    **dict.fromkeys(("seconds", "error"), "float64"),
}

_REASONS = {"lock_contention": LOCK, "wait_for_progress": PROGRESS}
_FEWEST_SNAPSHOTS = 5
_SAMPLES_OF_A_LOOP = 30
_PLACE = ["pe", "site", "call"]
_WAIT = [*_PLACE, "own_reason"]


def waiting_table(source: Source, account: Account, times: pd.DataFrame) -> pd.DataFrame:
    """`times` has each `pe`'s sampled `seconds` in each `site` and `call`, and whether that is aimed at itself."""
    sampled, recorded = _sampled(account, times), _recorded(source)
    recorded = _without_work(recorded, account, times) if len(recorded) else recorded
    both = _joined(sampled, recorded, times) if len(recorded) else sampled
    return both.reindex(columns=list(COLUMNS)).astype(COLUMNS)


def _texts(frame: pd.DataFrame) -> pd.DataFrame:
    texts = frame.select_dtypes(["string", "object"]).columns
    return frame.astype(dict.fromkeys(texts, "object")).fillna(dict.fromkeys(texts, "") | {"cause_pe": NOBODY})


def _sampled(account: Account, times: pd.DataFrame) -> pd.DataFrame:
    rows = _texts(account.waits).merge(times.loc[times["local"] == 0, _PLACE])
    rows = rows.astype({"seconds": "float64", "error": "float64", "direct": bool, "cause_inside": bool})
    pes = max(len(account.pes), 1)
    whole = _texts(account.sites[["site", "call"]]).assign(seconds=account.sites["seconds"].astype("float64") * pes)
    scale = pd.Series(seconds_at(times, rows, ["site", "call"])) / seconds_at(whole, rows, ["site", "call"])
    busy = rows["cause_inside"] & (rows["reason"] != LOCK)
    return rows.assign(
        for_flag=rows["reason"] == "signal",
        reason=rows["reason"].replace("signal", LATE).mask(busy, IN_CALL),
        own_reason=rows["own_reason"].replace("signal", LATE),
        **{f"root_{name}": rows[f"cause_{name}"].where(busy, "") for name in ("site", "call")},
        **{f"after_{name}": rows[f"cause_{name}"] for name in ("site", "call")},
        **{f"before_{name}": rows[f"cause_next_{name}"] for name in ("site", "call")},
        **{name: rows[name] * scale.fillna(0) for name in ("seconds", "error")},
    )


def _recorded(source: Source) -> pd.DataFrame:
    found = waits(source)
    if found.clock_error is None or found.instances.empty:
        return pd.DataFrame()
    keys = ["pattern", *_PLACE, "cause_pe", "cause_site", "cause_call"]
    sums = found.instances.groupby(keys, observed=True, dropna=False)["seconds"].agg(seconds="sum", count="size")
    rows = _texts(sums.reset_index().astype({key: "string" for key in keys if not key.endswith("pe")}))
    # Every wait can be off by the error of the clocks.
    rows["seconds"] = (rows["seconds"] - rows["count"] * found.clock_error).clip(lower=0)
    parts = rows[rows["pattern"].isin(list(PART_OF))].replace({"pattern": PART_OF})
    whole = ["pattern", *_PLACE]
    rows["seconds"] *= (1 - pd.Series(seconds_at(parts, rows, whole)) / seconds_at(rows, rows, whole)).clip(0).fillna(0)
    reasons = rows["pattern"].map(lambda pattern: _REASONS.get(pattern, LATE))
    rows = rows.rename(columns={"cause_site": "before_site", "cause_call": "before_call"})
    return rows.assign(reason=reasons, own_reason=reasons, error=0.0)


def _without_work(recorded: pd.DataFrame, account: Account, times: pd.DataFrame) -> pd.DataFrame:
    """A recorded loop of tests was work, and no wait, if samples found its PE outside the library for most of it."""
    wakeups, seconds = (float(account.sites[name].sum()) for name in ("wakeups", "seconds"))
    waited = seconds_at(recorded, recorded, _PLACE)
    is_sampled = waited * wakeups > _SAMPLES_OF_A_LOOP * seconds * len(account.pes)
    polls = recorded["call"].str.contains("test|iprobe|improbe", case=False)
    worked = polls.to_numpy(bool) & is_sampled & (waited > 2 * seconds_at(times, recorded, _PLACE))
    return recorded.drop(recorded.index[worked]).reset_index(drop=True)


def _joined(sampled: pd.DataFrame, recorded: pd.DataFrame, times: pd.DataFrame) -> pd.DataFrame:
    """Records give the exact time. Only snapshots show that the awaited PE was itself waiting, or in another call."""
    exact, estimate = seconds_at(recorded, sampled, _WAIT), seconds_at(sampled, sampled, _WAIT)
    enough = sampled.groupby(_WAIT)["snapshots"].transform("sum") >= _FEWEST_SNAPSHOTS
    elsewhere = enough & ((sampled["reason"] != sampled["own_reason"]) | ~sampled["direct"]) & (exact > 0)
    passed_on = sampled.assign(seconds=sampled["seconds"] * exact / estimate)[elsewhere]
    kept = 1 - pd.Series(seconds_at(passed_on, recorded, _WAIT)) / seconds_at(recorded, recorded, _WAIT)
    unrecorded = sampled[exact == 0].reset_index(drop=True)
    room = (seconds_at(times, unrecorded, _PLACE) - seconds_at(recorded, unrecorded, _PLACE)).clip(0)
    unrecorded["seconds"] *= (pd.Series(room) / seconds_at(unrecorded, unrecorded, _PLACE)).clip(upper=1).fillna(0)
    recorded = recorded.assign(seconds=recorded["seconds"] * kept.clip(0).fillna(0))
    return pd.concat([rows for rows in (recorded, passed_on, unrecorded) if len(rows)], ignore_index=True)


def seconds_at(rows: pd.DataFrame, at: pd.DataFrame, keys: list[str]) -> np.ndarray:
    """For each row of `at`, the seconds of those `rows` that agree with it in `keys`."""
    sums = rows.groupby(keys)["seconds"].sum()
    return sums.reindex(pd.MultiIndex.from_frame(at[keys]), fill_value=0.0).to_numpy(float)
