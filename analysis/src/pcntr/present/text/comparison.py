"""A comparison as text: a column for each side."""

import os
from collections.abc import Callable, Iterator

from pcntr.present.comparison.description import EFFICIENCIES, ONE_SIDED, TIMES, TWO_SIDED, Json, fault
from pcntr.present.comparison.sites import site_name
from pcntr.present.text.columns import aligned
from pcntr.units import UNKNOWN, format_bytes, format_count, format_seconds, format_share, or_unknown, plural, printable

_MOST_PHASES = 20
_MOST_STEADY_SITES, _MOST_CHANGED_SITES = 5, 20
_TOTALS = ("operations", "bytes", "operations_per_pe", "bytes_per_pe")
_SHOW: dict[str, Callable[[float], str]] = {
    **dict.fromkeys(TIMES, format_seconds),
    **dict.fromkeys(("bytes", "bytes_per_pe", "mean_size", "message_bytes", "collective_bytes"), format_bytes),
    "imbalance": "{:.2f}".format,
}
_EFFICIENCY_NAMES = dict(zip(EFFICIENCIES, ("parallel efficiency", "load balance", "communication"), strict=True))


def comparison_lines(comparison: Json, checked: bool) -> Iterator[str]:
    runs = comparison["runs"]
    paths = [path for run in runs for path in run["paths"]]
    common = os.path.commonpath([os.path.dirname(path) for path in paths])
    names = {path: os.path.relpath(path, common) for path in paths}
    heads = [names[run["path"]] + (f" and {len(run['paths']) - 1} more" if run["paths"][1:] else "") for run in runs]
    word, blank = runs[0].get("pe_word", "PE"), [""] * (len(runs) + 1)
    rows = [["", *heads], *_metrics(runs, word)]
    for title, listed in (
        ("Transports", list(_transports(runs))),
        (f"Sites, time per {word}", list(_parts(comparison["sites"], site_name, _site))),
        (
            f"Functions, self time per {word}",
            list(_parts(comparison["functions"], lambda row, _: row["function"], _time)),
        ),
        (f"Phases, time per {word}", list(_phases(runs))),
        ("Findings, time at stake", list(_findings(runs))),
    ):
        rows += [blank, [title, *blank[1:]], *listed] if listed else []
    yield from aligned(rows, left=range(len(blank)))
    notes = [line for run in runs for line in _losses(run, word)]
    if comparison["sites"] and len(paths) == len(runs):
        notes.append("The noise is only estimated. To measure it, give several runs of each: A1 A2 A3 vs B1 B2 B3.")
    notes += [f"Note: {note}" for run in runs for note in run["notes"]]
    notes += [
        f"Warning: {head}: {warning}" for head, run in zip(heads, runs, strict=True) for warning in run["warnings"]
    ]
    for label, key in (("Within the noise,", "within_noise"), ("FAILED", "failures")):
        notes += [f"{label} {of['rule']}: {names[of['run']]}: {of['message']}" for of in comparison[key]]
    if checked and not comparison["failures"]:
        notes.append("Passed: no rule was broken.")
    if notes:
        yield from map(printable, ["", *notes])


def _cell(old: float | None, value: float | None, show: Callable[[float], str], noise: float | None = 0) -> str:
    """`value`, and its change from `old` unless `noise` is unknown."""
    if value is None:
        return UNKNOWN
    if old is None or noise is None or value == old:
        return show(value)
    if abs(value - old) <= noise:
        return f"{show(value)} (within noise)"
    if not old:
        return show(value)
    ratio = value / old
    change = f"×{ratio:,.1f}" if ratio >= 2 else f"÷{1 / ratio:,.0f}" if 0 < ratio < 0.01 else f"{ratio - 1:+.1%}"
    return f"{show(value)} ({change})"


def _metrics(runs: list[Json], word: str) -> Iterator[list[str]]:
    def has(*names: str) -> bool:
        return any(run["metrics"][name] for run in runs for name in names)

    scaling = len({run["pes"] for run in runs}) > 1
    yield [f"{word}s", *(", ".join(filter(None, (f"{run['pes']:,}", (fault(run) or "").upper()))) for run in runs)]
    other_traffic = [*(TWO_SIDED if has(*TWO_SIDED) else ()), *filter(has, ["collective_bytes"])]
    for name in (*TIMES, *(ONE_SIDED if has(*ONE_SIDED) else ()), *other_traffic):
        if any(run["metrics"][name] is not None for run in runs) and (scaling or not name.endswith("_per_pe")):
            label = f"{name} (one-sided)" if other_traffic and name in _TOTALS else name
            yield [label, *(_metric(runs[0], run, name) for run in runs)]
    if has(*ONE_SIDED):
        yield ["schedule", *(run["schedule"] or "none" for run in runs)]
    for name, label in _EFFICIENCY_NAMES.items() if any(run["efficiency"] for run in runs) else ():
        yield [label, *(format_share(run["efficiency"][name]) if run["efficiency"] else UNKNOWN for run in runs)]
    ratios = [("speedup", "speedup", "{:.2f}")]
    if scaling:
        ratios += [("strong scaling", "strong_efficiency", "{:.0%}"), ("weak scaling", "speedup", "{:.0%}")]
    for label, key, form in ratios:
        yield [label, *(or_unknown(form.format, run[key]) for run in runs)]


