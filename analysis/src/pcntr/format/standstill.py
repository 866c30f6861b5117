"""What a PE that stands still says of itself (docs/reference/run-format.md). An item that is amiss is left out."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from pcntr.format.calls import Traits, traits_of
from pcntr.format.modules import python_module
from pcntr.format.places import SiteKey, Stack
from pcntr.format.values import Json, count, mapping, members, nanoseconds, objects, sequence, text, word

STEP, MAYBE_STEP, SEND, RECEIVE, LOCK = ("step", "maybe_step", "send", "receive", "lock")
"""What a call needs from another PE. So a receive needs a `SEND`."""
_KEYS = 1 << 48


class Need(NamedTuple):
    what: str
    peer: int | None
    key: int | None
    step: int
    tag: int | None

    def communicator(self, pe: int) -> int:
        """The key of a message's communicator. `pe` is the one that has the need."""
        return ((self.key or 0) - 2 * pe - (1 if self.what == SEND else 2)) % _KEYS


class Flag(NamedTuple):
    element: int | None
    comparison: str
    wanted: int
    value: int
    before: int | None


class Thread(NamedTuple):
    """The `key` and `traits` are those of the call that it is in, or has last left."""

    id: int | None = None
    inside: bool = False
    polls: bool = False
    since_ns: int = 0
    site: int | None = None
    key: SiteKey | None = None
    traits: Traits = Traits()
    target: int | None = None
    needs: tuple[Need, ...] = ()
    flags: tuple[Flag, ...] = ()
    doing: str | None = None
    stack: Stack = ()

    @property
    def is_busy(self) -> bool:
        return not self.inside and self.doing in ("computing", "kernel", "running")


class Meeting(NamedTuple):
    call: str
    site: int | None
    root: int | None


class Meetings:
    """The collective calls that a PE has entered on one communicator, window, file or set of PEs."""

    def __init__(self, raw: Json) -> None:
        self._raw = raw
        self.count = count(raw.get("count")) or 0
        self.held_on, self.site = word(raw.get("kind")), count(raw.get("site"))
        self.recent = sequence(raw.get("recent"))
        """As they were written, which is equal on PEs that did the same."""

    @property
    def members(self) -> Sequence[int]:
        return members(self._raw.get("group")) or ()

    def at(self, step: int) -> Meeting | None:
        """None unless it is among the latest."""
        if not 0 <= self.count - step < len(self.recent):
            return None
        call, site, root = [*sequence(self.recent[step - self.count - 1]), None, None, None][:3]
        return Meeting(name, count(site), count(root)) if (name := text(call)) else None


class Send(NamedTuple):
    tag: int
    site: int | None


class Channel(NamedTuple):
    """A PE's messages to one other, and from it, on one communicator."""

    sent: int = 0
    sent_tags: int = 0
    posted: int = 0
    received: int = 0
    received_tags: int | None = 0
    """Like `sent_tags`, a sum."""
    recent: tuple[Send, ...] = ()

    def joined(self, other: "Channel") -> "Channel":
        """With another thread's."""
        own, others = self.received_tags, other.received_tags
        return Channel(
            self.sent + other.sent,
            self.sent_tags + other.sent_tags,
            self.posted + other.posted,
            self.received + other.received,
            None if own is None or others is None else own + others,
            self.recent + other.recent,
        )


def _rows(value: object, width: int, first: int = 0) -> Iterator[list[Any]]:
    """The lists that have at least so many items, each from the `first` on a whole number or null."""
    for row in sequence(value):
        if type(row) is list and len(row) >= width and _NUMBERS.issuperset(map(type, row[first:])):
            yield row


_NUMBERS = frozenset((int, type(None)))


def _flags(value: object) -> Iterator[Flag]:
    for raw in objects(value):
        wanted, held, before = (raw.get(name) for name in ("wanted", "value", "before"))
        if type(wanted) is int and type(held) is int and (comparison := text(raw.get("comparison"))):
            yield Flag(count(raw.get("index")), comparison, wanted, held, before if type(before) is int else None)


