"""The summary's sections on where the time went."""

from collections.abc import Iterable, Iterator, Sequence

from rich.cells import cell_len

from pcntr.present import expensive, halts, hosts, one_sided, verdict
from pcntr.present.labels import labelled
from pcntr.present.results import Results
from pcntr.present.text.columns import SCREEN_COLUMNS, aligned, shortened, wrapped
from pcntr.units import format_bytes, format_count, format_seconds, format_share, reworded

_NARROWEST_CUT_COLUMN = 24


def _table(columns: dict[str, list[str]], *texts: str) -> list[str]:
    """Without the columns that are empty. The first one's title is the table's, and its cells are indented."""
    (title, names), *others = ((title, cells) for title, cells in columns.items() if any(cells))
    shown = {title: [f"  {name}" for name in names], **dict(others)}
    left = [0, *(number for number, title in enumerate(shown) if title in texts)]
    return aligned([list(shown), *zip(*shown.values(), strict=True)], left)


def _narrowed(columns: dict[str, list[str]], title: str, texts: Sequence[str]) -> dict[str, list[str]]:
    """With the cells of one column cut as far as it takes for the table to fit the screen."""
    excess = max(map(cell_len, _table(columns, *texts))) - SCREEN_COLUMNS
    room = max(max(map(cell_len, columns[title])) - excess, _NARROWEST_CUT_COLUMN)
    return columns | {title: [shortened(cell, room) for cell in columns[title]]}


def _notes(of: Results, notes: Iterable[str], indent: int) -> Iterator[str]:
    for note in notes:
        yield from wrapped(reworded(note, of.pe_word), indent)


def verdict_lines(of: Results, *, verbose: bool) -> Iterator[str]:
    sentences = [halts.sentence(of.findings, of.pe_word), verdict.library_time(of), verdict.outside(of)]
    if verbose or verdict.has_long_edges(of):
        sentences.append(verdict.edges(of))
    if efficiency := verdict.efficiency(of):
        sentences += [efficiency, verdict.spinning(of, verbose=verbose)]
    for sentence in (*sentences, verdict.moved(of), *hosts.sentences(of)):
        yield from wrapped(sentence or "")


def one_sided_lines(of: Results) -> Iterator[str]:
    for label, sentence in one_sided.sentences(of).items():
        first, *rest = wrapped(labelled(sentence, of.site_labels), 11)
        yield from (f"{label:<11}{first.lstrip()}", *rest)


def sites_lines(of: Results, most: int, *, verbose: bool) -> Iterator[str]:
    if sites := expensive.sites(of, most):
        columns = {
            "Most expensive calls": [site["site"] for site in sites],
            "": [site["call"] for site in sites],
            f"per {of.pe_word}": [format_seconds(site["seconds"]) for site in sites],
            "share": [format_share(site["share"]) for site in sites],
            "all calls": [format_count(site["calls"]) for site in sites],
            "all bytes": [format_bytes(site["bytes"]) if site["bytes"] else "" for site in sites],
            "waiting": [site["waiting"] if of.pes > 1 else "" for site in sites],
            "for": [site["waits_for"] for site in sites],
            "network": [site["network"] for site in sites],
            "unexplained": [site["unknown"] for site in sites],
        }
        if not verbose and max(map(cell_len, _table(columns, "", "for"))) > SCREEN_COLUMNS:
            del columns["all bytes"]
        yield from _table(columns, "", "for")
    yield from _notes(of, expensive.site_notes(of, most), 2 if sites else 0)


def calls_lines(of: Results, most: int | None) -> Iterator[str]:
    if calls := expensive.calls(of, most):
        word, several = of.pe_word, of.pes > 1
        columns = {
            f"Time by {of.api_name} function": [call["call"] for call in calls],
            "sites": [format_count(call["sites"]) for call in calls],
            "all calls": [format_count(call["calls"]) for call in calls],
            "share": [format_share(call["share"]) for call in calls],
            "min": [format_seconds(call["min_seconds"]) * several for call in calls],
            f"mean per {word}" if several else "time": [format_seconds(call["seconds"]) for call in calls],
            "max": [format_seconds(call["max_seconds"]) * several for call in calls],
            "on": [f"{word} {call['max_pe']}" * several for call in calls],
        }
        yield from _table(columns, "on")


def functions_lines(of: Results, most: int, *, verbose: bool) -> Iterator[str]:
    if functions := expensive.functions(of, most):
        title, spread = "Most expensive functions", f"with callees, by {of.pe_word}"
        columns = {
            title: [row["function"] for row in functions],
            "hottest line": [row["site"] or "" for row in functions],
            "self time": [format_seconds(row["self_seconds"]) for row in functions],
            "share": [format_share(min(row["self_share"], 1)) for row in functions],
            spread: [row["spread"] for row in functions],
            "mostly": [row["mostly"] for row in functions],
        }
        texts = ("hottest line", spread, "mostly")
        for cut in () if verbose else ("mostly", title):
            columns = _narrowed(columns, cut, texts)
        yield from _table(columns, *texts)
    # Missing debug information is worth saying once.
    is_said = not verbose and expensive.note_on_lines(of, most)
    yield from _notes(of, of.code_notes if is_said else expensive.function_notes(of, most), 2 if functions else 0)
