"""Calls that need nothing from their peer's program, and yet end only when that peer enters the runtime."""

from collections.abc import Iterator

from pcntr.analyses.findings import wording
from pcntr.analyses.findings.blame import Blame, blames
from pcntr.analyses.findings.facts import Facts
from pcntr.analyses.findings.finding import Finding
from pcntr.analyses.waiting import PROGRESS


def find(facts: Facts) -> Iterator[Finding]:
    for blame in blames(facts, facts.table[facts.table["reason"] == PROGRESS]):
        who = blame.who if blame.causes else "the target"
        yield facts.finding(
            "wait-for-progress",
            blame.line,
            blame.cost,
            blame.describe(f"for {who} to call {facts.source.api_name}")
            + f" Any call there would let it finish, but the program is running its own code{blame.place}."
            + (f" That is mostly {wording.function(blame.cause)}." if blame.cause else ""),
            _advice(facts, blame, who),
            blame.evidence,
            pes=blame.waiters,
            related=blame.related,
            cause=blame.cause,
        )


def _advice(facts: Facts, blame: Blame, who: str) -> str:
    if blame.line and not blame.line.traits.mpi:
        return (
            "If the remote variable is static or global, put it on the symmetric heap with shmem_malloc. Otherwise "
            f"turn on the runtime's progress thread, or have {who} call shmem_quiet now and then{blame.place}."
        )
    if not blame.line or not (blame.line.traits.needs_targets or blame.line.traits.completes):
        return (
            f"Have {who} call MPI_Test on its pending requests now and then{blame.place}, or turn on MPI's "
            "asynchronous progress."
        )
    advice = f"Have {who} call MPI_Iprobe now and then{blame.place}, or turn on MPI's asynchronous progress."
    if wording.has_created_windows(facts.lines):
        advice += " A window from MPI_Win_allocate, in place of MPI_Win_create, often needs no help from its target."
    return advice
