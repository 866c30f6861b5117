"""Checks of the C libraries, the runtimes that they serve, and the counters that those give."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pcntr import __version__
from pcntr.doctor import runtime
from pcntr.doctor.check import Check, output_of

_REINSTALL = "install again from pcntr's sources, with scripts/install PREFIX"


class _Api(NamedTuple):
    name: str
    title: str
    variable: str
    compiler: str


_APIS = (_Api("mpi", "MPI", "MPICC", "mpicc"), _Api("shmem", "OpenSHMEM", "OSHCC", "oshcc"))


def check_libraries(shim: str | None) -> dict[str, list[Check]]:
    if shim is None:
        compilers = [f"{api.variable}={path}" for api in _APIS if (path := shutil.which(api.compiler))]
        message = "pcntr-exec is not on PATH, so runs made elsewhere can be analysed here but none can be recorded"
        remedy = (
            f"in pcntr's sources, run {' '.join([*compilers, 'scripts/install PREFIX'])} and put PREFIX/bin on PATH"
        )
        first = "" if compilers else "install an MPI or OpenSHMEM library, or load its module; then, "
        return {"Recording": [Check("pcntr-exec", "absent", message, first + remedy)]}
    listed = output_of("env", "PCNTR_FABRIC=auto", shim, "--libraries")
    if listed is None:
        return {"Recording": [Check("pcntr-exec", "broken", f"{shim} does not run", _REINSTALL)]}
    libraries = {path.stem.removeprefix("libpcntr-"): path for path in map(Path, filter(None, listed.split(":")))}
    topics = {"Recording": list(_recording(shim, libraries))}
    for api in _APIS:
        topics[api.title] = list(_served(api, libraries) if api.name in libraries else _not_served(api))
    return topics


def _recording(shim: str, libraries: dict[str, Path]) -> Iterator[Check]:
    version = (output_of(shim, "--version") or "").rpartition(" ")[2]
    if version == __version__:
        yield Check("pcntr-exec", "ok", shim)
    else:
        yield Check("pcntr-exec", "warning", f"{shim} is version {version}, and this package {__version__}", _REINSTALL)
    for library in libraries.values():
        if error := runtime.load_error(library):
            yield Check("libraries", "broken", f"{library} cannot be preloaded: {error}", _REINSTALL)
    for name, lost in (("PCNTR_ENABLE", "nothing is recorded"), ("PCNTR_FABRIC", "there is no fabric layer")):
        if (value := os.environ.get(name, "")).lower() in ("0", "off", "no", "false"):
            yield Check("settings", "warning", f"{name}={value} is set, so {lost}", f"unset {name}")


def _not_served(api: _Api) -> Iterator[Check]:
    compiler = shutil.which(api.compiler) or f"/path/to/{api.compiler}"
    message = f"pcntr was built without {api.title}, so its calls are not counted"
    yield Check(
        "runtime", "absent", message, f"in pcntr's sources, run {api.variable}={compiler} scripts/install PREFIX"
    )


def _served(api: _Api, libraries: dict[str, Path]) -> Iterator[Check]:
    variables = _pkg_config_variables(libraries[api.name].parent / "pkgconfig" / f"pcntr-{api.name}.pc")
    compiler, include = variables.get("compiler", ""), Path(variables.get("runtime_include") or "/usr/include")
    name = runtime.runtime_name(api.name, include) if variables else None
    if name:
        yield Check("runtime", "ok", f"built for {name}, with {compiler}")
    else:
        why = f"{include}/{api.name}.h is not here" if variables else f"pcntr-{api.name}.pc is missing"
        yield Check("runtime", "unknown", f"cannot tell which library pcntr was built for, since {why}")
    current = shutil.which(api.compiler)
    other = runtime.include_directory(api.compiler, api.name) if current and name else None
    if other and (other_name := runtime.runtime_name(api.name, other)) != name:
        message = f"the {api.compiler} on PATH is {other_name or 'another library'}, whose calls may not be counted"
        yield Check(
            "compiler", "warning", message, f"build with {compiler}, or install a pcntr for {api.variable}={current}"
        )
    yield Check("call-layer", "ok", "issued, completed and delivered operations, bytes, peaks, peers and call sites")
    vendor = runtime.defines(Path(variables.get("includedir", ""), "shmemx", "pcntr_vendor.h"))
    if api.name == "shmem" and vendor.get("PCNTR_RUNTIME_HAS_GETTERS") == "1":
        message = "the runtime has counters of its own, which pcntr reads where they work and it is safe"
        yield Check("native-counters", "ok", message)
    yield _fabric(api, compiler, name or "", "fabric" in libraries)
    if api.name == "mpi" and name:
        if name.startswith("Open MPI"):
            yield Check("queue-depths", "ok", "unexpected and posted messages, with --mca pml ob1")
        else:
            message = "only where the library has MPI_T variables for them; a run's report says whether it did"
            yield Check("queue-depths", "unknown", message)


def _fabric(api: _Api, compiler: str, name: str, has_tap: bool) -> Check:
    open_mpi = name.startswith("Open MPI")
    uses = runtime.uses_libfabric(compiler, open_mpi and api.name == "shmem") if compiler else None
    if uses is False:
        choices = "MPICH with ch4:ofi, or Open MPI with its ofi transport" if api.name == "mpi" else "Sandia OpenSHMEM"
        return Check("fabric-layer", "absent", "this runtime does not use libfabric", f"use one that does: {choices}")
    if not has_tap:
        remedy = (
            "install libfabric's headers (Debian: libfabric-dev), or give --with-libfabric=PREFIX; then " + _REINSTALL
        )
        return Check("fabric-layer", "absent", "pcntr was built without libfabric", remedy)
    if uses is None:
        return Check(
            "fabric-layer", "unknown", "only if the runtime uses libfabric; a run's report says whether it did"
        )
    how = "--mca osc rdma --mca btl ofi,self,tcp" if open_mpi else "within a host it may not"
    message = f"when transfers go over libfabric ({how}); the target counter needs a provider that counts remote events"
    return Check("fabric-layer", "ok", message)


def _pkg_config_variables(path: Path) -> dict[str, str]:
    try:
        return dict(re.findall(r"^(\w+)=(.*)$", path.read_text(errors="replace"), re.MULTILINE))
    except OSError:
        return {}
