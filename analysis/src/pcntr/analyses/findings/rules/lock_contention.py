"""PEs that wait for a lock which another holds."""

from collections.abc import Iterator

from pcntr.analyses.findings.blame import blames
from pcntr.analyses.findings.facts import Facts
from pcntr.analyses.findings.finding import Finding
from pcntr.analyses.waiting import LOCK


def find(facts: Facts) -> Iterator[Finding]:
    for blame in blames(facts, facts.table[facts.table["reason"] == LOCK]):
        advice = (
            "Move work that needs no lock out from under it, or give separate data separate locks. If the lock guards "
            "one update, an atomic needs none."
        )
        if blame.line and blame.line.traits.mpi:
            advice += " Reads and accumulates need only MPI_LOCK_SHARED."
        holder = f" Mostly {blame.who} hold{'s' if len(blame.causes) == 1 else ''} it{blame.place}."
        # A holder that is seen in or just after its release says nothing about where it held the lock.
        after = facts.line_at(*blame.stretch[:2])
        is_known = blame.causes and not (after and after.traits.closes)
        yield facts.finding(
            "lock-contention",
            blame.line,
            blame.cost,
            blame.describe("for another PE to release the lock") + (holder if is_known else ""),
            advice,
            blame.evidence,
            pes=blame.waiters,
            related=blame.related,
        )
