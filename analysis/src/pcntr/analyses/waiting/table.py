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
from pcntr.analyses.waiting.network import crossings, on_network
from pcntr.analyses.waiting.reasons import CODE, DOUBTS, LATE, NETWORK, NONE, OWN, REASONS, UNKNOWN
from pcntr.analyses.waiting.records import PLACE, seconds_at, with_records
from pcntr.analyses.waiting.roots import with_roots
from pcntr.analyses.waiting.timeline import Timeline
from pcntr.analyses.waits.result import waits
from pcntr.callsites.lines import Charges
from pcntr.callsites.source import Source
from pcntr.callsites.usage import ROW_VALUES
from pcntr.engine.instants import selected
from pcntr.engine.selection import Selection
from pcntr.format import schema

_TRAITS = ["meets", "polls", "flag", "ends", "needs_nobody"]
_EMPTY: dict[str, Any] = {
    **{"pe": NONE, "site": "", "call": "", "meets": False, "reason": OWN, "own_reason": "", "doubt": "", "method": ""},
    **{"direct": False, "cause_pe": NONE, "cause_inside": False, "pattern": "", "count": 0, "snapshots": 0},
    **dict.fromkeys(("cause_site", "cause_call", "cause_next_site", "cause_next_call"), ""),
    **dict.fromkeys(("seconds", "error", "variance"), 0.0),
}


class Waiting:
    """Get it with `source.on_all_pes().derived(Waiting)`, since the cause of a wait can be on any PE.

    `rows` splits the `seconds` of each `pe` in each `site` and `call` by `reason`: one of `WAITS`, `OWN`, `NETWORK`, or
    `UNKNOWN` with a `doubt`. A wait has the columns of `Account.waits`, and the `pattern` and `count` of its records.
    `variance` is that of the seconds as a count of samples. `roots.with_roots` adds where the time was first lost.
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
        self.lines = self._site_times(in_finalize["site"])
        """A row for each PE, return address and line that it is charged to."""
        pes = self._pe_times()
        split = self._split(pes)
        is_aside = split["reason"] == CODE["aside"]
        self.serving = split[is_aside & split["polls"]].rename(columns={"site": "number", "line": "site"})
        """The polls of threads that do nothing else, beside a working one. `rows` and `pes` leave such threads out."""
        times = self.lines.drop(columns="site").rename(columns={"line": "site"})
        times["seconds"] -= seconds_at(split[is_aside].assign(site=split["line"]), times, PLACE) * times["of_line"]
        times = times.groupby([*PLACE, "meets", "polls"], as_index=False)[["seconds", "wakeups"]].sum()
        judged = self._named(split[~is_aside & (split["reason"] != CODE[OWN]) & (split["seconds"] > 0)])
        judged = _complete(with_records(_complete(judged), waits(source), times))
        rest = (times["seconds"] - seconds_at(judged, times, PLACE)).clip(lower=0)
        own = times.assign(seconds=rest, variance=(rest * times["seconds"] / times["wakeups"]).fillna(0))
        rows = _complete(pd.concat([part for part in (judged, own[rest > 1e-12]) if len(part)] or [judged]))
        self.pes = self._with_library_time(pes, rows)
        """Each PE's `seconds`, `library_seconds` and `useful_seconds`, at all sites whichever are selected."""
        self.outside = (self.pes["seconds"] - self.pes["library_seconds"]).astype("float64").set_axis(self.pes["pe"])
        """By PE. Unlike the useful seconds, these include sleep."""
        hosts = self.timeline.hosts
        self.across = crossings(self.lines, self.states if hosts.are_several else self.states[:0], hosts)
        """The calls that need another host."""
        if len(self.across):
            rows = _with_network(rows, on_network(rows, self.across, self.outside, len(source.hosts)))
        self.rows = with_roots(rows, self.outside)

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

    def _site_times(self, finalize_sites: "pd.Series[int]") -> pd.DataFrame:
        source, numbers = self._source, dict(self.numbers)
        # Sites have no time line of their own, so in a time range the states stand in for it.
        by_states = source.selection.has_time_range and len(self.timeline.states)
        source = source.with_selection(replace(source.selection, start_ns=None, end_ns=None)) if by_states else source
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
        values = np.concatenate([np.empty((0, len(ROW_VALUES))), *(part.rows for _, part in parts)])
        rows = pd.DataFrame(values, columns=ROW_VALUES).astype({"pe": "int64"})
        rows["label"] = labels.groupby(["site", "line"]).ngroup().repeat([len(part.rows) for _, part in parts]).array
        labels = labels.drop_duplicates(["site", "line"]).sort_values(["site", "line"], ignore_index=True)
        rows = rows.groupby(["pe", "label"], as_index=False).sum().join(labels, on="label")
        at_site = rows.groupby(["pe", "site"])
        rows["portion"] = (rows["wall_ns"] / at_site["wall_ns"].transform("sum")).fillna(
            1 / at_site["pe"].transform("size")
        )
        if by_states:
            inside = self.states[self.states["inside"] != 0].drop_duplicates(["pe", "site", "deadline"])
            inside = inside.assign(seconds=inside["end"] - inside["start"])
            rows["wall_ns"] = rows["portion"] * seconds_at(inside, rows, ["pe", "site"])
        else:
            rows["wall_ns"] += rows["portion"] * seconds_at(self._spinning, rows, ["pe", "site"]) * 1e9
        waits_there = rows["site"].to_numpy() == finalize_sites.reindex(rows["pe"]).to_numpy()
        exact = rows["portion"] * self.finalize_seconds.reindex(rows["pe"]).to_numpy()
        rows["seconds"] = (rows["wall_ns"] / 1e9).mask(rows["ends"], 0.0).mask(waits_there, exact)
        of_line = rows["seconds"] / rows.groupby(["pe", "line", "call"])["seconds"].transform("sum")
        return rows.assign(of_line=of_line.fillna(0))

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
        recorded = rows[rows["method"] == "records"].groupby("pe")["seconds"].sum().reindex(pes["pe"], fill_value=0.0)
        library = pes["library_seconds"].mask(
            pes["pe"].isin(self.serving["pe"]), np.minimum(pes["library_seconds"], in_rows)
        )
        library = library.clip(recorded.to_numpy()).clip(upper=pes["seconds"])
        asleep = self._source.derived(Samples).sleeping_part().reindex(pes["pe"]).fillna(0).to_numpy()
        return pes.assign(library_seconds=library, useful_seconds=(pes["seconds"] - library) * (1 - asleep))

    def _split(self, pes: pd.DataFrame) -> pd.DataFrame:
        sums = dict.fromkeys(("seconds", "wakeups", "calls", "bytes"), "sum") | dict.fromkeys(_TRAITS, "all")
        times = self.lines.groupby(["pe", "site"], as_index=False).agg(sums)
        whole = pes.set_index("pe")["seconds"].astype("float64").reindex(times["pe"]).to_numpy()
        times = times.assign(
            run_share=(times["seconds"] / whole).fillna(0), elsewhere=(whole - times["seconds"]).clip(0)
        )
        times["wakeups"] = times["wakeups"].mask(times["ends"], np.inf)
        split = sampled.shares(times, self.states, self.timeline.states, self.timeline.finalize.last_pe)
        needs_them = self._source.overview.time_line.is_older or not self.timeline.sees_all
        if needs_them and not self._source.selection.has_time_range and not lacking(self._source, schema.SITES_SUFFIX):
            split = sampled.by_site_times(split, float(pes["seconds"].sum()))
        whole_site = times.set_index(["pe", "site"])["seconds"].reindex(pd.MultiIndex.from_frame(split[["pe", "site"]]))
        split["variance"] = np.maximum(split["error"] ** 2, split["seconds"] * whole_site.to_numpy() / split["wakeups"])
        return by_line(self._source, split, self.lines, self.states, self.numbers)

    def _named(self, rows: pd.DataFrame) -> pd.DataFrame:
        reason, own_reason = (
            np.array([*REASONS, ""], object)[rows[name].astype("int64")] for name in ("reason", "own_reason")
        )
        is_unknown, inside = np.isin(reason, list(DOUBTS)), rows["cause_inside"] == 1
        return rows.assign(
            site=rows["line"],
            reason=np.where(is_unknown, UNKNOWN, reason),
            doubt=np.where(is_unknown, reason, ""),
            own_reason=own_reason,
            cause_inside=inside,
            **self.names(rows["cause_site"], "cause_site", "cause_call"),
            **self.names(rows["cause_next"].mask(inside, NONE), "cause_next_site", "cause_next_call"),
        )


