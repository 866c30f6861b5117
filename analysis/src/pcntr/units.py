"""Durations, sizes and lists of PEs, as people read and type them."""

import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Any

from pcntr.errors import SelectionError

UNKNOWN = "unknown"
"""What text has in place of a figure that was not measured."""
_NS_PER_UNIT = {"ns": 1, "us": 10**3, "µs": 10**3, "ms": 10**6, "s": 10**9, "m": 60 * 10**9, "h": 3600 * 10**9}
# The word itself, and not a part of a file's or a function's name, or of a launcher's option.
_PE = re.compile(r"(?P<start>^|(?<=\. ))?(?<![\w./:'-])PE(?=s?(?![\w/+=-]|\.\w))")
_DURATION = re.compile(r"\s*([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]{1,2})?\s*(ns|us|µs|ms|s|m|h)?\s*")
_MOST_LISTED = 4


def parse_time(value: str | float) -> int:
    """Nanoseconds from seconds, or from text such as `250ms`."""
    match = _DURATION.fullmatch(str(value).lower())
    if not match:
        raise SelectionError(f"{value!r} is not a time: give seconds, or a number with ns, us, ms, s, m or h")
    return int(Decimal(match[1] + (match[2] or "")) * _NS_PER_UNIT[match[3] or "s"])


def format_seconds(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if abs(seconds) >= size:
            return f"{_three_digits(seconds / size)} {unit}"
    return f"{seconds * 1e9:.0f} ns" if seconds else "0 s"


def format_bytes(count: float) -> str:
    for power, unit in ((5, "PB"), (4, "TB"), (3, "GB"), (2, "MB"), (1, "kB")):
        if count >= 1000**power:
            return f"{_three_digits(count / 1000**power)} {unit}"
    return f"{count:.0f} B"


def _three_digits(number: float) -> str:
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"


def format_pes(pes: Iterable[int], most: int = 8, word: str = "PE") -> str:
    """`PE 3` or `PEs 0-3, 8`, cut short after `most` ranges. `word` is a run's `pe_word`."""
    ordered = sorted(set(pes))
    ranges: list[list[int]] = []
    for pe in ordered:
        if ranges and ranges[-1][1] == pe - 1:
            ranges[-1][1] = pe
        else:
            ranges.append([pe, pe])
    text = ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in ranges[:most])
    rest = sum(last - first + 1 for first, last in ranges[most:])
    return f"{word}{'' if len(ordered) == 1 else 's'} {text}" + (f" and {rest:,} more" if rest else "")


def listed(items: Iterable[str]) -> str:
    """`a, b and c`, cut short after a few."""
    items = list(items)
    if len(items) > _MOST_LISTED + 1:
        items[_MOST_LISTED:] = [f"{len(items) - _MOST_LISTED:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def ordinal(number: int) -> str:
    """`1st`, `112th`."""
    ending = "th" if number % 100 // 10 == 1 else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number:,}{ending}"


def or_unknown(show: Callable[[Any], str], value: object) -> str:
    return UNKNOWN if value is None else show(value)


def capitalized(text: str) -> str:
    """Unlike `str.capitalize`, this keeps the capitals of PE and of the user's names."""
    return text[:1].upper() + text[1:]


def reworded(text: str, pe_word: str, capital: bool = False) -> str:
    """One of our own texts, with `pe_word` for PE. With `capital`, that is capitalized where a sentence starts."""
    at_start = capitalized(pe_word) if capital else pe_word
    return _PE.sub(lambda found: pe_word if found["start"] is None else at_start, text)


def printable(text: str) -> str:
    """The user's text with control characters escaped, so that it cannot drive a terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def format_count(count: float) -> str:
    return f"{count:,.0f}"


def format_mean(count: float) -> str:
    return f"{count:,.0f}" if count >= 100 else "< 0.01" if 0 < count < 0.01 else f"{count:.2f}"


def format_share(share: float) -> str:
    """A percentage that is 0% or 100% only if the share is."""
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "< 0.1%" if share < 0.5 else "> 99.9%"
    return f"{share:.1%}" if 0 < share < 0.1 or 0.99 < share < 1 else f"{share:.0%}"


def plural(count: int, noun: str) -> str:
    """`1 host` or `2,048 hosts`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
