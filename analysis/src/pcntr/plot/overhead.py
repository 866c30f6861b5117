"""The collector's CPU time and the interval that it reached, per PE."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from pcntr.plot._style import WRITE, in_units, new_figure, say, whole_ticks
from pcntr.run import Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def overhead(run: Run, **where: Any) -> Figure:
    """Returns a figure of the collector's CPU time and interval on each PE of `run`.

    `where` narrows the run, as in `Run.select`.
    """
    run = run.select(**where)
    table = run.overhead().table
    figure, panels = new_figure(run, "", "call", columns=2, height=3.4)
    figure.suptitle("The sampling thread, over the whole run")
    shown = (
        ("cpu_share", "CPU time, as a share of the PE's time", in_units("%")),
        ("interval_seconds", "Median time between samples", in_units("s")),
    )
    for axes, (column, title, formatter) in zip(panels, shown, strict=True):
        values = table[column].to_numpy(float, na_value=np.nan)
        if np.isnan(values).all():
            say(axes, f"{title}: not available, because no PE recorded it at its end")
            continue
        if len(values) <= 64:
            axes.bar(table["pe"], values, color=WRITE)
        else:
            axes.plot(table["pe"], values, ".", color=WRITE, markersize=3, rasterized=True)
        axes.set(xlabel="PE", ylim=(0, np.nanmax(values) * 1.1))
        axes.set_title(title, fontsize="medium")
        axes.xaxis.set_major_locator(whole_ticks(6))
        axes.yaxis.set_major_formatter(formatter)
    return figure
