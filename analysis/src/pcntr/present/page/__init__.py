"""One self-contained HTML page about a run."""

import os
import shlex
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from pcntr.engine.digest import Progress
from pcntr.engine.selection import Selection
from pcntr.present.details import details_of
from pcntr.present.page import account, closeups, counters, limits, network, program, waiting
from pcntr.present.page.blocks import Fact, Section, Text
from pcntr.present.page.render import Page, render
from pcntr.present.results import Results, results_of
from pcntr.run import Run
from pcntr.units import (
    UNKNOWN,
    capitalized,
    format_bytes,
    format_count,
    format_seconds,
    format_share,
    or_unknown,
    plural,
    reworded,
)

_MOST_NOTICES = 12
_END_BYTES = 1 << 14


def report(
    run: Run, grid: tuple[int, int] | None = None, progress: Progress | None = None, *, source: bool = True
) -> str:
    """Returns the HTML page for `run`, or for its selected part.

    `grid` is as in `Run.imbalance`. `progress(done, total)` is called as figures are drawn. With `source`, the
    page quotes the lines around each finding.
    """
    return report_and_sources(run, grid, progress, source)[0]


def report_and_sources(
    run: Run, grid: tuple[int, int] | None, progress: Progress | None, source: bool
) -> tuple[str, list[Path]]:
    """The page of `report`, and the files that it quotes."""
    of = results_of(run, grid)
    details = details_of(run, of.findings if source else ())
    quoted = sorted({excerpt.file for excerpt in details.excerpts.values()})
    sections = [
        account.account(of, details),
        program.findings(of, details),
        account.causes(of, details),
        account.calls(of),
        account.functions(of),
        closeups.section(of),
        *counters.sections(of, details, grid),
        program.phases(of),
        program.sites(of, details),
        program.time_tree(of, details),
        waiting.waits(of, details),
        waiting.messages(of),
        network.network(of),
        program.costs(of, details),
        limits.unavailable(of, details),
        limits.about(of, details),
    ]
    name = os.path.basename(of.command[0] if of.command and of.command[0] else of.path)
    heading = list(_about(of)), list(_headline(of)), list(_notices(of))
    page = Page(name, sections, shlex.join(of.command), *heading, of.site_labels, [file.name for file in quoted])
    return render(page, run, progress), quoted


def empty_report(path: str | os.PathLike[str]) -> str:
    """Returns the page for the directory at `path`, to which no PE wrote."""
    causes = (
        "The job may not have started yet, or ended before it initialized MPI or OpenSHMEM; or pcntr was not loaded "
        "into it. pcntr doctor checks the installation."
    )
    blocks = [Text("No PE wrote anything to this directory, so nothing is known about the job."), Text(causes, "hint")]
    return render(Page(Path(path).resolve().name, [Section("unavailable", "The run is empty", [*blocks])]))


def is_report(file: Path) -> bool:
    """Whether some release of pcntr wrote this page, as far as its two ends show."""
    with file.open("rb") as page:
        head = page.read(_END_BYTES)
        page.seek(max(file.stat().st_size - _END_BYTES, 0))
        return b" pcntr report</title>" in head and b"<footer>Made by pcntr " in page.read()


def _about(of: Results) -> Iterator[str]:
    yield from of.runtimes
    if of.hosts:
        yield f"{len(of.hosts):,} hosts" if len(of.hosts) > 1 else f"host {of.hosts[0]}"
    if of.start_realtime_ns is not None:
        yield time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(of.start_realtime_ns // 10**9))
    yield "complete" if of.complete else "incomplete"


def _headline(of: Results) -> Iterator[Fact]:
    yield Fact("PE" if of.pes == 1 else "PEs", format_count(of.pes))
    label = "run time" if of.complete else "recorded"
    if not of.selection.is_whole_time:
        label = f"selected, of {format_seconds(of.time.run_seconds)}"
    yield Fact(label, or_unknown(format_seconds, of.time.selected_seconds))
    yield Fact(f"in {of.api_name}", or_unknown(format_share, of.time.library_share))
    if of.account.efficiency and of.pes > 1:
        yield Fact("parallel efficiency", f"{of.account.efficiency.parallel:.0%}")
    bound = "≥ " if of.may_lack_traffic else ""
    traffic = of.traffic
    figures: list[tuple[str, Callable[[float], str], int | None]] = []
    if traffic.shows_one_sided:
        figures += [(f"{kind}s", format_count, of.call_sums[f"issued_{kind}"]) for kind in ("write", "read")]
        mixed = traffic.message_bytes or traffic.collective_bytes
        figures.append(("moved one-sided" if mixed else "moved", format_bytes, traffic.one_sided_bytes))
    if traffic.messages:
        figures.append((f"in {plural(traffic.messages, 'message')}", format_bytes, traffic.message_bytes))
    if traffic.collective_bytes:
        figures.append(("in collectives", format_bytes, traffic.collective_bytes))
    for label, show, total in figures:
        yield Fact(label, UNKNOWN if total is None else bound + show(total))


def _notices(of: Results) -> Iterator[str]:
    if of.selection != Selection():
        yield f"This report shows {of.selection}."
    if of.exit_status:
        yield f"The job failed, with exit status {of.exit_status}."
    if not of.complete:
        yield "The run is incomplete."
    yield from (f"All counts are lower bounds, because {reason}." for reason in of.cut_reasons)
    yield from (f"{capitalized(text)}." for text in of.selection_notes)
    warnings = [reworded(warning, of.pe_word) for warning in (*of.warnings, *of.wait_notes)]
    yield from warnings[:_MOST_NOTICES]
    if len(warnings) > _MOST_NOTICES:
        yield f"{len(warnings) - _MOST_NOTICES:,} more warnings: see pcntr summary --verbose."
