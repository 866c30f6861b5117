import re
from pathlib import Path

import click
import pytest

from pcntr.cli import main
from pcntr.present.comparison import METRICS

MANUAL = (Path(__file__).parents[2] / "docs/reference/commands.md").read_text()
SECTIONS = {part.partition("\n")[0]: part for part in MANUAL.split("\n## ")}


@pytest.mark.parametrize("name", main.list_commands(click.Context(main)))
def test_the_manual_has_every_command_and_option(name):
    shared = SECTIONS["Options for reading a run"]
    text = SECTIONS[f"pcntr {name}"] + shared * (f"`{name}`" in shared)
    parameters = main.get_command(click.Context(main), name).params
    options = {spelling for of in parameters if isinstance(of, click.Option) for spelling in of.opts}
    assert options <= set(re.findall(r"--?[a-z][a-z-]*", text))


def test_the_manual_has_every_metric():
    assert all(f"`{metric}`" in SECTIONS["pcntr compare"] for metric in METRICS)
