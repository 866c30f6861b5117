"""Accumulates that only read, with MPI_NO_OP. They are reported as `costly-call`.

MPI may do their work in the calls that complete them, so the time at stake includes those calls.
"""

from collections.abc import Iterator

from pcntr.analyses.account import NOTABLE_SHARE
from pcntr.analyses.findings.facts import Facts
from pcntr.analyses.findings.finding import Finding
from pcntr.analyses.findings.rules.costly_call import finding_for


def find(facts: Facts) -> Iterator[Finding]:
    for line in (line for line in facts.lines if line.only_reads and line.key not in facts.named):
        cost = facts.unclaimed(facts.transfer_time(line, to_self=True))
        if cost.seconds >= NOTABLE_SHARE * facts.seconds and cost.is_sampled:
            yield finding_for(facts, [line], cost)
