"""Pending writes and reads over time."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pcntr.plot import _closeup
from pcntr.plot._open import by_wake_up, with_openings
from pcntr.plot._style import PALE, READ, WRITE, cut_idle_time, new_figure, say, time_axis, whole_ticks
from pcntr.run import Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def pending(run: Run, layer: str | None = None, **where: Any) -> Figure:
    """Returns a figure of `run` at `layer`: pending writes and reads over time.

    `where` narrows the run, as in `Run.select`.
    """
    run = run.select(**where)
    result = run.pending(layer)
    if run.selection.closeup:
        return _closeup.pending(run, result.layer)
    curve = result.curve
    drawn = [
        (direction, colour)
        for direction, colour in (("write", WRITE), ("read", READ))
        if curve[[direction, f"peak_{direction}"]].fillna(0).to_numpy().any()
    ]
    rows = max(len(drawn), 1)
    figure, axes = new_figure(run, "Pending operations", result.layer, rows, height=1.4 + 1.9 * rows, sharex=True)
    if not drawn:
        unknown = result.peak_write is None and result.peak_read is None and result.layer != "call"
        say(axes[0], "not available: completions are not counted" if unknown else "no sample shows anything pending")
        return figure
    if curve[["write", "read"]].iloc[-1].any() and run.selection.is_whole_time:
        curve = pd.concat([curve, curve.tail(1).assign(time=run.seconds, peak_write=0, peak_read=0)])
    curve = by_wake_up(run, curve)
    scale = time_axis(axes[-1], curve["time"].iloc[-1])
    time = curve["time"].to_numpy() * scale
    since = curve["since"].to_numpy() * scale
    for one, (direction, colour) in zip(axes, drawn, strict=True):
        peaks = curve[f"peak_{direction}"].to_numpy()
        label = "peak on any context (upper bound)" if result.peak_is_bound else "peak on any context"
        # A sample's peak came at some instant since the one before, in a course that is not known.
        opened = np.column_stack((since, since, time, time)).ravel()
        heights = np.column_stack((0 * peaks, peaks, peaks, 0 * peaks)).ravel()
        one.fill_between(opened, 0, heights, where=np.repeat(peaks > 0, 4), color=PALE[colour], label=label)
        level = np.append(0, curve[direction])
        held = np.column_stack((level[:-1], np.full(len(time), np.nan), level[1:])).ravel()
        instants = np.column_stack((since, time, time)).ravel()
        label = f"sampled, mean per {run.pe_word}"
        one.plot(instants, held, ".-", color=colour, linewidth=1.2, markersize=3, markevery=(2, 3), label=label)
        one.set_ylabel(f"pending {direction}s")
        one.set_ylim(0, max(peaks.max(), level.max()) * 1.25)
        one.legend(loc="upper right", ncols=2, frameon=False, fontsize="small")
        one.yaxis.set_major_locator(whole_ticks(5, least=2))
    axes[0].set_title("Between two samples only the peak is known", fontsize="medium")
    idle = curve[["write", "read"]].sum(axis=1).to_numpy() == 0
    cut_idle_time(axes, *with_openings(since, time, scale, idle))
    return figure
