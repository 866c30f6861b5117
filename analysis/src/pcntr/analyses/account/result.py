"""The tables that `Run.account` and `Run.states` return."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pcntr.analyses import sites as site_table
from pcntr.analyses import totals
from pcntr.analyses.account import shares
from pcntr.analyses.account.links import REASONS, speakers_of
from pcntr.analyses.account.snapshots import NONE
from pcntr.analyses.account.waiting import Timeline
from pcntr.analyses.damage import lacking
from pcntr.analyses.edges import edges
from pcntr.callsites.lines import Charges
from pcntr.callsites.source import Source
from pcntr.callsites.usage import ROW_VALUES
from pcntr.engine.frames import share
from pcntr.engine.selection import Selection
from pcntr.format import schema
from pcntr.units import format_pes

_FEW_WAKEUPS = 100
_NOTABLE_SHARE = 0.1


class Efficiency(NamedTuple):
    """As the POP centre of excellence defines them, with time outside the library as useful time."""

    parallel: float
    load_balance: float
    communication: float


@dataclass(frozen=True)
class Account:
    """The result of `Run.account`. Seconds are those of the average PE, except in a frame with a `pe` column."""

    seconds: float
    library_share: float | None
    waiting_share: float | None
    init_seconds: float | None
    finalize_seconds: float | None
    """These two stand beside `seconds`, and are those of the PE that took longest."""
    efficiency: Efficiency | None
    method: str | None
    """How most of the waiting was found: by `snapshots`, or by comparing `site times` across PEs."""
    notes: list[str]
    sites: pd.DataFrame
    """Each `site` and `call` by falling `seconds`, with its `waiting_seconds`, their standard `waiting_error`, and the
    PEs that it `waits_for`."""
    waits: pd.DataFrame
    """The `seconds` that each `pe` waited at each `site`, by `reason` and by the PE and place of the cause."""
    stretches: pd.DataFrame
    """The `seconds` that each `pe` spent outside the library, by the calls before and after."""
    pes: pd.DataFrame
    """Each `pe`'s `seconds`, and the `library_seconds`, `useful_seconds` and `waiting_seconds` among them; its
    `host`, `cpus`, `no_cpu_seconds`, `init_seconds` and `finalize_seconds`."""


class _Sampled:
    """The whole run's states, and those of them that a selection keeps."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.whole = source.with_selection(Selection())
        self.timeline = self.whole.derived(Timeline)
        self.numbers = {site.key: number for number, site in enumerate(self.timeline.sites)}

    @cached_property
    def states(self) -> pd.DataFrame:
        """On all PEs and at all sites."""
        states, selection = self.timeline.states, self.source.selection
        states = _where(
            states, np.array([*map(selection.includes_phase, self.timeline.phases), False])[states["phase"]]
        )
        limits = {name: states[name].clip(selection.start_ns, selection.end_ns) for name in ("start", "end")}
        return _where(states.assign(**limits), limits["start"] < limits["end"])

    def selected(self, frame: pd.DataFrame) -> pd.DataFrame:
        return _where(frame, frame["pe"].isin(self.source.present))

    def named(self, numbers: "pd.Series[int]", site: str, call: str) -> dict[str, Any]:
        """The columns `site` and `call` for these numbers of sites."""
        calls = [of.key.call for of in self.timeline.sites]
        return {site: _look_up(self._place_names, numbers), call: _look_up(calls, numbers)}

    @cached_property
    def _place_names(self) -> list[str]:
        places = self.whole.derived(Charges).main_places() if self.numbers else {}
        return [places[key].name if key in places else key.address for key in self.numbers]

    def site_times(self) -> pd.DataFrame:
        """A row for each PE, return address and line that it is charged to. Rows of one PE and address are one call."""
        source = self.source.on_all_pes()
        charges = source.derived(Charges)
        numbers = dict(self.numbers)
        parts = [(line, part) for line in charges.lines(source.selection.sites) for part in line.parts]
        labels = pd.DataFrame(
            [(numbers.setdefault(part.key, len(numbers)), of.place.name, of.call, of.kind) for of, part in parts],
            columns=["site", "line", "call", "kind"],
        ).astype({"site": "int64"})
        values = np.concatenate([np.empty((0, len(ROW_VALUES))), *(part.rows for _, part in parts)])
        rows = pd.DataFrame(values, columns=ROW_VALUES)[["pe", "wall_ns", "wakeups"]].astype({"pe": "int64"})
        rows["label"] = labels.groupby(["site", "line"]).ngroup().repeat([len(part.rows) for _, part in parts]).array
        labels = labels.drop_duplicates(["site", "line"]).sort_values(["site", "line"], ignore_index=True)
        rows = rows.groupby(["pe", "label"], as_index=False).sum().join(labels, on="label")
        rows["portion"] = (rows["wall_ns"] / rows.groupby(["pe", "site"])["wall_ns"].transform("sum")).fillna(0)
        if source.selection.has_time_range and len(self.timeline.states):
            rows["wall_ns"] = self._time_in_range(rows)
        return rows.assign(seconds=rows["wall_ns"] / 1e9)

    def _time_in_range(self, rows: pd.DataFrame) -> "pd.Series[float]":
        """Sites have no time line of their own, so in a time range the states stand in for it."""
        inside = self.states[self.states["inside"] != 0]
        by_thread = (inside["end"] - inside["start"]).groupby([inside["pe"], inside["site"], inside["thread"]]).sum()
        ns = by_thread.groupby(["pe", "site"]).mean().reindex(pd.MultiIndex.from_frame(rows[["pe", "site"]]))
        return rows["portion"] * ns.fillna(0).to_numpy()


