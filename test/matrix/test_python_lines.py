"""Each CPython on the safe list gives its lines. They call MPICH through ctypes, so none needs an mpi4py of its own."""

import pytest

from code_jobs import assert_python_lines
from harness import PROGRAMS, ROOT


@pytest.mark.parametrize("version", ["3.10", "3.11", "3.12", "3.13", "3.14"])
def test_the_lines_of_a_release(mpich, version, out):
    python = ROOT / "build" / "runtimes" / f"python{version}" / "bin" / "python"
    if not python.exists():
        pytest.skip(f"CPython {version} is absent; scripts/runtimes installs it with micromamba")
    assert_python_lines(mpich.watch(out, 2, python, PROGRAMS / "own_lines.py", "libmpich.so.12").run)
