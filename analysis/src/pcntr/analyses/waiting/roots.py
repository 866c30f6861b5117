"""Finds where each second was first lost. A PE can be late because it lost time in a call, and not for its work."""

import numpy as np
import pandas as pd

from pcntr.analyses.waiting.reasons import LATE, LOCK, NONE, OWN, SIGNAL, UNKNOWN

ROOT = ["root_site", "root_call", "root_reason"]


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
        stage=np.where(table["reason"] == UNKNOWN, np.inf, is_late * (1 + table["meets"])),
    )
    waited = (table["seconds"] * is_late).groupby([table["pe"], table["cause_pe"]]).transform("sum")
    table["waited"] = waited.where(table["cause_pe"] != NONE)
    for stage in (1, 2):
        late, losses = table[(table["stage"] == stage) & table["waited"].notna()], table[table["stage"] < stage]
        if late.empty or losses.empty:
            continue
        unexplained = late["waited"] - _excess(outside, late).clip(0)
        part = (np.minimum(unexplained, _excess(losses.groupby("pe")["seconds"].sum(), late)) / late["waited"]).clip(
            0, 1
        )
        by_root = losses.groupby(["pe", *ROOT], as_index=False)[["seconds"]].sum()
        # One PE's own cost in a call is often another's in the matching call, so the kind of loss is chosen first.
        by_reason = by_root.groupby(["pe", "root_reason"])["seconds"].transform("sum")
        by_reason -= by_root.groupby("root_reason")["seconds"].transform("sum") / len(outside)
        by_root["seconds"] -= by_root.groupby(ROOT)["seconds"].transform("sum") / len(outside)
        ranked = by_root.assign(by_reason=by_reason).sort_values(["by_reason", "seconds"])
        root = ranked.drop_duplicates("pe", keep="last").set_index("pe").reindex(late["cause_pe"])
        moved = _scaled(late, part).assign(follows=True, measured=0.0, count=0, snapshots=0)
        moved[ROOT] = root[ROOT].to_numpy()
        table = pd.concat(
            [_scaled(table, 1 - part.reindex(table.index, fill_value=0)), moved[part > 0]], ignore_index=True
        )
    return table[table["seconds"] > 0].drop(columns=["stage", "waited"]).reset_index(drop=True)


def _excess(by_pe: "pd.Series[float]", rows: pd.DataFrame) -> np.ndarray:
    """How much more the awaited PE has than the one that waits."""
    cause, own = (by_pe.reindex(rows[name]).fillna(0.0).to_numpy() for name in ("cause_pe", "pe"))
    return np.asarray(cause - own)


def _scaled(rows: pd.DataFrame, part: "pd.Series[float]") -> pd.DataFrame:
    return rows.assign(
        seconds=rows["seconds"] * part, error=rows["error"] * part**0.5, variance=rows["variance"] * part
    )
