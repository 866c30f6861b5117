"""A look at a job as text."""

import shlex
import textwrap
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import click

from pcntr.present.halts import group_rows
from pcntr.present.text.columns import aligned
from pcntr.units import format_bytes, format_count, format_pes, format_seconds, plural, printable

Json = dict[str, Any]
Columns = dict[str, tuple[str, Callable[[float], str]]]

_ONE_SIDED: Columns = {
    "operations": ("operations", format_count),
    "writes_per_second": ("writes/s", format_count),
    "reads_per_second": ("reads/s", format_count),
    "bytes_per_second": ("bytes/s", format_bytes),
    "pending_write": ("pend.w", format_count),
    "pending_read": ("pend.r", format_count),
}
_TWO_SIDED: Columns = {
    "messages": ("messages", format_count),
    "message_bytes": ("sent", format_bytes),
    "message_bytes_per_second": ("sent/s", format_bytes),
}
_URGENCY = ("silent", "ended", "waiting", "init", "running", "finalize", "finished")
_IN_A_SENTENCE = {"init": "in init", "finalize": "in finalize"}
_MOST_PLACES = 6


def top_lines(look: Json, width: int = 120, height: int | None = None) -> list[str]:
    """With a height, PEs that do not fit are left out, those in the least trouble first."""
    word, counts = look["pe_word"], look["states"]
    states = [f"{counts[state]:,} {_IN_A_SENTENCE.get(state, state)}" for state in _URGENCY if state in counts]
    if look["missing"]:
        states.append(f"{look['missing']:,} without files")
    lines = [
        click.style(printable(shlex.join(look["command"]) or "(unknown command)"), bold=True),
        f"{format_seconds(look['seconds'])}, {plural(look['pes'], word)}: {', '.join(states)}",
    ]
    lines += _edges(look["status"])
    if look["lower_bounds"]:
        lines.append("Counts are lower bounds; pcntr summary says why")
    if look["launch_note"]:
        lines += textwrap.wrap(printable(f"Note: {look['launch_note']}"), max(width, 20), break_on_hyphens=False)
    for finding in look["findings"]:
        text = textwrap.wrap(
            printable(f"{finding['id']}: {finding['message']}"), max(width, 20), break_on_hyphens=False
        )
        lines += ["", *(click.style(line, fg="red") for line in text)]
        lines += textwrap.wrap(printable(f"Try: {finding['advice']}"), max(width, 20), break_on_hyphens=False)
    groups = aligned(group_rows(look["groups"], word), left=(0, 1))
    lines += ["", *(groups or _places(look["status"], word)), ""]
    rows = [
        row | {"operations": None if row["writes"] is None else row["writes"] + row["reads"]} for row in look["status"]
    ]
    columns = _columns(rows)
    total = {key: None if any(row[key] is None for row in rows) else sum(row[key] for row in rows) for key in columns}
    room = len(rows) if height is None else max(height - len(lines) - 3, 1)
    chosen = sorted(rows, key=lambda row: (_URGENCY.index(row["state"]), row["pe"]))[:room]
    listed = [total | {"pe": "all", "state": "", "phase": None, "calls": None}] if len(rows) > 1 else []
    listed += sorted(chosen, key=lambda row: row["pe"])
    cells = [[word, "state", *(title for title, _ in columns.values()), "phase", "call"]]
    cells += [_cells(row, columns) for row in listed]
    header, *body = aligned(cells, left=(1, len(columns) + 2, len(columns) + 3))
    left_out = [f"and {len(rows) - room:,} more {word}s; choose some with --pes"] if len(rows) > room else []
    return [*lines, click.style(header, bold=True), *body, *left_out]


def _edges(rows: list[Json]) -> list[str]:
    """A line with the longest init and finalize, if the run has either."""
    longest = {name: max(row[f"{name}_seconds"] or 0 for row in rows) for name in ("init", "finalize")}
    parts = [f"{name} {format_seconds(seconds)}" for name, seconds in longest.items() if seconds]
    return [f"Beside that: {', '.join(parts)}"] if parts else []


def _columns(rows: list[Json]) -> Columns:
    """Only for the kinds of traffic that the job has had."""
    if not any(row["messages"] for row in rows):
        return _ONE_SIDED
    return _ONE_SIDED | _TWO_SIDED if any(row["operations"] for row in rows) else _TWO_SIDED


def _cells(row: Json, columns: Columns) -> list[str]:
    numbers = ["-" if row[key] is None else show(row[key]) for key, (_, show) in columns.items()]
    calls = [
        call["call"] + (f" for {format_seconds(call['seconds'])}" if call["seconds"] >= 1 else "")
        for call in row["calls"] or ()
    ]
    return [str(row["pe"]), row["state"], *numbers, (row["phase"] or "")[:24], ", ".join(calls)]


def _places(rows: list[Json], word: str) -> list[str]:
    """Where the PEs are, the most common place first."""
    places: dict[str, set[int]] = defaultdict(set)
    for row in rows:
        for call in row["calls"]:
            places[f"in {call['call']}" + (f" at {call['site']}" if call["site"] else "")].add(row["pe"])
        if not row["calls"]:
            places["in its own code" if row["state"] == "running" else row["state"]].add(row["pe"])
    ranked = sorted(places.items(), key=lambda place: -len(place[1]))
    # Keep the rarest places too: in a hang, the few PEs that are elsewhere are the cause.
    ranked = ranked if len(ranked) <= _MOST_PLACES else ranked[: _MOST_PLACES // 2] + ranked[-_MOST_PLACES // 2 :]
    lines = aligned([[format_pes(pes, most=4, word=word), place] for place, pes in ranked], left=(0, 1))
    return [*lines, f"and {len(places) - len(ranked):,} more places"] if len(places) > len(ranked) else lines
