"""The summary as text for a terminal or a log."""

import shlex
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from pcntr.cli._waits_text import messages_lines, waits_lines
from pcntr.units import format_bytes, format_pes, format_seconds, printable

Json = dict[str, Any]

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


def summary_lines(summary: Json) -> Iterator[str]:
    """The sections that have anything to say, with a blank line between them."""
    sections = [
        list(section(summary)) for section in (_heading, _warnings, _findings, _layers, waits_lines, messages_lines)
    ]
    for number, lines in enumerate(filter(None, sections)):
        yield from map(printable, [""] * (number > 0) + lines)


def _heading(summary: Json) -> Iterator[str]:
    yield shlex.join(summary["command"]) or "(unknown command)"
    hosts = f" on {_plural(summary['hosts'], 'host')}" if summary["hosts"] else ""
    state = "complete" if summary["complete"] else "INCOMPLETE"
    facts = [_plural(summary["pes"], "PE") + hosts, format_seconds(summary["seconds"]), state, *summary["runtimes"]]
    yield ", ".join(facts)
    if summary["selection"] != "the whole run":
        yield f"Showing {summary['selection']}"


def _warnings(summary: Json) -> Iterator[str]:
    return (f"Warning: {warning}" for warning in summary["warnings"])


def _findings(summary: Json) -> Iterator[str]:
    findings = summary["findings"]
    yield "Findings (by time at stake per PE)" if findings else "No findings."
    for finding in findings:
        stake = f", {format_seconds(finding['seconds'])} ({finding['share']:.1%})" if finding["seconds"] else ""
        yield (
            f"  {finding['id']}"
            + (f" at {finding['site']}" if finding["site"] else "")
            + f": {finding['severity']}{stake}"
        )
        for text in (finding["message"], f"Try: {finding['advice']}"):
            yield from (
                f"    {line}" for line in textwrap.wrap(text, 96, break_long_words=False, break_on_hyphens=False)
            )


def _layers(summary: Json) -> Iterator[str]:
    for number, (name, layer) in enumerate(summary["layers"].items()):
        if number:
            yield ""
        if not layer["available"]:
            yield f"{_LAYER_TITLES[name]}: not available, because {layer['reason']}"
            continue
        marks = {
            "counts are lower bounds": summary["lower_bounds"],
            "progress was changed by PCNTR_FABRIC=direct": layer.get("progress_changed"),
        }
        yield ": ".join(filter(None, [_LAYER_TITLES[name], "; ".join(mark for mark, holds in marks.items() if holds)]))
        rows = [row for row in summary["totals"] if row["layer"] == name]
        if name == "call" and all(
            row["issued_write"] == row["issued_read"] == (row["target"] or 0) == 0 for row in rows
        ):
            yield "  No one-sided operations were issued."
            continue
        yield from _totals_table(rows)
        yield ""
        facts = [
            *_pending(layer["pending"]),
            *_overlap(name, layer["overlap"], any(row["issued_read"] for row in rows)),
        ]
        if name == "call" and summary["schedule_site"]:
            facts.append(("Schedule", f"{summary['schedule'] or 'no all-to-all class'} at {summary['schedule_site']}"))
        facts += [*_imbalance(layer), *_tap(layer, rows), *_sources(name, layer["counters"])]
        for index, (label, text) in enumerate(facts):
            yield f"  {'' if index and facts[index - 1][0] == label else label:<10} {text}"


def _totals_table(rows: list[Json]) -> Iterator[str]:
    known = {name: [row[name] for row in rows if row[name] is not None] for name in _COLUMNS}
    if len(rows) > MOST_PES_LISTED:
        figures: dict[str, Callable[[list[int]], int]] = {"min": min, "mean": lambda of: sum(of) // len(of), "max": max}
        listed: list[Json] = [
            {"pe": label} | {name: figure(values) if values else None for name, values in known.items()}
            for label, figure in figures.items()
        ]
    else:
        listed = list(rows)
    if len(rows) > 1:
        whole = {name: values for name, values in known.items() if len(values) == len(rows)}
        listed.append({"pe": "all"} | {name: (max if "peak" in name else sum)(of) for name, of in whole.items()})
    cells = [["PE", *(title for title, _ in _COLUMNS.values())]]
    cells += [
        [str(row["pe"]), *(_or_unknown(show, row.get(name)) for name, (_, show) in _COLUMNS.items())] for row in listed
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for line in cells:
        yield "  " + "  ".join(cell.rjust(width) for cell, width in zip(line, widths, strict=True))


def _pending(pending: Json) -> Iterator[tuple[str, str]]:
    bound = "at most " if pending["peak_is_bound"] else ""
    parts = [
        f"{direction}s peak {bound}{_or_unknown(_COUNT, pending[f'peak_{direction}'])}, "
        f"mean {_or_unknown('{:,.2f}'.format, pending[f'mean_{direction}'])}"
        for direction in ("write", "read")
    ]
    yield "Pending", "; ".join(parts)


def _overlap(layer: str, overlap: Json, has_reads: bool) -> Iterator[tuple[str, str]]:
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


def _imbalance(layer: Json) -> Iterator[tuple[str, str]]:
    parts = [
        f"{_METRIC_NAMES[metric]} {of['max_over_mean']:.2f}" + (f" (PE {of['max_pe']})" * (of["max_over_mean"] >= 1.1))
        for metric, of in layer["imbalance"].items()
        if of["max_over_mean"] is not None
    ]
    if parts:
        yield "Max/mean", ", ".join(parts)
    if layer["grid"]:
        yield "Grid", "{}×{} PEs".format(*layer["grid"])


def _tap(layer: Json, rows: list[Json]) -> Iterator[tuple[str, str]]:
    if failed := {row["pe"]: row["errors"] for row in rows if row["errors"]}:
        yield (
            "Errors",
            f"{_plural(sum(failed.values()), 'operation')} completed in error, on {format_pes(list(failed))}",
        )
    if layer.get("providers"):
        yield "Provider", f"{' and '.join(layer['providers'])}, on libfabric {layer['libfabric'] or _UNKNOWN}"


def _sources(layer: str, counters: list[Json]) -> Iterator[tuple[str, str]]:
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


def _plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
