"""The manual's own programs and commands."""

import os
import re
import shutil
import sys

import pytest

import pcntr
from harness import ROOT, Runtime, succeed
from manual import blocks, write_launchers

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.fixture
def shell(tmp_path):
    """Runs a block in a directory where pcntr is installed and the launchers suit this machine."""
    openmpi = Runtime("openmpi")
    launchers = write_launchers(tmp_path / "launchers")
    (launchers / "mpifort").symlink_to(shutil.which("mpifort.openmpi"))
    env = {
        "PATH": f"{launchers}:{openmpi.prefix}/bin:{os.environ['PATH']}",
        "PKG_CONFIG_PATH": str(openmpi.prefix / "lib" / "pkgconfig"),
    }
    return lambda block: succeed(["sh", "-ec", block], env, cwd=tmp_path)


def test_the_first_commands_of_the_readme(shell, tmp_path):
    (tmp_path / "app").write_text(f'#!/bin/sh\nexec "{Runtime("openmpi").compile("mpi_ring.c")}" 4321\n')
    (tmp_path / "app").chmod(0o755)
    (commands,) = blocks("README.md", "sh")
    assert f"{4 * (4321 + 1):,} one-sided operations" in shell(commands)
    assert "<html" in (tmp_path / "report.html").read_text()


def test_the_programs_of_the_c_interface(shell, tmp_path):
    (tmp_path / "app.c").write_text(*blocks("docs/reference/c-api.md", "c"))
    shutil.copy(ROOT / "examples" / "halo.f90", tmp_path)
    in_c, in_fortran = blocks("docs/reference/c-api.md", "sh")
    assert shell(in_c).count("8 writes pending") == 2
    assert list(pcntr.load(tmp_path / "linked").totals(layer="call", phase="exchange").issued_write) == [8, 8]
    assert shell(in_fortran) == "issued=20 completed=20\n"


@pytest.mark.long
def test_the_commands_of_the_manual_on_its_example(shell, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (building,) = blocks("docs/reference/examples.md", "sh")
    assert "incast" in shell(building.replace("PREFIX", str(Runtime("openmpi").prefix)))

    manual = (ROOT / "docs/reference/commands.md").read_text()
    commands = re.findall(r"^    (pcntr (?:summary|report|compare|export|top|notebooks|doctor)\b.*)", manual, re.M)
    assert len(commands) >= 10
    for command in [*commands, *blocks("docs/reference/findings.md", "sh")]:
        command = re.sub(r" \[.*?\]", "", command.replace("[--once]", "--once")).replace("solve", "trial")
        # A run set against itself is no regression, but a major finding of its own would be one.
        shell(re.sub(r"\b(RUN|BEFORE|AFTER|run-\d+)\b", "run", command.replace(" --fail-on major", "")))
    assert {"trace.json", "trace.prv", "tables"} <= {path.name for path in tmp_path.iterdir()}


@pytest.mark.long
def test_the_calibration_page(shell, tmp_path):
    in_mpi = blocks("docs/reference/calibration.md", "sh")[0].splitlines()[0]
    assert "MPI within a host" in shell(in_mpi)
    (tmp_path / "price.py").write_text(*blocks("docs/reference/calibration.md", "python"))
    shell(f'"{sys.executable}" price.py')


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\(([^):#]*)(?:#([^)]*))?\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
    assert page.name == "README.md" or str(page.relative_to(ROOT)) in (ROOT / "README.md").read_text()
