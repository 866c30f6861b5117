"""Phrases that the rules share, and the names of calls for their advice."""

import re
from collections.abc import Iterable, Sequence

from pcntr.callsites.lines import Line
from pcntr.callsites.paths import Frame
from pcntr.units import format_seconds
from pcntr.units import listed as listed

FLUSH_LESS = "Flush less often: once for each checkpoint, or only at the close, and not after each write."
LESS_DATA = "Read or write less data, or less often, or let other work go on meanwhile."
_OLD_ATOMICS = {"fadd": "fetch_add", "finc": "fetch_inc", "cswap": "compare_swap", "swap": "swap", "fetch": "fetch"}


def names(text: str, site: str) -> bool:
    """Whether the text has this site, and not only one such as `a.c:120` for `a.c:12`."""
    return re.search(rf"(?<![\w./-]){re.escape(site)}(?!\w)", text) is not None


def rounded(number: float) -> float:
    """Two digits are all that an estimate has."""
    return float(f"{number:.2g}")


def about(number: float) -> str:
    """`about 690`."""
    return f"about {rounded(number):,.0f}" if number >= 10 else f"about {rounded(number):.2g}"


def about_seconds(seconds: float) -> str:
    return f"about {format_seconds(rounded(seconds))}"


def at(line: Line) -> str:
    """`MPI_Put at a.c:3`."""
    return f"{line.call} at {line.place.name}"


def between(after_site: str, after_call: str, before_site: str, before_call: str) -> str:
    """` between A and B`, or as much of it as is known."""
    after, before = f"{after_call} at {after_site}", f"{before_call} at {before_site}"
    if after_site and before_site:
        return f" between two calls of {after}" if after == before else f" between {after} and {before}"
    return f" before {before}" if before_site else f" after {after}" if after_site else ""


def function(frames: Sequence[Frame]) -> str:
    """`force at a.c:6 (called from main at a.c:22)`."""
    return f"{frames[-1]} (called from {frames[-2]})" if len(frames) > 1 and frames[-2].is_named else str(frames[-1])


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


def for_all(call: str) -> str:
    """The call that completes all of what this OpenSHMEM transfer begins, or of what this flush completes."""
    if call.startswith("MPI_"):
        return "MPI_Win_flush_local_all" if "local" in call else "MPI_Win_flush_all"
    return "shmem_ctx_quiet" if call.startswith("shmem_ctx_") else "shmem_quiet"


def has_created_windows(lines: Iterable[Line]) -> bool:
    """Whether advice on MPI_Win_create applies."""
    return any(line.call.startswith("MPI_Win_create") and "dynamic" not in line.call for line in lines)


def file_direction(line: Line) -> str:
    """`read`, `write`, or nothing for a call of MPI-IO that moves no data."""
    return "read" if "read" in line.call else "write" if "write" in line.call else ""


def file_advice(line: Line, *, many: bool, small: bool) -> str:
    if line.call == "MPI_File_sync":
        return FLUSH_LESS * many
    if not file_direction(line):
        return "Make this call less often: keep the file open, and read or write more between two such calls." * many
    advice = "Read or write in fewer and larger pieces." if many and small else LESS_DATA
    if len(line.pes) > 1 and not line.traits.meets:
        advice += " If all PEs make this call together, its collective form lets MPI merge their pieces."
    return advice
