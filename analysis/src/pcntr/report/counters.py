"""The sections that come from the counters, each for every layer that has data."""

from collections.abc import Callable, Iterator
from functools import partial

from pcntr import plot
from pcntr.analyses.frames import records
from pcntr.report.blocks import LAYER_TITLES, Block, Column, Fact, Facts, Picture, Section, Text, or_unknown, table
from pcntr.run import Run
from pcntr.units import format_bytes, format_count, format_pes, format_seconds, format_share

_CLASSES = {
    "incast": "Every origin walks the peers in the same order, so all of them meet at one target at a time.",
    "round-robin": "Each origin starts at a different peer, so the targets are served evenly.",
    "permuted": "Each origin has an order of its own, so the targets are served about evenly.",
}
_METRICS = {
    "operations": "operations",
    "bytes": "bytes",
    "target": "as target",
    "library_seconds": "library time",
}
_MOST_PES_LISTED = 16


def sections(run: Run, layers: list[str], grid: tuple[int, int] | None) -> Iterator[Section]:
    def per_layer(blocks: Callable[[Run, str], Iterator[Block]], hint: str) -> list[Block]:
        found = {layer: made for layer in layers if (made := list(blocks(run, layer)))}
        listed = [block for layer, made in found.items() for block in (Text(LAYER_TITLES[layer], "layer"), *made)]
        return [*listed, Text(hint, "hint")] if listed else []

    yield Section("pending", "Pending operations", per_layer(_pending, _PENDING))
    yield Section("overlap", "Overlap", per_layer(_overlap, _OVERLAP))
    if run.pes > 1:
        yield Section("schedule", "Schedule progression", per_layer(_schedule, _SCHEDULE))
        yield Section("imbalance", "Load imbalance", per_layer(partial(_imbalance, grid=grid), _IMBALANCE))
        yield Section("matrix", "Traffic matrix", per_layer(_matrix, _MATRIX))


_PENDING = (
    "Pending is issued minus completed. A peak of 1 means that each operation waits for the one before, so their "
    "latencies add up. A peak near the number of peers means that a whole exchange is in flight at once. The pale "
    "marks keep bursts that fell between two samples."
)
_OVERLAP = (
    "On the left, an L means that all reads finished before the writes began, and a diagonal that they were "
    "interleaved; many short rounds also make a diagonal. On the right is the time with operations pending that was "
    "spent outside the library. At the call layer that is only an opportunity for overlap, since a put may already "
    "have been copied."
)
_SCHEDULE = (
    "In an all-to-all, round-robin raises the four groups of targets together, and incast one after the other; with "
    "many rounds, narrow the time with --from and --to to see one. The class comes from the order of peers, in which "
    "incast makes vertical stripes and round-robin diagonal ones."
)
_IMBALANCE = (
    "Max/mean is 1 when all PEs do the same. In a 2-D stencil, corner, edge and inner PEs stand as 2:3:4. A PE that "
    "spends little time in the library is often the one that the others wait for."
)
_MATRIX = (
    "Rows send and columns receive; a read counts for the PE that issued it. A dark column is a hot target, and the "
    "diagonal is what PEs aim at themselves."
)


def _pending(run: Run, layer: str) -> Iterator[Block]:
    pending = run.pending(layer)
    if pending.peak_write is None and pending.peak_read is None:
        return
    bound = "≤ " * pending.peak_is_bound
    facts = []
    for name, peak, mean in (
        ("writes", pending.peak_write, pending.mean_write),
        ("reads", pending.peak_read, pending.mean_read),
    ):
        facts.append(Fact(f"peak pending {name}", or_unknown(lambda count: bound + format_count(count), peak)))
        facts.append(Fact(f"mean pending {name}", or_unknown(_mean, mean)))
    yield Facts(facts)
    yield Picture(partial(plot.pending, run, layer), f"Pending writes and reads over time, {layer} layer")


