"""What a PE's sites file says about its CPUs."""

import functools
from itertools import chain
from typing import Any, NamedTuple

from pcntr.format.values import count, mapping, nanoseconds, sequence

_MOST_CPUS = 1 << 16


class Reading(NamedTuple):
    """The kernel's times up to an instant. docs/reference/run-format.md defines them."""

    time_ns: int
    running_ns: int
    no_cpu_ns: int
    pcntr_ns: int


class Cpus(NamedTuple):
    """All is None or empty in an older run."""

    online: int | None = None
    allowed: tuple[int, ...] | None = None
    threads: int | None = None
    readings: tuple[Reading, ...] = ()
    """In time order. There are none where the kernel does not keep the times."""
    runtime_threads: int | None = None


@functools.lru_cache(maxsize=1024)
def _expand(ranges: tuple[tuple[int, int], ...]) -> tuple[int, ...]:
    """PEs with the same mask share one tuple."""
    cpus: list[int] = []
    for first, last in sorted(ranges):
        cpus += range(max(first, cpus[-1] + 1 if cpus else 0), last + 1)
    return tuple(cpus)


def _are_as_written(rows: list[Any]) -> bool:
    """Checking all readings at once is several times faster."""
    if set(map(type, rows)) != {list} or set(map(len, rows)) != {len(Reading._fields)}:
        return False
    cells = list(chain.from_iterable(rows))
    return set(map(type, cells)) == {int} and min(cells) >= 0 and nanoseconds(max(cells)) is not None


def parse_cpus(value: object) -> Cpus:
    raw = mapping(value)
    pairs = [[count(cpu, _MOST_CPUS) for cpu in sequence(pair)] for pair in sequence(raw.get("allowed"))]
    allowed = _expand(tuple(tuple(pair) for pair in pairs if len(pair) == 2 and None not in pair))
    rows = sequence(raw.get("readings"))
    if not _are_as_written(rows):
        cut = (sequence(row)[: len(Reading._fields)] for row in rows)
        rows = [row for row in cut if len(row) == len(Reading._fields) and None not in map(nanoseconds, row)]
    readings = tuple(map(Reading._make, sorted({row[0]: row for row in rows}.values())))
    threads, of_runtime = (count(raw.get(key), 2**31) for key in ("threads", "runtime_threads"))
    return Cpus(count(raw.get("online"), _MOST_CPUS), allowed or None, threads, readings, of_runtime)
