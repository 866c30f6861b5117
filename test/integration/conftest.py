import pytest

from harness import MPI_RUNTIMES, SHMEM_RUNTIMES, Runtime


@pytest.fixture(scope="session", params=SHMEM_RUNTIMES)
def shmem(request):
    return Runtime(request.param)


@pytest.fixture(scope="session", params=MPI_RUNTIMES)
def mpi(request):
    return Runtime(request.param)


@pytest.fixture(scope="session")
def one_mpi():
    """For what does not depend on the library."""
    return Runtime(MPI_RUNTIMES[-1])


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run"


@pytest.fixture(scope="session")
def script(one_mpi):
    return one_mpi.compile("mpi_script.c", linked=True)
