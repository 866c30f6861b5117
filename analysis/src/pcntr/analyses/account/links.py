"""Within each snapshot: which other PEs a thread's call depends on, and have not done their part."""

import numpy as np
import pandas as pd

from pcntr.analyses.account.snapshots import ENDED, NONE, SnapshotsDigest, scrambled
from pcntr.engine.counters import Mask
from pcntr.format import schema

REASONS = ("late", "progress", "lock", "signal")
LATE, PROGRESS, LOCK, SIGNAL = range(len(REASONS))

_STEP, _POSTED, _MAYBE_STEP, _LOCK, _MAYBE_LOCK, _ANYONE, _PROGRESS = range(len(schema.NEEDS))
_KINDS_THAT_NEED_TARGETS = ("write", "read", "complete", "lock")
_KINDS_THAT_AWAIT_FLAGS = ("wait", "test")
_MEMBERS_FOLLOWED = 4
_NEARLY_ALL = 0.9
_TOGETHER_NS = 100_000
"""Two PEs' wake-ups make one snapshot if they lie this close, or close compared with the length of the call."""


class Links:
    """`table` has a row for each state (`row`) and a state that holds it up (`blocker`; NONE if it cannot be named).

    `sure` is false where only some libraries make the call wait. `unknown` marks the states that depend on a PE which
    is missing from the snapshot.
    """

    def __init__(self, digest: SnapshotsDigest, states: pd.DataFrame, pes: int) -> None:
        self._states = states
        self._steps = digest.frame("steps").rename(columns={"pe": "peer"}).sort_values("deadline", kind="stable")
        self._ends = digest.frame("ends").set_index("pe")["deadline"]
        self.unknown = np.zeros(len(states), bool)
        speakers = speakers_of(states)
        self.speakers = pd.Series(speakers.index, pd.MultiIndex.from_frame(speakers[["deadline", "pe"]]))

        places = states[["deadline", "pe", "thread"]][states["inside"] != 0].rename_axis("row").reset_index()
        needs = digest.frame("needs").merge(places)
        needs = self._with_implied(needs, places, digest).query("peer != pe")
        named, anyone = needs["peer"] != NONE, needs["need"] == _ANYONE
        parts = [
            self._to_peers(needs[named]),
            self._to_members(needs[~named & ~anyone]),
            self._to_writers(needs[~named & anyone], digest.frame("targets"), pes),
        ]
        self.table = self._only_simultaneous(pd.concat(parts, ignore_index=True))

    def _with_implied(self, needs: pd.DataFrame, places: pd.DataFrame, digest: SnapshotsDigest) -> pd.DataFrame:
        """Calls that note nothing: a transfer may need any of the PE's targets, and a flag needs some writer."""
        silent = places[~places["row"].isin(needs["row"])]
        kinds = np.array([*(site.kind for site in digest.sites.numbers), ""])[self._column("site")[silent["row"]]]
        transfers = silent[np.isin(kinds, _KINDS_THAT_NEED_TARGETS)].merge(digest.frame("targets")[["pe", "peer"]])
        flags = silent[np.isin(kinds, _KINDS_THAT_AWAIT_FLAGS)].assign(peer=NONE, need=_ANYONE)
        implied = pd.concat([transfers.assign(need=_PROGRESS), flags]).assign(key=0, step=0)
        return pd.concat([needs, implied], ignore_index=True)

    def _column(self, name: str) -> np.ndarray:
        return self._states[name].to_numpy()

    def _with_blockers(self, pairs: pd.DataFrame) -> pd.DataFrame:
        """Adds each `peer`'s state and steps at the `deadline`. A PE that has reached finalize holds nobody up."""
        pairs = pd.merge_asof(
            pairs.sort_values("deadline", kind="stable"),
            self._steps.astype({"steps": "float64"}),
            on="deadline",
            by=["peer", "key"],
        )
        blocker = self.speakers.reindex(pd.MultiIndex.from_frame(pairs[["deadline", "peer"]]), fill_value=NONE)
        found = blocker.to_numpy() != NONE
        ended = pairs["deadline"].to_numpy() >= self._ends.reindex(pairs["peer"], fill_value=ENDED).to_numpy()
        outside = found & (self._column("inside")[blocker.to_numpy()] == 0)
        return pairs.assign(blocker=blocker.to_numpy(), missing=~found & ~ended, outside=outside)

    def _to_peers(self, needs: pd.DataFrame) -> pd.DataFrame:
        pairs = self._with_blockers(needs)
        self.unknown[pairs["row"][pairs["missing"]]] = True
        return _classify(pairs.fillna({"steps": 0}))

    def _to_members(self, needs: pd.DataFrame) -> pd.DataFrame:
        """Of all PEs that have the key, a few are followed: the furthest behind, and among those the busiest."""
        wanted = needs.assign(is_lock=needs["need"].isin((_LOCK, _MAYBE_LOCK)))
        members = wanted[["deadline", "key", "is_lock"]].drop_duplicates()
        members = self._with_blockers(members.merge(self._steps[["key", "peer"]].drop_duplicates())).dropna()
        share = members.groupby(["deadline", "key"])["missing"].mean()
        lacking = share.reindex(pd.MultiIndex.from_frame(needs[["deadline", "key"]]), fill_value=0) > 1 - _NEARLY_ALL
        self.unknown[needs["row"].to_numpy()[lacking.to_numpy()]] = True
        members = members[members["blocker"] != NONE]
        ranked = members.assign(
            behind=np.where(members["is_lock"], members["steps"] % 2, -members["steps"]),
            busy=self._column("busy")[members["blocker"]],
        ).sort_values(["behind", "outside", "busy"], ascending=False)
        followed = ranked.groupby(["deadline", "key"]).head(_MEMBERS_FOLLOWED)
        return _classify(wanted.drop(columns="peer").merge(followed))

    def _to_writers(self, needs: pd.DataFrame, targets: pd.DataFrame, pes: int) -> pd.DataFrame:
        writers = targets[targets["writes"] != 0].rename(columns={"pe": "peer", "peer": "pe"})[["pe", "peer"]]
        if pes == 2:
            writers = pd.DataFrame({"pe": [0, 1], "peer": [1, 0]})
        pairs = needs.drop(columns="peer").merge(writers, how="left").fillna({"peer": NONE}).astype({"peer": "int64"})
        pairs = self._with_blockers(pairs)
        self.unknown[pairs["row"][pairs["missing"] & (pairs["peer"] != NONE)]] = True
        return pairs.loc[(pairs["blocker"] != NONE) | (pairs["peer"] == NONE), ["row", "blocker"]].assign(
            reason=SIGNAL, sure=True
        )

    def _only_simultaneous(self, links: pd.DataFrame) -> pd.DataFrame:
        late, rows = self._column("late"), links["row"].to_numpy()
        allowed = np.maximum(self._column("mean_ns")[rows] // 4, _TOGETHER_NS)
        apart: Mask = (links["blocker"].to_numpy() != NONE) & (np.abs(late[rows] - late[links["blocker"]]) > allowed)
        self.unknown[rows[apart]] = True
        return links[~self.unknown[rows]]


def _classify(pairs: pd.DataFrame) -> pd.DataFrame:
    pairs = pairs[(pairs["blocker"] != NONE) & (pairs["peer"] != pairs["pe"])]
    need = pairs["need"]
    holds = need.isin((_LOCK, _MAYBE_LOCK)) & (pairs["steps"] % 2 == 1)
    late = need.isin((_STEP, _POSTED, _MAYBE_STEP)) & (pairs["steps"] < pairs["step"])
    absent = (
        need.isin((_POSTED, _MAYBE_STEP, _PROGRESS)) & pairs["outside"] & ~late.groupby(pairs["row"]).transform("any")
    )
    reason = np.select([holds, late, absent], [LOCK, LATE, PROGRESS], NONE)
    sure = (reason != PROGRESS) & need.isin((_STEP, _POSTED, _LOCK))
    return pairs[["row", "blocker"]].assign(reason=reason, sure=sure).query(f"reason != {NONE}")


def speakers_of(states: pd.DataFrame) -> pd.DataFrame:
    """The state that stands for each PE in each snapshot: a thread in the library, else the one that calls it most.

    A main thread that only waits for its workers would make the PE seem to stay away for the whole run.
    """
    if states["thread"].nunique() <= 1:
        return states
    calls = states.groupby(["pe", "thread"])["calls"].transform("max")
    order = np.lexsort((states["thread"], -calls, -states["inside"]))
    return states.iloc[order].drop_duplicates(["deadline", "pe"])


def busyness(states: pd.DataFrame) -> np.ndarray:
    """Which of several late PEs to blame: the one with most time outside the library, with near ties taking turns."""
    outside = ((states["end"] - states["start"]) * (states["inside"] == 0)).groupby([states["pe"], states["thread"]])
    luck = scrambled((states["deadline"] + states["pe"]).to_numpy()) % 1000 / 1000
    return np.asarray(outside.transform("sum") * (1 + 0.15 * luck))
