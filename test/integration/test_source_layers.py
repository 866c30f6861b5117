"""The checks that keep the C code's layers, its public symbols, and the one model of calls."""

import re
import sys

import pytest

from harness import ROOT, execute, succeed
from pcntr.format.calls import Traits, traits_of


@pytest.mark.parametrize(
    ("includes", "complaint"),
    [
        ({"src/core/a.c": "base/b.h", "src/base/b.h": "stdio.h", "src/core/a.h": "base/b.h"}, ""),
        ({"src/base/b.c": "core/a.h", "src/core/a.h": "stdio.h"}, "src/base/b.c includes src/core/a.h, which"),
        ({"src/mpi/m.c": "shmem/s.h", "src/shmem/s.h": "shmem.h"}, "src/mpi/m.c includes src/shmem/s.h, which"),
        ({"src/fabric/f.h": "rdma/fabric.h"}, "src/fabric/f.h includes rdma/fabric.h, a vendor's header"),
        ({"src/other/o.c": "stdio.h"}, "src/other/o.c is in no layer"),
        ({"src/core/a.c": "core/b.h", "src/core/b.h": "core/a.h", "src/core/a.h": "stdio.h"}, "in a circle"),
    ],
)
def test_the_check_of_layers(tmp_path, includes, complaint):
    for name, included in includes.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f'#include "{included}"\n')
    result = execute([sys.executable, ROOT / "scripts" / "lib" / "layers.py", tmp_path])
    assert complaint in result.stderr
    assert result.returncode == bool(complaint)


@pytest.mark.parametrize(
    ("name", "code", "is_refused"),
    [
        ("a.py", 'line.traits.meets or line.call == other.call or f"{line.call}"', False),
        ("a.py", 'line.kind == "lock"', True),
        ("a.py", 'row["kind"] in _KINDS', True),
        ("a.py", 'site.key.call.startswith("MPI_R")', True),
        ("a.py", '"recv" in line.call', True),
        ("a.py", 'table["call"].isin(["MPI_Wait"])', True),
        ("a.py", "_POLL.search(site.call)", True),
        ("a.py", "_ADVICE[line.call]", True),
        ("findings/wording.py", 'line.kind == "lock"', False),
        ("a.c", "puts(site->call->name);", False),
        ("a.c", 'strncmp(site->call->name, "MPI_File_", 9);', True),
    ],
)
def test_the_check_of_calls_names(tmp_path, name, code, is_refused):
    path = tmp_path / ("src" if name.endswith(".c") else "analysis/src") / name
    path.parent.mkdir(parents=True)
    path.write_text(code)
    result = execute([sys.executable, ROOT / "scripts" / "lib" / "call_names.py", tmp_path])
    assert (result.returncode, f"{name}:1: ask" in result.stderr) == (is_refused, is_refused)


def test_older_runs_get_the_traits_that_the_tables_give(mpi):
    """Those of calls that came later are in every run that has them."""
    wrappers = "".join(path.read_text() for path in mpi.build.glob("src/*/wrappers*.c"))
    calls = re.findall(r'pcntr_call call_\w+ = \{"(?!MPIX)(\w+)", "(\w+)", \w+, (.*)\};', wrappers)
    stated = {name: tuple(re.findall(r"pcntr_call_(\w+)", bits.lower())) for name, _, bits in calls}
    assert len(calls) > 200
    assert [name for name, kind, _ in calls if traits_of(name, kind) != traits_of(name, kind, stated[name])] == []


def test_c_and_python_know_the_same_traits():
    """Only the wrappers' generator asks whether a request is persistent."""
    words = re.findall(r'^PCNTR_TRAIT\(\w+, "(\w+)"', (ROOT / "src/core/traits.def").read_text(), re.MULTILINE)
    assert [word for word in words if word != "persistent"] == list(Traits._fields)


def test_only_declared_functions_are_public(one_mpi):
    headers = [ROOT / "include" / "shmemx" / f"pcntr_{name}.h" for name in ("collect", "events", "types")]
    declared = re.findall(r"^\w[\w *]*\b(pcntr_\w+)\(", "".join(path.read_text() for path in headers), re.MULTILINE)
    exported = succeed(["nm", "-D", "--defined-only", one_mpi.prefix / "lib" / "libpcntr.so"])
    public = [line.split()[-1].partition("@")[0] for line in exported.splitlines() if "PCNTR_PRIVATE" not in line]
    assert sorted(public) == sorted([*declared, "PCNTR_0.1"])
