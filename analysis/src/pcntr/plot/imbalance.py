"""Each PE's load, on the process grid if there is one."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from pcntr.analyses.imbalance import Imbalance
from pcntr.plot._style import HEAT, MUTED, WRITE, label_cells, new_figure, say
from pcntr.run import Run

_TITLES = {
    "operations": ("Operations issued", ""),
    "bytes": ("Bytes moved", "B"),
    "target": ("Operations as target", ""),
    "library_seconds": ("Time in the library", "s"),
}


def imbalance(run: Run, layer: str | None = None, grid: tuple[int, int] | None = None, **where: Any) -> Figure:
    run = run.select(**where)
    result = run.imbalance(layer, grid)
    figure, panels = new_figure(run, "Load imbalance", result.layer, 2, 2, height=6.5)
    for axes, (metric, (title, unit)) in zip(panels, _TITLES.items(), strict=True):
        values = result.table[metric].to_numpy(float, na_value=np.nan)
        if not (values > 0).any():
            say(axes, f"{title}: {'not available' if np.isnan(values).all() else 'none'}")
            continue
        axes.set_title(f"{title}: max/mean {np.nanmax(values) / np.nanmean(values):.2f}", fontsize="medium")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        if result.grid:
            _heat_map(figure, axes, result, metric, EngFormatter(unit))
            continue
        if len(values) <= 64:
            axes.bar(result.table["pe"], values, color=WRITE)
        else:
            axes.plot(result.table["pe"], values, ".", color=WRITE, markersize=3, rasterized=True)
        axes.axhline(float(np.nanmean(values)), color=MUTED, linestyle=":")
        axes.set(xlabel="PE", ylim=(0, np.nanmax(values) * 1.05))
        axes.yaxis.set_major_formatter(EngFormatter(unit))
    return figure


def _heat_map(figure: Figure, axes: Axes, result: Imbalance, metric: str, formatter: EngFormatter) -> None:
    cells = result.on_grid(metric).to_numpy()
    image = axes.imshow(cells, cmap=HEAT, vmin=0, aspect="auto", interpolation="nearest")
    figure.colorbar(image, ax=axes, format=formatter)
    axes.set(xlabel="grid column", ylabel="grid row")
    axes.yaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    if max(cells.shape) <= 5:
        label_cells(axes, cells, formatter)
