"""The class of an all-to-all schedule, from the orders in which its origins visited their peers.

Origins that visit the same set of PEs, themselves added, form a team. A site is an exchange if nearly all its origins
belong to teams in which nearly every member is an origin. Neighbour traffic fails that, and random traffic fails to
visit each peer once a round.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

ROUND_ROBIN, INCAST, PERMUTED = "round-robin", "incast", "permuted"

SMALLEST_TEAM = 4
"""Among three PEs every order is a rotation, and a ring of neighbours is an all-to-all."""
_NEARLY_ALL = 0.9
_ORDERS_COMPARED = 32
_FEWEST_TELLING_AGREEMENT = 6

Rounds = list[list[int]]


@dataclass(frozen=True)
class Visit:
    """One thread's order of peers at a site."""

    order: Sequence[int]
    complete: bool = True


@dataclass(slots=True)
class _Team:
    size: int
    last_member: int
    origins: int = 0
    rotations: Counter[tuple[int, int] | None] = field(default_factory=Counter)
    """How many origins walk in each direction, from each distance; None for those that do not rotate."""
    by_rank: int = 0
    """How many origins walk straight up or down the ranks."""
    orders: list[list[list[int]]] = field(default_factory=list)
    """For an even sample of the origins, each thread's first round."""


class Evidence:
    """What the origins of one site, in one phase, have shown."""

    def __init__(self) -> None:
        self.origins = 0
        self._teams: dict[int, _Team] = {}
        self._last_origin = -1
        self._first_order: list[int] | None = None
        self._like_first = 0

    def add(self, origin: int, visits: Sequence[Visit], team_of: Callable[[set[int], bool], Sequence[int]]) -> None:
        """`team_of(seen, partial)` gives a team's members by rank, and finds the rest if only some were seen."""
        orders = [([peer for peer in visit.order if peer != origin], visit.complete) for visit in visits]
        orders = [(order, complete) for order, complete in orders if order]
        if not orders:
            return
        self.origins += 1
        self._last_origin = origin
        seen = {origin}.union(*(order for order, _ in orders))
        if len(seen) < SMALLEST_TEAM:
            return
        threads = [rounds for order, _ in orders if (rounds := split_rounds(order))]
        if len(threads) < len(orders):
            return
        if all(len(rounds[0]) == len(seen) - 1 for rounds in threads):
            threads = threads[:1]
            self._count_order(threads[0][0], 1)
        elif sum(len(rounds[0]) for rounds in threads) != len(seen) - 1 and not _repeat_each_other(threads):
            return
        partial = any(not complete and len(set(order)) == len(order) for order, complete in orders)
        self._join(origin, threads, team_of(seen, partial), partial)

    def _count_order(self, order: list[int] | None, origins: int) -> None:
        self._first_order = self._first_order or order
        self._like_first += origins * (order == self._first_order)

    def _join(self, origin: int, threads: list[Rounds], members: Sequence[int], partial: bool) -> None:
        size = len(members)
        team = self._teams.setdefault(
            hash(members if isinstance(members, range) else tuple(members)), _Team(size, _largest(members))
        )
        rank = members.index if isinstance(members, range) else {pe: n for n, pe in enumerate(members)}.__getitem__
        walks = [[rank(peer) for peer in rounds[0]] for rounds in threads]
        team.origins += 1
        team.by_rank += _direction(walks) is not None
        rotation = _rotation(walks, rank(origin), size, partial)
        if rotation and len(threads) == 1:
            later = {tuple(walk) for walk in threads[0][1:]} - {tuple(threads[0][0])}
            if not all(_rotation([list(map(rank, walk))], rank(origin), size, partial) for walk in later):
                rotation = None
        team.rotations[rotation] += 1
        if rank(origin) % -(-size // _ORDERS_COMPARED) == 0:
            team.orders.append([rounds[0] for rounds in threads])

    def merge(self, other: "Evidence") -> None:
        self.origins += other.origins
        self._count_order(other._first_order, other._like_first)
        for key, added in other._teams.items():
            team = self._teams.setdefault(key, added)
            if team is not added:
                team.origins += added.origins
                team.by_rank += added.by_rank
                team.rotations.update(added.rotations)
                team.orders += added.orders
        # Neighbour traffic makes a team for every origin. Forget each once no member is left to join it.
        self._last_origin = max(self._last_origin, other._last_origin)
        self._teams = {
            key: team
            for key, team in self._teams.items()
            if team.origins >= SMALLEST_TEAM - 1 or team.last_member > self._last_origin
        }

    def verdict(self, absent_pes: int = 0) -> str | None:
        """`absent_pes` left no record, so a team may lack that many origins."""
        if self.origins >= SMALLEST_TEAM - 1 and self._like_first == self.origins:
            return INCAST  # Clients that all walk the same servers.
        votes: Counter[str | None] = Counter()
        for team in self._teams.values():
            if team.origins >= max(SMALLEST_TEAM - 1, min(_NEARLY_ALL * team.size, team.size - absent_pes)):
                votes[_classify(team)] += team.origins
        # Small teams that draw their orders at random often draw a rotation or a shared order.
        if None not in votes and votes[PERMUTED] > self.origins / 2:
            votes = Counter({PERMUTED: votes.total()})
        return next((name for name, origins in votes.items() if origins >= _NEARLY_ALL * self.origins), None)


def _largest(members: Sequence[int]) -> int:
    return max(members[0], members[-1]) if isinstance(members, range) else max(members)


def split_rounds(order: list[int]) -> Rounds | None:
    """The whole rounds, if the order visits each of its peers once a round.

    The recorded order leaves out a peer that comes twice in a row, so two rounds may share an entry.
    """
    size = len(set(order))
    if size == 1 or order[size:] == order[:-size]:
        return [order[:size]]
    came_from = {0: (0, 0)}
    for end in range(len(order) + 1):
        if end not in came_from:
            continue
        for start in (end, end - 1) if end else (end,):
            walk = order[start : start + size]
            if len(set(walk)) < len(walk):
                continue
            if len(walk) == size:
                came_from.setdefault(start + size, (end, start))
                continue
            rounds = []
            while end:
                end, start = came_from[end]
                rounds.append(order[start : start + size])
            return rounds[::-1]
    return None


def _repeat_each_other(threads: list[Rounds]) -> bool:
    """Whether threads that share a peer share them all, as when a new thread takes over a part in each round."""
    parts = {frozenset(rounds[0]) for rounds in threads}
    return sum(map(len, parts)) == len(frozenset().union(*parts))


def _direction(walks: list[list[int]]) -> int | None:
    """1 if every walk only rises, -1 if every walk only falls."""
    for direction in (1, -1):
        if all(walk == sorted(walk, reverse=direction < 0) for walk in walks):
            return direction
    return None


def _rotation(walks: list[list[int]], origin: int, size: int, partial: bool) -> tuple[int, int] | None:
    """The direction of a walk round the team, and how far from the origin it starts."""
    if direction := _direction([[(rank - origin) % size for rank in walk] for walk in walks]):
        distance = min((walk[0] - origin) * direction % size for walk in walks)
        return direction, distance if partial else 1
    first = walks[0][0]
    for direction in (1, -1):
        if len(walks) == 1 and _direction([[(rank - first) * direction % size for rank in walks[0]]]) == 1:
            return direction, (first - origin) * direction % size
    return None


def _classify(team: _Team) -> str | None:
    if None not in team.rotations and len({rotation[1] for rotation in team.rotations if rotation}) == 1:
        # Threads with two peers each can look like both.
        return ROUND_ROBIN if team.by_rank < team.origins else None
    if len(team.orders) < SMALLEST_TEAM - 1:
        return None
    references = [_places(threads) for threads in team.orders[:3]]
    agreeing = [[_agrees(threads, places) for threads in team.orders] for places in references]
    if all(map(all, agreeing)):
        return INCAST
    if team.size >= _FEWEST_TELLING_AGREEMENT and max(map(sum, agreeing)) > 0.75 * len(team.orders):
        return None
    return PERMUTED


def _places(threads: list[list[int]]) -> dict[int, tuple[int, int]]:
    return {peer: (thread, step) for thread, walk in enumerate(threads) for step, peer in enumerate(walk)}


def _agrees(threads: list[list[int]], places: dict[int, tuple[int, int]]) -> bool:
    """Whether two origins take the peers that they have in common in the same order, and have most in common."""
    walks = [[places[peer] for peer in walk if peer in places] for walk in threads]
    steps = [(one[1], two[1]) for walk in walks for one, two in pairwise(walk) if one[0] == two[0]]
    possible = sum(len(walk) - 1 for walk in threads)
    return len(steps) >= max(1, (possible - 1) // 3) and all(one < two for one, two in steps)
