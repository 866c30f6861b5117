"""Each format, read back by somebody else's reader: Perfetto's trace processor, BSC's pertalde, and DuckDB."""

import gzip
import json
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import duckdb
import pytest
from hostile import COMMAND, FORMULA, LINES_SHOWN, MARKUP, PHASES, hostile_run
from perfetto_ui import perfetto

import pcntr
from generate_run import generate
from pcntr.export import FORMATS, export, paraver

MS = 1_000_000


@pytest.fixture
def exported(cli, tmp_path):
    def write(run, format, name, *options):
        result = cli("export", run, "--format", format, "-o", tmp_path / name, *options)
        assert result.exit_code == 0, result.output
        return tmp_path / name

    return write


def ptd(*words):
    program = Path(sys.executable).with_name("ptd")
    if not program.exists():
        pytest.skip("pertalde, which reads Paraver traces, is absent")
    return subprocess.run([program, *words], capture_output=True, text=True)


def faults(trace):
    checked = ptd("comprovar", "--exhaustive", trace)
    return checked.stdout + checked.stderr + "it failed" * (checked.returncode != 0)


def levels(trace, name, pe=0):
    """The times in ms and the values of one of a PE's tracks."""
    group, _, key = name.partition(" ")
    events = json.loads(trace.read_bytes())["traceEvents"]
    return [
        (of["ts"] / 1000, of["args"][key])
        for of in events
        if (of["pid"], of["name"]) == (pe + 1, group) and key in of["args"]
    ]


def test_perfetto_reads_the_levels_and_phases_on_one_time_line(exported, handmade):
    trace = exported(hostile_run(handmade).write(), "perfetto", "trace.json")
    with perfetto(trace) as query:
        assert query("select name from stats where value > 0 and severity != 'info'") == []
        of_pe_1 = "join process using (upid) where process.name = 'PE 1 (<b>host1)'"
        pending = query(
            f"select ts, value from counter join process_counter_track t on track_id = t.id {of_pe_1} "
            "and t.name = 'call: pending writes' order by ts"
        )
        assert pending == [
            (ms * MS, value) for ms, value in ((5, 0), (30, 20), (35, 0), (50, 20), (55, 0), (70, 20), (75, 0))
        ]
        slices = "slice join thread_track t on track_id = t.id join thread using (utid)"
        phases = query(f"select ts, dur, slice.name from {slices} {of_pe_1} order by ts")
        assert phases[:2] == [(25 * MS, 20 * MS, MARKUP), (45 * MS, 20 * MS, FORMULA)]
        assert (phases[2][:2], phases[2][2].isprintable(), len(phases)) == ((65 * MS, 20 * MS), True, 3)


def test_a_burst_between_samples_shows_only_just_before_its_sample(exported, handmade):
    made = handmade(1)
    made[0].metadata["collector"]["median_interval_ns"] = MS
    made[0].sample(50, issued_write=9, completed_write=9, peak_pending_write=7).peer(0, writes=9)
    trace = exported(made.write(), "perfetto", "trace.json")
    assert levels(trace, "call: peak pending writes") == [(0, 0), (49, 7), (50, 0)]
    assert levels(trace, "call: pending writes") == []


def test_contexts_add_up_layers_do_not_and_unknown_has_no_track(exported, handmade):
    made = handmade(1)
    made[0].sample(10, "ctx:1", issued_write=3).sample(20, "ctx:2", issued_write=4).peer(0, writes=7)
    made[0].sample(30, "ep:1", "fabric", issued_write=100).sample(40, "pe", "fabric", target=5)
    trace = exported(made.write(), "perfetto", "trace.json")
    assert levels(trace, "call: writes issued") == [(0, 0), (10, 3), (20, 7)]
    assert levels(trace, "fabric: writes issued") == [(0, 0), (30, 100)]
    assert levels(trace, "fabric: operations as target") == [(0, 0), (40, 5)]
    assert levels(trace, "fabric: pending writes") == []


def test_a_selection_and_compression(exported, handmade):
    path = hostile_run(handmade).write()
    plain = exported(path, "perfetto", "trace.json", "--from", "42ms", "--to", "62ms", "--pes", "0")
    assert levels(plain, "call: writes issued") == [(42, 10), (45, 20)]
    trace = json.loads(plain.read_bytes())
    assert {of["pid"] for of in trace["traceEvents"]} == {1}
    edges = [(of["name"], of["ph"], of["ts"] / 1000) for of in trace["traceEvents"] if of.get("cat") == "phase"]
    assert edges == [(FORMULA, "B", 42), (FORMULA, "E", 60), (LINES_SHOWN, "B", 60), (LINES_SHOWN, "E", 62)]
    packed = exported(path, "perfetto", "trace.json.gz", "--from", "42ms", "--to", "62ms", "--pes", "0")
    assert gzip.decompress(packed.read_bytes()) == plain.read_bytes()


