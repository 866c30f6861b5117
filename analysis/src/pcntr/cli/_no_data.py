"""Why a job wrote nothing."""

import mmap
import os
import re
import shutil
import struct
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pcntr.format.listing import no_data_note

_INTERPRETER_SEGMENT = 3


@dataclass(frozen=True)
class _Api:
    title: str
    source: str
    compiler_variable: str
    init: bytes
    library: bytes


# OpenSHMEM first, since Open MPI's is linked with its MPI.
_APIS = (
    _Api("OpenSHMEM", "shmem", "OSHCC", b"shmem_init", rb"lib\w*(shmem|sma)\w*\.so"),
    _Api("MPI", "mpi", "MPICC", b"MPI_Init", rb"libmpi[\w-]*\.so"),
)


def why_no_data(directory: Path, shim: str, words: Sequence[str], environment: Mapping[str, str], since: float) -> str:
    """The cause and the remedy, in one sentence or two."""
    if environment.get("PCNTR_ENABLE", "").strip().lower() in ("0", "off", "no", "false"):
        return "PCNTR_ENABLE turns pcntr off; unset it"
    nearest = next(path for path in (directory, *directory.parents) if os.path.exists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        return f"{nearest} is not a writable directory; give another with -o"
    if shutil.disk_usage(nearest).free == 0:
        return f"the file system of {nearest} is full; give another directory with -o"
    preloaded = subprocess.run([shim, "--libraries"], capture_output=True, text=True, check=False).stdout
    for program in _executables(words):
        if reason := _why_not_watched(program, preloaded):
            return reason
    if (note := no_data_note(directory, since)) is not None:
        return note
    return (
        "either no process reached MPI_Init or shmem_init, or the launcher dropped the preload (LD_PRELOAD). "
        f"To get past a launcher, put the shim after it: pcntr run -- LAUNCHER {shim} PROGRAM"
    )


def _executables(words: Sequence[str]) -> Iterator[Path]:
    """Last first: the program follows its launcher."""
    for word in reversed(words):
        if found := shutil.which(word):
            yield Path(found)


def _why_not_watched(program: Path, preloaded: str) -> str | None:
    try:
        with program.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as image:
            api = next((api for api in _APIS if image.find(api.init) >= 0), None)
            if image[:4] != b"\x7fELF" or api is None:
                return None
            is_static = not _has_interpreter(image)
            has_shared_runtime = bool(re.search(api.library, image))
    except (OSError, ValueError, struct.error):
        return None
    if is_static or not has_shared_runtime:
        what = "is a static binary" if is_static else f"has its {api.title} linked in statically"
        return (
            f"{program} {what}, which no preload can reach; link pcntr into it with "
            f"`pkg-config --static --libs pcntr-{api.source}`"
        )
    if f"libpcntr-{api.source}" not in preloaded:
        remedy = f"install it with {api.compiler_variable} set"
        return f"{program} uses {api.title}, and this pcntr was built without it; {remedy}"
    return None


def _has_interpreter(image: mmap.mmap) -> bool:
    order = "<" if image[5] == 1 else ">"
    (table,) = struct.unpack_from(f"{order}Q", image, 0x20)
    size, count = struct.unpack_from(f"{order}HH", image, 0x36)
    kinds = (struct.unpack_from(f"{order}I", image, table + index * size)[0] for index in range(count))
    return _INTERPRETER_SEGMENT in kinds
