"""The close-ups of a run, and the typical one for each call site that matters."""

import statistics
from collections import Counter
from dataclasses import dataclass, replace

import pandas as pd

from pcntr.analyses.closeups.matching import Exchange, ExchangesDigest
from pcntr.callsites.names import site_names
from pcntr.callsites.source import Source
from pcntr.engine.frames import frame_of
from pcntr.engine.selection import CloseupChoice, Selection
from pcntr.engine.view import original
from pcntr.errors import SelectionError
from pcntr.format.sites import SiteKey

_BYTES_LIKE_AN_OPERATION = 10_000
"""On a fast network, so many bytes take as long as one operation. It only ranks the sites."""
_LEAST_WEIGHT = 0.01


@dataclass(frozen=True)
class Closeup:
    id: int
    exchange: Exchange

    @property
    def sites(self) -> frozenset[SiteKey]:
        return frozenset(self.exchange.operations)

    @property
    def start_ns(self) -> int:
        return min(share.start_ns for share in self.exchange.shares.values())

    @property
    def end_ns(self) -> int:
        return max(share.end_ns for share in self.exchange.shares.values())

    @property
    def seconds(self) -> float:
        """On the median PE, from its first transfer until its last one completed."""
        return statistics.median(share.busy_ns for share in self.exchange.shares.values()) / 1e9

    @property
    def stretch_seconds(self) -> float:
        return statistics.median(share.stretch_ns for share in self.exchange.shares.values()) / 1e9

    @property
    def quality(self) -> tuple[bool, int, bool]:
        return self.exchange.whole, len(self.exchange.shares), not self.exchange.warm_up


def _digest(source: Source) -> ExchangesDigest:
    return source.with_selection(Selection()).digest(ExchangesDigest)


def _numbered(source: Source) -> list[Closeup]:
    unnumbered = (Closeup(0, exchange) for exchange in _digest(source).exchanges.values())
    return [replace(one, id=at) for at, one in enumerate(sorted(unnumbered, key=lambda one: one.start_ns), 1)]


def _is_selected(one: Closeup, source: Source) -> bool:
    chosen, exchange = source.selection, one.exchange
    return (
        (chosen.closeup is None or chosen.closeup.id == one.id)
        and any(map(chosen.includes_phase, exchange.phases))
        and (chosen.context is None or chosen.context in exchange.contexts)
        and (chosen.site is None or any(original(key, source.copies) in one.sites for key in chosen.site_keys))
        and (chosen.pes is None or not exchange.shares.keys().isdisjoint(chosen.pes))
        and (chosen.start_ns or 0) < one.end_ns
        and (chosen.end_ns is None or one.start_ns < chosen.end_ns)
    )


def found(source: Source) -> list[Closeup]:
    """Those that the selection touches, in order of time. An id does not depend on the selection."""
    return [one for one in source.with_selection(Selection()).derived(_numbered) if _is_selected(one, source)]


def typical(source: Source) -> list[Closeup]:
    """One for each site that matters, unless an earlier one shows that site too; the busiest site's comes first."""
    digest, candidates = _digest(source), found(source)
    keys = {key for one in candidates for key in one.sites}
    weights = {key: digest.operations[key] + digest.bytes[key] / _BYTES_LIKE_AN_OPERATION for key in keys}
    chosen: list[Closeup] = []
    for key in sorted(keys, key=lambda key: (-weights[key], key)):
        if weights[key] < _LEAST_WEIGHT * sum(weights.values()) or any(key in one.sites for one in chosen):
            continue
        showing = [one for one in candidates if key in one.sites]
        quality = max(one.quality for one in showing)
        best = [one for one in showing if one.quality == quality]
        usual = Counter(one.sites for one in best).most_common(1)[0][0]
        by_length = sorted((one for one in best if one.sites == usual), key=lambda one: one.seconds)
        chosen.append(by_length[(len(by_length) - 1) // 2])
    return chosen


def closeups(source: Source) -> pd.DataFrame:
    chosen = source.derived(typical)
    like = {one.sites: one.id for one in chosen}
    listed = [*chosen, *(one for one in found(source) if one.id not in like.values())]
    names = site_names(source, {key for one in listed for key in one.sites})
    rows = [
        (
            *(one.id, one.start_ns / 1e9, one.seconds, len(one.exchange.shares), one.exchange.operations.total()),
            *(one.exchange.bytes, one.id in like.values(), like.get(one.sites), one.exchange.whole),
            *(one.exchange.warm_up, one.stretch_seconds),
        )
        for one in listed
    ]
    dtypes = {"id": "int64", "start": "float64", "seconds": "float64", "pes": "int64", "operations": "UInt64"}
    dtypes |= {"bytes": "UInt64", "typical": "bool", "like": "Int64", "whole": "bool", "warm_up": "bool"}
    frame = frame_of(rows, dtypes | {"stretch_seconds": "float64"})
    sites = [list(dict.fromkeys(names[key] for key in one.exchange.operations)) for one in listed]
    frame.insert(1, "sites", pd.Series(sites, dtype=object))
    every = list(range(source.pes))  # The lists share its numbers.
    missing = [[pe for pe in every if pe not in one.exchange.shares] for one in listed]
    return frame.assign(missing_pes=pd.Series(missing, dtype=object))


def narrow_to_closeup(source: Source, chosen: Selection, number: int) -> Selection:
    """`chosen`, kept to the time, the PEs and the samples of a close-up."""
    every = source.with_selection(Selection()).derived(_numbered)
    if not 1 <= number <= len(every):
        has = f"it has 1 to {len(every)}" if every else f"it has none, because {why_none(source)}"
        raise SelectionError(f"the run has no close-up {number}; {has}")
    one = every[number - 1]
    if not _is_selected(one, source.with_selection(chosen)):
        raise SelectionError(f"nothing is left of close-up {number}, because this run is already narrowed to {chosen}")
    shares = one.exchange.shares
    # A sample at the very start of a time range is outside it.
    choice = CloseupChoice(
        number,
        max(one.start_ns - 1, 0),
        one.end_ns,
        tuple(sorted(shares)),
        tuple(shares[pe].number for pe in sorted(shares)),
    )
    return replace(
        chosen,
        closeup=choice,
        start_ns=max(choice.start_ns, chosen.start_ns or 0),
        end_ns=min(choice.end_ns, chosen.end_ns or choice.end_ns),
        pes=tuple(sorted(shares.keys() & set(choice.pes if chosen.pes is None else chosen.pes))),
    )


def why_none(source: Source) -> str:
    """Why `found` is empty, to follow "because"."""
    if source.with_selection(Selection()).derived(_numbered):
        return f"none of the run's falls in {source.selection}"
    setting = source.files(source.present[0]).metadata.setting("PCNTR_CLOSEUPS") if source.present else None
    if setting is None:
        return "the pcntr that recorded it took none"
    if setting.lower() in ("0", "off", "no", "false"):
        return "it was recorded with PCNTR_CLOSEUPS=0"
    return "no one-sided exchange ended while a PE kept a time series"
