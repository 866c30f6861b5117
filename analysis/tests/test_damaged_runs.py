"""Runs that were cut short, copied in part, mixed up or written by another version."""

import json
import re
import resource
import shutil
import subprocess
import sys

import pytest

import pcntr
from generate_run import generate
from pcntr import RunError, schema
from pcntr.summary import summarize


@pytest.fixture
def run(tmp_path):
    return generate(tmp_path / "run", 6, samples=10, rounds=10)


def summary(path):
    return summarize(pcntr.load(path))


def of(result, name):
    return [row[name] for row in result["totals"]]


def edit_metadata(run, pe, **keys):
    path = run / schema.file_name(pe, "json")
    path.write_text(json.dumps(json.loads(path.read_text()) | keys))


def test_a_whole_run_has_no_warning(run):
    result = summary(run)
    assert (result["complete"], result["warnings"], of(result, "target")) == (True, [], [120] * 6)


@pytest.mark.parametrize(("finished", "lost_bytes"), [(False, 1), (False, 3), (False, 40), (True, 3), (True, 40)])
def test_a_truncated_last_line_is_left_out(run, finished, lost_bytes):
    edit_metadata(run, 2, finished=finished)
    path = run / "pe-000002.samples.csv"
    before_last = int(path.read_text().splitlines()[-2].split(",")[4])
    path.write_bytes(path.read_bytes()[:-lost_bytes])
    result = summary(run)
    assert "pe-000002.samples.csv: the last line is cut short and was left out" in result["warnings"]
    assert of(result, "issued_write") == [60, 60, before_last, 60, 60, 60]


def test_samples_cut_at_the_end_of_a_line_are_noticed(run):
    path = run / "pe-000002.samples.csv"
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-3]))
    result = summary(run)
    assert ["pe-000002.samples.csv: has fewer rows than were written" in w for w in result["warnings"]] == [True]
    assert not result["complete"]


def test_peers_cut_at_the_end_of_a_line_make_targets_unknown(run):
    path = run / "pe-000002.peers.csv"
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1]))
    result = summary(run)
    assert of(result, "target") == [None] * 6
    assert "pe-000002.peers.csv" in result["warnings"][0]


def test_a_missing_pe_is_named_and_makes_targets_unknown(run):
    for path in run.glob("pe-00000[45].*"):
        path.unlink()
    result = summary(run)
    assert result["warnings"] == ["PEs 4-5: missing from the run directory"]
    assert (result["pes"], result["complete"], result["schedule"]) == (6, False, "round-robin")
    assert (of(result, "issued_write"), of(result, "target")) == ([60] * 4, [None] * 4)


@pytest.mark.parametrize("content", [None, "", '{"format": 1, "pe', "[]"])
def test_without_its_metadata_a_pe_keeps_its_totals(run, content):
    path = run / "pe-000000.json"
    path.unlink() if content is None else path.write_text(content)
    result = summary(run)
    (warning,) = result["warnings"]
    assert warning.startswith(f"PE 0: the metadata file is {'missing' if content is None else 'damaged'}")
    assert (result["complete"], of(result, "issued_write"), of(result, "target")) == (False, [60] * 6, [120] * 6)


def test_samples_alone_give_totals(run):
    for path in [*run.glob("*.json"), *run.glob("*.peers.csv")]:
        path.unlink()
    result = summary(run)
    assert (result["pes"], of(result, "issued_write"), of(result, "target")) == (6, [60] * 6, [None] * 6)


@pytest.mark.parametrize(("suffix", "unknown"), [("samples.csv", "issued_write"), ("peers.csv", "target")])
def test_a_missing_file_is_unknown_and_not_zero(run, suffix, unknown):
    (run / f"pe-000001.{suffix}").unlink()
    result = summary(run)
    assert of(result, unknown)[1] is None
    assert [warning.split(":")[0] for warning in result["warnings"]] == [f"pe-000001.{suffix}"]


def test_a_missing_phases_file_leaves_what_the_peers_know(run):
    (run / "pe-000001.phases.csv").unlink()
    result = summarize(pcntr.load(run).select(phase="solve"))
    assert (of(result, "issued_write"), of(result, "completed_write")) == ([60] * 6, [60, None, 60, 60, 60, 60])


