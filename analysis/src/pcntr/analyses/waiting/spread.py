"""Which calls need another host, and whether the PEs that they need woke close enough in time to judge them."""

from typing import Any

import numpy as np
import pandas as pd

from pcntr.analyses.thresholds import FRACTION
from pcntr.analyses.waiting.hosts import SEVERAL_HOSTS, Hosts
from pcntr.analyses.waiting.reasons import CODE, LOCK, NEVER, NONE, TOGETHER_NS
from pcntr.analyses.waiting.steps import cells
from pcntr.callsites.lines import NEARLY_ALL
from pcntr.engine.counters import Ints, Mask


class Spread:
    """`Links` asks it, with its own tables. It notes three columns for the states meanwhile.

    They are the `far` host that each needs, or NONE; whether it `must_hear` from there in any library; and its `blur`,
    which is the part of its time that the error of the clocks can have misjudged.
    """

    def __init__(self, states: pd.DataFrame, hosts: Hosts) -> None:
        self._states, self._hosts = states, hosts
        self.far, self.must_hear, self.blur = (
            np.full(len(states), NONE),
            np.zeros(len(states), bool),
            np.zeros(len(states)),
        )

    def _of(self, name: str, rows: Any) -> Ints:
        return cells(self._states, name, rows)

    def _far(self, rows: pd.DataFrame) -> Ints:
        own, other = (self._hosts.of(rows[name]) for name in ("pe", "peer"))
        return np.where(own != other, other, NONE)

    def note_targets(self, needs: pd.DataFrame, flushes: "pd.Series[int]", targets: pd.DataFrame) -> None:
        """A call that is too quick to wait still crosses hosts. `flushes` are the states that complete all targets."""
        if not self._hosts.are_several:
            return
        far = pd.Series(np.where(targets["peer"] == NONE, SEVERAL_HOSTS, self._far(targets)), targets["pe"])
        far = far[far != NONE].groupby(level=0).last()
        self.far[flushes] = far.reindex(self._of("pe", flushes), fill_value=NONE)
        named = self._far(needs)
        self.far[needs["row"][named != NONE]] = named[named != NONE]

    def have_company(self, groups: pd.DataFrame, counters: pd.DataFrame) -> Mask:
        """Whether enough PEs woke then. Where each host woke alone, each would else cost a look at all members."""
        if not self._hosts.are_several:
            return np.ones(len(groups), bool)
        awake = groups["deadline"].map(self._states["deadline"].value_counts())
        return np.asarray(2 * awake >= groups["key"].map(counters["key"].value_counts()).fillna(0))

    def members_apart(
        self, asks: pd.DataFrame, groups: pd.DataFrame, members: pd.DataFrame, counters: pd.DataFrame
    ) -> Mask:
        """For calls that need all who have a key. A few members may have woken at another time."""
        if not self._hosts.are_several:
            return np.zeros(len(asks), bool)
        spans_hosts = pd.Series(self._hosts.of(counters["peer"])).groupby(counters["key"].to_numpy()).nunique() > 1
        crosses, group, blocker = asks["key"].isin(spans_hosts.index[spans_hosts]), members["group"], members["blocker"]
        off = pd.Series(self._of("off", blocker), members.index).mask(blocker == NONE)
        middle = off.groupby(group).median()
        skew = (off - group.map(middle)).abs().mask(members["is_unseen"], float(NEVER)).fillna(0)
        skew += self._of("doubt", blocker) * members["key"].map(spans_hosts)
        others = asks["group"].map(skew.groupby(group).quantile(NEARLY_ALL, "higher")).fillna(0)
        others = others.where(asks["group"].isin(groups["group"]), float(NEVER))
        own = (self._of("off", asks["row"]) - asks["group"].map(middle)).abs().fillna(0)
        skew = np.maximum(others + own, self._of("doubt", asks["row"]) * crosses)
        return self._are_apart(asks, np.where(crosses, SEVERAL_HOSTS, NONE), skew)

    def pairs_apart(self, pairs: pd.DataFrame) -> Mask:
        if not self._hosts.are_several:
            return np.zeros(len(pairs), bool)
        row, blocker, far = pairs["row"], pairs["blocker"], self._far(pairs)
        skew = np.abs(self._of("off", row) - self._of("off", blocker))
        skew += np.maximum(self._of("doubt", row), self._of("doubt", blocker)) * (far != NONE)
        return self._are_apart(
            pairs, far, np.where(pairs["is_unseen"] & (far != NONE), NEVER, skew * (blocker != NONE))
        )

    def _are_apart(self, asks: pd.DataFrame, far: Ints, skew: Any) -> Mask:
        row, own, crosses = asks["row"].to_numpy(), self._hosts.of(asks["pe"]), far != NONE
        latency, length = np.nan_to_num(self._hosts.latency(own, far)) * crosses, self._of("length", row)
        slowest_last = np.flatnonzero(crosses)[np.argsort(latency[crosses], kind="stable")]
        slowest_last = slowest_last[self.far[row[slowest_last]] != SEVERAL_HOSTS]
        self.far[row[slowest_last]] = far[slowest_last]
        self.must_hear[row[crosses & asks["sure"] & (asks["reason"] != CODE[LOCK])]] = True
        self.blur[row[crosses]] = (self._hosts.error(own, far) / length.clip(1)).clip(max=1)[crosses]
        # Over a slow link no two PEs leave a meeting together, and what that blurs is time on the network anyway.
        return np.asarray(skew > np.maximum(length * FRACTION, TOGETHER_NS) + 2 * latency)
