"""Writes against reads, and where the time with operations pending went."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pcntr.analyses.overlap import Overlap
from pcntr.plot import _closeup
from pcntr.plot._open import by_wake_up, draw_path
from pcntr.plot._style import WRITE, in_units, new_figure, say, whole_ticks
from pcntr.run import Run
from pcntr.units import format_seconds

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def overlap(run: Run, layer: str | None = None, **where: Any) -> Figure:
    """Returns a figure of `run` at `layer`: writes against reads, and pending time outside MPI or OpenSHMEM.

    `where` narrows the run, as in `Run.select`.
    """
    run = run.select(**where)
    result = run.overlap(layer)
    if run.selection.closeup:
        return _closeup.overlap(run, result.layer)
    figure, (left, right) = new_figure(run, "Overlap", result.layer, columns=2)
    _writes_against_reads(left, by_wake_up(run, result.curve))
    _outside_calls(right, result, run.api_name)
    return figure


def _writes_against_reads(axes: Axes, curve: pd.DataFrame) -> None:
    reads, writes = (np.append(0, curve[name].to_numpy(float)) for name in ("completed_read", "issued_write"))
    if not (reads[-1] and writes[-1]):
        say(axes, "the samples do not show both reads and writes")
        return
    draw_path(axes, reads, writes)
    axes.set(xlabel="completed reads", ylabel="issued writes")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(in_units())
    axes.set_title("All rounds, summed over the job\nInside a shaded box the order is unknown", fontsize="medium")


def _outside_calls(axes: Axes, result: Overlap, api: str) -> None:
    if result.outside_share is None:
        say(axes, "no time with operations pending was sampled")
        return
    if not result.outside_share:
        say(axes, f"nothing was pending outside {api} at any sample")
        return
    table = result.table
    shares = (table["outside_seconds"] / table["pending_seconds"]).to_numpy(float, na_value=np.nan)
    if len(table) <= 64:
        axes.bar(table["pe"], shares, color=WRITE)
    else:
        axes.plot(table["pe"], shares, ".", color=WRITE, markersize=2, rasterized=True)
    axes.set(xlabel="PE", ylabel=f"pending time spent outside {api}", ylim=(0, 1))
    axes.xaxis.set_major_locator(whole_ticks(6))
    axes.yaxis.set_major_formatter(in_units("%"))
    title = f"{result.outside_label.capitalize()}: {result.outside_share:.0%}"
    if result.layer == "call" and result.issuing_seconds is not None and result.completing_seconds is not None:
        issuing, completing = format_seconds(result.issuing_seconds), format_seconds(result.completing_seconds)
        title += f"\nper PE, {issuing} issuing and {completing} completing"
    axes.set_title(title, fontsize="medium")
