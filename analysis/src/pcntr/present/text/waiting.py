"""The summary's sections on wait states and two-sided messages."""

from collections import defaultdict
from collections.abc import Iterator

from pcntr.analyses.waits.charges import PART_OF
from pcntr.present.one_sided import UNEVEN
from pcntr.present.results import Results, Row
from pcntr.present.text.columns import wrapped
from pcntr.units import format_bytes, format_seconds

_LEAST_SHARE_LISTED = 0.001


def _patterns(of: Results) -> list[tuple[str, float, Row]]:
    """Each notable one by falling time, with its seconds on all PEs and the row of its largest part."""
    rows = defaultdict(list)
    for row in of.waits.by_pe if of.waits else ():
        rows[row["pattern"]].append(row)
    totals = [(pattern, sum(row["seconds"] for row in own), own[0]) for pattern, own in rows.items()]
    least = _LEAST_SHARE_LISTED * of.time.run_seconds
    return sorted((total for total in totals if total[1] >= least), key=lambda total: -total[1])


def waits_line(of: Results) -> list[str]:
    """Only for a run with `--waits`."""
    largest = [f"{name} {format_seconds(seconds)}" for name, seconds, _ in _patterns(of) if name not in PART_OF][:3]
    return wrapped(f"Largest wait states, on all {of.pe_word}s: {', '.join(largest)}.") if largest else []


def waits_lines(of: Results) -> Iterator[str]:
    if of.waits is None:
        return
    details, listed = of.waits.details, _patterns(of)
    word = of.pe_word
    none = "Wait states: unknown, because records are lost" if of.waits.seconds is None else "Wait states: none of note"
    yield f"Wait states (time on all {word}s, and the largest part)" if listed else none
    for pattern, seconds, row in listed:
        cause = "" if row["cause_pe"] is None else f", caused by {word} {row['cause_pe']}{_at(row['cause_site'])}"
        part = f"; part of {PART_OF[pattern]}" if pattern in PART_OF else ""
        yield (
            f"  {pattern:<18}{format_seconds(seconds):>8}  {word} {row['pe']} "
            f"for {format_seconds(row['seconds'])}"
            f"{_at(row['site'])}{cause}{part}"
        )
    if details["pairs"]:
        yield "  {unneeded:,} of {pairs:,} pairwise synchronizations moved no data ({unneeded_share:.1%})".format(
            **details
        )
    if details["clock_error_seconds"]:
        yield f"  The hosts' clocks are aligned to within {format_seconds(details['clock_error_seconds'])}"


def messages_lines(of: Results) -> Iterator[str]:
    messages = of.messages
    if not any(messages.sums.values()):
        return
    yield f"Two-sided messages (on all {of.pe_word}s)" + (": counts are lower bounds" if messages.lower_bounds else "")
    for label, side, size in (("Sends", "send", "bytes_sent"), ("Receives", "receive", "bytes_received")):
        issued, completed, moved = (messages.sums[name] for name in (f"issued_{side}", f"completed_{side}", size))
        bound = "about " if messages.lower_bounds else "at most "
        bound *= side == "receive" and messages.receives_count_buffers
        yield f"  {label:<10} {issued:,} issued, {completed:,} completed, {bound}{format_bytes(moved)}"
    for one in messages.bounds:
        yield f"  {'Not exact':<10} {one.reason}"
    ratios = [
        f"{name} {row['max_over_mean']:.2f}" + f" ({of.pe_word} {row['max_pe']})" * (row["max_over_mean"] >= UNEVEN)
        for metric, name in (("operations", "sends"), ("bytes", "bytes sent"), ("target", "receives"))
        if (row := messages.imbalance[metric])["max_over_mean"]
    ]
    if ratios and of.pes > 1:
        yield f"  {'Max/mean':<10} {', '.join(ratios)}"
    if messages.grid:
        yield "  {:<10} {}×{} {}s".format("Grid", *messages.grid, of.pe_word)
    if messages.queues_reason:
        yield f"  {'Queues':<10} not available, because {messages.queues_reason}"
        return
    peaks = (
        f"{row[queue]:,} {queue}" + (f" ({of.pe_word} {row['pe']})" if row[queue] else "")
        for queue, row in messages.deepest.items()
    )
    yield f"  {'Queues':<10} the most seen was {' and '.join(peaks)}"


def _at(site: str | None) -> str:
    return f" at {site}" if site else ""
