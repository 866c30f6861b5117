"""Which finding gets a stretch of time, on runs that are written by hand. Each PE runs for 100 ms."""

import pytest
from handmade import MS
from test_account import ALL, LOCK, MESSAGES, WORLD, Job

from pcntr import schema
from pcntr.analyses.findings import findings, wording
from pcntr.callsites.middleware import ARMCI, COARRAYS, GLOBAL_ARRAYS, middleware_frames
from pcntr.units import reworded


def stakes(run):
    return [(finding.id, finding.call, round(finding.seconds * 1000)) for finding in run.findings()]


def working_for(ms, directory):
    job = Job(directory, 2).steps(0, WORLD, 1).steps(1, WORLD, 0).steps(1, WORLD, 1, ms=ms).outside(1, ALL, "send")
    return job.state(0, range(ms), "barrier", need="step", key=WORLD, step=1).outside(0, range(ms, 100))


def test_the_late_pe_and_its_code_are_named(tmp_path):
    (finding,) = working_for(60, tmp_path).load().findings()
    assert (finding.id, finding.call, finding.pes) == ("uneven-work", "MPI_Barrier", (1,))
    assert (finding.seconds, finding.evidence["extra_seconds"]) == pytest.approx((0.03, 0.06))
    assert "between MPI_Send at app+0x102 and MPI_Recv at app+0x101" in finding.advice


def test_a_wait_too_short_to_blame_is_still_named(tmp_path):
    assert stakes(working_for(40, tmp_path).load()) == [("costly-call", "MPI_Barrier", 20)]


def test_a_pe_that_lacked_a_cpu_is_not_blamed(tmp_path):
    job = working_for(60, tmp_path)
    job.run[1].sites["cpus"] = {"allowed": [[0, 0]], "readings": [[0, 0, 0, 0], [100 * MS, 40 * MS, 60 * MS, 0]]}
    job.run[0].sites["cpus"] = {"allowed": [[0, 0]], "readings": [[0, 0, 0, 0], [100 * MS, 60 * MS, 40 * MS, 0]]}
    run = job.load()
    assert [(finding.id, finding.related_sites) for finding in run.findings()] == [("shared-cpu", ("app+0x100",))]
    assert findings(run, set_aside={"shared-cpu"}) == []


@pytest.mark.parametrize(("sent", "id"), [(1, "wait-for-progress"), (0, "uneven-work")])
def test_a_pe_that_is_late_because_it_waited_is_not_blamed(tmp_path, sent, id):
    first, rest = range(51), range(51, 100)
    job = Job(tmp_path, 2).steps(1, MESSAGES, sent).steps(0, WORLD, 0).steps(1, WORLD, 0).steps(1, WORLD, 1, ms=51)
    job.state(0, first, "receive", need="posted", peer=1, key=MESSAGES, step=1).outside(0, rest, "receive")
    job.outside(1, first, "send").state(1, rest, "barrier", need="step", key=WORLD, step=1)
    assert stakes(job.load()) == [(id, "MPI_Recv", 50)]


def test_waiting_for_a_pe_in_another_call_goes_to_that_call(tmp_path):
    job = Job(tmp_path, 2).steps(0, WORLD, 1).steps(1, WORLD, 0)
    job.state(0, ALL, "barrier", need="step", key=WORLD, step=1).state(1, ALL, "send")
    assert stakes(job.load()) == [("costly-call", "MPI_Send", 100)]


def test_a_target_that_holds_the_lock_is_not_asked_for_progress(tmp_path):
    job = Job(tmp_path, 2).steps(1, LOCK, 1).outside(1, ALL, "lock")
    job.state(0, ALL, "lock", need="maybe_lock", key=LOCK, step=0)
    for row in list(job.run[0].tables[schema.STATES]):
        job.run[0].row(schema.STATES, **row | {"need": "progress", "peer": 1, "key": None, "step": None})
    assert stakes(job.load()) == [("lock-contention", "MPI_Win_lock", 50)]


def locked_puts(made, *, to_self):
    for pe in made:
        pe.metadata["collector"]["wakeups"] = 1000
        target, each = pe.pe if to_self else 1 - pe.pe, {"calls": 5000, "bytes": 0}
        pe.site("MPI_Win_lock", "lock", 0x10, ns=20 * MS, **each)
        puts = {"sizes": {"8": 5000}, "order": [target], "self_calls": 5000 * to_self}
        pe.site("MPI_Put", "write", 0x20, calls=5000, bytes=40_000, ns=15 * MS, **puts)
        pe.site("MPI_Win_unlock", "lock", 0x30, ns=40 * MS, **each)
    return made.unhindered().load()


def test_an_epoch_for_each_put_has_the_whole_epoch_at_stake(handmade):
    run = locked_puts(handmade(2), to_self=False)
    assert stakes(run) == [("frequent-sync", "MPI_Win_unlock", 75)]
    assert "at most 1 operation and 8 B" in run.findings()[0].message


def test_traffic_to_the_pe_itself_takes_precedence(handmade):
    assert stakes(locked_puts(handmade(2), to_self=True)) == [("self-traffic", "MPI_Put", 75)]


