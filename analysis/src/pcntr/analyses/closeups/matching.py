"""Joins the PEs' close-ups of one exchange: they end at the same call of the same site."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pcntr.engine.counters import Ints, differences, firsts_of
from pcntr.engine.digest import Digest
from pcntr.engine.selection import Selection
from pcntr.engine.view import PEView, original, selected_samples
from pcntr.errors import RunError
from pcntr.format import schema
from pcntr.format.closeups import closeup_samples
from pcntr.format.sites import Site, SiteKey
from pcntr.format.table import Table


class Share(NamedTuple):
    """One PE's part in an exchange. Times are on the run's time line."""

    number: int
    start_ns: int
    busy_ns: int
    """From its first transfer to the last change at the call layer."""
    end_ns: int
    stretch_ns: int


@dataclass
class Exchange:
    shares: dict[int, Share] = field(default_factory=dict)
    operations: Counter[SiteKey] = field(default_factory=Counter)
    during_reads: Counter[SiteKey] = field(default_factory=Counter)
    """The writes that were issued while a read was pending."""
    bytes: int = 0
    phases: set[tuple[str, ...]] = field(default_factory=set)
    contexts: set[str] = field(default_factory=set)
    whole: bool = True
    warm_up: bool = False

    def merge(self, other: "Exchange") -> None:
        self.shares |= other.shares
        self.operations.update(other.operations)
        self.during_reads.update(other.during_reads)
        self.bytes += other.bytes
        self.phases |= other.phases
        self.contexts |= other.contexts
        self.whole &= other.whole
        self.warm_up |= other.warm_up


class ExchangesDigest(Digest):
    """Empty for a part of the run: close-ups are numbered, and chosen, from the whole."""

    def __init__(self) -> None:
        self.exchanges: dict[tuple[SiteKey, str, int, int], Exchange] = defaultdict(Exchange)
        self.operations: Counter[SiteKey] = Counter()
        self.bytes: Counter[SiteKey] = Counter()
        """Those two are what each site moved in the whole run."""

    def add(self, pe: PEView) -> None:
        if pe.selection != Selection():
            return
        try:
            if not pe.files.table(schema.EXCHANGES).rows or not pe.files.table(schema.CLOSEUPS).rows:
                return
        except RunError:  # `Run.damage` reports it.
            return
        sites = {site.id: site for site in pe.files.sites.sites if site.id is not None}
        for site in sites.values():
            if site.traits.transfers:
                self.operations[original(site.key, pe.copies)] += site.calls
                self.bytes[original(site.key, pe.copies)] += site.bytes
        repeats: Counter[tuple[SiteKey, str, int]] = Counter()
        for site, call, exchange in _exchanges(pe, sites):
            key = (site.key, pe.metadata.phase_name(site.phase), call)
            repeats[key] += 1  # Several threads can each make that call.
            self.exchanges[(*key, repeats[key])].merge(exchange)

    def merge(self, other: "ExchangesDigest") -> None:
        for key, exchange in other.exchanges.items():
            self.exchanges[key].merge(exchange)
        self.operations.update(other.operations)
        self.bytes.update(other.bytes)


def _exchanges(pe: PEView, sites: dict[int, Site]) -> Iterator[tuple[Site, int, Exchange]]:
    """Each with the site and the call that identify it. A killed PE may have written too little to know some."""
    listed = pe.files.table(schema.EXCHANGES)
    first_transfer = min((number for number, site in sites.items() if site.traits.transfers), default=None)
    for at in range(listed.rows):
        row = {name: int(listed.signed(name)[at]) for name in schema.EXCHANGES.columns}
        opening, closing = sites.get(row["opening_site"]), sites.get(row["closing_site"])
        samples = closeup_samples(pe.files, row["closeup"])
        exchange, last_ns = _contents(pe, samples, sites)
        if opening is None or not exchange.operations or not 0 <= row["end_ns"] <= schema.MAX_TIME_NS:
            continue
        from_its_start = not opening.traits.transfers or (opening.id == first_transfer and row["opening_call"] == 1)
        exchange.whole = closing is not None and from_its_start
        exchange.warm_up = row["new_sites"] > 0
        start, end = row["time_ns"], max(row["end_ns"], last_ns)
        placed = pe.files.on_time_line
        share = Share(row["closeup"], placed(start), max(last_ns - start, 0), placed(end), max(row["stretch_ns"], 0))
        exchange.shares[pe.pe] = share
        yield (closing, row["closing_call"], exchange) if closing else (opening, row["opening_call"], exchange)


def _contents(pe: PEView, samples: Table, sites: dict[int, Site]) -> tuple[Exchange, int]:
    exchange = Exchange()
    rows = selected_samples(samples, "call", Selection())
    if not len(rows):
        return exchange, 0
    contexts = samples.codes["context"][rows]
    exchange.contexts = {samples.labels["context"][code] for code in np.unique(samples.codes["context"]).tolist()}
    counts = ("issued_write", "issued_read", "completed_read", "bytes_written", "bytes_read")
    writes, reads, completed, *sizes = _steps(np.array([samples.signed(name)[rows] for name in counts]), contexts)
    reads_pending = np.cumsum(reads - completed) - (reads - completed) > 0
    exchange.bytes = max(int(np.sum(sizes)), 0)
    ids = samples.signed("site")[rows]
    for number in np.unique(ids[writes + reads > 0]).tolist():
        if (site := sites.get(number)) and site.traits.transfers:
            key, own = original(site.key, pe.copies), ids == number
            exchange.operations[key] += int((writes + reads)[own].sum())
            exchange.during_reads[key] += int(writes[own & reads_pending].sum())
            exchange.phases.add(pe.metadata.phase_paths.get(site.phase, ()))
    return exchange, int(samples.signed("time_ns")[rows].max())


def _steps(values: Ints, contexts: np.ndarray) -> Ints:
    """For each counter, how much each row exceeds the one before it of the same context."""
    order = np.argsort(contexts, kind="stable")
    steps = np.empty_like(values)
    steps[:, order] = differences(values[:, order], np.flatnonzero(firsts_of(contexts[order])))
    return steps
