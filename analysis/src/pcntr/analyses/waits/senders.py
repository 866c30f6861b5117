"""Waits for whoever sets a flag."""

from collections import Counter, defaultdict

import numpy as np

from pcntr.analyses.waits.charges import CALL, CAUSE, FoundWaits
from pcntr.analyses.waits.records import NONE, Records, WaitSite
from pcntr.engine.digest import Digest
from pcntr.engine.view import PEView
from pcntr.format import schema


class WritersDigest(Digest):
    """For each PE, the other PE that wrote to it most often, and the likely site."""

    in_first_pass = False

    def __init__(self) -> None:
        self.writers: dict[int, tuple[int, int, WaitSite | None]] = {}
        self.writes: Counter[int] = Counter()

    def add(self, pe: PEView) -> None:
        peers = pe.peers()
        writes: Counter[int] = Counter()
        for peer, count in zip(
            peers.peer.tolist(), peers.values[schema.PEER_VALUES.index("writes")].tolist(), strict=True
        ):
            if peer not in (NONE, pe.pe):
                writes[peer] += count
        self.writes.update(writes)
        # A flag is small, so of the sites that write to a peer, the one with the smallest writes probably sets it.
        reaching = defaultdict(list)
        for site in pe.sites:
            if site.traits.writes and site.calls:
                for peer in set(site.order):
                    reaching[peer].append(site)
        for peer, count in writes.items():
            if count > self.writers.get(peer, (0,))[0]:
                best = min(reaching[peer], key=lambda site: (site.bytes // site.calls, -site.calls), default=None)
                self.writers[peer] = (count, pe.pe, WaitSite(best.key, ()) if best else None)

    def merge(self, other: "WritersDigest") -> None:
        self.writes.update(other.writes)
        for peer, writer in other.writers.items():
            if writer[0] > self.writers.get(peer, (0,))[0]:
                self.writers[peer] = writer


def charge_signals(records: Records, charges: FoundWaits, digest: WritersDigest) -> None:
    calls = records["signal"]
    numbers = {place: number for number, place in enumerate(records.places)}
    pes, rows = np.unique(calls["pe"], return_inverse=True)
    causes = np.full((len(pes), 2), NONE, np.int64)
    for row, pe in enumerate(pes.tolist()):
        count, writer, place = digest.writers.get(pe, (0, NONE, None))
        # Among equal neighbours none is more likely than another.
        if 2 * count > digest.writes[pe]:
            causes[row] = writer, numbers.setdefault(place, len(numbers)) if place else NONE
    records.places = list(numbers)
    calls = calls.assign(awaited=calls["end"], cause_pe=causes[rows, 0], cause_site=causes[rows, 1])
    charges.charge("wait_for_signal", calls[[*CALL, *CAUSE]])
