"""`run.waits()`: matches the whole run once, and narrows the result to a selection."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from pcntr.analyses.waits import collectives, messages, neighbours, passive, senders
from pcntr.analyses.waits.charges import PART_OF, PATTERNS, FoundWaits
from pcntr.analyses.waits.records import NONE, Records, RecordsDigest, WaitSite
from pcntr.callsites.names import site_names
from pcntr.callsites.source import Source
from pcntr.engine.counters import Ints
from pcntr.engine.selection import Selection
from pcntr.format.schema import WAITS
from pcntr.units import format_pes, format_seconds

NOT_RECORDED = "the run was made without --waits"


@dataclass(frozen=True)
class Waits:
    """The result of `Run.waits`. Without `--waits` the tables are empty, the counts None, and `reason` says so."""

    instances: pd.DataFrame
    """Each wait: `pattern`, `pe`, `thread`, `start` and `seconds` on the run's time line, the `call` and `site` that
    waited, and `cause_pe`, `cause_call` and `cause_site`."""
    synchronizations: pd.DataFrame
    """Per `call` and `site` that closes exposure epochs: how many `epochs` over all PEs, the `pairs` that they
    synchronized, the `unneeded` ones, the `seconds` in the call over all PEs, and on how many `pes`."""
    reason: str | None = None
    records: int | None = None
    """How many wait records the whole run has."""
    unmatched: int | None = None
    """Calls of the whole run that could not be judged, because a counterpart's record is missing."""
    capped: tuple[int, ...] = ()
    """The PEs that stopped recording early."""
    clock_error: float | None = None
    """The most, in seconds, that two PEs' clocks still differ: 0 on one host, None if unknown."""
    notes: tuple[str, ...] = ()
    """Sentences on what is missing or uncertain."""
    usual_clock_error: float = 0.0
    """What `clock_error` is for half of the run."""

    @property
    def available(self) -> bool:
        """Whether the run has wait records."""
        return self.reason is None

    @cached_property
    def by_pe(self) -> pd.DataFrame:
        """Per `pattern` and `pe`: `seconds` and `count`, with the `call`, `site` and cause that have the most time."""
        keys = ["pattern", "pe"]
        parts = _totals(self.instances, [*keys, "call", "site", "cause_pe", "cause_call", "cause_site"])
        largest = parts.drop_duplicates(keys).drop(columns=["seconds", "count"])
        return _totals(self.instances, keys).merge(largest, on=keys)

    @cached_property
    def by_site(self) -> pd.DataFrame:
        """Per `pattern`, `call`, `site` and cause: `seconds` over all PEs, and `count`."""
        return _totals(self.instances, ["pattern", "call", "site", "cause_pe", "cause_call", "cause_site"])

    @property
    def seconds(self) -> float | None:
        """Over all PEs, without the patterns that are part of another."""
        whole = self.instances["seconds"][~self.instances["pattern"].isin(list(PART_OF))]
        return float(whole.sum()) if self.available else None

    @property
    def pairs(self) -> int | None:
        """How many times a fence or an exposure epoch synchronized a PE with another."""
        return int(self.synchronizations["pairs"].sum()) if self.available else None

    @property
    def unneeded(self) -> int | None:
        """How many of `pairs` had no transfer to complete."""
        return int(self.synchronizations["unneeded"].sum()) if self.available else None

    @property
    def unneeded_share(self) -> float | None:
        """`unneeded` as a share of `pairs`; None without any."""
        return (self.unneeded or 0) / self.pairs if self.pairs else None


