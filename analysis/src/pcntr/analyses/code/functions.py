"""The time outside the library by call path and by function, and the waiting that went on meanwhile."""

import os
from collections import defaultdict
from functools import cached_property

import numpy as np
import pandas as pd

from pcntr.analyses.code.samples import CALL, COMPUTING, FILE, SLEEPING, WAITING, Samples
from pcntr.analyses.waiting import NONE, WAITS, Waiting
from pcntr.analyses.waiting.steps import cells
from pcntr.callsites.lines import NEARLY_ALL, Charges
from pcntr.callsites.paths import CallPath, Naming
from pcntr.callsites.short_names import goes_by, library_name
from pcntr.callsites.source import Source
from pcntr.engine.counters import Ints
from pcntr.engine.frames import frame_of
from pcntr.engine.selection import Selection
from pcntr.format import schema
from pcntr.format.frames import Address
from pcntr.format.modules import python_source

ACTIVITIES = {FILE: "file I/O", SLEEPING: "sleep", WAITING: "waiting"}
_LEAST_SHARE_LOOKED_UP = 0.05
"""A library's symbols are slow to read, so only what takes this much of the run gets its name from them."""
_PATHS_EXPLAINED = 20
_BRIEF_NS = 5_000
"""Well below the time that a probe lets its thread run on."""
_COLUMNS = {
    **dict.fromkeys(("function", "site"), "string"),
    **dict.fromkeys(("self_seconds", "seconds", "share", "min_seconds", "max_seconds"), "float64"),
    **{"max_pe": "int64", "caused_seconds": "Float64", "activity": "string", "within": "string"},
}


def _name_paths(source: Source) -> list[CallPath]:
    samples, places = source.derived(Samples), source.derived(Charges).places
    naming = Naming(places, samples.digest.starts)
    addresses = {address for path in samples.paths for address in path.stack}
    places.locate(address for address in addresses if naming.is_own(address[0]) or python_source(address[0]))
    return [*(naming.path(path.stack) for path in samples.paths), CallPath()]


def _known_pes(samples: Samples, waiting: Waiting) -> Ints:
    """Those with samples. If all the rest went straight to finalize, and so took none, they count as well."""
    sampled = np.unique(samples.rows["pe"])
    rest = waiting.pes[~waiting.pes["pe"].isin(sampled)].set_index("pe")["seconds"].astype("float64")
    only_waited = waiting.finalize_seconds.reindex(rest.index, fill_value=0.0) > NEARLY_ALL * rest
    return np.union1d(sampled, rest.index) if len(sampled) and len(rest) and only_waited.all() else sampled


def _between_brief_calls(samples: Samples, waiting: Waiting) -> pd.DataFrame:
    """Samples for the time between the calls of a tight loop, placed at the line of the call.

    A thread that is found there is back in a call before the probe catches it, and the sample has no site. Such samples
    make up what a PE's other ones lack of its time outside calls, which would else be spread over unrelated functions.
    """
    calls = samples.rows[samples.rows["doing"] == CALL]
    placed = calls[(calls["site"] != NONE) & (calls["path"] != NONE)]
    usual = placed.value_counts(["site", "path"]).reset_index().drop_duplicates("site")[["site", "path"]]
    usual["number"] = np.array([waiting.numbers.get(key, NONE) for key in samples.sites], np.int64)[usual["site"]]
    states = waiting.states
    in_loops = states.loc[(states["length"] < _BRIEF_NS) & (states["site"] != NONE), ["pe", "thread", "time", "site"]]
    rows = calls[calls["site"] == NONE].drop(columns=["site", "path"])
    rows = rows.merge(in_loops.rename(columns={"site": "number"})).merge(usual).drop(columns="number")
    lacking = waiting.outside.sub(samples.outside.groupby("pe")["seconds"].sum(), fill_value=0)
    part = (lacking / rows.groupby("pe")["seconds"].sum()).clip(0, 1).reindex(rows["pe"]).to_numpy()
    rows = rows.assign(seconds=rows["seconds"] * part, doing=COMPUTING, beside=False)
    return rows[rows["seconds"] > 0]


