"""Schedule classes, from orders of peers as the C side records them."""

import random
from itertools import groupby

import pytest

import pcntr
from generate_run import generate
from pcntr.analyses.schedule.orders import Evidence, Visit


def recorded(peers):
    order = [peer for peer, _ in groupby(peers)]
    return Visit(order[:256], len(order) <= 256)


def shuffled(pes, seed):
    return random.Random(str(seed)).sample(range(pes), pes)


ROUNDS = {
    "up": ("round-robin", lambda pe, pes, turn: [(pe + step) % pes for step in range(pes)]),
    "down": ("round-robin", lambda pe, pes, turn: [(pe - step) % pes for step in range(1, pes + 1)]),
    "from two on": ("round-robin", lambda pe, pes, turn: [(pe + 2 + step) % pes for step in range(pes)]),
    "0, 1, 2": ("incast", lambda pe, pes, turn: list(range(pes))),
    "2, 1, 0": ("incast", lambda pe, pes, turn: list(range(pes))[::-1]),
    "itself, then 0, 1, 2": ("incast", lambda pe, pes, turn: [pe, *range(pes)]),
    "shared shuffle": ("incast", lambda pe, pes, turn: shuffled(pes, 1)),
    "shared shuffle each round": ("incast", lambda pe, pes, turn: shuffled(pes, turn)),
    "own shuffle": ("permuted", lambda pe, pes, turn: shuffled(pes, pe)),
    "own shuffle each round": ("permuted", lambda pe, pes, turn: shuffled(pes, (pe, turn))),
}


