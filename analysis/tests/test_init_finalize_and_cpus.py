"""Init, finalize and CPUs on hand-made runs. test/integration/test_init_finalize_and_cpus.py has real ones."""

import json

import pandas as pd
import pytest
from handmade import MS, stall_of, with_cpus, written

from pcntr import schema
from pcntr.analyses.edges import edges
from pcntr.format.listing import find_run
from pcntr.live import Job

SECOND = 1000 * MS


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
    assert (run.complete, bool(run.warnings), bool(stall_of(run))) == (complete, not complete, stalled)
    assert (Job(made.directory).look()["states"] == {"finished": 2}) == complete


@pytest.mark.parametrize(("ms", "alive", "stalled"), [(2000, True, False), (16000, True, True), (2000, False, True)])
def test_a_running_job_gets_time_for_its_init(handmade, ms, alive, stalled):
    made = handmade()
    made[0].metadata |= {"finished": False, "ended_by": None, "end_ns": None}
    made[0].metadata["init"] = {"call": "shmem_init", "ns": ms * MS, "returned": False}
    written(made[0], 0, alive)
    assert bool(stall_of(made.load())) == stalled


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
