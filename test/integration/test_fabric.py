"""The fabric layer under unmodified MPI programs, on Open MPI's completion queues and MPICH's event counter."""

import json
import re

import pytest

from fabric_jobs import (
    MPICH,
    OPEN_MPI,
    WINDOWS_APART,
    all_complete,
    assert_totals,
    fabric_samples,
    has_target,
    provenance,
    tapped,
)
from harness import EVER_LONGER_MS, Runtime, succeed

N = 25  # on a busy machine, Open MPI can take a time slice for each operation


def known_traffic(target):
    """The totals of `fabric_mpi known N`. Neither library adds an operation of its own to it."""
    return [
        all_complete(3 * N, N, 8208 * N, 64 * N, target=3 * N if target else None),
        all_complete(2 * N, N, 8200 * N, 64 * N, target=4 * N if target else None),
    ]


def run_known(runtime, out, **options):
    return tapped(runtime, out, runtime.compile("fabric_mpi.c", "-pthread"), "known", N, **options)


def summary(runtime, out, *options):
    return succeed([runtime.prefix / "bin" / "pcntr", "summary", out, *options])


@pytest.mark.long_variants
@pytest.mark.parametrize("name", OPEN_MPI + MPICH)
def test_known_traffic_comes_back_exactly(name, out):
    runtime = Runtime(name)
    job = run_known(runtime, out)
    assert_totals(job, known_traffic(has_target(runtime)))
    assert job.warnings == []
    assert set(fabric_samples(job)["context"]) == {"ep:1"} | ({"pe"} if has_target(runtime) else set())

    if has_target(runtime):
        # With two PEs, PE 0 falls in quarter 0 and PE 1 in quarter 2.
        assert job.run.schedule("fabric").progression[["q0", "q2"]].iloc[-1].tolist() == [1, 1]

    fabric = job.run.metadata(0)["fabric"]
    provider = name.rpartition("-")[2]
    assert [domain["provider"] for domain in fabric["domains"]] == ["tcp;ofi_rxm" if provider == "rxm" else provider]
    assert fabric["progress_changed"] is False
    # MPICH opens sockets with manual progress, and its counters cannot be hooked.
    assert provenance(job, "completed_write")["fidelity"] == ("as last seen" if name == MPICH[-1] else "exact")
    if not has_target(runtime):
        assert provenance(job, "target") == {
            "source": None,
            "fidelity": "unknown",
            "reason": "this provider leaves a remote-event counter at 0",
        }


@pytest.mark.long_variants
@pytest.mark.parametrize("name", [*OPEN_MPI, "mpich-ofi-tcp", "mpich-ofi-sockets"])
def test_passive_goes_by_what_the_runtime_sees(name, out):
    job = run_known(Runtime(name), out, mode="passive")
    assert_totals(job, known_traffic(target=False))
    completed = provenance(job, "completed_read")
    assert completed["fidelity"] == "as last seen"
    assert ("completion queues" if name in OPEN_MPI else "one event counter") in completed["source"]
    assert not job.run.metadata(0)["fabric"]["domains"][0]["made_thread_safe"]


@pytest.mark.long_variants
@pytest.mark.parametrize("name", ["openmpi-ofi-shm", *MPICH])
def test_direct_marks_the_run(name, out):
    runtime = Runtime(name)
    job = run_known(runtime, out, mode="direct")
    assert_totals(job, known_traffic(has_target(runtime)))
    assert provenance(job, "completed_write") == {"source": "event counters, read at each sample", "fidelity": "exact"}
    assert job.run.metadata(1)["fabric"]["progress_changed"] is True
    assert len(job.warnings) == 1 and "PCNTR_FABRIC=direct" in job.warnings[0]


def test_off_has_no_fabric_layer(out):
    job = run_known(Runtime("openmpi-ofi-shm"), out, mode="off")
    assert job.run.layers == ["call"]
    assert provenance(job, "issued_write")["reason"] == "PCNTR_FABRIC is off"


@pytest.mark.parametrize("setting", [WINDOWS_APART, {"MPIR_CVAR_CH4_OFI_ENABLE_SHARED_CONTEXTS": "1"}], ids=str)
def test_a_window_with_its_own_endpoint_gets_its_traffic(setting, out):
    job = run_known(Runtime("mpich-ofi-sockets"), out, env=setting)
    assert_totals(job, known_traffic(target=False), context="win:1")
    assert_totals(job, [all_complete(0, 0, 0, 0)] * 2, context="ep:1")


@pytest.mark.parametrize(("name", "env"), [("openmpi-ofi-shm", {}), ("mpich-ofi-sockets", WINDOWS_APART)])
def test_a_linked_program_reads_the_tap(name, env, out):
    runtime = Runtime(name)
    program = runtime.compile("fabric_getters.c", "-Wl,--as-needed", linked=True)
    job = runtime.launch(out, 2, program, int(not env), env=env)
    assert_totals(job, [all_complete(25, 1, 200, 8, target=26)] * 2)


def test_the_summary_says_where_counts_come_from(out):
    runtime = Runtime("openmpi-ofi-shm")
    runtime.watch(out, 2, runtime.compile("fabric_mpi.c", "-pthread"), "known", 1, env={"PCNTR_FABRIC": "direct"})
    fabric = summary(runtime, out, "--verbose").partition("Fabric layer")[2]
    assert "Warning: PCNTR_FABRIC=direct changed how the runtime makes progress" in summary(runtime, out)
    assert "shm, on libfabric" in fabric
    assert "target, errors: exact, from event counters, read at each sample" in fabric
    layer = json.loads(summary(runtime, out, "--json"))["layers"]["fabric"]
    assert (layer["providers"], layer["progress_changed"]) == (["shm"], True)


@pytest.mark.long_variants
@pytest.mark.parametrize("name", ["openmpi-ofi-shm", *MPICH])
def test_watching_does_not_hide_a_wait(name, out):
    """The target computes for 300 ms more. A busy machine can delay the origin's start, so the best of three counts."""
    runtime = Runtime(name)
    program = runtime.compile("fabric_mpi.c", "-pthread")
    assert any(float(tapped(runtime, out / str(run), program, "wait", 300).stdout) > 0.27 for run in range(3))


def test_direct_does_hide_it(out):
    """This shows that the test above can fail."""
    runtime = Runtime("mpich-ofi-shm")
    program = runtime.compile("fabric_mpi.c", "-pthread")
    jobs = ((ms, tapped(runtime, out / str(ms), program, "wait", ms, mode="direct")) for ms in EVER_LONGER_MS)
    assert any(1000 * float(job.stdout) < ms / 2 for ms, job in jobs)


def test_the_tap_needs_neither_library_and_exports_only_the_ways_in():
    library = Runtime("openmpi").prefix / "lib" / "libpcntr-fabric.so"
    assert not re.search("libfabric|libuc[pt]", succeed(["objdump", "-p", library]))
    exported = succeed(["nm", "-D", "--defined-only", "--format=just-symbols", library]).split()
    others = {name for name in exported if not name.startswith("ucp_")}
    assert others - {"pcntr_fabric_substitute", "pcntr_fabric_tap"} == {
        "dlvsym",
        "fi_fabric",
        "fi_fabric2",
        "uct_iface_set_am_handler",
    }
