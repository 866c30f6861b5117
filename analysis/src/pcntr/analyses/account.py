"""The time breakdown, which `Run.account` and `Run.states` return: views of the table of waiting."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pcntr.analyses import sites as site_table
from pcntr.analyses.code.outside import Activities, Outside
from pcntr.analyses.damage import lacking
from pcntr.analyses.edges import edges
from pcntr.analyses.waiting import NETWORK, NONE, UNKNOWN, WAITS, Waiting
from pcntr.analyses.waiting.columns import in_blocks
from pcntr.analyses.waiting.links import speakers_of
from pcntr.analyses.waiting.reasons import DOUBTS
from pcntr.analyses.waiting.steps import cells
from pcntr.callsites.lines import Charges
from pcntr.callsites.source import Source
from pcntr.engine.frames import largest, share
from pcntr.format import schema
from pcntr.units import format_pes, format_share, plural

NOTABLE_SHARE = 0.1
_FEW_WAKEUPS = 100
_LINE = ["site", "call"]
_CAUSE = ["cause_site", "cause_call", "cause_next_site", "cause_next_call"]


class Efficiency(NamedTuple):
    """As the POP centre of excellence defines them, with time outside the library as useful time, but for sleep."""

    parallel: float
    load_balance: float
    communication: float


@dataclass(frozen=True)
class Account:
    """The result of `Run.account`. Seconds are those of the average PE, except in a frame with a `pe` column."""

    seconds: float
    library_share: float | None
    waiting_share: float | None
    unknown_share: float | None
    network_share: float | None
    crossing_share: float | None
    """The share of the time in calls that need a PE on another host, whatever that time is spent on."""
    init_seconds: float | None
    finalize_seconds: float | None
    """These two stand beside `seconds`, and are those of the PE that took longest."""
    efficiency: Efficiency | None
    outside: Outside
    unplaced_share: float | None
    """The share of the time that is outside the library and in none of `Run.functions`."""
    method: str | None
    """How most of the waiting was found: by `snapshots`, from `records`, or by comparing `site times` across PEs."""
    notes: list[str]
    sites: pd.DataFrame
    """Each `site` and `call` by falling `seconds`, with its `waiting_seconds`, their standard `waiting_error`, the
    PEs that it `waits_for`, its `unknown_seconds` and its `network_seconds`."""
    calls: pd.DataFrame
    """Each `call` (an MPI or OpenSHMEM function) by falling `seconds`, with its `share`, its numbers of `sites` and
    `calls`, the `min_seconds` and `max_seconds` that a PE spent in it, and the `max_pe`."""
    waits: pd.DataFrame
    """The `seconds` that each `pe` waited at each `site`, by `reason` and by the PE and place of the cause."""
    stretches: pd.DataFrame
    """The `seconds` that each `pe` spent outside the library, by the calls before and after."""
    pes: pd.DataFrame
    """Each `pe`'s `seconds`, and the `library_seconds`, `useful_seconds` and `waiting_seconds` among them; its
    `host`, `cpus`, `no_cpu_seconds`, `init_seconds` and `finalize_seconds`."""


def _texts(columns: Any) -> dict[str, Any]:
    coded = {name: pd.Categorical(texts) for name, texts in columns.items()}
    return {
        name: pd.Series(of.categories, dtype="string").replace("", pd.NA).array.take(of.codes, allow_fill=True)
        for name, of in coded.items()
    }


def _pe_or_na(pes: Any) -> Any:
    return pd.arrays.IntegerArray(np.asarray(pes, np.int64), np.asarray(pes == NONE))


def _waits(rows: pd.DataFrame) -> pd.DataFrame:
    keys = ["pe", *_LINE, "reason", "own_reason", "direct", "cause_pe", "cause_inside", *_CAUSE]
    frame = in_blocks(
        rows.assign(error=rows["error"] ** 2),
        lambda own: own.groupby(keys, as_index=False, observed=True)[["seconds", "error", "snapshots"]].sum(),
    )
    frame = frame.astype({"pe": "int64", "snapshots": "int64"}).sort_values(
        "seconds", ascending=False, ignore_index=True
    )
    texts = _texts(frame[[*_LINE, "reason", "own_reason", *_CAUSE]])
    return frame.assign(error=np.sqrt(frame["error"]), cause_pe=_pe_or_na(frame["cause_pe"]), **texts)


def _sites(
    source: Source, rows: pd.DataFrame, lines: pd.DataFrame, across: pd.DataFrame, pes: pd.DataFrame
) -> pd.DataFrame:
    count, frame = max(len(pes), 1), site_table.sites(source)
    where = pd.MultiIndex.from_frame(frame[_LINE].astype(object))

    def per_line(of: pd.DataFrame, values: "pd.Series[float]") -> "pd.Series[float]":
        sums = values.groupby([of[key] for key in _LINE], observed=True).sum().reindex(where, fill_value=0.0)
        return pd.Series(sums.to_numpy(), dtype="Float64").mask(frame["seconds"].isna())

    rows = rows[[*_LINE, "reason", "cause_pe", "seconds", "error"]]
    waits, doubts = rows[rows["reason"].isin(WAITS)], rows[rows["reason"] == UNKNOWN]
    seconds, waiting, unknown = (per_line(of, of["seconds"]) / count for of in (rows, waits, doubts))
    network, unmeasured = rows[rows["reason"] == NETWORK], across[across["latency"].isna()]
    is_unjudged = ((unknown > 0) & (unknown >= seconds * (1 - 1e-9))).fillna(False)
    by_cause = waits[waits["cause_pe"] != NONE].groupby([*_LINE, "cause_pe"], as_index=False, observed=True)
    causes = by_cause[["seconds"]].sum().astype(dict.fromkeys(_LINE, object))
    causes = causes[causes["seconds"] >= NOTABLE_SHARE * causes.groupby(_LINE)["seconds"].transform("max")]
    waits_for = causes.sort_values("seconds", ascending=False).groupby(_LINE)["cause_pe"].agg(list).to_dict()
    frame = frame[[*_LINE, "kind", "function"]].assign(
        seconds=seconds,
        share=seconds * count / (float(pes["seconds"].sum()) or np.nan),
        waiting_seconds=waiting.mask(is_unjudged),
        waiting_error=(per_line(waits, waits["error"] ** 2) ** 0.5 / count).mask(is_unjudged),
        unknown_seconds=unknown,
        network_seconds=(per_line(network, network["seconds"]) / count).mask(
            per_line(unmeasured, unmeasured["seconds"]) > 0
        ),
        calls=frame["calls"],
        bytes=frame["bytes"],
        wakeups=per_line(lines.assign(site=lines["line"]), lines["wakeups"]).fillna(0),
        waits_for=pd.Series([waits_for.get(line, []) for line in where], dtype=object),
    )
    return frame.sort_values("seconds", ascending=False, kind="stable", ignore_index=True)


def _calls(sites: pd.DataFrame, rows: pd.DataFrame, pes: int) -> pd.DataFrame:
    by_call = sites.groupby("call", sort=False)
    frame = by_call[["seconds", "share", "calls"]].sum(min_count=1).assign(sites=by_call.size())
    by_pe = in_blocks(
        rows[["pe", "call", "seconds"]], lambda own: own.groupby(["pe", "call"], as_index=False, observed=True).sum()
    )
    seconds = by_pe.set_index("pe").groupby("call", observed=True)["seconds"]
    # A PE that was never seen in a function has no row for it.
    spread = {"min_seconds": seconds.min() * (seconds.size() >= pes), "max_seconds": seconds.max()}
    for name, values in spread.items():
        frame[name] = values.reindex(frame.index, fill_value=0.0).astype("Float64").mask(frame["seconds"].isna())
    frame["max_pe"] = seconds.idxmax().reindex(frame.index).astype("Int64")
    return frame.reset_index().sort_values("seconds", ascending=False, kind="stable", ignore_index=True)


def _stretches(table: Waiting, pes: pd.DataFrame) -> pd.DataFrame:
    """The PE's time outside the library, shared out as its states outside the library were."""
    speakers = speakers_of(table.states[table.states["pe"].isin(pes["pe"])])
    rows = speakers[speakers["inside"] == 0]
    rows = (rows["end"] - rows["start"]).groupby([rows["pe"], rows["site"], rows["next"]]).sum().reset_index(name="ns")
    outside = table.outside.reindex(rows["pe"]).to_numpy()
    names = table.names(rows["site"], "after_site", "after_call") | table.names(
        rows["next"], "before_site", "before_call"
    )
    frame = rows[["pe"]].assign(
        **_texts(names), seconds=rows["ns"] / rows.groupby("pe")["ns"].transform("sum") * outside
    )
    frame = frame.groupby(["pe", *names], as_index=False, dropna=False).sum()
    return frame.sort_values("seconds", ascending=False, ignore_index=True)


