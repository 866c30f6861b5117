"""One PE's sites file."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from pcntr.format.calls import Traits, traits_of
from pcntr.format.cpus import Cpus, parse_cpus
from pcntr.format.frames import Frames, module_paths
from pcntr.format.metadata import Metadata
from pcntr.format.places import SiteKey as SiteKey
from pcntr.format.places import Stack
from pcntr.format.repeats import SharedFrames
from pcntr.format.schema import MAX_TIME_NS
from pcntr.format.values import Json, count, nanoseconds, objects, sequence, text, word

TALLIES = ("self_calls", "during_writes", "during_reads", "found")
"""A site's counts of calls: aimed at the PE itself, issued with a write pending, or a read, or polls that succeeded."""
MEASURES = (
    *("strided_calls", "strided_blocks", "strided_bytes"),
    *("batched_calls", "batches", "peer_batches"),
    *("gaps", "gap_operations", "gap_bytes"),
    "no_op_calls",
)
"""Sampled sums that only some sites have. Their ratios are a site's blocks, batches and traffic between calls."""
_TALLIES, _MEASURES = frozenset(TALLIES), frozenset(MEASURES)
_SIZE_BINS = {str(size): size for size in (0, *(1 << power for power in range(64)))}


@dataclass(slots=True)
class Site:
    """One return address and call, in one thread and phase. docs/reference/run-format.md defines the fields."""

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
    is_readable: bool
    """False if it has something else in place of its calls, bytes or time."""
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
        if _TALLIES.isdisjoint(self.raw):
            return {}
        return {name: min(tally, self.calls) for name in TALLIES if (tally := count(self.raw.get(name))) is not None}

    @property
    def sizes(self) -> dict[int, int]:
        """Sampled operations, or all messages or collective calls, by their size rounded down to a power of two."""
        stated = self.raw.get("sizes" if self.traits.transfers else "payload_sizes")
        if not isinstance(stated, dict):
            return {}
        return {_SIZE_BINS[size]: count(calls) or 0 for size, calls in stated.items() if size in _SIZE_BINS}

    @property
    def all_bytes(self) -> int:
        """Those of its messages or collective calls too. `bytes` is one-sided only."""
        return self.bytes + (count(self.raw.get("payload_bytes")) or 0)

    @property
    def measures(self) -> dict[str, int]:
        """Those of `MEASURES` that it has."""
        if _MEASURES.isdisjoint(self.raw):
            return {}
        return {name: total for name in MEASURES if name in self.raw and (total := count(self.raw[name]))}

    @property
    def completed_by(self) -> dict[int, int]:
        """How many of its operations each site completed, by id; sampled."""
        if "completed_by" not in self.raw:
            return {}
        pairs = ([count(number) or 0 for number in sequence(pair)] for pair in sequence(self.raw.get("completed_by")))
        return {pair[0]: pair[1] for pair in pairs if len(pair) == 2 and all(pair)}

    def stacks(self, paths: dict[int, str]) -> list[tuple[Stack, int, int]]:
        """Each sampled stack with its calls and bytes. `paths` gives each module's path by its index."""
        found = []
        for stack in sequence(self.raw.get("stacks")):
            if isinstance(stack, dict) and (calls := count(stack.get("calls"))):
                size = count(stack["bytes"]) or 0 if "bytes" in stack else 0
                found.append((_stack(stack.get("frames"), paths), calls, size))
        return found


def _stack(frames: Any, paths: dict[int, str]) -> Stack:
    if type(frames) is not SharedFrames:
        return _resolved(frames, paths)
    known = frames.resolved
    if known is None or known[0] != paths:
        known = frames.resolved = paths, _resolved(frames, paths)
    return known[1]


def _resolved(frames: Any, paths: dict[int, str]) -> Stack:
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
    paths = metadata.module_paths
    sites = [_site(site, paths) for site in objects(raw.get("sites"))]
    unreadable = not all(site.is_readable for site in sites)
    exists = isinstance(raw.get("sites"), list)
    cpus, frames = parse_cpus(raw.get("cpus")), Frames(raw.get("frames"), module_paths(metadata, raw.get("python")))
    return SitesFile(exists, nanoseconds(raw.get("time_ns")), phases, sites, unreadable, cpus, frames)


def _site(raw: Json, paths: dict[int, str]) -> Site:
    get = raw.get
    module, stated = paths.get(index, "") if type(index := get("module")) is int else "", get("traits")
    about = get("call"), get("kind"), module, get("offset"), get("id"), get("thread"), get("phase"), get("context")
    traits = tuple(stated) if isinstance(stated, list) else None
    try:
        identity = _identity(traits, *about)
    except TypeError:  # An edited value cannot be hashed.
        identity = _identity.__wrapped__(traits, *about)
    calls, size, ns = count(get("calls", 0)), count(get("bytes", 0)), count(get("ns", 0))
    is_readable = calls is not None and size is not None and ns is not None
    return Site(*identity, calls or 0, size or 0, ns if ns and ns <= MAX_TIME_NS else 0, raw, is_readable)


@lru_cache(maxsize=4096, typed=True)
def _identity(
    stated: tuple[Any, ...] | None, *about: Any
) -> tuple[SiteKey, int | None, int, int, str, Traits, str | None]:
    """The first fields of a `Site`, which most PEs have in common."""
    call, kind, module, offset, number, thread, phase, context = about
    call, kind = text(call) or "", word(kind) or "other"
    key = SiteKey(call, module, (count(offset) or 0) if module else 0)
    traits = traits_of(call, kind, None if stated is None else tuple(map(str, stated)))
    return key, count(number), count(thread) or 0, count(phase) or 0, kind, traits, text(context)