def test_warnings_come_once_with_their_pes(run):
    for pe in (0, 1, 2, 5):
        edit_metadata(run, pe, warnings=[{"id": "disk", "message": "the disk is full"}])
    edit_metadata(run, 3, finished=False, ended_by="abort", direct_access=True)
    result = summary(run)
    assert result["warnings"][0] == "PEs 0-2, 5: the disk is full"
    assert "PE 3: did not finish (ended by abort)" in result["warnings"][1]
    assert (len(result["warnings"]), result["complete"], result["lower_bounds"]) == (3, False, True)


@pytest.mark.parametrize(
    ("pe", "keys", "message"),
    [
        (3, {"format": 3}, "pe-000003.json has format 3, and this pcntr reads up to format 2"),
        (3, {"run_id": "other"}, "different runs are mixed.*'generated-1'.*pe-000003.json has 'other'"),
        (3, {"pes": 7}, "different runs are mixed"),
        (0, {"pes": 2**24 + 1}, "past the limit of 16,777,216"),
    ],
)
def test_refusals(run, pe, keys, message):
    edit_metadata(run, pe, **keys)
    with pytest.raises(RunError, match=message):
        pcntr.load(run)


def test_a_line_past_the_limit_is_refused(run):
    with (run / "pe-000001.samples.csv").open("a") as file:
        file.write("9" * 70_000 + "\n")
    with pytest.raises(RunError, match="line 12: longer than the limit of 65,536 bytes"):
        summary(run)


def test_another_pes_file_is_refused(run):
    shutil.copy(run / "pe-000001.samples.csv", run / "pe-000002.samples.csv")
    with pytest.raises(RunError, match="holds rows of PE 1"):
        summary(run)


def test_unknown_files_columns_and_keys_are_ignored(run):
    expected = summary(run)
    (run / "pe-000001.future.bin").write_bytes(b"\0")
    (run / "pe-000009.future.bin").write_bytes(b"\0")
    (run / "pe-000001.json.tmp").write_text("{")
    edit_metadata(run, 1, future={"a": 1})
    for pe, cell in ((1, "7"), (2, "some text")):
        path = run / schema.file_name(pe, "samples.csv")
        header, *rows = path.read_text().splitlines()
        path.write_text("".join([f"{header},future\n", *(f"{row},{cell}\n" for row in rows)]))
    assert summary(run) == expected


def test_per_host_directories_load_as_one_run(run):
    expected = summary(run)
    for host, pattern in (("a/run", "pe-00000[012].*"), ("b/run", "pe-00000[345].*")):
        (run / host).mkdir(parents=True)
        for path in run.glob(pattern):
            path.rename(run / host / path.name)
    assert summary(run) == expected


def test_other_runs_in_the_directory_are_pointed_to_and_never_mixed(run):
    generate(run / "later", 2, samples=2, seed=2)
    result = summary(run)
    assert (result["pes"], pcntr.load(run / "later").pes) == (6, 2)
    assert result["warnings"] == ["showing the newest launch, run/generated-1; also here: run/later"]
    generate(run.parent / "another", 2, samples=2, seed=3)
    with pytest.raises(RunError, match="holds several runs"):
        pcntr.load(run.parent)


EXTRA_ROWS = {
    schema.CALLS: "1000,1,0,,,,",
    schema.MESSAGES: "1000,1,comm:1,0,1,1,8,0,0,0",
    schema.CLOSEUPS: "1000,1,1,1,default,call" + ",1" * 17,
    schema.EXCHANGES: "1000,1,1,2000,1,1,,,0,0",
    schema.QUEUES: "1000,1,comm:1,1,0",
    schema.SENDS: "1000,1" + ",1" * len(schema.SEND_COUNTERS),
    schema.STATES: "1000,1,5,0,0,,0,,,,,,",
    schema.CODE: "1000,1,0,,running,,,",
    schema.TRIPS: "1000,1,2000,meeting,7",
    schema.STEPS: "1000,1,7,1",
    schema.WAITS: "1000,1,0,outside,,5,,,,,,,",
}


@pytest.mark.long_variants
@pytest.mark.parametrize("loss", ["file", "first row", "last row"])
@pytest.mark.parametrize("kind", schema.TABLES, ids=lambda kind: kind.suffix)
def test_rows_lost_from_any_table_are_noticed_whatever_is_asked_first(run, kind, loss):
    path = run / schema.file_name(1, kind.suffix)
    if kind in EXTRA_ROWS:
        path.write_text("\n".join([",".join(kind.columns), *[EXTRA_ROWS[kind]] * 2, ""]))
    header, *rows = path.read_text().splitlines(keepends=True)
    edit_metadata(run, 1, tables={kind.suffix: {"rows": len(rows)}})
    assert pcntr.load(run).complete
    path.unlink() if loss == "file" else path.write_text(header + "".join(rows[1:] if "first" in loss else rows[:-1]))
    for where in ({}, {"pe": 0}, {"phase": "setup"}, {"context": "default", "start": "55ms"}, {"site": "shmem_quiet"}):
        loaded = pcntr.load(run).select(**where)
        before = loaded.complete, loaded.warnings
        summarize(loaded)
        assert (loaded.complete, loaded.warnings) == before
        assert (before[0], [warning.split(":")[0] for warning in before[1]]) == (False, [path.name])


