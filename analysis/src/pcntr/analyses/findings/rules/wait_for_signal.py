"""Much time in waits for a flag or a signal."""

from collections.abc import Iterator

import pandas as pd

from pcntr.analyses.findings import wording
from pcntr.analyses.findings.blame import Blame
from pcntr.analyses.findings.cost import LATE, OWN
from pcntr.analyses.findings.facts import Facts
from pcntr.analyses.findings.finding import Finding
from pcntr.analyses.matrix import matrix
from pcntr.units import format_pes, format_seconds

LEAST_SECONDS = 0.02
"""A shorter wait can be the skew with which PEs start, or one that lost its core for a moment."""


def is_for_flag(facts: Facts) -> "pd.Series[bool]":
    """Which rows of `Causes.table` wait for a flag, or for a PE that does."""
    table = facts.causes.table
    calls = {line.call for line in facts.lines if line.kind in ("wait", "test")}
    is_first = table["root_call"] == ""
    return table["root_call"].isin(calls) | (
        is_first & (table["call"].isin(calls) | (table["for_flag"] == 1) & bool(calls))
    )


def find(facts: Facts) -> Iterator[Finding]:
    table = facts.causes.table
    rows = table[is_for_flag(facts) & table["reason"].isin((LATE, OWN))]
    lines = [line for line in facts.lines if line.kind in ("wait", "test")]
    rows, later = rows[rows["root_call"] == ""], rows[rows["root_call"] != ""]
    behind = rows[~rows["call"].isin({line.call for line in lines})]
    for line in sorted(lines, key=lambda line: -line.ns):
        here = Blame(facts, rows[(rows["site"] == line.place.name) & (rows["call"] == line.call)], later)
        # Tests between pieces of work are no waiting, and the account has told them from a loop of tests.
        if line.kind == "test" and len(facts.causes.account.stretches) and (here.rows["reason"] == OWN).all():
            continue
        if here.rows.empty or not facts.is_large(here.cost) or here.by_waiter.max() < LEAST_SECONDS:
            continue
        longest, seconds = here.longest, float(here.by_waiter.max())
        time = format_seconds(seconds) if here.pattern else wording.about_seconds(seconds)
        rest = [pe for pe in here.waiters if pe != longest]
        others = f", and {format_pes(rest)} at least half as long" if rest else ""
        message = f"PE {longest} waited {time} for a flag in {line.call}{others}."
        if (writer := _likely_writer(facts, longest)) is not None:
            message += f" Most writes to PE {longest} come from PE {writer}, the likely writer."
        if len(here.causes) == 1 and here.place:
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
            line,
            here.cost + facts.cost_of(behind),
            message,
            f"{advice} If the waits are many and short, signal once for a larger block.",
            {"calls": line.calls, "pe": longest, "longest_seconds": seconds, "likely_writer": writer},
            pes=here.waiters,
        )
        behind = behind[:0]


def _likely_writer(facts: Facts, pe: int) -> int | None:
    traffic = matrix(facts.source.on_all_pes())
    pairs = traffic.pairs
    pairs = pairs[(pairs["target"] == pe) & (pairs["origin"] != pe)]
    writes = pairs["writes"].to_numpy(float)
    if traffic.block > 1 or not writes.any() or 2 * writes.max() <= writes.sum():
        return None
    return int(pairs["origin"].to_numpy()[writes.argmax()])
