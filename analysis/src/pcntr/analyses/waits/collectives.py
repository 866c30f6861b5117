"""Waits in calls that all ranks of a communicator make: collectives, fences, and making and freeing a window."""

import pandas as pd

from pcntr.analyses.waits.charges import CALL, CAUSE, EPOCH_COLUMNS, FoundWaits, as_cause, latest
from pcntr.analyses.waits.records import NONE, Records

INSTANCE = ["key", "sequence"]


def _whole_instances(calls: pd.DataFrame) -> pd.DataFrame:
    """The calls whose every participant has a record, numbered by `instance`."""
    groups = calls.groupby(INSTANCE, sort=False)
    whole = groups["pe"].transform("size") == calls["detail"]
    return calls.assign(instance=groups.ngroup())[whole]


def charge_collectives(records: Records, charges: FoundWaits) -> None:
    for event in ("barrier", "create", "free"):
        charges.charge(f"wait_at_{event}", _with_last_to_enter(records[event], charges))
    for event in ("allreduce", "collective"):
        charges.charge("wait_at_collective", _with_root_or_last(records[event], charges))
    fences = _with_last_to_enter(records["fence"], charges)
    first_exit = fences.groupby("instance", sort=False)["end"].transform("min")
    waits = charges.charge("wait_at_fence", fences[fences["awaited"] <= first_exit + charges.slack_ns])

    transfers = records["fence_transfers"]
    remote = transfers[transfers["pe"] != transfers["peer"]]
    last = as_cause(latest(remote, [*INSTANCE, "peer"], "end"), "end", *INSTANCE, "peer")
    aimed_at = waits[[*CALL, "sequence"]].merge(last.rename(columns={"peer": "pe"}), on=[*INSTANCE, "pe"])
    charges.charge("early_fence", aimed_at)
    charges.epochs.append(_closed_epochs(fences, transfers, remote))


def _with_last_to_enter(calls: pd.DataFrame, charges: FoundWaits) -> pd.DataFrame:
    whole = _whole_instances(calls)
    charges.unmatched += len(calls) - len(whole)
    last = whole.loc[whole.groupby("instance", sort=False)["start"].idxmax()]
    return whole.merge(as_cause(last, "start", "instance"), on="instance")


def _with_root_or_last(calls: pd.DataFrame, charges: FoundWaits) -> pd.DataFrame:
    """A call that names a `peer` needs only that root."""
    whole = _with_last_to_enter(calls, charges)
    roots = as_cause(whole, "start", "instance").assign(peer=whole["pe"])
    rooted = whole[whole["peer"] != NONE].drop(columns=CAUSE).merge(roots, on=["instance", "peer"])
    return pd.concat([whole[whole["peer"] == NONE], rooted])


def _closed_epochs(fences: pd.DataFrame, transfers: pd.DataFrame, remote: pd.DataFrame) -> pd.DataFrame:
    """A fence that follows no transfer on any rank only opens an epoch."""
    closing = fences.merge(transfers[INSTANCE].drop_duplicates(), on=INSTANCE)
    needed = remote.groupby([*INSTANCE, "peer"], sort=False).size().rename("needed").reset_index()
    closing = closing.merge(needed.rename(columns={"peer": "pe"}), on=[*INSTANCE, "pe"], how="left")
    closing = closing.assign(pairs=closing["detail"] - 1, needed=closing["needed"].fillna(0))
    return closing[list(EPOCH_COLUMNS)].astype("int64")
