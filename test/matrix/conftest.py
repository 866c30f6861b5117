"""Runs each test on every runtime that it suits. scripts/runtimes picks those of one build with `--build`."""

from collections import Counter

import pytest

from harness import Runtime, build_of

# Each library over shared memory.
MPI = ["openmpi", "mpich", "mpich5", "mpich5-abi", "openmpi5", "mpich43", "mvapich", "intelmpi"]
MPI += ["aarch64-openmpi", "aarch64-mpich"]
SHMEM = ["openmpi-shmem", "openmpi5-shmem", "aarch64-openmpi-shmem"]
# Each library over a libfabric provider that carries the random programs.
OVER_LIBFABRIC = ["openmpi-ofi-shm", "openmpi5-ofi-shm", "mpich5-ofi-tcp", "mpich43-ofi-tcp", "mvapich-ofi-tcp"]
OVER_LIBFABRIC += ["intelmpi-ofi-tcp"]
# For plain puts and gets alone: the random programs are slow on these, or fail there without pcntr.
FOR_PLAIN_TRAFFIC = ["mpich5-ofi-shm", "mpich5-abi-ofi-tcp", "mpich43-ofi-shm", "aarch64-openmpi-ofi-shm"]
FOR_PLAIN_TRAFFIC += ["intelmpi-ofi-shm"]
UCX_MPI = [f"{name}-ucx-{over}" for name in ("openmpi", "mpich", "openmpi5", "mpich5") for over in ("sm", "tcp")]
UCX_MPI += ["mpich43-ucx-sm", "mvapich-ucx-sm"]
UCX_SHMEM = [f"{name}-ucx-{over}-shmem" for name in ("openmpi", "openmpi5") for over in ("sm", "tcp")]

FIXTURES = {
    "mpi": MPI,
    "shmem": SHMEM,
    "runtime": MPI + SHMEM,
    "tapped_mpi": OVER_LIBFABRIC + FOR_PLAIN_TRAFFIC,
    "transport": MPI + SHMEM + OVER_LIBFABRIC,
    "ucx_mpi": UCX_MPI,
    "ucx_shmem": UCX_SHMEM,
    "ucx_tcp": [name for name in UCX_MPI + UCX_SHMEM if "-tcp" in name],
    "mpich": ["mpich"],
    "open_mpi": ["openmpi5"],
    # An MPI that leaves UCX alone, installed beside conda-forge's.
    "beside_ucx": ["openmpi5"],
}


def pytest_addoption(parser):
    parser.addoption("--build", action="append", help="only the runtimes of this build of scripts/build")
    parser.addoption("--without", action="append", default=[], help="'BUILD: REASON', for the closing lines")


def pytest_generate_tests(metafunc):
    for fixture in FIXTURES.keys() & metafunc.fixturenames:
        metafunc.parametrize(fixture, FIXTURES[fixture], indirect=True)


def build_for(item):
    (name,) = (name for fixture, name in item.callspec.params.items() if fixture in FIXTURES)
    return build_of(name)


def pytest_collection_modifyitems(config, items):
    if builds := config.getoption("build"):
        items[:] = [item for item in items if build_for(item) in builds]
    for item in items:
        item.user_properties.append(("build", build_for(item)))


def pytest_terminal_summary(terminalreporter):
    outcomes = {}
    for outcome in ("failed", "error", "passed", "skipped"):
        for report in terminalreporter.stats.get(outcome, []):
            if build := dict(getattr(report, "user_properties", [])).get("build"):
                outcomes.setdefault(build, Counter())[outcome] += 1
    terminalreporter.section("runtimes")
    for build, counts in sorted(outcomes.items()):
        terminalreporter.line(f"{build:<16} {', '.join(f'{count} {outcome}' for outcome, count in counts.items())}")
    for build, _, reason in (text.partition(": ") for text in terminalreporter.config.getoption("without")):
        terminalreporter.line(f"{build:<16} skipped: {reason}")


def _runtime(request):
    return Runtime(request.param)


globals().update({name: pytest.fixture(_runtime, name=name) for name in FIXTURES})


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run"
