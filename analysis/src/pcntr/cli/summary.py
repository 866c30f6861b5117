"""`pcntr summary`."""

from __future__ import annotations

import json

import click

import pcntr
from pcntr.cli._options import reads_run


@click.command("summary")
@reads_run
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with every PE's totals.")
@click.option("--verbose", is_flag=True, help="Print every section and finding, not just one screen.")
def command(run: pcntr.Run, as_json: bool, verbose: bool) -> None:
    """Say where a run's time went, and what to change."""
    from pcntr.present.results import results_of
    from pcntr.present.summary import summarize
    from pcntr.present.text.summary import summary_lines

    if as_json:
        click.echo(json.dumps(summarize(run), allow_nan=False))
    else:
        click.echo("\n".join(summary_lines(results_of(run), verbose=verbose)))
