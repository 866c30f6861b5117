"""The summary as text for a terminal or a log: one screen, or with `verbose` every section."""

import shlex
from collections.abc import Iterable, Iterator
from itertools import product

from rich.cells import cell_len

from pcntr.engine.selection import Selection
from pcntr.present import expensive
from pcntr.present.labels import labelled
from pcntr.present.results import Results
from pcntr.present.text import layers, verdict, waiting
from pcntr.present.text.columns import SCREEN_COLUMNS, shortened
from pcntr.present.text.findings import findings_lines
from pcntr.present.text.network import network_lines
from pcntr.units import format_seconds, plural, printable, reworded

SCREEN_LINES = 40
_FEWEST_ROWS = 3
_MOST_EXPLAINED = 4
_MOST_WARNINGS = 3


def summary_lines(of: Results, *, verbose: bool = False) -> list[str]:
    """To fit the screen, the tables first lose rows, and then the last findings lose all but their headlines.

    The first finding is always whole, and so is each caveat.
    """
    if verbose:
        return _joined(of, _every_section(of))
    for explained, rows in product(range(_MOST_EXPLAINED, 0, -1), range(expensive.MOST_LISTED, _FEWEST_ROWS - 1, -1)):
        lines = _joined(of, _one_screen(of, rows, explained))
        if sum(max(-(-cell_len(line) // SCREEN_COLUMNS), 1) for line in lines) <= SCREEN_LINES:
            break
    return lines


def _one_screen(of: Results, rows: int, explained: int) -> Iterator[Iterable[str]]:
    command, *heading = _heading(of)
    yield [shortened(command, SCREEN_COLUMNS), *heading]
    yield _warnings(of, _MOST_WARNINGS)
    yield [*verdict.verdict_lines(of, verbose=False), *waiting.waits_line(of)]
    yield verdict.one_sided_lines(of)
    yield verdict.sites_lines(of, rows, verbose=False)
    if expensive.sites_hide_a_call(of, rows):
        yield verdict.calls_lines(of, rows)
    yield verdict.functions_lines(of, rows, verbose=False)
    yield findings_lines(of, explained, max(rows, explained))


def _every_section(of: Results) -> Iterator[Iterable[str]]:
    yield _heading(of)
    yield _warnings(of, None)
    yield verdict.verdict_lines(of, verbose=True)
    yield verdict.one_sided_lines(of)
    yield verdict.sites_lines(of, expensive.MOST_LISTED, verbose=True)
    yield verdict.calls_lines(of, None)
    yield verdict.functions_lines(of, expensive.MOST_LISTED, verbose=True)
    yield findings_lines(of, len(of.findings), len(of.findings))
    yield layers.call_layer_lines(of)
    yield layers.fabric_layer_lines(of)
    yield network_lines(of)
    yield waiting.waits_lines(of)
    yield waiting.messages_lines(of)
    yield (f"Left out: {one.lacks}, because {one.reason}" for one in of.other_left_out)


def _joined(of: Results, sections: Iterable[Iterable[str]]) -> list[str]:
    """The sections that have anything to say, with a blank line between them."""
    lines = [line for section in sections if (own := list(section)) for line in ("", *own)]
    return [printable(labelled(line, of.site_labels)) for line in lines[1:]]


def _heading(of: Results) -> Iterator[str]:
    yield shlex.join(of.command) or "(unknown command)"
    hosts = f" on {plural(len(of.hosts), 'host')}" if of.hosts else ""
    state = "complete" if of.complete else "INCOMPLETE"
    if of.exit_status:
        state += f", FAILED with exit status {of.exit_status}"
    yield ", ".join([plural(of.pes, of.pe_word) + hosts, format_seconds(of.time.run_seconds), state, *of.runtimes])
    if of.selection != Selection():
        yield f"Showing {of.selection}"


def _warnings(of: Results, most: int | None) -> Iterator[str]:
    warnings = [*of.warnings, *of.wait_notes, *layers.fabric_warnings(of)]
    shown = warnings if most is None or len(warnings) <= most + 1 else warnings[:most]
    yield from (f"Warning: {reworded(warning, of.pe_word)}" for warning in shown)
    if len(shown) < len(warnings):
        yield f"There are {len(warnings) - len(shown):,} more warnings, which --verbose lists."
    yield from (f"Note: {note}" for note in (*of.selection_notes, *_lower_bounds(of)))


def _lower_bounds(of: Results) -> Iterator[str]:
    if of.direct_access:
        yield f"counts are lower bounds: the program has pointers into other {of.pe_word}s, whose use pcntr cannot see"
    yield from (f"counts are lower bounds, because {reason}" for reason in of.cut_reasons)
    for bound in of.messages.bounds:
        if bound.fidelity == "lower bound":
            yield f"message counts are lower bounds: {bound.reason}"
