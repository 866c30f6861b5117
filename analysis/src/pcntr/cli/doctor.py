"""`pcntr doctor`."""

import dataclasses
import json
import shutil
import sys
import textwrap

import click

from pcntr import __version__
from pcntr.cli.run import find_shim
from pcntr.doctor import examine
from pcntr.errors import PcntrError
from pcntr.units import printable

_COLOURS = {"ok": "green", "absent": "yellow", "warning": "yellow", "broken": "red", "unknown": "blue"}
_INDENT = 28


@click.command("doctor")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(as_json: bool) -> None:
    """Say which runtimes and counters this installation has.

    Each one that is missing comes with the way to get it. The exit status is 1 only if a part is broken.
    """
    try:
        shim = find_shim()
    except PcntrError:
        shim = None
    topics = examine(shim)
    checks = [{"topic": topic, **dataclasses.asdict(check)} for topic, listed in topics.items() for check in listed]
    if as_json:
        click.echo(json.dumps({"format": 1, "version": __version__, "checks": checks}))
    for number, (topic, listed) in enumerate({} if as_json else topics.items()):
        click.echo("\n" * (number > 0) + click.style(topic, bold=True))
        for check in listed:
            status = click.style(f"{check.status:<8}", fg=_COLOURS[check.status])
            click.echo(f"  {status}{check.id:<{_INDENT - 10}}{_wrapped(check.message)}")
            if check.remedy:
                click.echo(" " * _INDENT + _wrapped(f"Remedy: {check.remedy}"))
    sys.exit(int(any(check["status"] == "broken" for check in checks)))


def _wrapped(text: str) -> str:
    width = max(shutil.get_terminal_size((120, 24)).columns - _INDENT, 40)
    lines = textwrap.wrap(printable(text), width, break_long_words=False, break_on_hyphens=False)
    return ("\n" + " " * _INDENT).join(lines)
