"""Joins the wake-ups that PEs made together into snapshots, each with one deadline."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from pcntr.analyses.waiting.snapshots import SnapshotsDigest
from pcntr.engine.counters import Ints, firsts_of

_FARTHEST_NS = 100_000_000


class Snapshots(NamedTuple):
    states: pd.DataFrame
    """Each also has its own `time`, which is `off` its snapshot's `deadline`."""
    needs: pd.DataFrame
    steps: pd.DataFrame


def together(digest: SnapshotsDigest) -> Snapshots:
    states, needs, steps = map(digest.frame, ("states", "needs", "steps"))
    if states.empty:
        return Snapshots(states.assign(time=0, off=0).astype("int64"), needs, steps)
    is_first = firsts_of(states["pe"].to_numpy(), states["deadline"].to_numpy())
    pes, time, instant = (states[name].to_numpy()[is_first] for name in ("pe", "deadline", "instant"))
    common = _deadlines(time, instant)
    # Where the PEs' wake-ups shift against each other, a few of them would come out of order.
    latest = pd.Series(common).groupby(pes).cummax().to_numpy()
    in_order = firsts_of(pes, latest)
    behind = time - latest - ~in_order
    at = np.cumsum(is_first) - 1
    need_at, step_at = (pes.searchsorted(rows["pe"]) + rows["nth"].to_numpy() for rows in (needs, steps))
    states = states.assign(time=states["deadline"], deadline=common[at], off=(time - common)[at])
    needs, steps = needs.assign(deadline=common[need_at]), steps.assign(deadline=steps["deadline"] - behind[step_at])
    if not in_order.all():
        states, needs = states[in_order[at]].reset_index(drop=True), needs[in_order[need_at]].reset_index(drop=True)
    return Snapshots(states, needs, steps)


def _deadlines(times: Ints, instants: Ints) -> Ints:
    """For each wake-up, the middle one of those that have its instant and lie near it."""
    order = np.lexsort((times, instants))
    time, is_new = times[order], firsts_of(instants[order])
    is_new[1:] |= np.diff(time) > _FARTHEST_NS
    firsts = np.flatnonzero(is_new)
    sizes = np.diff(firsts, append=len(time))
    common = np.empty_like(time)
    common[order] = np.repeat(time[firsts + (sizes - 1) // 2], sizes)
    return common
