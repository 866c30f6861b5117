"""The checks that keep the C code's layers and its public symbols."""

import re
import sys

import pytest

from harness import ROOT, execute, succeed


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


def test_only_declared_functions_are_public(one_mpi):
    headers = [ROOT / "include" / "shmemx" / f"pcntr_{name}.h" for name in ("collect", "events", "types")]
    declared = re.findall(r"^\w[\w *]*\b(pcntr_\w+)\(", "".join(path.read_text() for path in headers), re.MULTILINE)
    exported = succeed(["nm", "-D", "--defined-only", one_mpi.prefix / "lib" / "libpcntr.so"])
    public = [line.split()[-1].partition("@")[0] for line in exported.splitlines() if "PCNTR_PRIVATE" not in line]
    assert sorted(public) == sorted([*declared, "PCNTR_0.1"])