class Code:
    """Get it with `source.on_all_pes().derived(Code)`.

    `rows` are the samples outside the library, with `seconds` that add up to each PE's time there. `paths` has the
    names for their `path`, and `calls` a row for each `path` and `function` in it, with the `depth` and `site` there.
    """

    def __init__(self, source: Source) -> None:
        self.source, self.samples, self.waiting = source, source.derived(Samples), source.derived(Waiting)
        self.paths = source.with_selection(Selection()).derived(_name_paths)
        self.pes = _known_pes(self.samples, self.waiting)
        rows = pd.concat([self.samples.outside, _between_brief_calls(self.samples, self.waiting)], ignore_index=True)
        # Wake-ups are more frequent than these samples. They say nothing about work beside another thread's call.
        scale = self.waiting.outside / rows.groupby("pe")["seconds"].sum()
        scale = scale.mask(scale.index.isin(rows["pe"][rows["beside"]])).fillna(1)
        self.rows = rows.assign(seconds=rows["seconds"] * scale.reindex(rows["pe"]).to_numpy())
        listed = [
            (path, frame.function, depth, frame.site or "", depth == len(frames) - 1)
            for path in self.rows["path"].unique().tolist()
            for frames in [self.paths[path].frames]
            for depth, frame in enumerate(frames)
        ]
        dtypes = {"path": "int64", "function": "object", "depth": "int64", "site": "object", "is_last": "bool"}
        self.calls = frame_of(listed, dtypes).drop_duplicates(["path", "function"], keep="last")

    def seconds_of(self, pes: list[int]) -> float:
        """The selected time of the average one of these PEs that has samples."""
        times = self.waiting.pes
        return float(times["seconds"][times["pe"].isin(np.intersect1d(pes, self.pes))].astype("float64").mean())

    @cached_property
    def waits_for_code(self) -> pd.DataFrame:
        rows = self.waiting.rows
        return rows[rows["reason"].isin(WAITS) & (rows["cause_pe"] != NONE) & ~rows["cause_inside"]]

    @cached_property
    def meanwhile(self) -> pd.DataFrame:
        """The `seconds` that all others waited while each `pe` was in each `path`."""
        states, whole_run = self.waiting.states, self.waiting.timeline.states
        waiters = states[states["cause"] != NONE]
        awaited = pd.DataFrame(
            {name: cells(whole_run, name, waiters["cause"]) for name in ("pe", "time")}
        ).value_counts()
        rows = self.rows.merge(awaited.rename("waiters").reset_index())
        rows = (rows["seconds"] * rows["waiters"]).groupby([rows["pe"], rows["path"]]).sum().reset_index(name="part")
        caused = self.waits_for_code.groupby("cause_pe")["seconds"].sum().reindex(rows["pe"], fill_value=0.0)
        part = (rows["part"] / rows.groupby("pe")["part"].transform("sum")).fillna(0)
        return rows[["pe", "path"]].assign(seconds=part * caused.to_numpy())

    def within(self, rows: pd.DataFrame, least_seconds: float) -> str | None:
        """What half or more of these samples were in below their last frame: a library's function, or unnamed code."""
        starts = self.samples.digest.starts
        functions: dict[Address, float] = defaultdict(float)
        modules: dict[str, float] = defaultdict(float)
        for path, seconds in zip(rows["path"].tolist(), rows["seconds"].tolist(), strict=True):
            if below := self.paths[path].below:
                functions[below[0], starts.get(below, below[1] - 1) + 1] += seconds
                modules[below[0]] += seconds
        half = float(rows["seconds"].sum()) / 2
        if not modules or modules[module := max(modules, key=modules.__getitem__)] < half:
            return None
        if Naming(self.source.derived(Charges).places).is_own(module):
            return f"unnamed code of {os.path.basename(module)}"
        address = max(functions, key=functions.__getitem__)
        if functions[address] >= max(half, least_seconds) and (binary := self.samples.digest.libraries.get(address[0])):
            self.source.symbols.resolve({binary: [address[1]]})
            if (chain := self.source.symbols.of(binary).chains.get(address[1])) and chain[-1].function:
                return library_name(chain[-1].function)
        return os.path.basename(module)


def functions(source: Source) -> pd.DataFrame:
    return source.derived(_functions)


