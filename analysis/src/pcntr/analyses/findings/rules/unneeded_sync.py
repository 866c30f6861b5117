"""Synchronization between PEs that exchange nothing, by the records of `--waits`."""

from collections.abc import Iterator

from pcntr.analyses.findings.cost import Cost
from pcntr.analyses.findings.facts import Facts
from pcntr.analyses.findings.finding import Finding
from pcntr.analyses.waits.result import waits
from pcntr.engine.frames import records

FEWEST_EPOCHS = 3
"""For each PE, at the site."""
_MOST_UNNEEDED_SHARE = 0.5
"""A site is reported if over this share of its pairwise synchronizations move no data."""


def find(facts: Facts) -> Iterator[Finding]:
    for site in records(waits(facts.source).synchronizations):
        if site["unneeded"] <= _MOST_UNNEEDED_SHARE * site["pairs"] or site["epochs"] < FEWEST_EPOCHS * site["pes"]:
            continue
        share = site["unneeded"] / site["pairs"]
        partners, needed = site["pairs"] / site["epochs"], (site["pairs"] - site["unneeded"]) / site["epochs"]
        line = facts.line_at(site["site"], site["call"])
        yield facts.finding(
            "unneeded-sync",
            line,
            facts.time_in(line) * share if line else Cost(),
            f"{share:.1%} of the {site['pairs']:,} pairwise synchronizations in {site['call'] or 'a call'} move no "
            f"data: a PE synchronizes with {partners:,.4g} others on average, and {needed:,.3g} of them accessed it.",
            "Use MPI_Win_post, MPI_Win_start, MPI_Win_complete and MPI_Win_wait, with groups of only the neighbours."
            if line and line.traits.meets
            else "Give MPI_Win_post only the ranks that access the window, and MPI_Win_start only their targets.",
            {"pairs": site["pairs"], "unneeded": site["unneeded"], "unneeded_share": share, "epochs": site["epochs"]},
        )