def _totals(instances: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    groups = instances.groupby(keys, observed=True, dropna=False)["seconds"]
    totals = groups.agg(seconds="sum", count="size").reset_index()
    texts = dict.fromkeys(totals.select_dtypes("category").columns, "string")
    return totals.astype(texts).sort_values("seconds", ascending=False, kind="stable", ignore_index=True)


class _Matched:
    def __init__(self, whole: Source, digest: RecordsDigest) -> None:
        line = whole.overview.time_line
        end_ns = max((int(of["end"].max(initial=0)) for pe in digest.pes for of in pe.events.values()), default=0)
        self.clock_error, self.usual_clock_error = (line.error_ns(end_ns, pick) for pick in (np.max, np.median))
        self.unaligned = [pe for pe, number in line.clock_numbers.items() if not line.clocks[number].is_measured]
        records = Records(digest.pes, round(self.clock_error or 0))
        self.records = len(records)
        charges = FoundWaits(records.slack_ns)
        collectives.charge_collectives(records, charges)
        neighbours.charge_neighbours(records, charges)
        passive.charge_passive(records, charges)
        messages.charge_messages(records, charges)
        if len(records["signal"]):
            senders.charge_signals(records, charges, whole.digest(senders.WritersDigest))
        self.waits = pd.concat(charges.waits).sort_values("start", kind="stable", ignore_index=True)
        self.epochs = pd.concat(charges.epochs, ignore_index=True)
        self.unmatched = charges.unmatched
        self.places, self.pes = records.places, records.pes
        self.selected: dict[Selection, Waits] = {}

    def narrow(self, rows: pd.DataFrame, selection: Selection) -> pd.DataFrame:
        """A time range cuts the rows that reach across its ends."""
        if selection.pes is not None:
            rows = rows[rows["pe"].isin(selection.pes)]
        if selection.phase is not None or selection.site is not None:
            wanted = [
                number
                for number, place in enumerate(self.places)
                if selection.includes_phase(place.phase)
                and (selection.site is None or place.key in selection.site_keys)
            ]
            rows = rows[rows["site"].isin(wanted)]
        if selection.context is not None:
            windows = [
                (pe.pe, key) for pe in self.pes for key, name in pe.contexts.items() if name == selection.context
            ]
            rows = rows.merge(pd.DataFrame(windows, columns=["pe", "key"], dtype="int64"))
        if selection.has_time_range:
            rows = rows.assign(
                start=rows["start"].clip(lower=selection.start_ns), end=rows["end"].clip(upper=selection.end_ns)
            )
            rows = rows[rows["end"] > rows["start"]]
        return rows

    def notes(self) -> tuple[str, ...]:
        notes = []
        stops = {pe.pe: pe.stopped_ns for pe in self.pes if pe.stopped_ns is not None}
        if stops:
            first = format_seconds(min(stops.values()) / 1e9)
            notes.append(f"{format_pes(stops)} stopped recording early, the first at {first}; later waits are missing")
        if self.unmatched:
            notes.append(f"{self.unmatched:,} calls are left out, because the record of a counterpart is missing")
        if self.unaligned:
            notes.append(
                f"{format_pes(self.unaligned)} shared no timed call with the first host, so their clocks are not "
                "measured, and their waits are off by as much as those are"
            )
        return tuple(notes)


def waits(source: Source) -> Waits:
    whole = source.with_selection(Selection())
    first = whole.files(whole.present[0])
    if first.metadata.exists and not first.metadata.records_waits and not first.path(WAITS.suffix):
        return whole.derived(_unavailable)
    digest = whole.digest(RecordsDigest)
    if not digest.pes:
        return whole.derived(_unavailable)
    if not isinstance(digest.matched, _Matched):
        digest.matched = _Matched(whole, digest)
    matched = digest.matched
    if source.selection not in matched.selected:
        matched.selected[source.selection] = Waits(
            *_tables(
                source,
                matched.places,
                *(matched.narrow(rows, source.selection) for rows in (matched.waits, matched.epochs)),
            ),
            records=matched.records,
            unmatched=matched.unmatched,
            capped=tuple(pe.pe for pe in matched.pes if pe.stopped_ns is not None),
            clock_error=None if matched.clock_error is None else matched.clock_error / 1e9,
            notes=matched.notes(),
            usual_clock_error=(matched.usual_clock_error or 0) / 1e9,
        )
    return matched.selected[source.selection]


def _unavailable(source: Source) -> Waits:
    nothing = FoundWaits(0)
    return Waits(*_tables(source, [], nothing.waits[0], nothing.epochs[0]), reason=NOT_RECORDED)


def _tables(
    source: Source, places: list[WaitSite], waits: pd.DataFrame, epochs: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    names = site_names(source.with_selection(Selection()), {place.key for place in places})
    calls, sites = [place.key.call for place in places], [names[place.key] for place in places]
    cause = waits["cause_pe"].to_numpy()
    instances = pd.DataFrame(
        {
            "pattern": _labelled(waits["pattern"].to_numpy(), list(PATTERNS)),
            "pe": waits["pe"].to_numpy(),
            "thread": waits["thread"].to_numpy(),
            "start": waits["start"].to_numpy() / 1e9,
            "seconds": (waits["end"] - waits["start"]).to_numpy() / 1e9,
            "call": _labelled(waits["site"].to_numpy(), calls),
            "site": _labelled(waits["site"].to_numpy(), sites),
            "cause_pe": pd.arrays.IntegerArray(cause, cause == NONE),
            "cause_call": _labelled(waits["cause_site"].to_numpy(), calls),
            "cause_site": _labelled(waits["cause_site"].to_numpy(), sites),
        }
    )
    closings = epochs.assign(
        call=_labelled(epochs["site"].to_numpy(), calls),
        site=_labelled(epochs["site"].to_numpy(), sites),
        unneeded=(epochs["pairs"] - epochs["needed"]).clip(lower=0),
        seconds=(epochs["end"] - epochs["start"]) / 1e9,
    ).groupby(["call", "site"], observed=True, dropna=False)
    synchronizations = (
        closings.agg(
            epochs=("pe", "size"),
            pairs=("pairs", "sum"),
            unneeded=("unneeded", "sum"),
            seconds=("seconds", "sum"),
            pes=("pe", "nunique"),
        )
        .reset_index()
        .astype({"call": "string", "site": "string"})
    )
    return instances, synchronizations.sort_values("unneeded", ascending=False, kind="stable", ignore_index=True)


def _labelled(numbers: Ints, labels: list[str]) -> "pd.Categorical[str]":
    """Categories, since there can be millions of rows. NONE becomes NA."""
    codes, categories = pd.factorize(pd.Index(labels, dtype="string"))
    return pd.Categorical.from_codes(np.append(codes, NONE)[numbers], categories)
