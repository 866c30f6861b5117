"""What the figures share."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pcntr.engine.selection import Selection
from pcntr.run import Run
from pcntr.units import UNKNOWN, format_seconds, printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.colors import Colormap
    from matplotlib.figure import Figure
    from matplotlib.ticker import Formatter, Locator

WRITE, READ, MUTED = "#0072b2", "#d55e00", "#777777"
PALE = {WRITE: "#b8d8ea", READ: "#f3d2b8"}
SERIES = ("#0072b2", "#e69f00", "#009e73", "#cc79a7")
HEAT = ("#d3e7f4", "#4f9fce", "#0a3a61")
"""The colours of a heat map. They start above white, which stands for nothing at all."""


def heat() -> Colormap:
    from matplotlib.colors import LinearSegmentedColormap

    return LinearSegmentedColormap.from_list("heat", HEAT)


def whole_ticks(most: int, least: int = 1) -> Locator:
    """Ticks at whole numbers, with at `most` that many steps and at `least` that many ticks."""
    from matplotlib.ticker import MaxNLocator

    return MaxNLocator(most, integer=True, min_n_ticks=least)


def in_units(unit: str = "") -> Formatter:
    """Labels such as `1.5 kB`. The unit `%` shows a share as a percentage."""
    from matplotlib.ticker import EngFormatter, PercentFormatter

    return PercentFormatter(1) if unit == "%" else EngFormatter(unit)


def new_figure(
    run: Run, title: str, layer: str, rows: int = 1, columns: int = 1, height: float = 4.0, sharex: bool = False
) -> tuple[Figure, list[Axes]]:
    from pcntr.plot._figure import NotebookFigure

    figure = NotebookFigure(figsize=(9, height), layout="constrained")
    scope = "" if run.selection == Selection() else f", {textwrap.shorten(printable(str(run.selection)), 70)}"
    figure.suptitle(f"{title} ({layer} layer{scope})", parse_math=False)
    axes = list(figure.subplots(rows, columns, sharex=sharex, squeeze=False).flat)
    for one in axes:
        one.spines[["top", "right"]].set_visible(False)
    return figure, axes


def say(axes: Axes, message: str) -> None:
    """Put words where there is nothing to draw."""
    axes.set_axis_off()
    text = textwrap.fill(printable(message), 45)
    axes.text(0.5, 0.5, text, ha="center", va="center", color=MUTED, transform=axes.transAxes, parse_math=False)


def label_cells(axes: Axes, cells: NDArray[np.float64], show: Callable[[float], str]) -> None:
    """Write its value on each cell of a small heat map."""
    for (row, column), value in np.ndenumerate(cells):
        label = UNKNOWN if np.isnan(value) else show(float(f"{value:.3g}"))
        colour = "white" if value > 0.5 * np.nanmax(cells) else "black"
        axes.text(column, row, label, ha="center", va="center", color=colour, fontsize="small")


def time_axis(axes: Axes, last_seconds: float) -> float:
    """Label the x axis, and return what to multiply seconds by."""
    unit, scale = ("s", 1.0) if last_seconds >= 1 else ("ms", 1e3)
    axes.set_xlabel(f"time since the run began ({unit})")
    axes.ticklabel_format(axis="x", useOffset=False)
    return scale


def cut_idle_time(panels: Sequence[Axes], time: NDArray[np.float64], scale: float, idle: NDArray[np.bool_]) -> None:
    """Shrink the long stretches in which nothing happened, so that short exchanges between them stay readable.

    `time` is in the axis' unit, and `idle` says for each point whether nothing went on until the next.
    """
    gaps = np.diff(time)
    long = np.flatnonzero((gaps > (time[-1] - time[0]) / 8) & idle[:-1])
    busy = time[-1] - time[0] - gaps[long].sum()
    if not 0 < busy < gaps[long].sum() or len(time) < 5 * len(long):
        return
    gaps[long] = busy / 12
    knots = np.concatenate([[time[0] - busy], time, [time[-1] + busy]])
    places = np.cumsum(np.concatenate([[0, busy], gaps, [busy]]))
    for axes in panels:
        axes.set_xscale(
            "function", functions=(lambda t: np.interp(t, knots, places), lambda x: np.interp(x, places, knots))
        )
        axes.set_xlim(time[0] - busy / 40, time[-1] + busy / 40)
        ticks = np.interp(np.linspace(places[1], places[-2], 7), places, knots)
        ticks = ticks[~np.isin(np.searchsorted(time, ticks) - 1, long)]
        decimals = max(0, 2 - int(np.floor(np.log10(busy))))
        axes.set_xticks(ticks, [f"{tick:.{decimals}f}" for tick in ticks])
        for start, end in zip(time[long], time[long + 1], strict=True):
            axes.axvspan(start, end, color="#eeeeee", zorder=0)
            style: dict[str, Any] = {
                "rotation": 90,
                "ha": "center",
                "va": "bottom",
                "color": MUTED,
                "fontsize": "small",
            }
            label = f"{format_seconds((end - start) / scale)} cut"
            axes.text((start + end) / 2, 0.04, label, transform=axes.get_xaxis_transform(), **style)


def drop_empty_panels(figure: Figure) -> None:
    """Remove the panels that only `say` why they are empty, if any other is left, and spread those over the figure."""
    panels = [axes for axes in figure.axes if axes.get_subplotspec() and axes.get_label() != "<colorbar>"]
    kept = [axes for axes in panels if axes.axison]
    if not 0 < len(kept) < len(panels) or (spec := panels[0].get_subplotspec()) is None:
        return
    rows, columns = spec.get_geometry()[:2]
    needed = 1 if columns > 1 else len(kept)
    grid = figure.add_gridspec(needed, len(kept) // needed)
    for axes in set(panels) - set(kept):
        axes.remove()
    for number, axes in enumerate(kept):
        axes.set_subplotspec(grid[number])
    figure.set_figheight(figure.get_figheight() * (needed + 0.3) / (rows + 0.3))
