"""Init, finalize, CPUs and stalls on hand-made runs. test/integration/test_edges.py has real ones."""

import json
import os
import time

import pandas as pd
import pytest
from handmade import MS

from pcntr import schema
from pcntr.analyses.edges import edges
from pcntr.analyses.findings.stalls import find_stall
from pcntr.format.listing import find_run
from pcntr.live import Job

SECOND = 1000 * MS


def with_cpus(pe, allowed, no_cpu_ms, threads=1, online=4, pcntr_ms=0, ms=1000):
    pe.metadata["end_ns"] = pe.sites["time_ns"] = ms * MS
    readings = [[0, 0, 0, 0], [ms * MS, (ms - no_cpu_ms) * MS, no_cpu_ms * MS, pcntr_ms * MS]]
    pe.sites["cpus"] = {"online": online, "allowed": [allowed], "threads": threads, "readings": readings}


def shared_cpu(made):
    return next((finding for finding in made.load().findings() if finding.id == "shared-cpu"), None)


def test_an_older_run_has_unknown_edges(handmade):
    run = handmade(2).load()
    assert edges(run).drop(columns=["pe", "host"]).isna().all(axis=None)
    assert (run.account().init_seconds, run.account().finalize_seconds, run.complete) == (None, None, True)


def test_a_kernel_without_the_times_leaves_them_unknown(handmade):
    made = handmade()
    made[0].sites["cpus"] = {"online": 8, "allowed": [[4, 5], [0, 1]], "threads": None, "readings": []}
    (pe,) = edges(made.load()).itertuples()
    assert pe.cpus == (0, 1, 4, 5) and pd.isna(pe.no_cpu_seconds)


def test_pcntr_threads_are_no_shortage(handmade):
    made = handmade(3)
    for pe, allowed in zip(made, ([0, 0], [0, 0], [1, 1]), strict=True):
        with_cpus(pe, allowed, no_cpu_ms=300, pcntr_ms=100)
    run = made.load()
    assert edges(run)["no_cpu_seconds"].tolist() == pytest.approx([0.1, 0.1, 0.2])
    assert edges(run.select(pe=0, end=0.5))["no_cpu_seconds"].tolist() == pytest.approx([0.05])


@pytest.mark.parametrize(
    ("masks", "threads", "said", "advised"),
    [
        ([[0, 3]] * 6, 1, "6 PEs on node0000, which has 4 CPUs", "at most 4 PEs"),
        ([[0, 3]] * 2, 4, "8 working threads in 2 PEs", "at most 2 threads in each PE"),
        ([[0, 0], [1, 1]], 2, "2 working threads, and is bound to CPU", "--cpus-per-task=2"),
        ([[2, 2], [2, 2]], 1, "PEs 0-1 are bound to the same CPU 2", "a CPU of its own"),
        ([[0, 0], [1, 1]], 1, "other programs", "what else runs there"),
        ([[0, 3], [0, 3]], 1, "other programs", "not bound apart"),
    ],
)
def test_each_cause_of_a_shortage_has_its_advice(handmade, masks, threads, said, advised):
    made = handmade(len(masks))
    for pe, allowed in zip(made, masks, strict=True):
        with_cpus(pe, allowed, no_cpu_ms=500, threads=threads)
    finding = shared_cpu(made)
    assert said in finding.message and advised in finding.advice
    assert (finding.severity, finding.seconds) == ("major", pytest.approx(0.5))


def test_the_noise_of_a_host_is_no_finding(handmade):
    made = handmade(2)
    for pe in made:
        with_cpus(pe, [0, 0], no_cpu_ms=90)
    assert shared_cpu(made) is None


@pytest.mark.parametrize(("second_mask", "found"), [([0, 0], True), ([1, 1], False)])
def test_a_short_run_is_told_of_its_binding_but_not_of_a_burst_of_load(handmade, second_mask, found):
    made = handmade(2)
    for pe, allowed in zip(made, ([0, 0], second_mask), strict=True):
        with_cpus(pe, allowed, no_cpu_ms=100, ms=200)
    assert bool(shared_cpu(made)) == found


