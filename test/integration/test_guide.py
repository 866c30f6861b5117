"""The guide's first three pages, run as written: from installing to a measured gain and a picture."""

import json
import os
import re
import shutil
import sysconfig
from pathlib import Path

import matplotlib.image
import pytest

import pcntr
from harness import ROOT, Runtime, succeed
from manual import blocks, blocks_with_leads, write_launchers

GUIDE = ROOT / "docs" / "guide"
SOURCES = ROOT / "examples" / "tutorial"


def site_of(call, source):
    (line,) = [number for number, text in enumerate((SOURCES / source).read_text().splitlines(), 1) if call in text]
    return f"{source}:{line}"


class Reader:
    """Someone at a shell in the checkout, whose variables and working directory last from one block to the next."""

    def __init__(self, home):
        self.state = home / "state"
        self.directory = ROOT
        self.env = {"HOME": str(home), "XDG_CACHE_HOME": str(home / ".cache"), **self._tools(home), **self._quick(home)}

    @staticmethod
    def _tools(home):
        """Open MPI, whichever MPI is the system's default, with launchers that suit this machine."""
        tools = write_launchers(home / "tools", ["oshrun", "mpiexec"])
        (tools / "mpicc").symlink_to(shutil.which(Runtime("openmpi").compiler))
        return {"PATH": f"{tools}:{os.environ['PATH']}"}

    @staticmethod
    def _quick(home):
        """pip finds pcntr's dependencies already there and needs no network, and the compiler has less to do."""
        packages = home / "packages"
        packages.mkdir()
        for package in Path(sysconfig.get_path("purelib")).iterdir():
            if not re.search(r"pcntr|^pip\b", package.name):
                (packages / package.name).symlink_to(package)
        (home / "config.site").write_text("enable_static=no CFLAGS=-O0\n")
        # pip reads this 0 as --no-build-isolation.
        pip = {"PYTHONPATH": str(packages), "PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0"}
        return {**pip, "CONFIG_SITE": str(home / "config.site")}

    def type(self, commands):
        printed = succeed(["bash", "-ec", f'{commands}\nenv -0 > "{self.state}"'], self.env, cwd=self.directory)
        self.env = dict(entry.split("=", 1) for entry in self.state.read_text().split("\0") if entry)
        self.directory = Path(self.env["PWD"])
        return printed

    def follow(self, page):
        """Saves the page's programs and types its commands. Returns what they printed."""
        printed = ""
        for before, language, text in blocks_with_leads(GUIDE / page):
            if language == "sh":
                printed += self.type(text)
            elif language in ("c", "python"):
                (self.directory / re.search(r"`([\w.]+)`:$", before)[1]).write_text(text)
        return printed


def check_gain(reader, before, after, site):
    slow, fast = (pcntr.load(reader.directory / name) for name in (before, after))
    # Only a machine that is busy with something else may put a finding above it.
    finding = next(finding for finding in slow.findings() if finding.id != "shared-cpu")
    assert (finding.id, finding.site, finding.severity) == ("small-messages", site, "major")
    assert "small-messages" not in [finding.id for finding in fast.findings()]
    assert slow.totals(layer="call").bytes_written.sum() == fast.totals(layer="call").bytes_written.sum()
    assert json.loads(reader.type(f"pcntr compare {before} {after} --json"))["runs"][1]["speedup"] > 1.2


@pytest.mark.long
def test_from_installing_to_a_gain_and_a_picture(tmp_path):
    reader = Reader(tmp_path)
    reader.follow("installing.md")
    assert reader.type("command -v pcntr") == f"{tmp_path}/pcntr/bin/pcntr\n"
    assert reader.type("~/pcntr/lib/pcntr/venv/bin/python -c 'import pcntr; print(pcntr.__file__)'").startswith(
        f"{tmp_path}/pcntr/"
    )

    printed = reader.follow("tutorial.md")
    assert reader.directory.parent == tmp_path
    assert f"small-messages at {site_of('shmem_int_p(', 'keys.c')}" in printed
    check_gain(reader, "before", "after", site_of("shmem_int_p(", "keys.c"))
    check_gain(reader, "mpi-before", "mpi-after", site_of("MPI_Put(", "keys_mpi.c"))
    assert "outbox[b][k]" in re.sub("<.*?>", "", (reader.directory / "report.html").read_text())

    printed = reader.follow("instrumenting.md")
    steps, rows, totals = blocks(GUIDE / "instrumenting.md", "text")
    assert steps in printed and rows.splitlines()[0] in printed and totals in printed
    run = pcntr.load(reader.directory / "steps")
    counts = run.totals(layer="call", context="ctx:1")
    counters = ["issued_write", "completed_write", "bytes_written", "peak_pending_write", "issued_read"]
    assert counts[counters].to_numpy().tolist() == [[400, 400, 3200, 100, 0]] * 2
    assert run.pending(pe=0).curve["write"].nunique() > 4
    # Axes and text are grey, so only data has colour.
    picture = matplotlib.image.imread(reader.directory / "pending.png")
    assert (picture[..., 2] - picture[..., 0] > 0.1).mean() > 0.02
    assert len(list((reader.directory / "steps-notebooks").glob("*.ipynb"))) == 6


def test_the_tutorial_shows_the_program_as_it_is():
    (shown,) = blocks(GUIDE / "tutorial.md", "diff")
    assert shown in (SOURCES / "keys.patch").read_text()
    assert f"small-messages at {site_of('shmem_int_p(', 'keys.c')}" in (GUIDE / "tutorial.md").read_text()
