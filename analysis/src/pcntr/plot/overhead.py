"""The collector's CPU time and the interval that it reached, per PE."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

from pcntr.plot._style import WRITE, new_figure, say
from pcntr.run import Run


def overhead(run: Run, **where: Any) -> Figure:
    run = run.select(**where)
    table = run.overhead().table
    figure, panels = new_figure(run, "", "call", columns=2, height=3.4)
    figure.suptitle("The collector, over the whole run")
    shown = (
        ("cpu_share", "CPU time, as a share of the PE's time", PercentFormatter(1)),
        ("interval_seconds", "Median time between samples", EngFormatter("s")),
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
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        axes.yaxis.set_major_formatter(formatter)
    return figure
