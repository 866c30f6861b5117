"""`pcntr notebooks`."""

import os
from pathlib import Path

import click

from pcntr.export.notebooks import copy_notebooks, demo_run
from pcntr.format.listing import list_run
from pcntr.units import printable


@click.command("notebooks")
@click.argument("path", metavar="[RUN]", required=False)
@click.option("-o", "--output", metavar="DIR", help="Where they go.  [default: RUN-notebooks]")
@click.option("--force", is_flag=True, help="Also replace copies that were changed or run since.")
def command(path: str | None, output: str | None, force: bool) -> None:
    """Copy the notebooks next to a run, set to open it.

    Without RUN, it is the run that scripts/demo has left in the current directory.
    """
    path = demo_run() if path is None else path
    list_run(os.path.abspath(path))
    directory = Path(output or f"{os.path.abspath(path)}-notebooks")
    written = copy_notebooks(path, directory, force)
    for copy in (copy for copy, fresh in written.items() if not fresh):
        click.echo(printable(f"pcntr: kept {copy}, which differs; --force replaces it"), err=True)
    click.echo(printable(f"pcntr: the notebooks are in {directory}"), err=True)
