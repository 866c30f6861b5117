"""The summary's lines that rest on close-ups."""

import textwrap
from collections.abc import Iterator

from pcntr.present.closeups import CloseupResults
from pcntr.units import format_seconds

_WIDTH = 100
_ORDER = ("Close-up", "Pending", "Latency", "Overlap", "Time", "Schedule", "Close-ups")


def with_closeups(of: CloseupResults, layer: str, facts: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """The labels and texts of `facts`, each label's after what the typical close-ups show at `layer`."""
    return sorted([*_facts(of, layer), *facts], key=lambda fact: (*_ORDER, fact[0]).index(fact[0]))


def _facts(of: CloseupResults, layer: str) -> Iterator[tuple[str, str]]:
    if of.why_none and layer == "call":
        yield "Close-ups", f"none, because {of.why_none}"
    for typical in of.shown:
        if not (seen := typical.layers.get(layer)):
            continue
        if layer == "call":
            lines = textwrap.wrap(typical.description.removeprefix("Close-up "), _WIDTH, break_long_words=False)
            yield from (("Close-up", line) for line in lines)
        where = f"in close-up {typical.id}, "
        peaks = {"reads": seen.peak_read, "writes": seen.peak_write}
        if climbs := [f"{name} peak at {peak:,}" for name, peak in peaks.items() if peak]:
            yield "Pending", where + " and ".join(climbs)
        if seen.read_write_shape:
            yield "Overlap", where + seen.read_write_shape
        if seen.schedule_shape:
            yield "Schedule", where + seen.schedule_shape
        if seen.latency_seconds:
            median, longest = map(format_seconds, seen.latency_seconds)
            yield "Latency", f"{where}operations were seen complete after {median} (median), {longest} at most"


def shows_order(of: CloseupResults, layer: str) -> bool:
    """Whether a close-up has both reads and writes, so that the ordinary samples need not guess at their order."""
    return any(typical.layers[layer].read_write_shape for typical in of.shown if layer in typical.layers)
