"""The package's explicit lists are whole, and its interface is documented. import-linter checks its layers."""

import ast
import dataclasses
import inspect
import re
from collections import Counter
from pathlib import Path

import pytest

import pcntr
from pcntr.analyses.findings.rules import RULES
from pcntr.cli import COMMANDS
from pcntr.engine.digest import Digest, GroupDigest

PACKAGE = Path(pcntr.__file__).parent
TREES = {path.relative_to(PACKAGE): ast.parse(path.read_text()) for path in PACKAGE.rglob("*.py")}
METHODS = {
    name: member.fget if isinstance(member, property) else member
    for name, member in vars(pcntr.Run).items()
    if not name.startswith("_") and (isinstance(member, property) or inspect.isfunction(member))
}
FUNCTIONS = METHODS | {"load": pcntr.load, "files": pcntr.Run.files, "report": pcntr.report.report}
FUNCTIONS |= {f"plot.{name}": getattr(pcntr.plot, name) for name in pcntr.plot.__all__}


def modules_in(folder):
    return sorted(path.stem for path in (PACKAGE / folder).glob("[a-z]*.py"))


def test_every_command_figure_rule_and_digest_is_listed():
    assert list(COMMANDS) == modules_in("cli")
    assert pcntr.plot.__all__ == modules_in("plot")
    rules = [find.__module__.rpartition(".")[2] for tier in RULES for find in tier]
    assert sorted(rules) == modules_in("analyses/findings/rules")
    kinds = {*Digest.__subclasses__(), *GroupDigest.__subclasses__()} - {GroupDigest}
    ours = {kind for kind in kinds if kind.__module__.startswith("pcntr.")}
    assert set(pcntr.Run.first_pass) == {kind for kind in ours if kind.in_first_pass}


def test_only_the_format_package_reads_raw_json():
    readers = {
        path.parts[0]
        for path, tree in TREES.items()
        for node in ast.walk(tree)
        if getattr(node, "attr", None) == "raw" or getattr(node, "module", None) == "pcntr.format.values"
    }
    assert readers == {"format"}


def test_no_two_public_classes_share_a_name():
    names = Counter(node.name for tree in TREES.values() for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1 and not name.startswith("_")] == []


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_public_function_says_what_it_takes_and_returns(name):
    text = inspect.getdoc(FUNCTIONS[name])
    assert set(inspect.signature(FUNCTIONS[name]).parameters) - {"self"} <= set(re.findall(r"`(\w+)", text))
    assert "Returns" in text or isinstance(vars(pcntr.Run).get(name), property)
    returned = inspect.signature(FUNCTIONS[name]).return_annotation
    if name in METHODS and dataclasses.is_dataclass(result := eval(returned, vars(inspect.getmodule(pcntr.Run)))):
        assert f"`Run.{name}`" in result.__doc__


def test_the_reference_has_every_method_of_a_run_and_none_of_its_machinery():
    named = set(re.findall(r"`run\.(\w+)", (PACKAGE.parents[2] / "docs/reference/analysis.md").read_text()))
    assert named >= METHODS.keys()
    assert not named & {"digest", "derived", "view", "views"}
