"""Divides a site's waiting and its own cost among the lines that reach it, as the samples in it were."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from pcntr.analyses.code.samples import CALL, Samples
from pcntr.analyses.waiting.reasons import NONE
from pcntr.callsites.lines import Charges
from pcntr.callsites.source import Source
from pcntr.format.sites import SiteKey

_KIND = ["pe", "site", "waits"]


def by_line(
    source: Source, split: pd.DataFrame, lines: pd.DataFrame, states: pd.DataFrame, numbers: Mapping[SiteKey, int]
) -> pd.DataFrame:
    """`split` has rows for each `pe` and `site`, and `lines` the `portion` of that which each `line` has in all."""
    split = split.assign(waits=split["own_reason"] != NONE)
    split = split.merge(lines[["pe", "site", "line", "call", "portion"]].assign(room=lines["seconds"]))
    if len(shared := lines.loc[lines["portion"] < 1, "site"].unique()):
        seen = _sampled(source, states[states["site"].isin(shared) & (states["inside"] != 0)], numbers)
        kinds = pd.MultiIndex.from_frame(split[_KIND])
        whole = seen.groupby(_KIND)["seconds"].sum().reindex(kinds).to_numpy(float)
        own = seen.groupby([*_KIND, "line"])["seconds"].sum()
        own = own.reindex(pd.MultiIndex.from_frame(split[[*_KIND, "line"]]), fill_value=0.0)
        portion = split["portion"].mask(whole > 0, own.to_numpy(float) / whole)
        # The line's time and these parts of it rest on different samples.
        taken = (split["seconds"] * portion).groupby([split[key] for key in ("pe", "site", "line")]).transform("sum")
        split["portion"] = portion * (split["room"] / taken).clip(upper=1).fillna(1)
    return split.assign(**{name: split[name] * split["portion"] for name in ("seconds", "error", "variance")})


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
