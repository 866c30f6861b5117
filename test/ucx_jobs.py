"""What the tests of the UCX tap share. The integration tests use Debian's UCX, and the matrix the others too."""

import shutil
from pathlib import Path

from fabric_jobs import fabric_samples, provenance, tapped

COUNTS = ("issued_write", "issued_read", "bytes_written", "bytes_read")
# These do so about one time in twenty, without pcntr too.
HANG_IN_FINALIZE = ("openmpi-ucx-tcp-shmem", "mpich-ucx-tcp")


def run(runtime, out, *arguments, source=None):
    program = runtime.compile(source or ("ucx_shmem.c" if runtime.api == "shmem" else "fabric_mpi.c"), "-pthread")
    may_hang = runtime.name in HANG_IN_FINALIZE
    for _ in range(4):
        job = tapped(runtime, out, program, *arguments, env={"LAUNCH_TIMEOUT": "20"} if may_hang else {}, check=False)
        if not (may_hang and job.returncode in (124, 137)):
            break
        assert any("finalize" in job.run.metadata(pe) for pe in range(2)), "it hung before finalize"
        shutil.rmtree(out, ignore_errors=True)
    assert job.returncode == 0, job.stderr
    assert job.warnings == [] and job.run.complete
    return job


def assert_all_ended(rows):
    for row in rows:
        assert (row["completed_write"], row["completed_read"]) == (row["issued_write"], row["issued_read"])
        assert row["errors"] == 0


def check_known_mpi_traffic(runtime, out):
    """MPI_Win_lock_all with MPI_MODE_NOCHECK adds no operation of the runtime's own."""
    rows = run(runtime, out, "known", 10).totals("fabric")
    assert [[row[name] for name in COUNTS] for row in rows] == [[30, 10, 82080, 640], [20, 10, 82000, 640]]
    assert [row["delivered_write"] for row in rows] == [30, 20]
    assert_all_ended(rows)


def check_contexts(runtime, out, count=10):
    """Open MPI can give each new context the worker of the one before."""
    job = run(runtime, out, "contexts", count)
    for k in (1, 2, 3):
        rows, n = job.totals("fabric", context=f"ctx:{k}"), count * k
        assert [[row[name] for name in COUNTS] for row in rows] == [[n, n, 8 * n, 16 * n]] * 2
        assert [row["delivered_write"] for row in rows] == [n] * 2
        assert_all_ended(rows)
    assert set(fabric_samples(job)["context"]) <= {"default", "ctx:1", "ctx:2", "ctx:3", "pe"}


def check_gets_drain(runtime, out):
    """Over tcp, every UCX emulates a get. One more comes first, to connect."""
    job = run(runtime, out, "drain", 32)
    assert job.totals("fabric")[1]["target"] == 33
    samples = fabric_samples(job).query("pe == 0 and context != 'pe'")
    pending = (samples["issued_read"] - samples["completed_read"]).tolist()
    assert max(pending) == 32 and pending[-1] == 0
    # A busy machine can keep the collector from the CPU for the whole of the drain.
    return any(0 < count < 32 for count in pending[pending.index(32) :])


def check_transports(job, over):
    rows = job.run.transports()
    assert len(rows) and rows["within_host"].all() and (rows["pairs"] == 1).all()
    lanes = set(zip(rows["transport"], rows["device"], strict=True))
    if over == "tcp":
        assert lanes == {("tcp", "lo")}
    else:
        assert {transport for transport, _ in lanes} <= {"posix", "sysv", "cma", "knem", "xpmem"}


def finding_ids(job):
    return {finding.id for finding in job.run.findings()} & {"slow-transport", "emulated-rma"}


def check_static_memory_is_emulated(runtime, out):
    static, heap = (run(runtime, out / memory, memory, 512) for memory in ("static", "heap"))
    assert (finding_ids(static), finding_ids(heap)) == ({"emulated-rma"}, set())
    # The rest are the barriers' own operations.
    for with_static, with_heap in zip(static.totals("fabric"), heap.totals("fabric"), strict=True):
        assert with_static["target"] - (with_heap["target"] or 0) >= 512
    assert provenance(static, "target")["fidelity"] == "lower bound"
    check_transports(heap, "sm")


def check_sends(runtime, out):
    """A runtime may cut a long message into several, and adds some of its own."""
    job = run(runtime, out, "sends", 8)
    for row in job.run.sends().itertuples():
        assert row.completed_send == row.issued_send >= 16
        assert row.bytes_sent >= 8 * 8
    assert len(job.run.sends()) == 2
    return job


def drive_ucx(runtime, out, mode, transports, env=None):
    """Runs ucx_forms.c, on the UCX that is installed beside the runtime's compiler if there is one."""
    lib = Path(runtime.compiler).parent.parent / "lib"
    flags = [f"-isystem{lib.parent}/include", f"-L{lib}", f"-Wl,-rpath,{lib}"] if (lib / "libucp.so").exists() else []
    program = runtime.compile("ucx_forms.c", "-pthread", *flags, "-lucp")
    env = {"UCX_TLS": f"{transports},self" if transports == "sm" else transports, **(env or {})}
    return runtime.launch(out, 1, runtime.prefix / "bin" / "pcntr-exec", program, mode, env=env)


def check_forms(job):
    large, data = 1 << 18, 5 * (8 + (1 << 18))
    (row,) = job.totals("fabric")
    assert [row[name] for name in COUNTS] == [97, 140, 5 * data + 10 * 28 + 7 * 8, 6 * data + 10 * 52]
    assert row["delivered_write"] == 96 and job.warnings == []
    assert_all_ended([row])
    (sends,) = job.run.sends().itertuples()
    assert (sends.issued_send, sends.completed_send, sends.bytes_sent) == (100, 100, 10 * (2 * large + 64))
