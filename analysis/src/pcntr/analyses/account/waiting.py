"""Decides for each sampled state whether it is waiting, and follows the chain of waits to its cause."""

import re

import numpy as np
import pandas as pd

from pcntr.analyses.account.links import PROGRESS, Links, busyness
from pcntr.analyses.account.snapshots import NONE, SnapshotsDigest
from pcntr.callsites.source import Source
from pcntr.engine.counters import Ints, Mask

_POLL = re.compile("test|Iprobe|Improbe|get_status|signal_fetch", re.IGNORECASE)
_QUICK_CALL_NS = 20_000
_ROUND_TRIP_NS = 5_000
"""An operation that hardware serves is back within this."""
_SLOW_COPY_NS_PER_BYTE = 2
_RARELY = 0.25
_LONGEST_CHAIN = 512


class Timeline:
    """The sampled states of the whole run. Get it with `source.derived(Timeline)`, without a selection.

    `states` has the digest's columns, and `known`, `waiting`, `cause` (the row of the state at the end of the chain,
    or NONE), `reason` of the chain's last link, `own_reason` of its first, and `direct`.
    """

    def __init__(self, source: Source) -> None:
        digest = source.digest(SnapshotsDigest)
        self.sites = list(digest.sites.numbers)
        self.phases = list(digest.phases.numbers)
        self.has_one_clock = len(digest.domains) <= 1
        states = digest.frame("states")
        if not states["inside"].any():
            chains = {"waiting": False, "cause": NONE, "reason": NONE, "own_reason": NONE, "direct": False}
            self.states = states.assign(known=True, **chains)
            return
        states["busy"] = busyness(states)
        links = Links(digest, states, source.pes)
        table = links.table[~self._polls_while_working(states)[links.table["row"]]]
        table = table[table["sure"] | _really_held_up(states, table, links.speakers)]
        # A PE that has not done its part, or holds the lock, explains more than one that is merely away.
        is_away = table["reason"] == PROGRESS
        table = table[~is_away | is_away.groupby(table["row"]).transform("all")]
        self.states = states.assign(known=~links.unknown, **_follow_chains(states["busy"].to_numpy(), table))

    def _polls_while_working(self, states: pd.DataFrame) -> Mask:
        """Tests are waiting only in a loop that does little else."""
        polls = np.array([*(bool(_POLL.search(site.key.call)) for site in self.sites), False])[states["site"]]
        return np.asarray(polls & (states.groupby(["pe", "id"])["inside"].transform("mean") < 0.5))


def _really_held_up(states: pd.DataFrame, links: pd.DataFrame, speakers: "pd.Series[int]") -> Mask:
    """Whether a call that may need its peer did. It did not if such calls are seen to end while the peer stays away."""
    column = {name: states[name].to_numpy() for name in states}
    row, blocker = links["row"].to_numpy(), links["blocker"].to_numpy()
    in_time_order = states[["pe", "thread"]].assign(row=states.index)
    later: Ints = in_time_order.groupby(["pe", "thread"])["row"].shift(-1, fill_value=NONE).to_numpy(np.int64)[row]
    where = pd.MultiIndex.from_arrays([column["deadline"][later], column["pe"][blocker]])
    blocker_later = np.asarray(speakers.reindex(where, fill_value=NONE), np.int64)
    seen_again = (later != NONE) & (blocker_later != NONE)

    def is_unchanged(before: Ints, after: Ints) -> Mask:
        same = [column[name][before] == column[name][after] for name in ("inside", "id", "calls")]
        return np.asarray(seen_again & np.logical_and.reduce(same))

    stays, goes_on = is_unchanged(blocker, blocker_later), is_unchanged(row, later)
    by_site = [column["site"][row], links["reason"].to_numpy()]
    endings = pd.DataFrame({"alone": stays & ~goes_on, "all": seen_again & ~goes_on}).groupby(by_site).transform("sum")
    held = stays & goes_on
    held |= np.isin(row, later[held])

    # A call that is shorter than the interval is never seen twice, so its length must speak for it.
    mean_ns, for_progress = column["mean_ns"][row], links["reason"].to_numpy() == PROGRESS
    absences = ((states["end"] - states["start"]) * (states["inside"] == 0)).groupby([states["pe"], states["id"]])
    absence_ns = (absences.transform("sum") / states.groupby(["pe", "id"])["calls"].transform("max").clip(1)).to_numpy()
    copying_ns = column["mean_bytes"][row] * float(_SLOW_COPY_NS_PER_BYTE)
    fits_absence = (absence_ns[blocker] >= _ROUND_TRIP_NS) & (mean_ns >= _RARELY * absence_ns[blocker])
    long = np.where(for_progress, (mean_ns >= _ROUND_TRIP_NS + copying_ns) & fits_absence, mean_ns >= _QUICK_CALL_NS)
    return np.asarray((endings["alone"] <= _RARELY * endings["all"]).to_numpy() & (held | long))


def _follow_chains(busy: np.ndarray, links: pd.DataFrame) -> dict[str, np.ndarray]:
    """PEs that wait for each other in a circle are not waiting: that is what their calls cost."""
    chains, stuck = _resolve(busy, links)
    for _ in range(_LONGEST_CHAIN):
        is_awaited = stuck["row"].isin(stuck["blocker"])
        if is_awaited.all():
            break
        stuck = stuck[is_awaited]
    return _resolve(busy, links[~links["row"].isin(stuck["row"])])[0] if len(stuck) else chains


def _resolve(busy: np.ndarray, links: pd.DataFrame) -> tuple[dict[str, np.ndarray], pd.DataFrame]:
    """Works outwards from the states that wait for nobody. Also returns the links that never reach one."""
    # The last place stands for NONE, a blocker that cannot be named.
    size = len(busy) + 1
    cause = np.append(np.arange(len(busy)), NONE)
    waiting, direct = np.zeros(size, bool), np.zeros(size, bool)
    reason, own_reason = np.full(size, NONE), np.full(size, NONE)
    resolved = np.ones(size, bool)
    resolved[links["row"]] = False
    for _ in range(_LONGEST_CHAIN):
        ready = links[resolved[links["blocker"]]]
        if ready.empty:
            break
        ready = ready.iloc[np.argsort(-np.append(busy, 0)[cause[ready["blocker"]]], kind="stable")].drop_duplicates(
            "row"
        )
        row, blocker, why = (ready[name].to_numpy() for name in ("row", "blocker", "reason"))
        cause[row], own_reason[row], direct[row] = cause[blocker], why, ~waiting[blocker]
        reason[row] = np.where(waiting[blocker], reason[blocker], why)
        waiting[row] = resolved[row] = True
        links = links[~resolved[links["row"]]]
    chains = {"waiting": waiting, "cause": cause, "reason": reason, "own_reason": own_reason, "direct": direct}
    return {name: values[:-1] for name, values in chains.items()}, links
