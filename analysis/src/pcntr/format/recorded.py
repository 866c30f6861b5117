"""Finds the addresses that a run's files hold, without the reader and its heavy imports."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from pcntr.errors import RunError
from pcntr.format import records, schema
from pcntr.format.binary import Binary, is_plumbing
from pcntr.format.files import read_object
from pcntr.format.hosts import hosts_in
from pcntr.format.modules import is_system

_STRIDE = 61

T = TypeVar("T")


def read_json(file: Path) -> dict[str, Any]:
    with contextlib.suppress(RunError):
        if file.is_file():
            return read_object(str(file)) or {}
    return {}


def recorded_addresses(directory: Path, seconds: float) -> dict[Binary, set[int]]:
    """The return addresses in each binary that is on this machine, from PEs all over the job, read for `seconds`."""
    deadline = time.monotonic() + seconds
    found: dict[Binary, set[int]] = {}
    at_hand: dict[Binary, bool] = {}
    for metadata, read_sites in _documents(directory):
        with contextlib.suppress(AttributeError, LookupError, TypeError, ValueError):
            binaries = {}
            for index, module in enumerate(metadata["modules"]):
                if (binary := Binary.of(module)) and not is_plumbing(module) and not is_system(binary.path):
                    if binary not in at_hand:
                        at_hand[binary] = binary.is_at_hand()
                    if at_hand[binary]:
                        binaries[index] = binary
            for index, offset in _addresses(read_sites()) if binaries else ():
                if index in binaries and type(offset) is int:
                    found.setdefault(binaries[index], set()).add(offset)
        # A run that was copied to another machine has nothing to resolve.
        if time.monotonic() > deadline or (at_hand and not any(at_hand.values())):
            break
    return found


def _spread(items: Sequence[T]) -> list[T]:
    """The last, and then the others in an order of which any start covers the whole job."""
    return [*items[-1:], *(item for first in range(_STRIDE) for item in items[first:-1:_STRIDE])]


def _documents(directory: Path) -> Iterator[tuple[dict[str, Any], Callable[[], dict[str, Any]]]]:
    """Each PE's metadata, and a function that reads its sites."""
    with contextlib.suppress(OSError, RunError):
        names = sorted(os.listdir(directory))
        for name in _spread([name for name in names if name.endswith(f".{schema.SITES_SUFFIX}")]):
            metadata = read_json(directory / name.replace(schema.SITES_SUFFIX, schema.METADATA_SUFFIX))
            yield metadata, partial(read_json, directory / name)
        hosts = hosts_in(str(directory), names)
        for host in [*hosts[:1], *_spread(hosts[1:])]:
            for pe in host.record_file().pes:
                metadata = _read_record(host.file(schema.METADATA_SUFFIX), pe, records.METADATA)
                yield metadata, partial(_read_record, host.file(schema.SITES_SUFFIX), pe, records.SITES)


def _read_record(path: str, pe: int, part: str) -> dict[str, Any]:
    with contextlib.suppress(RunError):
        return ((record := records.read_record(path, pe, part)) and record.value) or {}
    return {}


def _addresses(sites: dict[str, Any]) -> Iterator[Any]:
    for site in sites["sites"]:
        yield site.get("module"), site.get("offset")
        for stack in site.get("stacks", ()):
            yield from stack["frames"]
    yield from (frame[:2] for frame in sites.get("frames", ()))
