"""Runs the casebook's faults of two PEs over tcp, on one of test/hosts and on two, and compares their first findings.

    build/venv/bin/python bench/casebook/across_hosts.py [--keep DIRECTORY] [PART-OF-A-NAME...]

The steps in which PEs wait for each other are cut to about 1 ms, and a job that tcp makes slow is ended after 6 s.
The variables of test/hosts apply.
"""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

from cases import CASES, EXEC, ON_OWN_CORES, ROOT, Case

import pcntr

SPLIT = 12


def first_finding(case: Case, hosts: int, scratch: Path) -> str:
    """Within a host, tcp is a fault of its own, which is set aside."""
    split = SPLIT if case.is_about_waiting else 1
    program, run = scratch / f"{case.program}-{split}", scratch / f"{case.name}.{hosts}"
    case.compile(program, f"-DSPLIT={split}")
    if not run.exists():
        own = {"LAUNCH_HOSTS": str(hosts), "PCNTR_OUTPUT": str(run), "LAUNCH_TIMEOUT": "6"}
        command = [ROOT / "scripts" / "launch", case.runtime, "2", EXEC, program, case.scene, "faulty"]
        variables = {**os.environ, **ON_OWN_CORES, **case.environment, **own}
        subprocess.run(command, env=variables, cwd=scratch, capture_output=True, check=False)
    found = [finding for finding in pcntr.load(run).findings() if finding.id != "slow-transport"]
    return f"{found[0].id} at {found[0].site}" if found else "none"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help="only the cases whose finding, program or scene contains one of these")
    parser.add_argument("--keep", type=Path, help="where to keep the runs; those that are there are not made again")
    options = parser.parse_args()
    cases = [
        case for case in CASES if case.pes == 2 and not case.of_the_fault and "LAUNCH_HOSTS" not in case.environment
    ]
    cases = [case for case in cases if any(name in case.name for name in options.names or [""])]
    print("| case | on one host | on two |\n|---|---|---|")
    same = 0
    with tempfile.TemporaryDirectory() as temporary:
        scratch = (options.keep or Path(temporary)).resolve()
        scratch.mkdir(parents=True, exist_ok=True)
        for case in cases:
            one, two = (first_finding(case, hosts, scratch) for hosts in (1, 2))
            print(f"| {case.name} | {one} | {'the same' if one == two else two} |", flush=True)
            same += one == two
    print(f"\nThe first finding is the same in {same} of {len(cases)}.")


if __name__ == "__main__":
    main()
