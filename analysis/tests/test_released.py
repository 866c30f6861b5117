"""Every import, member, argument and option in released_names.txt keeps working."""

import importlib
import inspect
import shutil
from pathlib import Path

import click
import pytest

import pcntr
from pcntr._moved import MOVED
from pcntr.cli import main

HERE = Path(__file__).parent
RELEASED = dict(line.split(": ") for line in (HERE / "released_names.txt").read_text().splitlines()[1:])


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return pcntr.load(
        shutil.copytree(HERE.parents[1] / "test/runs/format-1/halo", tmp_path_factory.mktemp("of") / "run")
    )


@pytest.mark.parametrize("owner", RELEASED)
def test_released_names(run, owner):
    kind, _, name = owner.partition(" ")
    if kind == "command":
        parameters = main.get_command(click.Context(main), name).params
        assert set(RELEASED[owner].split()) <= {spelling for of in parameters for spelling in of.opts}
        return
    holder = importlib.import_module(name) if kind == "import" else eval(owner, {"run": run})
    for member in RELEASED[owner].split():
        name, is_function, arguments = member.removesuffix(")").partition("(")
        value = getattr(holder, name)
        if is_function:
            remaining = iter(inspect.signature(value).parameters)
            assert all(argument in remaining for argument in filter(None, arguments.split(","))), member


@pytest.mark.parametrize("old", MOVED)
def test_an_old_import_path_gives_the_module_itself(old):
    assert importlib.import_module(f"pcntr.{old}") is importlib.import_module(f"pcntr.{MOVED[old]}")


def test_a_digest_of_the_users_own(run):
    class Visited(importlib.import_module("pcntr.analyses.digest").Digest):
        def __init__(self):
            self.pes = []

        def add(self, pe):
            self.pes.append(pe.pe)

        def merge(self, other):
            self.pes += other.pes

    assert run.derived(lambda source: source.digest(Visited).pes) == [0, 1]
