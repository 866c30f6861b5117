"""The verbose summary's sections on the counters of each layer."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from pcntr.format.metadata import Tap
from pcntr.present.one_sided import METRIC_NAMES, UNEVEN, order_of_reads_and_writes
from pcntr.present.results import LayerResults, Results, Row
from pcntr.present.text.closeups import shows_order, with_closeups
from pcntr.present.text.columns import aligned
from pcntr.units import UNKNOWN, format_bytes, format_pes, format_seconds, or_unknown, plural, reworded

MOST_PES_LISTED = 16
_COUNT: Callable[[float], str] = "{:,}".format
_COLUMNS: dict[str, tuple[str, Callable[[float], str]]] = {
    "issued_write": ("writes", _COUNT),
    "issued_read": ("reads", _COUNT),
    "bytes_written": ("written", format_bytes),
    "bytes_read": ("read", format_bytes),
    "target": ("as target", _COUNT),
    "peak_pending_write": ("peak writes", _COUNT),
    "peak_pending_read": ("peak reads", _COUNT),
}
_LAYER_TITLES = {"call": "Call layer (what the program asked for)", "fabric": "Fabric layer (what the network did)"}


def fabric_warnings(of: Results) -> Iterator[str]:
    """What must be said of the fabric layer even where its section is left out."""
    rows = of.layers["fabric"].totals if "fabric" in of.layers else []
    if failed := {row["pe"]: row["errors"] for row in rows if row["errors"]}:
        yield f"{plural(sum(failed.values()), 'network operation')} completed in error, on {format_pes(list(failed))}"
    if of.tap and of.tap.progress_changed:
        yield "PCNTR_FABRIC=direct changed how the runtime makes progress, so the times may differ from a plain run's"


def call_layer_lines(of: Results) -> Iterator[str]:
    if of.traffic.shows_one_sided:
        yield from _layer(of, "call")


def fabric_layer_lines(of: Results) -> Iterator[str]:
    if of.traffic.one_sided_operations != 0 or ("fabric" in of.layers and of.layers["fabric"].has_traffic):
        yield from _layer(of, "fabric")


def _layer(of: Results, name: str) -> Iterator[str]:
    title = _LAYER_TITLES[name]
    if not (layer := of.layers.get(name)):
        yield f"{title}: not available, because {of.why_unavailable[name]}"
        return
    tap = of.tap if name == "fabric" else None
    yield title + ": counts are lower bounds" * of.lower_bounds
    counters = [row for row in of.sources if row["layer"] == name]
    facts = [*_tap(tap), *_sources(name, counters)]
    if layer.sums["operations"] == 0 and not layer.has_traffic:
        yield "  No one-sided operations were issued."
        facts = facts if name == "fabric" else []
    else:
        yield from _totals_table(layer, of.pe_word)
        yield ""
        has_reads = any(row["issued_read"] for row in layer.totals)
        schedule = [("Schedule", f"{of.schedule} at {of.schedule_site}")] if name == "call" and of.schedule else []
        overlap = _overlap(name, layer.overlap, has_reads and not shows_order(of.closeups, name), of.api_name)
        ordinary = [*_pending(layer.pending), *overlap, *schedule]
        facts = [*with_closeups(of.closeups, name, ordinary), *_imbalance(layer), *facts]
    for index, (label, text) in enumerate(facts):
        yield f"  {'' if index and facts[index - 1][0] == label else label:<10} {reworded(text, of.pe_word)}"


def _totals_table(layer: LayerResults, word: str) -> Iterator[str]:
    listed = list(layer.totals)
    if len(listed) > MOST_PES_LISTED:
        known = {name: [row[name] for row in listed if row[name] is not None] for name in _COLUMNS}
        figures: dict[str, Callable[[list[int]], int]] = {"min": min, "mean": lambda of: sum(of) // len(of), "max": max}
        listed = [
            {"pe": label} | {name: figure(values) if values else None for name, values in known.items()}
            for label, figure in figures.items()
        ]
    if len(listed) > 1:
        listed.append({"pe": "all", **layer.sums})
    cells = [[word, *(title for title, _ in _COLUMNS.values())]]
    cells += [
        [str(row["pe"]), *(or_unknown(show, row[name]) for name, (_, show) in _COLUMNS.items())] for row in listed
    ]
    return (f"  {line}" for line in aligned(cells))


def _pending(pending: Row) -> Iterator[tuple[str, str]]:
    bound = "at most " if pending["peak_is_bound"] else ""
    parts = [
        f"{direction}s peak {bound}{or_unknown(_COUNT, pending[f'peak_{direction}'])}, "
        f"mean {or_unknown('{:,.2f}'.format, pending[f'mean_{direction}'])}"
        for direction in ("write", "read")
    ]
    if pending["peak_write"] is not None or pending["peak_read"] is not None:
        yield "Pending", "; ".join(parts)


def _overlap(layer: str, overlap: Row, has_reads: bool, api: str) -> Iterator[tuple[str, str]]:
    if order := has_reads and order_of_reads_and_writes(overlap):
        yield "Overlap", order
    if overlap["outside_share"] is not None:
        meaning = "" if layer == "fabric" else " (opportunity for overlap)"
        yield (
            "Overlap",
            f"{overlap['outside_share']:.0%} of the time with operations pending was outside {api}{meaning}",
        )
    if layer == "call" and overlap["issuing_seconds"] is not None:
        issuing, completing = format_seconds(overlap["issuing_seconds"]), format_seconds(overlap["completing_seconds"])
        yield "Time", f"{issuing} in issuing calls and {completing} in completing calls, per PE"


def _imbalance(layer: LayerResults) -> Iterator[tuple[str, str]]:
    parts = [
        f"{METRIC_NAMES[metric]} {of['max_over_mean']:.2f}"
        + (f" (PE {of['max_pe']})" if of["max_over_mean"] >= UNEVEN else "")
        for metric, of in layer.imbalance.items()
        if of["max_over_mean"] is not None
    ]
    if parts:
        yield "Max/mean", ", ".join(parts)
    if layer.grid:
        yield "Grid", "{}×{} PEs".format(*layer.grid)


def _tap(tap: Tap | None) -> Iterator[tuple[str, str]]:
    if tap and tap.providers:
        yield "Provider", f"{' and '.join(tap.providers)}, on libfabric {tap.libfabric or UNKNOWN}"


def _sources(layer: str, counters: list[Row]) -> Iterator[tuple[str, str]]:
    groups: dict[str, list[str]] = defaultdict(list)
    for counter in counters:
        if layer == "call" and counter["counter"] in ("target", "errors"):
            continue
        if counter["fidelity"] == "unknown":
            state = "not available" + (f", because {counter['reason']}" if counter["reason"] else "")
        else:
            state = counter["fidelity"] + (f", from {counter['source']}" if counter["source"] else "")
            state += f" ({counter['reason']})" if layer == "fabric" and counter["reason"] else ""
        groups[state].append(counter["counter"])
    for state, names in groups.items():
        yield "Counters", state if len(groups) == 1 else f"{', '.join(names)}: {state}"