def _functions(source: Source) -> pd.DataFrame:
    code = source.on_all_pes().derived(Code)
    pes, calls = np.intersect1d(source.present, code.pes), code.calls
    for wanted in source.selection.functions:
        calls = calls[calls["path"].isin(calls["path"][[goes_by(name, wanted) for name in calls["function"]]])]
    rows = code.rows[code.rows["pe"].isin(pes)].groupby(["pe", "path", "doing"], as_index=False)[["seconds"]].sum()
    rows = rows.merge(calls)
    if rows.empty:
        return frame_of([], _COLUMNS)
    whole = code.seconds_of(source.present)
    per_pe = rows.groupby(["function", "pe"], as_index=False)[["seconds"]].sum().sort_values("seconds", kind="stable")
    spread = per_pe.groupby("function").agg(
        seconds=("seconds", "sum"),
        least=("seconds", "min"),
        most=("seconds", "max"),
        pe=("pe", "last"),
        pes=("pe", "size"),
    )
    own = rows[rows["is_last"]]
    own_seconds = own.groupby("function")["seconds"].sum().reindex(spread.index, fill_value=0.0)
    # A function's dearest line is one of its own, if it has any time there; else one of its calls.
    lines = rows[rows["is_last"] | (2 * own_seconds < spread["seconds"]).reindex(rows["function"]).to_numpy()]
    by_activity = own.groupby(["function", "doing"])["seconds"].sum().reset_index()
    by_activity = by_activity[2 * by_activity["seconds"] > own_seconds.reindex(by_activity["function"]).to_numpy()]
    caused = code.meanwhile[code.meanwhile["pe"].isin(pes)].merge(calls).groupby("function")["seconds"].sum()
    is_joined = len(code.meanwhile) or code.waits_for_code.empty
    least_seconds = _LEAST_SHARE_LOOKED_UP * whole * len(pes)
    frame = pd.DataFrame(
        {
            "site": dearest(lines, "function", "site").replace("", None),
            "self_seconds": own_seconds / len(pes),
            "seconds": spread["seconds"] / len(pes),
            "share": spread["seconds"] / len(pes) / whole,
            "min_seconds": spread["least"] * (spread["pes"] == len(pes)),
            "max_seconds": spread["most"],
            "max_pe": spread["pe"],
            "caused_seconds": caused.reindex(spread.index, fill_value=0.0) / source.pes if is_joined else None,
            "activity": by_activity.set_index("function")["doing"].map(ACTIVITIES),
            "within": pd.Series(
                {name: code.within(of, least_seconds) for name, of in own.groupby("function")}, dtype=object
            ),
        }
    )
    frame = frame.rename_axis("function").reset_index().astype(_COLUMNS)
    return frame.sort_values(["self_seconds", "seconds"], ascending=False, kind="stable", ignore_index=True)


def dearest(rows: pd.DataFrame, key: str, column: str) -> "pd.Series[str]":
    """For each `key`, the value of `column` that has the most seconds."""
    sums = rows.groupby([key, column], as_index=False)[["seconds"]].sum().sort_values("seconds", kind="stable")
    return sums.drop_duplicates(key, keep="last").set_index(key)[column]


def why_no_function_lines(source: Source) -> str | None:
    """As a clause, for the modules that have the most time without a line. None if there is none."""
    code = source.on_all_pes().derived(Code)
    by_time = code.rows.groupby("path")["seconds"].sum().sort_values(ascending=False).index
    unlined = [frames[-1].place for path in by_time if (frames := code.paths[path].frames) and not frames[-1].site]
    return source.derived(Charges).places.why_no_lines(unlined[:_PATHS_EXPLAINED]) if unlined else None


def stacks(source: Source) -> pd.DataFrame:
    code = source.on_all_pes().derived(Code)
    rows = code.samples.rows[code.samples.rows["pe"].isin(source.present)]
    rows = rows.sort_values(["pe", "thread", "start"], ignore_index=True)
    paths = pd.Series([list(path.names) for path in code.paths], dtype=object).to_numpy()
    sites = np.array([path.frames[-1].site if path.frames else None for path in code.paths], object)
    calls = np.array([*(key.call for key in code.samples.sites), None], object)
    return rows[["pe"]].assign(
        thread=pd.arrays.IntegerArray(rows["thread"].to_numpy(np.int64), (rows["thread"] == NONE).to_numpy()),
        start=rows["start"] / 1e9,
        end=rows["end"] / 1e9,
        doing=pd.array(np.array(schema.DOINGS, object)[rows["doing"]], "string"),
        path=paths[rows["path"]],
        site=pd.array(sites[rows["path"]], "string"),
        call=pd.array(calls[rows["site"].where(rows["doing"] == CALL, NONE)], "string"),
    )
