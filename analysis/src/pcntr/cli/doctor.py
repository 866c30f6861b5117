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
from pcntr.doctor.safe_list import SafeEntry, safe_list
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
    topics, entries = examine(shim), safe_list(shim)
    checks = [{"topic": topic, **dataclasses.asdict(check)} for topic, listed in topics.items() for check in listed]
    if as_json:
        listing = [entry._asdict() for entry in entries]
        click.echo(json.dumps({"format": 1, "version": __version__, "checks": checks, "safe_list": listing}))
    for number, (topic, listed) in enumerate({} if as_json else topics.items()):
        click.echo(("\n" if number else "") + click.style(topic, bold=True))
        for check in listed:
            status = click.style(f"{check.status:<8}", fg=_COLOURS[check.status])
            click.echo(f"  {status}{check.id:<{_INDENT - 10}}{_wrapped(check.message)}")
            if check.remedy:
                click.echo(" " * _INDENT + _wrapped(f"Remedy: {check.remedy}"))
    if entries and not as_json:
        _print_safe_list(entries)
    sys.exit(int(any(check["status"] == "broken" for check in checks)))


def _print_safe_list(entries: list[SafeEntry]) -> None:
    click.echo("\n" + click.style("Safe list: elsewhere pcntr only forwards calls and counts them", bold=True))
    for action, does in {entry.action: entry.does for entry in entries}.items():
        click.echo(f"  {printable(action):<{_INDENT - 3}} {_wrapped(does)}")
        for of in entries:
            if of.action == action:
                click.echo(" " * _INDENT + _wrapped(f"{of.subject}, {of.oldest} to {of.newest}: {of.evidence}"))


def _wrapped(text: str) -> str:
    width = max(shutil.get_terminal_size((120, 24)).columns - _INDENT, 40)
    lines = textwrap.wrap(printable(text), width, break_long_words=False, break_on_hyphens=False)
    return ("\n" + " " * _INDENT).join(lines)
