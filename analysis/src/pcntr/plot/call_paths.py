"""Which call paths made other PEs wait."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from pcntr.analyses.code.excess import late_paths
from pcntr.plot._style import new_figure, say
from pcntr.run import Run
from pcntr.units import format_seconds, printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_CALLER, _OWN = "#d5dbe3", "#f2b266"
_LEAST_PART = 0.02
_MOST_LEVELS = 10
_LETTERS_ACROSS = 120

Boxes = dict[tuple[str, ...], tuple[float, float, float]]
"""For each path that is drawn: where it starts, its seconds, and those in its last function itself."""


def call_paths(run: Run, **where: Any) -> Figure:
    """Returns a figure of the call paths in `run` of the PEs that others waited for, each function above its callees.

    One panel has the time that those PEs spent beyond the waiting ones, and the other what they ran meanwhile.
    `where` narrows the run, as in `Run.select`.
    """
    run = run.select(**where)
    word = run.pe_word
    titles = (
        f"time that a late {word} spends beyond one that waits",
        f"waiting of the average {word}, by what the late one ran meanwhile",
    )
    panels = {title: boxes for title, paths in zip(titles, late_paths(run), strict=True) if (boxes := _boxes(paths))}
    levels = [max(map(len, boxes)) for boxes in panels.values()] or [4]
    figure, (only,) = new_figure(run, "Call paths", "call", height=0.9 + sum(0.75 + 0.36 * count for count in levels))
    if not panels:
        say(only, "no waiting for the program's code was sampled")
        return figure
    only.remove()
    all_axes = figure.subplots(len(panels), squeeze=False, height_ratios=levels).flat
    for axes, (title, boxes) in zip(all_axes, panels.items(), strict=True):
        _draw(axes, boxes)
        axes.set_xlabel(f"{title} (s)")
    return figure


def _boxes(paths: Mapping[tuple[str, ...], float]) -> Boxes:
    """A deep path loses callers from its middle."""
    least = _LEAST_PART * sum(paths.values())
    seconds: dict[tuple[str, ...], float] = defaultdict(float)
    own: dict[tuple[str, ...], float] = defaultdict(float)
    for names, part in paths.items():
        names = names or ("(no function)",)
        names = names if len(names) <= _MOST_LEVELS else (names[0], "…", *names[2 - _MOST_LEVELS :])
        own[names] += part
        for depth in range(1, len(names) + 1):
            seconds[names[:depth]] += part
    boxes: Boxes = {}
    filled: dict[tuple[str, ...], float] = defaultdict(float)
    for names in sorted(seconds, key=lambda names: (len(names), -seconds[names])):
        if seconds[names] >= least:
            filled[names] = filled[names[:-1]]
            boxes[names] = filled[names], seconds[names], own[names]
            filled[names[:-1]] += seconds[names]
    return boxes


def _draw(axes: Axes, boxes: Boxes) -> None:
    width = max(start + seconds for start, seconds, _ in boxes.values())
    for names, (start, seconds, own) in boxes.items():
        colour = _OWN if 2 * own >= seconds else _CALLER
        axes.barh(len(names), seconds, 1, start, color=colour, edgecolor="white", linewidth=1.5)
        room, name = int(_LETTERS_ACROSS * seconds / width) - 1, printable(names[-1])
        labels = f"{name}  {format_seconds(seconds)}", name, "…" + name[1 - room :]
        if room > 3:
            label = next(text for text in labels if len(text) <= room)
            axes.text(start + width / 200, len(names), label, va="center", fontsize="small", parse_math=False)
    axes.set(xlim=(0, width), ylim=(max(map(len, boxes)) + 0.5, 0.5), yticks=[])
    axes.spines[["top", "right", "left"]].set_visible(False)
