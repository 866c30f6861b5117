"""Within each snapshot: which other PEs hold up a thread's call, and until when."""

from typing import Any

import numpy as np
import pandas as pd

from pcntr.analyses.thresholds import FRACTION
from pcntr.analyses.waiting.reasons import (
    BRIEF_NS,
    CODE,
    COPY_NS_PER_BYTE,
    NEVER,
    NONE,
    ROUND_TRIP_NS,
    TOGETHER_NS,
    WAITS,
)
from pcntr.analyses.waiting.snapshots import THREAD
from pcntr.analyses.waiting.spread import Spread
from pcntr.analyses.waiting.steps import Steps, cells, nearest, turns
from pcntr.analyses.waiting.wildcards import with_wildcards
from pcntr.callsites.lines import NEARLY_ALL
from pcntr.engine.counters import Ints, Mask
from pcntr.format import schema

LATE, PROGRESS, LOCK, SIGNAL = map(CODE.__getitem__, WAITS)
_STEP, _POSTED, _MAYBE_STEP, _LOCK, _MAYBE_LOCK, _ANYONE, _PROGRESS, _UNKNOWN, *_ = range(len(schema.NEEDS))
_EVERY_PE = -1


def speakers_of(states: pd.DataFrame) -> pd.DataFrame:
    """The state that stands for each PE in each snapshot: a thread in the library, else the one that calls it most.

    A main thread that only waits for its workers would make the PE seem to stay away for the whole run.
    """
    if states["thread"].nunique() <= 1:
        return states
    calls = states.groupby(["pe", "thread"])["calls"].transform("max")
    order = np.lexsort((states["thread"], -calls, -states["inside"], states["serves"]))
    return states.iloc[order].drop_duplicates(["deadline", "pe"])


def _time_unmet(pairs: pd.DataFrame, holds: Mask) -> Ints:
    """For how long one step was seen to be awaited. A loop of polls is one wait, however brief each of its calls."""
    unmet = pairs[holds & pairs["sure"] & (pairs["reason"] == LATE)]
    deadlines = unmet.groupby(["pe", "peer", "key", "step"])["deadline"]
    return np.asarray((deadlines.transform("max") - deadlines.transform("min")).reindex(pairs.index, fill_value=0))


