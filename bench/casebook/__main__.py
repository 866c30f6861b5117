"""Runs programs that have one fault each, and their twins with the advice applied.

    build/venv/bin/python bench/casebook [--keep DIRECTORY] [--busy-host] [PART-OF-A-NAME...]

For each it prints whether the first finding is the right one at the right line, whether the twin is free of it, and the
time at stake beside the measured gain. It needs `scripts/build openmpi` and two idle cores.
"""

import argparse
import os
import re
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from cases import CASES, EXEC, ON_OWN_CORES, ROOT, Case

import pcntr
from pcntr.analyses.findings import Finding, findings

CORES = len(os.sched_getaffinity(0))


class Outcome(NamedTuple):
    seconds: float | None
    """By the program's own clock. None if it never ended."""
    findings: list[Finding]


def play(case: Case, variant: str, scratch: Path, busy: bool) -> Outcome:
    """A run that `scratch` already holds is only analysed again."""
    program, run = scratch / case.program, scratch / f"{case.name}.{variant}"
    output, crowded = run.with_name(f"{run.name}.out"), case.pes > CORES
    case.compile(program)
    if not output.exists():
        variables = {**os.environ, **({} if crowded else ON_OWN_CORES), **case.environment, "PCNTR_OUTPUT": str(run)}
        variables |= case.of_the_fault if variant == "faulty" else {}
        command = [ROOT / "scripts" / "launch", case.runtime, str(case.pes), EXEC, program, case.scene, variant]
        job = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
        if job.returncode and not (case.ends_badly and variant == "faulty"):
            raise SystemExit(f"{case.name} {variant} failed:\n{job.stdout}{job.stderr}")
        output.write_text(job.stdout)
    printed = re.search(r"^seconds (\S+)", output.read_text(), re.MULTILINE)
    aside = crowded or (busy and case.finding != "shared-cpu")
    found = findings(pcntr.load(run), set_aside={"shared-cpu"} if aside else ())
    return Outcome(float(printed[1]) if printed else None, found)


def judge(case: Case, scratch: Path, busy: bool) -> tuple[bool, bool, bool | None]:
    """Prints the case's row. Returns whether the first finding, the twin and the stake are right."""
    faulty, twin = play(case, "faulty", scratch, busy), play(case, "twin", scratch, busy)
    first = faulty.findings[0] if faulty.findings else None
    right = first is not None and first.id == case.finding and case.is_at_line(first.site)
    free = all(finding.id != case.finding for finding in twin.findings)
    stake = next((of.seconds or 0 for of in faulty.findings if of.id == case.finding), 0)
    close, figures = None, "| |"
    if faulty.seconds is not None and twin.seconds is not None:
        gain = faulty.seconds - twin.seconds
        close = gain / 2 <= stake <= 2 * gain
        figures = f"{stake * 1e3:.0f} | {gain * 1e3:.0f} | {'yes' if close else 'no'}"
    instead = f"no: {first.id} at {first.site}" if first else "no: none"
    scene = f"{case.program} {case.scene}{' *' if case.pes > CORES else ''}"
    row = f"| `{case.finding}` | {scene} | {'yes' if right else instead} | {'yes' if free else 'no'} | {figures} |"
    print(row, flush=True)
    return right, free, close


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help="only the cases whose finding, program or scene contains one of these")
    parser.add_argument("--keep", type=Path, help="where to keep the runs; those that are there are not made again")
    parser.add_argument("--busy-host", action="store_true", help="set shared-cpu aside in all cases but its own")
    options = parser.parse_args()
    cases = [case for case in CASES if any(name in case.name for name in options.names or [""])]
    if not cases:
        parser.error(f"no case matches; they are {', '.join(case.name for case in CASES)}")
    print("| finding | program | first, at its line | twin free of it | at stake, ms | gain, ms | within 2x |")
    print("|---|---|---|---|--:|--:|---|")
    with tempfile.TemporaryDirectory() as temporary:
        scratch = (options.keep or Path(temporary)).resolve()
        scratch.mkdir(parents=True, exist_ok=True)
        right, free, close = zip(*(judge(case, scratch, options.busy_host) for case in cases), strict=True)
    timed = [one for one in close if one is not None]
    print(
        f"\nThe first finding is right in {sum(right)} of {len(cases)}, {sum(free)} twins are free of it, and the "
        f"stake is within a factor of 2 of the gain in {sum(timed)} of {len(timed)}."
    )
    if options.busy_host:
        print("The host is busy, so shared-cpu is set aside in all cases but its own.")
    if any(case.pes > CORES for case in cases):
        print(f"* More PEs than the {CORES} cores, so shared-cpu is set aside.")


if __name__ == "__main__":
    main()
