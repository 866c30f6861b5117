"""The order in which origins visit their peers, at the call site that moves the most bytes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from pcntr.analyses.schedule.first_visits import first_visits
from pcntr.plot._style import new_figure, say, whole_ticks
from pcntr.run import Run
from pcntr.units import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_LABELLED = 16


def order(run: Run, **where: Any) -> Figure:
    """Returns a figure of the first peers that each origin visited, at the site of `run` that moves the most bytes.

    `where` narrows the run, as in `Run.select`.
    """
    run = run.select(**where)
    site, visits = first_visits(run)
    figure, (axes,) = new_figure(run, "Order of peers", "call", height=min(1.6 + 0.25 * len(visits), 4.0))
    if visits.empty:
        say(axes, "no call site recorded an order of peers")
        return figure
    cells = visits.to_numpy(float, na_value=np.nan)
    image = axes.imshow(cells, cmap="viridis", aspect="auto", interpolation="nearest")
    axes.set_title(f"The first peers visited at {printable(site or '')}", fontsize="medium", parse_math=False)
    axes.set(xlabel="visit", ylabel="origin PE")
    axes.xaxis.set_major_locator(whole_ticks(16))
    step = -(-len(visits) // 12)
    axes.set_yticks(range(0, len(visits), step), [str(pe) for pe in visits.index[::step]])
    figure.colorbar(image, ax=axes, label="target PE", ticks=whole_ticks(4))
    if len(cells) <= _MOST_LABELLED and cells.shape[1] <= 2 * _MOST_LABELLED and np.nanmax(cells) < 100:
        for (row, column), peer in np.ndenumerate(cells):
            if not np.isnan(peer):
                colour = "white" if peer < np.nanmin(cells) * 0.4 + np.nanmax(cells) * 0.6 else "black"
                axes.text(column, row, f"{peer:.0f}", ha="center", va="center", color=colour, fontsize="small")
    return figure
