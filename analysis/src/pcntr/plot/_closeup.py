"""The figures of one close-up. `pending`, `overlap` and `schedule` come here when one is selected."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pcntr.analyses.closeups import curves as shapes
from pcntr.analyses.schedule import Schedule
from pcntr.engine.counters import DIRECTIONS
from pcntr.plot._open import draw_path, draw_rise
from pcntr.plot._style import MUTED, READ, SERIES, WRITE, in_units, new_figure, say, whole_ticks
from pcntr.run import Run

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_COLOURS = {"write": WRITE, "read": READ}
_DASHES = ("-", "--", "-.", ":")
_MOST_BEHIND = 16


def _time_axis(axes: Axes, last_seconds: float, since: str) -> float:
    """Labels the x axis, and returns what to multiply seconds by."""
    unit, scale = ("s", 1.0) if last_seconds >= 2 else ("ms", 1e3) if last_seconds >= 2e-3 else ("µs", 1e6)
    axes.set_xlabel(f"time since {since} ({unit})")
    return scale


def _behind(curves: dict[int, pd.DataFrame], front: int) -> list[pd.DataFrame]:
    others = [curve for pe, curve in curves.items() if pe != front]
    return others[:: -(-len(others) // _MOST_BEHIND) or 1]


def _pending(curve: pd.DataFrame, direction: str) -> pd.Series[float]:
    return (curve[f"issued_{direction}"] - curve[f"completed_{direction}"]).clip(lower=0)


def pending(run: Run, layer: str) -> Figure:
    curves = shapes.pe_curves(run, layer)
    front = shapes.typical_pe(curves) if curves else 0
    issued = [of for of in DIRECTIONS[::-1] if curves and curves[front][f"issued_{of}"].iloc[-1]]
    drawn = [of for of in issued if _pending(curves[front], of).notna().all()]
    rows = len(drawn) + (layer == "fabric") if drawn else 1
    figure, axes = new_figure(run, "Pending operations", layer, rows, height=1.5 + 1.6 * rows, sharex=True)
    if not drawn:
        say(axes[0], "not available: completions are not counted" if issued else "nothing was issued at this layer")
        return figure
    last = curves[front]["time"].iloc[-1] or 1e-6
    scale = _time_axis(axes[-1], last, f"each {run.pe_word}'s first transfer")
    name = run.name_pes([front])
    for one, direction in zip(axes, drawn, strict=False):
        for curve in (*_behind(curves, front), curves[front]):
            in_front = curve is curves[front]
            time, level = np.append(0, curve["time"]) * scale, np.append(0, _pending(curve, direction))
            width, alpha, label = (2, 1, name) if in_front else (1, 0.2, "the others")
            (line,) = one.step(time, level, where="post", color=_COLOURS[direction], linewidth=width, alpha=alpha)
            if in_front or len(one.lines) == 1:
                line.set_label(label)
        one.set_ylabel(f"pending {direction}s")
        one.set_ylim(0, max(1, *(_pending(curve, direction).max() for curve in curves.values())) * 1.35)
        one.yaxis.set_major_locator(whole_ticks(4, least=2))
        one.legend(loc="upper right", ncols=2, frameon=False, fontsize="small", reverse=True)
    axes[-1].set_xlim(-0.02 * last * scale, 1.15 * last * scale)
    peaks = " and ".join(f"{of}s peak at {_pending(curves[front], of).max():,.0f}" for of in drawn)
    axes[0].set_title(f"On {name}, pending {peaks}{', as seen' if layer == 'fabric' else ''}", fontsize="medium")
    if layer == "fabric":
        _latencies(axes[-1], shapes.latencies(run.select(pe=front), layer), scale)
    return figure


def _latencies(axes: Axes, each: pd.DataFrame, scale: float) -> None:
    each = each.sort_values("issued", kind="stable", ignore_index=True)
    for direction, rows in each.groupby("direction"):
        ends = (rows["issued"] + rows["seconds"]) * scale
        axes.hlines(rows.index + 1, rows["issued"] * scale, ends, color=_COLOURS[str(direction)], linewidth=2)
        axes.plot(ends, rows.index + 1, "|", color=_COLOURS[str(direction)], markersize=4)
    axes.set_ylabel("operation")
    axes.yaxis.set_major_locator(whole_ticks(4, least=2))
    axes.set_title("Each operation, from just before its issue until it was seen complete", fontsize="medium")


def overlap(run: Run, layer: str) -> Figure:
    figure, (axes,) = new_figure(run, "Overlap", layer)
    curves = shapes.with_reads_and_writes(shapes.pe_curves(run, layer))
    if not curves:
        say(axes, "the exchange does not show both completed reads and writes")
        return figure
    front = shapes.typical_pe(curves)
    for curve in (*_behind(curves, front), curves[front]):
        reads, writes = (np.append(0, curve[name].to_numpy(float)) for name in ("completed_read", "issued_write"))
        draw_path(axes, reads, writes, faint=curve is not curves[front])
    axes.plot([0, reads[-1]], [0, writes[-1]], color=MUTED, linestyle=":", linewidth=1)
    axes.set(xlabel="completed reads", ylabel="issued writes", box_aspect=0.7)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(whole_ticks(6, least=2))
    axes.set_title(f"On {run.name_pes([front])}, {shapes.read_write_shape(curves[front])}", fontsize="medium")
    return figure


def schedule(run: Run, result: Schedule) -> Figure:
    figure, (left, right) = new_figure(run, "Schedule progression", result.layer, columns=2)
    if result.progression.empty:
        say(left, "no operations" if result.layer == "call" else "the target counter is unknown or did not change")
        right.set_axis_off()
        return figure
    if result.layer == "call":
        filling = shapes.by_own_progress(shapes.pe_curves(run, "call"))
        left.set(xlabel="each origin's own progress", ylabel="operations issued to the quarter")
    else:
        filling = shapes.by_arrivals(result.progression)
        left.set(xlabel="arrivals at all quarters", ylabel="the quarter's target counter")
    time = result.progression["time"].to_numpy() - (run.selection.start_ns or 0) / 1e9
    scale = _time_axis(right, time[-1], "the first transfer")
    for quarter, shares in filling.shares.items():
        colour, label = SERIES[quarter], run.name_pes(result.groups[quarter])
        left.plot(filling.progress, shares, _DASHES[quarter], color=colour, linewidth=2, label=label)
        on_the_clock = result.progression[f"q{quarter}"].to_numpy(float)
        # An origin samples each of its operations, but a target's counter is only looked at now and then.
        since = time if result.layer == "call" else np.append(0, time[:-1])
        draw_rise(right, since * scale, time * scale, on_the_clock, colour, _DASHES[quarter])
    left.set_title((filling.shape or "one quarter receives everything").capitalize(), fontsize="medium")
    right.set_title("The same on the clock", fontsize="medium")
    left.xaxis.set_major_formatter(in_units("%"))
    for axes in (left, right):
        axes.set_ylim(-0.02, 1.03)
        axes.yaxis.set_major_formatter(in_units("%"))
    figure.legend(*left.get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure
