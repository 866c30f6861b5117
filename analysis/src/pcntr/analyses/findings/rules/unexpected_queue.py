"""Messages that pile up at a PE before it posts their receives."""

from collections.abc import Iterator

from pcntr.analyses.findings.cost import Cost
from pcntr.analyses.findings.facts import Facts
from pcntr.analyses.findings.finding import Finding
from pcntr.analyses.messages import MessageTotalsDigest
from pcntr.analyses.thresholds import MANY, SEVERAL, VERY_MANY
from pcntr.units import format_pes, format_seconds


def find(facts: Facts) -> Iterator[Finding]:
    # A queue is long from VERY_MANY messages, or from MANY if it rose in SEVERAL readings. A few early messages from
    # each peer are part of any exchange.
    growing = [
        (peak, pe, seconds)
        for pe, peak, _, rises, seconds in facts.source.digest(MessageTotalsDigest).peaks
        if peak >= (MANY if rises >= SEVERAL else VERY_MANY) and peak > SEVERAL * facts.source.pes
    ]
    if not growing:
        return
    peak, deepest, seconds = max(growing)
    pes = [pe for _, pe, _ in growing]
    receiving = [line for line in facts.lines if line.traits.receives and deepest in line.pes]
    line = max(receiving, key=lambda line: line.calls, default=None)
    # Only a receive that does not block is sure to spend its time on the queue, and not on waiting for a sender.
    cost = facts.own_time(line) if line and line.traits.local else Cost()
    yield facts.finding(
        "unexpected-queue",
        line,
        cost,
        f"The queue of unexpected messages grows on {format_pes(pes)}, on PE {deepest} to {peak:,}"
        + (f" within {format_seconds(seconds)}" if seconds else "")
        + ". Each one takes memory and a copy, and lengthens the search of later receives.",
        "Post the receives before their messages are sent, or hold the senders back with an MPI_Ssend every few "
        "hundred messages.",
        {"pe": deepest, "peak_unexpected": peak},
        pes=pes,
    )
