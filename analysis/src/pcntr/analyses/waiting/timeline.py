"""Decides for each sampled state whether it is waiting, and follows the chain of waits to its cause."""

import numpy as np
import pandas as pd

from pcntr.analyses.thresholds import FRACTION
from pcntr.analyses.waiting.finalize import Finalize
from pcntr.analyses.waiting.hosts import Hosts
from pcntr.analyses.waiting.links import LATE, PROGRESS, Links
from pcntr.analyses.waiting.reasons import CODE, NEVER, NONE
from pcntr.analyses.waiting.snapshots import THREAD, SnapshotsDigest
from pcntr.analyses.waiting.spread import Spread
from pcntr.analyses.waiting.steps import Steps, nearest, turns
from pcntr.analyses.waiting.together import together
from pcntr.callsites.lines import NEARLY_ALL
from pcntr.callsites.source import Source
from pcntr.engine.counters import Ints, Mask, firsts_of
from pcntr.format import schema

_BARE_FLAG_LOOP_NS = 30
"""A flag is tested so quickly that a loop which does nothing else spends most of its time between the tests."""
_BARE_LOOP_NS = 10
"""The same for other polls: such a loop spends 2 to 5 ns between MPICH's probes, which is up to a third of its time."""
_STANDARD_ERRORS = 3
_KEPT = ["pe", "thread", "deadline", "time", "start", "end", "phase", "inside", "calls", "site", "next", "length"]
_KEPT += ["serves", "works", "spins", "far", "must_hear", "blur"]


class Timeline:
    """The sampled states of the whole run. Get it with `source.derived(Timeline)`, without a selection.

    Of the `states` in a call, `reason` is an index into `REASONS`, or NONE if the snapshot shows nothing. For a wait it
    is that of the chain's last link, `own_reason` that of its first, and `cause` the row of the state at its end.
    A state `spins` if it waits between two polls of a loop that does nothing else; it then counts as `inside`.
    `Spread` describes the columns of calls that need another host.
    """

    def __init__(self, source: Source) -> None:
        digest = source.digest(SnapshotsDigest)
        self.finalize = Finalize(
            digest, all(clock.start_error is not None for clock in source.overview.time_line.clocks)
        )
        self.sites, self.phases = self.finalize.sites, self.finalize.phases
        states, needs, steps = self.finalize.as_snapshots(together(digest))
        pes = self.finalize.pes.set_index("pe").reindex(range(source.pes), fill_value=NEVER)
        pes["is_seen"] = pes.index.isin(digest.frame("states")["pe"])
        self.sees_all = bool(pes["is_seen"].all())
        self.hosts = Hosts(source.overview.time_line, source.pes)
        retries = needs.loc[needs["need"] == schema.NEEDS.index("retry"), THREAD]
        states["retries"] = pd.MultiIndex.from_frame(states[THREAD]).isin(pd.MultiIndex.from_frame(retries))
        needs = needs.drop(retries.index)
        states, needs = _as_in_next_poll(self._with_traits(_with_spans(states)), needs)
        spread = Spread(states, self.hosts)
        links = Links(states, needs, Steps(steps), digest.frame("targets"), pes, spread)
        chains = _follow_chains(len(states), _decisive(links.table))
        reason = _unless_others_tell(states, np.where(chains["reason"] != NONE, chains["reason"], links.doubts))
        states = states.assign(far=spread.far, must_hear=spread.must_hear, blur=spread.blur)
        states["spins"] &= chains["reason"] != NONE
        states["inside"] += states["spins"]
        self.states = states[_KEPT].assign(**chains | {"reason": np.where(states["serves"], CODE["aside"], reason)})

    def _with_traits(self, states: pd.DataFrame) -> pd.DataFrame:
        for name in ("local", "polls", "flag", "meets", "needs_targets", "completes"):
            states[name] = np.array([*(getattr(site.traits, name) for site in self.sites), False])[states["site"]]
        inside = states["inside"] != 0
        states["serves"], states["attended"] = False, inside
        if states["thread"].nunique() > 1:
            states["serves"] = _serves(states)
            states["attended"] = inside.groupby([states["pe"], states["deadline"]]).transform("any")
        states["works"] = _polls_while_working(states)
        can_wait = ~(states["local"] | states["serves"] | states["works"])
        spins = can_wait & states["retries"] & ~states["is_long"]
        return states.assign(may_wait=can_wait & inside, spins=spins)


