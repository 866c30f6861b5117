"""Waits for a lock, and for a target that has to enter the library."""

import numpy as np
import pandas as pd

from pcntr.analyses.waits.charges import CALL, CALL_ID, CAUSE, FoundWaits, latest, longest_calls
from pcntr.analyses.waits.records import NONE, Records

_LOCK = ["key", "pe", "peer"]
_EXCLUSIVE = 1


def charge_passive(records: Records, charges: FoundWaits) -> None:
    locks = records["lock"]
    later = pd.concat([records["flush"], records["unlock"], longest_calls(records["lock_transfers"])[locks.columns]])
    calls = pd.concat([locks.assign(locking=True), later.assign(locking=False)], ignore_index=True)
    contended = _charge_contention(records, charges, calls) if (locks["detail"] == _EXCLUSIVE).any() else calls[:0]
    # A call on the whole window waits for the targets of the transfers that it completes.
    everywhere = calls[(calls["peer"] == NONE) & ~calls["locking"]].drop(columns="peer")
    targets = records["lock_transfers"][["key", "pe", "sequence", "peer"]]
    aimed = pd.concat([calls[calls["peer"] != NONE], everywhere.merge(targets, on=["key", "pe", "sequence"])])
    charge_progress(records, charges, aimed, contended)


def nearest(
    left: pd.DataFrame, right: pd.DataFrame, left_on: str, right_on: str, by: list[str], after: bool = False
) -> pd.DataFrame:
    """Each left row with the last right row before it, or the first after it. Those without one are dropped."""
    found = pd.merge_asof(
        left[[*by, left_on]].assign(left_row=np.arange(len(left))).sort_values(left_on, kind="stable"),
        right[[*by, right_on]].assign(right_row=np.arange(len(right))).sort_values(right_on, kind="stable"),
        left_on=left_on,
        right_on=right_on,
        by=by,
        direction="forward" if after else "backward",
    ).dropna()
    # Joined by position, since the merge turns columns with gaps into floats.
    added = right.drop(columns=by).iloc[found["right_row"].astype("int64")]
    return pd.concat([left.iloc[found["left_row"]].reset_index(drop=True), added.reset_index(drop=True)], axis=1)


def _holdings(records: Records) -> pd.DataFrame:
    """A row for each lock that was released.

    MPI may grant a lock after MPI_Win_lock returns. `held_by` is the end of its first flush or its unlock, when it has.
    """
    locks = records["lock"][[*_LOCK, "end", "detail"]].set_axis([*_LOCK, "asked", "mode"], axis=1)
    unlocks = records["unlock"][[*_LOCK, "start", "end", "site"]]
    held = nearest(
        unlocks.set_axis([*_LOCK, "releasing", "released", "cause_site"], axis=1), locks, "releasing", "asked", _LOCK
    )
    flushes = records["flush"][[*_LOCK, "end"]].rename(columns={"end": "flushed"})
    flushed = nearest(held[[*_LOCK, "asked"]].assign(row=held.index), flushes, "asked", "flushed", _LOCK, after=True)
    held_by = held["released"].to_numpy().copy()
    held_by[flushed["row"]] = np.minimum(held_by[flushed["row"]], flushed["flushed"])
    return held.assign(held_by=held_by).rename(columns={"pe": "cause_pe"})


def _charge_contention(records: Records, charges: FoundWaits, calls: pd.DataFrame) -> pd.DataFrame:
    held = _holdings(records)
    own = records["lock"][[*_LOCK, "start", "detail"]].set_axis([*_LOCK, "locked", "own_mode"], axis=1)
    # A call under MPI_Win_lock_all finds no exclusive lock of its own, or one that it has released since.
    ended = records["unlock"][[*_LOCK, "end"]].rename(columns={"end": "unlocked"})
    own = nearest(own[own["own_mode"] == _EXCLUSIVE], ended, "locked", "unlocked", _LOCK, after=True)
    # Just before its end, so that an unlock does not find its own release.
    calls = calls[[*CALL, "peer", "locking"]].assign(before_end=calls["end"] - 1)
    exclusive = nearest(calls, own, "start", "locked", _LOCK)
    exclusive = exclusive[exclusive["start"] < exclusive["unlocked"]][calls.columns]
    held_alone, held_everywhere = held[held["mode"] == _EXCLUSIVE], held[held["peer"] == NONE].drop(columns="peer")
    conflicts = (
        (calls, held_alone, ["key", "peer"]),
        (calls[calls["peer"] == NONE], held_alone.drop(columns="peer"), ["key"]),
        (exclusive, held, ["key", "peer"]),
        (exclusive, held_everywhere, ["key"]),
    )
    candidates = [
        _releases(waiters, holders, by, instant)
        for waiters, holders, by in conflicts
        for instant in ("releasing", "released")
    ]
    return charges.charge("lock_contention", latest(pd.concat(candidates), CALL_ID, "awaited"))


def _releases(calls: pd.DataFrame, holders: pd.DataFrame, by: list[str], instant: str) -> pd.DataFrame:
    """The calls during which another PE began, or ended, to release a lock that it had first."""
    pairs = nearest(calls[calls["key"].isin(holders["key"])], holders, "before_end", instant, by)
    had_it_first = pairs["locking"] | ((pairs["asked"] <= pairs["start"]) & (pairs["held_by"] <= pairs["end"]))
    pairs = pairs[(pairs[instant] > pairs["start"]) & (pairs["cause_pe"] != pairs["pe"]) & had_it_first]
    return pairs.assign(awaited=np.minimum(pairs["released"], pairs["end"]))[[*CALL, *CAUSE]]


def charge_progress(records: Records, charges: FoundWaits, calls: pd.DataFrame, charged: pd.DataFrame) -> None:
    """Charges `calls` with their `peer`'s time outside the library. `charged` has the `end` of their other waits."""
    absences = records["outside"].sort_values(["pe", "end"], ignore_index=True)
    length = absences["end"] - absences["start"]
    absences = pd.DataFrame(
        {"peer": absences["pe"], "left": absences["start"], "back": absences["end"], "cause_site": absences["site"]}
    ).assign(so_far=length.groupby(absences["pe"]).cumsum())

    aimed = calls[(calls["peer"] != calls["pe"]) & calls["peer"].isin(absences["peer"])][[*CALL, "peer"]]

    granted = charged[[*CALL_ID, "end"]].rename(columns={"end": "granted"}).astype({"granted": "Int64"})
    aimed = aimed.merge(granted, on=CALL_ID, how="left")
    aimed = aimed.assign(
        since=aimed["granted"].fillna(aimed["start"]).astype("int64") + 1, limit=aimed["end"] + charges.slack_ns
    )
    pairs = nearest(aimed.drop(columns="granted"), absences, "limit", "back", ["peer"])
    first = absences[["peer", "left", "back", "so_far"]].set_axis(
        ["peer", "first_left", "first_back", "first_so_far"], axis=1
    )
    pairs = nearest(pairs[pairs["back"] >= pairs["since"]], first, "since", "first_back", ["peer"], after=True)

    # All of the target's absences that ended within the call, laid end to end.
    waited = (
        pairs["so_far"]
        - pairs["first_so_far"]
        + pairs["first_back"]
        - np.maximum(pairs["first_left"], pairs["since"] - 1)
    )
    pairs = latest(pairs.assign(waited=waited, awaited=pairs["back"], cause_pe=pairs["peer"]), CALL_ID, "waited")
    charges.charge("wait_for_progress", pairs.assign(start=pairs["back"] - pairs["waited"]))
