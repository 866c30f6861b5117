"""The options of the commands that read a run."""

import functools
import re
import sys
from collections.abc import Callable, Collection
from typing import Any

import click

import pcntr
from pcntr.engine.workers import keep_memory
from pcntr.units import format_pes

_OPTIONS = (
    click.option("--phase", metavar="NAME", help="Only this phase and those inside it; nested as outer/inner."),
    click.option("--from", "start", metavar="TIME", help="Only from this time on: seconds, or as 250ms."),
    click.option("--to", "end", metavar="TIME", help="Only up to this time."),
    click.option("--site", metavar="SITE", help="Only this call site: a call's name, file:line or module+offset."),
    click.option("--function", metavar="NAME", help="Only the calls made in this function or under it."),
    click.option("--context", metavar="NAME", help="Only this context or window, as default or win:1."),
    click.option("--closeup", metavar="ID", type=int, help="Only this close-up: one exchange, sampled at every call."),
    click.option(
        "--skip-frames",
        metavar="PATTERN",
        multiple=True,
        help="Charge the calls made in matching files, functions or modules to their callers. May be repeated.",
    ),
    click.option("--calibration", metavar="FILE", help="From pcntr calibrate.  [default: the one in or beside RUN]"),
    click.option("--scheduler", metavar="ADDRESS", help="Read the PEs on the workers of this Dask scheduler."),
    click.option("--no-cache", is_flag=True, help="Neither use nor keep what an earlier look at the run computed."),
)


def progress(what: str) -> Callable[[int, int], None]:
    """Shows `what 3 of 8` on a terminal, and clears the line at the end."""

    def show(done: int, total: int) -> None:
        if sys.stderr.isatty() and (done >= total or done % (total // 500 or 1) == 0):
            click.echo(f"\r\033[K{what} {done:,} of {total:,}" if done < total else "\r\033[K", nl=False, err=True)

    return show


def opens_runs(function: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the options that narrow a run, and passes it first a function from a path to that run."""

    @functools.wraps(function)
    def with_opener(no_cache: bool, **options: Any) -> None:
        where = {
            name: options.pop(name) for name in ("phase", "start", "end", "site", "function", "context", "closeup")
        }
        how = {name: options.pop(name) for name in ("skip_frames", "calibration", "scheduler")}

        def open_run(path: str) -> "pcntr.Run":
            keep_memory()
            cache = False if no_cache else None
            # Not `load`, since each command says in its own output which launch it took.
            return pcntr.Run(path, cache=cache, progress=progress("reading PE"), **how).select(**where)

        function(open_run, **options)

    decorated: Callable[..., None] = with_opener
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated


def reads_run(function: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the RUN argument and the options that narrow it, and passes it the `pcntr.Run` first."""

    @functools.wraps(function)
    def with_run(open_run: Callable[[str], "pcntr.Run"], path: str, **options: Any) -> None:
        function(open_run(path), **options)

    return click.argument("path", metavar="RUN")(opens_runs(with_run))


def _parse_pes(_context: click.Context, _option: click.Parameter, text: str | None) -> list[range] | None:
    if text is None:
        return None
    matches = [re.fullmatch(r"\s*([0-9]{1,9})(?:-([0-9]{1,9}))?\s*", part) for part in text.split(",")]
    ranges = [range(int(match[1]), int(match[2] or match[1]) + 1) for match in matches if match]
    if len(ranges) < len(matches) or not all(ranges):
        raise click.BadParameter(f"{text!r} is not a list of PEs such as 0-15,64")
    return ranges


pes_option = click.option("--pes", metavar="LIST", callback=_parse_pes, help="Only these PEs, as 0-15,64.")


def chosen_pes(present: Collection[int], ranges: list[range] | None) -> list[int]:
    chosen = [pe for pe in present if ranges is None or any(pe in one for one in ranges)]
    if not chosen:
        raise pcntr.SelectionError(f"the run has none of the PEs asked for; it has {format_pes(present)}")
    return chosen
