"""`pcntr compare`."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable

import click

import pcntr
from pcntr.cli._options import opens_runs

REGRESSION_STATUS = 3
_BETWEEN_SIDES = "vs"


def _sides(paths: tuple[str, ...]) -> list[list[str]]:
    if _BETWEEN_SIDES not in paths or os.path.isdir(_BETWEEN_SIDES):
        return [[path] for path in paths]
    sides: list[list[str]] = [[]]
    for path in paths:
        if path == _BETWEEN_SIDES:
            sides.append([])
        else:
            sides[-1].append(path)
    if not all(sides):
        raise click.UsageError(f"give at least one run on each side of '{_BETWEEN_SIDES}'")
    return sides


@click.command("compare")
@click.argument("paths", metavar="RUN RUN...", nargs=-1, required=True)
@opens_runs
@click.option(
    "--fail-on",
    metavar="RULE",
    multiple=True,
    help="Exit with 3 if a later run is worse than the first: seconds:10% (a metric grew by more), sites (one got "
    "slower), major or finding (there is a new one), or a finding's id. May be given several times.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(
    open_run: Callable[[str], pcntr.Run], paths: tuple[str, ...], fail_on: tuple[str, ...], as_json: bool
) -> None:
    """Set runs side by side: before and after, or a scaling series.

    Changes are measured from the first run. To measure the noise, repeat each side and put vs between them:
    pcntr compare before-* vs after-*
    """
    from pcntr.present.comparison import Json, RuleError, compare, describe, parse_rule
    from pcntr.present.text.comparison import comparison_lines

    if len(paths) < 2:
        raise click.UsageError("give at least two runs")
    try:
        rules = [parse_rule(text) for listed in fail_on for text in listed.split(",")]
    except RuleError as error:
        raise click.BadParameter(str(error), param_hint="--fail-on") from None

    def read(path: str) -> Json:
        try:
            return describe(open_run(path))
        except pcntr.SelectionError as error:
            raise pcntr.SelectionError(f"{path}: {error}") from None

    comparison = compare([[read(path) for path in side] for side in _sides(paths)], rules)
    click.echo(
        json.dumps(comparison, allow_nan=False) if as_json else "\n".join(comparison_lines(comparison, bool(rules)))
    )
    if comparison["failures"]:
        sys.exit(REGRESSION_STATUS)