def _efficiency(pes: pd.DataFrame) -> Efficiency | None:
    useful = pes["useful_seconds"].dropna()
    if not len(useful) or useful.max() <= 0:
        return None
    balance, communication = float(useful.mean() / useful.max()), float(useful.max() / pes["seconds"].max())
    return Efficiency(balance * communication, balance, communication)


def _longest(seconds: "pd.Series[float]") -> float | None:
    return float(seconds.max()) if seconds.notna().any() else None


def _notes(table: Waiting, rows: pd.DataFrame, wakeups: float, whole: float) -> Iterator[str]:
    if not wakeups:
        yield "No time was sampled: the run was shorter than one interval, or its call sites are lost."
    elif wakeups < _FEW_WAKEUPS:
        samples = plural(max(round(wakeups), 1), "sample")
        yield f"Times rest on about {samples} in all, so they are rough; a longer run gives more."
    if len(polls := table.serving):
        site, call = largest(polls, _LINE)
        yield f"On {format_pes(polls['pe'])} a further thread only polls, with {call} at {site}. Its time is left out."
    unknown = rows.loc[rows["reason"] == UNKNOWN, [*_LINE, "doubt", "seconds"]]
    if unknown["seconds"].sum() >= NOTABLE_SHARE * whole > 0:
        site, call = largest(unknown, _LINE)
        why = DOUBTS[largest(unknown, ["doubt"])[0]]
        part = format_share(min(unknown["seconds"].sum() / whole, 1))
        yield f"For {part} of the time, most of it in {call} at {site}, it is unknown whether PEs were waiting: {why}."
    if rows["seconds"][rows["method"] == "site times"].sum() >= NOTABLE_SHARE**2 * whole > 0:
        why = "the hosts' clocks may differ" if table.timeline.sees_all else "too few PEs were seen"
        why = why if len(table.timeline.states) else "the run has no snapshots"
        yield f"Some waiting in barriers and collectives is found by comparing the PEs' times in them, because {why}."


