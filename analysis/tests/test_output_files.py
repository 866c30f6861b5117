"""pcntr replaces only its own files or one named with -o, and never lets more people at a file than before."""

import os
import shutil
import stat
from pathlib import Path

import pytest
from permissions import give_acl, other_group, readers

import pcntr
from pcntr import calibration
from pcntr.format.binary import Binary
from pcntr.format.status import JobEnd, read_ending, write_ending
from pcntr.format.symbols import Location, Resolved, read_symbols, write_symbols
from pcntr.output import replacing

RUNS = Path(__file__).parents[2] / "test/runs"
KNOWN = {Binary("/app", "ab", None, None): Resolved({1: (Location("main", "/app.c", 2),)})}
THEIRS = ["", "mine", "[1]", '{"format": 1, "modules": ["gcc"]}', '{"exit_status": 5, "queue": "debug"}']


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(RUNS / "format-1/halo", tmp_path / "run")


@pytest.mark.parametrize("text", THEIRS)
def test_symbols_and_status_go_beside_the_users_files(tmp_path, text):
    theirs = [tmp_path / name for name in ("symbols.json", "launcher.json", "symbols.pcntr.json")]
    for file in theirs:
        file.write_text(text)
    assert (read_symbols(tmp_path), read_ending(tmp_path).exit_status) == ({}, None)
    for status in (3, 0):
        write_symbols(tmp_path, KNOWN)
        write_ending(tmp_path, JobEnd(status))
    assert [file.read_text() for file in theirs] == [text] * 3
    for file in theirs:
        file.unlink()
    assert sorted(os.listdir(tmp_path)) == ["launcher.pcntr.json", "symbols.pcntr2.json"]
    assert (read_symbols(tmp_path), read_ending(tmp_path).exit_status) == (KNOWN, 0)


def test_a_link_that_leads_nowhere_is_the_users(tmp_path):
    (tmp_path / "launcher.json").symlink_to("elsewhere")
    write_ending(tmp_path, JobEnd(1))
    assert sorted(os.listdir(tmp_path)) == ["launcher.json", "launcher.pcntr.json"]


def test_the_report_goes_beside_the_users_page_unless_that_is_named(cli, handmade):
    run = handmade().write()
    theirs = "<title>Notes on a pcntr report</title>"
    (run / "report.html").write_text(theirs)
    for _ in range(2):
        assert f"the report is in {run}/report.pcntr.html\n" in cli("report", run).stderr
    assert (run / "report.html").read_text() == theirs
    cli("report", run, "-o", run / "report.html")
    assert "Made by pcntr" in (run / "report.html").read_text()


def test_the_symbols_of_an_earlier_release_are_replaced(run):
    before, names = read_symbols(run), sorted(os.listdir(run))
    write_symbols(run, before | KNOWN)
    assert before and read_symbols(run) == before | KNOWN
    assert sorted(os.listdir(run)) == names


@pytest.mark.long_variants
@pytest.mark.parametrize(
    "words",
    [
        "report run",
        "report run -o page.html",
        "notebooks run",
        "export run --format perfetto -o trace.json",
        "export run --format paraver -o trace.prv",
        "export run --format parquet -o tables",
    ],
)
def test_a_command_leaves_private_files_private(cli, handmade, tmp_path, monkeypatch, words):
    monkeypatch.chdir(tmp_path)
    made = handmade()
    made[0].sample(1, issued_write=1)
    made.write()
    inputs = set(tmp_path.rglob("*"))
    assert cli(*words.split()).exit_code == 0
    files = {file: file.stat().st_ino for file in set(tmp_path.rglob("*")) - inputs if file.is_file()}
    assert {readers(file) for file in files} == {"everyone"}
    for file in files:
        file.chmod(0o600)
    assert cli(*words.split()).exit_code == 0
    assert all(file.stat().st_ino != inode and readers(file) == "owner" for file, inode in files.items())


def test_a_private_calibration_stays_private(tmp_path):
    (file := tmp_path / "costs.json").touch(0o600)
    calibration.save(calibration.Calibration(), file)
    assert (calibration.load(file), readers(file)) == (calibration.Calibration(), "owner")


@pytest.mark.parametrize("name", ["trace.pcf", "trace.row"])
def test_paravers_companions_are_not_named_by_the_user(cli, run, tmp_path, name):
    (tmp_path / name).write_text("mine")
    result = cli("export", run, "--format", "paraver", "-o", tmp_path / "trace.prv")
    assert result.exit_code == 1 and f"{name} was not written by pcntr" in result.stderr
    assert (tmp_path / name).read_text() == "mine"


def test_an_empty_run_with_the_users_page_stays_empty(cli, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    assert [cli("report", tmp_path).exit_code for _ in range(2)] == [0, 0]


def test_private_symbols_and_status_stay_private(run):
    write_ending(run, JobEnd(1))
    for name in ("symbols.json", "launcher.json"):
        (run / name).chmod(0o600)
    write_symbols(run, KNOWN)
    write_ending(run, JobEnd(2))
    assert (read_symbols(run), pcntr.load(run).exit_status) == (KNOWN, 2)
    assert readers(run / "symbols.json") == readers(run / "launcher.json") == "owner"


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o604, 0o400])
def test_the_mode_is_no_wider_while_the_file_is_written(tmp_path, mode):
    (old := tmp_path / "file").touch(mode)
    with replacing(old) as file:
        assert stat.S_IMODE(os.fstat(file.fileno()).st_mode) == mode
        assert Path(file.name).parent.stat().st_mode & 0o077 == 0
    assert (stat.S_IMODE(old.stat().st_mode), os.listdir(tmp_path)) == (mode, ["file"])


@pytest.mark.parametrize("may_change_group", [True, False])
def test_a_groups_file_does_not_pass_to_another_group(tmp_path, monkeypatch, may_change_group):
    (old := tmp_path / "file").touch(0o640)
    os.chown(old, -1, other_group())
    if not may_change_group:
        monkeypatch.setattr(os, "chown", lambda *_: os.close(-1))
    with replacing(old):
        pass
    assert readers(old) == (f"group {other_group()}" if may_change_group else "owner")


def test_an_acls_mask_does_not_become_the_groups_permission(tmp_path):
    (old := tmp_path / "file").touch(0o600)
    give_acl(old, named=4, group=0, others=0)
    with replacing(old):
        pass
    assert readers(old) == "owner"
