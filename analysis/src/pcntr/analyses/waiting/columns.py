"""Keeps the table of waiting small. It has rows for each PE and line, which are millions in a large job.

Its texts are categories, so a `groupby` of them needs `observed=True`, which is the default only from pandas 3 on.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from pcntr.analyses.waiting.reasons import NETWORK, NONE, OWN, REASONS, UNKNOWN
from pcntr.engine.counters import Mask

BLOCK_PES = 8192
METHODS = pd.CategoricalDtype(pd.Index(["", "records", "site times", "snapshots"], dtype=object))

_EMPTY: dict[str, Any] = {
    **{"pe": NONE, "site": "", "call": "", "meets": False, "reason": OWN, "own_reason": "", "doubt": "", "method": ""},
    **{"direct": False, "cause_pe": NONE, "cause_inside": False, "pattern": "", "count": 0, "snapshots": 0},
    **dict.fromkeys(("cause_site", "cause_call", "cause_next_site", "cause_next_call"), ""),
    **dict.fromkeys(("seconds", "error", "variance"), 0.0),
}
_TYPES = {int: np.int32, bool: np.bool_, float: np.float64}


class Texts:
    """One type for all columns of text, so that their cells can take each other's place. It sorts as texts do."""

    def __init__(self, names: Iterable[str]) -> None:
        every = {"", NETWORK, UNKNOWN, *REASONS, *METHODS.categories, *names}
        self.dtype = pd.CategoricalDtype(pd.Index(sorted(every), dtype=object))

    def pick(self, choices: Iterable[str], numbers: Any) -> pd.Categorical:
        """The choice with each of these numbers."""
        listed = pd.Categorical(list(choices), dtype=self.dtype)
        return pd.Categorical.from_codes(listed.codes[np.asarray(numbers)], dtype=self.dtype)

    def complete(self, rows: pd.DataFrame) -> pd.DataFrame:
        """With exactly the table's columns, and no NA."""
        columns = {}
        for name, empty in _EMPTY.items():
            dtype: Any = self.dtype if isinstance(empty, str) else _TYPES[type(empty)]
            if name not in rows:
                columns[name] = pd.Series([empty], dtype=dtype).array.repeat(len(rows))
            elif (column := rows[name]).hasnans:
                columns[name] = pd.Series(np.where(column.notna(), column, empty)).astype(dtype).array
            else:
                columns[name] = column.astype(dtype).array
        return pd.DataFrame(columns, copy=False)


def blocks_of(*pes: Any) -> Iterator[list[Mask]]:
    """For each range of PEs in turn, which items of these arrays lie in it. There is at least one range."""
    numbers = [np.asarray(own).astype(np.int32).clip(0) // BLOCK_PES for own in pes]
    for block in range(max((int(own.max(initial=0)) for own in numbers), default=0) + 1):
        yield [own == block for own in numbers]


def in_blocks(rows: pd.DataFrame, reduce: Callable[[pd.DataFrame], pd.DataFrame]) -> pd.DataFrame:
    """`reduce(rows)`, if that groups by `pe` first. Grouping takes several times the memory of its rows."""
    return pd.concat([reduce(rows[own]) for (own,) in blocks_of(rows["pe"])], ignore_index=True)