def test_paraver_is_well_formed_and_has_the_levels_and_phases(exported, handmade):
    trace = exported(hostile_run(handmade).write(), "paraver", "trace.prv")
    assert faults(trace) == ""
    counted = dict(re.findall(r"\| +Event \| +(.+?) +\| +(\d+) \|", ptd("comptar", "--all", trace).stdout))
    assert (counted["call: pending writes"], counted["call: writes issued"], counted["phase"]) == ("14", "8", "8")

    header, *lines = trace.read_text().splitlines()
    assert header.endswith(f":{105 * MS}_ns:2(1,1):1:2(1:1,1:2),0")
    records = [tuple(map(int, line.split(":"))) for line in lines]
    pending = [(time // MS, value) for _, _, _, task, _, time, type, value in records if (task, type) == (2, 87000101)]
    assert pending == [(5, 0), (30, 20), (35, 0), (50, 20), (55, 0), (70, 20), (75, 0)]
    names = trace.with_suffix(".pcf").read_text()
    assert f"0 none\n1 {MARKUP[:-1]}\\xe9\n2 {FORMULA}\n3 {LINES_SHOWN}\n" in names

    trace.write_text(trace.read_text() + "2:0:1:1:1:5:87000101\n")
    assert "missing value" in faults(trace)


def test_paraver_sorts_more_records_than_memory_holds(tmp_path, monkeypatch):
    run = pcntr.load(generate(tmp_path / "run", 12, 150))
    whole = export(run, "paraver", tmp_path / "whole")[0].read_text().splitlines()
    monkeypatch.setattr(paraver, "_RECORDS_IN_MEMORY", 2048)
    piecewise = export(run, "paraver", tmp_path / "piecewise")[0].read_text().splitlines()
    assert len(whole) > 5 * 2048
    assert Counter(piecewise) == Counter(whole)
    times = [int(line.split(":")[5]) for line in piecewise[1:]]
    assert times == sorted(times)


def test_parquet_has_exact_counters_nulls_and_text(exported, handmade):
    made = hostile_run(handmade)
    made[0].sample(90, bytes_written=2**64 - 1)
    tables = exported(made.write(), "parquet", "tables")

    def query(sql):
        return duckdb.connect().execute(re.sub(r"from (\w+)", rf"from '{tables}/\1.parquet'", sql)).fetchall()

    assert query(
        "select pe, max(issued_write), max(bytes_written), count(target), min(time) from samples group by 1 order by 1"
    ) == [
        (0, 30, 2**64 - 1, 0, 0.025),
        (1, 60, 480, 0, 0.03),
    ]
    assert query("select phase, peer, writes from peers where pe = 1") == [(name, 0, 20) for name in PHASES]
    assert query('select phase, start, "end" from phases where pe = 1')[1] == (FORMULA, 0.045, 0.065)
    assert query("select pe, target from totals") == [(0, 60), (1, 30)]
    assert query("select host, start from pes") == [("<b>host0", 0), ("<b>host1", 0.005)]
    assert query("select call, operations, sizes from sites") == [("shmem_putmem", 90, {8: 90})]
    assert query("select count(*) from findings") == [(len(made.load().findings()),)]
    about = duckdb.execute(
        "select decode(value) from parquet_kv_metadata(?) where key = 'pcntr'", [f"{tables}/pes.parquet"]
    )
    assert json.loads(about.fetchall()[0][0])["command"] == COMMAND

    alone = exported(made.directory, "parquet", "samples.parquet", "--phase", FORMULA)
    assert duckdb.read_parquet(str(alone)).select("issued_write").fetchall() == [(20,), (20,), (40,), (40,)]


@pytest.mark.parametrize("format", FORMATS)
def test_a_run_without_traffic_exports_and_a_refusal_writes_nothing(exported, cli, handmade, tmp_path, format):
    path = handmade(1).write()
    for options, status, message in (
        (["--context", "win:9"], 1, "no context 'win:9'"),
        (["--pes", "7-9"], 1, "it has PE 0"),
        (["--pes", "3-1"], 2, "such as 0-15,64"),
    ):
        result = cli("export", path, "--format", format, "-o", tmp_path / "out", *options)
        assert (result.exit_code, message in result.stderr) == (status, True), result.stderr
    assert list(tmp_path.iterdir()) == [path]
    out = exported(path, format, "out")
    if format == "perfetto":
        assert [of["ph"] for of in json.loads(out.read_bytes())["traceEvents"]] == ["M", "M"]
    elif format == "paraver":
        assert faults(out.with_suffix(".prv")) == ""
    else:
        assert duckdb.read_parquet(str(out / "samples.parquet")).fetchall() == []


def test_parquet_replaces_its_own_files_and_no_others(exported, cli, handmade):
    path = handmade(1).write()
    tables = exported(path, "parquet", "tables")
    exported(path, "parquet", "tables")
    (tables / "totals.parquet").write_text("mine")
    result = cli("export", path, "--format", "parquet", "-o", tables)
    assert (result.exit_code, "was not written by pcntr" in result.stderr) == (1, True)
    assert (tables / "totals.parquet").read_text() == "mine"
