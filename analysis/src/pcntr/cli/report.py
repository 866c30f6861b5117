"""`pcntr report`."""

from __future__ import annotations

import os
import re
from collections.abc import Callable

import click

import pcntr
from pcntr.cli._options import opens_runs, progress
from pcntr.format.listing import is_empty
from pcntr.format.schema import REPORT_FILE
from pcntr.output import replacing
from pcntr.units import printable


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
def command(open_run: Callable[[str], pcntr.Run], path: str, output: str | None, grid: tuple[int, int] | None) -> None:
    """Write one HTML page with a run's findings and figures."""
    from pcntr.present.page import empty_report, report

    page = empty_report(path) if is_empty(path) else report(open_run(path), grid, progress("drawing figure"))
    if output == "-":
        click.echo(page.encode())
        return
    output = output or os.path.join(path, REPORT_FILE)
    with replacing(output) as file:
        file.write(page.encode())
    click.echo(f"pcntr: the report is in {printable(output)}", err=True)
