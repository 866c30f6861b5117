"""Following files as they grow. test/integration/test_commands.py follows real jobs."""

import json
import os
import random

import click
import pandas as pd
import pytest
from handmade import status_of
from hostile import hostile_run

import pcntr
from generate_run import generate
from pcntr import schema
from pcntr.format import resaved
from pcntr.live import SECOND, Follower
from pcntr.live.job import Job
from pcntr.present.text.top import top_lines


def running(handmade, pes=1):
    made = handmade(pes)
    for pe in made:
        pe.metadata |= {"finished": False, "ended_by": None, "end_ns": None}
    return made


def look(follower, made, seconds):
    path = made.write()
    start = made[0].metadata["clock"]["start"]["realtime_ns"]
    return status_of(follower, path, start + round(seconds * SECOND))


def in_call(pe, seconds, since, call="shmem_barrier_all"):
    times = {"time_ns": seconds * SECOND, "since_ns": since * SECOND, "moved_ns": since * SECOND}
    pe.row(schema.CALLS, thread=0, call=call, site=1, **times)


def test_rates_are_of_the_last_second_and_fall_to_zero_in_a_hang(handmade):
    made, follower = running(handmade), Follower(0)
    made[0].sample(500, issued_write=1000).sample(1000, "ctx:1", issued_read=5, bytes_read=40)
    made[0].sample(1500, issued_write=1300, completed_write=1290, bytes_written=64).sample(2000, "ctx:1", issued_read=7)
    status = look(follower, made, 2.3)
    assert (status.state, status.writes, status.reads, status.bytes) == ("running", 1300, 7, 104)
    assert (status.writes_per_second, status.reads_per_second, status.bytes_per_second) == (300, 2, 64)
    assert (status.pending_write, status.pending_read) == (10, 7)

    in_call(made[0], 6, since=2)
    status = look(follower, made, 9)
    assert (status.state, status.writes_per_second, status.pending_write) == ("waiting", 0, 10)
    assert [(call.call, call.seconds) for call in status.calls] == [("shmem_barrier_all", 7)]

    status = look(follower, made, 60)
    assert (status.state, status.seconds, status.writes_per_second, status.calls[0].seconds) == ("silent", 6, None, 4)


def test_following_gives_what_one_look_does_whatever_is_provisional(handmade):
    chance = random.Random(1)
    made, follower = running(handmade), Follower(0)
    rows = made[0].tables[schema.SAMPLES]
    issued = dict.fromkeys(("default", "ctx:1", "ctx:2"), 2**62)

    def sample(ms, contexts):
        for context in contexts:
            issued[context] += chance.randrange(1000)
            made[0].sample(ms, context, issued_write=issued[context], completed_write=issued[context] - 3)

    for second in range(25):
        for step in range(chance.randrange(4)):
            sample(1000 * second + 100 * step + 1, chance.sample(list(issued), chance.randint(1, 3)))
        kept = len(rows)
        sample(1000 * second + 1000, issued)
        followed, fresh = (look(one, made, second + 1) for one in (follower, Follower(0)))
        assert (
            (followed.writes, followed.pending_write)
            == (fresh.writes, fresh.pending_write)
            == (sum(issued.values()), 9)
        )
        del rows[kept:]


def test_half_a_row_is_left_for_the_next_look(handmade):
    made, follower = running(handmade), Follower(0)
    made[0].sample(100, issued_write=12).sample(200, issued_write=345)
    samples = made.write() / "pe-000000.samples.csv"
    whole = samples.read_bytes()
    seen = []
    for size in (0, 9, len(whole) - 30, len(whole)):
        samples.write_bytes(whole[:size])
        seen.append(status_of(follower, made.directory).writes)
    assert seen == [None, None, 12, 345]


def test_a_process_that_is_gone_from_this_host(handmade):
    made = running(handmade)
    in_call(made[0], 64, since=0)
    for pid, state in ((os.getpid(), "waiting"), (2**31, "silent")):
        made[0].metadata |= {"host": os.uname().nodename, "pid": pid}
        assert look(Follower(0), made, 70).state == state


def test_a_screen_keeps_the_pe_in_trouble(tmp_path):
    path = generate(tmp_path / "run", 40, 3)
    metadata = json.loads((path / "pe-000033.json").read_text()) | {"finished": False, "ended_by": "abort"}
    (path / "pe-000033.json").write_text(json.dumps(metadata))
    lines = [click.unstyle(line) for line in top_lines(Job(path).look(), height=16)]
    assert len(lines) <= 16
    assert lines[1].endswith("40 PEs: 1 ended, 39 finished")
    assert [line.split()[:2] for line in lines[-2:]] == [["33", "ended"], ["and", "36"]]


def test_the_command(cli, handmade, tmp_path):
    made = hostile_run(handmade)
    made[1].metadata |= {"finished": False, "ended_by": "exit"}
    del made[1].tables[schema.PHASES][-1]
    path = made.write()
    text = cli("top", path).stdout
    assert ("two\\nEVENT_TYPE" in text, "\x1b" in text) == (True, False)
    assert text.splitlines()[-3].split()[:2] == ["all", "90"]
    seen = json.loads(cli("top", path, "--json", "--pes", "1").stdout)
    assert (seen["over"], [(of["pe"], of["writes"]) for of in seen["status"]]) == (True, [(1, 60)])
    for words, message in (([tmp_path / "absent"], "does not exist"), ([path, "--interval", "soon"], "is not a time")):
        result = cli("top", *words)
        assert (result.exit_code, message in result.stderr) == (1, True)


@pytest.mark.parametrize("change", ["added first", "added in the middle", "added last", "reversed", "one removed"])
def test_other_columns_need_no_repair_and_leave_top_as_it_is(handmade, monkeypatch, change):
    made = running(handmade)
    made[0].sample(500, issued_write=9).sample(2000, issued_write=30, bytes_written=64).peer(0, writes=30).site()
    made[0].phase(1, 1, "solve").row(schema.PHASES, time_ns=SECOND, phase=1, sampling=0)
    in_call(made[0], 4, 2)
    path = made.write()

    def seen():
        run, start = pcntr.load(path), made[0].metadata["clock"]["start"]["realtime_ns"]
        status = status_of(Follower(0), path, start + 4 * SECOND)
        return status, run.totals().drop(columns="errors").to_dict(), run.pending().mean_write, run.warnings

    before = seen()
    for file in path.glob("*.csv"):
        table = pd.read_csv(file, dtype=str, keep_default_na=False)
        if change.startswith("added"):
            table.insert({"first": 0, "middle": 3, "last": len(table.columns)}[change.split()[-1]], "retries", "1")
        elif change == "reversed":
            table = table[table.columns[::-1]]
        else:
            table = table.drop(columns="errors", errors="ignore")
        table.to_csv(file, index=False)
    monkeypatch.setattr(resaved, "restore", lambda *_: pytest.fail("a file took the slow path"))
    assert seen() == before
    assert (before[0].writes, before[0].phase, before[0].calls[0].call) == (30, "solve", "shmem_barrier_all")
