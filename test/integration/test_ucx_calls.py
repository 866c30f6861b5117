"""Every form of UCX's calls, threads, failures, and versions that are not on the safe list."""

import pytest

from fabric_jobs import left_out, provenance
from harness import PROGRAMS, Runtime, succeed
from ucx_jobs import assert_all_ended, check_forms, drive_ucx


@pytest.fixture(scope="module")
def openmpi():
    return Runtime("openmpi")


@pytest.mark.parametrize("transports", ["sm", "tcp"])
def test_every_form_counts_once(openmpi, out, transports):
    check_forms(drive_ucx(openmpi, out, "forms", transports))


def test_threads_share_a_worker(openmpi, out):
    (row,) = drive_ucx(openmpi, out, "threads", "tcp").totals("fabric")
    names = ("issued_write", "completed_write", "delivered_write", "issued_read", "completed_read")
    assert [row[name] for name in names] == [2000] * 5 and row["target"] == 4000


@pytest.mark.parametrize("mode", ["streams", "shared-streams"])
def test_long_runs_on_two_endpoints_count_once(openmpi, out, mode):
    (row,) = drive_ucx(openmpi, out, mode, "sm").totals("fabric")
    stream, large = 4000, 1 << 18
    assert (row["issued_write"], row["bytes_written"]) == (8 * stream, 8 * 8 * stream + 7 * 4 * (large - 8))
    assert (row["issued_read"], row["bytes_read"]) == (stream + 1, 4 * (stream + 1))
    assert row["delivered_write"] == 4 * stream + stream // 2
    assert_all_ended([row])


def test_failed_gets_are_errors(openmpi, out):
    job = drive_ucx(openmpi, out, "failure", "tcp")
    (row,) = job.totals("fabric")
    assert (row["issued_read"], row["completed_read"], row["errors"]) == (11, 11, 10)
    assert len(job.warnings) == 1 and "UCX completed some reads or writes with an error" in job.warnings[0]


def as_version(tmp_path, major, minor):
    library = tmp_path / "version.so"
    succeed(
        ["gcc", "-shared", "-fPIC", f"-DMAJOR={major}", f"-DMINOR={minor}", PROGRAMS / "ucx_future.c", "-o", library]
    )
    return {"LD_PRELOAD": str(library)}


def test_a_version_off_the_list_is_only_watched(openmpi, out, tmp_path):
    job = drive_ucx(openmpi, out, "forms", "tcp", as_version(tmp_path, 1, 99))
    (row,) = job.totals("fabric")
    assert (row["issued_write"], row["issued_read"]) == (97, 140)
    assert [row[name] for name in ("completed_write", "completed_read", "delivered_write", "target")] == [None] * 4
    assert left_out(job) == {(action, "UCX 1.99") for action in ("add-callbacks", "count-emulation", "query-lanes")}
    assert "not known to be safe" in provenance(job, "completed_read")["reason"] and job.warnings == []


def test_another_major_version_gets_one_warning(openmpi, out, tmp_path):
    job = drive_ucx(openmpi, out, "forms", "tcp", as_version(tmp_path, 2, 0))
    assert "fabric" not in job.run.layers
    assert len(job.warnings) == 1 and "UCX is not one of 1.x" in job.warnings[0]


def test_a_weak_reference_without_ucx_gets_an_error(openmpi):
    program = openmpi.compile("ucx_weak.c", compiler="gcc")
    assert succeed([openmpi.prefix / "bin" / "pcntr-exec", program]) == "-22 -22\n"
