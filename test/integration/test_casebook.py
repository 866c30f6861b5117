"""Every finding is raised on a real job that has its fault, at the right line. The jobs are the casebook's."""

import pytest
from cases import CASES

from harness import Runtime
from pcntr.analyses import findings
from pcntr.analyses.findings.finding import IDS
from pcntr.analyses.findings.rules import RULES, shared_cpu

ATTEMPTS = 5
BUSY_LIMIT = {"LAUNCH_TIMEOUT": "280"}
"""Where other processes take the cores, a job that synchronizes at every step runs a hundred times as long."""


def test_the_casebook_has_every_finding():
    assert {case.finding for case in CASES} == set(IDS)


@pytest.mark.long_variants
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_the_fault_is_found(case, tmp_path, monkeypatch):
    """On a busy machine the lack of CPUs rightly takes the time of other findings, and can spoil a whole run."""
    if case.finding != "shared-cpu":
        monkeypatch.setattr(findings, "RULES", [tier for tier in RULES if shared_cpu.find not in tier])
    runtime = Runtime(case.runtime)
    program = runtime.compile(
        case.source, *["-fopenmp"] * (case.program == "mpi_code"), name=f"casebook_{case.program}"
    )
    env, seen = {**BUSY_LIMIT, **case.environment, **case.of_the_fault}, []
    for attempt in range(ATTEMPTS):
        arguments = (tmp_path / str(attempt), case.pes, program, case.scene, "faulty")
        found = runtime.watch(*arguments, env=env, check=not case.ends_badly).run.findings()
        if any(finding.id == case.finding and case.is_at_line(finding.site) for finding in found):
            return
        seen.append([(finding.id, finding.site) for finding in found])
    pytest.fail(f"no {case.finding} at its line in {seen}")
