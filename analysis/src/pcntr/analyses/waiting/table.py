"""The one table of waiting. The account, the findings and all that shows them are views of it."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pcntr.analyses import totals
from pcntr.analyses.code.samples import Samples
from pcntr.analyses.damage import lacking
from pcntr.analyses.hangs.fate import fate_of
from pcntr.analyses.waiting import sampled
from pcntr.analyses.waiting.callers import by_line
from pcntr.analyses.waiting.columns import Texts, blocks_of, in_blocks
from pcntr.analyses.waiting.network import crossings, on_network
from pcntr.analyses.waiting.reasons import CODE, DOUBTS, LATE, NETWORK, NONE, OWN, REASONS, UNKNOWN
from pcntr.analyses.waiting.records import PLACE, seconds_at, with_records
from pcntr.analyses.waiting.roots import with_roots
from pcntr.analyses.waiting.timeline import Timeline
from pcntr.analyses.waits.result import waits
from pcntr.callsites.lines import Charges, Part
from pcntr.callsites.source import Source
from pcntr.callsites.usage import ROW_VALUES
from pcntr.engine.instants import selected
from pcntr.engine.selection import Selection
from pcntr.engine.workers import release_memory
from pcntr.format import schema

_TRAITS = ["meets", "polls", "flag", "ends", "needs_nobody"]
_SUMS = ["seconds", "wakeups", "calls", "bytes"]


class Waiting:
    """Get it with `source.on_all_pes().derived(Waiting)`, since the cause of a wait can be on any PE.

    `rows` splits the `seconds` of each `pe` in each `site` and `call` by `reason`: one of `WAITS`, `OWN`, `NETWORK`, or
    `UNKNOWN` with a `doubt`. A wait has the columns of `Account.waits`, and the `pattern` and `count` of its records.
    `variance` is that of the seconds as a count of samples. `roots.with_roots` adds where the time was first lost.
    All texts are categories.
    """

    def __init__(self, source: Source) -> None:
        self._source, self._whole = source, source.with_selection(Selection())
        self.timeline = self._whole.derived(Timeline)
        self.numbers = {site.key: number for number, site in enumerate(self.timeline.sites)}
        self.states = selected(_with_stall(self.timeline.states, source), self.timeline.phases, source.selection)
        """On all PEs and at all sites."""
        in_finalize = selected(self.timeline.finalize.waits, self.timeline.phases, source.selection).set_index("pe")
        self.finalize_seconds = (in_finalize["end"] - in_finalize["start"]) / 1e9
        spins = self.states[self.states["spins"]]
        self._spinning = spins.assign(seconds=(spins["end"] - spins["start"]) / 1e9)
        labels, parts = self._labels()
        recorded = waits(source).instances.filter(["pattern", "site", "call", "cause_site", "cause_call"])
        named = (*self._names, labels["line"], labels["call"], *(recorded[name].dropna().unique() for name in recorded))
        self._texts = Texts(name for column in named for name in column)
        self.lines = self._site_times(labels, parts, in_finalize["site"])
        """A row for each PE, return address and line that it is charged to."""
        pes = self._pe_times()
        rows, self.serving = self._rows(pes)
        """The polls of threads that do nothing else, beside a working one. `rows` and `pes` leave such threads out."""
        self.pes = self._with_library_time(pes, rows)
        """Each PE's `seconds`, `library_seconds` and `useful_seconds`, at all sites whichever are selected."""
        self.outside = (self.pes["seconds"] - self.pes["library_seconds"]).astype("float64").set_axis(self.pes["pe"])
        """By PE. Unlike the useful seconds, these include sleep."""
        hosts = self.timeline.hosts
        self.across = crossings(self.lines, self.states if hosts.are_several else self.states[:0], hosts)
        """The calls that need another host."""
        if len(self.across):
            rows = self._with_network(rows, on_network(rows, self.across, self.outside, len(source.hosts)))
        self.rows = with_roots(rows, self.outside)
        release_memory()

    def _rows(self, pes: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The table so far, and `serving`."""
        split = self._split(pes)
        is_aside = split["reason"] == CODE["aside"]
        aside = split[is_aside].rename(columns={"site": "number", "line": "site"})
        split = self._named(split[~is_aside & (split["reason"] != CODE[OWN]) & (split["seconds"] > 0)])
        times = in_blocks(self.lines, lambda lines: _line_times(lines, aside))
        judged = self._texts.complete(with_records(split, waits(self._source), times))
        rest = (times["seconds"] - seconds_at(judged, times, PLACE)).clip(lower=0)
        times = times.assign(seconds=rest, variance=(rest * times["seconds"] / times["wakeups"]).fillna(0))
        times = self._texts.complete(times[rest > 1e-12])
        return pd.concat([judged, times], ignore_index=True), aside[aside["polls"]]

    def names(self, numbers: Any, site: str, call: str) -> dict[str, np.ndarray]:
        """The columns `site` and `call` for these numbers of sites. NONE is an empty text."""
        return {
            name: texts[np.asarray(numbers, np.int64)] for name, texts in zip((site, call), self._names, strict=True)
        }

    @property
    def working_polls(self) -> set[tuple[str, str]]:
        """The site and call of each poll whose loop is no wait."""
        numbers = self.states["site"][self.states["works"] & ~self.states["serves"]].unique()
        return set(self.lines.loc[self.lines["site"].isin(numbers), ["line", "call"]].itertuples(index=False))

    @cached_property
    def _names(self) -> np.ndarray:
        places = self._whole.derived(Charges).main_places() if self.numbers else {}
        names = [(places[key].name if key in places else key.address, key.call) for key in self.numbers]
        return np.array([*names, ("", "")], object).T

    @property
    def _by_states(self) -> bool:
        """Sites have no time line of their own, so in a time range the states stand in for it."""
        return self._source.selection.has_time_range and len(self.timeline.states) > 0

    def _labels(self) -> tuple[pd.DataFrame, list[Part]]:
        """The parts of the selected lines, and a row that describes each."""
        source, numbers = self._source, dict(self.numbers)
        if self._by_states:
            source = source.with_selection(replace(source.selection, start_ns=None, end_ns=None))
        parts = [(line, part) for line in source.derived(Charges).lines(source.selection.sites) for part in line.parts]
        labels = pd.DataFrame(
            [
                (numbers.setdefault(part.key, len(numbers)), of.place.name, of.call, traits.meets and not traits.local,
                 traits.polls, traits.flag, traits.ends,
                 traits.local or (traits.transfers and of.is_to_self) or source.pes == 1)
                for of, part in parts
                for traits in [of.traits]
            ],
            columns=["site", "line", "call", *_TRAITS],
        ).astype({"site": "int64", "line": "object", "call": "object"} | dict.fromkeys(_TRAITS, "bool"))  # fmt: skip
        return labels, [part for _, part in parts]

    def _site_times(self, labels: pd.DataFrame, parts: list[Part], finalize_sites: "pd.Series[int]") -> pd.DataFrame:
        numbers = labels.groupby(["site", "line"]).ngroup()
        tables = [table for part in parts for table in part.tables]
        numbers = numbers.repeat([len(part.tables) for part in parts])
        labels = labels.drop_duplicates(["site", "line"]).sort_values(["site", "line"], ignore_index=True)
        labels = labels.astype({"site": "int32", "line": self._texts.dtype, "call": self._texts.dtype})
        seen = self._spinning
        if self._by_states:
            seen = self.states[self.states["inside"] != 0].drop_duplicates(["pe", "site", "deadline"])
            seen = seen.assign(seconds=seen["end"] - seen["start"])
        blocks = []
        for chosen in blocks_of(*(table[:, 0] for table in tables)):
            own = [table[mask] for table, mask in zip(tables, chosen, strict=True)]
            rows = pd.DataFrame(np.concatenate([np.empty((0, len(ROW_VALUES))), *own]), columns=ROW_VALUES)
            rows = rows.astype({"pe": "int32"}).assign(label=numbers.repeat(list(map(len, own))).array)
            rows = rows.groupby(["pe", "label"], as_index=False).sum().join(labels, on="label")
            blocks.append(self._with_seconds(rows, seen, finalize_sites).drop(columns=["label", "ns", "wall_ns"]))
        return pd.concat(blocks, ignore_index=True)

    def _with_seconds(self, rows: pd.DataFrame, seen: pd.DataFrame, finalize_sites: "pd.Series[int]") -> pd.DataFrame:
        at_site = rows.groupby(["pe", "site"])
        rows["portion"] = (rows["wall_ns"] / at_site["wall_ns"].transform("sum")).fillna(
            1 / at_site["pe"].transform("size")
        )
        if self._by_states:
            rows["wall_ns"] = rows["portion"] * seconds_at(seen, rows, ["pe", "site"])
        else:
            rows["wall_ns"] += rows["portion"] * seconds_at(seen, rows, ["pe", "site"]) * 1e9
        waits_there = rows["site"].to_numpy() == finalize_sites.reindex(rows["pe"]).to_numpy()
        exact = rows["portion"] * self.finalize_seconds.reindex(rows["pe"]).to_numpy()
        return rows.assign(seconds=(rows["wall_ns"] / 1e9).mask(rows["ends"], 0.0).mask(waits_there, exact))

    def _pe_times(self) -> pd.DataFrame:
        pes = totals.times(self._source.with_selection(replace(self._source.selection.at_any_site(), pes=None)))
        is_timed = self._source.derived(Charges).digest.wakeups > 0
        pes["library_seconds"] = pes["library_seconds"].clip(upper=pes["seconds"]).where(pd.Series(is_timed, pes.index))
        for name in ("seconds", "library_seconds"):
            pes[name] += self.finalize_seconds.reindex(pes["pe"], fill_value=0.0).to_numpy()
        pes["library_seconds"] += (
            self._spinning.groupby("pe")["seconds"].sum().reindex(pes["pe"], fill_value=0).to_numpy()
        )
        return pes

    def _with_library_time(self, pes: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
        """The sampled time has any thread in the library, and can fall short of the recorded waits."""
        in_rows = rows.groupby("pe")["seconds"].sum().reindex(pes["pe"], fill_value=0.0).to_numpy()
        recorded = rows.loc[rows["method"] == "records", ["pe", "seconds"]].groupby("pe")["seconds"].sum()
        recorded = recorded.reindex(pes["pe"], fill_value=0.0)
        library = pes["library_seconds"].mask(
            pes["pe"].isin(self.serving["pe"]), np.minimum(pes["library_seconds"], in_rows)
        )
        library = library.clip(recorded.to_numpy()).clip(upper=pes["seconds"])
        asleep = self._source.derived(Samples).sleeping_part().reindex(pes["pe"]).fillna(0).to_numpy()
        return pes.assign(library_seconds=library, useful_seconds=(pes["seconds"] - library) * (1 - asleep))

    def _split(self, pes: pd.DataFrame) -> pd.DataFrame:
        seconds, last_pe = pes.set_index("pe")["seconds"].astype("float64"), self.timeline.finalize.last_pe
        seen = sampled.seen_parts(self.states, self.timeline.states)
        split = in_blocks(self.lines, lambda lines: sampled.shares(_at_sites(lines, seconds), seen, last_pe))
        split = sampled.without_disturbance(split)
        needs_them = self._source.overview.time_line.is_older or not self.timeline.sees_all
        if needs_them and not self._source.selection.has_time_range and not lacking(self._source, schema.SITES_SUFFIX):
            split = sampled.by_site_times(split, seconds)
        variance = np.maximum(split["error"] ** 2, split["seconds"] * split["whole"] / split["wakeups"])
        split = split.drop(columns=["whole", "wakeups", "calls"]).assign(variance=variance)
        return by_line(self._source, split, self.lines, self.states, self.numbers)

    def _named(self, rows: pd.DataFrame) -> pd.DataFrame:
        pick, (sites, calls), inside = self._texts.pick, self._names, rows["cause_inside"] == 1
        reasons, following = [*REASONS, ""], rows["cause_next"].mask(inside, NONE)
        named = rows.assign(
            site=rows["line"],
            reason=pick((UNKNOWN if name in DOUBTS else name for name in reasons), rows["reason"]),
            doubt=pick((name if name in DOUBTS else "" for name in reasons), rows["reason"]),
            own_reason=pick(reasons, rows["own_reason"]),
            cause_inside=inside,
            cause_site=pick(sites, rows["cause_site"]),
            cause_call=pick(calls, rows["cause_site"]),
            cause_next_site=pick(sites, following),
            cause_next_call=pick(calls, following),
        )
        return self._texts.complete(named)

    def _with_network(self, rows: pd.DataFrame, part: np.ndarray) -> pd.DataFrame:
        """A wait keeps its error, since what is taken out of it is no better known."""
        moved = rows[[*PLACE, "meets"]].assign(seconds=rows["seconds"] * part, variance=rows["variance"] * part)
        rows = rows.assign(**{name: rows[name] - moved[name] for name in ("seconds", "variance")})
        moved = moved[part > 0].groupby([*PLACE, "meets"], as_index=False, observed=True).sum().assign(reason=NETWORK)
        return pd.concat([rows[rows["seconds"] > 1e-12], self._texts.complete(moved)], ignore_index=True)


def _at_sites(lines: pd.DataFrame, seconds: "pd.Series[float]") -> pd.DataFrame:
    """A row for each PE and return address. `seconds` are the PEs'."""
    sums = dict.fromkeys(_SUMS, "sum") | dict.fromkeys(_TRAITS, "all")
    times = lines.groupby(["pe", "site"], as_index=False).agg(sums)
    run_share = (times["seconds"] / seconds.reindex(times["pe"]).to_numpy()).fillna(0)
    return times.assign(run_share=run_share, wakeups=times["wakeups"].mask(times["ends"], np.inf))


def _line_times(lines: pd.DataFrame, aside: pd.DataFrame) -> pd.DataFrame:
    """A row for each PE and line, without the time of the threads that are `aside`."""
    times = lines.drop(columns="site").rename(columns={"line": "site"})
    if len(aside):
        of_line = times["seconds"] / times.groupby(PLACE, observed=True)["seconds"].transform("sum")
        times["seconds"] -= seconds_at(aside, times, PLACE) * of_line.fillna(0)
    return times.groupby([*PLACE, "meets", "polls"], as_index=False, observed=True)[["seconds", "wakeups"]].sum()


def _with_stall(states: pd.DataFrame, source: Source) -> pd.DataFrame:
    """A call that hangs is waiting, also where the counts say that it has all it needs."""
    fate = fate_of(source)
    if not fate:
        return states
    since = pd.Series(fate.waiting_since, dtype="float64").reindex(states["pe"]).to_numpy()
    hangs = (states["inside"] != 0) & (states["end"] > since) & (states["own_reason"] == NONE)
    return states.assign(**{name: states[name].mask(hangs, CODE[LATE]) for name in ("reason", "own_reason")})
