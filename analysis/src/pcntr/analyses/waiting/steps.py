"""Looks up how far each PE had come at an instant, and when it came further."""

from typing import Any, Literal

import numpy as np
import pandas as pd

from pcntr.analyses.waiting.reasons import NEVER, NONE
from pcntr.engine.counters import Ints


def nearest(table: pd.DataFrame, direction: Literal["backward", "forward"] = "backward", **wanted: Any) -> Ints:
    """For each wanted row, the position of the row of `table` that agrees in all these columns but the last, and in
    that one is the nearest at or before it, or at or after it. NONE where there is none."""
    *by, on = wanted
    left = pd.DataFrame({name: np.asarray(values, np.int64) for name, values in wanted.items()})
    left = left.sort_values(on, kind="stable")
    right = table[[*by, on]].astype("int64").assign(at=np.arange(len(table))).sort_values(on, kind="stable")
    found = np.full(len(left), NONE)
    found[left.index] = pd.merge_asof(left, right, on=on, by=by, direction=direction)["at"].fillna(NONE)
    return found


def cells(table: pd.DataFrame, column: str, rows: Any, otherwise: int = NONE) -> Ints:
    return np.asarray(np.append(table[column].to_numpy(np.int64), otherwise)[rows])


def turns(deadlines: Any, among: Any) -> Any:
    """An order of PEs that tie, in which each comes first in an equal share of the snapshots."""
    golden = np.unique(deadlines, return_inverse=True)[1] * (5**0.5 - 1) / 2
    return (among - golden) % 1


class Steps:
    """`table` has the `steps` that each `pe` had taken under each `key`, from each `deadline` on."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.table = table.sort_values("deadline", kind="stable", ignore_index=True)

    def count(self, pe: Any, key: Any, deadline: Any) -> Ints:
        return cells(self.table, "steps", nearest(self.table, pe=pe, key=key, deadline=deadline), 0)

    def reached(self, pe: Any, key: Any, steps: Any) -> Ints:
        """The first deadline at which the count was that high."""
        return cells(self.table, "deadline", nearest(self.table, "forward", pe=pe, key=key, steps=steps), NEVER)
