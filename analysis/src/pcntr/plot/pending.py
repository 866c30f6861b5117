"""Pending writes and reads over time."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pcntr.plot._style import PALE, READ, WRITE, cut_idle_time, new_figure, say, time_axis
from pcntr.run import Run


def pending(run: Run, layer: str | None = None, **where: Any) -> Figure:
    run = run.select(**where)
    result = run.pending(layer)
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
    if curve[["write", "read"]].iloc[-1].any() and run.selection.phase is None and not run.selection.has_time_range:
        curve = pd.concat([curve, curve.tail(1).assign(time=run.seconds, peak_write=0, peak_read=0)])
    scale = time_axis(axes[-1], curve["time"].iloc[-1])
    time = curve["time"].to_numpy() * scale
    for one, (direction, colour) in zip(axes, drawn, strict=True):
        peaks = curve[f"peak_{direction}"].to_numpy()
        label = "peak on any context" + " (upper bound)" * result.peak_is_bound
        one.vlines(time[peaks > 0], 0, peaks[peaks > 0], color=PALE[colour], linewidth=1.5, label=label)
        level = np.append(0, curve[direction])
        one.step(
            np.append(time[0], time), level, where="post", color=colour, linewidth=1.2, label="sampled, mean per PE"
        )
        one.set_ylabel(f"pending {direction}s")
        one.set_ylim(0, max(peaks.max(), level.max()) * 1.25)
        one.legend(loc="upper right", ncols=2, frameon=False, fontsize="small")
        one.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    cut_idle_time(axes, time, scale, curve[["write", "read"]].sum(axis=1).to_numpy() == 0)
    return figure
