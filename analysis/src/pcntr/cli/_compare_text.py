"""A comparison as text: a column for each run."""

import os
from collections.abc import Callable, Iterator
from typing import Any

from pcntr.cli._columns import aligned
from pcntr.units import format_bytes, format_count, format_seconds, printable

Json = dict[str, Any]

_UNKNOWN = "n/a"
_MOST_PHASES = 20
_SHOW: dict[str, Callable[[float], str]] = {
    **dict.fromkeys(("seconds", "library_seconds", "wait_seconds"), format_seconds),
    **dict.fromkeys(("bytes", "bytes_per_pe", "mean_size"), format_bytes),
    "imbalance": "{:.2f}".format,
}


def comparison_lines(comparison: Json, checked: bool) -> Iterator[str]:
    runs = comparison["runs"]
    common = os.path.commonpath([os.path.dirname(run["path"]) for run in runs])
    names = {run["path"]: os.path.relpath(run["path"], common) for run in runs}
    blank = [""] * (len(runs) + 1)
    rows = [["", *(names[run["path"]] for run in runs)], *_metrics(runs)]
    for title, listed in (
        ("Phases, time per PE", list(_phases(runs))),
        ("Findings, time at stake", list(_findings(runs))),
    ):
        rows += [blank, [title, *blank[1:]], *listed] if listed else []
    yield from aligned(rows, left=range(len(blank)))
    notes = [f"Warning: {names[run['path']]}: {warning}" for run in runs for warning in run["warnings"]]
    notes += [f"FAILED {of['rule']}: {names[of['run']]}: {of['message']}" for of in comparison["failures"]]
    notes += ["Passed: no rule was broken."] * (checked and not comparison["failures"])
    yield from map(printable, [""] * bool(notes) + notes)


def _row(label: str, values: list[float | None], show: Callable[[float], str]) -> list[str]:
    def cell(value: float | None) -> str:
        if value is None:
            return _UNKNOWN
        if not values[0] or value == values[0]:
            return show(value)
        ratio = value / values[0]
        return f"{show(value)} ({f'×{ratio:,.1f}' if ratio >= 2 else f'{ratio - 1:+.1%}'})"

    return [label, *map(cell, values)]


def _metrics(runs: list[Json]) -> Iterator[list[str]]:
    scaling = len({run["pes"] for run in runs}) > 1
    yield ["PEs", *(f"{run['pes']:,}" + ", INCOMPLETE" * (not run["complete"]) for run in runs)]
    for name in runs[0]["metrics"]:
        values = [run["metrics"][name] for run in runs]
        if any(value is not None for value in values) and (scaling or not name.endswith("_per_pe")):
            yield _row(name, values, _SHOW.get(name, format_count))
    yield ["schedule", *(run["schedule"] or "none" for run in runs)]
    ratios = [("speedup", "speedup", "{:.2f}")]
    ratios += [("strong scaling", "strong_efficiency", "{:.0%}"), ("weak scaling", "speedup", "{:.0%}")] * scaling
    for label, key, form in ratios:
        yield [label, *(_UNKNOWN if run[key] is None else form.format(run[key]) for run in runs)]


def _phases(runs: list[Json]) -> Iterator[list[str]]:
    phases = list({phase: None for run in runs for phase in run["phases"]})
    longest = sorted(phases, key=lambda phase: -max(run["phases"].get(phase, 0) for run in runs))[:_MOST_PHASES]
    for phase in (phase for phase in phases if phase in longest):
        yield _row(f"  {phase[:60]}", [run["phases"].get(phase) for run in runs], format_seconds)
    if len(phases) > len(longest):
        yield [f"  and {len(phases) - len(longest):,} shorter ones", *[""] * len(runs)]


def _findings(runs: list[Json]) -> Iterator[list[str]]:
    def cell(found: list[Json]) -> str:
        if not found:
            return "-"
        severity = "major" if any(of["severity"] == "major" for of in found) else "note"
        seconds = sum(of["seconds"] or 0 for of in found)
        return severity + f", {format_seconds(seconds)}" * bool(seconds) + f" at {len(found)} sites" * (len(found) > 1)

    for id in {of["id"]: None for run in runs for of in run["findings"]}:
        yield [f"  {id}", *(cell([of for of in run["findings"] if of["id"] == id]) for run in runs)]