def _where(frame: pd.DataFrame, keep: Any) -> pd.DataFrame:
    """Spares the copy of a large frame that loses no row."""
    return frame if keep.all() else frame[keep]


def _look_up(names: Any, numbers: "pd.Series[int]") -> Any:
    return pd.array(np.array([*names, None], object), dtype="string").take(numbers.to_numpy(np.int64))


def _pe_or_na(pes: "pd.Series[int]") -> Any:
    return pes.astype("Int64").mask(pes == NONE)


def _judge(sampled: _Sampled, lines: pd.DataFrame, pes: pd.DataFrame) -> pd.DataFrame:
    """The time of every PE and line whose waiting is known, split by cause."""
    times = lines.groupby(["pe", "site", "kind"], as_index=False)[["seconds", "wakeups"]].sum()
    by_pe = pes.set_index("pe").astype("float64")
    times["run_share"] = (times["seconds"] / by_pe["seconds"].reindex(times["pe"]).to_numpy()).fillna(0)
    timeline = sampled.timeline
    columns = ["pe", "site", *shares.WAIT_KEYS, "seconds", "error", "snapshots"]
    parts = [pd.DataFrame(np.empty((0, len(columns)), np.int64), columns=columns)]
    if timeline.states["inside"].any():
        parts = [shares.by_snapshots(times, sampled.states, timeline.states, timeline.has_one_clock)[columns]]
    unseen = times[~times["site"].isin(parts[0]["site"]) & times["kind"].isin(shares.KINDS_THAT_SYNCHRONIZE)]
    if unseen["wakeups"].any() and not sampled.source.selection.has_time_range:
        parts.append(shares.by_site_times(unseen, by_pe["useful"])[columns])
    judged = pd.concat(parts).merge(lines[["pe", "site", "line", "call", "portion"]])
    waits = judged["portion"] * (judged["reason"] != NONE)
    return judged.assign(seconds=judged["seconds"] * waits, error=judged["error"] * waits)


def _waits(sampled: _Sampled, judged: pd.DataFrame) -> pd.DataFrame:
    rows = judged[judged["seconds"] > 0].reset_index(drop=True)
    inside = rows["cause_inside"] == 1
    frame = pd.DataFrame(
        {
            "pe": rows["pe"],
            "site": rows["line"].astype("string"),
            "call": rows["call"].astype("string"),
            **{name: _look_up(REASONS, rows[name]) for name in ("reason", "own_reason")},
            "direct": rows["direct"].astype(bool),
            "cause_pe": _pe_or_na(rows["cause_pe"]),
            "cause_inside": inside,
            **sampled.named(rows["cause_site"], "cause_site", "cause_call"),
            **sampled.named(rows["cause_next"].mask(inside, NONE), "cause_next_site", "cause_next_call"),
        }
    )
    values = {"seconds": rows["seconds"], "error": rows["error"] ** 2, "snapshots": rows["snapshots"]}
    frame = frame.assign(**values).groupby(list(frame.columns), as_index=False, dropna=False).sum()
    return frame.assign(error=np.sqrt(frame["error"])).sort_values("seconds", ascending=False, ignore_index=True)


