"""Much time in waits for a flag or a signal."""

from collections.abc import Iterator

import pandas as pd

from pcntr.analyses.findings.blame import Blame, blames
from pcntr.analyses.findings.culprits import in_function
from pcntr.analyses.findings.facts import Facts
from pcntr.analyses.findings.finding import Finding
from pcntr.analyses.matrix import matrix
from pcntr.analyses.waiting import LATE, SIGNAL


def _in_flag_calls(facts: Facts, rows: pd.DataFrame) -> "pd.Series[bool]":
    return rows["call"].isin({line.call for line in facts.lines if line.traits.flag})


def is_for_flag(facts: Facts) -> "pd.Series[bool]":
    """Which rows of the table wait for a flag, or for a PE that does."""
    table, directly = facts.table, _in_flag_calls(facts, facts.table)
    return (directly & (table["reason"] == LATE)) | ((table["reason"] == SIGNAL) & bool(directly.any()))


def find(facts: Facts) -> Iterator[Finding]:
    for blame in blames(facts, facts.table[is_for_flag(facts)]):
        directly = _in_flag_calls(facts, blame.rows)
        here = Blame(facts, blame.rows[directly]) if directly.any() else blame
        longest, message = here.longest, here.describe("for a flag")
        if (writer := _likely_writer(facts, longest)) is not None:
            message += f" Most writes to PE {longest} come from PE {writer}, the likely writer."
        if len(here.causes) == 1 and here.culprit:
            message += in_function(here)
        elif len(here.causes) == 1 and here.place:
            message += f" Meanwhile {here.who} was mostly in the program's own code{here.place}."
        advice = (
            f"Let {'the writer' if writer is None else f'PE {writer}'} send its data and flag before its other work, "
            "or move work that does not need them ahead of this wait."
        )
        if here.in_turn:
            message += " They wait for each other in turn."
            advice = (
                "Have each PE send as early as it can, and do the work that needs no incoming data before this wait. "
                "If the steps vary in length, even them out."
            )
        yield facts.finding(
            "wait-for-signal",
            here.line,
            blame.cost,
            message,
            f"{advice} If the waits are many and short, signal once for a larger block.",
            here.evidence | {"calls": here.line.calls if here.line else None, "likely_writer": writer},
            pes=here.waiters,
            cause=here.cause if len(here.causes) == 1 else (),
        )


def _likely_writer(facts: Facts, pe: int) -> int | None:
    """The PE that made most of the writes to `pe`, if any did. pcntr does not see which write sets the flag."""
    traffic = matrix(facts.source.on_all_pes())
    pairs = traffic.pairs
    pairs = pairs[(pairs["target"] == pe) & (pairs["origin"] != pe)]
    writes = pairs["writes"].to_numpy(float)
    if traffic.block > 1 or not writes.any() or 2 * writes.max() <= writes.sum():
        return None
    return int(pairs["origin"].to_numpy()[writes.argmax()])