def classify(pes, visits_of, absent=0):
    halves = Evidence(), Evidence()
    for pe in range(absent, pes):
        halves[2 * pe // pes].add(pe, visits_of(pe), lambda seen, partial: range(pes) if partial else sorted(seen))
    halves[0].merge(halves[1])
    return halves[0].verdict(absent)


@pytest.mark.parametrize("name", ROUNDS)
@pytest.mark.parametrize("skip_self", [False, True])
@pytest.mark.parametrize(("pes", "turns"), [(4, 1), (5, 30), (12, 1), (12, 40), (200, 2), (300, 1)])
def test_all_to_all(name, skip_self, pes, turns):
    expected, walk = ROUNDS[name]

    def visits(pe):
        return [recorded(p for turn in range(turns) for p in walk(pe, pes, turn) if p != pe or not skip_self)]

    assert classify(pes, visits) == expected


@pytest.mark.parametrize("name", ["up", "down", "0, 1, 2", "shared shuffle", "own shuffle"])
@pytest.mark.parametrize("split", ["blocks", "in turn", "by peer", "all each"])
@pytest.mark.parametrize(("pes", "threads"), [(8, 2), (12, 2), (12, 4), (64, 4)])
def test_threads_that_share_the_peers(name, split, pes, threads):
    expected, walk = ROUNDS[name]
    owner = {
        "blocks": lambda step, peer, thread: step * threads // pes,
        "in turn": lambda step, peer, thread: step % threads,
        "by peer": lambda step, peer, thread: peer % threads,
        "all each": lambda step, peer, thread: thread,
    }[split]

    def visits(pe):
        parts = [[p for s, p in enumerate(walk(pe, pes, 0)) if owner(s, p, t) == t] for t in range(threads)]
        return [recorded(parts[thread] * 3) for thread in shuffled(threads, pe)]

    assert classify(pes, visits) == expected


@pytest.mark.parametrize("name", ["up", "0, 1, 2", "own shuffle"])
def test_teams_and_missing_pes(name):
    expected, walk = ROUNDS[name]
    assert classify(36, lambda pe: [recorded(pe % 6 + 6 * rank for rank in walk(pe // 6, 6, 0))]) == expected
    assert classify(8, lambda pe: [recorded(walk(pe, 8, 0))], absent=2) == expected


def test_clients_that_walk_the_same_servers_are_incast():
    assert classify(12, lambda pe: [recorded([0, 1, 2] * 5 if pe > 2 else [])]) == "incast"


@pytest.mark.parametrize("name", ROUNDS)
@pytest.mark.parametrize("pes", [1, 2, 3])
def test_tiny_jobs_have_no_class(name, pes):
    assert classify(pes, lambda pe: [recorded(ROUNDS[name][1](pe, pes, 0) * 4)]) is None


@pytest.mark.parametrize(("pes", "operations"), [(4, 1000), (5, 20), (12, 11), (12, 1000), (3000, 300)])
@pytest.mark.parametrize("seed", range(3))
def test_random_traffic_has_no_class(pes, operations, seed):
    draw = random.Random(seed)
    assert classify(pes, lambda pe: [recorded(draw.choices(range(pes), k=operations))]) is None


@pytest.mark.parametrize("side", [2, 3, 4])
@pytest.mark.parametrize("periodic", [False, True])
def test_stencils_have_no_class(side, periodic):
    def neighbours(pe):
        cells = [(pe // side + down, pe % side + right) for down, right in ((0, 1), (1, 0), (0, -1), (-1, 0))]
        return [y % side * side + x % side for y, x in cells if periodic or (0 <= y < side and 0 <= x < side)]

    assert classify(side * side, lambda pe: [recorded(neighbours(pe) * 10)]) is None


def test_one_root_or_one_target_has_no_class():
    assert classify(8, lambda pe: [recorded(range(8) if pe == 0 else [])]) is None
    assert classify(8, lambda pe: [recorded([0])]) is None


def test_the_run_takes_the_class_of_the_site_with_the_most_bytes_and_phases_stay_apart(handmade):
    made = handmade(6)
    for pe in made:
        pe.phase(0, 1, "warm-up").phase(50, 2, "trial")
        pe.site(phase=1, bytes=100, order=list(range(6)))
        pe.site(phase=2, bytes=200, order=ROUNDS["up"][1](pe.pe, 6, 0))
        pe.site(phase=2, offset=0x77, bytes=250, order=shuffled(6, pe.pe))
    run = made.load()
    assert (run.schedule().kind, run.schedule().site) == ("round-robin", "app+0x1234")
    assert run.schedule().sites["schedule"].tolist() == ["permuted", "round-robin", "incast"]
    assert run.schedule(phase="warm-up").kind == "incast"
    assert run.schedule(phase="trial").kind == "permuted"


def test_a_rotation_is_judged_in_the_ranks_of_its_window(handmade):
    made, members = handmade(6), [3, 0, 5, 1, 4, 2]
    for rank, pe in enumerate(members):
        made[pe].metadata |= {"groups": [{"members": members}], "contexts": [{"name": "win:1", "group": 0}]}
        made[pe].site(context="win:1", order=members[rank:] + members[:rank])
    assert made.load().schedule().kind == "round-robin"


@pytest.mark.parametrize("pattern", ["round-robin", "incast", "permuted"])
def test_more_peers_than_an_order_holds(tmp_path, pattern):
    assert (
        pcntr.load(generate(tmp_path / "run", 270, samples=2, pattern=pattern), cache=False).schedule().kind == pattern
    )


def test_incast_raises_the_quarters_in_turn_and_round_robin_together(tmp_path):
    def halfway(pattern):
        curve = pcntr.load(generate(tmp_path / pattern, 16, 200, pattern, rounds=1)).schedule().progression
        shares = curve[["q0", "q1", "q2", "q3"]]
        assert shares.iloc[-1].tolist() == [1, 1, 1, 1]
        return shares[shares.mean(axis=1) >= 0.5].iloc[0].tolist()

    assert halfway("incast") == pytest.approx([1, 1, 0, 0], abs=0.2)
    assert halfway("round-robin") == pytest.approx([0.5] * 4, abs=0.1)
