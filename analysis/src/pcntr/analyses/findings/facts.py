"""What the rules have in common: a run's sites, and how far its sampled times can be trusted."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from pcntr.analyses.findings.finding import MAJOR, MAJOR_SHARE, NOTE, Finding
from pcntr.analyses.matrix import MatrixDigest, matrix
from pcntr.analyses.schedule import site_classes
from pcntr.analyses.site_lines import NEARLY_ALL, Charges, Line, Part
from pcntr.analyses.source import Source
from pcntr.analyses.view import original
from pcntr.calibration import Calibration, transfer_kind
from pcntr.reader.sites import SiteKey

NOTE_SHARE = 0.01
FEWEST_WAKEUPS = 10
_STANDARD_ERRORS = 3
# What a fast network takes. They only decide whether a pattern that is cheap here deserves a note.
_NETWORK_SECONDS_PER_OPERATION = 1e-6
_NETWORK_SECONDS_PER_BYTE = 1e-10
_LEAST_OWN_SHARE = 0.1
_CLOSES_EPOCH = ("MPI_Win_fence", "MPI_Win_complete")


@dataclass(frozen=True)
class Cost:
    """Seconds on the average PE, and how many of the collector's wake-ups they rest on; infinite for a timed call."""

    seconds: float = 0.0
    wakeups: float = math.inf

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.seconds + other.seconds, self.wakeups + other.wakeups)

    def __mul__(self, factor: float) -> "Cost":
        return Cost(self.seconds * factor, self.wakeups * factor) if factor > 0 else NO_COST

    @property
    def at_least(self) -> float:
        """The seconds that chance in the sampling cannot explain."""
        if self.wakeups < FEWEST_WAKEUPS:
            return 0.0
        return self.seconds * (1 - _STANDARD_ERRORS / 2 / math.sqrt(self.wakeups)) ** 2


NO_COST = Cost(0.0, 0.0)


def network_seconds(operations: float, size: float = 0) -> float:
    return operations * _NETWORK_SECONDS_PER_OPERATION + size * _NETWORK_SECONDS_PER_BYTE


