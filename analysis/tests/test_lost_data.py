"""What a lost file or column held is unknown, and never zero."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from layouts import in_host_layout

import pcntr
from pcntr import RunError, schema
from pcntr.present.comparison import describe
from pcntr.present.summary import summarize

STORED = Path(__file__).parents[2] / "test/runs"
MS = 1_000_000


@pytest.fixture
def two_sided(handmade):
    """Each of two PEs sends 5 messages and makes 3 collective calls, in which PE 0 waits for PE 1."""
    made = handmade(2)
    for pe in made:
        pe.site(
            "MPI_Allreduce",
            "collective",
            calls=3,
            bytes=0,
            payload_bytes=24,
            payload_sizes={"8": 3},
            ns=90 * MS * (1 - pe.pe),
        )
        pe.site("MPI_Send", "message", offset=0x99, calls=5, bytes=0, payload_bytes=40)
        pe.sites["phases"] = [{"phase": 0, "entries": 1, "ns": 100 * MS, "library_ns": 90 * MS * (1 - pe.pe)}]
        counts = dict(zip(schema.MESSAGE_COUNTERS, (5, 5, 40) * 2, strict=True))
        pe.row(schema.MESSAGES, time_ns=MS, communicator="comm:1", peer=1 - pe.pe, **counts)
        for ms in (20, 40, 60):
            need = {"inside": 0} if pe.pe else {"inside": 1, "need": "step", "key": 7, "step": ms}
            pe.row(schema.STATES, time_ns=ms * MS, late_ns=9, thread=0, site=1, calls=ms, **need)
            pe.row(schema.STEPS, time_ns=ms * MS, key=7, steps=20 - pe.pe)
        pe.metadata |= {"queues": False, "communicators": [{"name": "comm:1", "kind": "world"}]}
        pe.metadata["tables"] = {kind.suffix: {"rows": len(rows)} for kind, rows in pe.tables.items()}
    return made


TRAFFIC = {"one_sided_operations": 0, "one_sided_bytes": 0, "messages": 10, "message_bytes": 80}
TRAFFIC |= {"collective_calls": 6, "collective_bytes": 48}


@pytest.mark.long_variants
@pytest.mark.parametrize("layout", ["pe", "host"])
@pytest.mark.parametrize(("suffix", "unknown"), [("sites.json", "collective"), ("messages.csv", "message")])
@pytest.mark.parametrize("finished", [True, False])
def test_traffic_that_a_missing_file_held_is_unknown(two_sided, tmp_path, cli, layout, suffix, unknown, finished):
    if not finished:
        two_sided[1].metadata |= {"finished": False, "ended_by": None, "end_ns": None, "tables": None}
    run = two_sided.write() if layout == "pe" else in_host_layout(two_sided.write(), tmp_path / "shared")
    assert summarize(pcntr.load(run))["traffic"] == TRAFFIC
    (lost,) = run.glob(f"pe-000001.{suffix}" if layout == "pe" else f"host-node1-*.{schema.SHARED_FILES[suffix]}")
    lost.unlink()
    result, metrics = summarize(loaded := pcntr.load(run)), describe(loaded)["metrics"]
    expected = {name: None if name.startswith(unknown) else count for name, count in TRAFFIC.items()}
    assert (result["complete"], result["traffic"]) == (False, expected)
    assert any(warning.startswith(lost.name) and "missing" in warning for warning in result["warnings"])
    assert all(metrics[name] == expected[name] for name in ("messages", "message_bytes", "collective_bytes"))
    assert f"an unknown number of {unknown}" in " ".join(cli("summary", run).stdout.split())


def test_a_missing_pe_makes_all_traffic_unknown(two_sided):
    for path in two_sided.write().glob("pe-000001.*"):
        path.unlink()
    run = pcntr.load(two_sided.directory)
    assert summarize(run)["traffic"] == dict.fromkeys(TRAFFIC)
    assert summarize(run.select(pe=0))["traffic"] == {name: count // 2 for name, count in TRAFFIC.items()}


def test_a_pe_without_its_messages_did_not_send_none(two_sided):
    (two_sided.write() / "pe-000001.messages.csv").unlink()
    run = pcntr.load(two_sided.directory)
    assert run.messages().totals["issued_send"].tolist() == [5, pd.NA]
    assert run.imbalance(two_sided=True).table["operations"].tolist() == [5, pd.NA]
    assert [row["bytes_sent"] for row in summarize(run)["messages"]["totals"]] == [40, None]
    assert run.matrix(two_sided=True, pe=1).unavailable == "the counts of messages are missing"


def test_a_pe_without_its_sites_is_left_out_of_their_averages(two_sided):
    (two_sided.write() / "pe-000001.sites.json").unlink()
    run = pcntr.load(two_sided.directory)
    assert run.account().sites["seconds"][0] == pytest.approx(0.09)
    assert run.totals(site="MPI_Send")["issued_write"].tolist() == [0, pd.NA]
    assert run.phase_totals()["operations"].tolist() == [pd.NA]
    assert (describe(run)["sites"], describe(run)["efficiency"]) == (None, None)


@pytest.mark.parametrize("suffix", ["states.csv", "steps.csv", "sites.json", "json"])
def test_waiting_for_a_pe_that_lost_its_snapshots_is_unknown(two_sided, suffix):
    assert two_sided.load().account().waiting_share == pytest.approx(0.45)
    (two_sided.directory / f"pe-000001.{suffix}").unlink()
    account = pcntr.load(two_sided.directory).account()
    assert account.waiting_share is None and "files of PE 1 are lost" in account.notes[-1]


def test_lost_wait_records_do_not_compare_as_less_waiting(tmp_path):
    run = shutil.copytree(STORED / "format-2/halo", tmp_path / "run")
    assert describe(pcntr.load(run))["metrics"]["wait_seconds"] > 0
    next(run.glob("*.waits.csv")).unlink()
    assert describe(pcntr.load(run))["metrics"]["wait_seconds"] is None


def test_the_letter_case_of_a_kind_or_an_api_does_not_matter(two_sided):
    two_sided[0].metadata["runtimes"][0]["api"] = "MPI"
    two_sided[1].sites["sites"][0]["kind"] = "Collective"
    run = two_sided.load()
    assert (run.pe_word, summarize(run)["traffic"]) == ("rank", TRAFFIC)


def test_a_mistyped_kind_is_named(two_sided):
    two_sided[1].sites["sites"][0]["kind"] = "collective."
    assert two_sided.load().warnings == ["pe-000001.sites.json: 'collective.' is no kind of call that pcntr writes"]


def unnoticed_columns(run):
    """Empties each column that has values, and yields those that no message names."""
    for path in sorted(run.glob("*.csv")):
        original = path.read_text()
        header, *rows = (line.split(",") for line in original.splitlines() if line)
        for at, name in enumerate(header):
            if any(row[at] for row in rows):
                emptied = [header, *([*row[:at], "", *row[at + 1 :]] for row in rows)]
                path.write_text("".join(",".join(row) + "\n" for row in emptied))
                try:
                    messages = pcntr.load(run).damage()
                except RunError as error:
                    messages = [str(error)]
                if not any(path.name in message and f"{name} is empty" in message for message in messages):
                    yield f"{path.name.partition('.')[2]} {name}"
        path.write_text(original)


def test_every_emptied_column_of_a_stored_run_is_named(tmp_path):
    run = shutil.copytree(STORED / "format-2/halo", tmp_path / "run", ignore=shutil.ignore_patterns("host-node2-*"))
    assert list(unnoticed_columns(run)) == []


def test_every_emptied_column_of_a_two_sided_run_is_named(two_sided):
    for ms in (70, 80):
        need = {"need": "posted", "peer": 1, "key": 8, "step": 1}
        two_sided[0].row(schema.STATES, time_ns=ms * MS, late_ns=9, thread=0, inside=1, site=2, calls=1, **need)
    two_sided[0].metadata["tables"]["states.csv"]["rows"] += 2
    assert two_sided.load().complete
    assert list(unnoticed_columns(two_sided.directory)) == []


@pytest.mark.parametrize(("endings", "is_complete"), [(63, False), (64, True)])
def test_a_need_without_its_steps_is_no_damage_where_many_communicators_came_and_went(two_sided, endings, is_complete):
    for ms in (70, 80):
        two_sided[0].row(
            schema.STATES, time_ns=ms * MS, late_ns=9, thread=0, inside=1, site=1, calls=ms, need="step", key=8, step=1
        )
    for key in range(100, 100 + endings):
        two_sided[0].row(schema.STEPS, time_ns=80 * MS, key=key, steps=None)
    two_sided[0].metadata["tables"] = {kind.suffix: {"rows": len(rows)} for kind, rows in two_sided[0].tables.items()}
    assert two_sided.load().complete == is_complete


def test_a_table_with_an_emptied_column_is_not_used(two_sided):
    for row in two_sided[1].tables[schema.STEPS]:
        row["steps"] = None
    result = summarize(two_sided.load())
    assert (result["complete"], result["time"]["waiting_share"]) == (False, None)
    assert result["warnings"] == ["pe-000001.steps.csv: the column steps is empty or missing, so the table is left out"]
