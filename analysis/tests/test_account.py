"""The account of time, on snapshots that are written by hand. Each PE runs for 100 ms, with a snapshot in each."""

import random
from itertools import product

import pytest
from handmade import MS, HandmadeRun

import pcntr
from pcntr import schema
from pcntr.engine import instants

SITES = {
    "barrier": ("MPI_Barrier", "barrier"),
    "receive": ("MPI_Recv", "message"),
    "send": ("MPI_Send", "message"),
    "flush": ("MPI_Win_flush", "complete"),
    "lock": ("MPI_Win_lock", "lock"),
    "test": ("MPI_Test", "request"),
    "flag": ("shmem_long_wait_until", "wait"),
    "flag test": ("shmem_long_test", "test"),
    "fence": ("shmem_fence", "sync"),
    "finalize": ("MPI_Finalize", "other"),
}
WORLD, MESSAGES, LOCK = 11, 12, 13


class Job:
    def __init__(self, directory, pes):
        self.run = HandmadeRun(directory, pes)
        self.calls = [dict.fromkeys(SITES, 1) for _ in range(pes)]
        self.tallies = {}
        self.ms = [dict.fromkeys(SITES, 0) for _ in range(pes)]

    def state(self, pe, during, site, inside=True, calls_per_ms=0, late_ns=0, thread=0, **need):
        for ms in during:
            self.calls[pe][site] += calls_per_ms
            self.ms[pe][site] += inside
            cells = {"inside": int(inside), "site": list(SITES).index(site) + 1, "calls": self.calls[pe][site]}
            self.run[pe].row(schema.STATES, time_ns=ms * MS + MS // 2, late_ns=late_ns, thread=thread, **cells, **need)
        return self

    def outside(self, pe, during, site="barrier", **more):
        return self.state(pe, during, site, inside=False, **more)

    def steps(self, pe, key, steps, ms=0):
        self.run[pe].row(schema.STEPS, time_ns=ms * MS + MS // 2, key=key, steps=steps)
        return self

    def load(self):
        for pe, calls, times in zip(self.run, self.calls, self.ms, strict=True):
            pe.metadata["clock"] = self.run[0].metadata["clock"] | {"domain": pe.metadata.get("domain", "one")}
            pe.metadata["collector"]["wakeups"] = 100
            pe.sites["phases"] = [{"phase": 0, "entries": 1, "ns": 100 * MS, "library_ns": sum(times.values()) * MS}]
            for number, (name, (call, kind)) in enumerate(SITES.items()):
                pe.site(
                    call, kind, 0x100 + number, calls=calls[name], bytes=0, ns=times[name] * MS, next=2, **self.tallies
                )
        return self.run.load()

    def waits(self, *columns, **where):
        waits = self.load().account(**where).waits
        rows = waits[["pe", "call", "reason", "cause_pe", *columns, "seconds"]].round({"seconds": 3}).astype(object)
        return sorted(map(tuple, rows.where(rows.notna(), None).values.tolist()))


ALL, FIRST_HALF, SECOND_HALF = range(100), range(50), range(50, 100)


def late_at_barrier(directory, pes=3):
    """The last PE works for 50 ms while the others wait; then all work."""
    job = Job(directory, pes)
    for pe in range(pes - 1):
        job.steps(pe, WORLD, 1).state(pe, FIRST_HALF, "barrier", need="step", key=WORLD, step=1)
        job.outside(pe, SECOND_HALF)
    last = pes - 1
    return (
        job.steps(last, WORLD, 0)
        .steps(last, WORLD, 1, ms=50)
        .outside(last, FIRST_HALF, "send")
        .outside(last, SECOND_HALF)
    )


def test_a_late_member_is_the_cause(tmp_path):
    job = late_at_barrier(tmp_path)
    assert job.waits("cause_call", "cause_next_call") == [
        (pe, "MPI_Barrier", "late", 2, "MPI_Send", "MPI_Recv", 0.05) for pe in (0, 1)
    ]
    account = job.run.load().account()
    first = account.sites.iloc[0]
    assert (first["call"], first["waits_for"], account.method) == ("MPI_Barrier", [2], "snapshots")
    assert [first["share"], account.library_share, account.waiting_share] == pytest.approx([1 / 3] * 3)
    assert account.efficiency == pytest.approx((2 / 3, 2 / 3, 1))
    assert account.stretches["seconds"].sum() + account.pes["library_seconds"].sum() == pytest.approx(0.3)


def test_selections_keep_the_waiter_and_find_the_cause_elsewhere(tmp_path):
    job = late_at_barrier(tmp_path)
    assert job.waits(pe=1, start="30ms") == [(1, "MPI_Barrier", "late", 2, 0.02)]
    run = job.run.load()
    assert run.account(start="50ms").waits.empty
    assert run.account(site="MPI_Barrier").sites["call"].tolist() == ["MPI_Barrier"]
    states = run.states(pe=0)
    assert states.groupby("state")["cause_pe"].agg(["size", "max"]).fillna(-1).values.tolist() == [[50, -1], [50, 2]]
    assert (states["end"] - states["start"]).sum() == pytest.approx(0.1)


def test_a_chain_leads_to_the_pe_that_waits_for_nobody(tmp_path):
    job = Job(tmp_path, 3).steps(0, WORLD, 1).steps(1, WORLD, 0)
    job.state(0, ALL, "barrier", need="step", key=WORLD, step=1)
    job.state(1, ALL, "receive", need="posted", peer=2, key=MESSAGES, step=1).outside(2, ALL)
    assert job.waits("direct") == [(0, "MPI_Barrier", "late", 2, False, 0.1), (1, "MPI_Recv", "late", 2, True, 0.1)]


def test_a_circle_is_the_cost_of_its_calls(tmp_path):
    job = Job(tmp_path, 3).steps(2, WORLD, 1).state(2, ALL, "barrier", need="step", key=WORLD, step=1)
    for pe in (0, 1):
        job.steps(pe, WORLD, 0).state(pe, ALL, "receive", need="posted", peer=1 - pe, key=MESSAGES + pe, step=1)
    assert {(pe, call, inside) for pe, call, _, _, inside, _ in job.waits("cause_inside")} == {(2, "MPI_Barrier", True)}


def test_a_message_that_was_sent_waits_for_progress(tmp_path):
    job = Job(tmp_path, 2).steps(1, MESSAGES, 1).outside(1, ALL, "send")
    job.state(0, ALL, "receive", need="posted", peer=1, key=MESSAGES, step=1)
    assert job.waits() == [(0, "MPI_Recv", "progress", 1, 0.1)]


@pytest.mark.parametrize("need", [{"need": "progress"}, {"need": "maybe_step", "key": MESSAGES, "step": 1}])
def test_calls_that_end_while_the_peer_stays_away_do_not_wait(tmp_path, need):
    job = Job(tmp_path, 2).outside(1, ALL)
    for first in range(0, 100, 10):
        job.state(0, range(first, first + 10), "flush", peer=1, **need).calls[0]["flush"] += 1
    assert job.waits() == []


@pytest.mark.parametrize(("calls_per_ms", "waits"), [(4, [(0, "MPI_Win_flush", "progress", 1, 0.1)]), (1000, [])])
def test_calls_shorter_than_the_interval_are_judged_by_their_length(tmp_path, calls_per_ms, waits):
    job = Job(tmp_path, 2).outside(1, ALL, calls_per_ms=4)
    assert job.state(0, ALL, "flush", calls_per_ms=calls_per_ms, need="progress", peer=1).waits() == waits


def test_the_holder_of_a_lock_is_the_cause(tmp_path):
    job = Job(tmp_path, 3).steps(1, LOCK, 4).steps(2, LOCK, 3).steps(2, LOCK, 1, ms=50).outside(1, ALL).outside(2, ALL)
    assert job.state(0, ALL, "lock", need="lock", key=LOCK, step=0).waits() == [(0, "MPI_Win_lock", "lock", 2, 0.05)]


def test_a_lock_may_pass_on_before_its_holders_unlock_has_returned(tmp_path):
    job = Job(tmp_path, 2).steps(1, LOCK, 1).steps(1, LOCK, 1, ms=52).outside(1, FIRST_HALF).state(1, [50, 51], "fence")
    job.state(0, FIRST_HALF, "lock", need="maybe_lock", key=LOCK, step=0).outside(0, SECOND_HALF)
    assert job.outside(1, range(52, 100)).waits() == [(0, "MPI_Win_lock", "lock", 1, 0.05)]


def test_a_wait_may_end_before_the_call_that_ends_it_has_returned(tmp_path):
    job = Job(tmp_path, 2).steps(1, MESSAGES, 1, ms=51).outside(1, FIRST_HALF).state(1, [50], "fence")
    job.state(0, FIRST_HALF, "send", need="maybe_step", peer=1, key=MESSAGES, step=1).outside(0, SECOND_HALF)
    job.state(1, range(51, 100), "barrier", inside=False)
    job.run[1].tables[schema.STATES][50]["late_ns"] = 1000
    assert job.waits() == [(0, "MPI_Send", "late", 1, 0.05)]


def test_a_held_lock_comes_before_its_targets_absence(tmp_path):
    job = Job(tmp_path, 2).steps(1, LOCK, 1).outside(1, ALL).state(0, ALL, "lock", need="progress", peer=1)
    job.state(0, ALL, "lock", need="maybe_lock", key=LOCK, step=0).ms[0]["lock"] = 100
    assert job.waits() == [(0, "MPI_Win_lock", "lock", 1, 0.1)]


def test_pes_can_wait_for_each_others_progress_in_short_calls(tmp_path):
    job = Job(tmp_path, 2)
    for pe, calling, working in ((0, FIRST_HALF, SECOND_HALF), (1, SECOND_HALF, FIRST_HALF)):
        job.outside(pe, working, calls_per_ms=40).state(
            pe, calling, "flush", calls_per_ms=60, need="progress", peer=1 - pe
        )
    assert job.waits() == [(pe, "MPI_Win_flush", "progress", 1 - pe, 0.05) for pe in (0, 1)]


def test_an_idle_thread_does_not_speak_for_its_pe(tmp_path):
    job = Job(tmp_path, 2).outside(1, ALL, "send", calls_per_ms=4, thread=1).outside(1, ALL)
    job.state(0, ALL, "flush", calls_per_ms=4, need="progress", peer=1)
    assert job.waits("cause_call") == [(0, "MPI_Win_flush", "progress", 1, "MPI_Send", 0.1)]
    assert job.run.load().account().stretches["after_call"].tolist() == ["MPI_Send"]


@pytest.mark.parametrize(("writers", "cause"), [([2], 2), ([], None)])
def test_a_flag_waits_for_its_writer(tmp_path, writers, cause):
    job = Job(tmp_path, 3).state(0, ALL, "flag").outside(1, ALL).outside(2, ALL)
    for writer in writers:
        job.run[writer].peer(0, writes=1)
    assert job.waits() == [(0, "shmem_long_wait_until", "signal", cause, 0.1)]


@pytest.mark.parametrize(("testing", "waits"), [(80, [(0, "MPI_Test", "late", 1, 0.08)]), (20, [])])
def test_tests_wait_only_in_a_tight_loop(tmp_path, testing, waits):
    job = Job(tmp_path, 2).outside(1, ALL).outside(0, range(testing, 100), "test")
    assert job.state(0, range(testing), "test", need="posted", peer=1, key=MESSAGES, step=1).waits() == waits


def test_a_pe_that_has_sent_is_not_blamed_while_the_late_one_skips_a_snapshot(tmp_path):
    job = Job(tmp_path, 3).outside(1, ALL).steps(1, MESSAGES, 1).outside(2, ALL[::2])
    for peer in (1, 2):
        job.state(0, ALL, "receive", need="posted", peer=peer, key=MESSAGES, step=1)
    job.ms[0]["receive"] = 100
    assert job.waits() == [(0, "MPI_Recv", "late", 2, 0.1)]


def polling(tmp_path):
    job = Job(tmp_path, 2)
    job.tallies = {"found": 1}
    return job


@pytest.mark.parametrize(("after", "seconds"), [({"need": "retry"}, 0.1), ({}, 0.02)])
def test_a_loop_of_very_quick_tests_waits_between_them_but_not_after_them(tmp_path, after, seconds):
    job = polling(tmp_path).outside(1, ALL).outside(0, range(20, 100), "flag test", calls_per_ms=200_000, **after)
    assert job.state(0, range(20), "flag test").waits() == [(0, "shmem_long_test", "signal", 1, seconds)]


@pytest.mark.parametrize(("calls_per_ms", "waits"), [(100_000, [(0, "MPI_Test", "late", 1, 0.1)]), (20_000, [])])
def test_a_loop_that_does_nothing_between_quick_tests_waits_whatever_their_share(tmp_path, calls_per_ms, waits):
    job = polling(tmp_path).outside(1, ALL)
    for ms in ALL:
        need = {"need": "posted", "peer": 1, "key": MESSAGES, "step": 1} if ms % 2 else {"need": "retry"}
        job.state(0, [ms], "test", inside=bool(ms % 2), calls_per_ms=calls_per_ms, **need)
    assert job.waits() == waits


@pytest.mark.parametrize(("snapshots", "waits"), [(12, [(0, "MPI_Test", "late", 1, 0.012)]), (100, [])])
def test_a_few_snapshots_between_quick_tests_do_not_show_that_the_loop_works(tmp_path, snapshots, waits):
    """Half of them fall between the tests, which puts 17 ns there."""
    job = polling(tmp_path).outside(1, range(snapshots))
    for ms in range(snapshots):
        need = {"need": "posted", "peer": 1, "key": MESSAGES, "step": 1} if ms % 2 else {"need": "retry"}
        job.state(0, [ms], "test", inside=bool(ms % 2), calls_per_ms=30_000, **need)
    assert job.waits() == waits


@pytest.mark.parametrize("works_every", [(2, 2), (2, 5), (5, 7)])
def test_pes_that_work_between_very_quick_tests_do_not_wait_for_each_other(tmp_path, works_every):
    job = polling(tmp_path)
    for pe, ms in product((0, 1), ALL):
        inside = (ms + pe) % works_every[pe] > 0
        need = {"need": "posted", "peer": 1 - pe, "key": MESSAGES, "step": 1} if inside else {"need": "retry"}
        job.state(pe, [ms], "test", inside=inside, calls_per_ms=30_000, **need)
    assert job.waits() == []


def test_short_calls_count_only_the_difference_between_pes(tmp_path):
    job = Job(tmp_path, 2)
    for pe, waiting, working in ((0, range(70), range(70, 100)), (1, range(70, 100), range(70))):
        job.steps(pe, MESSAGES + pe, 0).outside(pe, working)
        job.state(pe, waiting, "receive", calls_per_ms=100, need="posted", peer=1 - pe, key=MESSAGES + 1 - pe, step=1)
    assert job.waits() == [(0, "MPI_Recv", "late", 1, 0.04)]


@pytest.mark.parametrize("peer", [{"during": ()}, {"during": ALL, "late_ns": MS // 2}], ids=["missing", "late"])
def test_a_peer_that_was_not_seen_is_unknown(tmp_path, peer):
    job = Job(tmp_path, 2).outside(1, **peer)
    job.state(0, ALL, "receive", calls_per_ms=1, need="posted", peer=1, key=MESSAGES, step=1)
    account = job.load().account()
    assert account.sites["waiting_seconds"].isna().tolist()[0]
    assert account.waiting_share is None
    assert account.unknown_share == pytest.approx(0.5)
    assert "50% of the time, most of it in MPI_Recv" in account.notes[0]
    assert job.run.load().findings() == []


def test_one_long_loop_of_tests_among_brief_ones_outlasts_late_wake_ups(tmp_path):
    job = Job(tmp_path, 2).steps(1, MESSAGES, 1).outside(1, ALL, "send", late_ns=MS // 2)
    job.tallies = {"found": 10_000}
    for step, during in enumerate((FIRST_HALF, SECOND_HALF), 1):
        job.state(0, during, "test", calls_per_ms=200, need="posted", peer=1, key=MESSAGES, step=step)
    assert job.waits() == [(0, "MPI_Test", "late", 1, 0.05)]


def test_a_member_that_left_no_files_may_have_been_late(tmp_path):
    job = late_at_barrier(tmp_path)
    job.load()
    for path in tmp_path.glob("pe-000002.*"):
        path.unlink()
    account = pcntr.load(tmp_path).account()
    assert (account.unknown_share, len(account.waits)) == (pytest.approx(0.5), 0)
    assert "left no snapshots" in account.notes[0]


def test_a_need_that_was_not_followed_is_unknown(tmp_path):
    account = Job(tmp_path, 2).outside(1, ALL).state(0, ALL, "receive", need="unknown").load().account()
    assert account.sites[["unknown_seconds", "network_seconds"]].iloc[0].tolist() == pytest.approx([0.05, 0])


def test_the_last_to_come_is_the_cause_and_those_that_tie_share(tmp_path):
    job = Job(tmp_path, 4).steps(0, WORLD, 1).state(0, range(90), "barrier", need="step", key=WORLD, step=1)
    job.outside(0, range(90, 100))
    for pe, ms in ((1, 40), (2, 90), (3, 90)):
        job.steps(pe, WORLD, 0).steps(pe, WORLD, 1, ms=ms).outside(pe, ALL)
    assert [(cause, seconds) for *_, cause, seconds in job.waits()] == [(2, approx_ms(45)), (3, approx_ms(45))]


def approx_ms(ms):
    return pytest.approx(ms / 1000, abs=0.0015)


@pytest.mark.parametrize("hosts", ["one", "two"])
def test_one_long_call_is_not_judged_by_its_many_short_ones(tmp_path, hosts):
    job = Job(tmp_path, 2).steps(1, MESSAGES, 0).steps(1, MESSAGES, 10**6, ms=80)
    job.state(0, range(40), "send", calls_per_ms=20_000, need="maybe_step", peer=1, key=MESSAGES, step=1)
    job.calls[0]["send"] += 1
    job.state(0, range(40, 80), "send", need="maybe_step", peer=1, key=MESSAGES, step=10**6)
    job.outside(0, range(80, 100)).outside(1, ALL).run[1].metadata["domain"] = hosts
    assert job.waits() == [(0, "MPI_Send", "late", 1, 0.04)]


def test_a_call_that_meets_nobody_is_not_compared_across_hosts(tmp_path):
    job = Job(tmp_path, 2).state(0, range(60), "fence", calls_per_ms=10).state(1, range(5), "fence", calls_per_ms=10)
    job.outside(0, range(60, 100)).outside(1, range(5, 100)).run[1].metadata["domain"] = "another"
    assert job.waits() == []


@pytest.mark.parametrize("pes", [20, 40])
def test_a_flush_of_many_peers_waits_for_the_one_that_comes_back(tmp_path, pes):
    job = Job(tmp_path, pes).state(0, range(60), "flush").outside(0, range(60, 100), "flush")
    for pe in range(1, pes):
        job.run[0].peer(pe, writes=1)
        job.outside(pe, range(60), "send").outside(pe, range(60, 100), "barrier" if pe == 7 else "send")
    assert job.waits() == [(0, "MPI_Win_flush", "progress", 7, 0.06)]


def test_pes_that_reach_finalize_early_wait_for_the_last(tmp_path):
    job = Job(tmp_path, 2).outside(0, ALL, "send").outside(1, range(30))
    job.run[1].metadata |= {"end_ns": 30 * MS, "finalize": {"call": "MPI_Finalize", "ns": 75 * MS, "returned": True}}
    assert job.waits("cause_call") == [(1, "MPI_Finalize", "late", 0, "MPI_Send", 0.07)]
    account = job.run.load().account()
    assert [account.seconds, account.waiting_share, account.finalize_seconds] == pytest.approx([0.1, 0.35, 0.005])
    assert job.waits(start="90ms") == [(1, "MPI_Finalize", "late", 0, 0.01)]
    assert [(finding.id, finding.call) for finding in job.run.load().findings()] == [("uneven-work", "MPI_Finalize")]


@pytest.mark.parametrize(("calls_per_ms", "waiting", "library"), [(1, 0, 0), (0, 0.5, 0.5)], ids=["works", "joins"])
def test_a_thread_that_only_polls_is_left_out_beside_one_that_works(tmp_path, calls_per_ms, waiting, library):
    job = Job(tmp_path, 2).outside(1, ALL).outside(0, ALL, "send", calls_per_ms=calls_per_ms)
    account = job.state(0, ALL, "test", calls_per_ms=1000, thread=1, need="anyone").load().account()
    assert [account.waiting_share, account.library_share] == pytest.approx([waiting, library])
    assert any("only polls" in note for note in account.notes) == (not waiting)


@pytest.mark.parametrize(("more_lost", "waits", "unknown"), [(0, [(0, "MPI_Recv", "late", 1, 0.09)], 0), (5, [], 0.45)])
def test_receives_that_never_told_their_source_are_made_up_for(tmp_path, more_lost, waits, unknown):
    """PE 1's first three messages went to receives from any source. If more follow, those may have been another's."""
    sent, received, posted, lost = WORLD + 1, WORLD + 4, WORLD + (1 << 40), WORLD + (3 << 40)
    job = Job(tmp_path, 2).steps(0, posted, 3).steps(0, lost, 3).steps(0, lost, more_lost, ms=95).steps(0, received, 1)
    job.steps(1, sent, 3).steps(1, sent, 1, ms=90).state(1, ALL, "fence")
    job.state(0, range(90), "receive", need="posted", peer=1, key=sent, step=1).outside(0, range(90, 100))
    assert job.waits() == waits
    assert job.run.load().account().unknown_share == pytest.approx(unknown)


@pytest.mark.parametrize("why", ["no snapshots", "clocks may differ"])
def test_site_times_stand_in_for_snapshots(tmp_path, why):
    job = late_at_barrier(tmp_path)
    for pe in job.run:
        job.calls[pe.pe]["barrier"] = 1000
        for number, row in enumerate(pe.tables[schema.STATES]):
            row["calls"] = number
        pe.metadata["domain"] = f"host {pe.pe}"
        if why == "no snapshots":
            pe.tables[schema.STATES].clear()
    assert job.waits() == [(pe, "MPI_Barrier", "late", 2, 0.05) for pe in (0, 1)]
    account = job.run.load().account()
    assert account.method == "site times"
    assert why in account.notes[-1]


def test_a_large_run_is_thinned_alike_on_all_pes(tmp_path, monkeypatch):
    monkeypatch.setattr(instants, "_ROWS_IN_ALL", 70 * 30)
    run = late_at_barrier(tmp_path, pes=70).load()
    states = run.states()
    assert 70 * 10 < len(states) <= 70 * 40
    assert set(states["cause_pe"].dropna()) == {69}
    assert run.account().waits["seconds"].tolist() == pytest.approx([0.05] * 69)


@pytest.mark.parametrize("seed", range(5))
def test_any_snapshots_add_up(tmp_path, seed):
    job, choose = Job(tmp_path, 3), random.Random(seed).choice
    for pe in range(3):
        for quarter in range(4):
            site, inside, need, peer = map(choose, (list(SITES)[:-1], (0, 1, 1), (None, *schema.NEEDS), range(-1, 4)))
            job.steps(pe, WORLD, (peer + pe) % 2, ms=25 * quarter)
            cells = {"need": need, "peer": None if peer < 0 else peer, "key": WORLD, "step": 2}
            job.state(pe, range(25 * quarter, 25 * quarter + 25), site, inside, **cells)
    account = job.load().account()
    assert account.sites["seconds"].sum() == pytest.approx(account.library_share * account.seconds)
    assert (account.sites["waiting_seconds"].fillna(0) <= account.sites["seconds"] + 1e-9).all()
    parts = account.sites[["waiting_seconds", "unknown_seconds"]].fillna(0).sum(axis=1)
    assert (parts <= account.sites["seconds"] + 1e-9).all()
    assert not (account.waits["pe"] == account.waits["cause_pe"]).any()
