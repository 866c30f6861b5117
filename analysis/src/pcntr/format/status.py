"""The file in which `pcntr run` keeps how the launcher ended."""

import contextlib
import json
from pathlib import Path
from typing import NamedTuple

from pcntr.errors import PcntrError
from pcntr.format.recorded import read_json
from pcntr.format.schema import LAUNCHER_FILE
from pcntr.format.values import count
from pcntr.output import own_file, replacing


class JobEnd(NamedTuple):
    exit_status: int | None = None
    """As a shell gives it; None unless `pcntr run` saw the job end."""
    interrupted: bool = False
    """Whether `pcntr run` was told to stop, as by Ctrl-C or a time limit."""


def write_ending(run: Path, ending: JobEnd) -> None:
    """A run that cannot be written to stays without it."""
    content = ending._asdict() if ending.interrupted else {"exit_status": ending.exit_status}
    with contextlib.suppress(OSError, PcntrError), replacing(own_file(run / LAUNCHER_FILE, _is_ours)) as file:
        file.write(f"{json.dumps(content)}\n".encode())


def read_ending(run: Path) -> JobEnd:
    with contextlib.suppress(OSError):
        return _ending_in(own_file(run / LAUNCHER_FILE, _is_ours))
    return JobEnd()


def _ending_in(file: Path) -> JobEnd:
    content = read_json(file)
    if content.keys() - JobEnd._fields:
        return JobEnd()
    return JobEnd(count(content.get("exit_status")), content.get("interrupted") is True)


def _is_ours(file: Path) -> bool:
    return _ending_in(file).exit_status is not None
