"""Each PE's load, on the process grid if there is one."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from pcntr.analyses.imbalance import Imbalance
from pcntr.plot._style import MUTED, WRITE, heat, in_units, label_cells, new_figure, say, whole_ticks
from pcntr.run import Run

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.ticker import Formatter

_TITLES = {
    "operations": ("Operations issued", ""),
    "bytes": ("Bytes moved", "B"),
    "target": ("Operations as target", ""),
    "library_seconds": ("Time in {api}", "s"),
}
_MESSAGE_TITLES = _TITLES | {
    "operations": ("Messages sent", ""),
    "bytes": ("Bytes sent", "B"),
    "target": ("Messages received", ""),
}


def imbalance(
    run: Run, layer: str | None = None, grid: tuple[int, int] | None = None, two_sided: bool = False, **where: Any
) -> Figure:
    """Returns a figure of each PE's operations, bytes, target count and time in MPI or OpenSHMEM.

    `layer`, `grid` and `two_sided` are as in `run.imbalance`. `where` narrows the run, as in `Run.select`.
    """
    run = run.select(**where)
    result = run.imbalance(layer, grid, two_sided)
    figure, panels = new_figure(
        run, "Imbalance of messages" if two_sided else "Load imbalance", result.layer, 2, 2, height=6.5
    )
    for axes, (metric, (form, unit)) in zip(panels, (_MESSAGE_TITLES if two_sided else _TITLES).items(), strict=True):
        title = form.format(api=run.api_name)
        values = result.table[metric].to_numpy(float, na_value=np.nan)
        if not (values > 0).any():
            say(axes, f"{title}: {'not available' if np.isnan(values).all() else 'none'}")
            continue
        axes.set_title(f"{title}: max/mean {np.nanmax(values) / np.nanmean(values):.2f}", fontsize="medium")
        axes.xaxis.set_major_locator(whole_ticks(6))
        if result.grid:
            _heat_map(figure, axes, result, metric, in_units(unit))
            continue
        if len(values) <= 64:
            axes.bar(result.table["pe"], values, color=WRITE)
        else:
            axes.plot(result.table["pe"], values, ".", color=WRITE, markersize=3, rasterized=True)
        axes.axhline(float(np.nanmean(values)), color=MUTED, linestyle=":")
        axes.set(xlabel=run.pe_word, ylim=(0, np.nanmax(values) * 1.05))
        axes.yaxis.set_major_formatter(in_units(unit))
    return figure


def _heat_map(figure: Figure, axes: Axes, result: Imbalance, metric: str, formatter: Formatter) -> None:
    cells = result.on_grid(metric).to_numpy()
    image = axes.imshow(cells, cmap=heat(), vmin=0, aspect="auto", interpolation="nearest")
    figure.colorbar(image, ax=axes, format=formatter)
    axes.set(xlabel="grid column", ylabel="grid row")
    axes.yaxis.set_major_locator(whole_ticks(6))
    if max(cells.shape) <= 5:
        label_cells(axes, cells, formatter)
