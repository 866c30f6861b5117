"""Waits for the sender of a message, and for whoever sets a flag."""

from collections import Counter, defaultdict

import numpy as np
import pandas as pd

from pcntr import schema
from pcntr.analyses.digest import Digest
from pcntr.analyses.view import PEView
from pcntr.analyses.waits.charges import CALL, CAUSE, Charges, as_cause, latest
from pcntr.analyses.waits.records import NONE, Place, Records

_CHANNEL = ["key", "pe", "peer", "detail"]


def charge_late_senders(records: Records, charges: Charges) -> None:
    """Messages with one communicator, sender, receiver and tag arrive in order, at receives in the order of posting."""
    sends = records["send"].sort_values("start", kind="stable")
    sends = as_cause(sends, "start", "key", "detail").assign(
        pe=sends["peer"], peer=sends["pe"], turn=sends.groupby(_CHANNEL, sort=False).cumcount()
    )
    calls = pd.concat([records["receive"].assign(takes=1), records["probe"].assign(takes=0)], ignore_index=True)
    calls = calls.sort_values("sequence", kind="stable")
    calls["turn"] = calls.groupby(_CHANNEL, sort=False)["takes"].cumsum() - calls["takes"]
    pairs = calls.merge(sends, on=[*_CHANNEL, "turn"])
    charges.unmatched += len(calls) - len(pairs)
    charges.charge("late_sender", latest(charges.in_progress(pairs), ["pe", "thread", "start"], "awaited"))


class WritersDigest(Digest):
    """For each PE, the other PE that wrote to it most often, and the likely site."""

    in_first_pass = False

    def __init__(self) -> None:
        self.writers: dict[int, tuple[int, int, Place | None]] = {}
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
        # A flag is set last and with little, so of the sites that reach a peer, the one with the smallest writes.
        reaching = defaultdict(list)
        for site in pe.sites:
            if site.kind == "write" and site.calls:
                for peer in set(site.order):
                    reaching[peer].append(site)
        for peer, count in writes.items():
            if count > self.writers.get(peer, (0,))[0]:
                best = min(reaching[peer], key=lambda site: (site.bytes // site.calls, -site.calls), default=None)
                self.writers[peer] = (count, pe.pe, Place(best.key, best.kind, ()) if best else None)

    def merge(self, other: "WritersDigest") -> None:
        self.writes.update(other.writes)
        for peer, writer in other.writers.items():
            if writer[0] > self.writers.get(peer, (0,))[0]:
                self.writers[peer] = writer


def charge_signals(records: Records, charges: Charges, digest: WritersDigest) -> None:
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
