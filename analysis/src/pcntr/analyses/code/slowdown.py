"""Whether some PEs take longer than the others in every part of the program's code, and by about one factor."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from pcntr.analyses.code.excess import exceeds_noise
from pcntr.analyses.code.functions import Code
from pcntr.analyses.code.samples import CALL

_FACTORS = 1.1, 5
"""Beyond these, the PEs are as fast as the others or have other things to do."""
_LEAST_REST = 0.15
_STANDARD_ERRORS = 2


class Slowdown(NamedTuple):
    factor: float
    functions: list[str]
    """Of the dearest parts."""


def slowdown(code: Code, slow: list[int]) -> Slowdown | None:
    is_slow = np.isin(code.pes, slow)
    if is_slow.all() or not is_slow.any():
        return None
    by_pe = code.rows.groupby("pe")["seconds"].sum().reindex(code.pes, fill_value=0.0)
    factor = by_pe[is_slow].mean() / (by_pe[~is_slow].median() or np.nan)
    # Each of them must be nearer to the slow ones than to the others.
    if not _FACTORS[0] <= factor <= _FACTORS[1] or by_pe[is_slow].min() < by_pe[~is_slow].median() * factor**0.5:
        return None
    rows = code.rows[code.rows["path"].isin(code.calls["path"])].join(_parts(code), on="path")
    if rows.empty:
        return None
    # A loop's lines are one part, and so is all the code between two calls that has no function of its own.
    rows["part"] = rows["part"].where(rows["is_called"], -2 - rows["site"])
    there = rows["pe"].isin(slow)
    rows = rows.assign(
        there=rows["seconds"] * there / is_slow.sum(), others=rows["seconds"] * ~there / (~is_slow).sum()
    )
    parts = rows.groupby("part").agg({"there": "sum", "others": "sum", "function": "first"})
    # More work in one part makes as much lateness. Then the rest takes no longer.
    rest = rows[rows["part"] != (parts["there"] - parts["others"]).idxmax()]
    excess = rest["there"] - rest["others"]
    expected = (factor - 1) * rest["others"].sum()
    is_like_the_whole = rest["others"].sum() >= _LEAST_REST * by_pe[~is_slow].mean() and excess.sum() >= expected / 2
    if not is_like_the_whole or not exceeds_noise(excess, rest["instant"], _STANDARD_ERRORS):
        return None
    dear = parts[parts["there"] >= _LEAST_REST / 2 * parts["there"].sum()].sort_values("there", ascending=False)
    return Slowdown(float(factor), list(dict.fromkeys(filter(None, dear["function"]))))


def _parts(code: Code) -> pd.DataFrame:
    """By path: its `part`, which is the line at which it leaves the functions that lead to the library's calls."""
    sampled = code.samples.rows
    to_calls = (code.paths[path].names for path in sampled["path"][sampled["doing"] == CALL].unique().tolist())
    shared = {names[:depth] for names in to_calls for depth in range(1, len(names) + 1)}
    numbers: dict[object, int] = {}
    rows = {}
    for path in code.rows["path"].unique().tolist():
        frames, names = code.paths[path].frames, code.paths[path].names
        depth = next((depth for depth in range(len(names)) if names[: depth + 1] not in shared), len(names))
        own = names[depth:][:1]
        part = numbers.setdefault((*map(str, frames[:depth]), own), len(numbers))
        rows[path] = part, bool(own), "".join(own or names[-1:])
    return pd.DataFrame.from_dict(rows, "index", columns=["part", "is_called", "function"])
