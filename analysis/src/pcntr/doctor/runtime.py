"""What a runtime's headers and libraries say about it."""

import mmap
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from pcntr.doctor.check import output_of

_DEFINE = re.compile(r'^\s*#\s*define\s+(\w+)\s+("[^"\n]*"|\d+)', re.MULTILINE)


def defines(header: Path) -> dict[str, str]:
    """The macros that stand for a number or a string."""
    try:
        return {name: value.strip('"') for name, value in _DEFINE.findall(header.read_text(errors="replace"))}
    except OSError:
        return {}


def runtime_name(api: str, include: Path) -> str | None:
    # Sandia OpenSHMEM keeps its constants in a second header.
    macros = defines(include / f"{api}-def.h") | defines(include / f"{api}.h")

    def version(*names: str) -> str:
        return ".".join(macros[name] for name in names if name in macros)

    def open_mpi(prefix: str) -> str | None:
        number = version(*(f"{prefix}_{part}_VERSION" for part in ("MAJOR", "MINOR", "RELEASE")))
        return f"Open MPI {number}" if number else None

    if api == "shmem":
        standard = version("SHMEM_MAJOR_VERSION", "SHMEM_MINOR_VERSION")
        vendor = open_mpi("OSHMEM") or macros.get("SHMEM_VENDOR_STRING")
    else:
        standard = version("MPI_VERSION", "MPI_SUBVERSION")
        families = {"I_MPI": "Intel MPI", "CRAY_MPICH": "Cray MPICH", "MVAPICH2": "MVAPICH2", "MPICH": "MPICH"}
        named = (f"{name} {macros[key]}" for family, name in families.items() if (key := f"{family}_VERSION") in macros)
        vendor = open_mpi("OMPI") or next(named, None)
    title = f"{'MPI' if api == 'mpi' else 'OpenSHMEM'} {standard}"
    return None if not standard else f"{vendor} ({title})" if vendor else title


def include_directory(compiler: str, api: str) -> Path | None:
    """Where a compiler finds the API's header, asked as configure asks."""
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "probe.c")
        source.write_text(f"#include <{api}.h>\n")
        expanded = output_of(*shlex.split(compiler), "-E", str(source)) or ""
    match = re.search(rf'^# \d+ "(.*)/{api}\.h"', expanded, re.MULTILINE)
    return Path(match[1]) if match else None


def network_libraries(compiler: str, open_mpi_shmem: bool) -> list[str] | None:
    """Which of libfabric and UCX the runtime can load; None if its libraries cannot be found."""
    if open_mpi_shmem:  # Its transfers go over UCX, whatever the MPI beside it has.
        return ["UCX"]
    libraries = list(_libraries(compiler))
    if not libraries:
        return None
    folders = [library.parent for library in libraries if _is_open_mpi(library)]
    signs = {"libfabric": (b"libfabric.so", "mca_btl_ofi.so"), "UCX": (b"libucp.so", "mca_osc_ucx.so")}
    return [
        name
        for name, (needed, component) in signs.items()
        if any(_mentions(library, needed) for library in libraries)
        or any(any(folder.glob(f"openmpi*/{component}")) for folder in folders)
    ]


def tapped_libraries(tap: Path) -> list[str]:
    """Those for which libpcntr-fabric was built with a tap."""
    sources = {"libfabric": b"libfabric calls", "UCX": b"UCX calls"}
    return [name for name, source in sources.items() if _mentions(tap, source)]


def _is_open_mpi(library: Path) -> bool:
    return _mentions(library, b"ompi_mpi_comm_world")


def _libraries(compiler: str) -> Iterator[Path]:
    try:
        words = shlex.split(output_of(*shlex.split(compiler), "-show") or "")
    except ValueError:
        return
    folders = [Path(word[2:]) for word in words if word.startswith("-L")]
    for name in (word[2:] for word in words if word.startswith("-l")):
        names = ["libmpi.so", "libopen-pal.so"] if name == "mpi" else [f"lib{name}.so"]
        yield from (path for folder in folders for one in names if (path := folder / one).is_file())


def _mentions(library: Path, name: bytes) -> bool:
    try:
        with library.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return data.find(name) >= 0
    except (OSError, ValueError):
        return False


def load_error(library: Path) -> str | None:
    """Why the dynamic loader would not preload a library, if it would not."""
    if not library.is_file():
        return "the file is missing"
    if not (true := shutil.which("true")):
        return None
    environment = {"LD_PRELOAD": library.name, "LD_LIBRARY_PATH": str(library.parent), "LC_ALL": "C"}
    done = subprocess.run([true], env=environment, capture_output=True, text=True, errors="replace", check=False)
    return done.stderr.strip().partition("\n")[0] or (f"exit status {done.returncode}" if done.returncode else None)