class Links:
    """`table` has a row for each state (`row`) and a state that holds it up (`blocker`; NONE if it cannot be named).

    `until` is the first snapshot in which it no longer did, and the call ended `alone` if it was seen over before that.
    `doubts` has, for each state, the reason to give it if nothing holds it up; NONE if that snapshot shows nothing.
    """

    def __init__(
        self,
        states: pd.DataFrame,
        needs: pd.DataFrame,
        steps: Steps,
        targets: pd.DataFrame,
        pes: pd.DataFrame,
        spread: Spread,
    ):
        self._states, self._steps, self._pes, self._spread = states, steps, pes, spread
        self._speakers = speakers_of(states)[["deadline", "pe"]]
        self._index = pd.MultiIndex.from_frame(self._speakers)
        self.doubts = np.full(len(states), CODE["own"])
        asks = self._asks(needs, targets)
        named = asks["peer"] != NONE
        signals = asks["reason"] == SIGNAL
        late = named & (asks["reason"] == LATE)
        matching = with_wildcards(asks[late], steps)
        # A receive from any source that is taking a message has what it waited for.
        taking = pd.MultiIndex.from_frame(matching.loc[matching["step"] == 0, ["deadline", "peer"]])
        awaited = signals & ~pd.MultiIndex.from_frame(asks[["deadline", "pe"]]).isin(taking)
        parts = [matching, asks[named & ~late], self._members(asks[~named & ~signals])]
        asks = pd.concat([*parts, self._senders(asks[awaited], targets)], ignore_index=True)
        self.table = self._links(asks[asks["peer"] != asks["pe"]].reset_index(drop=True))

    def _of(self, name: str, rows: Any) -> Ints:
        return cells(self._states, name, rows)

    def _asks(self, needs: pd.DataFrame, targets: pd.DataFrame) -> pd.DataFrame:
        """A row for each `reason` for which a need can hold its call up; in every library if it is `sure`."""
        states = self._states
        calls = states.loc[states["may_wait"], THREAD].rename_axis("row").reset_index()
        needs = needs.merge(calls)
        silent = calls[~calls["row"].isin(needs["row"])].assign(key=0, step=0)
        length = states["length"].to_numpy()
        copying = states["mean_bytes"] * float(COPY_NS_PER_BYTE) * ~states["is_long"]
        is_slow = np.asarray(length >= ROUND_TRIP_NS + copying)
        implied = silent[(states["needs_targets"].to_numpy() & is_slow)[silent["row"]]].merge(targets[["pe", "peer"]])
        needs = pd.concat(
            [
                needs,
                implied.assign(need=_PROGRESS, key=_EVERY_PE),
                silent[states["flag"].to_numpy()[silent["row"]]].assign(peer=NONE, need=_ANYONE),
                silent[states["meets"].to_numpy()[silent["row"]]].assign(peer=NONE, need=_UNKNOWN),
            ],
            ignore_index=True,
        )
        self._spread.note_targets(needs, silent["row"][states["completes"].to_numpy()[silent["row"]]], targets)
        need, row = needs["need"], needs["row"].to_numpy()
        self.doubts[row[(need == _UNKNOWN) & is_slow[row]]] = CODE["untracked"]
        can_hold = {
            LATE: need.isin((_STEP, _POSTED))
            | ((need == _MAYBE_STEP) & (length[row] >= BRIEF_NS) & (needs["key"] != 0)),
            PROGRESS: need.isin((_POSTED, _MAYBE_STEP, _PROGRESS)) & is_slow[row],
            LOCK: (need == _LOCK) | ((need == _MAYBE_LOCK) & is_slow[row]),
            SIGNAL: need == _ANYONE,
        }
        needs["sure"] = need.isin((_STEP, _POSTED, _LOCK, _ANYONE))
        asks: pd.DataFrame = pd.concat(
            [needs[can].assign(reason=reason) for reason, can in can_hold.items()], ignore_index=True
        )
        return asks.assign(sure=asks["sure"] & (asks["reason"] != PROGRESS))

    def _look(self, pairs: pd.DataFrame) -> pd.DataFrame:
        """Adds each `peer`'s state, whether it `holds` the call up, and `until` when. One that has ended does not."""
        peer, key, deadline, reason = (pairs[name].to_numpy() for name in ("peer", "key", "deadline", "reason"))
        at = self._index.get_indexer(pd.MultiIndex.from_arrays([deadline, peer]))
        blocker = np.append(self._speakers.index, NONE)[at]
        end = self._pes["deadline"].reindex(peer, fill_value=NEVER).to_numpy()
        count = self._steps.count(peer, key, deadline)
        holds = np.select(
            [reason == LATE, reason == LOCK, reason == PROGRESS],
            [count < pairs["step"], count % 2 == 1, self._of("attended", blocker) != 1],
            True,
        ) & (deadline < end)
        counted = holds & np.isin(reason, (LATE, LOCK))
        until = self._of("over", blocker)
        wanted = np.where(reason == LATE, pairs["step"], count + 1)
        until[counted] = self._steps.reached(peer[counted], key[counted], wanted[counted])
        is_unseen = (blocker == NONE) & (peer != NONE) & (deadline < end)
        missing = is_unseen & (holds | (reason == LOCK))
        return pairs.assign(
            blocker=blocker, holds=holds, until=np.minimum(until, end), missing=missing, is_unseen=is_unseen
        )

    def _members(self, asks: pd.DataFrame) -> pd.DataFrame:
        """Names the `peer` among all PEs that have the key: the last to do its part before the call was over."""
        columns = ["deadline", "key", "step", "reason"]
        asks = asks.assign(group=asks.groupby(columns).ngroup())
        counters = pd.concat([self._steps.table[["key", "pe"]], self._pes.reset_index()[["pe"]].assign(key=_EVERY_PE)])
        counters = counters.drop_duplicates().rename(columns={"pe": "peer"})
        groups = asks[["group", *columns]].drop_duplicates("group")
        groups = groups[self._spread.have_company(groups, counters[counters["peer"].map(self._pes["is_seen"])])]
        members = self._look(groups.merge(counters))

        row, counts = asks["row"].to_numpy(), (asks["reason"] != PROGRESS).to_numpy()
        lacking = members.groupby("group")["missing"].mean().reindex(asks["group"]).to_numpy() > 1 - NEARLY_ALL
        self.doubts[row[lacking]] = NONE
        apart = (
            self._spread.members_apart(asks, groups, members[members["peer"].map(self._pes["is_seen"])], counters)
            & counts
        )
        self.doubts[row[apart]] = CODE["clocks"]
        unseen_until = self._pes["deadline"][~self._pes["is_seen"]].to_numpy().max(initial=0)
        self.doubts[row[counts & (asks["deadline"] < unseen_until)]] = CODE["absent"]

        asks = asks[~apart].drop(columns="peer")
        members = members[members["holds"] & ~members["missing"]].sort_values("peer")
        ties = members.groupby(["group", "until"])["peer"]
        members = members.assign(turn=-turns(members["deadline"], ties.cumcount() / ties.transform("size")))
        members = members.assign(away=self._of("inside", members["blocker"]) == 0).sort_values("turn")
        # A PE that has only asked for a lock counts as a holder too, and so may the one that asks here.
        holders = members[members["reason"] == LOCK].sort_values("away", kind="stable").groupby("group").tail(2)
        others = asks[asks["reason"] != LOCK]
        over = self._of("over", others["row"])
        last = nearest(members, group=others["group"], until=over)
        last = np.where(last == NONE, nearest(members, "forward", group=others["group"], until=over), last)
        named = others.assign(peer=cells(members, "peer", last))[last != NONE]
        return pd.concat([named, asks.merge(holders[["group", "peer"]])])

    def _senders(self, asks: pd.DataFrame, targets: pd.DataFrame) -> pd.DataFrame:
        """A receive from any source waits for the next PE to send to it, and a flag for one that writes here."""
        receives, flags = asks[asks["key"] != 0], asks[asks["key"] == 0].drop(columns="peer")
        sends = self._steps.table[self._steps.table["steps"].between(1, NEVER - 1)]
        sends = sends[sends["key"].isin(receives["key"])]
        ties = sends.groupby(["key", "deadline"])["pe"]
        sends = sends.iloc[np.argsort(turns(sends["deadline"], ties.cumcount() / ties.transform("size")).to_numpy())]
        found = nearest(sends, "forward", key=receives["key"], deadline=receives["deadline"] + 1)
        over = np.where(self._of("polls", receives["row"]), NEVER, self._of("over", receives["row"]))
        sender, sent = cells(sends, "pe", found), cells(sends, "deadline", found, NEVER)
        # If the call was over before anybody sent again, its message was already there.
        before = nearest(self._speakers, pe=sender, deadline=sent - 1)
        was_there = np.where(found == NONE, over < NEVER, cells(self._speakers, "deadline", before) > over)
        if not self._pes["is_seen"].all():
            self.doubts[receives["row"]] = CODE["absent"]
        writers = targets[targets["writes"] != 0].rename(columns={"pe": "peer", "peer": "pe"})[["pe", "peer"]]
        if len(self._pes) == 2:
            writers = pd.DataFrame({"pe": [0, 1], "peer": [1, 0]})
        flags = flags.merge(writers, how="left").fillna({"peer": NONE}).astype({"peer": "int64"})
        return pd.concat([receives.assign(peer=sender)[~was_there], flags])

    def _links(self, asks: pd.DataFrame) -> pd.DataFrame:
        pairs = self._look(asks)
        row, blocker, length = pairs["row"].to_numpy(), pairs["blocker"].to_numpy(), self._of("length", pairs["row"])
        peer = self._pes.reindex(pairs["peer"])
        signal = (pairs["reason"] == SIGNAL).to_numpy()
        last_seen = np.append(self._speakers.index, NONE)[
            nearest(self._speakers, pe=peer.index, deadline=pairs["until"] - 1)
        ]
        # An unlock or a post is counted when it returns, and the PE that waited for it may have gone on by then.
        just_then = self._of("deadline", last_seen) == self._of("over", row)
        was_freeing = ((pairs["reason"] == LOCK) | just_then) & (self._of("inside", last_seen) == 1)
        ended_first = self._of("looked", last_seen) > self._of("seen_over", row)
        pairs["alone"] = ended_first & ~was_freeing & (self._of("polls", row) == 0)
        is_absent = pairs["missing"] & ~peer["is_seen"].eq(True).to_numpy()
        holds = (pairs["holds"] & (~pairs["missing"] | (signal & is_absent))).to_numpy().copy()
        holds[holds] = pairs["sure"][holds] | self._really_held_up(pairs[holds])

        skew = np.abs(self._of("late", row) - self._of("late", blocker))
        lasted = np.maximum(length, _time_unmet(pairs, holds & (self._of("polls", row) == 1)))
        is_skewed = holds & (blocker != NONE) & (skew > np.maximum(lasted * FRACTION, TOGETHER_NS))
        self.doubts[row[pairs["missing"] | is_skewed]] = NONE
        # Whether a PE is often away for long does not depend on the clocks, and that a flag is awaited does not either.
        apart = self._spread.pairs_apart(pairs) & peer["is_seen"].eq(True).to_numpy()
        matters = pairs["holds"] & (holds | pairs["missing"]) | (pairs["reason"] != PROGRESS)
        self.doubts[row[apart & ~signal & matters]] = CODE["clocks"]
        self.doubts[row[pairs["doubt"].eq(True)]] = CODE["untracked"]
        self.doubts[row[is_absent]] = CODE["absent"]
        pairs["blocker"] = np.where(apart, NONE, blocker)
        kept = np.asarray(holds & ~is_skewed & (signal | ~apart), bool)
        # A PE that a call may need is not blamed in place of one that it surely needs, but that cannot be seen.
        is_outranked = ~pairs["sure"] & pairs["row"].isin(row[pairs["sure"] & pairs["holds"] & ~kept])
        return pairs[np.asarray(kept & ~is_outranked, bool)]

    def _really_held_up(self, links: pd.DataFrame) -> Mask:
        """Whether a call that may need its peer did. Not if it, or others like it, ended while that peer stayed away.

        Calls that were seen twice are judged apart from the others, since one in a thousand can hold all the waiting.
        """
        row = links["row"].to_numpy()
        is_long, ending = self._of("is_long", row) == 1, self._of("is_last", row) == 1
        alike = [self._of("site", row), is_long, links["reason"].to_numpy(), links["peer"].to_numpy()]
        often_alone = links["alone"].where(ending).astype(float).groupby(alike).transform("mean") > FRACTION
        # A call that needs its peer inside lasts for a good part of that peer's absence.
        absence = self._of("length", links["blocker"])
        fits = (absence >= ROUND_TRIP_NS) & (is_long | (self._of("length", row) >= FRACTION * absence))
        return np.asarray(~links["alone"] & ~often_alone & (fits | (links["reason"] != PROGRESS)))
