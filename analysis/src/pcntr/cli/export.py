"""`pcntr export`."""

from __future__ import annotations

import click

import pcntr
from pcntr.cli._options import chosen_pes, pes_option, progress, reads_run
from pcntr.export import FORMATS, export
from pcntr.units import printable


@click.command("export")
@reads_run
@pes_option
@click.option("--format", "format_", type=click.Choice(FORMATS), required=True, help="The format to write.")
@click.option("-o", "--output", metavar="PATH", required=True, help="NAME.json, NAME.prv, or a directory for Parquet.")
def command(run: pcntr.Run, pes: list[range] | None, format_: str, output: str) -> None:
    """Write a run for Perfetto or Paraver, or as Parquet tables."""
    if pes is not None:
        run = run.select(pe=chosen_pes(run.present, pes))
    written = export(run, format_, output, progress("writing PE"))
    warnings = (f"warning: {warning}" for warning in run.warnings)
    for line in filter(None, (run.launch_note, *warnings, f"wrote {', '.join(map(str, written))}")):
        click.echo(f"pcntr: {printable(line)}", err=True)