def _with_spans(states: pd.DataFrame) -> pd.DataFrame:
    """Follows each call, and each absence, through the snapshots. Its `length` is as seen, or else that site's mean."""
    order = np.lexsort((states["deadline"], states["thread"], states["pe"]))
    states = states.iloc[order].reset_index(drop=True)
    pe, thread, deadline = (states[name].to_numpy() for name in ("pe", "thread", "deadline"))
    is_first = firsts_of(pe, thread, *(states[name].to_numpy() for name in ("inside", "id", "calls")))
    first = np.flatnonzero(is_first)
    span = np.cumsum(is_first) - 1
    first, after = first[span], np.append(first[1:], len(states))[span]
    goes_on = ~np.append(firsts_of(pe, thread), True)[after]
    time = states["time"].to_numpy()
    looked, seen = time + states["late"].to_numpy(), time[after - 1] - time[first]
    at_site = [states["pe"], states["id"], states["retries"]]
    away = ((states["end"] - states["start"]) * (states["inside"] == 0)).groupby(at_site).transform("sum")
    mean = states["mean_ns"].where(
        states["inside"] != 0, away // states["calls"].groupby(at_site).transform("max").clip(1)
    )
    return states.assign(
        looked=looked,
        over=np.where(goes_on, np.append(deadline, 0)[after], NEVER),
        seen_over=np.where(goes_on, np.append(looked, 0)[after], NEVER),
        is_last=goes_on & (after - 1 == states.index),
        is_long=seen > 0,
        length=np.maximum(seen, mean),
    )


def _unless_others_tell(states: pd.DataFrame, reasons: Ints) -> Ints:
    """States whose hosts woke too far apart show nothing, if enough like them were seen together."""
    is_apart = pd.Series(reasons == CODE["clocks"])
    if not is_apart.any():
        return reasons
    alike = [states[name] for name in ("pe", "site", "inside", "is_long")]
    return np.where(is_apart & (is_apart.groupby(alike).transform("mean") <= 1 - FRACTION), NONE, reasons)


def _serves(states: pd.DataFrame) -> "pd.Series[bool]":
    """Whether its thread only polls, while another thread of the PE goes on with its own calls."""
    thread, polls, inside = [states["pe"], states["thread"]], states["polls"], states["inside"] != 0
    polling, not_working = (part.groupby(thread).transform("mean") for part in (inside & polls, inside | polls))
    only_polls = (2 * polling >= 1) & (not_working >= NEARLY_ALL)
    goes_on = (states["is_last"] & ~only_polls).groupby([states["pe"], states["deadline"]]).transform("any")
    meanwhile = goes_on & polls & polls.groupby(thread).shift(-1, fill_value=False)
    return only_polls & meanwhile.groupby(thread).transform("any")


def _polls_while_working(states: pd.DataFrame) -> Mask:
    """Polls are waiting only in a loop that spends two thirds of its time in them, and that finds something."""
    polls = states[states["polls"]]
    gaps = polls["length"].where(polls["retries"]).groupby([polls["pe"], polls["site"]])
    gap = gaps.transform("min")
    # The gap is worked out from the snapshots that fell in it, so a few of them can make it look twice as long.
    least_gap = (gap / (1 + _STANDARD_ERRORS / gaps.transform("count").clip(1) ** 0.5)).fillna(polls["length"])
    # What follows a poll that has found something is no part of the loop. Older runs do not tell the two apart.
    between = np.where(polls["counts_finds"], 2 * polls["retries"], polls["inside"] == 0)
    between *= least_gap > np.where(polls["flag"], _BARE_FLAG_LOOP_NS, _BARE_LOOP_NS)
    sums = polls.assign(between=between).groupby(["pe", "site"])[["inside", "between", "finds"]].sum()
    # A loop can have two polls.
    pairs = polls[polls["next"] != NONE].groupby(["pe", "site", "next"], as_index=False).size()
    usual = pairs.sort_values("size").drop_duplicates(["pe", "site"], keep="last")
    polls = polls.assign(next=polls[["pe", "site"]].merge(usual, how="left")["next"].fillna(NONE).to_numpy(np.int64))
    here, following = (
        sums.reindex(pd.MultiIndex.from_frame(polls[["pe", name]]), fill_value=0).to_numpy()
        for name in ("site", "next")
    )
    inside, working, finds = (here + following).T
    # A PE that takes about as long between two polls as one that works in that loop does the same work.
    does_the_same = gap >= FRACTION * gap.where(working > inside).groupby(polls["site"]).transform("min")
    works = np.zeros(len(states), bool)
    works[polls.index] = (working > inside) | does_the_same | (finds == 0)
    return works


