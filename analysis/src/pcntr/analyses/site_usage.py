"""What all PEs did at each return address, and through which stacks they came to it."""

from array import array
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from pcntr.analyses.digest import Digest
from pcntr.analyses.view import PEView
from pcntr.reader.jsonfile import count, mapping, objects, sequence
from pcntr.reader.sites import Site, SiteKey
from pcntr.symbols.binary import Binary, is_plumbing

Address = tuple[str, int]
Stack = tuple[Address, ...]

ROW_VALUES = ("pe", "calls", "bytes", "ns", "wall_ns", "wakeups")
"""`ns` adds up over a PE's threads and `wall_ns` is their mean. `wakeups` is how many samples that time rests on."""

TALLIES = ("self_calls", "during_writes", "during_reads")
_SAMPLED_ENOUGH = 0.9
_SIZE_BINS = {str(size): size for size in (0, *(1 << power for power in range(64)))}


@dataclass
class Usage:
    """One return address and call in one phase, over all PEs and threads."""

    kind: str
    atomic: bool
    blocking: bool
    calls: int = 0
    bytes: int = 0
    ns: int = 0
    tallies: dict[str, int] = field(default_factory=dict)
    """Those of `TALLIES` that the run has."""
    sizes: Counter[int] = field(default_factory=Counter)
    peers: int = 0
    """How many other PEs each origin visits, summed over origins."""
    only_peers: Counter[int] = field(default_factory=Counter)
    """The calls of origins that have a single peer here, by peer."""
    stacks: dict[Stack, "array[float]"] = field(default_factory=dict)
    """Rows of `ROW_VALUES`, end to end. The empty stack has what no sample covers."""

    def merge(self, other: "Usage") -> None:
        self.calls += other.calls
        self.bytes += other.bytes
        self.ns += other.ns
        self.peers += other.peers
        for name, tally in other.tallies.items():
            self.tallies[name] = self.tallies.get(name, 0) + tally
        self.sizes.update(other.sizes)
        self.only_peers.update(other.only_peers)
        for stack, rows in other.stacks.items():
            self.stacks.setdefault(stack, array("d")).extend(rows)


class UsageDigest(Digest):
    def __init__(self) -> None:
        self.usage: dict[tuple[SiteKey, str], Usage] = {}
        self.binaries: dict[str, set[Binary]] = {}
        """The program's own modules. A path has several if the PEs did not all load the same file."""
        self.plumbing: set[str] = set()
        self.pes = 0
        self.ns = 0
        """The time that the sites cover, summed over `pes`."""
        self.wakeups = 0.0

    def add(self, pe: PEView) -> None:
        if not pe.metadata.raw:
            return
        paths = self._add_modules(pe)
        covered = sum(phase.ns for phase in pe.phase_times) or pe.selected_ns
        rate = _wakeups_per_ns(pe)
        self.pes += 1
        self.ns += covered
        self.wakeups += covered * rate
        sites = [site for site in pe.sites if site.calls or site.ns]
        threads = Counter((site.key, site.phase) for site in sites)
        for site in sites:
            where = site.key, pe.metadata.phase_name(site.phase)
            if not (usage := self.usage.get(where)):
                atomic, blocking = (site.raw.get(name) is True for name in ("atomic", "blocking"))
                usage = self.usage[where] = Usage(site.kind, atomic, blocking)
            usage.calls += site.calls
            usage.bytes += site.bytes
            usage.ns += site.ns
            if site.is_transfer:
                _add_transfers(usage, site, pe)
            wall_ns = min(site.ns, covered) / threads[site.key, site.phase]
            for stack, calls, size in _stack_shares(site, paths):
                if (rows := usage.stacks.get(stack)) is None:
                    rows = usage.stacks[stack] = array("d")
                ns = site.ns * calls
                rows.extend((pe.pe, site.calls * calls, site.bytes * size, ns, wall_ns * calls, ns * rate))

    def _add_modules(self, pe: PEView) -> dict[int, str]:
        paths = {}
        for index, module in enumerate(pe.metadata.modules):
            if (path := pe.metadata.module_path(index)) and (binary := Binary.of(module)):
                paths[index] = path
                if is_plumbing(module):
                    self.plumbing.add(path)
                else:
                    self.binaries.setdefault(path, set()).add(binary)
        return paths

    def merge(self, other: "UsageDigest") -> None:
        self.pes += other.pes
        self.ns += other.ns
        self.wakeups += other.wakeups
        self.plumbing |= other.plumbing
        for path, binaries in other.binaries.items():
            self.binaries.setdefault(path, set()).update(binaries)
        for where, usage in other.usage.items():
            if self.usage.setdefault(where, usage) is not usage:
                self.usage[where].merge(usage)


def _wakeups_per_ns(pe: PEView) -> float:
    collector = mapping(pe.metadata.raw.get("collector"))
    # The count is only brought up to date when the PE stops.
    if pe.metadata.ended_by is None and (interval := count(collector.get("interval_ns"))):
        return 1 / interval
    return (count(collector.get("wakeups")) or 0) / max(pe.end_ns - pe.files.offset_ns, 1)


def _add_transfers(usage: Usage, site: Site, pe: PEView) -> None:
    for name in TALLIES:
        if (tally := count(site.raw.get(name))) is not None:
            usage.tallies[name] = usage.tallies.get(name, 0) + min(tally, site.calls)
    for size, calls in mapping(site.raw.get("sizes")).items():
        if size in _SIZE_BINS:
            usage.sizes[_SIZE_BINS[size]] += count(calls) or 0
    order = sequence(site.raw.get("order"))
    try:
        peers = set(order)
    except TypeError:
        return
    goes_on = site.raw.get("order_complete") is False and len(peers) == len(order)
    peers.discard(pe.pe)
    usage.peers += pe.pes - 1 if goes_on else len(peers)
    if len(peers) == 1 and (peer := count(peers.pop())) is not None:
        usage.only_peers[peer] += site.calls


def _stack_shares(site: Site, paths: dict[int, str]) -> list[tuple[Stack, float, float]]:
    """Each stack's share of the site's calls and of its bytes."""
    sampled = [
        (_stack(stack.get("frames"), paths), calls, count(stack.get("bytes")) or 0)
        for stack in objects(site.raw.get("stacks"))
        if (calls := count(stack.get("calls")))
    ]
    calls, size = sum(stack[1] for stack in sampled), sum(stack[2] for stack in sampled)
    if not calls:
        return [((), 1.0, 1.0)]
    # The samples trail the count a little. They fall well short only if the site had more stacks than are kept.
    covered = 1.0 if calls >= _SAMPLED_ENOUGH * site.calls else calls / site.calls
    bytes_covered = covered if covered == 1 or not size else size / max(site.bytes, size)
    shares = [
        (stack, covered * its_calls / calls, bytes_covered * (its_size / size if size else its_calls / calls))
        for stack, its_calls, its_size in sampled
    ]
    return shares if covered == 1 else [*shares, ((), 1 - covered, 1 - bytes_covered)]


def _stack(frames: Any, paths: dict[int, str]) -> Stack:
    try:
        return tuple([(paths[module], offset) for module, offset in frames if type(offset) is int])
    except (KeyError, TypeError, ValueError):
        return ()
