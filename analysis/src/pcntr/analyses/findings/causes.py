"""Splits the time in each line by its root cause, so that no second has two."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from pcntr.analyses import totals
from pcntr.analyses.account import Account, account
from pcntr.analyses.edges import edges
from pcntr.analyses.findings.cost import IN_CALL, LATE, LOCK, NO_CPU, OWN, PROGRESS, STALL
from pcntr.analyses.findings.stalls import RUN, Stall
from pcntr.analyses.findings.waiting import NOBODY, seconds_at, waiting_table
from pcntr.callsites.lines import Line
from pcntr.callsites.source import Source

STARVED_SHARE = 0.03
"""A PE that lacked a CPU for less of the run than this only met the usual noise of a host."""

_PLACE = ["pe", "site", "call"]


class Causes:
    """`table` has the columns of `waiting.COLUMNS`, and a row for each part of each PE's time in each line.

    `measured` is the row's time before any of it went to another cause.
    """

    def __init__(self, source: Source, lines: Sequence[Line], seconds: float, stall: Stall | None) -> None:
        # Lines have no time line of their own, so a time range keeps the proportions of the whole phases.
        self.account: Account = account(source.with_selection(replace(source.selection, start_ns=None, end_ns=None)))
        self.useful = self.account.pes.set_index("pe")["useful_seconds"].astype("float64")
        """Each PE's time outside the library."""
        self._no_cpu = _no_cpu_shares(source) * seconds
        self._meetings = {
            line.call
            for line in lines
            if line.kind in ("barrier", "collective", "free") or line.call == "MPI_Win_fence"
        }
        times = _times(lines)
        waits = waiting_table(source, self.account, times)
        own = times["seconds"] - seconds_at(waits, times, _PLACE)
        table = pd.concat([waits, times.assign(seconds=own.clip(lower=0), reason=OWN)], ignore_index=True)
        table = table.fillna({"cause_pe": NOBODY, "error": np.inf}).astype({"cause_pe": "int64"})
        table = table.fillna(dict.fromkeys(table.select_dtypes(exclude="number"), ""))
        table["measured"] = table["seconds"]
        table = self._after_earlier_losses(self._with_starvation(_with_stall(table, stall, lines)))
        table = self._along_chains(table)
        self.table = table[table["seconds"] > 0].reset_index(drop=True)

    def _with_starvation(self, table: pd.DataFrame) -> pd.DataFrame:
        """When a PE lacked a CPU is not known, so it is taken to be whenever that would lead to a wrong finding."""
        if self._no_cpu.empty:
            return table
        is_own = table["reason"] == OWN
        of_pe = self._no_cpu.reindex(table["pe"].where(is_own, table["cause_pe"]), fill_value=0.0).to_numpy()
        lacked = np.where(~is_own & (table["cause_pe"] == NOBODY), self._no_cpu.max(), of_pe)
        # A transfer keeps its time: it gains from a change whether or not the PE had a CPU throughout.
        suspect = table["seconds"] * ((table["reason"] != STALL) & ~(is_own & (table["moves"] == 1)))
        whole = suspect.groupby([table["pe"], table["cause_pe"], is_own]).transform("sum")
        return _moved(table, (suspect > 0) * (lacked / whole).clip(upper=1).fillna(0), reason=NO_CPU)

    def _after_earlier_losses(self, table: pd.DataFrame) -> pd.DataFrame:
        """A PE that does no more work than another, but lost time in the library, is late for that reason."""
        for reason in (PROGRESS, LOCK, OWN):
            losses = table[table["reason"] == reason]
            late = table["seconds"] * ((table["reason"] == LATE) & (table["cause_pe"] != NOBODY))
            if losses.empty or not late.any():
                continue
            pair = [table["pe"], table["cause_pe"]]
            waited = late.groupby(pair).transform("sum")
            unexplained = waited - _excess(self.useful.fillna(0), table).clip(0)
            lost = _excess(losses.groupby("pe")["seconds"].sum(), table)
            # Waiting that went on during the loss already has this reason.
            lost -= (table["seconds"] * (table["reason"] == IN_CALL)).groupby(pair).transform("sum") * (reason == OWN)
            part = (late > 0) * (np.minimum(unexplained, lost).clip(0) / waited).fillna(0)
            largest = losses.sort_values("seconds").drop_duplicates("pe", keep="last").set_index("pe")
            root = largest.reindex(table["cause_pe"]).set_index(table.index)
            where = {"root_site": root["site"], "root_call": root["call"], "pattern": ""}
            table = _moved(table, part, reason=IN_CALL if reason == OWN else reason, **where)
        return table

    def _along_chains(self, table: pd.DataFrame) -> pd.DataFrame:
        """A PE that does no more work than another, but waited for a third or for a message, is late for that reason.

        Such waiting gets the earlier wait as its root. Snapshots have already followed the waits that overlap.
        """
        is_late = (table["reason"] == LATE) & (table["cause_pe"] != NOBODY)
        waited = (table["seconds"] * is_late).groupby([table["pe"], table["cause_pe"]]).transform("sum")
        for_work = is_late & (2 * _excess(self.useful.fillna(0), table) > waited)
        at_meeting = table["call"].isin(self._meetings)
        roots = table.assign(for_work=for_work)[for_work | (is_late & ~at_meeting)]
        roots = roots.groupby(["pe", "site", "call", "for_work"], as_index=False)["seconds"].sum()
        largest = roots.sort_values("seconds").drop_duplicates("pe", keep="last").set_index("pe")
        root = largest.reindex(table["cause_pe"]).set_index(table.index)
        follows = is_late & ~for_work & (at_meeting | ((table["pattern"] != "") & root["for_work"].eq(True)))
        follows &= (root["site"] != table["site"]) | (root["call"] != table["call"])
        part = follows * (root["seconds"] / waited).clip(upper=1).fillna(0)
        return _moved(table, part, root_site=root["site"], root_call=root["call"])