def test_pes_that_only_wait_for_a_sleeper_would_gain_nothing(handmade):
    made = handmade(3)
    with_cpus(made[0], [0, 0], no_cpu_ms=0)
    for pe in made[1:]:
        with_cpus(pe, [0, 0], no_cpu_ms=500)
        pe.sites["phases"] = [{"phase": 0, "entries": 1, "ns": SECOND, "library_ns": SECOND}]
        pe.sample(1000, library_ns=SECOND).site("shmem_barrier_all", "barrier", ns=SECOND)
    assert shared_cpu(made) is None


def written(pe, ms, alive):
    """Makes the PE's last write, `ms` into its run, happen now, in this process or in one that is gone."""
    start = time.time_ns() - ms * MS
    pe.metadata |= {"host": os.uname().nodename, "pid": os.getpid() if alive else 2**31}
    pe.metadata["clock"]["start"]["realtime_ns"] = start
    pe.metadata["clock"]["last"] = {name: ns + ms * MS for name, ns in pe.metadata["clock"]["start"].items()}


def in_finalize(pe, ms, returned=False):
    pe.metadata["finalize"] = {"call": "shmem_finalize", "ns": ms * MS, "returned": returned}
    pe.metadata["clock"]["last"] = {name: ns + ms * MS for name, ns in pe.metadata["clock"]["last"].items()}


@pytest.mark.parametrize(
    ("first_returned", "second_ms", "complete", "stalled"),
    [(True, 0, True, False), (True, 1000, True, False), (True, 4000, False, True), (False, 0, False, False)],
)
def test_a_pe_killed_as_the_job_leaves_finalize_is_no_fault(handmade, first_returned, second_ms, complete, stalled):
    made = handmade(2)
    in_finalize(made[0], 50, first_returned)
    in_finalize(made[1], second_ms)
    for pe in made:
        for instant in ("start", "last"):
            pe.metadata["clock"][instant]["realtime_ns"] -= 10**18
    run = made.load()
    assert (run.complete, bool(run.warnings), bool(find_stall(run))) == (complete, not complete, stalled)
    assert (Job(made.directory).look()["states"] == {"finished": 2}) == complete


@pytest.mark.parametrize(("ms", "alive", "stalled"), [(2000, True, False), (16000, True, True), (2000, False, True)])
def test_a_running_job_gets_time_for_its_init(handmade, ms, alive, stalled):
    made = handmade()
    made[0].metadata |= {"finished": False, "ended_by": None, "end_ns": None}
    made[0].metadata["init"] = {"call": "shmem_init", "ns": ms * MS, "returned": False}
    written(made[0], 0, alive)
    assert bool(find_stall(made.load())) == stalled


def test_the_commands_read_a_run_that_never_left_init(handmade, cli, tmp_path):
    known = {key: handmade(2)[1].metadata[key] for key in ("format", "run_id", "pe", "pes", "host", "pid", "command")}
    note = known | {"init": {"call": "MPI_Init", "ns": 4 * SECOND, "returned": False}, "runtimes": [{"api": "mpi"}]}
    (tmp_path / "pe-000001.init.json").write_text(json.dumps(note))
    for words in (["summary"], ["top"], ["report", "-o", "-"]):
        assert "rank 1 in MPI_Init" in " ".join(cli(words[0], tmp_path, *words[1:]).stdout.split())
    assert json.loads(cli("summary", tmp_path, "--json").stdout)["time"]["init_seconds"] == 4


def test_a_directory_that_only_an_init_claimed_holds_no_run(tmp_path):
    (tmp_path / schema.RUN_ID_FILE).write_text("ours-1\n")
    (tmp_path / "no-data.txt").write_text("another MPI")
    assert find_run(tmp_path, "ours") == []
    (tmp_path / "pe-000000.init.json").touch()
    assert find_run(tmp_path, "ours") == [tmp_path]


