"""A receive that waits, beside a message that no receive asks for and that differs from it in one respect."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pcntr.analyses.hangs.graph import DELIVERY, MESSAGE, Wait
from pcntr.analyses.hangs.messages import MessageRoute, Stray
from pcntr.analyses.hangs.telling import UNMATCHED, Reason, Telling, tag_words
from pcntr.units import listed

TAG, COMMUNICATOR, DESTINATION, SOURCE = range(4)
_ADVICE = (
    "Check how the two ends work out the tag.",
    "Check which communicator each of the two calls is given.",
    "Check how the sender works out the destination.",
    "Check how the receiver works out the source.",
)
_MOST_RECEIVES = 1000


class _Pair(NamedTuple):
    differs: int
    is_usual: bool
    """Whether what went before shows which of the two has changed."""
    wait: Wait
    strays: list[Stray]
    suspects: tuple[int, ...]


def _pairs(telling: Telling, wait: Wait, with_third: bool) -> Iterator[_Pair]:
    messages, need, receiver = telling.waits.messages, wait.need, wait.pe
    assert need
    communicator, sender = need.communicator(receiver), need.peer
    from_sender = messages.strays_to(receiver) if sender is None else messages.strays_from(sender)
    to_it = [stray for stray in from_sender if stray.route.receiver == receiver]

    def changed_end(stray: Stray) -> tuple[int, ...]:
        """The one that does something new: by the tags that were lately received, or else by the routes."""
        for wanted, sent in ((need.tag, stray.send.tag), (None, None)) if sender is not None else ():
            was_usual = messages.is_usual(MessageRoute(communicator, sender or 0, receiver), wanted)
            if was_usual != messages.is_usual(stray.route, sent):
                return (stray.route.sender if was_usual else receiver,)
        return ()

    def fitting(strays: list[Stray], on_it: bool) -> list[Stray]:
        return [
            of for of in strays if need.tag in (None, of.send.tag) and (of.route.communicator == communicator) == on_it
        ]

    def candidates() -> Iterator[tuple[int, list[Stray]]]:
        yield TAG, [stray for stray in to_it if stray.route.communicator == communicator]
        yield COMMUNICATOR, fitting(to_it, False)
        if sender is not None and with_third:
            yield DESTINATION, fitting(from_sender, True)
            yield SOURCE, fitting(messages.strays_to(receiver), True)

    for differs, strays in candidates():
        if not strays:
            continue
        origin, has_changed = strays[0].route.sender, changed_end(strays[0])
        if differs in (TAG, COMMUNICATOR):
            yield _Pair(differs, bool(has_changed), wait, strays, has_changed or (origin, receiver))
            return
        suspect = (origin,) if differs == DESTINATION else (receiver,)
        yield _Pair(differs, has_changed == suspect, wait, strays, suspect)


def unpaired(telling: Telling, waits: Sequence[Wait], *, is_circle: bool) -> Reason | None:
    """In a circle of messages, one from or to a third PE may only be early, so its route must be new."""
    receives = [wait for wait in waits if wait.awaits == MESSAGE][:_MOST_RECEIVES]
    pairs = [pair for wait in receives for pair in _pairs(telling, wait, with_third=False)]
    pairs = [pair for pair in pairs if pair.differs == TAG] or pairs
    if not pairs:
        pairs = [pair for wait in receives for pair in _pairs(telling, wait, with_third=True)]
        pairs = [pair for pair in pairs if pair.is_usual or not is_circle]
    if not pairs:
        return None
    pairs = [pair for pair in pairs if pair.is_usual] or pairs
    votes = Counter(pe for pair in pairs for pe in pair.suspects)
    pair = max(pairs, key=lambda of: (max(votes[pe] for pe in of.suspects), -of.wait.pe))
    odd = [pe for pe in votes if votes[pe] == max(votes.values())]
    wait = pair.wait
    sentence = f"{telling.who(wait.pe)} waits {telling.awaited(wait, *wait.targets)}, but {_instead(telling, pair)}."
    return Reason(UNMATCHED, sentence, _ADVICE[pair.differs], odd, (wait.pe, wait.thread))


def _instead(telling: Telling, pair: _Pair) -> str:
    route, send = pair.strays[-1]
    sender, call = telling.who(route.sender), telling.names.call(route.sender, send.site)
    made = f" ({call})" if call else ""
    if pair.differs == TAG:
        tags = list(dict.fromkeys(str(of.send.tag) for of in pair.strays if of.route == route))
        return f"{sender} has sent tag{'s' * (len(tags) > 1)} {listed(tags)} instead{made}, which no receive asks for"
    what = {
        COMMUNICATOR: f"{sender} has sent it on {telling.group(route.sender, route.communicator)} instead",
        DESTINATION: f"{sender} has sent {tag_words(send.tag)} to {telling.who(route.receiver)} instead",
        SOURCE: f"such a message has come from {sender} instead",
    }
    return f"{what[pair.differs]}{made}, and no receive asks for that"


def without_partner(telling: Telling, wait: Wait, partners: Sequence[int]) -> Reason:
    """The partner has gone on to something that comes after the exchange. For any source, there is none left."""
    sends = wait.awaits == DELIVERY
    if wait.is_any:
        rest = f"no message has come, and no {telling.word} is left to send one"
    else:
        undone = "posted no receive for" if sends else "not sent"
        rest = f"{telling.who(*partners)} has {undone} it, and {telling.state(partners[0])}"
    sentence = f"{telling.who(wait.pe)} waits {telling.awaited(wait, *partners)}, but {rest}."
    advice = (
        "Check that as many messages are sent as are received: look at the conditions and loop bounds of both calls."
    )
    return Reason(UNMATCHED, sentence, advice, sorted({wait.pe, *partners}), (wait.pe, wait.thread))
