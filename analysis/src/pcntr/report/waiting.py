"""The sections on wait states and two-sided messages."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd

from pcntr import plot
from pcntr.analyses.frames import records, share
from pcntr.analyses.waits.charges import PART_OF
from pcntr.report.blocks import Column, Fact, Facts, Picture, Section, Text, or_unknown, table
from pcntr.run import Run
from pcntr.units import format_bytes, format_count, format_pes, format_seconds, format_share

_MOST_ROWS = 24


def waits(run: Run) -> Section:
    result, section = run.waits(), Section("waits", "Wait states")
    if result.seconds is None:
        return section
    pes = len(run.present)
    facts = [
        Fact("waiting, per PE", format_seconds(result.seconds / pes)),
        Fact("of the time", or_unknown(format_share, share(result.seconds, float(run.times()["seconds"].sum())))),
    ]
    if result.unneeded_share is not None:
        facts.append(
            Fact(f"of {result.pairs:,} pairwise synchronizations unneeded", format_share(result.unneeded_share))
        )
    if result.clock_error != 0:
        facts.append(Fact("error between clocks", or_unknown(format_seconds, result.clock_error)))
    section.blocks.append(Facts(facts))
    if not result.instances.empty:
        section.blocks.append(Picture(partial(plot.waits, run), "The time that each PE waited, and made others wait"))
        listed = table(
            _by_site(result.by_site, pes),
            Column("pattern", "Pattern"),
            Column("site", "Waited at", code=True),
            Column("call", "In", code=True),
            Column("seconds", "Time per PE", format_seconds, bar=True),
            Column("count", "Waits", format_count),
            Column("cause", "Mostly for"),
            most=_MOST_ROWS,
        )
        section.blocks.append(listed)
    if result.pairs:
        listed = table(
            result.synchronizations,
            Column("site", "Epochs close at", code=True),
            Column("call", "In", code=True),
            Column("epochs", "Epochs", format_count),
            Column("pairs", "Pairs synchronized", format_count),
            Column("unneeded", "Of those, moved no data", format_count, bar=True),
            most=_MOST_ROWS,
        )
        section.blocks.append(listed)
    hint = (
        "A wait is charged to the call that was in progress when the awaited event happened, and its cause is the PE "
        "that came last. Look at what that PE does before its call. The cause of wait_for_signal is only the likely "
        "writer."
    )
    section.blocks.append(Text(hint, "hint"))
    return section


def _by_site(by_cause: pd.DataFrame, pes: int) -> Iterator[dict[str, Any]]:
    """A row for each pattern and site, with the site that caused most of it and the PEs that did so there."""
    keys = ["pattern", "call", "site"]
    groups = by_cause.groupby(keys, dropna=False, sort=False)
    totals = groups[["seconds", "count"]].sum().reset_index()
    numbers = groups.ngroup()
    for row in records(totals.assign(number=totals.index).sort_values("seconds", ascending=False)):
        causes = by_cause[numbers == row["number"]].dropna(subset=["cause_pe"])
        cause = "unknown"
        if len(causes):
            sites = causes["cause_site"].fillna("")
            site = causes["seconds"].groupby(sites).sum().idxmax()
            by_pe = causes[sites == site].groupby("cause_pe")["seconds"].sum()
            cause = format_pes(by_pe.index[by_pe >= by_pe.max() / 2], most=3) + f" at {site}" * bool(site)
        part = f" (part of {PART_OF[row['pattern']]})" if row["pattern"] in PART_OF else ""
        yield row | {"pattern": row["pattern"] + part, "seconds": row["seconds"] / pes, "cause": cause}


def messages(run: Run) -> Section:
    result, section = run.messages(), Section("messages", "Two-sided messages")
    totals, peaks = result.totals, result.queue_peaks
    if totals.empty:
        return section
    facts = [
        Fact("sends", format_count(totals["issued_send"].sum())),
        Fact("sent", format_bytes(totals["bytes_sent"].sum())),
        Fact("receives completed", format_count(totals["completed_receive"].sum())),
        *(
            Fact(f"deepest {queue} queue", or_unknown(format_count, None if peaks.empty else peaks[queue].max()))
            for queue in ("unexpected", "posted")
        ),
    ]
    section.blocks.append(Facts(facts))
    if peaks[["unexpected", "posted"]].any(axis=None):
        section.blocks.append(Picture(partial(plot.queues, run), "The depth of the deepest message queues over time"))
    listed = table(
        totals if len(totals) <= _MOST_ROWS else totals.sort_values("bytes_sent", ascending=False, kind="stable"),
        Column("pe", "PE", str),
        Column("issued_send", "Sends", format_count, bar=True),
        Column("completed_send", "Sends completed", format_count),
        Column("bytes_sent", "Sent", format_bytes, bar=True),
        Column("issued_receive", "Receives", format_count, bar=True),
        Column("completed_receive", "Receives completed", format_count),
        Column("bytes_received", "Received", format_bytes, bar=True),
        most=_MOST_ROWS,
    )
    hint = (
        "These are never part of the one-sided totals. An unexpected message arrived before its receive was posted; "
        "a queue of them that keeps growing costs memory, and time in every later receive."
    )
    section.blocks += [listed, Text(hint, "hint")]
    return section