def test_small_blocks_have_their_own_fence_at_stake(handmade):
    made = handmade(2)
    for pe in made:
        pe.metadata["collector"]["wakeups"] = 1000
        put = {"calls": 10, "bytes": 80_000, "ns": MS, "batched_calls": 10, "batches": 10, "peer_batches": 10}
        blocks = {"strided_calls": 10, "strided_blocks": 10_000, "strided_bytes": 80_000}
        pe.site("MPI_Put", "write", 0x10, completed_by=[[2, 10]], **put)
        pe.site("MPI_Win_fence", "sync", 0x20, calls=10, bytes=0, ns=5 * MS)
        pe.site("MPI_Put", "write", 0x30, completed_by=[[4, 10]], **put, **blocks)
        pe.site("MPI_Win_fence", "sync", 0x40, calls=10, bytes=0, ns=70 * MS)
    (finding,) = made.unhindered().load().findings()
    assert (finding.id, finding.site, finding.related_sites) == ("noncontiguous", "app+0x30", ("app+0x40",))
    assert finding.evidence == {"calls": 20, "blocks": 1000, "block_bytes": 8}
    assert finding.seconds == pytest.approx(0.071, abs=1e-4)


@pytest.mark.parametrize(("batches", "evidence"), [(1, [50_000]), (50_000, [])])
def test_other_lines_barriers_do_not_change_a_batch(handmade, batches, evidence):
    made = handmade(2)
    for pe in made:
        measures = {"batched_calls": 50_000, "batches": batches, "peer_batches": batches}
        pe.site("shmem_long_p", calls=50_000, bytes=400_000, ns=60 * MS, order=[1 - pe.pe], **measures)
        pe.site("shmem_barrier_all", "barrier", 0x2000, calls=20_000, bytes=0)
    found = [finding for finding in made.load().findings() if finding.id == "small-messages"]
    assert [finding.evidence["operations_per_peer_and_sync"] for finding in found] == evidence


def test_many_lasting_windows(handmade):
    made = handmade(2)
    for pe in made:
        pe.metadata["collector"]["wakeups"] = 1000
        pe.site("MPI_Win_allocate", "create", calls=10, bytes=0, ns=40 * MS)
        pe.site("MPI_Win_free", "free", 0x2000, calls=10, bytes=0, ns=10 * MS)
    assert stakes(made.unhindered().load()) == [("window-setup", "MPI_Win_allocate", 45)]


def test_a_lack_of_cpus_hides_no_pattern_in_the_counts(handmade):
    made = handmade(2)
    for pe in made:
        pe.metadata["collector"]["wakeups"] = 1000
        pe.site("MPI_Win_create", "create", calls=10, bytes=0, ns=40 * MS)
        pe.site("MPI_Win_free", "free", 0x2000, calls=10, bytes=0, ns=10 * MS)
        lives = ({"name": f"win:{n}", "site": 1, "created_ns": n * MS, "removed_ns": n * MS + 1} for n in range(1, 11))
        pe.metadata["contexts"] = list(lives)
        pe.sites["cpus"] = {"allowed": [[0, 0]], "readings": [[0, 0, 0, 0], [100 * MS, 40 * MS, 60 * MS, 0]]}
    assert stakes(made.unhindered().load()) == [("shared-cpu", None, 60), ("window-churn", "MPI_Win_create", 0)]


@pytest.mark.parametrize(("times_ms", "named"), [([9, 8], []), ([9, 8, 7], [9]), ([30, 12, 9], [30, 12])])
def test_much_time_in_the_library_is_never_without_a_finding(handmade, times_ms, named):
    made = handmade(2)
    for pe in made:
        pe.metadata["collector"]["wakeups"] = 1000
        for ms in times_ms:
            pe.site("MPI_Allreduce", "collective", ms, calls=500, bytes=4000, ns=ms * MS)
    assert stakes(made.unhindered().load()) == [("costly-call", "MPI_Allreduce", ms) for ms in named]


@pytest.mark.parametrize(
    ("frames", "skipped", "layer"),
    [
        ("app:gmr_put app:PARMCI_Put app:ga_step app:main", 2, ARMCI),
        ("libarmci.so.0: libarmci.so.0: app:pnga_put app:NGA_Put app:solve", 4, GLOBAL_ARRAYS),
        ("app:gmr_get app:ARMCI_Get app:ga_get_ app:MAIN__", 3, GLOBAL_ARRAYS),
        ("libcaf_openmpi.so.3: app:MAIN__", 1, COARRAYS),
        ("app:send_by_ref app:_gfortran_caf_send app:GA_Step", 2, COARRAYS),
        ("libgame.so:GA_Mutate app:main", 0, None),
    ],
)
def test_a_middlewares_frames_are_told_from_the_programs(frames, skipped, layer):
    assert middleware_frames([frame.split(":") for frame in frames.split()]) == (skipped, layer)


def test_ranks_replace_pes_but_not_in_names():
    text = "PE 1 waits for PEs 2-3 at PE.c:4, in src/PE/a.c:5 and SHAPE. PEs wait for a PE."
    expected = "Rank 1 waits for ranks 2-3 at PE.c:4, in src/PE/a.c:5 and SHAPE. Ranks wait for a rank."
    assert reworded(text, "rank", capital=True) == expected


def test_ranks_leave_a_launchers_option_as_it_is():
    assert reworded("Give each PE 4 (--map-by slot:PE=4)", "rank") == "Give each rank 4 (--map-by slot:PE=4)"


def test_a_site_is_not_named_by_one_that_contains_its_name():
    assert wording.names("It waits at a.c:12.", "a.c:12")
    assert not wording.names("It waits at a.c:120, data.c:12 and lib/a.c:12.", "a.c:12")


@pytest.mark.parametrize(("found", "is_told"), [(10, True), (9000, False)])
def test_expensive_polls_that_wait_for_nobody_get_advice_if_they_find_nothing(handmade, found, is_told):
    made = handmade(2)
    for pe in made:
        pe.metadata["collector"]["wakeups"] = 1000
        pe.site("MPI_Testany", "test", calls=10_000, bytes=0, ns=80 * MS, found=found)
    (finding,) = made.unhindered().load().findings()
    assert (finding.id, "once for many steps" in finding.advice) == ("costly-call", is_told)
