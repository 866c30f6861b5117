"""The account finds the planted delay of generated programs. bench/random_waits.py runs many more of them."""

import pytest

from generated_waits import DELAY, KINDS, Program, generate, judge, kinds_on, play
from harness import CUSTOM, SHMEM_RUNTIMES, Runtime

pytestmark = pytest.mark.long_variants


def check(runtime, program, directory):
    """On a busy machine the other PEs are late too, so the planted delay need only be most of the waiting."""
    verdict = judge(program, play(runtime, program, directory))
    assert verdict.right > max(DELAY / 3, verdict.wrong_pe + verdict.wrong_reason), (program, verdict)


def check_kind(runtime, kind, directory, most_pes=6):
    if kind not in kinds_on(runtime):
        pytest.skip(f"{runtime.name} serves a transfer while its target sleeps")
    check(runtime, generate(runtime.api, 1, kind, most_pes), directory)


@pytest.mark.parametrize("kind", KINDS["mpi"])
def test_each_kind_in_mpi(kind, out):
    name = "custom-mpi" if CUSTOM else "openmpi-pt2pt" if kind == "flush" else "openmpi-sm"
    check_kind(Runtime(name), kind, out)


@pytest.mark.parametrize("kind", ["wait_all", "file_written", "persistent_allreduce", "send_to_any"])
def test_some_kinds_in_a_library_that_never_yields(one_mpi, kind, out):
    check_kind(one_mpi, kind, out, most_pes=2)


@pytest.mark.parametrize("kind", KINDS["shmem"])
def test_each_kind_in_openshmem(kind, out):
    check_kind(Runtime(SHMEM_RUNTIMES[0]), kind, out)


def test_a_flush_of_many_peers_waits_for_the_one_that_sleeps(out):
    check(Runtime("openmpi-pt2pt"), Program("mpi", 18, ["3", "flush,0,2,11,0,1500"], "flush", 2, 11), out)