def account(source: Source) -> Account:
    return source.derived(_account)


def _account(source: Source) -> Account:
    table = source.on_all_pes().derived(Waiting)
    rows, lines, across, pes = (
        of if source.selection.pes is None else of[of["pe"].isin(source.present)]
        for of in (table.rows, table.lines, table.across, table.pes)
    )
    waits, wakeups = rows[rows["reason"].isin(WAITS)], source.derived(Charges).digest.wakeups
    whole, timed = float(pes["seconds"].sum()), pes.dropna()
    unknown = float(rows["seconds"][rows["reason"] == UNKNOWN].sum())
    by_method = waits[waits["method"] != ""].groupby("method", observed=True)["seconds"].sum()
    method = str(by_method.idxmax()) if len(by_method) else "snapshots" if len(table.states) else None
    is_judged = wakeups > 0 and (not unknown or (rows["reason"] != UNKNOWN).any())
    is_placed = wakeups > 0 and (table.timeline.sees_all or not table.timeline.hosts.are_several)
    without_sites = lacking(source, schema.SITES_SUFFIX)
    notes = list(_notes(table, rows, wakeups, whole))
    guessed = [line for line in source.derived(Charges).lines() if line.estimated and not line.has_timed_stacks]
    if sum(line.ns for line in guessed) / 1e9 >= NOTABLE_SHARE * whole > 0:
        notes.append(
            "Where several lines reach one call, its time is divided by their counts: no callers were sampled in it."
        )
    if lost := lacking(source.on_all_pes(), schema.SITES_SUFFIX, schema.STATES.suffix, schema.STEPS.suffix):
        notes.append(f"There may be more waiting than is shown, because files of {format_pes(lost)} are lost.")
    waiting = waits.groupby("pe")["seconds"].sum().reindex(pes["pe"], fill_value=0.0).astype("Float64")
    doubtful = rows["pe"][rows["reason"] == UNKNOWN]
    waiting = waiting.mask((waiting == 0) & (waiting.index.isin([*lost, *doubtful]) | (not wakeups)))
    around = edges(source)[["pe", "host", "cpus", "no_cpu_seconds", "init_seconds", "finalize_seconds"]]
    in_account = table.timeline.finalize.waits.set_index("pe").reindex(around["pe"], fill_value=0)
    in_finalize = around["finalize_seconds"] - (in_account["end"] - in_account["start"]).to_numpy() / 1e9
    around = around.assign(finalize_seconds=in_finalize.clip(lower=0))
    with_sites = pes[~pes["pe"].isin(without_sites)]
    sites = _sites(source, rows, lines, across, with_sites)
    return Account(
        seconds=float(pes["seconds"].mean()) if len(pes) else 0.0,
        library_share=share(float(timed["library_seconds"].sum()), float(timed["seconds"].sum())),
        waiting_share=share(float(waiting.sum()), whole) if is_judged and not lost else None,
        unknown_share=share(unknown, whole) if wakeups else None,
        network_share=share(float(rows["seconds"][rows["reason"] == NETWORK].sum()), whole)
        if is_placed and not across["latency"].isna().any()
        else None,
        crossing_share=share(float(across["seconds"].sum()), whole) if is_placed else None,
        init_seconds=_longest(around["init_seconds"]),
        finalize_seconds=_longest(around["finalize_seconds"]),
        efficiency=None if without_sites else _efficiency(pes),
        outside=source.derived(Activities).shares,
        unplaced_share=source.derived(Activities).unplaced_share,
        method=method,
        notes=notes,
        sites=sites,
        calls=_calls(sites, rows, len(with_sites)),
        waits=_waits(waits),
        stretches=_stretches(table, pes),
        pes=pes.assign(waiting_seconds=waiting.array).merge(around, on="pe", how="left"),
    )


def states(source: Source) -> pd.DataFrame:
    table = source.on_all_pes().derived(Waiting)
    rows = table.states[table.states["pe"].isin(source.present)]
    if source.selection.site is not None:
        rows = rows[rows["site"].isin([table.numbers.get(key) for key in source.selection.site_keys])]
    rows = rows.sort_values(["pe", "thread", "start"], ignore_index=True)
    state = np.array(["outside", "library", "waiting"], object)[rows["inside"] + (rows["own_reason"] != NONE)]
    kind = np.array([*(site.kind for site in table.timeline.sites), ""], object)[rows["site"]]
    return rows[["pe", "thread"]].assign(
        start=rows["start"] / 1e9,
        end=rows["end"] / 1e9,
        **_texts({"state": state, **table.names(rows["site"], "site", "call"), "kind": kind}),
        cause_pe=_pe_or_na(cells(table.timeline.states, "pe", rows["cause"])),
    )
