"""A planted wait of each kind comes back at its call with the right cause, from snapshots and from --waits."""

import pytest

from example_programs import has_feature
from harness import CUSTOM, Runtime

pytestmark = pytest.mark.long_variants

DELAY = 0.3
WAITER, CULPRIT = 0, 2
# On a busy machine, a test that yields its core takes far longer than the work between two.
QUICK_TESTS = {"OMPI_MCA_mpi_yield_when_idle": "0"}

# The calls that a library may wait in, and the reason.
MPI_SCENES = {
    "first_collective": ("MPI_Allreduce", "late"),
    "broadcast": ("MPI_Bcast", "late"),
    "neighbours": ("MPI_Neighbor_allgather", "late"),
    "nonblocking": ("MPI_Wait", "late"),
    "window_made": ("MPI_Win_create", "late"),
    "fence": ("MPI_Win_fence", "late"),
    "post": ("MPI_Win_start MPI_Win_complete", "late"),
    "busy_fence": ("MPI_Win_fence", "late"),
    "busy_post": ("MPI_Win_start MPI_Win_complete", "late"),
    "complete": ("MPI_Win_wait", "late"),
    "exclusive_holder": ("MPI_Win_lock MPI_Win_unlock", "lock"),
    "shared_holder": ("MPI_Win_lock MPI_Win_unlock", "lock"),
    "receive": ("MPI_Recv", "late"),
    "errors_return": ("MPI_Recv", "late"),
    "probe": ("MPI_Probe", "late"),
    "wait_all": ("MPI_Waitall", "late"),
    "busy_wait": ("MPI_Wait", "late"),
    "busy_test": ("MPI_Test", "late"),
    "work_after_tests": ("MPI_Test", "late"),
    "busy_probe": ("MPI_Iprobe", "late"),
    "large_send": ("MPI_Send", "late"),
}
SHMEM_SCENES = {
    "barrier": ("shmem_barrier_all", "late"),
    "active_set": ("shmem_barrier", "late"),
    "broadcast": ("shmem_broadcast64", "late"),
    "lock": ("shmem_set_lock", "lock"),
}


def play(runtime, out, scenes, **how):
    program = runtime.compile(f"{runtime.api}_needs.c", "-Wno-deprecated-declarations", linked=True)
    job = runtime.watch(out, 3, program, round(DELAY * 1000), *scenes, **how)
    assert job.warnings == []
    return job.run


def check(waits, calls, reason, scene):
    own = waits[(waits["pe"] == WAITER) & waits["call"].isin(calls.split())]
    right = own[(own["cause_pe"] == CULPRIT) & (own["reason"] == reason)]
    assert right["seconds"].sum() > max(DELAY / 3, own["seconds"].sum() * 0.7), f"{scene}\n{waits.to_string()}"
    assert right["site"].str.contains("_needs.c:").all()


def check_scenes(run, scenes):
    for scene, (calls, reason) in scenes.items():
        check(run.account(phase=scene).waits, calls, reason, scene)


@pytest.mark.long
def test_each_kind_of_wait_in_mpi(mpi, out):
    scenes = MPI_SCENES | ({"persistent": ("MPI_Wait", "late")} if has_feature(mpi, "MPI_VERSION >= 4") else {})
    run = play(mpi, out, scenes)
    check_scenes(run, scenes)
    check(run.account().waits, "MPI_Comm_split", "late", "the world's first collective")


@pytest.mark.skipif(CUSTOM, reason="needs Open MPI's pt2pt component")
def test_a_flush_waits_for_its_own_target(out):
    scenes = {"progress": ("MPI_Win_flush", "progress"), "exclusive_holder": MPI_SCENES["exclusive_holder"]}
    check_scenes(play(Runtime("openmpi-pt2pt"), out, scenes), scenes)


def test_each_kind_of_wait_in_openshmem(shmem, out):
    run = play(shmem, out, SHMEM_SCENES)
    check_scenes(run, SHMEM_SCENES)
    check(run.account().waits, "shmem_calloc", "late", "the world's first collective")


def check_patterns(run, scenes):
    for scene, expected in scenes.items():
        waits = run.waits(phase=scene, pe=WAITER).by_site
        long = waits.loc[waits["seconds"] > DELAY / 2, ["pattern", "cause_pe", "cause_call"]]
        assert set(long.itertuples(index=False)) == ({(expected[0], CULPRIT, expected[1])} if expected else set()), (
            scene
        )
    assert run.waits().unmatched == 0


def test_recorded_waits_of_collectives_and_messages(mpi, out):
    scenes = {
        "first_collective": ("wait_at_collective", "MPI_Allreduce"),
        "broadcast": ("wait_at_collective", "MPI_Bcast"),
        "large_send": ("late_receiver", "MPI_Recv"),
        "work_between_tests": None,
    }
    if mpi.name == "openmpi":
        scenes["idle_sender"] = ("wait_for_progress", "MPI_Wait")
    no_copies = {"OMPI_MCA_btl_vader_single_copy_mechanism": "none"}
    check_patterns(play(mpi, out, scenes, options=["--waits"], env=no_copies | QUICK_TESTS), scenes)


def test_work_between_tests_is_no_waiting(mpi, out):
    waits = play(mpi, out, ["work_between_tests"], env=QUICK_TESTS).account(phase="work_between_tests").waits
    assert waits.loc[waits["call"] == "MPI_Test", "seconds"].sum() < DELAY / 3, waits.to_string()


def test_recorded_waits_of_openshmem_collectives(shmem, out):
    scenes = {"broadcast": ("wait_at_collective", "shmem_broadcast64")}
    check_patterns(play(shmem, out, scenes, options=["--waits"]), scenes)
