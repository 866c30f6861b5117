"""Checks of the Python package and what it can use."""

import importlib.util
import platform
import shutil

from pcntr import __version__
from pcntr.callsites.addr2line import TOOLS
from pcntr.doctor.check import Check

_NEEDED = ("elftools", "jinja2", "matplotlib", "numpy", "pandas", "pyarrow", "rich")
_PACKAGE_OF = {"elftools": "pyelftools"}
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
    if any(map(shutil.which, TOOLS)):
        return [*checks, Check("addr2line", "ok", "call sites get file:line, in programs compiled with -g")]
    message = "without addr2line, lines take longer to find, and a program without debug information has no functions"
    return [*checks, Check("addr2line", "absent", message, "install binutils")]


def _missing(modules: tuple[str, ...]) -> list[str]:
    return [_PACKAGE_OF.get(module, module) for module in modules if importlib.util.find_spec(module) is None]
