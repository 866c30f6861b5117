"""Typed access to values that a damaged or edited file may have in any shape."""

from collections.abc import Sequence
from typing import Any

from pcntr.format import schema

Json = dict[str, Any]


def count(value: object, most: int = 2**64 - 1) -> int | None:
    return value if type(value) is int and 0 <= value <= most else None


def nanoseconds(value: object) -> int | None:
    return count(value, schema.MAX_TIME_NS)


def text(value: object) -> str | None:
    """A string without the lone surrogates that JSON can hold and UTF-8 cannot."""
    if not isinstance(value, str):
        return None
    return value if value.isascii() else value.encode(errors="replace").decode()


def word(value: object) -> str | None:
    """One of a fixed set of values, which pcntr writes in lower case."""
    return found.strip().lower() if (found := text(value)) else None


def mapping(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def sequence(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def objects(value: object) -> list[Json]:
    return [item for item in sequence(value) if isinstance(item, dict)]


def members(value: object) -> Sequence[int] | None:
    """The world PEs of a group, in the order of their ranks."""
    group = mapping(value)
    if "members" in group:
        return [pe if type(pe) is int else -1 for pe in sequence(group["members"])]
    size, first, stride = count(group.get("size"), schema.MAX_PES), count(group.get("first")), group.get("stride")
    if size is None or first is None or type(stride) is not int:
        return None
    return range(first, first + size * (stride or 1), stride or 1)
