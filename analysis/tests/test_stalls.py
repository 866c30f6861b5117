"""Which hand-made runs are stalled, and which have lost a PE. test_hang_reasons.py has the reasons for a stall."""

import json

import pytest
from handmade import MS, stall_of, with_cpus, written

from pcntr import schema
from pcntr.live import Job

SECOND = 1000 * MS
PERIOD_MS = 819.2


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
    assert bool(stall_of(made.load())) == stalled


def test_collectives_among_the_others_are_progress(handmade):
    made = one_stuck(handmade, 0, alive=False)
    made[1].tables[schema.STATES] = []
    for second in range(1, 5):
        made[1].row(schema.STATES, time_ns=second * SECOND, late_ns=0, thread=0, inside=0, site=1, calls=10 * second)
    assert stall_of(made.load()) is None


@pytest.mark.parametrize(("later_calls", "stalled"), [(1, True), (2, False)])
def test_snapshots_after_the_last_heartbeat_show_whether_a_pe_was_at_work(handmade, later_calls, stalled):
    made = one_stuck(handmade, 0, alive=False)
    made[0].tables[schema.CALLS][0]["time_ns"] = 2 * SECOND
    made[1].tables[schema.CALLS][0]["time_ns"] = SECOND
    made[1].tables[schema.STATES] = []
    for ms, calls in ((4, 1), (1550, later_calls)):
        made[1].row(schema.STATES, time_ns=ms * MS, late_ns=0, thread=0, inside=0, site=1, calls=calls)
    assert bool(stall_of(made.load())) == stalled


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
    found = [finding for finding in made.load().findings() if finding.id == "stalled"]
    assert [(of.groups[0].pes, of.groups[0].doing) for of in found] == [((1,), f"polling with {call}")] * stalled


def heartbeat(pe, now_ms, moved_ms, call=None, since_ms=0):
    pe.metadata |= {"finished": False, "ended_by": None, "end_ns": None}
    pe.metadata["clock"]["start"]["realtime_ns"] = 10**9 * round(PERIOD_MS * MS)
    pe.site(call or "shmem_quiet", "barrier", bytes=0)
    times = {"time_ns": now_ms * MS, "since_ns": since_ms * MS, "moved_ns": moved_ms * MS}
    pe.row(schema.CALLS, thread=0, call=call, site=1 if call else None, **times)


def test_a_stall_names_who_is_not_there(handmade):
    made = handmade(5)
    made[3].metadata["clock"] = made[0].metadata["clock"]
    heartbeat(made[0], 4000, 0, "shmem_barrier_all", since_ms=500)
    heartbeat(made[1], 4000, 0)
    heartbeat(made[2], 4000, 0, "shmem_long_test", since_ms=4000)
    made.pop()
    (finding,) = made.load().findings()
    assert (finding.id, finding.site, finding.pes, finding.seconds) == (
        "stalled",
        "app+0x1234",
        (0,),
        pytest.approx(3.5),
    )
    assert finding.evidence["why"] is None and "cannot tell why" in finding.message
    assert {group.pes: group.doing for group in finding.groups} == {
        (0,): "in shmem_barrier_all",
        (1,): "in its own code",
        (2,): "in shmem_long_test",
        (3,): "reached finalize",
        (4,): "left no files",
    }


@pytest.mark.parametrize(("moved_ms", "seconds"), [(5000, 2.0), (6500, None)])
def test_a_stall_outlasts_the_stuck_pes_last_heartbeat(handmade, moved_ms, seconds):
    made = handmade(2)
    heartbeat(made[0], 4000, 0, "shmem_barrier_all")
    heartbeat(made[1], 7000, moved_ms)
    stall = stall_of(made.load())
    assert (stall and stall.seconds) == seconds


@pytest.mark.parametrize(("survivor_ms", "ids"), [(3000, []), (4000, ["died"]), (8000, ["died"])])
def test_a_pe_that_fell_silent_at_work_has_died_and_is_no_stall(handmade, survivor_ms, ids):
    made = handmade(2)
    heartbeat(made[0], survivor_ms, 0, "shmem_long_wait_until")
    heartbeat(made[1], 2700, 2690, "shmem_long_p", since_ms=2700)
    found = made.load().findings()
    assert [(of.id, of.pes, of.call) for of in found] == [(id, (1,), "shmem_long_p") for id in ids]
    assert [of["id"] for of in Job(made.directory).look()["findings"]] == ids


def killed_at_work(handmade, periods, status, **more):
    """Each PE last wrote after so many of the periods that they share."""
    made = handmade(len(periods))
    for pe, count in zip(made, periods, strict=True):
        pe.metadata["standstill"] = None
        ms = round(count * PERIOD_MS + 0.6)
        heartbeat(pe, ms, ms, "shmem_long_p", since_ms=ms)
    (made.write() / schema.LAUNCHER_FILE).write_text(json.dumps({"exit_status": status, **more}))
    return [(finding.id, finding.pes) for finding in made.load().findings()]


@pytest.mark.parametrize(
    ("periods", "status", "found"),
    [
        ((5, 4, 5), 139, [("died", (1,))]),
        ((5, 5, 5), 139, [("died", ())]),
        ((5, 5, 5), 11, [("died", ())]),
        ((5, 5, 5), 1, [("died", ())]),
        ((6, 4, 6), 1, [("died", (1,))]),
        ((6, 4, 5), 1, [("died", (1,))]),
        # A time limit can strike while the PEs write.
        ((5, 4, 5), 124, []),
        ((5, 5, 5), 143, []),
    ],
)
def test_the_first_to_go_has_missed_a_write_that_others_made(handmade, periods, status, found):
    assert killed_at_work(handmade, periods, status) == found


def test_a_job_that_its_user_interrupts_has_lost_no_pe(handmade):
    assert killed_at_work(handmade, (5, 5, 5), 1, interrupted=True) == []


def test_the_class_of_an_error_is_not_taken_for_a_signal(handmade):
    made = one_stuck(handmade, 0, alive=False)
    (made.write() / schema.LAUNCHER_FILE).write_text('{"exit_status": 6}')
    (finding,) = made.load().findings()
    assert finding.id == "died" and finding.message.endswith("exit status was 6.")


@pytest.mark.parametrize(("status", "id"), [(139, "died"), (124, "stalled"), (142, "stalled"), (137, "stalled")])
def test_a_crash_after_long_work_is_no_stall_but_ending_a_hang_is_no_crash(handmade, status, id):
    made = one_stuck(handmade, 0, alive=False)
    (made.write() / schema.LAUNCHER_FILE).write_text(f'{{"exit_status": {status}}}')
    assert [finding.id for finding in made.load().findings()] == [id]


@pytest.mark.parametrize(("exits", "found"), [((1,), [("died", (1,))]), ((0, 1, 2), [])])
def test_a_pe_that_exits_alone_is_lost(handmade, exits, found):
    made = handmade(3)
    for pe in made:
        heartbeat(pe, 100, 100)
        pe.metadata["ended_by"] = "exit" if pe.pe in exits else None
    assert [(finding.id, finding.pes) for finding in made.load().findings()] == found
