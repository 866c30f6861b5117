"""`pcntr top`."""

from __future__ import annotations

import contextlib
import json
import sys
import time
from typing import TYPE_CHECKING

import click

from pcntr.cli._options import pes_option
from pcntr.errors import RunError
from pcntr.units import parse_time, printable

if TYPE_CHECKING:
    from pcntr.live.job import Job


@click.command("top")
@click.argument("path", metavar="RUN")
@pes_option
@click.option("--interval", metavar="TIME", default="1s", show_default=True, help="Time between looks.")
@click.option("--once", is_flag=True, help="Print one look and exit, as it does when the output is not a terminal.")
@click.option("--json", "as_json", is_flag=True, help="Print one look as JSON.")
def command(path: str, pes: list[range] | None, interval: str, once: bool, as_json: bool) -> None:
    """Show a running job's rates, pending operations and calls.

    It reads only the run directory, so it works wherever that is visible. It ends with the job, or at Ctrl-C.
    """
    from pcntr.engine.workers import keep_memory
    from pcntr.live.job import Job
    from pcntr.present.text.top import top_lines

    keep_memory()
    pause = min(max(parse_time(interval) / 1e9, 0.05), 3600)
    job = Job(path, pes)
    if as_json:
        click.echo(json.dumps(job.look(), allow_nan=False))
    elif once or not sys.stdout.isatty():
        click.echo("\n".join(top_lines(job.look())))
    else:
        with contextlib.suppress(KeyboardInterrupt):
            _follow(job, pause)


def _follow(job: Job, pause: float) -> None:
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    from pcntr.present.text.top import top_lines

    console = Console()
    with Live(console=console, auto_refresh=False, vertical_overflow="crop") as screen:
        while True:
            over = False
            try:
                look = job.look()
                lines, over = top_lines(look, console.width, console.height - 1), look["over"]
            except RunError as error:
                if job.has_started:
                    raise
                lines = [printable(f"Waiting for the job to start: {error}")]
            screen.update(Text.from_ansi("\n".join(lines), no_wrap=True, overflow="ellipsis"), refresh=True)
            if over:
                return
            time.sleep(pause)
