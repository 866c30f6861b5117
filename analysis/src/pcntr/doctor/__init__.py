"""What this installation can do, and how to get what it lacks. No job is started."""

from pcntr.doctor.check import Check
from pcntr.doctor.kernel import check_kernel
from pcntr.doctor.libraries import check_libraries
from pcntr.doctor.python import check_python


def examine(shim: str | None) -> dict[str, list[Check]]:
    """The checks by topic. `shim` is the path of pcntr-exec, if there is one."""
    return {"Analysis": check_python(), "Kernel": check_kernel(), **check_libraries(shim)}
