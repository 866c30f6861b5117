"""Curves that show what lies between two samples as open: a shaded box, which the true curve crosses somehow."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pcntr.analyses.closeups.curves import Floats
from pcntr.engine.counters import Mask
from pcntr.plot._style import WRITE
from pcntr.run import Run

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SHADE = 0.2


def by_wake_up(run: Run, curve: pd.DataFrame) -> pd.DataFrame:
    """Joins the rows of a summed curve that different PEs sampled at one wake-up, since their order means nothing.

    Adds `since`: the wake-up before, which is not a row if nothing had changed then.
    """
    interval = run.overhead().interval_seconds or 0
    starts = [-np.inf]
    for time in curve["time"].tolist():
        starts.append(time if time - starts[-1] >= interval / 2 else starts[-1])
    how = {name: "max" if name.startswith("peak_") else "last" for name in curve.columns}
    joined = curve.groupby(np.array(starts[1:])).agg(how).reset_index(drop=True)
    before = joined["time"].shift(fill_value=0)
    return joined.assign(since=np.maximum(before, joined["time"] - interval) if interval else before)


def with_openings(since: Floats, time: Floats, scale: float, idle: Mask) -> tuple[Floats, float, Mask]:
    """The arguments of `cut_idle_time`, such that it cuts no time in which something may have happened."""
    return np.column_stack((since, time)).ravel(), scale, np.column_stack((np.zeros_like(idle), idle)).ravel()


def _boxes(axes: Axes, left: Floats, right: Floats, bottom: Floats, top: Floats, colour: str, alpha: float) -> None:
    from matplotlib.collections import PolyCollection

    corners = np.array([[left, bottom], [right, bottom], [right, top], [left, top]]).transpose(2, 0, 1)
    if len(boxes := corners[(right > left) & (top > bottom)]):
        axes.add_collection(PolyCollection(list(boxes), facecolors=colour, edgecolors=colour, alpha=alpha))


def draw_path(axes: Axes, x: Floats, y: Floats, faint: bool = False) -> None:
    """Two counts that only grow, against each other. A line joins two samples only if one of the counts stood still."""
    _boxes(axes, x[:-1], x[1:], y[:-1], y[1:], WRITE, _SHADE / 4 if faint else _SHADE)
    both_moved = np.flatnonzero((np.diff(x) > 0) & (np.diff(y) > 0)) + 1
    marker = "" if faint else "o" if len(x) < 100 else "."
    x, y = np.insert(x, both_moved, np.nan), np.insert(y, both_moved, np.nan)
    axes.plot(x, y, color=WRITE, marker=marker, markersize=4 if len(x) < 100 else 1, linewidth=1 if faint else 2,
              alpha=_SHADE if faint else 1)  # fmt: skip


def draw_rise(
    axes: Axes, since: Floats, time: Floats, level: Floats, colour: str, dashes: str, label: str = ""
) -> None:
    """A count that rose to each `level` at some instant between `since` and `time`."""
    before = np.append(0, level[:-1])
    _boxes(axes, since, time, before, level, colour, _SHADE)
    gap = np.where((since < time) & (level > before), np.nan, before)
    x, y = np.column_stack((since, time, time)).ravel(), np.column_stack((before, gap, level)).ravel()
    marker = "." if np.isnan(gap).any() else ""
    axes.plot(x, y, dashes, color=colour, label=label, marker=marker, markersize=3, markevery=(2, 3))
