"""Writes against reads, and where the time with operations pending went."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

from pcntr.analyses.overlap import Overlap
from pcntr.plot._style import MUTED, WRITE, new_figure, say
from pcntr.run import Run
from pcntr.units import format_seconds


def overlap(run: Run, layer: str | None = None, **where: Any) -> Figure:
    run = run.select(**where)
    result = run.overlap(layer)
    figure, (left, right) = new_figure(run, "Overlap", result.layer, columns=2)
    _writes_against_reads(left, result)
    _outside_the_library(right, result)
    return figure


def _writes_against_reads(axes: Axes, result: Overlap) -> None:
    reads, writes = (np.append(0, result.curve[name].to_numpy(float)) for name in ("completed_read", "issued_write"))
    if not (reads[-1] and writes[-1]):
        say(axes, "the samples do not show both reads and writes")
        return
    axes.plot([0, reads[-1]], [0, writes[-1]], color=MUTED, linestyle=":", linewidth=1)
    axes.plot(reads, writes, color=WRITE, marker="." if len(reads) < 100 else "")
    axes.set(xlabel="completed reads", ylabel="issued writes")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(EngFormatter())
    axes.set_title("An L: reads, then writes. A diagonal: interleaved", fontsize="medium")


def _outside_the_library(axes: Axes, result: Overlap) -> None:
    if result.outside_share is None:
        say(axes, "no time with operations pending was sampled")
        return
    table = result.table
    shares = (table["outside_seconds"] / table["pending_seconds"]).to_numpy(float, na_value=np.nan)
    if len(table) <= 64:
        axes.bar(table["pe"], shares, color=WRITE)
    else:
        axes.plot(table["pe"], shares, ".", color=WRITE, markersize=2, rasterized=True)
    axes.set(xlabel="PE", ylabel="pending time spent outside the library", ylim=(0, 1))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    title = f"{result.outside_label.capitalize()}: {result.outside_share:.0%}"
    if result.layer == "call" and result.issuing_seconds is not None and result.completing_seconds is not None:
        issuing, completing = format_seconds(result.issuing_seconds), format_seconds(result.completing_seconds)
        title += f"\nper PE, {issuing} issuing and {completing} completing"
    axes.set_title(title, fontsize="medium")