class Standstill:
    """Times are the PE's own. Only the threads are read at once."""

    def __init__(self, raw: Json, module_path: Callable[[object], str | None]) -> None:
        self._raw, self._messages = raw, mapping(raw.get("messages"))
        self.time_ns, self.since_ns, self.moved_ns = (
            nanoseconds(raw.get(name)) or 0 for name in ("time_ns", "since_ns", "moved_ns")
        )
        self.phase, self.library_percent = count(raw.get("phase")) or 0, count(raw.get("library_percent"))
        self.is_whole = raw.get("whole") is True
        """Whether it lists all its live communicators, locks and epochs."""
        stacks = {count(of.get("thread")): of for of in objects(raw.get("stacks"))}
        threads = [(of, stacks.pop(count(of.get("thread")), {})) for of in objects(raw.get("threads"))]
        threads += [({}, sample) for sample in stacks.values()]
        self.threads = sorted((_thread(*of, module_path) for of in threads), key=lambda thread: thread.id or 0)

    def total(self, counter: str) -> int:
        """Of the call layer's contexts, or of its messages."""
        return count(mapping(self._raw.get("totals")).get(counter, self._messages.get(counter))) or 0

    def pending(self, direction: str) -> int:
        return max(self.total(f"issued_{direction}") - self.total(f"completed_{direction}"), 0)

    @cached_property
    def meetings(self) -> dict[int, Meetings]:
        return {key: Meetings(of) for of in objects(self._raw.get("meetings"))[::-1] if (key := count(of.get("key")))}

    @cached_property
    def locks(self) -> dict[int, int | None]:
        """For each that it holds, the site that took it."""
        return {row[0]: row[1] for row in _rows(self._raw.get("locks"), 2)}

    @cached_property
    def epochs(self) -> dict[int, int]:
        return {row[0]: row[1] or 0 for row in _rows(self._raw.get("epochs"), 2)}

    @cached_property
    def _channels(self) -> dict[tuple[int, int | None], list[list[Any]]]:
        channels: dict[tuple[int, int | None], list[list[Any]]] = {}
        for row in sequence(self._messages.get("channels")):
            if type(row) is list and len(row) > 1 and type(row[0]) is int and type(row[1]) in _NUMBERS:
                channels.setdefault((row[0], row[1]), []).append(row)
        return channels

    @property
    def channels(self) -> list[tuple[int, int]]:
        """The key of the communicator, and the peer, of each."""
        return [(key, peer) for key, peer in self._channels if peer is not None]

    def channel(self, communicator: int, peer: int | None) -> Channel | None:
        """None if it is unknown. Without a peer, it has the receives from any source."""
        if (communicator, peer) not in self._channels:
            return Channel() if self._messages.get("whole", True) is True else None
        whole = None
        for row in _rows(self._channels[communicator, peer], 7):
            recent = tuple(map(Send, (tag or 0 for tag in row[7::2]), row[8::2]))
            own = Channel(row[2] or 0, row[3] or 0, row[4] or 0, row[5] or 0, row[6], recent)
            whole = whole.joined(own) if whole else own
        return whole


def _stack(frames: object, module_path: Callable[[object], str | None]) -> Stack:
    stack = []
    for frame in sequence(frames):
        module, offset, file, function = [*sequence(frame), None, None, None, None][:4]
        path = python_module(text(file) or "", text(function) or "") if file else module_path(module)
        if path and type(offset) is int:
            stack.append((path, offset))
    return tuple(stack)


def _thread(raw: Json, sample: Json, module_path: Callable[[object], str | None]) -> Thread:
    call, module = text(raw.get("call")), module_path(raw.get("module")) or ""
    return Thread(
        id=count(raw.get("thread")),
        inside=bool(call) and raw.get("inside") is True,
        polls=bool(call) and raw.get("polls") is True,
        since_ns=nanoseconds(raw.get("since_ns")) or 0,
        site=count(raw.get("site")),
        key=SiteKey(call, module, (count(raw.get("offset")) or 0) if module else 0) if call else None,
        traits=traits_of(call or "", "", tuple(map(str, sequence(raw.get("traits"))))),
        target=count(raw.get("target")),
        needs=tuple(Need(str(row[0]), row[1], row[2], row[3] or 0, row[4]) for row in _rows(raw.get("needs"), 5, 1)),
        flags=tuple(_flags(raw.get("flags"))),
        doing=word(sample.get("doing")),
        stack=_stack(sample.get("frames"), module_path),
    )
