"""Finds the addresses that a run's files hold, without the reader and its heavy imports."""

import contextlib
import json
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pcntr import schema
from pcntr.symbols.binary import Binary, is_plumbing

_STRIDE = 61


def read_json(file: Path) -> dict[str, Any]:
    with contextlib.suppress(OSError, ValueError, RecursionError):
        if file.is_file() and file.stat().st_size <= schema.MAX_JSON_BYTES:
            content = json.loads(file.read_bytes())
            return content if isinstance(content, dict) else {}
    return {}


def recorded_addresses(directory: Path, seconds: float) -> dict[Binary, set[int]]:
    """Of the binaries that are at hand. PEs are taken from all over the job, until the time is up."""
    deadline = time.monotonic() + seconds
    try:
        names = sorted(name for name in os.listdir(directory) if name.endswith(f".{schema.SITES_SUFFIX}"))
    except OSError:
        return {}
    found: dict[Binary, set[int]] = {}
    at_hand: dict[Binary, bool] = {}
    for name in [*names[-1:], *(name for first in range(_STRIDE) for name in names[first:-1:_STRIDE])]:
        metadata = read_json(directory / name.replace(schema.SITES_SUFFIX, schema.METADATA_SUFFIX))
        with contextlib.suppress(AttributeError, LookupError, TypeError, ValueError):
            binaries = {}
            for index, module in enumerate(metadata["modules"]):
                if (binary := Binary.of(module)) and not is_plumbing(module):
                    if binary not in at_hand:
                        at_hand[binary] = binary.is_at_hand()
                    if at_hand[binary]:
                        binaries[index] = binary
            for index, offset in _addresses(read_json(directory / name)) if binaries else ():
                if index in binaries and type(offset) is int:
                    found.setdefault(binaries[index], set()).add(offset)
        # A run that was copied to another machine has nothing to resolve.
        if time.monotonic() > deadline or (at_hand and not any(at_hand.values())):
            break
    return found


def _addresses(sites: dict[str, Any]) -> Iterator[Any]:
    for site in sites["sites"]:
        yield site.get("module"), site.get("offset")
        for stack in site.get("stacks", ()):
            yield from stack["frames"]
