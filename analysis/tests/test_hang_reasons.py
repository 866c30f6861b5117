"""Why a job hangs, from hand-made descriptions. test/integration/test_hangs.py has real jobs."""

import json
import random
from types import SimpleNamespace

import pytest
from handmade import MS
from hypothesis import given, settings
from hypothesis import strategies as st

from large_hang import SCENES, generate_hang, odd_pe
from pcntr.analyses.hangs.knots import knots
from pcntr.live import Job

WORLD, OTHER, LOCK = 1000, 5000, 77
TRAITS = {"MPI_Win_lock": ["opens"], "shmem_set_lock": ["opens"], "shmem_int_wait_until": ["flag"]}


class Standing:
    """One PE, which has stood for 4 s."""

    def __init__(self, pe):
        self.pe, self._files, self._channels = pe.pe, pe, {}
        self.thread = {"thread": 0, "inside": False, "since_ns": 0, "needs": []}
        self.stack = {"thread": 0, "doing": "sleeping", "frames": [[0, 0x900]]}
        self.messages = {"whole": True, "channels": []}
        self.raw = {"time_ns": 4000 * MS, "since_ns": 0, "whole": True, "threads": [self.thread], "locks": []}
        self.raw |= {"stacks": [self.stack], "messages": self.messages, "meetings": []}
        pe.metadata |= {"finished": False, "ended_by": None, "end_ns": None, "standstill": self.raw}
        pe.metadata["clock"]["start"]["realtime_ns"] -= 10**18
        self.met()

    def met(self, *calls, key=WORLD):
        group = {"size": self._files.metadata["pes"], "first": 0, "stride": 1}
        own = {"key": key, "kind": "world" if key == WORLD else "made", "group": group, "count": len(calls)}
        own["recent"] = [[call, None, None] for call in calls[-8:]]
        self.raw["meetings"] = [of for of in self.raw["meetings"] if of["key"] != key] + [own]
        return self

    def within(self, call, *needs, **more):
        offset = 0x1000 + sum(call.encode())
        self.thread |= {"inside": True, "call": call, "module": 0, "offset": offset, "needs": list(needs), **more}
        self.thread["traits"] = ["mpi", *TRAITS.get(call, [])]
        self.stack |= {"doing": "call", "frames": [[0, offset]]}
        return self

    def in_collective(self, *calls, key=WORLD):
        return self.met(*calls, key=key).within(calls[-1], ["step", None, key, len(calls), None])

    def computes(self):
        self.stack["doing"] = "computing"
        return self

    def finalizes(self):
        self._files.metadata |= {"finished": True, "ended_by": "finalize", "end_ns": 0}
        self._files.metadata["finalize"] = {"call": "MPI_Finalize", "ns": 4000 * MS, "returned": False}
        return self.within("MPI_Finalize")

    def _channel(self, peer, key):
        if (key, peer) not in self._channels:
            self.messages["channels"].append(self._channels.setdefault((key, peer), [key, peer, 0, 0, 0, 0, 0]))
        return self._channels[key, peer]

    def sent(self, peer, *tags, key=WORLD):
        row = self._channel(peer, key)
        row[2:4] = row[2] + len(tags), row[3] + sum(tags)
        row[7:] = (row[7:] + [number for tag in tags for number in (tag, None)])[-16:]
        return self

    def received(self, peer, *tags, key=WORLD):
        row = self._channel(peer, key)
        row[4:7] = row[4] + len(tags), row[5] + len(tags), row[6] + sum(tags)
        return self

    def receive(self, peer, tag, key=WORLD):
        """Posts it, and returns its need."""
        row = self._channel(peer, key)
        row[4] += 1
        return ["send", peer, key + 1 + 2 * self.pe, row[4], tag]

    def send(self, peer, tag):
        return ["receive", peer, WORLD + 2 + 2 * self.pe, self.sent(peer, tag)._channel(peer, WORLD)[2], tag]

    def receives(self, peer, tag, key=WORLD):
        return self.within("MPI_Recv", self.receive(peer, tag, key))


@pytest.fixture
def job(handmade):
    def make(count):
        made = handmade(count)
        pes = [Standing(pe) for pe in made]

        def finding():
            (found,) = made.load().findings()
            (seen,) = Job(made.directory).look()["findings"]
            assert (seen["message"], seen["pes"]) == (found.message, found.pes)
            return found

        return *pes, finding

    return make


def verdict(finding):
    found = finding()
    return found.evidence["why"], found.pes


