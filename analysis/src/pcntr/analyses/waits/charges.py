"""What the patterns have in common: charging a wait to a call, and finding the last of several events."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

PATTERNS = (
    *("late_post", "early_transfer", "early_wait", "late_complete", "wait_at_fence", "early_fence"),
    *("wait_at_barrier", "wait_at_create", "wait_at_free", "lock_contention", "wait_for_progress"),
    *("wait_for_signal", "late_sender", "wait_at_collective", "late_receiver"),
)
PART_OF = {"late_complete": "early_wait", "early_fence": "wait_at_fence"}
"""Patterns whose time is also in another's."""

CALL = ["pe", "thread", "key", "site", "start", "end"]
CALL_ID = ["pe", "thread", "start"]
CAUSE = ["awaited", "cause_pe", "cause_site"]
WAIT_COLUMNS = ("pattern", *CALL, "cause_pe", "cause_site")
EPOCH_COLUMNS = (*CALL, "pairs", "needed")


def no_rows(columns: tuple[str, ...]) -> pd.DataFrame:
    return pd.DataFrame({name: np.empty(0, np.int64) for name in columns})


@dataclass
class FoundWaits:
    """The waits found so far. Each pattern adds its own with `charge`."""

    slack_ns: int
    """How far two PEs' clocks can be apart."""
    waits: list[pd.DataFrame] = field(default_factory=lambda: [no_rows(WAIT_COLUMNS)])
    epochs: list[pd.DataFrame] = field(default_factory=lambda: [no_rows(EPOCH_COLUMNS)])
    """The calls that closed an exposure epoch, with how many other PEs each synchronized and how many had to."""
    unmatched: int = 0
    """Calls whose counterparts on other PEs are not all in the records."""

    def in_progress(self, calls: pd.DataFrame) -> pd.DataFrame:
        """The calls during which the `awaited` instant came."""
        return calls[(calls["awaited"] > calls["start"]) & (calls["awaited"] <= calls["end"] + self.slack_ns)]

    def charge(self, pattern: str, calls: pd.DataFrame) -> pd.DataFrame:
        """`calls` has the columns of CALL and CAUSE. Returns the waits, each with `end` at its own end."""
        waits = self.in_progress(calls)
        waits = waits.assign(end=np.minimum(waits["awaited"], waits["end"]), pattern=PATTERNS.index(pattern))
        waits = waits[waits["end"] > waits["start"]]
        self.waits.append(waits[list(WAIT_COLUMNS)].astype("int64"))
        return waits


def latest(rows: pd.DataFrame, by: list[str], time: str) -> pd.DataFrame:
    """The row of each group that has the greatest `time`."""
    return rows.sort_values(time, kind="stable").drop_duplicates(by, keep="last")


def as_cause(rows: pd.DataFrame, time: str, *keep: str) -> pd.DataFrame:
    """The columns of CAUSE, from rows of the PEs that are waited for."""
    return rows[list(keep)].assign(awaited=rows[time], cause_pe=rows["pe"], cause_site=rows["site"])


def longest_calls(transfers: pd.DataFrame) -> pd.DataFrame:
    """Rows of transfers, with the times and site of the longest call among them."""
    return transfers.assign(**{name: transfers[f"longest_{name}"] for name in ("start", "end", "site")})
