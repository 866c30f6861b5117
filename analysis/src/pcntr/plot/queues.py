"""The depth of the message queues over time, on the PEs where they were deepest."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pcntr.plot._style import SERIES, new_figure, say, time_axis, whole_ticks
from pcntr.run import Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TITLES = {"unexpected": "unexpected messages", "posted": "posted receives"}


def queues(run: Run, **where: Any) -> Figure:
    """Returns a figure of the depths of the message queues over time, on the PEs of `run` where they were deepest.

    `where` narrows the run, as in `Run.select`.
    """
    run = run.select(**where)
    result = run.messages()
    peaks = result.queue_peaks
    drawn = [queue for queue in _TITLES if peaks[queue].any()]
    rows = max(len(drawn), 1)
    figure, panels = new_figure(run, "Message queues", "call", rows, height=1.4 + 1.9 * rows, sharex=True)
    if not drawn:
        why = result.queues_reason
        say(panels[0], f"not available, because {why}" if why else "the queues were empty at every reading")
        return figure
    scale = time_axis(panels[-1], run.seconds)
    for axes, queue in zip(panels, drawn, strict=True):
        deepest = sorted(peaks[peaks[queue] > 0].nlargest(len(SERIES), queue)["pe"])
        curves = run.messages(pe=deepest).queues
        for pe, colour in zip(deepest, SERIES, strict=False):
            curve = curves[curves["pe"] == pe]
            time = curve["time"].to_numpy(float) * scale
            axes.step([*time[:1], *time], [0, *curve[queue]], where="post", color=colour, label=f"PE {pe}")
        axes.set(ylabel=_TITLES[queue], ylim=(0, peaks[queue].max() * 1.25))
        axes.yaxis.set_major_locator(whole_ticks(5, least=2))
        axes.legend(loc="upper right", ncols=len(SERIES), frameon=False, fontsize="small")
    return figure
