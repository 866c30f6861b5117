"""The UCX tap on each runtime that uses UCX, over shared memory and tcp."""

import pytest

import ucx_jobs


def over(runtime):
    return "tcp" if "-tcp" in runtime.name else "sm"


def test_known_mpi_traffic_is_exact(ucx_mpi, out):
    ucx_jobs.check_known_mpi_traffic(ucx_mpi, out)


def test_sends_and_transports(ucx_mpi, out):
    job = ucx_jobs.check_sends(ucx_mpi, out)
    ucx_jobs.check_transports(job, over(ucx_mpi))
    assert ucx_jobs.finding_ids(job) == ({"slow-transport"} if over(ucx_mpi) == "tcp" else set())


def test_each_context_has_its_own_counts(ucx_shmem, out):
    ucx_jobs.check_contexts(ucx_shmem, out)


def test_openshmem_findings(ucx_shmem, out):
    if ucx_shmem.name == "openmpi-ucx-sm-shmem":
        ucx_jobs.check_static_memory_is_emulated(ucx_shmem, out)
        return
    job = ucx_jobs.run(ucx_shmem, out, "static", 256)
    ucx_jobs.check_transports(job, over(ucx_shmem))
    if over(ucx_shmem) == "tcp":
        assert ucx_jobs.finding_ids(job) == {"slow-transport"}
    else:
        # This newer UCX reaches static memory without its target's help.
        assert ucx_jobs.finding_ids(job) == set()
        assert [row["target"] for row in job.totals("fabric")] == [None, None]


def test_long_gets_are_seen_pending_and_draining(ucx_tcp, out):
    assert any(ucx_jobs.check_gets_drain(ucx_tcp, out / str(run)) for run in range(3))


def test_watching_does_not_hide_a_wait(ucx_tcp, out):
    """The target computes for 300 ms more. A busy machine can delay the origin's start, so the best of three counts."""
    assert any(float(ucx_jobs.run(ucx_tcp, out / str(run), "wait", 300).stdout) > 0.27 for run in range(3))


@pytest.mark.parametrize("transports", ["sm", "tcp"])
def test_every_form_counts_once(beside_ucx, out, transports):
    ucx_jobs.check_forms(ucx_jobs.drive_ucx(beside_ucx, out, "forms", transports))
