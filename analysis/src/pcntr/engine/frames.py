"""Builds the pandas objects that analyses return."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd


def frame_of(rows: Iterable[Sequence[Any]], dtypes: Mapping[str, str]) -> pd.DataFrame:
    """A DataFrame with these columns and types. None becomes NA, and integers never pass through floats."""
    columns = list(zip(*rows, strict=True)) or [()] * len(dtypes)
    return pd.DataFrame(
        {name: _column(values, dtype) for (name, dtype), values in zip(dtypes.items(), columns, strict=True)}
    )


def _column(values: Sequence[Any], dtype: str) -> Any:
    if dtype == "UInt64":
        numbers = np.array([(value or 0) % 2**64 for value in values], np.uint64)
        return pd.arrays.IntegerArray(numbers, np.array([value is None for value in values], bool))
    return pd.Series(list(values), dtype=dtype)


def share(part: float | None, whole: float | None) -> float | None:
    return part / whole if part is not None and whole else None


def largest(rows: pd.DataFrame, keys: list[str]) -> tuple[Any, ...]:
    """The values of `keys` that have the most seconds."""
    sums = rows.groupby(keys, as_index=False, observed=True)["seconds"].sum()
    return tuple(sums[keys].iloc[int(sums["seconds"].argmax())])


def records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """Rows as plain Python values for JSON, with None for NA."""
    names = list(frame.columns)
    columns = [frame[name].tolist() for name in names]
    for name, column in zip(names, columns, strict=True):
        for row in np.flatnonzero(frame[name].isna()).tolist():
            column[row] = None
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
