"""An all-to-all that waits for each operation before it issues the next.

A line with a schedule class is reported if its OpenSHMEM call blocks and has a non-blocking form, or if an MPI flush,
unlock or wait follows each operation. No time is required, so even an exchange too short to be sampled is found.
"""

from collections.abc import Iterator

from pcntr.analyses.findings import wording
from pcntr.analyses.findings.epochs import distance
from pcntr.analyses.findings.facts import Facts
from pcntr.analyses.findings.finding import Finding
from pcntr.callsites.lines import NEARLY_ALL, Line
from pcntr.units import format_bytes


def find(facts: Facts) -> Iterator[Finding]:
    for line in facts.exchanges:
        completer = _completer(facts, line) if line.traits.mpi else None
        advice = _mpi_advice(line, completer) if completer else _shmem_advice(line, facts.shmem_version)
        if not advice:
            continue
        operations = round(line.calls * line.remote_share)
        schedule = facts.schedule_of(line.parts[0])
        how = f"is completed by {completer.call} before the next" if completer else "blocks"
        cost = facts.transfer_time(line) if completer else facts.own_time(line) * line.remote_share
        if completer and completer.traits.requests:
            cost += facts.own_time(completer) * min(line.calls / completer.calls, 1)
        yield facts.finding(
            "blocking-exchange",
            line,
            cost,
            f"{len(line.pes):,} PEs exchange data in {schedule} order, and each {line.call} {how}: "
            f"{operations:,} operations of {format_bytes(line.bytes / line.calls)} on average.",
            advice,
            {"operations": operations, "bytes": line.bytes, "origins": len(line.pes)},
            related=[completer] if completer else [],
        )


def _shmem_advice(line: Line, version: tuple[int, int]) -> str | None:
    if not line.traits.blocking or not (form := wording.nonblocking_form(line.call, version)):
        return None
    quiet = wording.for_all(line.call)
    if line.traits.writes:
        return f"Use {form}, and call {quiet} once after the loop. Leave the source buffers unchanged until then."
    return f"Use {form} with a separate buffer for each peer, and call {quiet} once before using the results."


def _completer(facts: Facts, line: Line) -> Line | None:
    """The call that follows each operation, if none was issued while an earlier one of its kind was pending."""
    if not line.is_issued_alone:
        return None
    candidates = [
        other
        for other in facts.beside(line)
        if other.calls >= NEARLY_ALL * line.calls
        and (
            (other.traits.completes and not other.traits.meets and other.traits.locks == other.traits.closes)
            or (other.traits.requests and line.traits.nonblocking)
        )
    ]
    return min(candidates, key=lambda other: distance(line, other), default=None)


def _mpi_advice(line: Line, completer: Line) -> str:
    buffers = "Give each operation its own buffer until then."
    if completer.traits.requests:
        return (
            f"Keep a request for each peer, and replace {completer.call} by one MPI_Waitall after the loop. {buffers}"
        )
    if completer.traits.locks:
        return (
            "Unless the lock must exclude other origins, call MPI_Win_lock_all once before the loop and "
            f"MPI_Win_unlock_all once after it. {buffers}"
        )
    flush = wording.for_all(completer.call)
    advice = f"Drop the {completer.call} after each operation, and call {flush} once after the loop. {buffers}"
    if line.traits.reads:
        advice += " Move what uses the results to a second loop."
    return advice
