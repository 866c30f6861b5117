"""Which messages have been sent and not received, by the counts and the sums of tags that their two ends keep."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

from pcntr.format.standstill import RECEIVE, SEND, Channel, Need, Send, Standstill, Thread

_MOST_COMBINED = 8


class MessageRoute(NamedTuple):
    communicator: int
    sender: int
    receiver: int


class Stray(NamedTuple):
    """A message that no receive asks for."""

    route: MessageRoute
    send: Send


class Backlog(NamedTuple):
    """What is open on one route."""

    unmet: list[Need]
    """The receives that a thread waits for, and that surely have no message."""
    strays: list[Send]
    received: Sequence[Send]
    """Those of the latest messages that were."""
    met: list[Need]
    """The receives from any source that one of its messages suits."""
    may_match: bool
    """Whether a receive is posted that may have one of the messages."""


def _unreceived(recent: tuple[Send, ...], count: int, tags: int | None) -> list[Send] | None:
    """The sends whose tags have that sum, the latest if those will do. None if they cannot be told."""
    if count == 0:
        return []
    if tags is None:
        return None
    for chosen in combinations(recent[::-1][:_MOST_COMBINED], count):
        if sum(send.tag for send in chosen) == tags:
            return list(chosen[::-1])
    return [Send(tags, None)] if count == 1 else None


class Backlogs:
    def __init__(self, standstills: Mapping[int, Standstill], waiting: Mapping[int, list[Thread]]) -> None:
        self._standstills, self._waiting = standstills, waiting
        self._needs: dict[int, dict[tuple[str, int, int | None], list[tuple[Need, Thread]]]] = {}
        self._backlogs: dict[MessageRoute, Backlog | None] = {}

    def _needed(self, pe: int, what: str, communicator: int, peer: int | None) -> list[tuple[Need, Thread]]:
        if pe not in self._needs:
            self._needs[pe] = defaultdict(list)
            for thread in self._waiting.get(pe, ()):
                for need in thread.needs:
                    self._needs[pe][need.what, need.communicator(pe), need.peer].append((need, thread))
        return self._needs[pe].get((what, communicator, peer), [])

    def _channel(self, pe: int, communicator: int, peer: int | None) -> Channel | None:
        return self._standstills[pe].channel(communicator, peer) if pe in self._standstills else None

    def backlog(self, route: MessageRoute) -> Backlog | None:
        """None if an end has not described it."""
        if route not in self._backlogs:
            self._backlogs[route] = self._find_backlog(route)
        return self._backlogs[route]

    def _find_backlog(self, route: MessageRoute) -> Backlog | None:
        communicator, sender, receiver = route
        out, into = self._channel(sender, communicator, receiver), self._channel(receiver, communicator, sender)
        wildcards = self._channel(receiver, communicator, None)
        if not out or not into or (wildcards and wildcards.received):
            return None
        # Where errors are returned, a blocking send counts only once it has succeeded.
        for need, thread in self._needed(sender, RECEIVE, communicator, receiver):
            if need.step > out.sent and need.tag is not None:
                out = out.joined(Channel(1, need.tag, recent=(Send(need.tag, thread.site),)))
        receives = [need for need, _ in self._needed(receiver, SEND, communicator, sender)]
        from_anyone = [need for need, _ in self._needed(receiver, SEND, communicator, None)]
        count = max(out.sent - into.received, 0)
        elsewhere = max(max([into.posted, *(need.step for need in receives)]) - into.received - len(receives), 0)
        tags = None if into.received_tags is None else out.sent_tags - into.received_tags
        open_sends = _unreceived(out.recent, count, tags)
        used = list(out.recent if into.received else ())
        for send in open_sends or ():
            _take(used, send.tag)
        if open_sends is None:
            wanted = [need.tag for need in receives]
            differs = count == len(wanted) and None not in (tags, *wanted) and tags != sum(filter(None, wanted))
            if count >= len(wanted) and not differs:
                return Backlog([], [], used, from_anyone, True)
            unmet = [need for need in receives if all(need.tag != send.tag for send in used)] or receives
            return Backlog(
                unmet[:1], [send for send in out.recent if differs and send.tag not in wanted], [], from_anyone, True
            )
        unmet = [need for need in sorted(receives, key=lambda of: of.tag is None) if not _take(open_sends, need.tag)]
        met = [need for need in from_anyone if _take(open_sends, need.tag)]
        may_match = len(unmet) < len(receives) or bool(met or elsewhere)
        return Backlog(unmet, open_sends[elsewhere:], used, met, may_match)

    def _routes_from(self, sender: int) -> list[MessageRoute]:
        ends = self._standstills[sender].channels if sender in self._standstills else []
        needs = (need for thread in self._waiting.get(sender, ()) for need in thread.needs if need.what == RECEIVE)
        ends += [(need.communicator(sender), need.peer) for need in needs if need.peer is not None]
        return [MessageRoute(communicator, sender, receiver) for communicator, receiver in dict.fromkeys(ends)]

    def strays_from(self, sender: int) -> list[Stray]:
        return [stray for route in self._routes_from(sender) for stray in self._strays(route)]

    def _strays(self, route: MessageRoute) -> list[Stray]:
        return [Stray(route, send) for send in backlog.strays] if (backlog := self.backlog(route)) else []

    def strays_to(self, receiver: int) -> list[Stray]:
        return [stray for route in self._routes_to.get(receiver, ()) for stray in self._strays(route)]

    @cached_property
    def _routes_to(self) -> dict[int, list[MessageRoute]]:
        """A receiver knows nothing of a sender that it has never asked for."""
        routes = defaultdict(list)
        for sender in self._standstills:
            for route in self._routes_from(sender):
                routes[route.receiver].append(route)
        return routes

    def may_have_come(self, receiver: int, need: Need) -> bool:
        """Whether a receive from any source may have a message."""
        routes = (of for of in self._routes_to.get(receiver, ()) if of.communicator == need.communicator(receiver))
        return any(not backlog or need in backlog.met for backlog in map(self.backlog, routes))

    def is_usual(self, route: MessageRoute, tag: int | None) -> bool:
        """Whether such a message was lately received."""
        backlog = self.backlog(route)
        return any(tag in (None, send.tag) for send in backlog.received) if backlog else False


def _take(sends: list[Send], tag: int | None) -> bool:
    match = next((send for send in sends if tag in (None, send.tag)), None)
    if match:
        sends.remove(match)
    return match is not None
