"""Plants waits of known length, and sets what the time breakdown finds, with default settings, beside them.

    build/venv/bin/python bench/planted_waits.py [--seconds S] [--delay T]... [CASE...]

A cell is the error of the waiting found on the right PE, in the right call, with the right reason and cause. It needs
`scripts/build openmpi` and two idle cores. With LAUNCH_HOSTS=2 the PEs are on two of test/hosts, whose variables apply.
A cell has a * if it is off by over 15% and by over two standard errors, or a ? if the rest of the wait is unknown.
"""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import pcntr
from pcntr.units import parse_time

ROOT = Path(__file__).resolve().parent.parent
PREFIX = ROOT / "build" / "openmpi" / "prefix"
ON_OWN_CORES = {"OMPI_MCA_hwloc_base_binding_policy": "core", "OMPI_MCA_mpi_yield_when_idle": "0"}
DELAYS = ("50us", "500us", "5ms", "50ms", "500ms")
TOLERANCE = 0.15

# The runtime, the call that waits, and the reason.
CASES = {
    "allreduce": ("openmpi-sm", "MPI_Allreduce", "late"),
    "broadcast": ("openmpi-sm", "MPI_Bcast", "late"),
    "fence": ("openmpi-sm", "MPI_Win_fence", "late"),
    "receive": ("openmpi-sm", "MPI_Recv", "late"),
    "wait": ("openmpi-sm", "MPI_Wait", "late"),
    "send": ("openmpi-sm", "MPI_Ssend", "late"),
    "lock": ("openmpi-sm", "MPI_Win_lock", "lock"),
    "progress": ("openmpi-pt2pt", "MPI_Win_flush", "progress"),
    "shmem-barrier": ("openmpi-shmem", "shmem_barrier_all", "late"),
    "shmem-flag": ("openmpi-shmem", "shmem_long_wait_until", "signal"),
    "shmem-lock": ("openmpi-shmem", "shmem_set_lock", "lock"),
    "shmem-progress": ("openmpi-shmem", "shmem_long_atomic_fetch_inc", "progress"),
}


def error_of(case: str, delay: float, seconds: float, scratch: Path) -> tuple[float, str]:
    runtime, call, reason = CASES[case]
    if case == "lock" and os.environ.get("LAUNCH_HOSTS"):
        call = "MPI_Win_unlock"  # Over tcp, Open MPI takes a lock only when the epoch needs it.
    steps = max(round(seconds / (2 * delay)), 1)
    run = scratch / f"{case}-{delay}"
    program = scratch / ("shmem" if case.startswith("shmem") else "mpi")
    job = [PREFIX / "bin" / "pcntr-exec", program, case.removeprefix("shmem-"), delay, steps]
    environment = {**os.environ, **ON_OWN_CORES, "PCNTR_OUTPUT": str(run)}
    subprocess.run(
        [ROOT / "scripts" / "launch", runtime, "2", *map(str, job)], env=environment, cwd=scratch, check=True
    )
    planted = (np.fromfile(scratch / "1") - np.fromfile(scratch / "0")).clip(0).sum()
    account = pcntr.load(run).account()
    waits = account.waits
    right = (waits["pe"] == 0) & (waits["cause_pe"] == 1) & (waits["call"] == call) & (waits["own_reason"] == reason)
    waits = waits[right.fillna(False)]
    missed = planted - waits["seconds"].sum()
    allowed = max(TOLERANCE * planted, 2 * (waits["error"] ** 2).sum() ** 0.5)
    unknown = 2 * account.sites["unknown_seconds"][account.sites["call"] == call].sum()
    return float(-missed / planted), "" if abs(missed) <= allowed else "?" if 0 < missed <= allowed + unknown else "*"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)}; all by default")
    parser.add_argument("--delay", action="append", help=f"by default {', '.join(DELAYS)}")
    parser.add_argument("--seconds", type=float, default=3, help="the length of each job")
    parser.add_argument("--keep", type=Path, help="a new directory in which to keep the runs")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"there is no case {unknown.pop()}")
    delays, errors = options.delay or DELAYS, []
    with tempfile.TemporaryDirectory() as temporary:
        scratch = (options.keep or Path(temporary)).resolve()
        scratch.mkdir(exist_ok=not options.keep)
        source = ["-g", "-O1", str(ROOT / "bench" / "planted_waits.c")]
        subprocess.run(["mpicc.openmpi", *source, "-o", scratch / "mpi"], check=True)
        subprocess.run(["oshcc", "-DOPENSHMEM", *source, "-o", scratch / "shmem"], check=True)
        print(f"| waiting in | {' | '.join(delays)} |\n|{'---|' * (len(delays) + 1)}")
        for case in options.cases or CASES:
            row = [error_of(case, parse_time(delay) / 1e9, options.seconds, scratch) for delay in delays]
            print(f"| `{CASES[case][1]}` | {' | '.join(f'{error:+.0%}{mark}' for error, mark in row)} |", flush=True)
            errors += row
    close, marks = sum(abs(error) <= TOLERANCE for error, _ in errors), [mark for _, mark in errors]
    print(
        f"\nOf {len(errors)}, {close} are within {TOLERANCE:.0%}, {marks.count('?')} unknown, {marks.count('*')} wrong."
    )


if __name__ == "__main__":
    main()