def _no_cpu_shares(source: Source) -> "pd.Series[float]":
    """The share of the run for which each starved PE was runnable without a CPU."""
    everyone = source.on_all_pes()
    lacked = edges(everyone).set_index("pe")["no_cpu_seconds"].astype("float64").dropna()
    if lacked.empty:
        return lacked
    shares = lacked / totals.times(everyone).set_index("pe")["seconds"].astype("float64")
    return shares[shares >= STARVED_SHARE].clip(upper=1)


def _times(lines: Sequence[Line]) -> pd.DataFrame:
    rows = [
        (pe, line.place.name, line.call, seconds, *traits)
        for line in lines
        for traits in [(line.is_transfer, line.is_transfer and line.is_local)]
        for pe, seconds in zip(line.pes.tolist(), (line.per_pe("wall_ns") / 1e9).tolist(), strict=True)
        if seconds
    ]
    types = {"pe": "int64", "site": "object", "call": "object", "seconds": "float64", "moves": "int8", "local": "int8"}
    return pd.DataFrame(rows, columns=list(types)).astype(types)


def _excess(by_pe: "pd.Series[float]", table: pd.DataFrame) -> np.ndarray:
    """How much more the awaited PE has than the one that waits."""
    cause, own = (by_pe.reindex(table[name], fill_value=0.0).to_numpy() for name in ("cause_pe", "pe"))
    return np.asarray(cause - own)


def _moved(table: pd.DataFrame, part: "pd.Series[float]", **changes: object) -> pd.DataFrame:
    """Splits that part off each row, with these changes."""
    moved = table.assign(seconds=table["seconds"] * part, error=table["error"] * part, measured=0.0, **changes)  # type: ignore[arg-type]
    kept = table.assign(seconds=table["seconds"] * (1 - part), error=table["error"] * (1 - part))
    return pd.concat([kept[part < 1], moved[part > 0]], ignore_index=True)


def _with_stall(table: pd.DataFrame, stall: Stall | None, lines: Sequence[Line]) -> pd.DataFrame:
    """A stuck PE spent the stall in one line. Any other may have spent it polling in several."""
    if stall is None or stall.stage != RUN:
        return table
    names = {part.key: line.place.name for line in lines for part in line.parts}
    stuck = pd.DataFrame(
        [(thread.pe, names.get(thread.key), thread.key.call, thread.seconds) for thread in stall.threads],
        columns=[*_PLACE, "seconds"],
    )
    is_stuck = table["pe"].isin(stuck["pe"])
    in_line, on_pe = (table.groupby(keys)["seconds"].transform("sum") for keys in (_PLACE, "pe"))
    part = (seconds_at(stuck, table, _PLACE) / in_line).where(is_stuck, stall.seconds / on_pe)
    return _moved(table, part.clip(upper=1).fillna(0), reason=STALL)
