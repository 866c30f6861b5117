"""usage: layers.py ROOT

Refuses an include that goes against the layers of docs/architecture.md, and modules that include each other in a
circle. A module is a header with the C file of the same name.
"""

import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

# Each folder may use itself, the one named beside it, and whatever that one may use.
BUILDS_ON = {
    "src/base": None,
    "src/arch": "src/base",
    "src/core": "src/arch",
    "src/waits": "src/core",
    "collector/output": "src/waits",
    "collector": "collector/output",
    "src/mpi": "collector",
    "src/shmem": "collector",
    "src/fabric": "collector",
    "src/fabric/libfabric": "src/fabric",
    "src/fabric/ucx": "src/fabric",
}
# The only folder that may include each vendor's headers.
VENDORS = {"mpi.h": "src/mpi", "shmem.h": "src/shmem", "shmemx.h": "src/shmem", "rdma/": "src/fabric/libfabric"}
VENDORS |= dict.fromkeys(("ucp/", "ucs/", "uct/"), "src/fabric/ucx")

INCLUDE = re.compile(r'^\s*#\s*include\s+["<]([^">]+)[">]', re.MULTILINE)


def layer_of(path: Path) -> str | None:
    return next((str(folder) for folder in path.parents if str(folder) in BUILDS_ON), None)


def may_use(layer: str | None, other: str | None) -> bool:
    return layer is not None and (layer == other or may_use(BUILDS_ON[layer], other))


def faults(root: Path) -> Iterator[str]:
    files = {path.relative_to(root) for top in ("src", "collector") for path in (root / top).rglob("*")}
    uses: dict[str, set[str]] = {}
    for path in sorted(path for path in files if path.suffix in (".c", ".h")):
        layer, module = layer_of(path), str(path.with_suffix(""))
        if layer is None:
            yield f"{path} is in no layer"
        for name in INCLUDE.findall((root / path).read_text()):
            if any(name.startswith(header) and layer != owner for header, owner in VENDORS.items()):
                yield f"{path} includes {name}, a vendor's header"
            for included in files & {Path(name), Path("src", name), path.parent / name}:
                if not may_use(layer, layer_of(included)):
                    yield f"{path} includes {included}, which its layer may not use"
                if included.suffix == ".h":
                    uses.setdefault(module, set()).update({str(included.with_suffix(""))} - {module})
    try:
        TopologicalSorter(uses).prepare()
    except CycleError as error:
        yield f"these include each other in a circle: {' -> '.join(reversed(error.args[1]))}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1]))) or None)
