"""How each quarter of the PEs received its share over time."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from pcntr.plot._style import SERIES, cut_idle_time, new_figure, say, time_axis
from pcntr.run import Run
from pcntr.units import format_pes, printable


def schedule(run: Run, layer: str | None = None, **where: Any) -> Figure:
    run = run.select(**where)
    result = run.schedule(layer)
    figure, (axes,) = new_figure(run, "Schedule progression", result.layer)
    if result.site:
        title = f"{result.kind or 'no all-to-all class'} at {printable(result.site)}"
        axes.set_title(title, fontsize="medium", parse_math=False)
    curve = result.progression
    if curve.empty:
        say(
            axes,
            "no operations were sampled" if result.layer == "call" else "the target counter is unknown or stood still",
        )
        return figure
    scale = time_axis(axes, curve["time"].iloc[-1])
    time = curve["time"].to_numpy() * scale
    for quarter, (pes, colour, dashes) in enumerate(zip(result.groups, SERIES, ("-", "--", "-.", ":"), strict=True)):
        if curve[f"q{quarter}"].notna().any():
            shares = np.append(0, curve[f"q{quarter}"])
            axes.step(np.append(time[0], time), shares, dashes, where="post", color=colour, label=format_pes(pes))
    what = "operations issued to the group" if result.layer == "call" else "the group's target counter"
    axes.set(ylabel=f"{what},\nas a share of the final count", ylim=(0, 1.03))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    cut_idle_time([axes], time, scale, np.ones(len(time), bool))
    return figure
