"""Format 2 gives what format 1 gives, also after kills, damage and editing."""

import json
import os
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from handmade import MS, HandmadeRun, status_of
from layouts import assert_equal, assert_same_run, in_host_layout, shared_file

import pcntr
from generate_run import generate
from host_layout import slot
from pcntr import schema
from pcntr.engine import digest
from pcntr.format import recorded, shared_rows
from pcntr.format.listing import find_run
from pcntr.live import SECOND, Follower
from pcntr.summary import summarize

STORED = Path(__file__).parents[2] / "test/runs/format-1"


def random_run(directory, chance):
    """Rows in every table, on PEs of which some were killed, paused sampling, or did nothing."""
    made = HandmadeRun(directory, chance.randint(3, 7))
    for pe in made:
        contexts = chance.sample(["default", "win:1", "win:2", "win:10"], chance.randint(1, 3))
        pe.metadata["clock"]["start"]["monotonic_ns"] += chance.randrange(MS)
        pe.phase(0, 1, "setup").phase(chance.randint(5, 50), 2, "solve")
        pe.sites["phases"] = [{"phase": phase, "entries": 1, "ns": 50 * MS, "library_ns": MS} for phase in (1, 2)]
        pe.site(phase=2, ns=9 * MS, order=[0, 1]).site("shmem_barrier_all", "barrier", 0x99, phase=2, ns=20 * MS)
        if chance.random() < 0.3:
            for ms, sampling in ((60, 0), (70, 1)):
                pe.row(schema.PHASES, time_ns=ms * MS, phase=2, sampling=sampling)
        issued = dict.fromkeys(contexts, 0)
        for ms in sorted(chance.sample(range(1, 99), chance.choice([0, 3, 30]))):
            context, more, reads = chance.choice(contexts), chance.randrange(9), ms // 3
            issued[context] += more
            counts = {"issued_write": issued[context], "completed_write": issued[context] - chance.randint(0, more)}
            pe.sample(ms, context, **counts, completed_read=reads // 2, bytes_read=ms, ops_q1=ms, library_ns=ms)
            pe.peer(chance.choice([None, *range(len(made))]), 2, context, writes=more, bytes_written=8 * more)
            if chance.random() < 0.4:
                pe.sample(ms, "ep:1", "fabric", **counts, issued_read=reads).sample(ms, "pe", "fabric", target=ms)
            if chance.random() < 0.3:
                counts = dict.fromkeys(schema.MESSAGE_COUNTERS, more)
                pe.row(schema.MESSAGES, time_ns=ms * MS, communicator="comm:1", peer=0, **counts)
                pe.row(schema.QUEUES, time_ns=ms * MS, communicator="all", unexpected=more, posted=1)
                pe.row(schema.SENDS, time_ns=ms * MS, issued_send=ms, completed_send=chance.choice([None, ms]))
                pe.metadata["queues"] = True
        for ms in range(2, 99, 8):
            need = chance.choice([{}, {"need": "step", "key": 5, "step": ms // 16 + 1}])
            site = 2 if need else chance.choice([1, None])
            pe.row(
                schema.STATES, time_ns=ms * MS, late_ns=9, thread=0, inside=int(site == 2), site=site, calls=ms, **need
            )
            pe.row(schema.STEPS, time_ns=ms * MS, key=5, steps=chance.randrange(2))
        pe.row(schema.CALLS, time_ns=99 * MS, thread=0, call="shmem_barrier_all", site=2, since_ns=MS, moved_ns=MS)
        if chance.random() < 0.3:
            pe.metadata |= {"finished": False, "ended_by": None, "end_ns": None}
        else:
            pe.metadata["tables"] = {kind.suffix: {"rows": len(rows)} for kind, rows in pe.tables.items()}
    return made.write()


@pytest.fixture
def runs(tmp_path):
    """One run in both layouts. Even PEs are on host 0."""
    own = generate(tmp_path / "own", 6, samples=12, rounds=10, snapshots=True)
    return own, in_host_layout(own, tmp_path / "shared")


@pytest.mark.long_variants
@pytest.mark.parametrize("seed", range(4))
def test_both_layouts_of_a_random_run_agree(tmp_path, monkeypatch, seed):
    chance = random.Random(seed)
    monkeypatch.setattr(digest, "BATCH_PES", chance.choice([3, 64]))
    monkeypatch.setattr(shared_rows, "_BLOCK_BYTES", chance.choice([50, 1000, 1 << 20]))
    own = random_run(tmp_path / "own", chance)
    hosts = [chance.choice([0, 1, 2, None] if seed % 2 else [0, 1]) for _ in range(7)]
    shared = in_host_layout(own, tmp_path / "shared", hosts.__getitem__, chance.choice([1, 400]), chance.randrange(4))
    where = [{}, {"phase": "solve"}, {"start": "20ms", "end": "80ms"}, {}][seed]
    assert_same_run(pcntr.load(own).select(**where), pcntr.load(shared).select(**where))


@pytest.mark.long
@pytest.mark.parametrize("name", ["halo", "sort"])
def test_every_command_gives_the_same_from_both_layouts_of_a_real_run(tmp_path, cli, name):
    own = shutil.copytree(STORED / name, tmp_path / "own")
    shared = in_host_layout(own, tmp_path / "shared")
    for command, *options in (["summary", "--json"], ["top", "--json"], ["compare", own, "--json"]):
        ours, theirs = (cli(command, run, *options).stdout.replace(str(run), str(own)) for run in (own, shared))
        assert json.loads(ours) == json.loads(theirs)
    for run in (own, shared):
        cli("export", run, "--format", "perfetto", "-o", f"{run}.json")
    assert Path(f"{own}.json").read_bytes() == Path(f"{shared}.json").read_bytes()


def test_the_generator_writes_one_run_in_either_layout(tmp_path):
    own, shared = (generate(tmp_path / of, 70, 110, team=8, snapshots=True, layout=of) for of in ("pe", "host"))
    summary = summarize(pcntr.load(shared, cache=False))
    assert summary == summarize(pcntr.load(own, cache=False))
    assert summary["complete"] and summary["time"]["waiting_share"] > 0


def test_addresses_are_found_without_the_heavy_imports(runs, monkeypatch):
    monkeypatch.setattr(recorded.Binary, "is_at_hand", lambda _: True)
    found = [recorded.recorded_addresses(run, 60) for run in runs]
    assert found[0] == found[1] and 0x1900 in next(iter(found[0].values()))
    assert find_run(runs[1], "generated-1") == [runs[1]]
    script = (
        "import sys, pcntr.format.listing as l, pcntr.format.recorded; l.list_run(sys.argv[1]); print(*sys.modules)"
    )
    assert "numpy" not in subprocess.check_output([sys.executable, "-c", script, runs[1]], text=True).split()


def test_a_row_cut_at_any_byte_spoils_no_other(runs):
    own, shared = runs
    path = shared_file(shared, "samples.csv")
    expected = {pe: pcntr.load(own).files(pe).frame(schema.SAMPLES) for pe in (0, 2)}
    header, first, second, *rest = path.read_bytes().split(b"\n\n")
    row = first.splitlines()[-1]
    run = pcntr.load(shared)
    for size in range(len(row) + 1):
        torn = first.removesuffix(row) + row[:size]
        path.unlink()
        path.write_bytes(b"\n\n".join([header, torn + b"\n" + second, *rest]))
        files = run.files(0)
        kept = expected[0] if size == len(row) else expected[0][expected[0]["time_ns"] != int(row.split(b",")[0])]
        assert files.table(schema.SAMPLES).signed("time_ns").tolist() == kept["time_ns"].tolist()
        assert files.is_damaged(schema.SAMPLES) == (size < len(row) and row[:size].count(b",") > 1)
        assert run.files(2).table(schema.SAMPLES).signed("time_ns").tolist() == expected[2]["time_ns"].tolist()


@pytest.mark.parametrize("zeros", [b"\0" * 9, b"\0" * 200_000, b"\0\0,call,3,1", b"77,0,de\0\0fault,call"], ids=len)
def test_zeros_from_a_crashed_host_are_passed_over(runs, monkeypatch, zeros):
    monkeypatch.setattr(shared_rows, "_BLOCK_BYTES", 1 << 12)
    own, shared = runs
    path = shared_file(shared, "samples.csv")
    path.write_bytes(path.read_bytes().replace(b"\n\n", b"\n" + zeros + b"\n", 2))
    assert_equal(pcntr.load(shared).samples, pcntr.load(own).samples)


@pytest.mark.parametrize(
    ("suffix", "kept", "message"),
    [
        ("samples.csv", None, "samples.csv, PE 0 (and the same for PEs 2, 4): the samples are missing"),
        ("samples.csv", 9, "samples.csv, PE 0 (and the same for PEs 2, 4): the samples are missing"),
        ("samples.csv", -20, "samples.csv, PE 4: a row is cut short and was left out"),
        ("peers.csv", None, "peers.csv, PE 0 (and the same for PEs 2, 4): per-peer counts are missing"),
        ("states.csv", None, "states.csv, PE 0 (and the same for PEs 2, 4): the file is missing"),
        ("events.csv", 0, "events.csv, the phases of PE 0 (and the same for PEs 2, 4): has fewer rows than were"),
        ("sites.jsonl", None, "sites.jsonl, PE 0 (and the same for PEs 2, 4): the file is missing"),
        ("sites.jsonl", 0, "sites.jsonl, PE 0 (and the same for PEs 2, 4): the record is missing"),
        ("sites.jsonl", 200, "sites.jsonl, PE 0: the record is cut short or edited"),
        ("pes.jsonl", None, "PEs 0, 2, 4: the metadata file is missing"),
        ("pes.jsonl", 200, "PEs 0, 2, 4: the metadata file is damaged"),
    ],
)
def test_a_missing_or_shortened_file_is_named(runs, suffix, kept, message):
    own, shared = runs
    path = shared_file(shared, suffix)
    path.unlink() if kept is None else path.write_bytes(path.read_bytes()[:kept])
    run = pcntr.load(shared)
    assert not run.complete and any(message in warning for warning in run.warnings), run.warnings
    assert run.totals(pe=1)["issued_write"].tolist() == pcntr.load(own).totals(pe=1)["issued_write"].tolist()


def test_a_torn_record_leaves_the_version_before(runs):
    shared = runs[1]
    for suffix, start in (("pes.jsonl", b'"pe":2,"part":"metadata","version":2'), ("sites.jsonl", b'"pe":4,"part"')):
        content = bytearray((path := shared_file(shared, suffix)).read_bytes())
        content[content.index(start) + 200] ^= 1
        path.write_bytes(content)
    run = pcntr.load(shared)
    assert run.overview.unfinished == [2] and run.files(4).sites.time_ns == 0
    assert run.damage() == [f"{path.name}, PE 4: the last record is cut short or edited; an earlier one is used"]


def test_peers_in_a_record_replace_those_that_were_appended(runs):
    with shared_file(runs[1], "sites.jsonl").open("ab") as file:
        file.write(slot(2, "sites", 4, {"sites": [], "peers.csv": "2,0,default,5,7,0,56,0,1\n"}))
    assert pcntr.load(runs[1]).files(2).frame(schema.PEERS)[["peer", "writes"]].to_numpy().tolist() == [[5, 7]]


def test_a_pe_in_init_counts_until_its_record_is_null(tmp_path):
    stated = {"format": 2, "run_id": "r", "pe": 1, "pes": 2, "init": {"call": "MPI_Init", "ns": 9, "returned": False}}
    path = tmp_path / "host-a-00000000.pes.jsonl"
    path.write_bytes(slot(1, "init", 1, stated))
    assert "PE 1: did not return from MPI_Init" in pcntr.load(tmp_path).warnings[1]
    path.write_bytes(slot(1, "init", 1, stated) + slot(1, "init", 2, None))
    with pytest.raises(pcntr.RunError, match="holds no PE's metadata"):
        pcntr.load(tmp_path)


@pytest.mark.long_variants
@pytest.mark.parametrize(
    "save",
    [
        lambda path: path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n")),
        lambda path: path.write_text(path.read_text().replace(",", ";"), "utf-16"),
        lambda path: pd.read_csv(path).to_csv(path),
        lambda path: pd.read_csv(path).drop(columns="whole").iloc[::-1, ::-1].to_csv(path, index=False),
        lambda path: path.write_bytes(path.read_bytes().rstrip()),
    ],
    ids=["crlf", "semicolons", "pandas", "reversed", "no last newline"],
)
def test_shared_tables_that_were_saved_again_give_the_same(runs, save):
    for suffix in ("samples.csv", "events.csv", "peers.csv"):
        save(shared_file(runs[1], suffix))
    assert summarize(pcntr.load(runs[1])) == summarize(pcntr.load(runs[0]))


def test_times_that_were_saved_with_thousands_commas_give_the_same(runs):
    path = shared_file(runs[1], "samples.csv")
    text, count = re.subn(r"^\d{4,}", lambda time: f'"{int(time[0]):,}"', path.read_text(), flags=re.MULTILINE)
    path.write_text(text)
    assert count and summarize(pcntr.load(runs[1])) == summarize(pcntr.load(runs[0]))


def test_faults_name_their_place(runs):
    own, shared = runs
    path = shared_file(shared, "samples.csv")
    lines = path.read_text().split("\n")
    path.write_text("\n".join([*lines[:2], lines[2].replace(",call,", ",call,x"), *lines[3:]]))
    with pytest.raises(pcntr.RunError, match=rf"{path.name}, line 3: issued_write is 'x"):
        pcntr.load(shared).totals()
    shutil.copy(own / "pe-000002.json", shared)
    with pytest.raises(pcntr.RunError, match=r"PE 2 is in both .*pe-000002.json and .*pes.jsonl; remove one copy"):
        pcntr.load(shared)


def test_hosts_may_be_copied_into_subdirectories_and_the_cache_notices_changes(runs):
    own, shared = runs
    (shared / "other").mkdir()
    for path in shared.glob("host-node1-*"):
        path.rename(shared / "other" / path.name)
    assert summarize(pcntr.load(shared, cache=True)) == summarize(pcntr.load(own))
    os.truncate(shared_file(shared / "other", "samples.csv", 1), 2000)
    assert not pcntr.load(shared, cache=True).complete


def test_top_follows_a_growing_job_alike_in_both_layouts(handmade, tmp_path):
    chance, made = random.Random(2), handmade(2)
    start = made[0].metadata["clock"]["start"]["realtime_ns"]
    followers = [Follower(1), Follower(1)]
    issued = dict.fromkeys(("default", "ctx:1"), 0)
    shared = tmp_path / "shared"
    shared.mkdir()
    for pe in made:
        pe.metadata |= {"finished": False, "ended_by": None, "end_ns": None}
    pe = made[1]
    for second in range(15):
        for ms in range(1000 * second + 1, 1000 * second + chance.randrange(900), 200):
            context = chance.choice(list(issued))
            issued[context] += chance.randrange(99)
            pe.sample(ms, context, issued_write=issued[context])
            pe.row(schema.MESSAGES, time_ns=ms * MS, communicator="comm:1", **dict.fromkeys(schema.MESSAGE_COUNTERS, 3))
        settled = len(pe.tables[schema.SAMPLES])
        pe.sample(1000 * second + 1000, issued_write=issued["default"] + 5)
        issued["default"] += 5
        pe.tables[schema.CALLS].clear()
        pe.row(schema.CALLS, time_ns=(second + 1) * SECOND, thread=0, call="MPI_Wait", site=1, since_ns=9, moved_ns=9)
        runs = made.write(), in_host_layout(made.directory, shared, lambda _: 0, append_bytes=1)
        now = start + (second + 1) * SECOND
        ours, theirs = (status_of(one, run, now) for one, run in zip(followers, runs, strict=True))
        assert ours == theirs and ours.writes == sum(issued.values()) and ours.calls
        del pe.tables[schema.SAMPLES][settled:]


@pytest.mark.parametrize("layout", ["pe", "host"])
def test_a_killed_job_says_how_old_its_sites_are(handmade, tmp_path, cli, layout):
    made = handmade(3)
    for pe, written_ms in zip(made, (8000, 7500, 9990), strict=True):
        pe.metadata |= {"finished": False, "ended_by": None, "end_ns": None}
        pe.sites["time_ns"] = written_ms * MS
        pe.sample(10_000, issued_write=7)
    made[0].peer(1, writes=4)
    made[2].peer(1, writes=7)
    path = made.write() if layout == "pe" else in_host_layout(made.write(), tmp_path / "shared")
    run = pcntr.load(path)
    note = "PEs 0-1: call sites and peers are up to 2.5 s older than the totals (written 7.5 s into the run)"
    assert run.warnings[-1].startswith(note) and run.damage() == []
    assert note in cli("summary", path).stdout
    if layout == "host":
        assert note in pcntr.report.report(run)
