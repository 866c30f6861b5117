"""The summary's sections on wait states and two-sided messages."""

from collections import defaultdict
from collections.abc import Iterator
from operator import itemgetter
from typing import Any

from pcntr.analyses.waits.charges import PART_OF
from pcntr.units import format_bytes, format_seconds

Json = dict[str, Any]

_LEAST_SHARE_LISTED = 0.001


def waits_lines(summary: Json) -> Iterator[str]:
    if summary["waits"] is None:
        return
    details = summary["wait_details"]
    patterns = defaultdict(list)
    for row in summary["waits"]:
        patterns[row["pattern"]].append(row)
    totals = {pattern: sum(row["seconds"] for row in rows) for pattern, rows in patterns.items()}
    least = _LEAST_SHARE_LISTED * summary["seconds"]
    listed = sorted((pattern for pattern in totals if totals[pattern] >= least), key=lambda pattern: -totals[pattern])
    yield "Wait states (time on all PEs, and the largest part)" if listed else "Wait states: none of note"
    for pattern in listed:
        row = patterns[pattern][0]
        cause = "" if row["cause_pe"] is None else f", caused by PE {row['cause_pe']}{_at(row['cause_site'])}"
        part = f"; part of {PART_OF[pattern]}" if pattern in PART_OF else ""
        yield (
            f"  {pattern:<18}{format_seconds(totals[pattern]):>8}  PE {row['pe']} for {format_seconds(row['seconds'])}"
            f"{_at(row['site'])}{cause}{part}"
        )
    if details["pairs"]:
        yield "  {unneeded:,} of {pairs:,} pairwise synchronizations moved no data ({unneeded_share:.1%})".format(
            **details
        )
    if details["clock_error_seconds"]:
        yield f"  The hosts' clocks are aligned to within {format_seconds(details['clock_error_seconds'])}"


def messages_lines(summary: Json) -> Iterator[str]:
    messages = summary["messages"]
    if not messages["totals"]:
        return
    yield "Two-sided messages (on all PEs)"
    for label, side, size in (("Sends", "send", "bytes_sent"), ("Receives", "receive", "bytes_received")):
        issued, completed, moved = (
            sum(row[name] for row in messages["totals"]) for name in (f"issued_{side}", f"completed_{side}", size)
        )
        yield f"  {label:<10} {issued:,} issued, {completed:,} completed, {format_bytes(moved)}"
    if messages["queues_reason"]:
        yield f"  {'Queues':<10} not available, because {messages['queues_reason']}"
        return
    peaks = []
    for queue in ("unexpected", "posted"):
        row = max(messages["queue_peaks"], key=itemgetter(queue))
        peaks.append(f"{row[queue]:,} {queue}" + f" (PE {row['pe']})" * (row[queue] > 0))
    yield f"  {'Queues':<10} the most seen was {' and '.join(peaks)}"


def _at(site: str | None) -> str:
    return f" at {site}" if site else ""
