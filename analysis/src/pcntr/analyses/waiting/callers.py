"""Divides a site's waiting and its own cost among the lines that reach it, as the samples in it were."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from pcntr.analyses.code.samples import CALL, Samples
from pcntr.analyses.waiting.columns import blocks_of
from pcntr.analyses.waiting.reasons import NONE
from pcntr.callsites.lines import Charges
from pcntr.callsites.source import Source
from pcntr.format.sites import SiteKey

_KIND = ["pe", "site", "waits"]


def by_line(
    source: Source, split: pd.DataFrame, lines: pd.DataFrame, states: pd.DataFrame, numbers: Mapping[SiteKey, int]
) -> pd.DataFrame:
    """`split` has rows for each `pe` and `site`, and `lines` the `portion` of that which each `line` has in all."""
    rows = split[["pe", "site", "seconds"]].assign(waits=split["own_reason"] != NONE, row=np.arange(len(split)))
    lines = lines[["pe", "site", "line", "call", "portion", "seconds"]].rename(columns={"seconds": "room"})
    shared = lines.loc[lines["portion"] < 1, "site"].unique()
    inside = states["site"].isin(shared) & (states["inside"] != 0)
    seen = _sampled(source, states[inside], numbers) if len(shared) else None
    blocks = (_portions(rows[ours].merge(lines[theirs]), seen) for ours, theirs in blocks_of(rows["pe"], lines["pe"]))
    rows = pd.concat(blocks, ignore_index=True).sort_values("row", kind="stable", ignore_index=True)
    split = split.take(rows["row"].to_numpy()).set_axis(rows.index).assign(line=rows["line"], call=rows["call"])
    return split.assign(**{name: split[name] * rows["portion"] for name in ("seconds", "error", "variance")})


def _portions(rows: pd.DataFrame, seen: pd.DataFrame | None) -> pd.DataFrame:
    if seen is not None:
        portion = rows["portion"]
        if len(seen := seen[seen["pe"].isin(rows["pe"].unique())]):
            whole = seen.groupby(_KIND)["seconds"].sum().reindex(pd.MultiIndex.from_frame(rows[_KIND])).to_numpy(float)
            own = seen.groupby([*_KIND, "line"])["seconds"].sum()
            own = own.reindex(pd.MultiIndex.from_frame(rows[[*_KIND, "line"]]), fill_value=0.0)
            portion = portion.mask(whole > 0, own.to_numpy(float) / whole)
        # The line's time and these parts of it rest on different samples.
        lines = [rows[key] for key in ("pe", "site", "line")]
        taken = (rows["seconds"] * portion).groupby(lines, observed=True).transform("sum")
        rows["portion"] = portion * (rows["room"] / taken).clip(upper=1).fillna(1)
    return rows[["row", "line", "call", "portion"]]


def _sampled(source: Source, states: pd.DataFrame, numbers: Mapping[SiteKey, int]) -> pd.DataFrame:
    """The samples of stacks that were taken in these states, each with its `line` and whether it `waits`."""
    samples, places = source.derived(Samples), source.derived(Charges).places
    rows = samples.rows[(samples.rows["doing"] == CALL) & (samples.rows["path"] != NONE)]
    rows = rows.assign(
        key=rows["site"], site=np.array([*(numbers.get(key, NONE) for key in samples.sites), NONE])[rows["site"]]
    )
    rows = rows.merge(states[["time", "pe", "thread", "site"]].assign(waits=states["own_reason"] != NONE))
    paths = rows[["key", "path"]].drop_duplicates()
    stacks = [(samples.sites[key], samples.paths[path].stack) for key, path in paths.itertuples(index=False)]
    names = [places.of(*of).name if source.selection.includes_stack(*of) else "" for of in stacks]
    rows = rows.merge(paths.assign(line=pd.Series(names, paths.index, object)))
    return rows[rows["line"] != ""]
