"""`pcntr summary`."""

from __future__ import annotations

import json

import click

import pcntr
from pcntr.cli._options import reads_run
from pcntr.cli._summary_text import summary_lines


@click.command("summary")
@reads_run
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with every PE's totals.")
def command(run: pcntr.Run, as_json: bool) -> None:
    """Say what a run's communication did."""
    from pcntr.summary import summarize

    summary = summarize(run)
    click.echo(json.dumps(summary, allow_nan=False) if as_json else "\n".join(summary_lines(summary)))
