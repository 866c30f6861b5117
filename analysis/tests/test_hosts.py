"""Clocks, latency and snapshots across hosts, on runs that are written by hand."""

import random
import time

import numpy as np
import pytest
from handmade import MS, HandmadeRun
from test_account import ALL, FIRST_HALF, MESSAGES, SECOND_HALF, Job, late_at_barrier
from test_account_views import flat
from test_program_functions import Sampled

import pcntr
from generate_run import clock_ahead_ns, generate
from pcntr import schema
from pcntr.live.job import Job as LiveJob
from pcntr.summary import summarize

US, SECOND = 1000, 1000 * MS


def spread(made, offsets_ns=(), hosts=None):
    """Puts each PE on a host of its own, whose real-time clock is so far ahead. All start at the same true instant."""
    for pe in made:
        host = hosts[pe.pe] if hosts else pe.pe
        ahead = offsets_ns[host] if offsets_ns else 0
        start = {"monotonic_ns": (host + 1) * 10**13, "realtime_ns": 10**18 + ahead}
        pe.metadata |= {"host": f"host{host}", "domain": f"host{host}"}
        pe.metadata["clock"] = {"domain": f"host{host}", "start": start, "last": start, "trips": True}
    return made


def meet(made, number, entries_ns, latency_ns, drifts=None, kind="small_meeting"):
    """Each PE leaves when word of the others' entries has come."""
    for pe, entry in enumerate(entries_ns):
        end = max(entry + 2 * US, *(other + latency_ns for at, other in enumerate(entries_ns) if at != pe))
        rate = 1 + (drifts[pe] if drifts else 0)
        made[pe].row(schema.TRIPS, time_ns=round(entry * rate), end_ns=round(end * rate), trip=kind, id=number)


