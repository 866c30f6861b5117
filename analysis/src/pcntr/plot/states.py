"""What each PE was doing, over time."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pcntr.plot._style import new_figure, say, time_axis, whole_ticks
from pcntr.run import Run

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_STATES = {
    "waiting": ("#e8820c", "waiting for another {word}"),
    "library": ("#0072b2", "in {api}"),
    "outside": ("#d5dbe3", "outside {api}"),
}
_COLUMNS = 1000
_MOST_ROWS = 128
_MOST_ROWS_APART = 32
_MOST_CAUSES = 4
_LEAST_SHARE_OF_A_CAUSE = 0.05


def states(run: Run, **where: Any) -> Figure:
    """Returns a figure of `run.states()`: PEs against time, coloured by state, under the share of PEs in each state.

    Above 128 PEs a row mixes the colours of a block of them, and those that were waited for most get rows of their own.
    `where` narrows the run, as in `Run.select`.
    """
    from matplotlib.patches import Patch

    run = run.select(**where)
    rows, word, pes = _one_per_instant(run.states()), run.pe_word, np.array(run.present)
    height = 3.6 if len(pes) <= 4 else 4.8 if len(pes) <= 16 else 6.5
    figure, (only,) = new_figure(run, "States", "call", height=height)
    if rows.empty:
        say(only, "no states were sampled")
        return figure
    only.remove()
    block = -(-len(pes) // _MOST_ROWS)
    causes = _most_awaited(rows) if block > 1 else []
    heights = [0.7, *([0.2 * len(causes)] if causes else []), height - 2]
    top, *middle, main = figure.subplots(len(heights), sharex=True, height_ratios=heights)
    span = float(rows["start"].min()), float(rows["end"].max())
    scale = time_axis(main, span[1])
    extent = span[0] * scale, span[1] * scale

    covered = _coverage(rows, np.searchsorted(pes, rows["pe"]) // block, -(-len(pes) // block), span)
    _draw_shares(top, covered.sum(axis=0) / len(pes), extent)
    top.set_ylabel(f"all {word}s")
    _draw_rows(main, covered, extent)
    main.set_ylabel(word if block == 1 else f"{word}, in blocks of {block}")
    main.yaxis.set_major_locator(whole_ticks(16 if len(pes) <= 16 else 8))
    main.yaxis.set_major_formatter(lambda row, _: str(pes[int(row) * block]) if 0 <= row < len(covered) else "")
    for axes in middle:
        own = rows[rows["pe"].isin(causes)]
        _draw_rows(axes, _coverage(own, np.searchsorted(causes, own["pe"]), len(causes), span), extent)
        axes.set_yticks(range(len(causes)), map(str, causes))
        axes.set_ylabel("waited for", rotation=0, ha="right", va="center")
    seen = set(rows["state"].unique())
    labels = {colour: label for name, (colour, label) in _STATES.items() if name in seen}
    keys = [Patch(color=colour, label=label.format(word=word, api=run.api_name)) for colour, label in labels.items()]
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
    return figure


def _one_per_instant(rows: pd.DataFrame) -> pd.DataFrame:
    """A PE is waiting if any of its threads is, and else in the library if any is."""
    rank = pd.Categorical(rows["state"], list(_STATES)).codes
    return rows.assign(number=rank).sort_values("number", kind="stable").drop_duplicates(["pe", "start"])


def _most_awaited(rows: pd.DataFrame) -> list[int]:
    caused = (rows["end"] - rows["start"]).groupby(rows["cause_pe"]).sum()
    caused = caused[(caused >= _LEAST_SHARE_OF_A_CAUSE * caused.sum()) & caused.index.isin(rows["pe"].unique())]
    return sorted(caused.nlargest(_MOST_CAUSES).index.tolist())


def _coverage(rows: pd.DataFrame, places: Any, count: int, span: tuple[float, float]) -> NDArray[np.float64]:
    """For each of `count` rows, each column and each state: how many of the row's PEs were in it, on average."""
    changes = np.zeros((count, _COLUMNS + 2, len(_STATES)))
    for edge, sign in (("start", 1), ("end", -1)):
        position = (rows[edge].to_numpy(float) - span[0]) / (span[1] - span[0]) * _COLUMNS
        column = position.astype(int)
        for step, weight in enumerate((column + 1 - position, position - column)):
            np.add.at(changes, (places, column + step, rows["number"].to_numpy()), sign * weight)
    return np.asarray(changes.cumsum(axis=1)[:, :_COLUMNS].round(6).clip(0))


def _draw_shares(axes: Axes, shares: NDArray[np.float64], extent: tuple[float, float]) -> None:
    colours = [colour for colour, _ in _STATES.values()]
    smooth = shares.reshape(-1, 10, len(_STATES)).mean(axis=1)
    edges = np.linspace(*extent, len(smooth) + 1)
    axes.stackplot(edges, np.vstack([smooth, smooth[-1:]]).T, colors=colours, step="post", linewidth=0)
    axes.set_ylim(0, 1)
    axes.set_yticks([0, 1], ["0%", "100%"])
    axes.spines[["top", "right"]].set_visible(False)


def _draw_rows(axes: Axes, covered: NDArray[np.float64], extent: tuple[float, float]) -> None:
    """Time for which no state is known stays white."""
    from matplotlib.colors import to_rgb

    total = covered.sum(axis=2, keepdims=True)
    mixed = covered @ np.array([to_rgb(colour) for colour, _ in _STATES.values()]) / np.maximum(total, 1e-9)
    image = np.where(total > 0, mixed, 1.0).clip(0, 1)
    axes.imshow(image, extent=(*extent, len(covered) - 0.5, -0.5), aspect="auto", interpolation="nearest")
    if len(covered) <= _MOST_ROWS_APART:
        axes.hlines(np.arange(1, len(covered)) - 0.5, *extent, color="white", linewidth=1.5)
    axes.spines[["top", "right"]].set_visible(False)