def test_a_mismatch_that_one_pe_has_already_left(job):
    a, b, c, finding = job(3)
    a.met("MPI_Barrier", "MPI_Bcast").finalizes()
    for pe in (b, c):
        pe.in_collective("MPI_Barrier", "MPI_Allreduce")
    assert verdict(finding) == ("different-collectives", (0,))
    assert "2nd collective on MPI_COMM_WORLD was MPI_Bcast on PE 0, but MPI_Allreduce at" in finding().message


def test_large_counts_match_and_a_collective_that_all_have_entered_has_no_reason(job):
    a, b, finding = job(2)
    a.in_collective("MPI_Allreduce")
    b.in_collective("MPI_Allreduce_c")
    assert verdict(finding) == (None, (0, 1))
    assert "found no reason" in finding().message


def test_the_pe_that_computes_is_named_first_with_its_stack_and_is_not_blamed(job):
    *pes, finding = job(5)
    for pe in pes:
        pe.computes() if pe.pe == 3 else pe.in_collective("MPI_Barrier")
    found = finding()
    assert found.evidence["why"] is None and "PE 3 is computing or spinning" in found.message
    assert [(group.pes, bool(group.stack)) for group in found.groups] == [((3,), True), ((0, 1, 2, 4), True)]


@pytest.mark.parametrize("history", [0, 3, 100])
def test_a_waitall_waits_only_for_the_receive_without_a_message(job, history):
    a, b, c, finding = job(3)
    for pe, tag in ((b, 5), (c, 6)):
        pe.sent(0, *[5] * history, tag).in_collective("MPI_Barrier")
        a.received(pe.pe, *[5] * history)
    a.within("MPI_Waitall", a.receive(1, 5), a.receive(2, 5))
    assert verdict(finding) == ("unmatched-message", (2,) if history else (0, 2))
    assert "tag 5 from PE 2 on MPI_COMM_WORLD, but PE 2 has sent tag 6 instead" in finding().message


def test_an_old_message_and_an_old_receive_that_are_still_open_mislead_nobody(job):
    a, b, c, finding = job(3)
    b.sent(0, 99, *[5] * 21).in_collective("MPI_Barrier")
    a.receive(1, 42)
    a.received(1, *[5] * 20).within("MPI_Waitall", a.receive(1, 5), a.receive(2, 5))
    c.computes()
    assert finding().evidence["why"] is None and "from PE 2" in finding().message


@pytest.mark.parametrize(("shift", "why"), [(0, None), (100, "unmatched-message")])
def test_more_open_messages_than_are_remembered_are_judged_by_their_sum(job, shift, why):
    a, b, finding = job(2)
    b.sent(0, *range(shift, shift + 26)).in_collective("MPI_Barrier")
    a.within("MPI_Waitall", *(a.receive(1, tag) for tag in range(26)))
    assert finding().evidence["why"] == why


def test_a_message_that_was_sent_and_does_not_arrive_is_no_mismatch(job):
    a, b, finding = job(2)
    b.sent(0, 5).in_collective("MPI_Barrier")
    a.receives(1, 5)
    assert finding().evidence["why"] is None


def test_a_third_pes_early_message_does_not_hide_a_circle(job):
    a, b, c, finding = job(3)
    for pe, peer in ((a, 1), (b, 0)):
        pe.sent(peer, 5).received(peer, 5).receives(peer, 5)
    a.received(2, 5)
    c.sent(0, 5, 5).finalizes()
    assert verdict(finding) == ("circle", (0, 1))


@pytest.mark.parametrize("sends", [False, True])
def test_a_partner_that_has_reached_finalize(job, sends):
    a, b, finding = job(2)
    a.within("MPI_Ssend", a.send(1, 5)) if sends else a.receives(1, 5)
    b.finalizes()
    assert verdict(finding) == ("unmatched-message", (0, 1))
    assert ("posted no receive" if sends else "has not sent it") in finding().message


@pytest.mark.parametrize(
    ("has_sent", "was_received", "why"),
    [(False, False, "circle"), (True, False, "different-collectives"), (True, True, "unmatched-message")],
)
def test_a_receive_beside_a_collective_is_told_by_the_pes_own_message(job, has_sent, was_received, why):
    a, b, finding = job(2)
    a.sent(1, 5)
    b.received(0, *[5] * (1 + was_received)).in_collective("MPI_Barrier")
    a.within("MPI_Waitall", a.receive(1, 5), *[a.send(1, 5) for _ in range(has_sent)])
    assert finding().evidence["why"] == why


def test_a_long_circle_is_told_briefly_without_those_that_wait_for_it(job):
    *pes, outsider, finding = job(41)
    for pe in pes:
        pe.receives((pe.pe + 1) % 40, 1)
    outsider.receives(7, 1)
    assert verdict(finding) == ("circle", tuple(range(40)))
    assert finding().message.endswith("and so on through PEs 3-39, back to PE 0.")


