"""Runs the example programs, bare or under pcntr, and keeps a study's tables and pictures."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import click
import pandas as pd
from matplotlib.figure import Figure

import pcntr
from pcntr.run import Run

REFUSED = 2  # an example's exit status when it cannot run as asked


class Unavailable(Exception):
    """The runtime lacks what a program needs; the message is the program's own."""


@dataclass(frozen=True)
class Job:
    api: str
    program: str
    pes: int
    arguments: Mapping[str, object]


@dataclass(frozen=True)
class Lab:
    programs: Path
    launchers: Mapping[str, str]
    output: Path

    def has(self, program: str) -> bool:
        return (self.programs / program).exists()

    def bare(self, job: Job) -> dict[str, str]:
        """The key=value pairs that the program prints, with pcntr turned off."""
        return self._launch([], job, {"PCNTR_ENABLE": "0"})

    def watch(self, job: Job, name: str, *options: str) -> tuple[dict[str, str], Run]:
        """The same under `pcntr run`, and the run, which is kept as runs/NAME."""
        directory = self.output / "runs" / name
        if (directory / "run-id").exists():
            shutil.rmtree(directory)
        directory.parent.mkdir(exist_ok=True)
        printed = self._launch(["pcntr", "run", "-o", str(directory), *options, "--"], job, {})
        return printed, pcntr.load(directory)

    def _launch(self, prefix: Sequence[str], job: Job, settings: Mapping[str, str]) -> dict[str, str]:
        launcher = [word.replace("{pes}", str(job.pes)) for word in shlex.split(self.launchers[job.api])]
        arguments = [word for key, value in job.arguments.items() for word in (f"--{key}", str(value))]
        command = [*prefix, *launcher, str(self.programs / job.program), *arguments]
        # Idle OpenMP threads would otherwise spin on cores that PEs share.
        environment = {"OMP_WAIT_POLICY": "passive", **os.environ, **settings}
        result = subprocess.run(
            command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
        )
        lacks = [line for line in result.stderr.splitlines() if "OpenSHMEM 1.5" in line]
        if result.returncode == REFUSED and lacks:
            raise Unavailable(lacks[0])
        verdicts = [line for line in result.stdout.splitlines() if line.endswith(f"pes={job.pes} result=verified")]
        if result.returncode != 0 or not verdicts:
            raise click.ClickException(f"{shlex.join(command)} failed:\n{result.stdout}{result.stderr}")
        return dict(word.split("=", 1) for word in verdicts[0].split() if "=" in word)

    def show(self, name: str, title: str, table: pd.DataFrame) -> None:
        table.to_csv(self.output / f"{name}.csv", index=False)
        click.echo(f"\n{title}\n{table.to_string(index=False, na_rep='-', float_format=_three_digits)}")

    def save(self, name: str, figure: Figure) -> None:
        figure.savefig(self.output / f"{name}.png", dpi=90)


def _three_digits(number: float) -> str:
    return f"{number:.0f}" if abs(number) >= 100 else f"{number:.3g}"


def note(message: str) -> None:
    click.echo(f"note: {message}", err=True)


def found_in(run: Run) -> str:
    """The ids of the findings in the trial phase, by falling time at stake."""
    return " ".join(dict.fromkeys(finding.id for finding in run.findings(phase="trial"))) or "none"
