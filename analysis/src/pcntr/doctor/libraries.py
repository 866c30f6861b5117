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
from pcntr.doctor.safe_list import SafeEntry, safe_list
from pcntr.format import schema

_HEADERS = {
    "libfabric": "Debian: libfabric-dev; or give --with-libfabric=PREFIX",
    "UCX": "Debian: libucx-dev; or give --with-ucx=PREFIX",
}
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
        topics[api.title] = list(_served(api, shim, libraries) if api.name in libraries else _not_served(api))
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


def _served(api: _Api, shim: str, libraries: dict[str, Path]) -> Iterator[Check]:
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
    yield _fabric(
        api, compiler, name or "", runtime.tapped_libraries(libraries["fabric"]) if "fabric" in libraries else []
    )
    if api.name == "mpi" and name:
        yield _queue_depths(name, safe_list(shim))


def _queue_depths(name: str, entries: list[SafeEntry]) -> Check:
    if not any(entry.action == schema.TOOL_INTERFACE and entry.covers(name) for entry in entries):
        message = f"{name} is not on the safe list, so pcntr leaves its MPI_T interface alone"
        return Check("queue-depths", "absent", message, f"use a library that is listed for {schema.TOOL_INTERFACE}")
    if name.startswith("Open MPI"):
        return Check("queue-depths", "ok", "unexpected and posted messages, with --mca pml ob1")
    message = "only where MPI has MPI_T variables for them; a run's report says whether it did"
    return Check("queue-depths", "unknown", message)


def _fabric(api: _Api, compiler: str, name: str, taps: list[str]) -> Check:
    open_mpi = name.startswith("Open MPI")
    uses = runtime.network_libraries(compiler, open_mpi and api.name == "shmem") if compiler else None
    if uses == []:
        remedy = "use one that does, such as Open MPI, MPICH, Intel MPI or Sandia OpenSHMEM"
        return Check("fabric-layer", "absent", "this runtime uses neither libfabric nor UCX", remedy)
    wanted = uses or ["libfabric", "UCX"]
    if not (both := " or ".join(library for library in wanted if library in taps)):
        headers = " or ".join(f"{library}'s headers ({_HEADERS[library]})" for library in wanted)
        message = f"pcntr was built without {' and '.join(wanted)}"
        return Check("fabric-layer", "absent", message, f"install {headers}; then {_REINSTALL}")
    if uses is None:
        return Check("fabric-layer", "unknown", f"only if the runtime uses {both}; a run's report says whether it did")
    how = " (--mca osc ucx, or --mca osc rdma --mca btl ofi,self,tcp)" if open_mpi else "; within a host they may not"
    if open_mpi and api.name == "shmem":
        how = ", as all of them do"
    return Check("fabric-layer", "ok", f"when transfers go over {both}{how}")


def _pkg_config_variables(path: Path) -> dict[str, str]:
    try:
        return dict(re.findall(r"^(\w+)=(.*)$", path.read_text(errors="replace"), re.MULTILINE))
    except OSError:
        return {}