def test_a_lock_that_a_library_takes_late_is_not_the_waiters(job):
    a, b, c, finding = job(3)
    for pe in (a, b, c):
        pe.raw["locks"].append([LOCK, None])
        pe.finalizes() if pe is b else pe.within("MPI_Win_unlock", ["lock", None, LOCK, 0, None])
    assert verdict(finding) == ("lock-held", (1,))


def test_a_lock_taken_twice(job):
    a, b, finding = job(2)
    a.within("shmem_set_lock", ["lock", None, LOCK, 0, None]).raw["locks"].append([LOCK, None])
    b.in_collective("shmem_barrier_all")
    assert verdict(finding) == ("lock-held", (0,))
    assert "waits for it again" in finding().message


def test_a_holder_that_is_itself_stuck_is_not_the_cause(job):
    a, b, c, finding = job(3)
    a.within("MPI_Win_lock", ["lock", None, LOCK, 0, None])
    b.receives(2, 5).raw["locks"].append([LOCK, None])
    c.sent(1, 6).finalizes()
    assert verdict(finding) == ("unmatched-message", (1, 2))


@pytest.mark.long_variants
@pytest.mark.parametrize(
    ("before", "comparison", "wanted", "value", "passed"),
    [
        (99, "==", 100, 101, True),
        (None, "==", 3, 4, True),
        (6, "==", 5, 4, True),
        (99, "==", 100, 99, False),
        (None, "==", 0, 1, False),
        (2, "==", 1, 2, False),
        (None, "==", -1, 1500, False),
        (None, "<", 3, 4, False),
    ],
)
def test_a_flag_has_passed_only_if_it_came_from_the_other_side(job, before, comparison, wanted, value, passed):
    a, b, finding = job(2)
    flag = {"before": before, "comparison": comparison, "wanted": wanted, "value": value}
    a.within("shmem_int_wait_until", flags=[flag])
    b.in_collective("shmem_barrier_all")
    assert finding().evidence["why"] == ("flag-passed" if passed else None)
    assert f"{comparison} {wanted}" in finding().message and str(value) in finding().message


@pytest.mark.long_variants
@pytest.mark.parametrize("scene", SCENES)
def test_many_pes_take_few_lines_and_the_odd_one_comes_first(tmp_path, cli, scene):
    text = cli("summary", generate_hang(tmp_path / "run", 600, scene, "host", samples=3)).stdout
    assert f"rank {odd_pe(600)} has sent tag 11 instead" in " ".join(text.split())
    groups = [line.split("  in ")[0].strip() for line in text.splitlines() if line.startswith("      rank")]
    assert groups == (["rank 401", "ranks 0-400, 402-599"] if scene == "tags" else ["ranks 0-599"])


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.lists(st.lists(st.integers(0, 7), min_size=1, max_size=3), max_size=2), min_size=8, max_size=8))
def test_knots_are_the_pes_that_reach_only_each_other(targets):
    waits = [[SimpleNamespace(targets=tuple(of)) for of in own] for own in targets]
    reach = [{pe} for pe in range(8)]
    for _ in range(8):
        reach = [own.union(*(of for pe in own for of in targets[pe])) for own in reach]
    expected = {frozenset(own) for own in reach if all(reach[pe] == own for pe in own)}
    assert set(map(frozenset, knots(SimpleNamespace(waiting=range(8), of=waits.__getitem__)))) == expected


def leaves(value):
    """Each container within a JSON value, with one of its keys."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from leaves(value[key])


def test_no_edit_of_a_description_stops_the_reader(handmade):
    made, chance = handmade(3), random.Random(1)
    a, b, c = (Standing(pe) for pe in made)
    a.sent(2, 4).within("MPI_Waitall", a.receive(1, 5), a.receive(None, 5), a.send(1, 5), ["lock", None, LOCK, 0, None])
    b.sent(0, 6).in_collective("MPI_Barrier").raw["locks"].append([LOCK, 1])
    c.met(key=OTHER).within("shmem_int_wait_until", flags=[{"comparison": "==", "wanted": 1, "value": 0}])
    sound = [json.dumps(pe.metadata["standstill"]) for pe in made]
    for _ in range(300):
        for pe, text in zip(made, sound, strict=True):
            pe.metadata["standstill"] = json.loads(text)
            holder, key = chance.choice(list(leaves(pe.metadata["standstill"])))
            holder[key] = chance.choice([None, -1, 0, 1, 2, 10**6, 2**70, 0.5, "x", "", [], {}, [[]], True])
        assert Job(made.write()).look()["pes"] == 3
