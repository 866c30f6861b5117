"""Who waited, and for whom."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from pcntr.analyses.waits.charges import PART_OF, PATTERNS
from pcntr.plot._style import in_units, new_figure, say, whole_ticks
from pcntr.run import Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_BARS = 128


def waits(run: Run, **where: Any) -> Figure:
    """Returns a figure of `run.waits()`: how long each PE waited, and made others wait.

    `where` narrows the run, as in `Run.select`.
    """
    from matplotlib import colormaps

    run = run.select(**where)
    result = run.waits()
    rows = result.instances[~result.instances["pattern"].isin(list(PART_OF))]
    figure, panels = new_figure(run, "Wait states", "call", columns=1 if rows.empty else 2)
    if rows.empty:
        say(panels[0], "no waits" if result.available else f"not available, because {result.reason}")
        return figure
    block = -(-run.pes // _MOST_BARS)
    firsts = np.arange(0, run.pes, block)
    for axes, column, title in zip(panels, ("pe", "cause_pe"), ("Time waited", "Waiting caused"), strict=True):
        below = np.zeros(len(firsts))
        for number, pattern in enumerate(pattern for pattern in PATTERNS if pattern not in PART_OF):
            own = rows[rows["pattern"] == pattern].dropna(subset=[column])
            if len(own):
                seconds = np.bincount(own[column].to_numpy(int) // block, own["seconds"], len(firsts))[: len(firsts)]
                look: dict[str, Any] = {"color": colormaps["tab20"](2 * number % 20 + number // 10), "label": pattern}
                axes.bar(firsts + (block - 1) / 2, seconds, 0.8 if block == 1 else block, below, **look)
                below += seconds
        axes.set_title(title, fontsize="medium")
        axes.set(xlabel="PE" if block == 1 else f"PE, summed in blocks of {block}", ylim=(0, below.max() * 1.05 or 1))
        axes.xaxis.set_major_locator(whole_ticks(6))
        axes.yaxis.set_major_formatter(in_units("s"))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    return figure