def test_a_run_whose_directory_was_deleted_keeps_its_totals_and_says_what_it_lost(run, cli):
    path = run / "pe-000001.samples.csv"
    header, *rows = path.read_text().splitlines(keepends=True)
    path.write_text(header + "".join(rows[4:]))
    (run / "pe-000001.messages.csv").write_text(f"{','.join(schema.MESSAGES.columns)}\n{EXTRA_ROWS[schema.MESSAGES]}\n")
    tables = {"samples.csv": {"rows": len(rows)}, "messages.csv": {"rows": 2}}
    edit_metadata(run, 1, tables=tables, warnings=[{"id": "directory-deleted", "message": "it was deleted"}])
    result = summary(run)
    assert (result["complete"], of(result, "issued_write")) == (False, [60] * 6)
    assert result["warnings"][-1].startswith("pe-000001.samples.csv: lost its first rows")
    assert "Two-sided messages (on all PEs): counts are lower bounds" in cli("summary", run, "--verbose").stdout


def write_messages(made, lines):
    for pe, rows in enumerate(lines):
        text = "".join(f"{line}\n" for line in [",".join(schema.MESSAGES.columns), *rows])
        (made.write() / schema.file_name(pe, "messages.csv")).write_text(text)


@pytest.mark.parametrize(("sent", "received", "short"), [(3, 3, None), (2, 3, 0), (3, 2, 1), (2, 2, None)])
def test_without_row_counts_messages_are_checked_against_sites_and_peers(handmade, sent, received, short):
    made = handmade(2)
    made[0].site("MPI_Send", "message", calls=3)
    made[1].site("MPI_Recv", "message", calls=3)
    write_messages(made, [["9,0,comm:1,1,1,1,8,0,0,0"] * sent, ["9,1,comm:1,0,0,0,0,1,1,8"] * received])
    named = [warning.split(":")[0] for warning in made.load().warnings]
    assert named == ([] if short is None else [schema.file_name(short, "messages.csv")])


@pytest.mark.parametrize(
    ("suffix", "keys"),
    [("messages.csv", {"queues": False}), ("waits.csv", {"waits": {}}), ("phases.csv", {}), ("sites.json", {})],
)
def test_without_row_counts_the_other_files_show_that_one_is_missing(run, suffix, keys):
    edit_metadata(run, 1, **keys)
    (run / schema.file_name(1, suffix)).unlink(missing_ok=True)
    (warning,) = pcntr.load(run).warnings
    assert warning.startswith(f"pe-000001.{suffix}: the file is missing")


@pytest.mark.parametrize(("size", "cause"), [(8 << 30, "larger than the limit"), (3 << 30, "too large for the memory")])
def test_a_huge_file_is_refused_in_one_line(run, size, cause):
    with (run / "pe-000001.samples.csv").open("r+b") as file:
        file.truncate(size)
    for command in ("summary", "top"):
        done = subprocess.run(
            [sys.executable, "-m", "pcntr", command, run],
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30)),
            capture_output=True,
            text=True,
            check=False,
        )
        assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
        assert f"pe-000001.samples.csv: {cause}" in done.stderr


@pytest.mark.parametrize("spelling", [r"\1.0", r"\1e0"])
def test_whole_numbers_saved_as_floats_keep_their_values(run, spelling):
    expected = summary(run), pcntr.load(run).sites().to_dict()
    for path in run.glob("*.json"):
        path.write_text(re.sub(r"(?<=[ \[])([0-9]+)(?=[,\]}])", spelling, path.read_text()))
    assert '"pes": 6,' not in (run / "pe-000000.json").read_text()
    assert (summary(run), pcntr.load(run).sites().to_dict()) == expected


def test_a_count_that_is_not_a_whole_number_is_reported(handmade):
    made = handmade()
    made[0].site(calls=1.5)
    assert made.load().warnings == ["pe-000000.sites.json: a count or a time is not a whole number, and was left out"]
