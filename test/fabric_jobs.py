"""What the tests of the libfabric tap share."""

import subprocess

import pytest

from harness import CUSTOM, Runtime

OPEN_MPI = ["openmpi-ofi-shm", "openmpi-ofi-sockets"]
MPICH = ["mpich-ofi-tcp", "mpich-ofi-rxm", "mpich-ofi-shm", "mpich-ofi-sockets"]

# Over sockets, MPICH can give each window a transmit context of its own.
WINDOWS_APART = {"MPIR_CVAR_CH4_OFI_MAX_RMA_SEP_CTX": "4"}


def has_target(runtime):
    return runtime.name.endswith(("-shm", "-sockets", "-shmem"))


def sandia():
    if not CUSTOM:
        pytest.skip("Sandia OpenSHMEM is absent; OSHCC= names one")
    runtime = Runtime("custom-shmem")
    header = subprocess.run(
        [runtime.compiler, "-E", "-dM", "-x", "c", "-"], input="#include <shmem.h>", capture_output=True, text=True
    )
    if "Sandia OpenSHMEM" not in header.stdout:
        pytest.skip("OSHCC is not Sandia OpenSHMEM's")
    return runtime


def tapped(runtime, out, *program, mode="auto", env=None, check=True):
    """A job of two PEs under pcntr-exec, sampled as finely as users do."""
    env = {"PCNTR_FABRIC": mode, "PCNTR_INTERVAL": "100us", **(env or {})}
    return runtime.launch(out, 2, runtime.prefix / "bin" / "pcntr-exec", *program, env=env, check=check)


def all_complete(writes, reads, written, read, **more):
    return {
        "issued_write": writes,
        "completed_write": writes,
        "issued_read": reads,
        "completed_read": reads,
        "bytes_written": written,
        "bytes_read": read,
        "delivered_write": None,
        "errors": 0,
        **more,
    }


def assert_totals(job, expected, **where):
    rows = job.totals("fabric", **where)
    found = [{key: row[key] for key in of} for row, of in zip(rows, expected, strict=True)]
    assert found == expected, f"found {found}\nexpected {expected}"


def provenance(job, counter):
    return job.run.metadata(0)["counters"]["fabric"][counter]


def left_out(job):
    """What the tap left out, as pairs of action and provider."""
    omissions = job.run.metadata(0)["left_out"]
    return {(of["action"], of["subject"]) for of in omissions if of["action"] != "tool-interface"}


def fabric_samples(job):
    samples = job.run.samples
    return samples[samples["layer"] == "fabric"]
