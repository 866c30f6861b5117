"""The shortest way from an unmodified program to totals."""


def assert_ring(job, puts, pes):
    assert job.stdout == "ring done\n"
    assert job.warnings == []
    assert job.run.complete
    expected = {
        "issued_write": puts,
        "completed_write": puts,
        "delivered_write": puts,
        "issued_read": 1,
        "completed_read": 1,
        "target": puts + 1,
        "bytes_written": 8 * puts,
        "bytes_read": 8,
        "peak_pending_write": puts,
        "peak_pending_read": 1,
    }
    assert [{key: row[key] for key in expected} for row in job.totals()] == [expected] * pes


def test_mpi(mpi, out):
    assert_ring(mpi.watch(out, 3, mpi.compile("mpi_ring.c"), 5000), 5000, 3)


def test_shmem(shmem, out):
    assert_ring(shmem.watch(out, 3, shmem.compile("shmem_ring.c"), 5000), 5000, 3)