def _sites(source: Source, lines: pd.DataFrame, judged: pd.DataFrame, pes: pd.DataFrame) -> pd.DataFrame:
    count, keys = max(len(pes), 1), ["line", "call"]
    frame = site_table.sites(source)
    where = pd.MultiIndex.from_frame(frame[["site", "call"]].astype(object))

    def per_line(values: "pd.Series[float]", rows: pd.DataFrame) -> Any:
        return pd.array(values.groupby([rows[key] for key in keys]).sum().reindex(where).to_numpy(), dtype="Float64")

    seconds = pd.Series(per_line(lines["seconds"], lines) / count).mask(frame["seconds"].isna())
    named = judged[(judged["seconds"] > 0) & (judged["cause_pe"] != NONE)]
    causes = (
        named.groupby([*keys, "cause_pe"], as_index=False)[["seconds"]].sum().sort_values("seconds", ascending=False)
    )
    causes = causes[causes["seconds"] >= _NOTABLE_SHARE * causes.groupby(keys)["seconds"].transform("max")]
    waits_for = causes.groupby(keys)["cause_pe"].agg(list).to_dict()
    frame = frame[["site", "call", "kind", "function"]].assign(
        seconds=seconds,
        share=seconds * count / (float(pes["seconds"].sum()) or np.nan),
        waiting_seconds=pd.Series(per_line(judged["seconds"], judged) / count).mask(seconds.eq(0).fillna(False), 0.0),
        waiting_error=per_line(judged["error"] ** 2, judged) ** 0.5 / count,
        calls=frame["calls"],
        bytes=frame["bytes"],
        wakeups=per_line(lines["wakeups"], lines),
        waits_for=pd.Series([waits_for.get(line, []) for line in where], dtype=object),
    )
    return frame.sort_values("seconds", ascending=False, kind="stable", ignore_index=True)


def _stretches(sampled: _Sampled, pes: pd.DataFrame) -> pd.DataFrame:
    """The PE's useful time, shared out as its states outside the library were."""
    speakers = speakers_of(sampled.selected(sampled.states))
    rows = speakers.loc[speakers["inside"] == 0, ["pe", "start", "end", "site", "next"]].reset_index(drop=True)
    weights = rows["end"] - rows["start"]
    useful = pes.set_index("pe")["useful"].astype("float64").reindex(rows["pe"]).to_numpy()
    names = sampled.named(rows["site"], "after_site", "after_call") | sampled.named(
        rows["next"], "before_site", "before_call"
    )
    frame = rows[["pe"]].assign(**names, seconds=weights / weights.groupby(rows["pe"]).transform("sum") * useful)
    frame = frame.groupby(["pe", *names], as_index=False, dropna=False).sum()
    return frame.sort_values("seconds", ascending=False, ignore_index=True)


def _efficiency(pes: pd.DataFrame) -> Efficiency | None:
    useful = pes["useful"].dropna()
    if not len(useful) or useful.max() <= 0:
        return None
    balance, communication = float(useful.mean() / useful.max()), float(useful.max() / pes["seconds"].max())
    return Efficiency(balance * communication, balance, communication)


def _longest(seconds: "pd.Series[float]") -> float | None:
    return float(seconds.max()) if seconds.notna().any() else None


def _notes(sampled: _Sampled, wakeups: float, judged: pd.DataFrame) -> list[str]:
    if not wakeups:
        return ["No time was sampled: the run was shorter than one interval, or its call sites are lost."]
    notes = []
    if wakeups < _FEW_WAKEUPS:
        notes.append(f"Times rest on about {wakeups:.0f} samples in all, so they are rough; a longer run gives more.")
    if (judged["snapshots"] == 0).any():
        why = "the run has no snapshots of its PEs"
        if len(sampled.timeline.states):
            why = "too few PEs were sampled at the same instants"
        if not sampled.timeline.has_one_clock:
            why = "the hosts' clocks may differ by more than these calls last"
        notes.append(f"Where PEs meet, some waiting is found by comparing their times in the call, because {why}.")
    return notes


