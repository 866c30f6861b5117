"""The sections on where the time went, and on who waited for whom."""

from pcntr import plot
from pcntr.present import expensive, halts, hosts, one_sided, verdict
from pcntr.present.details import Details
from pcntr.present.page.blocks import NOT_APPLICABLE, Column, Fact, FactList, Picture, Section, Text, table
from pcntr.present.results import Results, Row
from pcntr.units import format_bytes, format_count, format_pes, format_seconds, format_share

_FUNCTIONS_LISTED = 15
_REASONS = {
    "late": "came late",
    "progress": "had to make a call before the operation could progress",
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
    if told := one_sided.sentences(of):
        section.blocks.append(FactList([Fact(*fact) for fact in told.items()], "list"))
    if sites := expensive.sites(of):
        columns = [
            Column("site", "Most expensive calls", code=True),
            Column("call", "Call", code=True),
            Column("seconds", "Time per PE", format_seconds),
            Column("share", "Share", format_share, bar=True),
            Column("calls", "All calls", format_count),
            Column("bytes", "All bytes", format_bytes),
            *([Column("waiting", "Waiting")] if of.pes > 1 else []),
            Column("waits_for", "For"),
            Column("network", "Network"),
            Column("unknown", "Unexplained"),
        ]
        rows = [site | {"bytes": site["bytes"] or NOT_APPLICABLE} for site in sites]
        section.blocks.append(table(rows, *(column for column in columns if any(row[column.key] for row in rows))))
    section.blocks += [Text(note, "more") for note in expensive.site_notes(of)]
    hints = []
    if details.has_states and sites:
        section.blocks.append(Picture(plot.states, "PEs against time, coloured by what they were doing"))
        hints.append(
            "The picture shows samples, so a stripe can stand for many shorter calls. A call is orange only where it "
            "was seen to wait, and white is unknown."
        )
    if efficiency:
        hints.append(
            f"Useful time is the time outside {of.api_name}, except sleep. Load balance is the mean useful time of the "
            "PEs divided by the longest, and communication efficiency is the longest divided by the run's length."
        )
        if caveat := verdict.spinning(of, verbose=True):
            hints.append(caveat)
    if any("±" in site["waiting"] for site in sites):
        hints.append("± is the standard error of the sampling.")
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
            "Each function is drawn above the functions that it calls, and is orange if most of its time is self time. "
            "Look first at the function in which the late PE spends more time than the others. The one that it runs "
            "while they wait may just be the last in its step."
        )
        section.blocks += [
            Picture(plot.call_paths, "The call paths of the PEs that were waited for"),
            Text(hint, "hint"),
        ]
    return section


def calls(of: Results) -> Section:
    section = Section("calls", f"Time by {of.api_name} function")
    if rows := expensive.calls(of):
        spread = [
            Column("min_seconds", "Min", format_seconds),
            Column("seconds", "Mean per PE", format_seconds),
            Column("max_seconds", "Max", format_seconds),
            Column("max_pe", "On PE", str),
        ]
        columns = [
            Column("call", "Function", code=True),
            Column("sites", "Sites", format_count),
            Column("calls", "All calls", format_count),
            Column("share", "Share", format_share, bar=True),
            *(spread if of.pes > 1 else [Column("seconds", "Time", format_seconds)]),
        ]
        section.blocks.append(table(rows, *columns))
    return section


def functions(of: Results) -> Section:
    section = Section("functions", "Most expensive functions")
    if rows := expensive.functions(of, _FUNCTIONS_LISTED):
        columns = [
            Column("function", "Function", code=True),
            Column("site", "Hottest line", code=True),
            Column("self_seconds", "Self time", format_seconds, bar=True),
            Column("seconds", "With callees", format_seconds),
            Column("spread", "With callees, by PE"),
            *([Column("caused_seconds", "Others waited meanwhile", format_seconds)] if of.pes > 1 else []),
            Column("mostly", "Mostly"),
        ]
        hint = f"Sampled time outside {of.api_name}, on the average PE. Time in a system library counts for its caller."
        section.blocks += [table(rows, *(of for of in columns if any(row[of.key] for row in rows))), Text(hint, "hint")]
    if rows or of.account.unplaced_share is not None:
        section.blocks += [Text(note, "more") for note in expensive.function_notes(of, _FUNCTIONS_LISTED)]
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
