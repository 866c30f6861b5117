"""Puts the waits that `--waits` has recorded in place of the sampled ones."""

import numpy as np
import pandas as pd

from pcntr.analyses.thresholds import FRACTION
from pcntr.analyses.waiting.columns import blocks_of
from pcntr.analyses.waiting.reasons import LATE, LOCK, NONE, PROGRESS, SIGNAL, UNKNOWN
from pcntr.analyses.waits.charges import PART_OF
from pcntr.analyses.waits.result import Waits

_REASONS = {"lock_contention": LOCK, "wait_for_progress": PROGRESS, "wait_for_signal": SIGNAL}
PLACE = ["pe", "site", "call"]
_WAIT = [*PLACE, "own_reason"]


def seconds_at(rows: pd.DataFrame, at: pd.DataFrame, keys: list[str]) -> np.ndarray:
    """For each row of `at`, the seconds of those `rows` that agree with it in `keys`."""
    seconds, rows, at = np.zeros(len(at)), rows[[*keys, "seconds"]], at[keys]
    every = [[np.ones(len(of), bool) for of in (rows, at)]]
    for given, wanted in blocks_of(rows["pe"], at["pe"]) if "pe" in keys else every:
        if given.any() and wanted.any():
            sums = rows[given].groupby(keys, observed=True)["seconds"].sum()
            seconds[wanted] = sums.reindex(pd.MultiIndex.from_frame(at[wanted]), fill_value=0.0).to_numpy(float)
    return seconds


def _part(seconds: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.asarray(np.divide(seconds, whole, out=np.zeros(len(whole)), where=whole > 0).clip(0, 1))


def with_records(sampled: pd.DataFrame, found: Waits, times: pd.DataFrame) -> pd.DataFrame:
    """Records give the exact time. Only snapshots show that the awaited PE was itself waiting, or in another call."""
    if found.clock_error is None or found.instances.empty:
        return sampled
    recorded = _summed(found).merge(times[[*PLACE, "polls", "meets"]])
    # A loop of polls is recorded whole. Only snapshots tell whether it also worked, and that part is not in the call.
    limit = seconds_at(times, recorded, PLACE) * (seconds_at(sampled[sampled["own_reason"] != ""], recorded, PLACE) > 0)
    recorded["seconds"] *= np.where(recorded["polls"], _part(limit, seconds_at(recorded, recorded, PLACE)), 1)

    exact = seconds_at(recorded, sampled, _WAIT)
    is_passed_on = (exact > 0) & (~sampled["direct"] | (sampled["cause_inside"] & (sampled["reason"] != LOCK)))
    parts = _part(sampled["seconds"].to_numpy(), seconds_at(sampled, sampled, _WAIT))
    # One snapshot says little about a sum of many waits.
    passed_on = sampled.assign(seconds=exact * parts * (1 - 1 / sampled["snapshots"].clip(1)))[is_passed_on]
    unrecorded = sampled[exact == 0]
    if not (found.unmatched or found.capped):
        unrecorded = unrecorded[(unrecorded["reason"] != UNKNOWN) | (seconds_at(recorded, unrecorded, PLACE[1:]) == 0)]
    room = seconds_at(times, unrecorded, PLACE) - seconds_at(recorded, unrecorded, PLACE)
    unrecorded = unrecorded.assign(
        seconds=unrecorded["seconds"] * _part(room, seconds_at(unrecorded, unrecorded, PLACE))
    )
    recorded["seconds"] *= 1 - _part(seconds_at(passed_on, recorded, _WAIT), seconds_at(recorded, recorded, _WAIT))
    return pd.concat([rows for rows in (recorded, passed_on, unrecorded) if len(rows)] or [sampled], ignore_index=True)


def _summed(found: Waits) -> pd.DataFrame:
    keys = ["pattern", *PLACE, "cause_pe", "cause_site", "cause_call"]
    sums = found.instances.groupby(keys, observed=True, dropna=False)["seconds"].agg(seconds="sum", count="size")
    texts = [key for key in keys if not key.endswith("pe")]
    rows = (
        sums.reset_index().astype(dict.fromkeys(texts, "object")).fillna(dict.fromkeys(texts, "") | {"cause_pe": NONE})
    )
    # Waits that are not much longer than the error of the clocks may be made of it. The snapshots judge those.
    rows = rows[rows["count"] * found.usual_clock_error <= FRACTION * rows["seconds"]].reset_index(drop=True)
    parts, whole = rows[rows["pattern"].isin(list(PART_OF))].replace({"pattern": PART_OF}), ["pattern", *PLACE]
    rows["seconds"] *= 1 - _part(seconds_at(parts, rows, whole), seconds_at(rows, rows, whole))
    reasons = rows["pattern"].map(lambda pattern: _REASONS.get(pattern, LATE))
    rows = rows.rename(columns={"cause_site": "cause_next_site", "cause_call": "cause_next_call"})
    return rows.assign(
        reason=reasons, own_reason=reasons, method="records", direct=True, cause_inside=False, variance=0.0
    )
