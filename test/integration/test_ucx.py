"""The UCX tap under real runtimes, on Debian's UCX. test/matrix has every runtime, transport and version."""

import json

import pytest

import ucx_jobs
from fabric_jobs import provenance
from harness import Runtime, succeed


@pytest.mark.parametrize("name", ["openmpi-ucx-sm", "mpich-ucx-tcp"])
def test_known_traffic_is_exact(name, out):
    ucx_jobs.check_known_mpi_traffic(Runtime(name), out)


@pytest.mark.parametrize("count", [10, 2000])
def test_each_context_has_its_own_counts(out, count):
    ucx_jobs.check_contexts(Runtime("openmpi-ucx-sm-shmem"), out, count)


def test_long_gets_are_seen_pending_and_draining(out):
    assert any(ucx_jobs.check_gets_drain(Runtime("mpich-ucx-tcp"), out / str(run)) for run in range(3))


def test_static_memory_is_emulated_and_the_heap_is_not(out):
    ucx_jobs.check_static_memory_is_emulated(Runtime("openmpi-ucx-sm-shmem"), out)


def test_tcp_within_a_host_is_shown_and_is_a_finding(out):
    jobs = {over: ucx_jobs.check_sends(Runtime(f"openmpi-ucx-{over}"), out / over) for over in ("sm", "tcp")}
    for over, job in jobs.items():
        ucx_jobs.check_transports(job, over)
        assert ucx_jobs.finding_ids(job) == ({"slow-transport"} if over == "tcp" else set())
    pcntr = Runtime("openmpi").prefix / "bin" / "pcntr"
    summary = json.loads(succeed([pcntr, "summary", "--json", out / "tcp"]))
    assert summary["transports"] == [
        {"transport": "tcp", "device": "lo", "within_host": True, "pairs": 1, "library": "UCX"}
    ]
    assert summary["network"]["components"] == ["osc/ucx", "pml/ucx"]


def test_where_no_tap_sees_the_runtime_the_reason_names_it(out):
    job = ucx_jobs.run(Runtime("openmpi"), out, "known", 1)
    assert "fabric" not in job.run.layers and job.run.transports().empty
    assert provenance(job, "issued_write")["reason"].startswith("Open MPI v4.1.4 opened neither libfabric nor UCX")
    assert job.run.metadata(0)["components"][0] == "pml/ob1"


@pytest.mark.parametrize("name", ["mpich-ofi-tcp", "mpich-ofi-shm"])
def test_libfabric_has_sends_and_transports_too(name, out):
    job = ucx_jobs.check_sends(Runtime(name), out)
    (row,) = job.run.transports().itertuples()
    assert (row.transport, row.within_host, row.pairs) == (name.rpartition("-")[2], True, 1)
    assert ucx_jobs.finding_ids(job) == ({"slow-transport"} if row.transport == "tcp" else set())
