"""Keeps the import paths of earlier releases working. Each gives the module that has its contents now."""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "job": "live.job",
    "notebooks": "export.notebooks",
    "selection": "engine.selection",
    "calibration.text": "present.text.calibration",
    "reader": "format",
    "reader.directory": "format.overview",
    "reader.jsonfile": "format.values",
    **{
        f"reader.{name}": f"format.{name}"
        for name in ("growing", "listing", "metadata", "pe", "resaved", "sites", "table")
    },
    "symbols": "callsites",
    **{f"symbols.{name}": f"callsites.{name}" for name in ("addr2line", "patterns", "store")},
    **{f"symbols.{name}": f"format.{name}" for name in ("binary", "recorded")},
    "analyses.source": "callsites.source",
    "analyses.stalls": "analyses.findings.stalls",
    **{
        f"analyses.{name}": f"engine.{name}"
        for name in ("bins", "cache", "counters", "digest", "frames", "view", "workers")
    },
    **{f"analyses.site_{name}": f"callsites.{name}" for name in ("lines", "names", "places", "usage")},
    **{f"analyses.{name}": f"analyses.schedule.{name}" for name in ("first_visits", "orders", "unrolled")},
}


class MovedModules:
    """A finder for `sys.meta_path`, and the loader of what it finds."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        package, _, old = name.partition(".")
        return ModuleSpec(name, self) if package == "pcntr" and old in MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """Python makes an empty module, which `exec_module` replaces."""

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(f"pcntr.{MOVED[module.__name__.partition('.')[2]]}")
