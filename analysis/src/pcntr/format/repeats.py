"""Parses once what the documents of a job's PEs have in common. The values are shared between PEs: change none."""

import json
import re
from collections.abc import Callable
from functools import lru_cache, partial, wraps
from typing import Any, TypeVar

from pcntr.format.files import number, parse_object
from pcntr.format.places import Stack
from pcntr.format.values import Json

T = TypeVar("T")

_FRAMES = re.compile(r',"frames":(\[\[[-0-9,\[\]]*\])\}')
_MOST_REMEMBERED = 64


def parse_in_pieces(data: bytes) -> Json | None:
    """As `parse_object`, for metadata, most of whose pieces are equal on all PEs."""
    whole: Json = {}
    body = data.strip()
    if body[:1] + body[-1:] != b"{}":
        return parse_object(data)
    # No break parts the modules, which are long and equal, from the memory, which is neither.
    pieces = body[1:-1].replace(b'],"gained_bytes":', b'],\t"gained_bytes":', 1)
    for piece in pieces.replace(b"\n", b"\t").split(b",\t"):
        if (members := _members(piece)) is None:
            return parse_object(data)
        whole |= members
    return whole


@lru_cache(maxsize=_MOST_REMEMBERED)
def _members(piece: bytes) -> Json | None:
    return parse_object(b"{" + piece + b"}") or None


class SharedFrames(list[Any]):
    """The frames of a site's stack."""

    resolved: tuple[dict[int, str], Stack] | None = None
    """The paths of the modules on the last PE that had them, and the stack that they made."""


@lru_cache(maxsize=1 << 14)
def _frames(listed: str) -> SharedFrames:
    return SharedFrames(json.loads(listed))


def parse_with_shared_frames(data: bytes) -> Json | None:
    """As `parse_object`, for sites, most of whose values are the frames of their stacks."""
    if not data.isascii() or b"NaN" in data or b"Infinity" in data:
        return parse_object(data)
    parts = _FRAMES.split(data.decode())
    try:
        # NaN stands in for each list, because the decoder asks its caller for the value of that.
        frames = iter(list(map(_frames, parts[1::2])))
        decoder = json.JSONDecoder(parse_float=number, parse_constant=partial(next, frames))
        value = decoder.decode(',"frames":NaN}'.join(parts[::2]))
    except (ValueError, RecursionError):
        return parse_object(data)
    return value if isinstance(value, dict) else None


def once_per_value(work: Callable[[Any], T]) -> Callable[[Any], T]:
    """For a function of one JSON value: PEs that share the value share the result."""
    known: dict[int, tuple[object, T]] = {}

    @wraps(work)
    def remembered(value: object) -> T:
        if (found := known.get(id(value))) is None:
            if len(known) >= _MOST_REMEMBERED:
                known.clear()
            # While the value is kept, no other can have its id.
            found = known[id(value)] = value, work(value)
        return found[1]

    return remembered
