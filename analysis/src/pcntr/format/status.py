"""The file in which `pcntr run` keeps the launcher's exit status."""

import contextlib
from pathlib import Path

from pcntr.format.recorded import read_json
from pcntr.format.values import count

FILE_NAME = "launcher.json"


def write_exit_status(run: Path, status: int) -> None:
    """A run that cannot be written to stays without it."""
    with contextlib.suppress(OSError):
        (run / FILE_NAME).write_text(f'{{"exit_status": {status}}}\n')


def read_exit_status(run: Path) -> int | None:
    return count(read_json(run / FILE_NAME).get("exit_status"))
