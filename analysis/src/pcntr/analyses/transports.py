"""What carried the job's traffic: transports and devices, Open MPI's components, and sends at the fabric layer."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import pandas as pd

from pcntr.callsites.source import Source
from pcntr.engine.counters import Ints
from pcntr.engine.digest import Digest
from pcntr.engine.frames import frame_of
from pcntr.engine.packed import PackedRows
from pcntr.engine.selection import Selection
from pcntr.engine.view import PEView, selected_samples
from pcntr.format import schema
from pcntr.format.network import Lane, read_network

_TCP = ("tcp", "sockets", "net")
_COLUMNS = {"transport": "str", "device": "string", "within_host": "bool", "pairs": "int64", "library": "str"}
_SEND_COLUMNS = (*schema.SEND_COUNTERS, "peak_pending_send")


class Route(NamedTuple):
    """Lanes that some PEs had between them. A pair is two different PEs, in either order."""

    library: str
    lanes: tuple[Lane, ...]
    within_host: bool
    pairs: int
    pes: tuple[int, ...]

    @property
    def is_tcp(self) -> bool:
        """Whether there was no other choice. In a stack such as `tcp;ofi_rxm`, the first provider moves the data."""
        return bool(self.lanes) and all(lane.transport.partition(";")[0] in _TCP for lane in self.lanes)


@dataclass(frozen=True)
class Network:
    """All of it is of the whole run."""

    transports: pd.DataFrame
    """As `Run.transports`."""
    routes: list[Route]
    libraries: list[str]
    components: list[str]
    sends: pd.DataFrame
    """As `Run.sends`."""
    emulated_operations: int | None
    """Those that UCX carried out in software at their targets, a long put once for each fragment."""
    emulated_bytes: int | None
    fast_device: str | None
    """The file of an RDMA device, if every PE's host has one."""
    pairs_cut: bool
    """Whether some PE had more peers than it lists, so that `pairs` are lower bounds."""


class TransportsDigest(Digest):
    def __init__(self) -> None:
        self.hosts: dict[int, int] = {}
        self.workers: dict[int, int] = {}
        self.links: dict[tuple[Lane, ...], tuple[array[int], array[int]]] = {}
        """For each set of lanes, a PE and the id of a worker that it reached over them, for each such pair."""
        self.providers: dict[int, tuple[Lane, ...]] = {}
        """Of the PEs whose fabric layer had traffic."""
        self.libraries: set[str] = set()
        self.components: set[str] = set()
        self.fast_devices: set[str | None] = set()
        self.emulated = PackedRows[tuple[int, int]]()
        self.sends = PackedRows[tuple[int | None, ...]]()
        self.is_cut = False

    def add(self, pe: PEView) -> None:
        network = read_network(pe.metadata)
        self.components.update(network.components)
        if not network.libraries:
            return
        sends = _sends(pe)
        self.hosts[pe.pe] = int(pe.host_numbers[pe.pe])
        self.workers |= dict.fromkeys(network.workers, pe.pe)
        for link in network.links:
            self._add_links(link.lanes, [pe.pe] * len(link.peers), link.peers)
        if network.providers and (sends or _has_transfers(pe)):
            self.providers[pe.pe] = network.providers
        self.libraries.update(network.libraries)
        self.fast_devices.add(network.fast_device)
        self.emulated.extend([network.emulated] if network.emulated else [])
        self.sends.extend([sends] if sends else [])
        self.is_cut |= network.links_cut

    def _add_links(self, lanes: tuple[Lane, ...], pes: Iterable[int], workers: Iterable[int]) -> None:
        known = self.links.setdefault(lanes, (array("i"), array("Q")))
        known[0].extend(pes)
        known[1].extend(workers)

    def merge(self, other: "TransportsDigest") -> None:
        for name in ("hosts", "workers", "providers", "libraries", "components", "fast_devices"):
            getattr(self, name).update(getattr(other, name))
        for lanes, links in other.links.items():
            self._add_links(lanes, *links)
        self.emulated.merge(other.emulated)
        self.sends.merge(other.sends)
        self.is_cut |= other.is_cut


def _has_transfers(pe: PEView) -> bool:
    table = pe.files.table(schema.SAMPLES)
    rows = selected_samples(table, "fabric", Selection())
    return any(table.numbers[name][rows].any() for name in ("issued_write", "issued_read"))


