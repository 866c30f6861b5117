"""Much time in waits for a flag or a signal."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pcntr.analyses.findings.facts import Cost, Facts
from pcntr.analyses.findings.finding import MAJOR_SHARE, Finding
from pcntr.analyses.matrix import matrix
from pcntr.analyses.site_lines import Line
from pcntr.analyses.stalls import Stall, find_stall
from pcntr.analyses.waits.result import waits
from pcntr.units import format_pes, format_seconds

LEAST_SECONDS = 0.02
"""A shorter wait can be the skew with which PEs start, or one that lost its core for a moment."""


def find(facts: Facts) -> Iterator[Finding]:
    lines = [line for line in facts.lines if line.kind in ("wait", "test")]
    if not lines:
        return
    stall = find_stall(facts.source)
    signals = waits(facts.source).instances.query("pattern == 'wait_for_signal'")
    totals = signals.groupby(["site", "call", "pe"], observed=True)["seconds"].sum().reset_index()
    for line in lines:
        times = _recorded(facts, line, totals), _sampled(facts, line, stall)
        seconds, cost = max(times, key=lambda time: time[1].at_least)
        if cost.at_least < MAJOR_SHARE * facts.seconds or seconds.max() < LEAST_SECONDS:
            continue
        longest = int(line.pes[seconds.argmax()])
        waiting = line.pes[seconds >= seconds.max() / 2].tolist()
        rest = [pe for pe in waiting if pe != longest]
        others = f", and {format_pes(rest)} at least half as long" if rest else ""
        writer = _likely_writer(facts, longest)
        cause = "" if writer is None else f" Most writes to PE {longest} come from PE {writer}, the likely writer."
        yield facts.finding(
            "wait-for-signal",
            line,
            cost,
            f"PE {longest} waited {format_seconds(float(seconds.max()))} for a flag in {line.call}{others}.{cause}",
            f"Let {'the writer' if writer is None else f'PE {writer}'} send its data and flag before its other work, "
            "or move work that does not need them ahead of this wait. If the waits are many and short, signal once "
            "for a larger block.",
            {"calls": line.calls, "pe": longest, "longest_seconds": float(seconds.max()), "likely_writer": writer},
            pes=waiting,
        )


def _recorded(facts: Facts, line: Line, totals: pd.DataFrame) -> tuple[NDArray[np.float64], Cost]:
    """Each PE's seconds by the records of `--waits`, which need no wake-ups. All 0 without them."""
    here = totals[(totals["site"] == line.place.name) & (totals["call"] == line.call)]
    seconds = here.set_index("pe")["seconds"].reindex(line.pes, fill_value=0).to_numpy(float)
    return seconds, Cost(float(seconds.sum()) / facts.pes)


def _sampled(facts: Facts, line: Line, stall: Stall | None) -> tuple[NDArray[np.float64], Cost]:
    seconds = line.per_pe("wall_ns") / 1e9
    whole = float(seconds.sum())
    keys = {part.key for part in line.parts}
    # A wait that never ended is the finding `stalled`.
    for thread in stall.threads if stall else ():
        if thread.key in keys:
            seconds[line.pes == thread.pe] -= thread.seconds
    seconds = seconds.clip(min=0)
    return seconds, facts.time_in(line) * (float(seconds.sum()) / whole if whole else 0)


def _likely_writer(facts: Facts, pe: int) -> int | None:
    traffic = matrix(facts.source.on_all_pes())
    pairs = traffic.pairs
    pairs = pairs[(pairs["target"] == pe) & (pairs["origin"] != pe)]
    writes = pairs["writes"].to_numpy(float)
    if traffic.block > 1 or not writes.any() or 2 * writes.max() <= writes.sum():
        return None
    return int(pairs["origin"].to_numpy()[writes.argmax()])
