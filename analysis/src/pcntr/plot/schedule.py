"""How each quarter of the PEs received its share over time."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from pcntr.plot import _closeup
from pcntr.plot._open import by_wake_up, draw_rise, with_openings
from pcntr.plot._style import SERIES, cut_idle_time, in_units, new_figure, say, time_axis
from pcntr.run import Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def schedule(run: Run, layer: str | None = None, **where: Any) -> Figure:
    """Returns a figure of `run` at `layer`: what each quarter of the PEs had received over time.

    `where` narrows the run, as in `Run.select`.
    """
    run = run.select(**where)
    result = run.schedule(layer)
    if run.selection.closeup:
        return _closeup.schedule(run, result)
    figure, (axes,) = new_figure(run, "Schedule progression", result.layer)
    axes.set_title("All rounds. Inside a shaded box the order is unknown", fontsize="medium")
    curve = result.progression
    if curve.empty:
        say(
            axes,
            "no operations were sampled"
            if result.layer == "call"
            else "the target counter is unknown or did not change",
        )
        return figure
    curve = by_wake_up(run, curve)
    scale = time_axis(axes, curve["time"].iloc[-1])
    time = curve["time"].to_numpy() * scale
    since = curve["since"].to_numpy() * scale
    for quarter, (pes, colour, dashes) in enumerate(zip(result.groups, SERIES, ("-", "--", "-.", ":"), strict=True)):
        if curve[f"q{quarter}"].notna().any():
            draw_rise(axes, since, time, curve[f"q{quarter}"].to_numpy(float), colour, dashes, run.name_pes(pes))
    what = "operations issued to the group" if result.layer == "call" else "the group's target counter"
    axes.set(ylabel=f"{what},\nas a share of the final count", ylim=(0, 1.03))
    axes.yaxis.set_major_formatter(in_units("%"))
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    cut_idle_time([axes], *with_openings(since, time, scale, np.ones(len(time), bool)))
    return figure
