"""What the figures share."""

import io
import textwrap

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pcntr.run import Run
from pcntr.selection import Selection
from pcntr.units import printable

WRITE, READ, MUTED = "#0072b2", "#d55e00", "#777777"
PALE = {WRITE: "#b8d8ea", READ: "#f3d2b8"}
SERIES = ("#0072b2", "#e69f00", "#009e73", "#cc79a7")
HEAT = "viridis"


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


def time_axis(axes: Axes, last_seconds: float) -> float:
    """Label the x axis, and return what to multiply seconds by."""
    unit, scale = ("s", 1.0) if last_seconds >= 1 else ("ms", 1e3)
    axes.set_xlabel(f"time since the run began ({unit})")
    axes.ticklabel_format(axis="x", useOffset=False)
    return scale
