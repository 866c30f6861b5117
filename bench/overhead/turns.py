"""Runs one job per tool side by side, stopping all but one at any moment.

A machine's speed can wander by a fifth from one second to the next. Jobs that take turns far faster than that all meet
the same machine, so a difference of 1% between them can be seen.
"""

import contextlib
import os
import re
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

from jobs import SCRATCH, Tool, Words, empty_scratch, job_of

TURN_SECONDS = 0.03
# Open MPI makes each rank the leader of a process group. It waits there until its job's first turn.
TIMED_RANK = ["bash", "-c", 'touch "rank.$$"; kill -STOP $$; TIMEFORMAT="cpu %3U %3S"; time "$@"', "rank"]


class _Job:
    def __init__(
        self, tool: Tool, runtime: str, pes: int, program: Words, environment: Mapping[str, str] | None
    ) -> None:
        self._folder = SCRATCH / f"turns-{tool.name}"
        self._folder.mkdir()
        words, settings = job_of(replace(tool, prefix=[*TIMED_RANK, *tool.prefix]), runtime, pes, program, environment)
        with open(self._folder / "output", "w") as output:
            self.process = subprocess.Popen(
                [str(word) for word in words],
                env=os.environ | settings | {"LC_ALL": "C", "LAUNCH_TIMEOUT": "600"},
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        self._ranks: list[int] = []
        while len(self._ranks) < pes and self.process.poll() is None:
            time.sleep(TURN_SECONDS)
            self._ranks = [int(path.suffix[1:]) for path in self._folder.glob("rank.*")]

    def tell(self, order: signal.Signals) -> None:
        for rank in self._ranks if self.process.poll() is None else ():
            with contextlib.suppress(ProcessLookupError):
                os.killpg(rank, order)

    def output(self) -> str:
        output = (self._folder / "output").read_text()
        if self.process.returncode != 0:
            raise SystemExit(f"{self.process.args!r} failed:\n{output}")
        return output


def cpu_seconds(output: str) -> float:
    """Of all ranks and their threads, from start to exit. A rank that waits spins, so this follows the job's length."""
    return sum(float(user) + float(system) for user, system in re.findall(r"cpu ([\d.]+) ([\d.]+)", output))


def launch_in_turns(
    programs: Sequence[tuple[Tool, Words]],
    runtime: str,
    pes: int,
    environment: Mapping[str, str] | None = None,
    turn_seconds: float = TURN_SECONDS,
) -> dict[str, str]:
    """Each tool's output, by its name."""
    empty_scratch()
    jobs: dict[str, _Job] = {}
    try:
        for tool, program in programs:
            jobs[tool.name] = _Job(tool, runtime, pes, program, environment)
        while running := [job for job in jobs.values() if job.process.poll() is None]:
            for job in running:
                job.tell(signal.SIGCONT)
                time.sleep(turn_seconds)
                job.tell(signal.SIGSTOP)
    finally:
        for job in jobs.values():
            job.tell(signal.SIGKILL)
    return {name: job.output() for name, job in jobs.items()}
