"""What the figures share."""

import io
import textwrap
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from numpy.typing import NDArray

from pcntr.run import Run
from pcntr.selection import Selection
from pcntr.units import format_seconds, printable

WRITE, READ, MUTED = "#0072b2", "#d55e00", "#777777"
PALE = {WRITE: "#b8d8ea", READ: "#f3d2b8"}
SERIES = ("#0072b2", "#e69f00", "#009e73", "#cc79a7")
HEAT = LinearSegmentedColormap.from_list("heat", ("#d3e7f4", "#4f9fce", "#0a3a61"))
"""It starts above white, which stands for nothing at all."""


class _NotebookFigure(Figure):
    """Shows itself in a notebook. pyplot would too, but it keeps every figure alive and picks a GUI."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def new_figure(
    run: Run, title: str, layer: str, rows: int = 1, columns: int = 1, height: float = 4.0, sharex: bool = False
) -> tuple[Figure, list[Axes]]:
    figure = _NotebookFigure(figsize=(9, height), layout="constrained")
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
        label = "n/a" if np.isnan(value) else show(float(f"{value:.3g}"))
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
