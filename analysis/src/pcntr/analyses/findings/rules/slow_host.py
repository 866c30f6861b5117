"""PEs that wait for a host which runs the same code more slowly.

`code/slowdown.py` decides whether the code is slower in all its parts. A PE with a larger share of the problem is too,
so the host's PEs must also move no more data than the others, and have gained about as much memory.
"""

from collections.abc import Iterator

import numpy as np

from pcntr.analyses.code.slowdown import slowdown
from pcntr.analyses.findings import wording
from pcntr.analyses.findings.blame import Blame
from pcntr.analyses.findings.facts import Facts
from pcntr.analyses.findings.finding import Finding
from pcntr.analyses.waiting import LATE, NONE, SIGNAL
from pcntr.units import format_pes

_MOST_MORE_BYTES = 1.1
"""PEs that move over this many times the bytes of any other PE probably have more work."""
_MEMORY_NOISE_BYTES = 1 << 20
"""A smaller difference in memory says nothing about the PEs' shares of the problem."""
_MOST_PES_COMPARED = 64


def find(facts: Facts) -> Iterator[Finding]:
    hosts, table = facts.waiting.timeline.hosts, facts.table
    late = table[table["reason"].isin((LATE, SIGNAL)) & ~table["follows"]]
    if not hosts.are_several or late.empty:
        return
    caused = hosts.of(late["cause_pe"])
    number = int(np.bincount(caused + 1, late["seconds"]).argmax()) - 1
    if number == NONE:
        return
    blame, pes = Blame(facts, late[caused == number]), hosts.pes_of(number)
    if not (found := slowdown(facts.code, pes)) or not blame.causes or not blame.is_large:
        return
    if _moves_more(facts, pes) or _holds_more(facts, pes, found.factor):
        return
    host = hosts.names[number]
    places = f", in {wording.listed(found.functions)} alike" if len(found.functions) > 1 else ", in each of its parts"
    message = (
        f"{blame.describe(f'for the slow host {host}')} There, on {format_pes(pes)}, the same code takes "
        f"{wording.about(found.factor)} times as long as on the other hosts{places}. "
        "Neither the memory nor the traffic there shows more data."
    )
    advice = (
        f"Run without {host}, and have it checked: its clock rate, its cooling, its memory, and what else runs there."
    )
    if len(pes) == 1:
        advice = f"To be sure, swap the hosts' order. If the lateness stays with {host}, r{advice[1:]}"
    evidence = blame.evidence | {"slowdown": found.factor}
    yield facts.finding("slow-host", blame.line, blame.cost, message, advice, evidence, pes=pes)


def _moves_more(facts: Facts, pes: list[int]) -> bool:
    moved = facts.waiting.lines.groupby("pe")["bytes"].sum()
    is_there = np.isin(moved.index, pes)
    return bool(moved[is_there].mean() > _MOST_MORE_BYTES * moved[~is_there].max())


def _holds_more(facts: Facts, pes: list[int], factor: float) -> bool:
    """Whether these PEs have gained more memory since init than the others, or that is unknown."""
    everyone = facts.source.on_all_pes().present
    medians = []
    for group in (np.intersect1d(everyone, pes), np.setdiff1d(everyone, pes)):
        some = group[:: len(group) // _MOST_PES_COMPARED + 1].tolist()
        if not (gained := [size for pe in some if (size := facts.source.files(pe).metadata.gained_bytes) is not None]):
            return True
        medians.append(np.median(gained))
    # Much of a PE's memory does not grow with its share.
    return bool(medians[0] > medians[1] * factor**0.25 + _MEMORY_NOISE_BYTES)