def _metric(first: Json, run: Json, name: str) -> str:
    value, noise = run["metrics"][name], None if run["change"][name] is None else run["noise"][name]
    cell = _cell(first["metrics"][name], value, _SHOW.get(name, format_count), noise)
    is_bound = run["lower_bounds"] if name in _TOTALS else name in TWO_SIDED and run["cut_reasons"]
    return f"≥ {cell}" if is_bound and value is not None else cell


def _transports(runs: list[Json]) -> Iterator[list[str]]:
    for label in runs[0].get("choices", ()):
        if any(texts := [run["choices"][label] for run in runs]):
            yield [f"  {label}", *(text or UNKNOWN for text in texts)]


def _parts(
    table: list[Json], name: Callable[[Json, int], str], cell: Callable[[Json, int], str]
) -> Iterator[list[str]]:
    """The sites or functions that changed, the largest change first, and then the most expensive of the others."""
    changed = [row for row in table if {"slower", "faster"} & set(row["change"])]
    changed.sort(key=lambda row: -max(abs(of - row["seconds"][0]) for of in row["seconds"] if of is not None))
    steady = [row for row in table if any(row["seconds"]) and not {"slower", "faster"} & set(row["change"])]
    for row in (*changed[:_MOST_CHANGED_SITES], *steady[:_MOST_STEADY_SITES]):
        cells = [cell(row, side) for side in range(len(row["seconds"]))]
        yield [f"  {name(row, len(cells) - 1)}", *cells]
    if more := len(changed[_MOST_CHANGED_SITES:]):
        yield [f"  and {more:,} smaller changes", *[""] * len(table[0]["seconds"])]


def _time(row: Json, side: int) -> str:
    cell = _cell(row["seconds"][0], row["seconds"][side], format_seconds, row["noise"][side])
    return f"{cell} SLOWER" if row["change"][side] == "slower" else cell


def _site(row: Json, side: int) -> str:
    names, seconds = row["sites"][side], row["seconds"][side]
    if seconds is not None and not names:
        return "-"
    cell = _time(row, side)
    if side == 0 and names != row["sites"][-1] and row["sites"][-1]:
        return f"{cell} at {names[0] if len(names) == 1 else plural(len(names), 'site')}"
    return cell


def _losses(run: Json, word: str) -> Iterator[str]:
    for lost in run["lost"]:
        name = {"load_balance": "load balance", "communication": "communication efficiency"}[lost["efficiency"]]
        fall = f"{name} fell from {format_share(lost['before'])} to {format_share(lost['after'])}"
        yield f"On {plural(run['pes'], word)}, {fall}" + (", at:" if lost["sites"] else ".")
        for site in lost["sites"]:
            growth = f"from {format_share(site['share_before'])} to {format_share(site['share'])} of the run"
            yield f"  {', '.join(site['sites'])} {site['call']}, {growth}"


def _phases(runs: list[Json]) -> Iterator[list[str]]:
    phases = list({phase: None for run in runs for phase in run["phases"]})
    longest = sorted(phases, key=lambda phase: -max(run["phases"].get(phase, 0) for run in runs))[:_MOST_PHASES]
    for phase in (phase for phase in phases if phase in longest):
        old = runs[0]["phases"].get(phase)
        cells = (
            _cell(None if run["speedup"] is None else old, run["phases"].get(phase), format_seconds) for run in runs
        )
        yield [f"  {phase[:60]}", *cells]
    if len(phases) > len(longest):
        yield [f"  and {len(phases) - len(longest):,} shorter ones", *[""] * len(runs)]


def _findings(runs: list[Json]) -> Iterator[list[str]]:
    def cell(found: list[Json]) -> str:
        if not found:
            return "-"
        severity = "major" if any(of["severity"] == "major" for of in found) else "note"
        seconds = sum(of["seconds"] or 0 for of in found)
        stake = f", {format_seconds(seconds)}" if seconds else ""
        return severity + stake + (f" at {len(found)} sites" if len(found) > 1 else "")

    for id in {of["id"]: None for run in runs for of in run["findings"]}:
        yield [f"  {id}", *(cell([of for of in run["findings"] if of["id"] == id]) for run in runs)]
