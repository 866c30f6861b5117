"""The options of the commands that read a run."""

import functools
import sys
from collections.abc import Callable
from typing import Any

import click

import pcntr

_OPTIONS = (
    click.argument("path", metavar="RUN"),
    click.option("--phase", metavar="NAME", help="Only this phase and those inside it; nested as outer/inner."),
    click.option("--from", "start", metavar="TIME", help="Only from this time on: seconds, or as 250ms."),
    click.option("--to", "end", metavar="TIME", help="Only up to this time."),
    click.option("--site", metavar="SITE", help="Only this call site: a call's name, file:line or module+offset."),
    click.option("--context", metavar="NAME", help="Only this context or window, as default or win:1."),
    click.option("--scheduler", metavar="ADDRESS", help="Read the PEs on the workers of this Dask scheduler."),
    click.option("--no-cache", is_flag=True, help="Neither use nor keep what an earlier look at the run computed."),
)


def show_progress(done: int, total: int) -> None:
    if sys.stderr.isatty():
        click.echo(f"\r\033[Kreading PE {done:,} of {total:,}" if done < total else "\r\033[K", nl=False, err=True)


def reads_run(function: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the RUN argument and the options that narrow it, and passes it the `pcntr.Run` first."""

    @functools.wraps(function)
    def with_run(path: str, scheduler: str | None, no_cache: bool, **options: Any) -> None:
        where = {name: options.pop(name) for name in ("phase", "start", "end", "site", "context")}
        run = pcntr.load(path, scheduler=scheduler, cache=False if no_cache else None, progress=show_progress)
        function(run.select(**where), **options)

    decorated: Callable[..., None] = with_run
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated
