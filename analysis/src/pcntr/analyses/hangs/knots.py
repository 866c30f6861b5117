"""Follows the waits to where they end: at PEs that wait only for each other, or at one that waits for nobody."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pcntr.analyses.hangs.graph import Wait, WaitGraph


class Hop(NamedTuple):
    wait: Wait
    target: int


def knots(waits: WaitGraph) -> Iterator[set[int]]:
    """The PEs of each strongly connected component that no wait leads out of, by Tarjan's method."""
    graph: dict[int, Sequence[int]] = {}

    def onwards(node: int) -> Iterator[int]:
        """Several targets are a node of their own, with a negative number."""
        if node not in graph:
            graph.update({-id(wait.targets): wait.targets for wait in waits.of(node) if wait.targets[1:2]})
            graph[node] = [-id(wait.targets) if wait.targets[1:2] else wait.targets[0] for wait in waits.of(node)]
        return iter(graph[node])

    number: dict[int, int] = {}
    lowest: dict[int, int] = {}
    unplaced: list[int] = []
    for root in waits.waiting:
        path = [] if root in number else [(root, onwards(root))]
        while path:
            node, later = path[-1]
            if node not in number:
                number[node] = lowest[node] = len(number)
                unplaced.append(node)
            if (following := next((of for of in later if of not in number), None)) is not None:
                path.append((following, onwards(following)))
                continue
            path.pop()
            lowest[node] = min([lowest[node], *(lowest[of] for of in graph[node] if of in lowest)])
            if lowest[node] == number[node]:
                component = set()
                while node not in component:
                    component.add(member := unplaced.pop())
                    del lowest[member]
                if all(component.issuperset(graph[member]) for member in component):
                    yield {member for member in component if member >= 0}


def circle_from(first: Wait, waits: WaitGraph) -> list[Hop]:
    """The shortest way from this wait back to its PE, which there is within a knot."""
    came: dict[int, Hop] = {}
    queue, seen = deque([first]), set()
    while queue and first.pe not in came:
        wait = queue.popleft()
        if id(wait.targets) in seen:
            continue
        if not (wait is first and wait.is_any):
            seen.add(id(wait.targets))
        for target in wait.targets:
            if target not in came and not (wait.is_any and target == wait.pe):
                came[target] = Hop(wait, target)
                queue.extend(waits.of(target))
    links = [came[first.pe]] if first.pe in came else []
    while links and links[-1].wait.pe != first.pe:
        links.append(came[links[-1].wait.pe])
    return links[::-1]
