"""Each Python name that the manual shows works as shown."""

import contextlib
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import pcntr

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md"), *(ROOT / "analysis/notebooks").glob("*.ipynb")]
MANUAL = "\n\n".join(page.read_text() for page in sorted(PAGES) if page.name != "architecture.md")


def documented_names():
    names = set(re.findall(r"(?<![\w./-])pcntr\.([A-Za-z_]\w*(?:\.\w+)*)", MANUAL))
    for module in re.findall(r"^from pcntr import (\w+)\n", MANUAL, re.M):
        names.update(re.findall(rf"(?<![\w.-])({module}\.\w+)\(", MANUAL))
    # Tables and figures are listed without their module.
    tables = next(paragraph for paragraph in MANUAL.split("\n\n") if "pcntr.schema." in paragraph)
    names.update(f"schema.{name}" for name in re.findall(r"`([A-Z]+)`", tables))
    figures = re.search(r"\| figure \| shows \|\n(.*?)\n\n", MANUAL, re.S)[1]
    names.update(f"plot.{name}" for row in figures.splitlines() for name in re.findall(r"`(\w+)`", row.split("|")[1]))
    return sorted(names)


NAMES = documented_names()
EXPRESSIONS = sorted(set(re.findall(r"`((?:pcntr|run)\.\w[^`\n]*)`", MANUAL)))


def test_the_manual_was_understood():
    assert {"load", "summary.summarize", "calibration.load", "schema.WAITS", "plot.queues"} <= set(NAMES)
    assert {"pcntr.report.report(run)", "run.files(pe).sites"} <= set(EXPRESSIONS)


@pytest.mark.long_variants
@pytest.mark.parametrize("first", sorted({name.partition(".")[0] for name in NAMES}))
def test_a_name_needs_only_import_pcntr(first):
    """Each module gets an interpreter of its own, since importing one can bring in another."""
    lines = [f"pcntr.{name}" for name in NAMES if name.partition(".")[0] == first]
    subprocess.run([sys.executable, "-c", "\n".join(["import pcntr", *lines])], check=True)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return pcntr.load(shutil.copytree(ROOT / "test/runs/format-2/halo", tmp_path_factory.mktemp("manual") / "run"))


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_an_expression_runs_as_shown(run, expression, monkeypatch):
    monkeypatch.chdir(Path(run.path).parent)
    values = {"pcntr": pcntr, "run": run, "RUN": run.path, "path": run.path, "pe": 0, "layer": "call"}
    values |= dict.fromkeys(("grid", "closeup", "LAYER", "ID", "FILE", "ADDRESS"))
    # The stored run need not have the layer or close-up that an example picks.
    with contextlib.suppress(pcntr.SelectionError):
        eval(expression.replace("...", ""), values)
