"""One self-contained HTML page about a run."""

import os
import shlex
import time
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from pcntr.analyses.digest import Progress
from pcntr.report import counters, limits, program, waiting
from pcntr.report.blocks import Fact, Section, Text, or_unknown
from pcntr.report.page import Page, render
from pcntr.run import Run
from pcntr.selection import Selection
from pcntr.summary import selection_notes
from pcntr.units import format_bytes, format_count, format_seconds, format_share

__all__ = ["empty_report", "is_empty", "report"]

_MOST_NOTICES = 12


def report(run: Run, grid: tuple[int, int] | None = None, progress: Progress | None = None) -> str:
    """The page for a run, or for the selected part of it. `progress(done, total)` is called as figures are drawn."""
    if grid:
        run.imbalance(grid=grid)
    totals = run.totals()
    moved = totals[["issued_write", "issued_read", "target"]].fillna(0).any(axis=1)
    layers = [layer for layer in run.layers if moved[totals["layer"] == layer].any()]
    calls = totals[totals["layer"] == "call"]
    sections = [
        program.findings(run, _nothing_issued(calls)),
        *counters.sections(run, layers, grid),
        program.phases(run),
        program.sites(run),
        program.time_tree(run),
        waiting.waits(run),
        waiting.messages(run),
        program.costs(run),
        limits.unavailable(run, layers),
        limits.about(run),
    ]
    command = run.overview.command
    name = os.path.basename(command[0]) if command and command[0] else os.path.basename(run.path)
    page = Page(name, sections, shlex.join(command), list(_about(run)), list(_headline(run, calls)), _notices(run))
    return render(page, progress)


def is_empty(path: str | os.PathLike[str]) -> bool:
    """Whether this is a directory to which no PE wrote."""
    ours = ("run-id", "report.html")
    return os.path.isdir(path) and all(name in ours or name.startswith(".") for name in os.listdir(path))


def empty_report(path: str | os.PathLike[str]) -> str:
    causes = (
        "The job may not have started yet, or ended before it initialized MPI or OpenSHMEM; or pcntr was not loaded "
        "into it. pcntr doctor checks the installation."
    )
    blocks = [Text("No PE wrote anything to this directory, so nothing is known about the job."), Text(causes, "hint")]
    return render(Page(Path(path).resolve().name, [Section("unavailable", "The run is empty", [*blocks])]))


def _total(calls: pd.DataFrame, *counters: str) -> int | None:
    values = calls[list(counters)]
    return None if values.isna().any(axis=None) else sum(sum(values[name].tolist()) for name in counters)


def _nothing_issued(calls: pd.DataFrame) -> bool:
    return _total(calls, "issued_write", "issued_read") == 0


def _about(run: Run) -> Iterator[str]:
    yield from run.overview.runtimes
    if hosts := len(set(run.overview.hosts.values())):
        yield f"{hosts:,} hosts" if hosts > 1 else f"host {run.hosts[0]}"
    if (start := run.overview.start_realtime_ns) is not None:
        yield time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(start // 10**9))
    yield "complete" if run.complete else "incomplete"


def _headline(run: Run, calls: pd.DataFrame) -> Iterator[Fact]:
    times = run.times()
    yield Fact("PE" + "s" * (run.pes != 1), format_count(run.pes))
    if run.selection.phase is None and not run.selection.has_time_range:
        yield Fact("run time" if run.complete else "recorded", format_seconds(run.seconds))
    else:
        yield Fact(f"selected, of {format_seconds(run.seconds)}", format_seconds(times["seconds"].max()))
    timed = times.dropna()
    share = timed["library_seconds"].sum() / timed["seconds"].sum() if timed["seconds"].sum() else None
    yield Fact("in the library", or_unknown(format_share, share))
    bound = "≥ " * bool(run.overview.direct_access or not run.overview.complete)
    for label, show, names in (
        ("writes", format_count, ("issued_write",)),
        ("reads", format_count, ("issued_read",)),
        ("moved", format_bytes, ("bytes_written", "bytes_read")),
    ):
        total = _total(calls, *names)
        yield Fact(label, bound * (total is not None) + or_unknown(show, total))


def _notices(run: Run) -> list[str]:
    notices = [f"This report shows {run.selection}."] * (run.selection != Selection())
    notices += ["The run is incomplete."] * (not run.complete)
    notices += [f"{text[:1].upper()}{text[1:]}." for text in selection_notes(run)]
    warnings = [*run.warnings, *run.waits().notes]
    more = len(warnings) - _MOST_NOTICES
    return [*notices, *warnings[:_MOST_NOTICES], *[f"{more:,} more warnings: see pcntr summary."] * (more > 0)]
