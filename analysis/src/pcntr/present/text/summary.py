"""The summary as text for a terminal or a log."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Iterator

from pcntr.engine.selection import Selection
from pcntr.format.metadata import Tap
from pcntr.present.labels import labelled
from pcntr.present.results import LayerResults, Results, Row
from pcntr.present.text.closeups import shows_order, with_closeups
from pcntr.present.text.columns import aligned
from pcntr.present.text.network import network_lines
from pcntr.present.text.verdict import findings_lines, functions_lines, sites_lines, verdict_lines
from pcntr.present.text.waiting import messages_lines, waits_lines
from pcntr.units import format_bytes, format_pes, format_seconds, plural, printable, reworded

MOST_PES_LISTED = 16
_UNKNOWN = "n/a"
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
_METRIC_NAMES = {"operations": "operations", "bytes": "bytes", "target": "as target", "library_seconds": "library time"}


def summary_lines(results: Results) -> Iterator[str]:
    """The sections that have anything to say, with a blank line between them."""
    sections = (
        _heading,
        _warnings,
        verdict_lines,
        sites_lines,
        functions_lines,
        findings_lines,
        _call_layer,
        _fabric_layer,
        network_lines,
        waits_lines,
        messages_lines,
        _left_out,
    )
    lines = [line for section in sections if (own := list(section(results))) for line in ("", *own)]
    return (printable(labelled(line, results.site_labels)) for line in lines[1:])


def _heading(of: Results) -> Iterator[str]:
    yield shlex.join(of.command) or "(unknown command)"
    hosts = f" on {plural(len(of.hosts), 'host')}" if of.hosts else ""
    state = "complete" if of.complete else "INCOMPLETE"
    if of.exit_status:
        state += f", FAILED with exit status {of.exit_status}"
    yield ", ".join([plural(of.pes, of.pe_word) + hosts, format_seconds(of.time.run_seconds), state, *of.runtimes])
    if of.selection != Selection():
        yield f"Showing {of.selection}"


def _warnings(of: Results) -> Iterator[str]:
    yield from (f"Warning: {reworded(warning, of.pe_word)}" for warning in (*of.warnings, *of.wait_notes))
    yield from (f"Note: {note}" for note in of.selection_notes)


def _left_out(of: Results) -> Iterator[str]:
    for one in of.other_left_out:
        yield f"Left out: {one.lacks}, because {one.reason}"


def _call_layer(of: Results) -> Iterator[str]:
    if of.traffic.shows_one_sided:
        yield from _layer(of, "call")


def _fabric_layer(of: Results) -> Iterator[str]:
    if of.traffic.one_sided_operations != 0 or ("fabric" in of.layers and of.layers["fabric"].has_traffic):
        yield from _layer(of, "fabric")


def _layer(of: Results, name: str) -> Iterator[str]:
    title = _LAYER_TITLES[name]
    if not (layer := of.layers.get(name)):
        yield f"{title}: not available, because {of.why_unavailable[name]}"
        return
    tap = of.tap if name == "fabric" else None
    marks = {
        "counts are lower bounds": of.lower_bounds,
        "progress was changed by PCNTR_FABRIC=direct": tap and tap.progress_changed,
    }
    yield ": ".join(filter(None, [title, "; ".join(mark for mark, holds in marks.items() if holds)]))
    counters = [row for row in of.sources if row["layer"] == name]
    facts = [*_tap(tap, layer.totals), *_sources(name, counters)]
    if layer.sums["operations"] == 0 and not layer.has_traffic:
        yield "  No one-sided operations were issued."
        facts = facts if name == "fabric" else []
    else:
        yield from _totals_table(layer, of.pe_word)
        yield ""
        has_reads = any(row["issued_read"] for row in layer.totals)
        schedule = [("Schedule", f"{of.schedule} at {of.schedule_site}")] if name == "call" and of.schedule else []
        overlap = _overlap(name, layer.overlap, has_reads and not shows_order(of.closeups, name))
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
        [str(row["pe"]), *(_or_unknown(show, row[name]) for name, (_, show) in _COLUMNS.items())] for row in listed
    ]
    return (f"  {line}" for line in aligned(cells))


def _pending(pending: Row) -> Iterator[tuple[str, str]]:
    bound = "at most " if pending["peak_is_bound"] else ""
    parts = [
        f"{direction}s peak {bound}{_or_unknown(_COUNT, pending[f'peak_{direction}'])}, "
        f"mean {_or_unknown('{:,.2f}'.format, pending[f'mean_{direction}'])}"
        for direction in ("write", "read")
    ]
    if pending["peak_write"] is not None or pending["peak_read"] is not None:
        yield "Pending", "; ".join(parts)


def _overlap(layer: str, overlap: Row, has_reads: bool) -> Iterator[tuple[str, str]]:
    if overlap["read_write_bounds"] and has_reads:
        least, most = overlap["read_write_bounds"]
        amount = f"{least:.0%}" if f"{least:.0%}" == f"{most:.0%}" else f"between {least:.0%} and {most:.0%}"
        if most - least > 0.9:
            yield "Overlap", "the samples are too far apart to show whether writes were issued while reads were pending"
        else:
            yield "Overlap", f"{amount} of writes were issued while a read was pending"
    if overlap["outside_share"] is not None:
        meaning = "" if layer == "fabric" else " (opportunity for overlap)"
        yield (
            "Overlap",
            f"{overlap['outside_share']:.0%} of the time with operations pending was outside the library{meaning}",
        )
    if layer == "call" and overlap["issuing_seconds"] is not None:
        issuing, completing = format_seconds(overlap["issuing_seconds"]), format_seconds(overlap["completing_seconds"])
        yield "Time", f"{issuing} in issuing calls and {completing} in completing calls, per PE"


def _imbalance(layer: LayerResults) -> Iterator[tuple[str, str]]:
    parts = [
        f"{_METRIC_NAMES[metric]} {of['max_over_mean']:.2f}"
        + (f" (PE {of['max_pe']})" if of["max_over_mean"] >= 1.1 else "")
        for metric, of in layer.imbalance.items()
        if of["max_over_mean"] is not None
    ]
    if parts:
        yield "Max/mean", ", ".join(parts)
    if layer.grid:
        yield "Grid", "{}×{} PEs".format(*layer.grid)


def _tap(tap: Tap | None, rows: list[Row]) -> Iterator[tuple[str, str]]:
    if failed := {row["pe"]: row["errors"] for row in rows if row["errors"]}:
        yield (
            "Errors",
            f"{plural(sum(failed.values()), 'operation')} completed in error, on {format_pes(list(failed))}",
        )
    if tap and tap.providers:
        yield "Provider", f"{' and '.join(tap.providers)}, on libfabric {tap.libfabric or _UNKNOWN}"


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


def _or_unknown(show: Callable[[float], str], value: float | None) -> str:
    return _UNKNOWN if value is None else show(value)
