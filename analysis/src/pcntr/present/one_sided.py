"""A sentence each on pending operations, overlap, schedule and imbalance, for the summary and the report."""

from pcntr.analyses.closeups.curves import ORDER_UNKNOWN
from pcntr.analyses.schedule.orders import INCAST, PERMUTED, ROUND_ROBIN, SMALLEST_TEAM
from pcntr.present.results import LayerResults, Results, Row
from pcntr.units import capitalized, format_count, format_mean, format_share, plural, reworded

UNEVEN = 1.1
"""From this ratio of the largest to the mean, a PE is named."""
SCHEDULES = {
    INCAST: "all PEs visit their targets in the same order, and crowd each in turn",
    ROUND_ROBIN: "each PE starts at a different target, so the targets are served evenly",
    PERMUTED: "each PE has an order of its own, so the targets are served about evenly",
}
METRIC_NAMES = {"operations": "operations", "bytes": "bytes", "target": "as target", "library_seconds": "time in calls"}
_LEAST_PART_OF_TRAFFIC = 0.1
_LEAST_SHARE_OF_TIME = 0.01
_WIDEST_BOUNDS = 0.9
_LEAST_MEAN_SHOWN = 0.01
_UNKNOWN_HERE = "Unknown for this part of the run."
_LOADS = {
    "operations": "issues {} times the mean number of operations",
    "bytes": "moves {} times the mean number of bytes",
    "target": "is the target of {} times the mean number of operations",
}


def _matters(of: Results, layer: LayerResults) -> bool:
    """False where one-sided operations are a small part of both the traffic and the time."""
    traffic, seconds = of.traffic, (layer.overlap["issuing_seconds"] or 0) + (layer.overlap["completing_seconds"] or 0)
    kinds = (
        (layer.sums["operations"], traffic.messages, traffic.collective_calls),
        (layer.sums["bytes"], traffic.message_bytes, traffic.collective_bytes),
    )
    return seconds > _LEAST_SHARE_OF_TIME * of.account.seconds or any(
        own is None or own > _LEAST_PART_OF_TRAFFIC * sum(filter(None, others)) for own, *others in kinds
    )


def sentences(of: Results) -> dict[str, str]:
    """By label, at the call layer; none unless one-sided traffic matters. One PE has no schedule and no imbalance."""
    if not (layer := of.layers.get("call")) or not layer.has_traffic or not _matters(of, layer):
        return {}
    between_pes = {"Schedule": _schedule(of), "Imbalance": _imbalance(layer)} if of.pes > 1 else {}
    told = {"Pending": _pending(of, layer), "Overlap": _overlap(of, layer)} | between_pes
    return {label: reworded(text, of.pe_word, capital=True) for label, text in told.items()}


def _pending(of: Results, layer: LayerResults) -> str:
    pending = layer.pending
    peaks = {direction: peak for direction in ("write", "read") if (peak := pending[f"peak_{direction}"])}
    if not peaks:
        return _UNKNOWN_HERE
    most = " and ".join(plural(peak, direction) for direction, peak in peaks.items())
    each = f" per {'window' if of.api_name == 'MPI' else 'context'}" * layer.has_several_contexts
    bound = "At most" if pending["peak_is_bound"] or max(peaks.values()) == 1 else "Up to"
    verb = "was" if sum(peaks.values()) == 1 else "were"
    text = f"{bound} {most}{each} {verb} pending at once (issued, not yet completed)"
    means = [pending[f"mean_{direction}"] for direction in peaks]
    if None in means or max(means) < _LEAST_MEAN_SHOWN:
        return f"{text}."
    # Something was pending, so a mean of 0 says only that no sample fell there.
    return f"{text}; mean per PE {' and '.join(format_mean(mean or _LEAST_MEAN_SHOWN / 2) for mean in means)}."


def order_of_reads_and_writes(overlap: Row) -> str | None:
    """As far as the ordinary samples show it."""
    if not overlap["read_write_bounds"]:
        return None
    least, most = overlap["read_write_bounds"]
    if most - least > _WIDEST_BOUNDS:
        return ORDER_UNKNOWN
    if not most:
        return "no write was issued while a read was pending"
    amount = f"{least:.0%}" if f"{least:.0%}" == f"{most:.0%}" else f"between {least:.0%} and {most:.0%}"
    return f"{amount} of writes were issued while a read was pending"


def _overlap(of: Results, layer: LayerResults) -> str:
    whole = [typical.layers for typical in of.closeups.shown if typical.is_whole]
    seen = (layers["call"].read_write_shape for layers in whole if "call" in layers)
    if order := next(filter(None, seen), None):
        order = order if order == ORDER_UNKNOWN else f"in a typical exchange, {order}"
    elif any(row["issued_read"] for row in layer.totals):
        order = order_of_reads_and_writes(layer.overlap)
    if (share := layer.overlap["outside_share"]) is None:
        if order == ORDER_UNKNOWN:
            return "Too few samples to tell whether reads, writes and computing overlap."
        text = "Too few samples to tell whether the program computes while operations are pending."
    elif share:
        text = f"The program was in its own code for {format_share(share)} of the time that operations were pending."
    else:
        text = "The program was never seen in its own code while operations were pending."
    return f"{text} {capitalized(order)}." if order else text


def _schedule(of: Results) -> str:
    if of.schedule:
        return f"{of.schedule.capitalize()} at {of.schedule_site}: {SCHEDULES[of.schedule]}."
    if of.pes < SMALLEST_TEAM:
        return f"With fewer than {SMALLEST_TEAM} PEs, the order in which they visit their targets is not judged."
    return "No all-to-all exchange was seen, so the order in which PEs visit their targets is not judged."


def _imbalance(layer: LayerResults) -> str:
    ratios = {metric: ratio for metric in _LOADS if (ratio := layer.imbalance[metric]["max_over_mean"])}
    grid = " The PEs form a {}×{} grid.".format(*layer.grid) if layer.grid else ""
    if not ratios:
        return _UNKNOWN_HERE
    if not (uneven := [metric for metric, ratio in ratios.items() if ratio >= UNEVEN]):
        return f"The traffic is spread evenly.{grid}"
    # Of ratios that read the same, the first is the plainest to state.
    metric = max(uneven, key=lambda metric: round(ratios[metric], 1))
    ratio, pe = ratios[metric], layer.imbalance[metric]["max_pe"]
    times = f"{ratio:.1f}" if ratio < 100 else format_count(ratio)
    return f"PE {pe} {_LOADS[metric].format(times)}.{grid}"
