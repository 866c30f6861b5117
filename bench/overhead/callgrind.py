"""Counts the instructions of the benchmark's rounds, and of each call in them."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

COMMAND = [
    *("valgrind", "-q", "--tool=callgrind", "--toggle-collect=measured", "--dump-after=measured"),
    *("--compress-strings=no", "--compress-pos=no", "--callgrind-out-file=counts.%q{OMPI_COMM_WORLD_RANK}"),
]

WITH_WARM_UP = 1.1
"""The rounds that warm up are among callgrind's calls, though not among its instructions."""

_CALL = re.compile(r"^cfn=P?(MPI_\w+).*\ncalls=(\d+) .*\n\d+ (\d+)", re.M)


@dataclass(frozen=True)
class Counts:
    per_round: float
    per_call: dict[str, float]
    """Of the MPI calls that every round makes, with all that they call."""


def read(dump: Path, program: Path, rounds: int) -> Counts:
    text = dump.read_text()
    calls: Counter[str] = Counter()
    instructions: Counter[str] = Counter()
    for part in re.split(r"^ob=", text, flags=re.M):
        for name, count, cost in _CALL.findall(part) if part.startswith(f"{program}\n") else ():
            calls[name] += int(count)
            instructions[name] += int(cost)
    total = int(re.findall(r"^totals: (\d+)", text, re.M)[0])
    made = {name: count / WITH_WARM_UP for name, count in calls.items() if count >= rounds}
    return Counts(total / rounds, {name: instructions[name] / count for name, count in made.items()})