@pytest.mark.parametrize("seed", range(12))
def test_any_clocks_are_measured_within_their_errors(tmp_path, seed):
    chance = random.Random(seed)
    hosts, latency = chance.choice((2, 2, 3, 6)), chance.choice((3 * US, 30 * US))
    offsets = [0, *(chance.choice((0, 300 * US, -50 * MS, 2 * SECOND, -(10**18) // 2)) for _ in range(hosts - 1))]
    drifts = [0, *(chance.uniform(-1e-4, 1e-4) for _ in range(hosts - 1))]
    made = spread(HandmadeRun(tmp_path, hosts), offsets)
    always_late = chance.choice((None, 0, hosts - 1))
    for number in range(200):
        late = chance.randrange(hosts) if always_late is None else always_late
        entries = [number * 50 * MS + chance.randrange(20 * US) + (pe == late) * MS for pe in range(hosts)]
        meet(made, number, entries, latency, drifts)
    for pe in made:
        pe.sample(9000 * (1 + drifts[pe.pe]), issued_write=1).metadata["end_ns"] = 10 * SECOND
    run = made.load()
    clocks = run.clocks()
    assert (np.abs(clocks["offset_seconds"] * 1e9 - offsets) <= clocks["error_seconds"] * 1e9 + 100).all()
    assert clocks["error_seconds"].max() < 100e-6
    assert clocks["drift_ppm"].tolist() == pytest.approx([drift * 1e6 for drift in drifts], abs=10)
    assert np.ptp(run.samples["time"]) < 100e-6


@pytest.mark.parametrize("skew", [0, 0.5, 1])
def test_a_slow_link_is_measured_though_the_pes_leave_in_turn(tmp_path, skew):
    made = spread(HandmadeRun(tmp_path, 2), [0, 50 * MS])
    for number in range(30):
        meet(made, number, [number * 3 * MS + round(skew * 2 * MS) * (pe == number % 2) for pe in range(2)], 2 * MS)
    second = made.load().clocks().iloc[1]
    assert [second["offset_seconds"], second["latency_seconds"]] == pytest.approx([0.05, 0.002], abs=10e-6)


def test_waiting_for_a_third_host_is_not_latency(tmp_path):
    made = spread(HandmadeRun(tmp_path, 3))
    for number in range(15):
        meet(made, number, [number * 6 * MS + (pe == 2) * 5 * MS for pe in range(3)], 10 * US)
    clocks = made.load().clocks()
    assert clocks["latency_seconds"].isna().all() and clocks["error_seconds"].max() < 100e-6


def test_a_host_is_reached_through_another_by_messages(tmp_path):
    made = spread(HandmadeRun(tmp_path, 4), [0, SECOND, -SECOND, 5 * MS])
    for number in range(40):
        pair = (number % 2, number % 2 + 1)
        sender, receiver = pair if number % 4 < 2 else pair[::-1]
        made[sender].row(schema.TRIPS, time_ns=(number + 1) * MS, trip="send", id=number)
        cells = {"time_ns": (number + 1) * MS - 200 * US, "end_ns": (number + 1) * MS + 10 * US}
        made[receiver].row(schema.TRIPS, trip="small_receive", id=number, **cells)
    run = made.load()
    assert run.clocks()["offset_seconds"][:3].tolist() == pytest.approx([0, 1, -1], abs=1e-6)
    assert summarize(run)["clocks"][3] == dict.fromkeys(run.clocks().columns) | {"host": "host3"}


def test_a_message_that_waited_for_its_connection_does_not_move_the_clock(tmp_path):
    made = spread(HandmadeRun(tmp_path, 2), [0, SECOND])
    made[0].row(schema.TRIPS, time_ns=MS, trip="send", id=99)
    made[1].row(schema.TRIPS, time_ns=MS, end_ns=11 * MS, trip="small_receive", id=99)
    for number in range(8):
        meet(made, number, [400 * MS + number * MS] * 2, 10 * US)
    assert made.load().clocks()["offset_seconds"][1] == pytest.approx(1, abs=10e-6)


def test_init_bounds_a_clock_that_nothing_else_measures(tmp_path, cli):
    made = spread(HandmadeRun(tmp_path, 3), [0, 2 * SECOND, 3 * MS])
    for pe in made:
        pe.metadata["init"] = {"call": "MPI_Init", "ns": 50 * MS, "returned": True}
    run = made.load()
    assert run.clocks()[["offset_seconds", "error_seconds"]].values.tolist() == [[0, 0], [2, 0.05], [0, 0.053]]
    assert run.seconds == 0.103
    assert "The clock of host1 is off: it is 2 s ahead of host0's" in flat(cli("summary", tmp_path).stdout)


def across(job, latency_ns=10 * US, meetings=range(10), woke_later_ns=0, hosts=None):
    """The same job on a host for each PE. The last woke later than the others, or without them."""
    job.load()
    spread(job.run, [SECOND * host for host in range(len(job.run))], hosts)
    for number in meetings:
        meet(job.run, number, [number * 10 * MS] * len(job.run), latency_ns)
    for pe in job.run:
        later = woke_later_ns if pe is job.run[-1] else 0
        for kind in (schema.STATES, schema.CODE, schema.STEPS):
            for row in pe.tables[kind]:
                row["instant"] = row["time_ns"] // MS + 1000 * (later is None)
                row["time_ns"] += 7 if later is None else later
    return job.run.load()


def short_waits(directory):
    """PE 0 makes a receive of 1 ms in each ms of the first half, and PE 1 has not sent."""
    job = Job(directory, 2).steps(1, MESSAGES, 0).outside(1, ALL, "send", calls_per_ms=1).outside(0, SECOND_HALF)
    for ms in FIRST_HALF:
        job.steps(1, MESSAGES, 1, ms=ms + 1)
        job.state(0, [ms], "receive", calls_per_ms=1, need="posted", peer=1, key=MESSAGES, step=ms + 1)
    return job


def test_short_waits_are_found_where_the_hosts_woke_together(tmp_path):
    account = across(short_waits(tmp_path), woke_later_ns=20 * US).account()
    assert account.waits[["pe", "cause_pe", "reason"]].drop_duplicates().values.tolist() == [[0, 1, "late"]]
    shares = [account.waiting_share, account.network_share, account.unknown_share, account.crossing_share]
    assert shares == pytest.approx([0.25 - 0.00255, 0.00255, 0, 0.25])


@pytest.mark.parametrize(
    "fault",
    [{"woke_later_ns": 400 * US}, {"woke_later_ns": None}, {"meetings": ()}],
    ids=["skew", "alone", "unmeasured"],
)
def test_what_cannot_be_checked_is_unknown(tmp_path, fault):
    run = across(short_waits(tmp_path), **fault)
    account = run.account()
    assert account.waits.empty and account.unknown_share == pytest.approx(0.25, abs=0.01)
    assert "nothing shows that the hosts were sampled at one instant" in account.notes[-1]
    assert run.findings() == []


def test_a_long_wait_needs_no_such_care(tmp_path):
    waits = across(late_at_barrier(tmp_path), woke_later_ns=400 * US).account().waits
    assert waits.groupby("cause_pe")["seconds"].sum().to_dict() == pytest.approx({2: 0.1}, abs=0.002)


def test_pes_of_one_host_share_a_clock_that_nothing_measures(tmp_path):
    job = Job(tmp_path, 3).outside(0, ALL).steps(2, MESSAGES, 0).outside(2, ALL, "send", calls_per_ms=1)
    job.state(1, ALL, "receive", calls_per_ms=1, need="posted", peer=2, key=MESSAGES, step=1)
    waits = across(job, meetings=(), hosts=[0, 1, 1]).account().waits
    assert waits[["pe", "cause_pe", "seconds"]].values.tolist() == [[1, 2, pytest.approx(0.1)]]


@pytest.mark.parametrize(("latency_ns", "first"), [(500 * US, "network-latency"), (20 * US, "costly-call")])
def test_a_call_is_on_the_network_for_up_to_a_round_trip(tmp_path, latency_ns, first):
    job = Job(tmp_path, 2)
    for pe in range(2):
        job.state(pe, ALL, "flush", calls_per_ms=1, need="progress", peer=1 - pe)
    run = across(job, latency_ns)
    assert run.account().network_share == pytest.approx(min(2.02 * latency_ns / MS, 1))
    assert [(finding.id, finding.pes) for finding in run.findings()] == [(first, ())]


@pytest.mark.parametrize(
    ("force_ms", "megabytes", "first"),
    [(60, 21, "slow-host"), (84, 20, "uneven-work"), (60, 40, "uneven-work")],
    ids=["both functions", "one function", "more data"],
)
def test_a_host_is_slow_only_if_all_its_code_is_on_as_much_data(tmp_path, force_ms, megabytes, first):
    """PE 0 has 24 ms of one function and 16 of the other."""
    job = Sampled(tmp_path, 2).works(0, range(24), "force").works(0, range(24, 40), "update")
    job.works(1, range(force_ms), "force").works(1, range(force_ms, 100), "update").waits_until(0, range(40, 100), 1)
    job.run[0].metadata["gained_bytes"], job.run[1].metadata["gained_bytes"] = 20 << 20, megabytes << 20
    finding = across(job).findings()[0]
    assert (finding.id, finding.pes) == (first, (1,))
    assert ("the slow host host1" in finding.message) == (first == "slow-host")


@pytest.mark.parametrize(("doing", "force_ms"), [("call", 100), ("computing", 80)])
def test_a_host_is_not_slow_in_code_that_the_others_have_too_few_samples_of(tmp_path, doing, force_ms):
    job = Sampled(tmp_path, 2).works(0, range(2), "update", doing).works(0, range(2, 40), None)
    job.works(1, range(force_ms), "force").works(1, range(force_ms, 100), "update").waits_until(0, range(40, 100), 1)
    job.run[0].metadata["gained_bytes"] = job.run[1].metadata["gained_bytes"] = 0
    assert across(job).findings()[0].id == "uneven-work"


@pytest.mark.parametrize("wrong", [0, 1])
@pytest.mark.parametrize(("offset", "step"), [(600, 0), (-600, 0), (-600, 600)])
def test_top_goes_by_the_clock_by_which_the_job_is_alive(tmp_path, wrong, offset, step):
    made, now = spread(HandmadeRun(tmp_path, 2)), time.time_ns()
    for pe in made:
        clock = pe.metadata["clock"]
        clock["start"] = clock["start"] | {"realtime_ns": now - SECOND + offset * SECOND * (pe.pe == wrong)}
        clock["last"] = clock["start"] | {
            "realtime_ns": clock["start"]["realtime_ns"] + step * SECOND * (pe.pe == wrong)
        }
        pe.sample(900, issued_write=1)
        pe.metadata |= {"finished": False, "ended_by": None, "end_ns": None}
    meet(made, 1, [MS, MS], 10 * US)
    look = LiveJob(made.write()).look()
    assert look["states"] == {"running": 2}
    assert [status["seconds"] for status in look["status"]] == pytest.approx([look["seconds"]] * 2, abs=1e-3)
    assert 1 <= look["seconds"] < 9


@pytest.mark.parametrize("layout", ["pe", "host"])
def test_many_hosts_give_the_waiting_of_one(tmp_path, layout):
    one, many = (
        pcntr.load(generate(tmp_path / str(each), 48, 300, snapshots=True, layout=layout, pes_per_host=each))
        for each in (48, 2)
    )
    assert many.account().waiting_share == pytest.approx(one.account().waiting_share, rel=0.01)
    offsets = [clock_ahead_ns(host) / 1e9 for host in range(24)]
    assert many.clocks()["offset_seconds"].tolist() == pytest.approx(offsets, abs=3e-6)
