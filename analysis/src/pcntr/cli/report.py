"""`pcntr report`."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Callable
from pathlib import Path

import click

import pcntr
from pcntr.cli._options import opens_runs, progress
from pcntr.format.listing import is_empty
from pcntr.format.schema import REPORT_FILE
from pcntr.output import limit_readers, own_file, replacing
from pcntr.units import printable

_STANDARD_OUTPUT = Path("/dev/stdout")


def _parse_grid(_context: click.Context, _option: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"\s*([0-9]{1,9})\s*[xX×,]\s*([0-9]{1,9})\s*", text)):
        raise click.BadParameter(f"{text!r} is not a grid such as 4x8")
    return int(match[1]), int(match[2])


@click.command("report")
@click.argument("path", metavar="RUN")
@click.option("-o", "--output", metavar="FILE", help="The page; - is standard output.  [default: RUN/report.html]")
@opens_runs
@click.option("--grid", metavar="ROWSxCOLUMNS", callback=_parse_grid, help="The process grid.  [default: inferred]")
@click.option("--no-source", is_flag=True, help="Do not quote the source lines around the findings.")
def command(
    open_run: Callable[[str], pcntr.Run], path: str, output: str | None, grid: tuple[int, int] | None, no_source: bool
) -> None:
    """Write one HTML page with a run's findings and figures."""
    from pcntr.present.page import empty_report, is_report, report_and_sources

    quoted: list[Path] = []
    if is_empty(path):
        page = empty_report(path)
    else:
        page, quoted = report_and_sources(open_run(path), grid, progress("drawing figure"), not no_source)
    if output == "-":
        if _STANDARD_OUTPUT.is_file():
            limit_readers(_STANDARD_OUTPUT, quoted)
        click.echo(page.encode())
        return
    output = output or str(own_file(Path(path, REPORT_FILE), is_report))
    with replacing(output, quoted) as file:
        file.write(page.encode())
    click.echo(f"pcntr: the report is in {printable(output)}", err=True)
    if quoted and not os.stat(output).st_mode & stat.S_IROTH:
        click.echo("pcntr: it quotes source code, and is no more readable than that; see --no-source", err=True)