def _with_stall(states: pd.DataFrame, source: Source) -> pd.DataFrame:
    """A call that hangs is waiting, also where the counts say that it has all it needs."""
    fate = fate_of(source)
    if not fate:
        return states
    since = pd.Series(fate.waiting_since, dtype="float64").reindex(states["pe"]).to_numpy()
    hangs = (states["inside"] != 0) & (states["end"] > since) & (states["own_reason"] == NONE)
    return states.assign(**{name: states[name].mask(hangs, CODE[LATE]) for name in ("reason", "own_reason")})


def _with_network(rows: pd.DataFrame, part: np.ndarray) -> pd.DataFrame:
    """A wait keeps its error, since what is taken out of it is no better known."""
    moved = rows[[*PLACE, "meets"]].assign(seconds=rows["seconds"] * part, variance=rows["variance"] * part)
    rows = rows.assign(**{name: rows[name] - moved[name] for name in ("seconds", "variance")})
    moved = moved[part > 0].groupby([*PLACE, "meets"], as_index=False).sum().assign(reason=NETWORK)
    return pd.concat([rows[rows["seconds"] > 1e-12], _complete(moved)], ignore_index=True)


def _complete(rows: pd.DataFrame) -> pd.DataFrame:
    """With exactly the table's columns, and no NA."""
    filled = {
        name: np.where(rows[name].notna(), rows[name], empty) if name in rows else [empty] * len(rows)
        for name, empty in _EMPTY.items()
    }
    return pd.DataFrame(filled).astype(
        {name: object if isinstance(of, str) else type(of) for name, of in _EMPTY.items()}
    )
