"""What a site knows beyond its counts: sizes of collectives and messages, blocks, and what lies between two
synchronizations."""

import pandas as pd
import pytest

from example_programs import has_feature


def by_call(run, **where):
    return run.sites(**where).drop_duplicates("call").set_index("call")


@pytest.fixture(scope="module")
def run(mpi, tmp_path_factory):
    job = mpi.watch(tmp_path_factory.mktemp("sizes") / "run", 3, mpi.compile("mpi_sizes.c", linked=True))
    assert job.warnings == []
    return job.run


def test_collectives_have_their_bytes(mpi, run):
    sites = by_call(run, phase="collectives")
    expected = {
        "MPI_Bcast": 3 * 20,
        "MPI_Reduce": 3 * 48,
        "MPI_Allreduce": 0,
        "MPI_Gather": 3 * 12,
        "MPI_Scatterv": 7 * 4,
        "MPI_Allgatherv": 7 * 8,
        "MPI_Alltoallv": 3 * 7 * 4,
        "MPI_Alltoallw": 3 * (1 + 2 * 4 + 4 * 8),
        "MPI_Reduce_scatter": 3 * 7 * 8,
        "MPI_Ialltoall": 3 * 30 * 8,
        "MPI_Ineighbor_alltoall": 4 * 20,
    } | ({"MPI_Start": 3 * 2 * 56} if has_feature(mpi, "MPI_VERSION >= 4") else {})
    assert sites["bytes"][list(expected)].to_dict() == expected
    assert sites["sizes"]["MPI_Scatterv"] == {4: 1, 8: 1, 16: 1}
    assert sites["bytes"]["MPI_Cart_create"] is pd.NA
    assert sites["operations"].sum() == 0
    assert run.totals("call", phase="collectives")["bytes_written"].sum() == 0


def test_a_receive_has_what_arrived_and_a_send_to_nobody_has_no_size(run):
    sites = by_call(run, phase="messages")
    for call in ("MPI_Send", "MPI_Irecv"):
        assert sites.loc[call, ["bytes", "mean_size", "sizes"]].tolist() == [3 * 808, 404, {8: 3, 512: 3}]
    assert sites["bytes"]["MPI_Ssend"] is pd.NA


def test_the_blocks_of_datatypes(run):
    # The two vectors touch, which is not looked for.
    expected = {"vector": (128, 8), "indexed": (2, 24), "subarray": (5, 96), "resized": (9, 8), "struct": (4, 16)}
    for phase, blocks in expected.items():
        assert tuple(by_call(run, phase=phase).loc["MPI_Put", ["blocks", "block_bytes"]]) == blocks, phase
    assert by_call(run, phase="dense")["blocks"]["MPI_Put"] is pd.NA
    assert by_call(run, phase="datatypes").loc["MPI_Bcast", ["blocks", "block_bytes"]].tolist() == [6, 16]


BATCH = ["operations_per_sync", "peer_operations_per_sync", "completed_by"]
MOVED = ["moved_operations", "moved_bytes"]


def test_what_lies_between_synchronizations_in_mpi(run):
    sites = by_call(run, phase="epochs")
    assert sites.loc["MPI_Put", BATCH].tolist() == [1, 1, {sites["site"]["MPI_Win_unlock"]: 1}]
    assert sites.loc["MPI_Get", BATCH].tolist() == [50, 25, {sites["site"]["MPI_Win_flush_all"]: 1}]
    for call, moved in {"MPI_Win_lock": [1, 8], "MPI_Win_unlock": [1, 8], "MPI_Win_flush_all": [50, 400]}.items():
        assert sites.loc[call, MOVED].tolist() == moved
    assert sites["moved_bytes"]["MPI_Win_unlock_all"] is pd.NA


def test_openshmem(shmem, out):
    sites = by_call(shmem.watch(out, 2, shmem.compile("shmem_sizes.c", "-Wno-deprecated-declarations")).run)
    sizes = {"shmem_broadcast32": 20, "shmem_long_sum_to_all": 24, "shmem_alltoall64": 160}
    assert sites["mean_size"][list(sizes)].to_dict() == sizes
    assert sites.loc["shmem_long_iput", ["blocks", "block_bytes"]].tolist() == [100, 8]
    assert sites["blocks"]["shmem_long_iget"] is pd.NA
    quiet = {sites["site"]["shmem_quiet"]: 1}
    assert sites.loc["shmem_long_p", BATCH].tolist() == [200, 200, quiet]
    assert sites.loc["shmem_int_p", BATCH].tolist() == [1, 1, quiet]
    assert sites.loc["shmem_long_g", BATCH].tolist() == [5000, 5000, None]
    assert sites.loc["shmem_quiet", MOVED].tolist() == [201, 1604]
    assert sites.loc["shmem_barrier_all", MOVED].tolist() == [0, 0]


def test_the_bytes_of_files(mpi, out, tmp_path):
    run = mpi.watch(out, 2, mpi.compile("mpi_file_sizes.c"), tmp_path / "data").run
    moving = run.sites().query("call.str.contains('read|write') and not call.str.endswith('_end')")
    assert moving[["calls", "bytes", "mean_size"]].values.tolist() == [[2, 48, 24]] * 13
    assert run.sites()["bytes"].sum() == 13 * 48
