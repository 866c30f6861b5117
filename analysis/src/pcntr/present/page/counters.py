"""The sections that come from the counters, each for every layer that has data."""

from collections.abc import Callable, Iterator
from functools import partial

from pcntr import plot
from pcntr.analyses.closeups.curves import ORDER_UNKNOWN
from pcntr.analyses.schedule.orders import SMALLEST_TEAM
from pcntr.present.details import Details
from pcntr.present.one_sided import METRIC_NAMES, SCHEDULES, order_of_reads_and_writes
from pcntr.present.page.blocks import (
    LAYER_TITLES,
    Block,
    Column,
    Fact,
    FactList,
    Picture,
    Section,
    Text,
    table,
)
from pcntr.present.results import Results
from pcntr.units import format_bytes, format_count, format_mean, format_pes, format_seconds, format_share, or_unknown

_MOST_PES_LISTED = 16


def sections(of: Results, details: Details, grid: tuple[int, int] | None) -> Iterator[Section]:
    def per_layer(blocks: Callable[[Results, Details, str], Iterator[Block]], hint: str) -> list[Block]:
        layers = [name for name, layer in of.layers.items() if layer.has_traffic]
        found = {layer: made for layer in layers if (made := list(blocks(of, details, layer)))}
        listed = [block for layer, made in found.items() for block in (Text(LAYER_TITLES[layer], "layer"), *made)]
        return [*listed, Text(hint, "hint")] if listed and hint else listed

    lacking = f" There are no close-ups, because {of.closeups.why_none}." if of.closeups.why_none else ""
    yield Section("pending", "Pending operations", per_layer(_pending, _PENDING + lacking))
    yield Section("overlap", "Overlap", per_layer(_overlap, _OVERLAP))
    if of.pes > 1:
        yield Section("schedule", "Schedule progression", per_layer(_schedule, _SCHEDULE if of.schedule else ""))
        yield Section("imbalance", "Load imbalance", per_layer(partial(_imbalance, grid=grid), _IMBALANCE))
        yield Section("matrix", "Traffic matrix", per_layer(_matrix, _MATRIX))


_PENDING = (
    "Pending is issued minus completed. A peak of 1 means that each operation waits for the one before, so their "
    "latencies add up. A peak near the number of peers means that a whole exchange is in flight at once. The pale "
    "bars show the highest value between two samples."
)
_OVERLAP = (
    "The curve of writes against reads covers the whole run, so many short rounds look like a straight line whatever "
    "the order within each; a close-up shows that order. The bars show how much of the time with operations pending "
    "the program spent in its own code. At the call layer that is only an opportunity for overlap, since a put may "
    "already have been copied."
)
_SCHEDULE = (
    "The targets are divided into four quarters by number. In an all-to-all, a round-robin schedule fills the quarters "
    "together, and an incast fills one after the other; with many rounds, only a close-up shows that. In the picture "
    "of the order of peers, an incast makes vertical stripes and a round-robin diagonal ones."
)
_IMBALANCE = (
    "Max/mean is 1 when all PEs do the same. In a 2-D stencil, corner, edge and inner PEs have 2, 3 and 4 neighbours, "
    "and their traffic differs accordingly. A PE that spends little time in calls is often the one that the others "
    "wait for."
)
_MATRIX = (
    "Rows send and columns receive; a read counts for the PE that issued it. A dark column is a hot target, and the "
    "diagonal is what PEs aim at themselves."
)


def _pending(of: Results, _details: Details, layer: str) -> Iterator[Block]:
    pending = of.layers[layer].pending
    if pending["peak_write"] is None and pending["peak_read"] is None:
        return
    bound = "≤ " if pending["peak_is_bound"] else ""
    facts = []
    for direction in ("write", "read"):
        peak, mean = pending[f"peak_{direction}"], pending[f"mean_{direction}"]
        facts.append(Fact(f"peak pending {direction}s", or_unknown(lambda count: bound + format_count(count), peak)))
        facts.append(Fact(f"mean pending {direction}s", or_unknown(format_mean, mean)))
    yield FactList(facts)
    if pending["peak_write"] or pending["peak_read"]:
        yield Picture(partial(plot.pending, layer=layer), f"Pending writes and reads over time, {layer} layer")


