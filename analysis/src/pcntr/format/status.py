"""The file in which `pcntr run` keeps the launcher's exit status."""

import contextlib
from pathlib import Path

from pcntr.format.recorded import read_json
from pcntr.format.schema import LAUNCHER_FILE
from pcntr.format.values import count


def write_exit_status(run: Path, status: int) -> None:
    """A run that cannot be written to stays without it."""
    with contextlib.suppress(OSError):
        (run / LAUNCHER_FILE).write_text(f'{{"exit_status": {status}}}\n')


def read_exit_status(run: Path) -> int | None:
    return count(read_json(run / LAUNCHER_FILE).get("exit_status"))