def one_stuck(handmade, moved_ms, alive):
    """PE 0 has stood in a barrier for 4 s, and PE 1 is outside the library."""
    made = handmade(2)
    for pe, call, moved in ((made[0], "shmem_barrier_all", 0), (made[1], None, moved_ms)):
        pe.metadata |= {"finished": False, "ended_by": None, "end_ns": None}
        pe.site("shmem_barrier_all", "barrier", bytes=0)
        pe.row(schema.CALLS, time_ns=4 * SECOND, thread=0, call=call, site=call and 1, since_ns=0, moved_ns=moved * MS)
        written(pe, 4000, alive)
    return made


@pytest.mark.parametrize(("alive", "stalled"), [(True, False), (False, True)])
def test_a_pe_that_computes_may_yet_come(handmade, alive, stalled):
    made = one_stuck(handmade, 0, alive)
    with_cpus(made[1], [0, 0], no_cpu_ms=0, ms=4000)
    assert bool(find_stall(made.load())) == stalled


def test_collectives_among_the_others_are_progress(handmade):
    made = one_stuck(handmade, 0, alive=False)
    made[1].tables[schema.STATES] = []
    for second in range(1, 5):
        made[1].row(schema.STATES, time_ns=second * SECOND, late_ns=0, thread=0, inside=0, site=1, calls=10 * second)
    assert find_stall(made.load()) is None


@pytest.mark.parametrize(("later_calls", "stalled"), [(1, True), (2, False)])
def test_snapshots_after_the_last_heartbeat_show_whether_a_pe_was_at_work(handmade, later_calls, stalled):
    made = one_stuck(handmade, 0, alive=False)
    made[0].tables[schema.CALLS][0]["time_ns"] = 2 * SECOND
    made[1].tables[schema.CALLS][0]["time_ns"] = SECOND
    made[1].tables[schema.STATES] = []
    for ms, calls in ((4, 1), (1550, later_calls)):
        made[1].row(schema.STATES, time_ns=ms * MS, late_ns=0, thread=0, inside=0, site=1, calls=calls)
    stall = find_stall(made.load())
    assert (stall and stall.elsewhere) == ({"outside the library": [1]} if stalled else None)


@pytest.mark.parametrize(
    ("site", "size", "writes", "alive", "stalled"),
    [
        ({"order": [1]}, 8, 0, True, True),
        ({"order": [0], "atomic": True}, 8, 0, False, True),
        ({"order": [0], "atomic": True}, 8, 0, True, False),
        ({"order": [0]}, 8, 0, False, False),
        ({"order": [0, 1], "atomic": True}, 8, 0, False, False),
        ({"order": [1]}, 800, 0, False, False),
        ({"order": [1]}, 8, 1, False, False),
    ],
)
def test_only_small_reads_of_one_pe_are_polling(handmade, site, size, writes, alive, stalled):
    made = one_stuck(handmade, 4000, alive)
    call = "shmem_long_atomic_fetch" if site.get("atomic") else "shmem_long_g"
    made[1].site(call, "read", offset=0x99, calls=400, bytes=400 * size, **site)
    for second in range(1, 5):
        made[1].sample(
            1000 * second, issued_read=100 * second, bytes_read=100 * second * size, issued_write=writes * second
        )
    stall = find_stall(made.load())
    assert (stall and list(stall.polls)) == ([1] if stalled else None)


def test_top_shows_the_messages_of_an_mpi_program(handmade, cli):
    made = handmade(2)
    for pe in made:
        pe.metadata["runtimes"][0]["api"] = "mpi"
        pe.metadata["init"] = {"call": "MPI_Init", "ns": 1100 * MS, "returned": True}
        pe.tables[schema.MESSAGES] = []
    job = Job(made.directory)
    for ms in (100, 2000, 2000, 2500):
        counts = dict.fromkeys(schema.MESSAGE_COUNTERS, 0) | {"issued_send": 5, "bytes_sent": 5_000_000}
        made[0].row(schema.MESSAGES, time_ns=ms * MS, communicator="comm:1", peer=1, **counts)
        made.write()
        first = job.look()["status"][0]
    assert (first["messages"], first["message_bytes"]) == (20, 20_000_000)
    text = cli("top", made.directory).stdout
    assert (
        all(part in text for part in ("2 ranks", "init 1.1 s", "20 MB")) and "bytes/s" not in text and "PE" not in text
    )
