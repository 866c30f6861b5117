"""Which code is the program's own, by the name of the module that it lies in.

A function of Python counts as a module of its own, in which an offset is a line.
"""

import os
import re
from functools import lru_cache

_BETWEEN = "\0"
_SYSTEM_LIBRARY = re.compile(
    r"(ld|linux-vdso|lib(c|m|mvec|pthread|rt|dl|atomic|gcc_s|stdc\+\+|c\+\+(abi)?|gfortran|quadmath|ffi|[atu]b?san"
    r"|ifcore(mt)?|ifport|imf|svml|intlc|irc|z|lzma|bz2|zstd|lz4|crypto|numa|uc[mpst]|fabric|pmix|hwloc))[-.]"
    r"|lib(gomp|i?omp|nvomp|craymp|c?blas|openblas|scipy_openblas|lapack|blis|mkl_|sci_|fftw|hdf5|p?netcdf|event)"
)
_OPENMP = re.compile(r"lib(gomp|omp[-.]|iomp|nvomp|craymp)")
_GPU = re.compile(r"lib(cuda|cublas|cufft|nccl|amdhip|hsa-|roc[bfs]|ze_|sycl|OpenCL|nvidia|acc(host|dev))")
_BINDINGS = re.compile(r"/(mpi4py|shmem4py|cffi)/|/_cffi_backend\.|/_ctypes\.|/(lib)?python3[.0-9]*(\.so[.0-9]*)?$")
_PYTHON_LIBRARY = re.compile(
    r"^<(frozen|__array_function__) |/lib(64)?/python3[.0-9]*/(?!\w+-packages/)|-packages/(numpy|scipy)[./]"
)


def python_module(file: str, function: str) -> str:
    return f"{file}{_BETWEEN}{function}"


def python_source(module: str) -> tuple[str, str] | None:
    """The file and the function; None if the module is a binary."""
    file, between, function = module.partition(_BETWEEN)
    return (file, function) if between else None


def is_binding(module: str) -> bool:
    """Whether it is Python's interpreter, or only passes its calls on to MPI or OpenSHMEM."""
    return bool(_BINDINGS.search(module))


@lru_cache(maxsize=8192)
def is_system(module: str) -> bool:
    """Whether it is a library that programs call and do not change. Its time counts for the function that called it."""
    if is_binding(module) or _PYTHON_LIBRARY.search(module):
        return True
    return not python_source(module) and (is_gpu(module) or bool(_SYSTEM_LIBRARY.match(os.path.basename(module))))


@lru_cache(maxsize=8192)
def is_openmp(module: str) -> bool:
    return not python_source(module) and bool(_OPENMP.match(os.path.basename(module)))


@lru_cache(maxsize=8192)
def is_gpu(module: str) -> bool:
    return not python_source(module) and bool(_GPU.match(os.path.basename(module)))
