"""Stacks are sampled wherever the program runs, and addresses stay with the library that they were in."""

import shutil

import pytest

import pcntr
from harness import PROGRAMS, succeed
from marks import site

PUTS = 600
PUT, LOOP = (site("mpi_stacks.c", mark) for mark in ("put", "loop"))


def operations(directory, by="site", **options):
    rows = pcntr.load(directory, **options).sites().query("operations > 0")
    return rows.groupby(by)["operations"].sum().to_dict()


@pytest.mark.parametrize(
    ("mode", "puts"), [("dummies", 5 * PUTS), ("coroutine", PUTS), ("signal", PUTS), ("thread", PUTS)]
)
def test_callers_on_any_stack(one_mpi, out, mode, puts):
    assert one_mpi.watch(out, 1, one_mpi.compile("mpi_stacks.c"), mode).run.complete
    assert operations(out) == {PUT: puts}
    assert operations(out, skip_frames="^put$") == {LOOP: puts}


@pytest.mark.parametrize("mode", ["realigned", "rbx"])
def test_a_frame_that_realigns_the_stack(one_mpi, out, mode):
    one_mpi.watch(out, 1, one_mpi.compile("mpi_stacks.c"), mode)
    assert operations(out, skip_frames="^(put|make_puts|realigned.*)$") == {site("mpi_stacks.c", mode): PUTS}


def test_code_without_unwind_tables_keeps_its_sites(one_mpi, out):
    flags = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
    one_mpi.watch(out, 1, one_mpi.compile("mpi_stacks.c", *flags, name="mpi_stacks_no_tables"), "dummies")
    assert operations(out) == {PUT: 5 * PUTS}


def test_stacks_can_be_turned_off(one_mpi, out):
    one_mpi.watch(out, 1, one_mpi.compile("mpi_stacks.c"), "thread", env={"PCNTR_STACKS": "0"})
    assert '"frames"' not in (out / "pe-000000.sites.json").read_text()
    assert operations(out, skip_frames="^put$") == {PUT: PUTS}


def test_a_closed_plugin_keeps_its_calls(one_mpi, out, tmp_path):
    for name in ("first", "other"):
        flags = ["-g", "-O1", "-shared", "-fPIC", f"-DSTEP={name}_step", "-o", tmp_path / f"{name}.so"]
        succeed([one_mpi.compiler, shutil.copy(PROGRAMS / "plugin.c", tmp_path / f"{name}.c"), *flags])
    steps = ["./first.so", "first_step", 100, "./other.so", "other_step", 7, "./first.so", "first_step", 20]
    one_mpi.watch(out, 1, one_mpi.compile("plugin_host.c"), tmp_path, *steps)
    assert operations(out, "function") == {"first_step": 120, "other_step": 7, "put_in_host": 127}
    assert operations(out, "function", skip_frames="put_in_host") == {"first_step": 240, "other_step": 14}
