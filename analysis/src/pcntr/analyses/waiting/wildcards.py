"""What receives from any source do to the needs of messages. docs/reference/run-format.md has the keys."""

import numpy as np
import pandas as pd

from pcntr.analyses.waiting.reasons import NEVER
from pcntr.analyses.waiting.steps import Steps, cells, nearest

_POSTED, _ENDED, _LOST = (number << 40 for number in (1, 2, 3))
_KEYS = 1 << 48


def with_wildcards(asks: pd.DataFrame, steps: Steps) -> pd.DataFrame:
    """Corrects the `step` that each `pe` needs of its `peer`. One that is in `doubt` may have been taken or not."""
    asks = asks.assign(doubt=False)
    counters = pd.MultiIndex.from_frame(steps.table[["pe", "key"]].drop_duplicates())
    for sends, (sender, receiver) in enumerate((("peer", "pe"), ("pe", "peer"))):
        communicator = asks["key"] - 1 - 2 * asks["pe"] - sends
        is_affected = pd.MultiIndex.from_arrays([asks[receiver], (communicator + _POSTED) % _KEYS]).isin(counters)
        if is_affected.any():
            of = asks[is_affected].assign(base=communicator, sender=asks[sender], receiver=asks[receiver])
            asks.loc[is_affected, "step"], asks.loc[is_affected, "doubt"] = _corrected(of, steps, bool(sends))
    return asks


def _corrected(of: pd.DataFrame, steps: Steps, sends: bool) -> tuple[np.ndarray, np.ndarray]:
    def count(pe: str, offset: "int | pd.Series[int]", deadline: "np.ndarray | pd.Series[int]") -> np.ndarray:
        return steps.count(of[pe], (of["base"] + offset) % _KEYS, deadline)

    def final(pe: str, offset: "int | pd.Series[int]") -> np.ndarray:
        counting = steps.table[steps.table["steps"] < NEVER]
        rows = nearest(counting, pe=of[pe], key=(of["base"] + offset) % _KEYS, deadline=np.full(len(of), NEVER))
        return cells(counting, "steps", rows, 0)

    # Receives that never told their source took what this sender sent in all beyond the receives that named it.
    lost, lost_in_all = count("receiver", _LOST, of["deadline"]), final("receiver", _LOST)
    taken = (final("sender", 1 + 2 * of["receiver"]) - final("receiver", 2 + 2 * of["sender"])).clip(0, lost_in_all)
    least, most = (taken - lost_in_all + lost).clip(0), np.minimum(taken, lost)
    step = of["step"].to_numpy()
    surely_late_below, done_from = (step - most, step - least) if sends else (step + least, step + most)
    there = steps.count(of["peer"], of["key"], of["deadline"])
    doubt = (there >= surely_late_below) & (there < done_from)
    if not sends:
        return surely_late_below, doubt
    # One that was open took the message, if such a receive ended before one named this sender.
    ended = count("receiver", _ENDED, of["deadline"])
    is_open = count("receiver", _POSTED, of["deadline"]) > ended
    matched = is_open & (count("receiver", _ENDED, steps.reached(of["peer"], of["key"], surely_late_below)) > ended)
    return np.where(matched, 0, surely_late_below), doubt & ~matched
