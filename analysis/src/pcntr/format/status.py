"""The file in which `pcntr run` keeps the launcher's exit status."""

import contextlib
from pathlib import Path

from pcntr.errors import PcntrError
from pcntr.format.recorded import read_json
from pcntr.format.schema import LAUNCHER_FILE
from pcntr.format.values import count
from pcntr.output import own_file, replacing


def write_exit_status(run: Path, status: int) -> None:
    """A run that cannot be written to stays without it."""
    with contextlib.suppress(OSError, PcntrError), replacing(own_file(run / LAUNCHER_FILE, _is_ours)) as file:
        file.write(b'{"exit_status": %d}\n' % status)


def read_exit_status(run: Path) -> int | None:
    with contextlib.suppress(OSError):
        return _status_in(own_file(run / LAUNCHER_FILE, _is_ours))
    return None


def _status_in(file: Path) -> int | None:
    content = read_json(file)
    return count(content.get("exit_status")) if len(content) == 1 else None


def _is_ours(file: Path) -> bool:
    return _status_in(file) is not None
