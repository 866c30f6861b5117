"""The studies' own figures. Those of a single run come from pcntr.plot."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter, PercentFormatter, StrMethodFormatter

from pcntr.analyses.closeups.curves import Filling

COLOURS = ("#000000", "#0072b2", "#e69f00", "#009e73", "#56b4e9", "#cc79a7", "#d55e00", "#888888")
MARKERS = "osD^v<>P"
WRITE, READ = "#0072b2", "#d55e00"


def panels(title: str, rows: int, columns: int, height: float, sharey: bool = True) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(10, height), layout="constrained")
    figure.suptitle(title)
    axes = list(figure.subplots(rows, columns, sharey=sharey, squeeze=False).flat)
    for one in axes:
        one.spines[["top", "right"]].set_visible(False)
    return figure, axes


def signatures(exchanges: Mapping[str, pd.DataFrame], layer: str) -> Figure:
    """Each frame has `time` and the counters of one PE through one exchange."""
    columns = min(len(exchanges), 4)
    rows = -(-len(exchanges) // columns)
    title = f"Pending operations of one PE in one exchange, summed over its contexts ({layer} layer)"
    figure, axes = panels(title, rows, columns, 0.8 + 2.1 * rows)
    for one, (variant, exchange) in zip(axes, exchanges.items(), strict=False):
        for direction, colour, style in (("write", WRITE, "-"), ("read", READ, "--")):
            pending = exchange[f"issued_{direction}"] - exchange[f"completed_{direction}"]
            one.step(exchange["time"] * 1e6, pending, style, where="post", color=colour, label=f"{direction}s")
        one.set(title=variant, xlabel="µs")
        one.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure


def interleaving(exchanges: Mapping[str, pd.DataFrame]) -> Figure:
    figure, axes = panels("Issued writes against completed reads, in the same exchanges", 1, len(exchanges), 2.8)
    for one, (variant, exchange) in zip(axes, exchanges.items(), strict=True):
        one.plot(exchange["completed_read"], exchange["issued_write"], ".-", color=WRITE)
        one.set(title=variant, xlabel="completed reads")
        for axis in (one.xaxis, one.yaxis):
            axis.set_major_locator(MaxNLocator(4, integer=True))
    axes[0].set_ylabel("issued writes")
    return figure


def progressions(curves: Mapping[str, Filling]) -> Figure:
    figure, axes = panels("Operations issued to each quarter of the PEs in one exchange", 1, len(curves), 3.0)
    for one, (schedule, curve) in zip(axes, curves.items(), strict=True):
        for quarter, shares in curve.shares.items():
            style = ("-", "--", "-.", ":")[quarter]
            one.plot(curve.progress, shares, style, color=COLOURS[quarter + 1], label=f"quarter {quarter + 1}")
        one.set(title=schedule, xlabel="each origin's own progress")
        for axis in (one.xaxis, one.yaxis):
            axis.set_major_formatter(PercentFormatter(1))
    axes[0].set_ylabel("share of the quarter's total")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure


def series(title: str, table: pd.DataFrame, line: str, x: tuple[str, str], ys: Mapping[str, str]) -> Figure:
    """A panel for each of `ys`, and a curve for each value of the column `line`. Values are labels."""
    figure, axes = panels(title, 1, len(ys), 3.6, sharey=False)
    for one, (y, label) in zip(axes, ys.items(), strict=True):
        for index, (name, rows) in enumerate(table.groupby(line, sort=False)):
            one.loglog(rows[x[0]], rows[y].where(rows[y] > 0), marker=MARKERS[index], color=COLOURS[index], label=name)
        if table[y].max() < 10 * table[y].min():
            one.set_yscale("linear")
        one.set(xlabel=x[1], ylabel=label, xticks=sorted(set(table[x[0]])))
        for axis in (one.xaxis, one.yaxis):
            axis.set_major_formatter(StrMethodFormatter("{x:g}"))
        one.xaxis.set_minor_formatter(NullFormatter())
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure
