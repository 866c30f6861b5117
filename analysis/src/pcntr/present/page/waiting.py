"""The sections on wait states and two-sided messages."""

from functools import partial

from pcntr import plot
from pcntr.analyses.waits.charges import PART_OF
from pcntr.engine.frames import share
from pcntr.format.schema import QUEUE_DEPTHS
from pcntr.present.details import Details
from pcntr.present.page.blocks import Column, Fact, FactList, Picture, Section, Text, table
from pcntr.present.results import Results, Row
from pcntr.units import format_bytes, format_count, format_pes, format_seconds, format_share, or_unknown

_MOST_ROWS = 24


def waits(of: Results, details: Details) -> Section:
    section = Section("waits", "Wait states")
    if of.waits is None or of.waits.seconds is None:
        return section
    counts = of.waits.details
    facts = [
        Fact("waiting, per PE", format_seconds(of.waits.seconds / details.selected_pes)),
        Fact("of the time", or_unknown(format_share, share(of.waits.seconds, of.time.seconds_on_all_pes))),
    ]
    if counts["unneeded_share"] is not None:
        label = f"of {counts['pairs']:,} pairwise synchronizations unneeded"
        facts.append(Fact(label, format_share(counts["unneeded_share"])))
    if counts["clock_error_seconds"] != 0:
        facts.append(Fact("error between clocks", or_unknown(format_seconds, counts["clock_error_seconds"])))
    section.blocks.append(FactList(facts))
    if details.waits_by_site:
        section.blocks.append(Picture(plot.waits, "The time that each PE waited, and made others wait"))
        listed = table(
            [_in_words(row, of.pe_word) for row in details.waits_by_site],
            Column("pattern", "Pattern"),
            Column("site", "Waited at", code=True),
            Column("call", "In", code=True),
            Column("seconds", "Time per PE", format_seconds, bar=True),
            Column("count", "Waits", format_count),
            Column("cause", "Mostly for"),
            most=_MOST_ROWS,
        )
        section.blocks.append(listed)
    if counts["pairs"]:
        listed = table(
            details.synchronizations,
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


def _in_words(row: Row, word: str) -> Row:
    part = f" (part of {PART_OF[row['pattern']]})" if row["pattern"] in PART_OF else ""
    site = f" at {row['cause_site']}" if row["cause_site"] else ""
    cause = format_pes(row["cause_pes"], 3, word) + site if row["cause_pes"] else "unknown"
    return row | {"pattern": row["pattern"] + part, "cause": cause}


def messages(of: Results) -> Section:
    section = Section("messages", "Two-sided messages")
    totals, sums = of.messages.totals, of.messages.sums
    if not any(sums.values()):
        return section
    bound = "≥ " if of.messages.lower_bounds else ""
    depths = {queue: row[queue] for queue, row in of.messages.deepest.items()}
    facts = [
        Fact("sends", bound + format_count(sums["issued_send"])),
        Fact("sent", bound + format_bytes(sums["bytes_sent"])),
        Fact("receives completed", bound + format_count(sums["completed_receive"])),
        *(Fact(f"deepest {queue} queue", or_unknown(format_count, depths.get(queue))) for queue in QUEUE_DEPTHS),
    ]
    section.blocks.append(FactList(facts))
    if of.pes > 1 and sums["issued_send"]:
        matrix = partial(plot.matrix, value="bytes" if sums["bytes_sent"] else "operations", two_sided=True)
        section.blocks.append(Picture(matrix, "Messages from each sender to each receiver"))
        if of.messages.spans_hosts:
            section.blocks.append(Picture(partial(matrix, by_host=True), "Messages between hosts"))
        imbalance = partial(plot.imbalance, grid=of.messages.grid, two_sided=True)
        section.blocks.append(Picture(imbalance, f"The messages that each {of.pe_word} sent and received"))
    if any(depths.values()):
        section.blocks.append(Picture(plot.queues, "The depth of the deepest message queues over time"))
    listed = table(
        totals if len(totals) <= _MOST_ROWS else sorted(totals, key=lambda row: -row["bytes_sent"]),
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