def account(source: Source) -> Account:
    return source.derived(_account)


def _account(source: Source) -> Account:
    sampled = _Sampled(source)
    # A PE's time in the library is that of all sites and contexts, whichever of them are selected.
    everyone = totals.times(source.with_selection(replace(source.selection.at_any_site(), pes=None)))
    wakeups = source.derived(Charges).digest.wakeups
    everyone["library_seconds"] = everyone["library_seconds"].clip(upper=everyone["seconds"]) if wakeups else pd.NA
    everyone = everyone.astype({"library_seconds": "Float64"})
    everyone["useful"] = everyone["seconds"] - everyone["library_seconds"]
    lines = sampled.site_times()
    judged = sampled.selected(_judge(sampled, lines, everyone))
    pes, lines = sampled.selected(everyone).reset_index(drop=True), sampled.selected(lines)

    around = edges(source)[["pe", "host", "cpus", "no_cpu_seconds", "init_seconds", "finalize_seconds"]]
    timed = pes.dropna()
    by_method = judged.groupby(judged["snapshots"] > 0)["seconds"].sum()
    method = None if by_method.empty else "snapshots" if by_method.iloc[::-1].idxmax() else "site times"
    waiting = judged.groupby("pe")["seconds"].sum().reindex(pes["pe"], fill_value=0.0 if method else np.nan)
    without_sites = lacking(source, schema.SITES_SUFFIX)
    sites = _sites(source, lines, judged, pes[~pes["pe"].isin(without_sites)])
    notes = _notes(sampled, wakeups, judged)
    # A wait is found only if both the PE that waits and the one that it waits for left their snapshots.
    if lost := lacking(source.on_all_pes(), schema.SITES_SUFFIX, schema.STATES.suffix, schema.STEPS.suffix):
        sites["waiting_seconds"] = sites["waiting_seconds"].mask(sites["waiting_seconds"].eq(0).fillna(False))
        waiting = waiting.mask(waiting.eq(0) | waiting.index.isin(lost))
        notes.append(f"There may be more waiting than is shown, because files of {format_pes(lost)} are lost.")
    return Account(
        seconds=float(pes["seconds"].mean()) if len(pes) else 0.0,
        library_share=share(float(timed["library_seconds"].sum()), float(timed["seconds"].sum())),
        waiting_share=share(float(waiting.sum()), float(pes["seconds"].sum())) if method and not lost else None,
        init_seconds=_longest(around["init_seconds"]),
        finalize_seconds=_longest(around["finalize_seconds"]),
        efficiency=None if without_sites else _efficiency(pes),
        method=method,
        notes=notes,
        sites=sites,
        waits=_waits(sampled, judged),
        stretches=_stretches(sampled, pes),
        pes=pes.rename(columns={"useful": "useful_seconds"})
        .assign(waiting_seconds=waiting.astype("Float64").array)
        .merge(around, on="pe", how="left"),
    )


def states(source: Source) -> pd.DataFrame:
    sampled = _Sampled(source)
    rows = sampled.selected(sampled.states)
    if source.selection.site is not None:
        rows = rows[rows["site"].isin([sampled.numbers.get(key) for key in source.selection.site_keys])]
    rows = rows.sort_values(["pe", "thread", "start"], ignore_index=True)
    cause = np.append(sampled.timeline.states["pe"].to_numpy(), NONE)[rows["cause"].where(rows["waiting"], NONE)]
    return rows[["pe", "thread"]].assign(
        start=rows["start"] / 1e9,
        end=rows["end"] / 1e9,
        state=_look_up(("outside", "library", "waiting"), rows["inside"] + rows["waiting"]),
        **sampled.named(rows["site"], "site", "call"),
        kind=_look_up([site.kind for site in sampled.timeline.sites], rows["site"]),
        cause_pe=_pe_or_na(pd.Series(cause)),
    )
