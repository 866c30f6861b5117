"""What all PEs did at each return address, and through which stacks they came to it."""

import struct
from array import array
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from pcntr.callsites.shares import StackShares
from pcntr.engine.digest import Digest
from pcntr.engine.view import PEView
from pcntr.format.binary import Binary
from pcntr.format.calls import Traits
from pcntr.format.frames import Stack
from pcntr.format.modules import python_source
from pcntr.format.sites import Site, SiteKey

ROW_VALUES = ("pe", "calls", "bytes", "ns", "wall_ns", "wakeups")
"""`ns` adds up over a PE's threads and `wall_ns` is their mean, or more if they take turns. `wakeups` is how many
samples that time rests on."""
_packed = struct.Struct(f"{len(ROW_VALUES)}d").pack


@dataclass
class Usage:
    """One return address and call in one phase, over all PEs and threads."""

    kind: str
    traits: Traits
    calls: int = 0
    bytes: int = 0
    ns: int = 0
    guessed_ns: int = 0
    """The part of `ns` whose stacks were not sampled in time, so that it is split as the calls are."""
    tallies: dict[str, int] = field(default_factory=dict)
    """Those of `format.sites.TALLIES` that the run has."""
    sizes: Counter[int] = field(default_factory=Counter)
    measures: Counter[str] = field(default_factory=Counter)
    """Sums of `format.sites.MEASURES`."""
    completed_by: Counter[SiteKey] = field(default_factory=Counter)
    peers: int = 0
    """How many other PEs each origin visits, summed over origins."""
    only_peers: Counter[int] = field(default_factory=Counter)
    """The calls of origins that have a single peer here, by peer."""
    stacks: dict[Stack, "array[float]"] = field(default_factory=dict)
    """For each stack, its rows of `ROW_VALUES` in one flat array. Calls without a sampled stack are under `()`."""

    def merge(self, other: "Usage") -> None:
        self.calls += other.calls
        self.bytes += other.bytes
        self.ns += other.ns
        self.guessed_ns += other.guessed_ns
        self.peers += other.peers
        for name, tally in other.tallies.items():
            self.tallies[name] = self.tallies.get(name, 0) + tally
        self.sizes.update(other.sizes)
        self.measures.update(other.measures)
        self.completed_by.update(other.completed_by)
        self.only_peers.update(other.only_peers)
        for stack, rows in other.stacks.items():
            self.stacks.setdefault(stack, array("d")).extend(rows)


class UsageDigest(Digest):
    def __init__(self) -> None:
        self.usage: dict[tuple[SiteKey, str], Usage] = {}
        self.binaries: dict[str, set[Binary]] = {}
        """The program's own modules. A path has several if the PEs did not all load the same file."""
        self.plumbing: set[str] = set()
        """The modules of the runtime and the system, which are never named as the place of a call."""
        self.python_files: set[str] = set()
        self.pes = 0
        self.ns = 0
        """The time that the sites cover, summed over `pes`."""
        self.wakeups = 0.0

    def add(self, pe: PEView) -> None:
        if not pe.metadata.exists:
            return
        self.add_modules(pe)
        shares = StackShares(pe)
        covered = sum(phase.ns for phase in pe.phase_times) or pe.selected_ns
        rate = _wakeups_per_ns(pe)
        self.pes += 1
        self.ns += covered
        self.wakeups += covered * rate
        sites = [site for site in pe.sites if site.calls or site.ns]
        places = [(site.key, site.phase) for site in sites]
        threads, names = Counter(places), {phase: pe.metadata.phase_name(phase) for phase in {of[1] for of in places}}
        in_calls: dict[int, int] = defaultdict(int)
        for site in pe.files.sites.sites:
            in_calls[site.phase] += site.ns
        apart = {of.phase: min(of.library_ns / max(in_calls[of.phase], 1), 1) for of in pe.phase_times}
        keys = {site.id: site.key for site in pe.files.sites.sites}
        for site, place in zip(sites, places, strict=True):
            where = site.key, names[site.phase]
            if (usage := self.usage.get(where)) is None:
                usage = self.usage[where] = Usage(site.kind, site.traits)
            all_bytes = site.all_bytes
            usage.calls += site.calls
            usage.bytes += all_bytes
            usage.ns += site.ns
            _add_sums(usage, site, keys)
            if site.traits.transfers:
                _add_transfers(usage, site, pe)
            wall_ns = min(site.ns, covered) * max(1 / threads[place], apart.get(site.phase, 0))
            usage.guessed_ns += 0 if shares.is_timed(site) else site.ns
            for stack, calls, size, time in shares.of(site):
                if (rows := usage.stacks.get(stack)) is None:
                    rows = usage.stacks[stack] = array("d")
                ns = site.ns * time
                rows.frombytes(_packed(pe.pe, site.calls * calls, all_bytes * size, ns, wall_ns * time, ns * rate))

    def add_modules(self, pe: PEView) -> None:
        self.python_files.update(of[0] for of in map(python_source, pe.files.sites.frames.modules.values()) if of)
        for index, binary, is_plumbing in pe.metadata.binaries():
            if path := pe.metadata.module_path(index):
                if is_plumbing:
                    self.plumbing.add(path)
                else:
                    self.binaries.setdefault(path, set()).add(binary)

    def merge(self, other: "UsageDigest") -> None:
        self.pes += other.pes
        self.ns += other.ns
        self.wakeups += other.wakeups
        self.plumbing |= other.plumbing
        self.python_files |= other.python_files
        for path, binaries in other.binaries.items():
            self.binaries.setdefault(path, set()).update(binaries)
        for where, usage in other.usage.items():
            if self.usage.setdefault(where, usage) is not usage:
                self.usage[where].merge(usage)


def _wakeups_per_ns(pe: PEView) -> float:
    collector = pe.metadata.collector
    # The count of wake-ups is only brought up to date when the PE stops.
    if pe.metadata.ended_by is None and collector.interval_ns:
        return 1 / collector.interval_ns
    return (collector.wakeups or 0) / max(pe.end_ns - pe.files.offset_ns, 1)


def _add_sums(usage: Usage, site: Site, keys: dict[int | None, SiteKey]) -> None:
    """`Counter.update` would take longer than all of this."""
    for size, calls in site.sizes.items():
        usage.sizes[size] += calls
    for name, total in site.measures.items():
        usage.measures[name] += total
    for name, tally in site.tallies.items():
        usage.tallies[name] = usage.tallies.get(name, 0) + tally
    for completer, operations in site.completed_by.items():
        if completer in keys:
            usage.completed_by[keys[completer]] += operations


def _add_transfers(usage: Usage, site: Site, pe: PEView) -> None:
    order = site.order
    peers = set(order)
    # An order that was cut off before any peer came twice is taken to go on to all PEs.
    goes_on = not site.order_complete and len(peers) == len(order)
    peers.discard(pe.pe)
    usage.peers += pe.pes - 1 if goes_on else len(peers)
    if len(peers) == 1:
        usage.only_peers[peers.pop()] += site.calls
