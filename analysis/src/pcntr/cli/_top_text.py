"""A look at a job as text."""

import shlex
import textwrap
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import click

from pcntr.cli._columns import aligned
from pcntr.units import format_bytes, format_count, format_pes, format_seconds, printable

Json = dict[str, Any]

_COLUMNS: dict[str, tuple[str, Callable[[float], str]]] = {
    "operations": ("operations", format_count),
    "writes_per_second": ("writes/s", format_count),
    "reads_per_second": ("reads/s", format_count),
    "bytes_per_second": ("bytes/s", format_bytes),
    "pending_write": ("pend.w", format_count),
    "pending_read": ("pend.r", format_count),
}
_URGENCY = ("silent", "ended", "waiting", "running", "finished")
_MOST_PLACES = 6


def top_lines(look: Json, width: int = 120, height: int | None = None) -> list[str]:
    """With a height, PEs that do not fit are left out, those in the least trouble first."""
    states = [f"{look['states'][state]:,} {state}" for state in _URGENCY if state in look["states"]]
    states += [f"{look['missing']:,} without files"] * bool(look["missing"])
    lines = [
        click.style(printable(shlex.join(look["command"]) or "(unknown command)"), bold=True),
        f"{format_seconds(look['seconds'])}, {look['pes']:,} PE{'s' * (look['pes'] != 1)}: {', '.join(states)}",
    ]
    if look["later_runs"]:
        lines.append(printable(f"Later runs are in its subdirectories, the last in {max(look['later_runs'])}"))
    for finding in look["findings"]:
        text = textwrap.wrap(printable(f"{finding['id']}: {finding['message']}"), max(width, 20))
        lines += ["", *(click.style(line, fg="red") for line in text)]
    lines += ["", *_places(look["status"]), ""]
    rows = [
        row | {"operations": None if row["writes"] is None else row["writes"] + row["reads"]} for row in look["status"]
    ]
    total = {key: None if any(row[key] is None for row in rows) else sum(row[key] for row in rows) for key in _COLUMNS}
    room = len(rows) if height is None else max(height - len(lines) - 3, 1)
    chosen = sorted(rows, key=lambda row: (_URGENCY.index(row["state"]), row["pe"]))[:room]
    listed = [total | {"pe": "all", "state": "", "phase": None, "calls": None}] * (len(rows) > 1)
    listed += sorted(chosen, key=lambda row: row["pe"])
    cells = [["PE", "state", *(title for title, _ in _COLUMNS.values()), "phase", "call"], *map(_cells, listed)]
    header, *body = aligned(cells, left=(1, len(_COLUMNS) + 2, len(_COLUMNS) + 3))
    left_out = [f"and {len(rows) - room:,} more PEs; choose some with --pes"] * (len(rows) > room)
    return [*lines, click.style(header, bold=True), *body, *left_out]


def _cells(row: Json) -> list[str]:
    numbers = ["-" if row[key] is None else show(row[key]) for key, (_, show) in _COLUMNS.items()]
    calls = [
        call["call"] + f" for {format_seconds(call['seconds'])}" * (call["seconds"] >= 1) for call in row["calls"] or ()
    ]
    return [str(row["pe"]), row["state"], *numbers, (row["phase"] or "")[:24], ", ".join(calls)]


def _places(rows: list[Json]) -> list[str]:
    """Where the PEs are, the most common place first."""
    places: dict[str, set[int]] = defaultdict(set)
    for row in rows:
        for call in row["calls"]:
            places[f"in {call['call']}" + f" at {call['site']}" * bool(call["site"])].add(row["pe"])
        if not row["calls"]:
            places["outside the library" if row["state"] == "running" else row["state"]].add(row["pe"])
    ranked = sorted(places.items(), key=lambda place: -len(place[1]))
    # The few PEs that are somewhere else are the ones that a hang is about.
    ranked = ranked if len(ranked) <= _MOST_PLACES else ranked[: _MOST_PLACES // 2] + ranked[-_MOST_PLACES // 2 :]
    lines = aligned([[format_pes(pes, most=4), place] for place, pes in ranked], left=(0, 1))
    return lines + [f"and {len(places) - len(ranked):,} more places"] * (len(places) > len(ranked))
