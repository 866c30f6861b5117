"""A run in other tools' formats. PEs are read and written one at a time, so memory does not grow with the run."""

import importlib
import os
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pcntr.engine.digest import Progress
    from pcntr.run import Run

FORMATS = ("perfetto", "paraver", "parquet")


def export(run: "Run", format: str, path: str | os.PathLike[str], progress: "Progress | None" = None) -> list[Path]:
    """Writes `run`, or its selected part, to `path` in a `format` of `FORMATS`.

    `progress(done, total)` is called after each PE. Returns the paths of the files made.
    """
    if format not in FORMATS:
        raise ValueError(f"format must be one of {', '.join(FORMATS)}, not {format!r}")
    run.totals()  # Refuses a damaged run, or a context that it lacks, before anything is written.
    written: list[Path] = importlib.import_module(f"{__name__}.{format}").write(run, Path(path), progress)
    return written