def _mean(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else "< 0.01" if 0 < value < 0.01 else f"{value:.2f}"


def _overlap(run: Run, layer: str) -> Iterator[Block]:
    overlap = run.overlap(layer)
    facts = []
    if overlap.read_write_bounds:
        least, most = (f"{bound:.0%}" for bound in overlap.read_write_bounds)
        facts.append(Fact("of writes issued while a read was pending", most if least == most else f"{least} to {most}"))
    if overlap.outside_share is not None:
        facts.append(Fact(overlap.outside_label, format_share(overlap.outside_share)))
    if not facts:
        return
    if layer == "call":
        facts.append(Fact("in issuing calls, per PE", or_unknown(format_seconds, overlap.issuing_seconds)))
        facts.append(Fact("in completing calls, per PE", or_unknown(format_seconds, overlap.completing_seconds)))
    yield Facts(facts)
    if overlap.outside_share is not None or (len(overlap.curve) and overlap.curve.iloc[-1].all()):
        yield Picture(partial(plot.overlap, run, layer), f"Writes against reads, and overlap per PE, {layer} layer")


def _schedule(run: Run, layer: str) -> Iterator[Block]:
    schedule = run.schedule(layer)
    if layer == "call" and schedule.site:
        busiest = f"The site that moves the most bytes, {schedule.site},"
        if schedule.kind:
            yield Text(f"{busiest} has the schedule {schedule.kind}. {_CLASSES[schedule.kind]}")
        else:
            yield Text(f"{busiest} has no schedule class: that takes an all-to-all among 4 PEs or more.")
    if not schedule.progression.empty:
        yield Picture(partial(plot.schedule, run, layer), f"What each quarter of the PEs had received, {layer} layer")
    if layer == "call" and schedule.kind:
        yield Picture(partial(plot.order, run), "The first peers that each origin visited")


def _imbalance(run: Run, layer: str, grid: tuple[int, int] | None) -> Iterator[Block]:
    imbalance = run.imbalance(layer, grid)
    ratios = imbalance.metrics["max_over_mean"].dropna()
    if ratios.empty:
        return
    yield Facts([Fact(f"{_METRICS[str(metric)]}, max/mean", f"{ratio:.2f}") for metric, ratio in ratios.items()])
    if imbalance.grid:
        how = "given" if grid else "inferred from the traffic"
        yield Text("The PEs are laid out on a {}×{} process grid, {}.".format(*imbalance.grid, how))
    for metric, outliers in imbalance.outliers.groupby("metric", sort=False):
        most = outliers["over_mean"].max()
        yield Text(
            f"Outliers ({_METRICS[str(metric)]}), up to {most:,.1f} times the mean: {format_pes(outliers['pe'])}."
        )
    yield Picture(partial(plot.imbalance, run, layer, grid), f"The load of each PE, {layer} layer")
    if layer == "call" and len(imbalance.table) <= _MOST_PES_LISTED:
        yield table(
            records(imbalance.table),
            Column("pe", "PE", str),
            Column("host", "Host"),
            Column("operations", "Operations", format_count, bar=True),
            Column("self_operations", "At itself", format_count),
            Column("bytes", "Bytes", format_bytes, bar=True),
            Column("target", "As target", format_count, bar=True),
            Column("library_seconds", "In the library", format_seconds, bar=True),
        )


def _matrix(run: Run, layer: str) -> Iterator[Block]:
    if layer != "call" or (matrix := run.matrix()).pairs.empty:
        return
    value = "bytes" if matrix.pairs["bytes"].any() else "operations"
    if matrix.block == 1:
        others = int((matrix.pairs["origin"] != matrix.pairs["target"]).sum())
        yield Text(f"{others:,} of the {run.pes * (run.pes - 1):,} pairs of an origin and another PE have traffic.")
    yield Picture(partial(plot.matrix, run, value=value), "Traffic from each origin to each target")
    if 1 < len(run.hosts) < run.pes:
        hosts = matrix.by_host
        between = float(hosts.loc[hosts["origin"] != hosts["target"], value].sum()) / float(hosts[value].sum())
        yield Text(f"{format_share(between)} of the {value} went from one host to another.")
        yield Picture(partial(plot.matrix, run, value=value, by_host=True), "Traffic between hosts")
