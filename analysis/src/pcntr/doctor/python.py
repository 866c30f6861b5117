"""Checks of the Python package and what it can use."""

import importlib.util
import platform
import shutil

from pcntr import __version__
from pcntr.doctor.check import Check

_NEEDED = ("jinja2", "matplotlib", "numpy", "pandas", "pyarrow", "rich")
_EXTRAS = {
    "notebooks": (("ipykernel", "nbclient", "nbformat"), "running the notebooks"),
    "dask": (("distributed",), "--scheduler"),
}


def check_python() -> list[Check]:
    package = f"pcntr {__version__} on Python {platform.python_version()}"
    if missing := _missing(_NEEDED):
        checks = [
            Check("package", "broken", f"{package} lacks {', '.join(missing)}", f"pip install {' '.join(missing)}")
        ]
    else:
        checks = [Check("package", "ok", f"{package}: summary, report, compare, export and top work on any run")]
    for extra, (modules, purpose) in _EXTRAS.items():
        if missing := _missing(modules):
            checks.append(Check(extra, "absent", f"{purpose} needs more packages", f"pip install {' '.join(missing)}"))
        else:
            checks.append(Check(extra, "ok", f"the packages for {purpose} are here"))
    if shutil.which("addr2line"):
        return [*checks, Check("addr2line", "ok", "call sites get file:line, in programs compiled with -g")]
    message = "without addr2line, call sites are module+offset unless they were resolved where the job ran"
    return [*checks, Check("addr2line", "absent", message, "install binutils")]


def _missing(modules: tuple[str, ...]) -> list[str]:
    return [module for module in modules if importlib.util.find_spec(module) is None]
