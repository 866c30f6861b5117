"""Without the C libraries, and with damaged ones. test/integration/test_commands.py examines real installations."""

import json
import sys

import pytest

from pcntr import __version__
from pcntr.doctor import examine
from pcntr.doctor.kernel import check_kernel
from pcntr.doctor.runtime import runtime_name


def test_a_laptop_with_only_the_package(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sys, "argv", [str(tmp_path / "pcntr")])
    monkeypatch.setitem(sys.modules, "distributed", None)
    result = cli("doctor", "--json")
    checks = {check["id"]: check for check in json.loads(result.stdout)["checks"]}
    assert result.exit_code == 0
    assert {id: check["status"] for id, check in checks.items() if id != "code"} == {
        **dict.fromkeys(("package", "notebooks"), "ok"),
        **dict.fromkeys(("dask", "addr2line", "pcntr-exec"), "absent"),
    }
    assert all(check["remedy"] for check in checks.values() if check["status"] != "ok")
    assert "Remedy: pip install distributed" in cli("doctor").stdout


@pytest.mark.parametrize(
    ("level", "seccomp", "remedy"), [(2, 0, None), (4, 0, "perf_event_paranoid=2"), (1, 2, "seccomp=unconfined")]
)
def test_what_keeps_the_code_from_being_sampled(tmp_path, level, seccomp, remedy):
    for name, content in {"sys/kernel/perf_event_paranoid": level, "self/status": f"Seccomp:\t{seccomp}"}.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(f"{content}\n")
    (check,) = check_kernel(tmp_path)
    assert (check.status == "absent" and remedy in check.remedy) if remedy else check.status == "ok"


def test_missing_and_damaged_libraries_are_broken(cli, monkeypatch, tmp_path):
    shim = tmp_path / "pcntr-exec"
    listed = ":".join(f"{tmp_path}/libpcntr-{name}.so" for name in ("mpi", "fabric"))
    shim.write_text(f'#!/bin/sh\n[ "$1" = --version ] && echo pcntr-exec {__version__}.1 || echo {listed}\n')
    shim.chmod(0o755)
    (tmp_path / "libpcntr-fabric.so").write_text("not a library")
    monkeypatch.setenv("PCNTR_ENABLE", "off")
    topics = examine(str(shim))
    assert [(check.id, check.status) for check in topics["Recording"]] == [
        *[("pcntr-exec", "warning"), ("libraries", "broken"), ("libraries", "broken"), ("settings", "warning")]
    ]
    assert "OSHCC=" in topics["OpenSHMEM"][0].remedy
    assert topics["MPI"][0].status == "unknown"
    monkeypatch.setattr(sys, "argv", [str(tmp_path / "pcntr")])
    assert cli("doctor").exit_code == 1


@pytest.mark.parametrize(
    ("macros", "name"),
    [
        ({"MPICH_VERSION": '"3.4a2"', "I_MPI_VERSION": '"2021.9.0"'}, "Intel MPI 2021.9.0 (MPI 3.1)"),
        ({}, "MPI 3.1"),
    ],
)
def test_a_runtime_that_derives_from_another_or_is_unknown(tmp_path, macros, name):
    lines = [
        f"#  define {macro} {value}" for macro, value in ({"MPI_VERSION": 3, "MPI_SUBVERSION": 1} | macros).items()
    ]
    (tmp_path / "mpi.h").write_text("\n".join(lines))
    assert runtime_name("mpi", tmp_path) == name


def test_sandia_openshmem_is_named_from_its_second_header(tmp_path):
    (tmp_path / "shmem.h").write_text("#include <shmem-def.h>\n")
    macros = {"MAJOR_VERSION": 1, "MINOR_VERSION": 5, "VENDOR_STRING": '"Sandia OpenSHMEM"'}
    (tmp_path / "shmem-def.h").write_text("".join(f"#define  SHMEM_{name} {value}\n" for name, value in macros.items()))
    assert runtime_name("shmem", tmp_path) == "Sandia OpenSHMEM (OpenSHMEM 1.5)"