def _as_in_next_poll(states: pd.DataFrame, needs: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Between two polls a thread shows no needs. Without them it would seem to be the one that others wait for."""
    polls, spins = states[states["may_wait"] & states["polls"]], states[states["spins"]]
    place = {name: spins[name] for name in ("pe", "thread", "site", "deadline")}
    following = nearest(polls, "forward", **place)
    poll = np.where(following == NONE, nearest(polls, "backward", **place), following)
    spins, polls = spins[poll != NONE], polls.iloc[poll[poll != NONE]]
    states.loc[spins.index, ["may_wait", "attended"]] = True
    states.loc[spins.index, "length"] = polls["length"].to_numpy()
    lent = polls[THREAD].assign(now=spins["deadline"].to_numpy()).merge(needs)
    return states, pd.concat([needs, lent.assign(deadline=lent["now"])[needs.columns]], ignore_index=True)


def _decisive(links: pd.DataFrame) -> pd.DataFrame:
    """The links that explain most: a PE that is surely needed before one that is merely away, and the last to come."""
    arrival = links["until"].where(links["reason"].isin((LATE, PROGRESS)), 0)
    links = links.assign(away=links["reason"] == PROGRESS, unnamed=links["blocker"] == NONE, early=-arrival)
    links["unsure"] = ~links["sure"].astype(bool)
    for worse in ("away", "unnamed", "unsure", "alone", "early"):
        links = links[links[worse] == links.groupby("row")[worse].transform("min")]
    ties = links.sort_values("peer").groupby("row")["peer"]
    links = links.assign(turn=turns(links["deadline"], (ties.cumcount() / ties.transform("size")).reindex(links.index)))
    return links.sort_values("turn")[["row", "blocker", "reason"]]


def _follow_chains(size: int, links: pd.DataFrame) -> dict[str, np.ndarray]:
    """PEs that wait for each other in a circle are not waiting: that is what their calls cost."""
    chains, stuck = _resolve(size, links)
    while not (is_awaited := stuck["row"].isin(stuck["blocker"])).all():
        stuck = stuck[is_awaited]
    return _resolve(size, links[~links["row"].isin(stuck["row"])])[0] if len(stuck) else chains


def _resolve(size: int, links: pd.DataFrame) -> tuple[dict[str, np.ndarray], pd.DataFrame]:
    """Works outwards from the states that wait for nobody. Also returns the links that never reach one."""
    # The last place stands for NONE, a blocker that cannot be named.
    cause, direct = np.append(np.arange(size), NONE), np.zeros(size + 1, bool)
    reason, own_reason = np.full(size + 1, NONE), np.full(size + 1, NONE)
    resolved = np.ones(size + 1, bool)
    resolved[links["row"]] = False
    while len(ready := links[resolved[links["blocker"]]].drop_duplicates("row")):
        row, blocker, why = ready.to_numpy().T
        cause[row], own_reason[row], direct[row] = cause[blocker], why, reason[blocker] == NONE
        reason[row], resolved[row] = np.where(direct[row], why, reason[blocker]), True
        links = links[~resolved[links["row"]]]
    chains = {
        "cause": np.where(reason == NONE, NONE, cause),
        "reason": reason,
        "own_reason": own_reason,
        "direct": direct,
    }
    return {name: values[:-1] for name, values in chains.items()}, links
