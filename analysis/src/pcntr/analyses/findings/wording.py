"""Phrases that the rules share."""

import re
from collections.abc import Iterable

from pcntr.callsites.lines import Line
from pcntr.units import format_seconds

_MOST_LISTED = 4
# The word itself, and not a part of a file's or a function's name, or of a launcher's option.
_PE = re.compile(r"(?P<start>^|(?<=\. ))?(?<![\w./-])PE(?P<plural>s?)(?![\w/+=-]|\.\w)")


def with_ranks(text: str) -> str:
    """The text with MPI's word for a PE."""
    return _PE.sub(lambda found: f"{'rank' if found['start'] is None else 'Rank'}{found['plural']}", text)


def names(text: str, site: str) -> bool:
    """Whether the text has this site, and not only one such as `a.c:120` for `a.c:12`."""
    return re.search(rf"(?<![\w./-]){re.escape(site)}(?!\w)", text) is not None


def rounded(number: float) -> float:
    """Two digits are all that an estimate has."""
    return float(f"{number:.2g}")


def about(number: float) -> str:
    """`about 690`."""
    return f"about {rounded(number):,.0f}" if number >= 10 else f"about {rounded(number):.2g}"


def about_seconds(seconds: float) -> str:
    return f"about {format_seconds(rounded(seconds))}"


def at(line: Line) -> str:
    """`MPI_Put at a.c:3`."""
    return f"{line.call} at {line.place.name}"


def listed(items: Iterable[str]) -> str:
    """`a, b and c`, cut short after a few."""
    items = list(items)
    if len(items) > _MOST_LISTED + 1:
        items[_MOST_LISTED:] = [f"{len(items) - _MOST_LISTED:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
