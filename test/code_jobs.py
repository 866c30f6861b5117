"""What the tests of the program's own code share."""

import os

import pytest

from marks import site
from pcntr.analyses import findings
from pcntr.analyses.findings.rules import RULES, shared_cpu
from pcntr.doctor.kernel import check_kernel

# Root may sample the kernel, which takes another path through pcntr.
UNPRIVILEGED = ["setpriv", "--bounding-set", "-perfmon,-sys_admin"] if os.geteuid() == 0 else []
needs_perf = pytest.mark.skipif(check_kernel()[0].status != "ok", reason="this kernel's perf events are absent")


def finding(run, id):
    """On a busy machine the lack of CPUs rightly takes the time of other findings, so that rule is left out."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(findings, "RULES", [tier for tier in RULES if shared_cpu.find not in tier])
        found = run.findings()
    assert id in [of.id for of in found], found
    return next(of for of in found if of.id == id)


def assert_python_lines(run):
    cheap, dear, work = (site("own_lines.py", mark) for mark in ("cheap", "dear", "work"))
    calls = run.sites().query("call == 'MPI_Barrier' and calls > 0").set_index("site")["calls"]
    assert calls.to_dict() == {cheap: 200, dear: 40}
    found = finding(run, "uneven-work")
    assert (found.site, found.path) == (dear, ("<module>", "main"))
    assert (found.cause.site, found.cause.path) == (work, ("<module>", "main", "größe"))
