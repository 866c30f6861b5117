"""Finds the function in which late PEs spend more time than those that wait for them."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pandas as pd

from pcntr.analyses.code.functions import Code
from pcntr.analyses.code.samples import KERNEL
from pcntr.callsites.paths import Frame
from pcntr.callsites.source import Source

_LARGE_PART = 0.4
_NEARLY_ALL = 0.9
_STANDARD_ERRORS = 2.5
_FEWEST_SAMPLES = 5


class Culprit(NamedTuple):
    frames: tuple[Frame, ...]
    """From the outermost to the function itself. Empty for time in the kernel that has no place."""
    seconds: float
    """On a late PE, beyond what one that waits has."""
    is_excess: bool
    """Otherwise all PEs have about as much of it, and the late ones had nothing else to do before their call."""
    rows: pd.DataFrame
    """The late PEs' samples in it."""
    is_alone: bool = False
    """Whether no other PE was seen in it."""


def weights(caused: "pd.Series[float]", waited: "pd.Series[float]") -> "pd.Series[float]":
    """By PE, so that a sum with them is the mean of the late PEs less that of the waiting ones."""
    return (caused / caused.sum()).sub(waited / waited.sum(), fill_value=0)


def _sampled_weights(code: Code, caused: "pd.Series[float]", waited: "pd.Series[float]") -> "pd.Series[float] | None":
    caused, waited = (of[of.index.isin(code.pes)] for of in (caused, waited))
    return weights(caused, waited) if caused.sum() > 0 and waited.sum() > 0 else None


def weighted(code: Code, by_pe: "pd.Series[float]") -> pd.DataFrame:
    rows = code.rows[code.rows["pe"].isin(by_pe.index)]
    return rows.assign(excess=rows["seconds"] * by_pe.reindex(rows["pe"]).to_numpy())


def find_culprit(
    code: Code, caused: "pd.Series[float]", waited: "pd.Series[float]", after_sites: list[int], taken: list[int]
) -> Culprit | None:
    """`caused` and `waited` are the seconds of some waits by PE. The late PEs had then last left `after_sites`.

    The code after the sites `taken` makes PEs wait elsewhere, and so does not explain these waits too.
    """
    if (by_pe := _sampled_weights(code, caused, waited)) is None:
        return None
    wait = float((waited**2).sum() / waited.sum())
    rows = weighted(code, by_pe)
    rows = rows[rows["site"].isin(after_sites) | ~rows["site"].isin(taken)]
    late = weighted(code, caused / caused.sum())
    in_stretch = late[late["site"].isin(after_sites)]
    excess, there = _by_function(code, rows), _by_function(code, in_stretch)
    # Two imbalances can have the same late PE. The one that lies before these waits is theirs.
    own = rows[rows["site"].isin(after_sites)]
    own = own if (own["excess"] < 0).any() else rows
    for scores, scope in ((excess.clip(upper=there.reindex(excess.index, fill_value=0)), own), (excess, rows)):
        large = scores.index[scores >= _LARGE_PART * wait].difference(_mere_entries(code, scope))
        if sure := [name for name in large if _is_sure(scope, _under(code, scope, name))]:
            culprit = _culprit(code, scope, _innermost(code, scope, scores[sure]), True)
            seen_on = code.rows["pe"][_under(code, code.rows, culprit.frames[-1].function)].unique()
            return culprit._replace(is_alone=len(seen_on) == 1)
    in_kernel = (rows["doing"] == KERNEL) & ~rows["path"].isin(code.calls["path"])
    if rows["excess"][in_kernel].sum() >= _LARGE_PART * wait and _is_sure(rows, in_kernel):
        return Culprit((), float(rows["excess"][in_kernel].sum()), True, rows[in_kernel])
    # What else they did there is too little to have made them late.
    only = there[in_stretch["excess"].sum() - there < _LARGE_PART * np.minimum(wait, there)]
    # A function that only calls others would be true of any wait, and so tell nothing.
    itself = _by_function(code, in_stretch, own_time=True).reindex(only.index, fill_value=0)
    only = only[2 * itself >= only]
    if len(only) and len(in_stretch) >= _FEWEST_SAMPLES:
        return _culprit(code, in_stretch, _innermost(code, in_stretch, only), False)
    return None


