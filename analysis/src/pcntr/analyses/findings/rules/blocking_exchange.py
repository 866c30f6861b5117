"""An all-to-all that waits for each operation before it issues the next."""

import re
from collections.abc import Iterator

from pcntr.analyses.findings.epochs import distance
from pcntr.analyses.findings.facts import Facts
from pcntr.analyses.findings.finding import Finding
from pcntr.callsites.lines import NEARLY_ALL, Line
from pcntr.units import format_bytes

_OLD_ATOMICS = {"fadd": "fetch_add", "finc": "fetch_inc", "cswap": "compare_swap", "swap": "swap", "fetch": "fetch"}


def find(facts: Facts) -> Iterator[Finding]:
    for line in facts.exchanges:
        completer = _completer(facts, line) if line.api == "mpi" else None
        advice = _mpi_advice(line, completer) if completer else _shmem_advice(line, facts.shmem_version)
        if not advice:
            continue
        operations = round(line.calls * line.remote_share)
        schedule = facts.schedule_of(line.parts[0])
        how = f"is completed by {completer.call} before the next" if completer else "blocks"
        cost = facts.transfer_time(line) if completer else facts.own_time(line) * line.remote_share
        if completer and completer.kind == "request":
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


def nonblocking_form(call: str, version: tuple[int, int]) -> str | None:
    """The OpenSHMEM call to use instead, if this version has one."""
    if re.fullmatch(r"shmem_\w*(put|get)(mem|[0-9]*)", call) and not re.search(r"_ib?(put|get)", call):
        return f"{call}_nbi"
    if call.startswith("shmem_") and call.endswith("_g"):
        return f"{call}et_nbi"
    if version < (1, 5) or not call.startswith("shmem_"):
        return None
    if re.search(r"_put(mem|[0-9]*)_signal$|_atomic_(fetch(_[a-z]{2,3})?|(compare_)?swap)$", call):
        return None if call.endswith("_nbi") else f"{call}_nbi"
    stem, _, operation = call.rpartition("_")
    if operation in _OLD_ATOMICS:
        return f"{'shmem_long' if stem == 'shmem' else stem}_atomic_{_OLD_ATOMICS[operation]}_nbi"
    return None


def _shmem_advice(line: Line, version: tuple[int, int]) -> str | None:
    if not line.blocking or not (form := nonblocking_form(line.call, version)):
        return None
    quiet = "shmem_ctx_quiet" if line.call.startswith("shmem_ctx_") else "shmem_quiet"
    if line.kind == "write":
        return f"Use {form}, and call {quiet} once after the loop. Leave the source buffers unchanged until then."
    return f"Use {form} with a separate buffer for each peer, and call {quiet} once before using the results."


def _completer(facts: Facts, line: Line) -> Line | None:
    """The call that follows each operation, if none was issued while an earlier one of its kind was pending."""
    if not line.never(f"during_{line.kind}s"):
        return None
    candidates = [
        other
        for other in facts.beside(line)
        if other.calls >= NEARLY_ALL * line.calls
        and (
            other.call.startswith(("MPI_Win_flush", "MPI_Win_unlock"))
            or (other.kind == "request" and line.call.startswith("MPI_R"))
        )
    ]
    return min(candidates, key=lambda other: distance(line, other), default=None)


def _mpi_advice(line: Line, completer: Line) -> str:
    buffers = "Give each operation its own buffer until then."
    if completer.kind == "request":
        return (
            f"Keep a request for each peer, and replace {completer.call} by one MPI_Waitall after the loop. {buffers}"
        )
    if completer.call.startswith("MPI_Win_unlock"):
        return (
            "Unless the lock must exclude other origins, call MPI_Win_lock_all once before the loop and "
            f"MPI_Win_unlock_all once after it. {buffers}"
        )
    flush = "MPI_Win_flush_local_all" if "local" in completer.call else "MPI_Win_flush_all"
    advice = f"Drop the {completer.call} after each operation, and call {flush} once after the loop. {buffers}"
    if line.kind == "read":
        advice += " Move what uses the results to a second loop."
    return advice
