"""`pcntr compare`."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable

import click

import pcntr
from pcntr.cli._options import opens_runs

REGRESSION_STATUS = 3


@click.command("compare")
@click.argument("paths", metavar="RUN RUN...", nargs=-1, required=True)
@opens_runs
@click.option(
    "--fail-on",
    metavar="RULE",
    multiple=True,
    help="Exit with 3 if a later run is worse than the first: seconds:10% (a metric grew by more), major or finding "
    "(there is a new one), or a finding's id. May be given several times.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(
    open_run: Callable[[str], pcntr.Run], paths: tuple[str, ...], fail_on: tuple[str, ...], as_json: bool
) -> None:
    """Set runs side by side: before and after, or a scaling series.

    Changes are measured from the first run.
    """
    from pcntr.cli._compare_text import comparison_lines
    from pcntr.comparison import RuleError, compare, describe, parse_rule

    if len(paths) < 2:
        raise click.UsageError("give at least two runs")
    try:
        rules = [parse_rule(text) for listed in fail_on for text in listed.split(",")]
    except RuleError as error:
        raise click.BadParameter(str(error), param_hint="--fail-on") from None
    described = []
    for path in paths:
        try:
            described.append(describe(open_run(path)))
        except pcntr.SelectionError as error:
            raise pcntr.SelectionError(f"{path}: {error}") from None
    comparison = compare(described, rules)
    click.echo(
        json.dumps(comparison, allow_nan=False) if as_json else "\n".join(comparison_lines(comparison, bool(rules)))
    )
    if comparison["failures"]:
        sys.exit(REGRESSION_STATUS)
