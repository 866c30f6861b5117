"""The sections on where the time went, and on who waited for whom."""

from pcntr import plot
from pcntr.present import halts, hosts, verdict
from pcntr.present.details import Details
from pcntr.present.page.blocks import NOT_APPLICABLE, Column, Picture, Section, Text, table
from pcntr.present.results import Results, Row
from pcntr.units import format_bytes, format_count, format_pes, format_seconds, format_share

_FUNCTIONS_LISTED = 15
_REASONS = {
    "late": "came late",
    "progress": "made no progress outside the library",
    "lock": "held the lock",
    "signal": "probably had the flag or message to send",
}


def account(of: Results, details: Details) -> Section:
    section = Section("account", "Where the time went")
    if not (opening := verdict.library_time(of)):
        return section
    efficiency = verdict.efficiency(of)
    section.blocks += [Text(text, "verdict") for text in (halts.sentence(of.findings, of.pe_word), opening) if text]
    sentences = (verdict.outside(of), verdict.edges(of), efficiency, *hosts.sentences(of))
    section.blocks += [Text(sentence) for sentence in sentences if sentence]
    if sites := verdict.dearest_sites(of):
        columns = [
            Column("site", "Dearest call sites", code=True),
            Column("call", "Call", code=True),
            Column("seconds", "Time per PE", format_seconds),
            Column("share", "Share", format_share, bar=True),
            Column("calls", "Calls", format_count),
            Column("bytes", "Bytes", format_bytes),
            *([Column("waiting", "Time waiting")] if of.pes > 1 else []),
            Column("waits_for", "For"),
            Column("network", "On the network"),
            Column("unknown", "Unknown"),
        ]
        rows = [site | {"bytes": site["bytes"] or NOT_APPLICABLE} for site in sites]
        section.blocks.append(table(rows, *(column for column in columns if any(row[column.key] for row in rows))))
    section.blocks += [Text(note, "more") for note in verdict.notes(of)]
    hints = []
    if details.has_states and sites:
        section.blocks.append(Picture(plot.states, "PEs against time, coloured by what they were doing"))
        hints.append(
            "The picture shows samples, so a stripe can stand for many shorter calls. A call is orange only where it "
            "was seen to wait, and white is unknown."
        )
    if efficiency:
        hints.append(
            "Load balance is the mean useful time over the longest, and communication efficiency the longest over the "
            f"run's length. {verdict.USEFUL_TIME} ± is the standard error of the sampling."
        )
    if hints:
        section.blocks.append(Text(" ".join(hints), "hint"))
    return section


def causes(of: Results, details: Details) -> Section:
    section = Section("causes", "Who waited for whom")
    if details.causes:
        listed = table(
            [_in_words(row, of.pe_word) for row in details.causes],
            Column("site", "Waited at", code=True),
            Column("call", "In", code=True),
            Column("seconds", "Time per PE", format_seconds, bar=True),
            Column("cause", "For"),
        )
        hint = "A chain of waits is followed to the PE that waited for nobody. That PE's code is the place to look."
        section.blocks += [listed, Text(hint, "hint")]
    if details.causes and details.has_late_paths:
        hint = (
            "Each function stands above those that it calls, and is orange if most of the time is its own. Look first "
            "at what a late PE has more of: what it runs while the others wait may only be the last thing that it does."
        )
        section.blocks += [
            Picture(plot.call_paths, "The call paths of the PEs that were waited for"),
            Text(hint, "hint"),
        ]
    return section


def functions(of: Results) -> Section:
    section = Section("functions", "The program's functions")
    if rows := verdict.dearest_functions(of, _FUNCTIONS_LISTED):
        columns = [
            Column("function", "Function", code=True),
            Column("site", "Dearest line", code=True),
            Column("self_seconds", "Own time", format_seconds, bar=True),
            Column("seconds", "With callees", format_seconds),
            Column("spread", "By PE, with callees"),
            *([Column("caused_seconds", "Waiting meanwhile", format_seconds)] if of.pes > 1 else []),
            Column("mostly", "Mostly"),
        ]
        hint = "Sampled time outside the library, on the average PE. A system library's time counts for its caller."
        section.blocks += [table(rows, *(of for of in columns if any(row[of.key] for row in rows))), Text(hint, "hint")]
    if rows or of.account.unplaced_share is not None:
        section.blocks += [Text(note, "more") for note in verdict.function_notes(of)]
    return section


def _in_words(row: Row, word: str) -> Row:
    if not row["cause_pes"]:
        return row | {"cause": f"a {word} that cannot be named"}
    cause = f"{format_pes(row['cause_pes'], 3, word)}, which {_REASONS.get(row['reason'], 'was needed')}"
    if row["cause_inside"]:
        cause += f": in {row['cause_call']} at {row['cause_site']}"
    elif row["cause_next_site"]:
        cause += f": in the code between {row['cause_site'] or 'init'} and {row['cause_next_site']}"
    elif row["cause_site"]:
        cause += f": in the code after {row['cause_site']}"
    return row | {"cause": cause}
