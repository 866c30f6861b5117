"""Waits in post/start/complete/wait."""

import numpy as np
import pandas as pd

from pcntr.analyses.waits.charges import CALL, CAUSE, EPOCH_COLUMNS, FoundWaits, latest, longest_calls
from pcntr.analyses.waits.records import NONE, Records

_EPOCH = ["key", "pe", "sequence"]
_ACCESS = ["key", "origin", "access"]
_EXPOSURE = ["key", "target", "exposure"]
_PAIR = ["key", "origin", "target", "turn"]


def charge_neighbours(records: Records, charges: FoundWaits) -> None:
    starts = _per_member(records, "start", "origin", "target", "access")
    posts = _per_member(records, "post", "target", "origin", "exposure")
    transfers = records["start_transfers"].rename(columns={"peer": "target"})
    transfers = transfers.assign(origin=transfers["pe"], access=transfers["sequence"])
    posted = posts[_PAIR].assign(awaited=posts["start"], cause_pe=posts["target"], cause_site=posts["site"])
    _charge_origins(records, charges, starts.merge(posted, on=_PAIR), transfers)

    completes = records["complete"][[*_EPOCH, "start", "site"]].set_axis([*_ACCESS, "awaited", "cause_site"], axis=1)
    accesses = starts[[*_PAIR, "access", "end"]].merge(completes, on=_ACCESS)
    ends = transfers[[*_ACCESS, "target", "end"]].rename(columns={"end": "last_transfer"})
    # Nullable, or the merge would round the times to floats.
    accesses = accesses.merge(ends.astype({"last_transfer": "Int64"}), on=[*_ACCESS, "target"], how="left")
    accesses = accesses.assign(
        needed=accesses["last_transfer"].notna(),
        idle_since=accesses["last_transfer"].fillna(accesses["end"]).astype("int64"),
        cause_pe=accesses["origin"],
    )
    _charge_targets(records, charges, posts[[*_PAIR, "exposure", "members"]].merge(accesses, on=_PAIR))


def _per_member(records: Records, event: str, own: str, other: str, epoch: str) -> pd.DataFrame:
    """An origin's n-th start that names a target meets that target's n-th post that names the origin."""
    members = records.members[records.members["member"] != NONE]
    members = members.assign(members=members.groupby(["pe", "detail"])["member"].transform("size"))
    rows = records[event][[*_EPOCH, "detail", "start", "end", "site"]].merge(members, on=["pe", "detail"])
    rows = rows.sort_values("sequence", kind="stable").rename(columns={"pe": own, "member": other, "sequence": epoch})
    return rows.assign(turn=rows.groupby(["key", "origin", "target"], sort=False).cumcount())


def _whole(pairs: pd.DataFrame, epoch: list[str]) -> pd.DataFrame:
    return pairs[pairs.groupby(epoch, sort=False)["members"].transform("size") == pairs["members"]]


def _count_unmatched(records: Records, charges: FoundWaits, event: str, matched: int) -> None:
    with_members = records[event].merge(records.members[["pe", "detail"]].drop_duplicates(), on=["pe", "detail"])
    charges.unmatched += max(len(with_members) - matched, 0)


def _charge_origins(records: Records, charges: FoundWaits, pairs: pd.DataFrame, transfers: pd.DataFrame) -> None:
    last_post = latest(_whole(pairs, _ACCESS), _ACCESS, "awaited")[[*_ACCESS, *CAUSE]]
    last_post = last_post.set_axis([*_EPOCH, *CAUSE], axis=1)
    _count_unmatched(records, charges, "start", len(last_post))
    for event in ("start", "complete"):
        charges.charge("late_post", records[event].merge(last_post, on=_EPOCH))
    each_post = pairs[[*_ACCESS, "target", *CAUSE]]
    charges.charge("early_transfer", longest_calls(transfers).merge(each_post, on=[*_ACCESS, "target"]))


def _charge_targets(records: Records, charges: FoundWaits, pairs: pd.DataFrame) -> None:
    pairs = _whole(pairs, _EXPOSURE)
    remote = pairs["origin"] != pairs["target"]
    totals = pairs.assign(pairs=remote, needed=pairs["needed"] & remote).groupby(_EXPOSURE, sort=False)
    epochs = totals.agg(pairs=("pairs", "sum"), needed=("needed", "sum"), idle_since=("idle_since", "max"))
    epochs = epochs.reset_index().merge(latest(pairs, _EXPOSURE, "awaited")[[*_EXPOSURE, *CAUSE]], on=_EXPOSURE)
    _count_unmatched(records, charges, "post", len(epochs))
    calls = records["wait"][[*CALL, "sequence"]].merge(
        epochs.rename(columns={"target": "pe", "exposure": "sequence"}), on=_EPOCH
    )
    waits = charges.charge("early_wait", calls)
    charges.charge("late_complete", waits.assign(start=np.maximum(waits["start"], waits["idle_since"])))
    charges.epochs.append(calls[list(EPOCH_COLUMNS)].astype("int64"))
