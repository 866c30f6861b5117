"""A report that quotes source code says so, and is no more readable than that code."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from handmade import MS
from permissions import give_acl, other_group, readers

import pcntr
from pcntr.output import replacing

CALL = "shmem_putmem(the_secret_formula);"


@pytest.fixture
def source():
    """A file that everyone can reach, which none under pytest's own directory is."""
    before = os.umask(0o022)
    with tempfile.TemporaryDirectory(dir="/tmp") as top:
        os.chmod(top, 0o755)
        file = Path(top).resolve() / "project/src/app.c"
        file.parent.mkdir(parents=True)
        file.write_text(f"{CALL}\n")
        yield file
    os.umask(before)


@pytest.fixture
def run(handmade, source):
    """It has a finding at that file's line."""
    made = handmade(2)
    for pe in made:
        pe.metadata["collector"]["wakeups"] = 100
        pe.site(offset=1, calls=10**6, bytes=8 * 10**6, ns=90 * MS, order=[1 - pe.pe], sizes={"8": 10**6})
    module = made[0].metadata["modules"][0] | {"addresses": {"1": [{"file": str(source), "line": 1}]}}
    (made.write() / "symbols.json").write_text(json.dumps({"format": 1, "modules": [module]}))
    return made.directory


def quoting(folder, *sources):
    with replacing(folder / "page", sources):
        pass
    return readers(folder / "page")


def test_the_top_of_the_page_says_what_it_quotes(cli, run):
    assert cli("report", run).stderr == f"pcntr: the report is in {run}/report.html\n"
    top, _, rest = (run / "report.html").read_text().partition("</header>")
    assert "quotes source code, from app.c." in top and CALL in rest
    assert readers(run / "report.html") == "everyone"


def test_private_source_makes_an_earlier_report_private(cli, run, source):
    cli("report", run)
    source.chmod(0o600)
    assert "--no-source" in cli("report", run).stderr
    assert readers(run / "report.html") == "owner"


def test_no_source(cli, run, source):
    source.chmod(0o600)
    cli("report", run, "--no-source")
    page = (run / "report.html").read_text()
    assert "app.c:1" in page and CALL not in page and "quotes source" not in page
    assert readers(run / "report.html") == "everyone"
    assert pcntr.report.report(pcntr.load(run), source=False) == page


def test_standard_output_that_goes_to_a_file(run, source, tmp_path):
    source.chmod(0o600)
    with (tmp_path / "page").open("wb") as page:
        subprocess.run([sys.executable, "-m", "pcntr", "report", run, "-o", "-"], stdout=page, check=True)
    assert CALL in (tmp_path / "page").read_text() and readers(tmp_path / "page") == "owner"


@pytest.mark.parametrize(
    ("level", "mode", "same_group", "expected"),
    [
        (0, 0o644, False, "everyone"),
        (0, 0o640, True, "group"),
        (0, 0o640, False, "owner"),
        (0, 0o604, False, "owner"),
        (1, 0o700, True, "owner"),
        (2, 0o711, False, "everyone"),
        (2, 0o744, True, "owner"),
        (2, 0o750, True, "group"),
        (2, 0o750, False, "owner"),
    ],
)
def test_the_file_and_each_directory_above_it_count(source, tmp_path, level, mode, same_group, expected):
    path = [source, *source.parents][level]
    path.chmod(mode)
    os.chown(path, -1, tmp_path.stat().st_gid if same_group else other_group())
    assert quoting(tmp_path, source).split()[0] == expected


def test_the_least_readable_of_several_files_counts(source, tmp_path):
    (private := source.with_name("private.c")).touch(0o600)
    assert quoting(tmp_path, source, private, source) == "owner"


def test_an_acl_that_shuts_a_user_out_of_the_source(source, tmp_path):
    give_acl(source, named=0, group=4, others=4)
    assert quoting(tmp_path, source) == "owner"


def test_a_default_acl_does_not_let_a_user_in(source, tmp_path):
    source.chmod(0o640)
    give_acl(tmp_path, named=7, group=5, others=0, kind="default")
    assert quoting(tmp_path, source) == "owner"