def _by_function(code: Code, rows: pd.DataFrame, own_time: bool = False) -> "pd.Series[float]":
    by_path = rows.groupby("path")["excess"].sum().reset_index()
    return by_path.merge(code.calls[code.calls["is_last"] | (not own_time)]).groupby("function")["excess"].sum()


def _mere_entries(code: Code, rows: pd.DataFrame) -> pd.Index:
    """Functions such as main, under which everything lies, unless most of their excess is their own."""
    placed = code.rows[code.rows["path"].isin(code.calls["path"])]
    seconds = _by_function(code, placed.assign(excess=placed["seconds"]))
    entries = seconds.index[seconds >= _NEARLY_ALL * placed["seconds"].sum()]
    whole, own = (_by_function(code, rows, own_time).reindex(entries, fill_value=0) for own_time in (False, True))
    return whole.index[2 * own < whole]


def _under(code: Code, rows: pd.DataFrame, function: str) -> "pd.Series[bool]":
    return rows["path"].isin(code.calls["path"][code.calls["function"] == function])


def exceeds_noise(excess: "pd.Series[float]", instants: "pd.Series[int]", standard_errors: float) -> bool:
    """PEs are sampled at the same instants, so what they do together adds no error."""
    differences = excess.groupby(instants).sum()
    return bool(differences.sum() >= standard_errors * np.sqrt((differences**2).sum()) > 0)


def _is_sure(rows: pd.DataFrame, chosen: "pd.Series[bool]") -> bool:
    return exceeds_noise(rows["excess"] * chosen, rows["instant"], _STANDARD_ERRORS)


def frames_to(code: Code, rows: pd.DataFrame, function: str) -> tuple[Frame, ...]:
    """The callers through which the function has most of the excess, and then its line that has."""
    by_path = rows.groupby("path")["excess"].sum().reset_index().merge(code.calls[code.calls["function"] == function])
    frames: list[tuple[Frame, ...]] = [
        code.paths[path].frames[: depth + 1] for path, depth in zip(by_path["path"], by_path["depth"], strict=True)
    ]
    callers = pd.factorize(pd.Series([of[:-1] for of in frames], dtype=object))[0]
    by_path["excess"] *= callers == by_path["excess"].groupby(callers).sum().idxmax()
    line = by_path.groupby("site")["excess"].sum().idxmax()
    return frames[int(by_path["excess"].where(by_path["site"] == line).argmax())]


def _innermost(code: Code, rows: pd.DataFrame, scores: "pd.Series[float]") -> str:
    """The best of those that only call none of the others."""
    callers = {
        frame.function for name in scores.index for frame in frames_to(code, rows, name)[:-1] if frame.function != name
    }
    inner = scores[~scores.index.isin(callers)]
    return str((inner if len(inner) else scores).idxmax())


def _culprit(code: Code, rows: pd.DataFrame, function: str, is_excess: bool) -> Culprit:
    own = rows[_under(code, rows, function)]
    return Culprit(frames_to(code, rows, function), float(own["excess"].sum()), is_excess, own)


def late_paths(source: Source) -> tuple[dict[tuple[str, ...], float], dict[tuple[str, ...], float]]:
    """By the functions of each path: the late PEs' excess, and the waiting meanwhile on the average PE."""
    code = source.on_all_pes().derived(Code)
    waits = code.waits_for_code[code.waits_for_code["pe"].isin(source.present)]
    caused, waited = (waits.groupby(name)["seconds"].sum() for name in ("cause_pe", "pe"))
    if (by_pe := _sampled_weights(code, caused, waited)) is None:
        return {}, {}
    part = (caused / code.waits_for_code.groupby("cause_pe")["seconds"].sum()).reindex(code.meanwhile["pe"]).fillna(0)
    meanwhile = code.meanwhile.assign(excess=code.meanwhile["seconds"] * part.to_numpy() / len(source.present))
    rows = weighted(code, by_pe)
    is_uneven = _is_sure(rows, rows["seconds"] > 0)
    return _by_names(code, rows) if is_uneven else {}, _by_names(code, meanwhile)


def _by_names(code: Code, rows: pd.DataFrame) -> dict[tuple[str, ...], float]:
    sums: dict[tuple[str, ...], float] = defaultdict(float)
    for path, seconds in rows.groupby("path")["excess"].sum().reset_index().itertuples(index=False):
        sums[code.paths[path].names] += seconds
    return {names: seconds for names, seconds in sums.items() if seconds > 0}
