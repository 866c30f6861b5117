"""Whether this host's kernel lets pcntr sample the program's own code."""

import re
from pathlib import Path

from pcntr.doctor.check import Check
from pcntr.format.refusals import REFUSALS

_HIGHEST_LEVEL_ALLOWED = 2


def check_kernel(proc: Path = Path("/proc")) -> list[Check]:
    try:
        level = int((proc / "sys/kernel/perf_event_paranoid").read_text())
        is_filtered = re.search(rb"^Seccomp:\s*[1-9]", (proc / "self/status").read_bytes(), re.MULTILINE)
    except (OSError, ValueError):
        return [Check("code", "absent", "this kernel has no perf events", REFUSALS["unsupported"][1])]
    if is_filtered:
        return [Check("code", "absent", "under this seccomp filter a run names no functions", REFUSALS["seccomp"][1])]
    if level > _HIGHEST_LEVEL_ALLOWED:
        message = f"at kernel.perf_event_paranoid={level}, Debian and Ubuntu let only root's runs name functions"
        return [Check("code", "absent", message, REFUSALS["paranoid"][1])]
    return [
        Check("code", "ok", f"at kernel.perf_event_paranoid={level}, runs on this host name the program's functions")
    ]