def _sends(pe: PEView) -> tuple[int | None, ...] | None:
    table = pe.files.table(schema.SENDS)
    if not table.rows:
        return None
    totals: dict[str, int | None] = {name: int(table.numbers[name].max()) for name in schema.SEND_COUNTERS}
    if table.is_empty("completed_send").any():
        return (pe.pe, *(totals | {"completed_send": None}).values(), None)
    return (pe.pe, *totals.values(), max(int((table.signed("issued_send") - table.signed("completed_send")).max()), 0))


def _ucx_pairs(digest: TransportsDigest, pes: int) -> Iterator[tuple[tuple[Lane, ...], bool, Ints]]:
    """Each set of lanes, within a host or not, with its pairs. A pair is its lower PE times `pes`, plus the other."""
    if not digest.workers:
        return
    ids = np.array(sorted(digest.workers), np.uint64)
    owners = np.array([digest.workers[id] for id in ids.tolist()])
    hosts = np.full(pes, -1)
    hosts[list(digest.hosts)] = list(digest.hosts.values())
    found = []
    for lanes, links in digest.links.items():
        origins, peer_ids = np.array(links[0], np.int64), np.frombuffer(links[1], np.uint64)
        places = np.minimum(np.searchsorted(ids, peer_ids), len(ids) - 1)
        peers = owners[places]
        is_pair = (ids[places] == peer_ids) & (peers != origins)
        pairs = np.minimum(peers, origins) * pes + np.maximum(peers, origins)
        for within_host in (True, False):
            if (chosen := is_pair & ((hosts[peers] == hosts[origins]) == within_host)).any():
                found.append((origins[chosen.argmax()], (lanes, within_host, np.unique(pairs[chosen]))))
    yield from (route for _, route in sorted(found, key=itemgetter(0)))


def _libfabric_routes(digest: TransportsDigest) -> Iterator[Route]:
    """libfabric does not say whom an operation reached. So on several hosts, a provider that can join hosts is taken
    to do that alone: within a host the runtime may have used shared memory of its own."""
    for lanes in dict.fromkeys(digest.providers.values()):
        on_hosts = Counter(digest.hosts.values())
        near = sum(count * (count - 1) // 2 for count in on_hosts.values())
        within_host = len(on_hosts) == 1 or all(lane.transport == "shm" for lane in lanes)
        if pairs := near if within_host else len(digest.hosts) * (len(digest.hosts) - 1) // 2 - near:
            pes = tuple(pe for pe, own in digest.providers.items() if own == lanes)
            yield Route("libfabric", lanes, within_host, pairs, pes)


def network(source: Source) -> Network:
    digest, pes = source.on_all_pes().digest(TransportsDigest), source.pes
    routes = list(_libfabric_routes(digest))
    counts = {(lane, route.within_host, route.library): route.pairs for route in routes for lane in route.lanes}
    by_lane: dict[tuple[Lane, bool, str], list[Ints]] = defaultdict(list)
    for lanes, within_host, pairs in _ucx_pairs(digest, pes):
        members = tuple(np.union1d(pairs // pes, pairs % pes).tolist())
        routes.append(Route("UCX", lanes, within_host, len(pairs), members))
        for lane in lanes:
            by_lane[lane, within_host, "UCX"].append(pairs)
    counts |= {key: len(np.unique(np.concatenate(pairs))) for key, pairs in by_lane.items()}
    rows = [(*lane, within_host, pairs, library) for (lane, within_host, library), pairs in counts.items()]
    rows.sort(key=lambda row: (not row[2], -row[3], row[0], row[1] or ""))
    emulated = [sum(column) for column in zip(*digest.emulated, strict=True)]
    return Network(
        transports=frame_of(rows, _COLUMNS),
        routes=routes,
        libraries=sorted(digest.libraries),
        components=sorted(digest.components),
        sends=frame_of(digest.sends, {"pe": "int64", **dict.fromkeys(_SEND_COLUMNS, "UInt64")}),
        emulated_operations=emulated[0] if emulated else None,
        emulated_bytes=emulated[1] if emulated else None,
        fast_device=None if None in digest.fast_devices else min(filter(None, digest.fast_devices), default=None),
        pairs_cut=digest.is_cut,
    )
