"""Puts all PEs on one time line, which runs on the first host's clock and begins with the first PE to start."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pcntr.format import schema
from pcntr.format.clock import HostClock
from pcntr.format.clock_fit import measured
from pcntr.format.metadata import Anchor, Metadata
from pcntr.format.trips import read_trips, witnesses

Batch = Sequence[tuple[int, dict[str, str]]]
MapBatches = Callable[[Callable[[Batch], Any], list[Batch]], Iterable[Any]]

_BATCH_PES = 256
_INIT_SKEW_NS = 5_000_000
_OLDER_DOUBT_NS = 2.5e6
"""Older releases timed no calls. Their real-time clocks are taken to agree to within this."""


class Start(NamedTuple):
    anchor: Anchor
    host: str
    init_ns: int | None
    times_trips: bool

    @classmethod
    def of(cls, metadata: Metadata) -> "Start | None":
        anchor, init = metadata.anchor(), metadata.init
        return anchor and cls(anchor, metadata.host or "unknown", init.ns if init else None, metadata.times_trips)


@dataclass
class TimeLine:
    start_realtime_ns: int | None = None
    offsets_ns: dict[int, int] = field(default_factory=dict)
    """Where each PE's start lies on it."""
    clocks: list[HostClock] = field(default_factory=list)
    """In the order of their first PEs."""
    clock_numbers: dict[int, int] = field(default_factory=dict)
    """Each PE's index into `clocks`."""
    is_older: bool = False
    """Whether it has several hosts, and is from a release that woke them by their real-time clocks."""

    def clock_of(self, pe: int) -> HostClock | None:
        return self.clocks[self.clock_numbers[pe]] if len(self.clocks) > 1 and pe in self.clock_numbers else None

    def ahead_ns(self, pe: int, realtime_ns: int) -> int:
        """How far the PE's real-time clock was ahead of the first host's when it read so much."""
        if (clock := self.clock_of(pe)) is None:
            return 0
        return -round(float(clock.correction(realtime_ns - (self.start_realtime_ns or 0) + clock.corrections[0])))

    def error_ns(self, end_ns: int, pick: Callable[[np.ndarray], Any]) -> float | None:
        """What `pick` takes of how far two PEs' clocks can differ over the run. None unless all are measured."""
        if not all(clock.is_measured for clock in self.clocks):
            return None
        return sum(sorted(float(pick(clock.errors_until(end_ns))) for clock in self.clocks)[-2:])


def time_line(
    starts: Mapping[int, Start], files: Mapping[int, dict[str, str]], map_batches: MapBatches = map
) -> TimeLine:
    """`files` are those of a listing."""
    if not starts:
        return TimeLine()
    members: dict[tuple[str, str], list[int]] = defaultdict(list)
    for pe, start in sorted(starts.items()):
        members[start.host, start.anchor.domain].append(pe)
    numbers = {pe: number for number, pes in enumerate(members.values()) for pe in pes}
    realtimes = _by_real_time({pe: start.anchor for pe, start in starts.items()})
    zero = realtimes[min(starts)]
    guesses = {pe: realtime - zero for pe, realtime in realtimes.items()}
    clocks = [
        HostClock(host, domain, is_reference=domain == starts[min(starts)].anchor.domain) for host, domain in members
    ]
    if len(clocks) > 1:
        clocks = _compared(clocks, list(members.values()), starts, guesses, files, map_batches)
    shifts = [
        round(float(clock.correction(guesses[pes[0]]))) for clock, pes in zip(clocks, members.values(), strict=True)
    ]
    placed = {pe: guess + shifts[numbers[pe]] for pe, guess in guesses.items()}
    origin = min(placed.values())
    return TimeLine(
        zero + origin,
        {pe: min(start - origin, schema.MAX_TIME_NS) for pe, start in placed.items()},
        [clock.moved(shift - origin) for clock, shift in zip(clocks, shifts, strict=True)],
        numbers,
        not all(clock.is_reference for clock in clocks) and not starts[min(starts)].times_trips,
    )


def _compared(
    clocks: list[HostClock],
    members: list[list[int]],
    starts: Mapping[int, Start],
    guesses: Mapping[int, int],
    files: Mapping[int, dict[str, str]],
    map_batches: MapBatches,
) -> list[HostClock]:
    """Times are as the real-time clocks give them, from the first PE's start."""
    listed = [(pe, files[pe]) for pe in witnesses(members)]
    batches: list[Batch] = [listed[at : at + _BATCH_PES] for at in range(0, len(listed), _BATCH_PES)]
    trips: pd.DataFrame = pd.concat(map_batches(read_trips, batches), ignore_index=True)
    # The fit counts from each host's own start, since a clock that was never set would leave a float too few digits.
    zeros = [guesses[pes[0]] for pes in members]
    numbers = pd.Series({pe: number for number, pes in enumerate(members) for pe in pes})
    start = trips["pe"].map({pe: float(guesses[pe] - zeros[numbers[pe]]) for pe, _ in listed})
    target = trips["id"].map(numbers).fillna(-1).astype("int64")
    trips = trips.assign(
        host=trips["pe"].map(numbers), target=target, start=trips["start"] + start, end=trips["end"] + start
    )
    found = measured(trips, clocks)

    def compared(number: int, clock: HostClock) -> HostClock:
        if clock.is_reference:
            linked = found.get(number, clock)
            return replace(clock, latency=linked.latency, shows_latency=linked.shows_latency)
        if number in found:
            return replace(found[number], corrections=found[number].corrections - zeros[number]).moved(zeros[number])
        return _by_init(clock, starts[members[0][0]], starts[members[number][0]], zeros[number])

    return [compared(number, clock) for number, clock in enumerate(clocks)]


def _by_real_time(anchors: Mapping[int, Anchor]) -> dict[int, int]:
    """Within a clock domain the monotonic clock orders the PEs; the real-time clock only places each domain."""
    skews: dict[str, list[int]] = defaultdict(list)
    for anchor in anchors.values():
        skews[anchor.domain].append(anchor.skew_ns)
    skew = {domain: statistics.median_low(values) for domain, values in skews.items()}
    return {pe: anchor.monotonic_ns + skew[anchor.domain] for pe, anchor in anchors.items()}


def _by_init(clock: HostClock, first: Start, own: Start, later_ns: int) -> HostClock:
    """No PE leaves init before all have entered it, though they leave it milliseconds apart."""
    correction, error = 0, None
    if first.init_ns is not None and own.init_ns is not None:
        correction = 0 if abs(later_ns) <= _INIT_SKEW_NS else -later_ns
        error = float(max(first.init_ns + later_ns + correction, own.init_ns - later_ns - correction))
    doubt = _OLDER_DOUBT_NS if not own.times_trips else schema.MAX_TIME_NS if error is None else error
    return replace(
        clock,
        corrections=np.array([float(correction)]),
        doubts=np.array([float(doubt)]),
        is_measured=False,
        start_error=error,
        drift=None,
    )
