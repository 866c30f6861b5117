"""Waits that take a large share of the run, and synchronization between PEs that exchange nothing."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from pcntr.analyses.findings.facts import Cost, Facts
from pcntr.analyses.findings.finding import MAJOR_SHARE, Finding
from pcntr.analyses.frames import records
from pcntr.analyses.waits.result import Waits, waits
from pcntr.units import format_pes, format_seconds

LEAST_SECONDS = 0.05
"""A shorter wait can be the skew with which PEs start, or a few time slices on a busy host."""
FEWEST_EPOCHS = 3

_BALANCE = "Give {who} less work before {where}, or move work that needs no other PE behind this call."
_POST_EARLY = "Have {who} reach {where} as soon as its buffer is free. With a second buffer it can post a step early."
# What the PEs wait for, and the advice. `wait-for-signal` has a rule of its own, which needs no records.
_TEXTS = {
    "late_post": ("for a target to post", _POST_EARLY),
    "early_transfer": ("for its target to post", _POST_EARLY),
    "early_wait": (
        "for an origin to complete",
        "Have {who} reach {where} sooner, or do the work that needs no incoming data before this call.",
    ),
    "late_complete": (
        "after all data was sent, for an origin to complete",
        "Move {where} up to just after the last transfer of {who}.",
    ),
    "wait_at_fence": (
        "for the last rank to arrive",
        f"{_BALANCE} With post/start/complete/wait only its neighbours would wait.",
    ),
    "early_fence": (
        "while data for them was still being issued",
        "Have {who} issue the transfers at {where} before its other work.",
    ),
    "wait_at_barrier": ("for the last PE to arrive", _BALANCE),
    "wait_at_create": ("for the last rank to arrive", f"{_BALANCE} Or create the window once, at the start."),
    "wait_at_free": ("for the last rank to arrive", f"{_BALANCE} Or keep the window until the end."),
    "lock_contention": (
        "for another PE to release the lock",
        "Take work out of the stretch that ends in {where}, give separate data separate locks, or use atomics.",
    ),
    "wait_for_progress": (
        "for the target to enter the library",
        "Turn on the library's asynchronous progress, or have {who} call MPI_Iprobe in the work before {where}.",
    ),
    "late_sender": (
        "for a message that was not yet sent",
        "Have {who} reach {where} before its other work, or use MPI_Irecv and wait only when the data is needed.",
    ),
}


def find(facts: Facts) -> Iterator[Finding]:
    found = waits(facts.source)
    yield from _patterns(facts, found)
    yield from _unneeded(facts, found)


def _patterns(facts: Facts, found: Waits) -> Iterator[Finding]:
    """A pattern counts as a whole, since its time can be spread over many sites. The finding names the largest."""
    for pattern, of_pes in found.by_pe.groupby("pattern"):
        seconds = float(of_pes["seconds"].sum())
        # Every wait can be off by the error of the clocks.
        sure = of_pes["seconds"] - of_pes["count"] * (found.clock_error or 0)
        large = (
            float(sure.clip(lower=0).sum()) / facts.pes >= MAJOR_SHARE * facts.seconds and sure.max() >= LEAST_SECONDS
        )
        if pattern in _TEXTS and large and found.clock_error is not None:
            yield _finding(facts, str(pattern), of_pes, found.by_site[found.by_site["pattern"] == pattern], seconds)


def _finding(facts: Facts, pattern: str, of_pes: pd.DataFrame, of_sites: pd.DataFrame, seconds: float) -> Finding:
    place = ["call", "site"]
    at_site = of_sites.groupby(place, dropna=False)["seconds"].transform("sum")
    main: dict[str, Any] = records(of_sites[at_site == at_site.max()].head(1))[0]
    caused = float(of_sites["seconds"][of_sites["cause_pe"] == main["cause_pe"]].sum())
    waiting = of_pes["pe"][of_pes["seconds"] >= of_pes["seconds"].max() / 2].tolist()
    longest = records(of_pes.head(1))[0]
    where = f"{main['cause_call']} at {main['cause_site']}" if main["cause_site"] else "its call"
    awaited, advice = _TEXTS[pattern]
    finding = facts.finding(
        pattern.replace("_", "-"),
        None,
        Cost(seconds / facts.pes),
        f"{format_pes(waiting)} wait{'s' * (len(waiting) == 1)} in {main['call'] or 'a call'} {awaited}, "
        f"PE {longest['pe']} the longest with {format_seconds(longest['seconds'])}. "
        f"PE {main['cause_pe']} causes {caused / seconds:.0%} of it, in {where}.",
        advice.format(who=f"PE {main['cause_pe']}" if 2 * caused > seconds else "the late PEs", where=where),
        {
            "waits": int(of_pes["count"].sum()),
            "seconds_on_all_pes": seconds,
            "pe": longest["pe"],
            "longest_seconds": longest["seconds"],
            "cause_pe": main["cause_pe"],
            "cause_share": caused / seconds,
        },
        pes=waiting,
    )
    related = (main["cause_site"],) if main["cause_site"] not in (None, main["site"]) else ()
    return replace(finding, site=main["site"], call=main["call"], related_sites=related)


def _unneeded(facts: Facts, found: Waits) -> Iterator[Finding]:
    for site in records(found.synchronizations):
        if 2 * site["unneeded"] <= site["pairs"] or site["epochs"] < FEWEST_EPOCHS * site["pes"]:
            continue
        share = site["unneeded"] / site["pairs"]
        partners, needed = site["pairs"] / site["epochs"], (site["pairs"] - site["unneeded"]) / site["epochs"]
        finding = facts.finding(
            "unneeded-sync",
            None,
            Cost(site["seconds"] * share / facts.pes),
            f"{share:.1%} of the {site['pairs']:,} pairwise synchronizations in {site['call'] or 'a call'} move no "
            f"data: a PE synchronizes with {partners:,.4g} others on average, and {needed:,.3g} of them accessed it.",
            "Use MPI_Win_post, MPI_Win_start, MPI_Win_complete and MPI_Win_wait, with groups of only the neighbours."
            if site["call"] == "MPI_Win_fence"
            else "Give MPI_Win_post only the ranks that access the window, and MPI_Win_start only their targets.",
            {"pairs": site["pairs"], "unneeded": site["unneeded"], "unneeded_share": share, "epochs": site["epochs"]},
        )
        yield replace(finding, site=site["site"], call=site["call"])
