"""One PE's sites file."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pcntr.format.calls import Traits, traits_of
from pcntr.format.cpus import Cpus, parse_cpus
from pcntr.format.frames import Frames, module_paths
from pcntr.format.metadata import Metadata
from pcntr.format.places import SiteKey as SiteKey
from pcntr.format.places import Stack
from pcntr.format.values import Json, count, mapping, nanoseconds, objects, sequence, text, word

TALLIES = ("self_calls", "during_writes", "during_reads", "found")
"""A site's counts of calls: aimed at the PE itself, issued with a write pending, or a read, or polls that succeeded."""
MEASURES = (
    *("strided_calls", "strided_blocks", "strided_bytes"),
    *("batched_calls", "batches", "peer_batches"),
    *("gaps", "gap_operations", "gap_bytes"),
    "no_op_calls",
)
"""Sampled sums that only some sites have. Their ratios are a site's blocks, batches and traffic between calls."""
_SIZE_BINS = {str(size): size for size in (0, *(1 << power for power in range(64)))}


@dataclass(slots=True)
class Site:
    """One return address and call, in one thread and phase. docs/run-format.md defines the fields."""

    key: SiteKey
    id: int | None
    thread: int
    phase: int
    kind: str
    traits: Traits
    context: str | None
    calls: int
    bytes: int
    ns: int
    raw: Json
    _order: list[int] | None = field(default=None, compare=False, repr=False)

    @property
    def order(self) -> list[int]:
        """The first peers that it visited."""
        if self._order is None:
            self._order = stated = sequence(self.raw.get("order"))
            if stated and (set(map(type, stated)) != {int} or min(stated) < 0):
                self._order = [peer for peer in stated if type(peer) is int and peer >= 0]
        return self._order

    @property
    def next_id(self) -> int | None:
        """In runs whose states have no `next`: the site that the thread most often came to after this one."""
        return count(self.raw.get("next"))

    @property
    def order_complete(self) -> bool:
        return self.raw.get("order_complete") is not False

    @property
    def tallies(self) -> dict[str, int]:
        """Those of `TALLIES` that the run has."""
        return {name: min(tally, self.calls) for name in TALLIES if (tally := count(self.raw.get(name))) is not None}

    @property
    def sizes(self) -> dict[int, int]:
        """Sampled operations, or all messages or collective calls, by their size rounded down to a power of two."""
        stated = mapping(self.raw.get("sizes" if self.traits.transfers else "payload_sizes"))
        return {_SIZE_BINS[size]: count(calls) or 0 for size, calls in stated.items() if size in _SIZE_BINS}

    @property
    def all_bytes(self) -> int:
        """Those of its messages or collective calls too. `bytes` is one-sided only."""
        return self.bytes + (count(self.raw.get("payload_bytes")) or 0)

    @property
    def measures(self) -> dict[str, int]:
        """Those of `MEASURES` that it has."""
        return {name: total for name in MEASURES if name in self.raw and (total := count(self.raw[name]))}

    @property
    def completed_by(self) -> dict[int, int]:
        """How many of its operations each site completed, by id; sampled."""
        pairs = ([count(number) or 0 for number in sequence(pair)] for pair in sequence(self.raw.get("completed_by")))
        return {pair[0]: pair[1] for pair in pairs if len(pair) == 2 and all(pair)}

    def stacks(self, paths: dict[int, str]) -> list[tuple[Stack, int, int]]:
        """Each sampled stack with its calls and bytes. `paths` gives each module's path by its index."""
        return [
            (_stack(stack.get("frames"), paths), calls, count(stack.get("bytes")) or 0)
            for stack in objects(self.raw.get("stacks"))
            if (calls := count(stack.get("calls")))
        ]


def _stack(frames: Any, paths: dict[int, str]) -> Stack:
    try:
        return tuple([(paths[module], offset) for module, offset in frames if type(offset) is int])
    except (KeyError, TypeError, ValueError):
        return ()


class PhaseTime(NamedTuple):
    phase: int
    entries: int
    ns: int
    library_ns: int


@dataclass
class SitesFile:
    exists: bool = False
    """False if the file is missing or damaged."""
    time_ns: int | None = None
    phases: list[PhaseTime] = field(default_factory=list)
    sites: list[Site] = field(default_factory=list)
    unreadable: bool = False
    """Whether a site has something else in place of its calls, bytes or time."""
    cpus: Cpus = field(default_factory=Cpus)
    frames: Frames = field(default_factory=Frames)


def parse_sites(raw: Json, metadata: Metadata) -> SitesFile:
    phases = [
        PhaseTime(*(nanoseconds(phase.get(key)) or 0 for key in PhaseTime._fields))
        for phase in objects(raw.get("phases"))
    ]
    sites = [_site(site, metadata) for site in objects(raw.get("sites"))]
    unreadable = any(count(site.raw.get(key, 0)) is None for site in sites for key in ("calls", "bytes", "ns"))
    exists = isinstance(raw.get("sites"), list)
    cpus, frames = parse_cpus(raw.get("cpus")), Frames(raw.get("frames"), module_paths(metadata, raw.get("python")))
    return SitesFile(exists, nanoseconds(raw.get("time_ns")), phases, sites, unreadable, cpus, frames)


def _site(raw: Json, metadata: Metadata) -> Site:
    module = metadata.module_path(raw.get("module")) or ""
    call, kind = text(raw.get("call")) or "", word(raw.get("kind")) or "other"
    stated = raw.get("traits")
    return Site(
        key=SiteKey(call, module, (count(raw.get("offset")) or 0) if module else 0),
        id=count(raw.get("id")),
        thread=count(raw.get("thread")) or 0,
        phase=count(raw.get("phase")) or 0,
        kind=kind,
        traits=traits_of(call, kind, tuple(map(str, stated)) if isinstance(stated, list) else None),
        context=text(raw.get("context")),
        calls=count(raw.get("calls")) or 0,
        bytes=count(raw.get("bytes")) or 0,
        ns=nanoseconds(raw.get("ns")) or 0,
        raw=raw,
    )
