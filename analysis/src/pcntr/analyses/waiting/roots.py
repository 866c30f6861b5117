"""Finds where each second was first lost. A PE can be late because it lost time in a call, and not for its work."""

import numpy as np
import pandas as pd

from pcntr.analyses.waiting.columns import blocks_of, in_blocks
from pcntr.analyses.waiting.reasons import LATE, LOCK, NONE, OWN, SIGNAL, UNKNOWN

ROOT = ["root_site", "root_call", "root_reason"]
_NO_STAGE = 3


def with_roots(table: pd.DataFrame, outside: "pd.Series[float]") -> pd.DataFrame:
    """Adds `ROOT`, which is the row's own line and reason unless it `follows` from another.

    `measured` is the row's time before a part of it was split off for that.
    """
    in_call = table["cause_inside"] & (table["reason"] != LOCK)
    is_late = table["reason"].isin((LATE, SIGNAL)) & ~in_call
    table = table.assign(
        root_site=table["site"].mask(in_call, table["cause_site"]),
        root_call=table["call"].mask(in_call, table["cause_call"]),
        root_reason=table["reason"].mask(in_call, OWN),
        follows=in_call,
        measured=table["seconds"],
        # Lateness is handed on from calls' costs to messages, and from both to meetings. Time never goes round.
        stage=(is_late * (1 + table["meets"])).mask(table["reason"] == UNKNOWN, _NO_STAGE).astype("int8"),
        waited=_waited(table, is_late),
    )
    for stage in (1, 2):
        is_chosen = (table["stage"] == stage) & table["waited"].notna()
        if not is_chosen.any() or not (table["stage"] < stage).any():
            continue
        late = table.loc[is_chosen, ["pe", "cause_pe", "waited"]]
        lost, roots = _losses(table.loc[table["stage"] < stage, ["pe", *ROOT, "seconds"]], len(outside))
        unexplained = late["waited"] - _excess(outside, late).clip(0)
        part = (np.minimum(unexplained, _excess(lost, late)) / late["waited"]).clip(0, 1)
        moved = _scaled(table.loc[part.index[part > 0]], part[part > 0])
        root = roots.reindex(moved["cause_pe"])
        moved = moved.assign(follows=True, measured=0.0, count=0, snapshots=0, **{of: root[of].array for of in ROOT})
        table = _scaled(table, 1 - part.reindex(table.index, fill_value=0))
        table = pd.concat([table, moved.astype(table.dtypes)], ignore_index=True)
    return table.drop(columns=["stage", "waited"])[table["seconds"] > 0].reset_index(drop=True)


def _waited(table: pd.DataFrame, is_late: "pd.Series[bool]") -> np.ndarray:
    """For each row, how long its PE waited for its cause in all; NaN if it has none."""
    waited, has_cause = np.full(len(table), np.nan), (table["cause_pe"] != NONE).to_numpy()
    rows = table[["pe", "cause_pe"]].assign(seconds=table["seconds"] * is_late)
    for (own,) in blocks_of(table["pe"]):
        waited[own & has_cause] = rows[own & has_cause].groupby(["pe", "cause_pe"])["seconds"].transform("sum")
    return waited


def _losses(rows: pd.DataFrame, pes: int) -> tuple["pd.Series[float]", pd.DataFrame]:
    """By PE: all that it lost, and the `ROOT` at which it lost most beyond the average PE."""

    def summed(own: pd.DataFrame) -> pd.DataFrame:
        sums = own.groupby(["pe", *ROOT], as_index=False, observed=True)[["seconds"]].sum()
        return sums.assign(by_reason=sums.groupby(["pe", "root_reason"], observed=True)["seconds"].transform("sum"))

    def largest(own: pd.DataFrame) -> pd.DataFrame:
        # One PE's own cost in a call is often another's in the matching call, so the kind of loss is chosen first.
        return own.sort_values(["by_reason", "seconds"]).drop_duplicates("pe", keep="last")

    by_root = in_blocks(rows, summed)
    by_root["by_reason"] -= by_root.groupby("root_reason", observed=True)["seconds"].transform("sum") / pes
    by_root["seconds"] -= by_root.groupby(ROOT, observed=True)["seconds"].transform("sum") / pes
    return rows.groupby("pe")["seconds"].sum(), in_blocks(by_root, largest).set_index("pe")


def _excess(by_pe: "pd.Series[float]", rows: pd.DataFrame) -> np.ndarray:
    """How much more the awaited PE has than the one that waits."""
    cause, own = (by_pe.reindex(rows[name]).fillna(0.0).to_numpy() for name in ("cause_pe", "pe"))
    return np.asarray(cause - own)


def _scaled(rows: pd.DataFrame, part: "pd.Series[float]") -> pd.DataFrame:
    return rows.assign(
        seconds=rows["seconds"] * part, error=rows["error"] * part**0.5, variance=rows["variance"] * part
    )
