"""Who waited, and for whom."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from pcntr.analyses.waits.charges import PART_OF, PATTERNS
from pcntr.plot._style import new_figure, say
from pcntr.run import Run

_MOST_BARS = 128


def waits(run: Run, **where: Any) -> Figure:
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
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        axes.yaxis.set_major_formatter(EngFormatter("s"))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    return figure
