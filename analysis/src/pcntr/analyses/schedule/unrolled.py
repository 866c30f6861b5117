"""The order in which a line visited its peers, where the compiler spread that line over several addresses."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import pairwise, zip_longest

from pcntr.analyses.schedule.orders import Visit, split_rounds
from pcntr.format.sites import Site


def visits(sites: Sequence[Site], origin: int, pes: int) -> list[Visit]:
    """Each thread's order of peers over all copies of a line; or each copy's own, if they cannot be joined."""
    threads: dict[int, list[Visit]] = defaultdict(list)
    # Sites are numbered as they are first called.
    for site in sorted(sites, key=lambda site: (site.thread, site.id or 0)):
        threads[site.thread].append(Visit(site.order, site.order_complete))
    return [visit for copies in threads.values() for visit in _joined(copies, origin, pes)]


def _joined(copies: list[Visit], origin: int, pes: int) -> list[Visit]:
    if len(copies) == 1:
        return copies
    walks = []
    for copy in copies:
        if order := [peer for peer in copy.order if peer != origin]:
            rounds = split_rounds(order)
            if not rounds or not (copy.complete or len(rounds[0]) < len(order)):
                return copies
            walks.append((copy.order[0], rounds[0]))
    peers = [peer for _, walk in walks for peer in walk]
    if len(set(peers)) < len(peers):
        return copies
    # A loop that skips the origin, or has a remainder, does not take turns evenly. So first try the regular orders.
    starts = [first for first, _ in walks if first != origin]
    ranks: tuple[Callable[[int], int], ...] = (
        lambda peer: peer,
        lambda peer: (peer - origin) % pes,
        lambda peer: -peer,
        lambda peer: (origin - peer) % pes,
    )
    for rank in ranks:
        if all(rank(one) < rank(two) for walk in (starts, *(walk for _, walk in walks)) for one, two in pairwise(walk)):
            return [Visit(sorted(peers, key=rank))]
    turns = zip_longest(*(dict.fromkeys(copy.order) for copy in copies))
    return [Visit([peer for turn in turns for peer in turn if peer is not None])]
