"""Which efficiency a run on other PEs has lost against the first, and at which sites."""

from collections.abc import Iterator, Sequence

from pcntr.present.comparison.description import Json, Side, fault, run_seconds, timed
from pcntr.present.comparison.noise import Measured, mean, noise
from pcntr.present.comparison.sites import CALL

_MOST_SITES = 3
_LEAST_PART = 0.1
"""A site is named if its growth is this much of the largest."""


def losses(sides: Sequence[Side], side: int, table: Sequence[Json]) -> list[Json]:
    """The efficiencies that fell by more than the noise, the largest fall first. `table` is the `site_table`."""
    runs = (*sides[0], *sides[side])
    if runs[0]["pes"] == runs[-1]["pes"] or any(fault(run) or not run.get("efficiency") for run in runs):
        return []
    calls = [row for row in table if row["part"] == CALL]
    lost = []
    for name in ("load_balance", "communication"):
        before, after = (_losses_of(sides[number], name) for number in (0, side))
        old, new = (mean(one.value for one in of) or 0 for of in (before, after))
        if new - old > noise(before, after, run_seconds=1):
            shares = zip(*(_shares(sides, number, calls, name) for number in (0, side)), strict=True)
            grown = sorted(zip(calls, shares, strict=True), key=lambda of: of[1][0] - of[1][1])[:_MOST_SITES]
            least = _LEAST_PART * max((share - was for _, (was, share) in grown), default=0)
            sites = [
                {"sites": row["sites"][side], "call": row["call"], "share_before": was, "share": share}
                for row, (was, share) in grown
                if share - was > max(least, 0)
            ]
            lost.append({"efficiency": name, "before": 1 - old, "after": 1 - new, "sites": sites})
    return sorted(lost, key=lambda of: of["after"] - of["before"])


def _losses_of(side: Side, name: str) -> list[Measured]:
    losses = [(run, 1 - run["efficiency"][name], run_seconds([run]) or 1) for run in side]
    return [Measured(loss, timed(run, loss * seconds).error / seconds) for run, loss, seconds in losses]


def _shares(sides: Sequence[Side], side: int, calls: Sequence[Json], name: str) -> Iterator[float]:
    """Each site's share of the run that counts against this efficiency.

    Uneven load is charged to the sites by their waiting, or by their time if no waiting is known. The rest of a
    site's time, which includes waiting in a pipeline, counts against communication.
    """
    whole = run_seconds(sides[side]) or 1
    uneven = mean(run["efficiency"]["communication"] - run["efficiency"]["parallel"] for run in sides[side]) or 0
    shares = [(row["seconds"][side] or 0) / whole for row in calls]
    waiting = [(row["waiting_seconds"][side] or 0) / whole for row in calls]
    weights = waiting if any(waiting) else shares
    scale = uneven / (sum(weights) or 1)
    for share, weight in zip(shares, weights, strict=True):
        from_load = min(weight * scale, share)
        yield from_load if name == "load_balance" else share - from_load
