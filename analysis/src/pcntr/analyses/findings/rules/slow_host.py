"""PEs that wait for a host which runs the same code more slowly."""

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
    if not (found := slowdown(facts.code, pes)) or not blame.causes or not blame.is_large or _moves_more(facts, pes):
        return
    host = facts.source.overview.time_line.clocks[number].host
    places = f", in {wording.listed(found.functions)} alike" if len(found.functions) > 1 else ", in each of its parts"
    message = (
        f"{blame.describe(f'for the slow host {host}')} There, on {format_pes(pes)}, the same code takes "
        f"{wording.about(found.factor)} times as long as on the other hosts{places}."
    )
    advice = (
        f"Run without {host}, and have it checked: its clock rate, its cooling, its memory, and what else runs there."
    )
    if len(pes) == 1:
        message += " No other PE is on that host, so this one may also have a larger share of all the data."
        advice = (
            f"Swap the hosts' order. If PE {pes[0]} is still the slow one, give it less data. If not, r{advice[1:]}"
        )
    evidence = blame.evidence | {"slowdown": found.factor}
    yield facts.finding("slow-host", blame.line, blame.cost, message, advice, evidence, pes=pes)


def _moves_more(facts: Facts, pes: list[int]) -> bool:
    moved = facts.waiting.lines.groupby("pe")["bytes"].sum()
    is_there = np.isin(moved.index, pes)
    return bool(moved[is_there].mean() > _MOST_MORE_BYTES * moved[~is_there].max())