class Facts:
    def __init__(self, source: Source, calibration: Calibration | None) -> None:
        # A finding at one site rests on what happens at the others, so a site or a context only filters the result.
        chosen = source.selection
        self.source = source.with_selection(replace(chosen, site=None, site_keys=(), context=None))
        self._chosen_sites: set[str] | None = None
        if chosen != self.source.selection:
            self._chosen_sites = {line.place.name for line in source.derived(Charges).lines(chosen.site)}
        self._in_phases: dict[frozenset[str], list[Line]] = {}
        self.calibration = calibration
        self._charges = self.source.derived(Charges)
        self.lines = self._charges.lines()
        self.pes = max(self._charges.digest.pes, 1)
        self.seconds = self._charges.digest.ns / self.pes / 1e9
        """The selected time of the average PE."""
        self.transfers = [line for line in self.lines if line.is_transfer and line.remote_share > 1 - NEARLY_ALL]
        """The lines that transfer, without those that a PE aims at itself."""

    @cached_property
    def shmem_version(self) -> tuple[int, int]:
        """1.4, the oldest that pcntr runs on, unless the runtime says otherwise."""
        stated = re.search(r"OpenSHMEM ([0-9]{1,3})\.([0-9]{1,3})\)", " ".join(self.source.overview.runtimes))
        return (int(stated[1]), int(stated[2])) if stated else (1, 4)

    @cached_property
    def _classes(self) -> Mapping[tuple[SiteKey, str], str | None]:
        return site_classes(self.source)

    def schedule_of(self, part: Part) -> str | None:
        """Orders are recorded per address, so one that several lines share speaks for none of them."""
        key = original(part.key, self.source.copies)
        return self._classes.get((key, part.phase)) if part.share >= NEARLY_ALL else None

    @cached_property
    def exchanges(self) -> list[Line]:
        """The lines that have a schedule class, in the phases where they have one."""
        return [found for line in self.transfers if (found := line.only(lambda part: bool(self.schedule_of(part))))]

    def beside(self, line: Line, others: Iterable[Line] | None = None) -> list[Line]:
        """What the given lines, by default all, did in this line's phases."""
        phases = frozenset(line.phases)
        if others is not None:
            return [found for other in others if (found := other.only(lambda part: part.phase in phases))]
        if phases not in self._in_phases:
            self._in_phases[phases] = self.beside(line, self.lines)
        return self._in_phases[phases]

    def time_in(self, *lines: Line) -> Cost:
        return sum((Cost(line.total("wall_ns") / self.pes / 1e9, line.total("wakeups")) for line in lines), NO_COST)

    def transfer_time(self, line: Line) -> Cost:
        """The time in the call and its share of the calls that complete it, for the operations aimed at other PEs."""
        cost = self.time_in(line)
        if not (line.blocking and line.kind == "read"):
            others = [other for other in self.beside(line) if other.api == line.api]
            waiting = [other for other in others if other.is_transfer and not (other.blocking and other.kind == "read")]
            weight = sum(network_seconds(other.calls, other.bytes) for other in waiting)
            completing = sum(map(self._completing_time, others), NO_COST)
            cost += completing * (network_seconds(line.calls, line.bytes) / weight if weight else 0)
        return cost * line.remote_share

    def _completing_time(self, line: Line) -> Cost:
        if line.kind == "complete" or line.call.startswith("MPI_Win_unlock"):
            return self.time_in(line)
        if line.call in _CLOSES_EPOCH and line.ns:
            # The rest of the time in these is spent waiting for other PEs.
            times = line.per_pe("wall_ns")
            return self.time_in(line) * float(times.min() / times.mean() if times.any() else 0)
        return NO_COST

    def model_seconds(self, line: Line, batches: float | None = None) -> float | None:
        """By the calibration, what an origin's remote operations take; or their bytes in `batches` transfers."""
        if self.calibration is None or self._share_on_host is None:
            return None
        reads, origins = line.kind == "read", len(line.pes)
        kind = transfer_kind(reads=reads, atomic=line.atomic and batches is None)
        operations = line.calls * line.remote_share / origins if batches is None else batches
        size = line.bytes * line.remote_share / origins
        alone = (reads and line.blocking) or (line.api == "mpi" and line.never(f"during_{line.kind}s"))
        prices = [
            self.calibration.price(
                line.api, kind, operations * share, size * share, same_host=same_host, one_at_a_time=alone
            )
            for same_host, share in ((True, self._share_on_host), (False, 1 - self._share_on_host))
            if share > 0
        ]
        return None if None in prices else sum(filter(None, prices), 0.0)

    @cached_property
    def _share_on_host(self) -> float | None:
        """Of all operations between PEs, since peers are not kept per site."""
        if len(self.source.hosts) == 1:
            return 1.0
        hosts = matrix(self.source).by_host
        operations = hosts["operations"].to_numpy(float)
        across = float(operations[hosts["origin"] != hosts["target"]].sum())
        between = float(operations.sum()) - sum(own for own, _ in self.source.digest(MatrixDigest).to_self.values())
        return max(1 - across / between, 0.0) if between > 0 else None

    def matters(self, cost: Cost, on_a_network: float) -> bool:
        """Whether a pattern surely costs time here, or would where latency is higher."""
        least = NOTE_SHARE * self.seconds
        return least > 0 and (cost.at_least >= least or on_a_network >= NOTE_SHARE * self._own_seconds)

    @cached_property
    def _own_seconds(self) -> float:
        """The time outside the library, which a network would not change, and which a busy host stretches least."""
        return max(self.seconds - self.time_in(*self.lines).seconds, _LEAST_OWN_SHARE * self.seconds)

    def finding(
        self,
        id: str,
        where: Line | None,
        cost: Cost,
        message: str,
        advice: str,
        evidence: Mapping[str, int | float | None],
        *,
        pes: Iterable[int] = (),
        related: Iterable[Line] = (),
    ) -> Finding:
        """Without a line, give `site` and `call` through `dataclasses.replace`."""
        timed = self.seconds > 0 and (self._charges.digest.wakeups > 0 or cost.seconds > 0)
        seconds = min(cost.seconds, self.seconds) if timed else None
        share = None if seconds is None else seconds / self.seconds
        if where and where.place.through:
            advice = (
                f"This line reaches {where.call} through {where.place.through}, at {where.place.made_at}. "
                f"Make the change there, or with that library's own calls. {advice}"
            )
        site = where.place.name if where else None
        return Finding(
            id=id,
            severity=MAJOR if (share or 0) >= MAJOR_SHARE and cost.wakeups >= FEWEST_WAKEUPS else NOTE,
            message=message,
            advice=advice,
            site=site,
            call=where.call if where else None,
            seconds=seconds,
            share=share,
            evidence={name: value for name, value in evidence.items() if value is not None},
            pes=tuple(sorted(map(int, pes))),
            related_sites=tuple(dict.fromkeys(line.place.name for line in related if line.place.name != site)),
        )

    def concerns_selection(self, finding: Finding) -> bool:
        return self._chosen_sites is None or not self._chosen_sites.isdisjoint((finding.site, *finding.related_sites))
