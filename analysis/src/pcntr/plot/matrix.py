"""Traffic from each PE to each other, or between hosts."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from pcntr.plot._style import heat, in_units, label_cells, new_figure, say, whole_ticks
from pcntr.run import Run
from pcntr.units import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_CELLS = 128
_MOST_NAMES = 24
_MOST_LABELLED = 6


def matrix(
    run: Run,
    layer: str | None = None,
    value: str = "bytes",
    by_host: bool = False,
    two_sided: bool = False,
    **where: Any,
) -> Figure:
    """Returns a heat map of the traffic from each origin to each target, or between hosts if `by_host`.

    `value` is a column of `run.matrix().pairs`, and `layer` can only be `call`. With `two_sided` it shows messages.
    `where` narrows the run, as in `Run.select`.
    """
    run = run.select(**where)
    result = run.matrix(layer, two_sided)
    unit = "host" if by_host else run.pe_word
    figure, (axes,) = new_figure(
        run, f"{'Messages' if two_sided else 'Traffic'} between {unit}s", result.layer, height=6
    )
    if not result.pairs[value].any():
        say(axes, f"not available, because {result.unavailable}" if result.unavailable else "no traffic")
        return figure
    if by_host:
        numbers = {host: number for number, host in enumerate(run.hosts)}
        ends = {end: result.by_host[end].map(numbers) for end in ("origin", "target")}
        result = type(result)(len(numbers), result.by_host.assign(**ends), 1, result.by_host)
    dense = result.dense(value, _MOST_CELLS)
    block = int(dense.index[1]) if len(dense) > 1 else 1
    edge = len(dense) * block - 0.5
    cells = np.ma.masked_equal(dense.to_numpy(float), 0)
    image = axes.imshow(cells, cmap=heat(), vmin=0, extent=(-0.5, edge, edge, -0.5), interpolation="nearest")
    label = "messages" if two_sided and value == "operations" else value.replace("_", " ")
    label += f" per block of {block}×{block} {unit}s" if block > 1 else ""
    figure.colorbar(image, ax=axes, label=f"{label} (white: none)", format=in_units())
    origin, target = ("sending", "receiving") if two_sided else ("origin", "target")
    axes.set(xlabel=f"{target} {unit}", ylabel=f"{origin} {unit}")
    if len(dense) <= _MOST_NAMES:
        for line in np.arange(block - 0.5, edge, block):
            axes.axhline(line, color="white", linewidth=1)
            axes.axvline(line, color="white", linewidth=1)
    if len(dense) <= _MOST_LABELLED and block == 1:
        label_cells(axes, dense.to_numpy(float), in_units("B" if value.startswith("bytes") else ""))
    axes.spines[["top", "right"]].set_visible(True)
    for axis in (axes.xaxis, axes.yaxis):
        if by_host and result.pes <= _MOST_NAMES:
            names = [printable(host)[:24] for host in run.hosts]
            axis.set_ticks(range(result.pes), names, parse_math=False, rotation=90 if axis is axes.xaxis else 0)
        else:
            axis.set_major_locator(whole_ticks(8))
    return figure
