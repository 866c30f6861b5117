import os

from spack.package import depends_on, extends, license, run_after, variant, version, when
from spack_repo.builtin.build_systems.autotools import AutotoolsPackage


class Pcntr(AutotoolsPackage):
    """Performance counters for OpenSHMEM and MPI programs."""

    # The tarball comes from `make dist`; install from the directory that holds it.
    url = f"file://{os.getcwd()}/pcntr-0.1.0.tar.gz"
    manual_download = True

    license("BSD-3-Clause")

    version("0.1.0")

    variant("mpi", default=True, description="Count MPI one-sided calls")
    variant("shmem", default=False, description="Count OpenSHMEM calls, on Sandia OpenSHMEM")
    variant("libfabric", default=True, description="Build the tap that gives the fabric layer on libfabric")
    variant("ucx", default=True, description="Build the tap that gives the fabric layer on UCX")
    variant("python", default=True, description="Install the pcntr command and the analyses")

    depends_on("c", type="build")
    depends_on("mpi", when="+mpi")
    depends_on("sos", when="+shmem")
    depends_on("libfabric", when="+libfabric", type="build")
    depends_on("ucx@1.13:", when="+ucx", type="build")

    with when("+python"):
        extends("python")
        depends_on("python@3.10:", type=("build", "run"))
        depends_on("py-pip", type="build")
        depends_on("py-hatchling", type="build")
        depends_on("binutils", type="run")
        for package in (
            "click@8.1",
            "jinja2@3.1",
            "matplotlib@3.7",
            "numpy@1.24",
            "pandas@2.0",
            "pyarrow@14",
            "pyelftools@0.32",
            "rich@13",
        ):
            depends_on(f"py-{package}:", type=("build", "run"))
        # pyarrow has only the parts that Arrow was built with, and these are off by default. The reader parses CSV;
        # the export filters tables and writes Parquet with zstd, and pyarrow.parquet imports the file system layer.
        depends_on("arrow+compute+csv+filesystem+parquet+zstd", type=("build", "run"))

    def configure_args(self) -> list[str]:
        spec = self.spec
        return [
            f"MPICC={spec['mpi'].mpicc}" if spec.satisfies("+mpi") else "--without-mpi",
            f"OSHCC={spec['sos'].prefix.bin.oshcc}" if spec.satisfies("+shmem") else "--without-shmem",
            f"--with-libfabric={spec['libfabric'].prefix}" if spec.satisfies("+libfabric") else "--without-libfabric",
            f"--with-ucx={spec['ucx'].prefix}" if spec.satisfies("+ucx") else "--without-ucx",
        ]

    @run_after("install", when="+python")
    def install_analyses(self) -> None:
        options = ["--no-deps", "--no-build-isolation", "--no-index", f"--prefix={self.prefix}"]
        self.spec["python"].command("-m", "pip", "install", *options, "./analysis")
