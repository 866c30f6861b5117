"""Launches the benchmark program and turns the points that it prints into models."""

import os
import re
import shlex
import subprocess
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timezone
from pathlib import Path

from pcntr.calibration.fit import fit_line
from pcntr.calibration.model import TRANSFER_KINDS, Calibration, CalibrationError, Model, Transfer
from pcntr.units import printable

# A job on several hosts measures about this many points; one on a single host, half.
POINTS = 200
GRACE_SECONDS = 5

# Launchers can put a tag before each line.
POINT = re.compile(r"pcntr-calibrate point (within_host|between_hosts) (\S+) (\d+) (\d\.\d+e[-+]\d+)")
DONE = re.compile(r"pcntr-calibrate done (mpi|shmem) (\d+) (\d+) (.*)")

Points = dict[str, list[tuple[int, float]]]


def measure(
    launcher: Sequence[str],
    program: Path,
    *,
    window: str,
    seconds: float,
    timeout: float | None,
    on_point: Callable[[str], None] = lambda _: None,
) -> Calibration:
    """Runs `program` under the launcher, spending about `seconds` on the measurements."""
    command = [*launcher, str(program), repr(seconds / POINTS), window]
    return parse(_output_of(command, timeout, on_point), launcher, window)


def _output_of(command: list[str], timeout: float | None, on_point: Callable[[str], None]) -> list[str]:
    lines: list[str] = []

    def read(stream: Iterable[str]) -> None:
        for line in stream:
            lines.append(line)
            if point := POINT.search(line):
                on_point(f"{point[2]} {point[1]}".replace("_", " ").replace(".", " "))

    # A preloaded pcntr would add its own cost to the library's.
    environment = os.environ | {"PCNTR_ENABLE": "0"}
    try:
        job = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, errors="replace", env=environment
        )
    except OSError as error:
        raise CalibrationError(f"cannot start {command[0]}: {error.strerror}") from error
    reader = threading.Thread(target=read, args=(job.stdout,), daemon=True)
    reader.start()
    try:
        status = job.wait(timeout)
    except subprocess.TimeoutExpired:
        raise CalibrationError(
            f"the benchmarks did not finish in {timeout:g} s; give each PE a core of its own, or raise --timeout"
        ) from None
    finally:
        _stop(job)
    reader.join(GRACE_SECONDS)
    if status != 0:
        sys.stderr.writelines(line for line in lines if not (POINT.search(line) or DONE.search(line)))
        ending = f"{shlex.join(command)} ended with status {status}"
        if not any(map(DONE.search, lines)):
            raise CalibrationError(ending)
        # Open MPI's OpenSHMEM can crash in finalize.
        print(f"pcntr: {printable(ending)} after its last measurement, so the results are kept", file=sys.stderr)
    return lines


def _stop(job: "subprocess.Popen[str]") -> None:
    job.terminate()
    try:
        job.wait(GRACE_SECONDS)
    except subprocess.TimeoutExpired:
        job.kill()
        job.wait()


def parse(lines: Iterable[str], launcher: Sequence[str], window: str) -> Calibration:
    points: dict[str, Points] = defaultdict(lambda: defaultdict(list))
    endings = []
    for line in lines:
        if point := POINT.search(line):
            points[point[1]][point[2]].append((int(point[3]), float(point[4])))
        elif done := DONE.search(line):
            endings.append(done)
    if not endings:
        raise CalibrationError(f"{shlex.join(launcher)} did not run the benchmark program that was added to its end")
    api, pes, hosts, runtime = endings[0].groups()
    if len(endings) > 1:
        raise CalibrationError(
            f"{launcher[0]} started {len(endings)} separate jobs, so it is not the launcher of the library that "
            f"pcntr was built for ({' '.join(runtime.split())})"
        )
    if int(pes) < 2:
        raise CalibrationError("the job had one PE, and a calibration needs at least two: add -n 2 to the launcher")
    return Calibration(
        tuple(
            Model(
                api=api,
                same_host=locality == "within_host",
                runtime=" ".join(runtime.split()),
                window=window if api == "mpi" else None,
                pes=int(pes),
                hosts=int(hosts),
                launcher=tuple(launcher),
                measured_at=datetime.now(timezone.utc).isoformat(timespec="seconds"),
                transfers={kind: _transfer(kind, series) for kind in TRANSFER_KINDS},
                synchronization={
                    name: fit_line(values)
                    for name, values in series.items()
                    if name.split(".")[0] not in TRANSFER_KINDS
                },
            )
            for locality, series in points.items()
        )
    )


def _transfer(kind: str, series: Points) -> Transfer:
    if not series.get(kind) or not series.get(f"{kind}.gap"):
        raise CalibrationError(f"the launcher passed on only part of the benchmarks' output: {kind} is missing")
    overlap = None
    if (alone := series.get(f"{kind}.alone")) and (with_work := series.get(f"{kind}.with_work")):
        # The work takes as long as the transfer alone: twice that time is no overlap, and once is all of it.
        overlap = min(max(2 - with_work[0][1] / alone[0][1], 0.0), 1.0)
    return Transfer(fit_line(series[kind]), gap=series[f"{kind}.gap"][0][1], overlap=overlap)