def _overlap(of: Results, details: Details, layer: str) -> Iterator[Block]:
    overlap = of.layers[layer].overlap
    facts = []
    if overlap["read_write_bounds"]:
        least, most = (f"{bound:.0%}" for bound in overlap["read_write_bounds"])
        amount = most if least == most else f"{least} to {most}"
        is_open = order_of_reads_and_writes(overlap) == ORDER_UNKNOWN
        facts.append(Fact("writes issued while a read was pending", "too few samples" if is_open else amount))
    if overlap["outside_share"] is not None:
        facts.append(Fact(details.layers[layer].outside_label, format_share(overlap["outside_share"])))
    if not facts:
        return
    if layer == "call":
        facts.append(Fact("in issuing calls, per PE", or_unknown(format_seconds, overlap["issuing_seconds"])))
        facts.append(Fact("in completing calls, per PE", or_unknown(format_seconds, overlap["completing_seconds"])))
    yield FactList(facts)
    if overlap["outside_share"] or details.layers[layer].has_reads_and_writes:
        yield Picture(partial(plot.overlap, layer=layer), f"Writes against reads, and overlap per PE, {layer} layer")


def _schedule(of: Results, details: Details, layer: str) -> Iterator[Block]:
    if layer == "call" and of.schedule_site:
        busiest = f"The site that moves the most bytes, {of.schedule_site},"
        if of.schedule:
            yield Text(f"{busiest} has the schedule {of.schedule}: {SCHEDULES[of.schedule]}.")
        else:
            yield Text(f"{busiest} is no all-to-all among {SMALLEST_TEAM} or more PEs, so its order is not judged.")
    if details.layers[layer].has_progression and of.schedule:
        yield Picture(partial(plot.schedule, layer=layer), f"What each quarter of the PEs had received, {layer} layer")
    if layer == "call" and of.schedule:
        yield Picture(plot.order, "The first peers that each origin visited")


def _imbalance(of: Results, details: Details, layer: str, grid: tuple[int, int] | None) -> Iterator[Block]:
    results, more = of.layers[layer], details.layers[layer]
    ratios = {metric: row["max_over_mean"] for metric, row in results.imbalance.items() if row["max_over_mean"]}
    if not ratios:
        return
    yield FactList([Fact(f"{METRIC_NAMES[metric]}, max/mean", f"{ratio:.2f}") for metric, ratio in ratios.items()])
    if results.grid:
        how = "given" if grid else "inferred from the traffic"
        yield Text("The PEs are laid out on a {}×{} process grid, {}.".format(*results.grid, how))
    for metric, name in METRIC_NAMES.items():
        if high := {row["pe"]: row["over_mean"] for row in more.outliers if row["metric"] == metric}:
            yield Text(f"Outliers ({name}), up to {max(high.values()):,.1f} times the mean: {format_pes(high)}.")
    yield Picture(partial(plot.imbalance, layer=layer, grid=grid), f"The load of each PE, {layer} layer")
    if layer == "call" and len(more.per_pe) <= _MOST_PES_LISTED:
        yield table(
            more.per_pe,
            Column("pe", "PE", str),
            Column("host", "Host"),
            Column("operations", "Operations", format_count, bar=True),
            Column("self_operations", "At itself", format_count),
            Column("bytes", "Bytes", format_bytes, bar=True),
            Column("target", "As target", format_count, bar=True),
            Column("library_seconds", f"In {of.api_name}", format_seconds, bar=True),
        )


def _matrix(of: Results, details: Details, layer: str) -> Iterator[Block]:
    matrix = details.matrix
    if layer != "call" or matrix.value is None:
        return
    if matrix.pairs is not None:
        yield Text(f"{matrix.pairs:,} of the {of.pes * (of.pes - 1):,} possible paths between PEs have traffic.")
    yield Picture(partial(plot.matrix, value=matrix.value), "Traffic from each origin to each target")
    if matrix.share_between_hosts is not None:
        yield Text(f"{format_share(matrix.share_between_hosts)} of the {matrix.value} went from one host to another.")
        yield Picture(partial(plot.matrix, value=matrix.value, by_host=True), "Traffic between hosts")
