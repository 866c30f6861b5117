"""Follows a CSV file that a running job appends to."""

import os

import numpy as np

from pcntr.reader.pe import PEFiles
from pcntr.reader.table import Table, parse_as_written
from pcntr.schema import TableSchema


def stamp(path: str | None) -> tuple[int, int, int] | None:
    """Changes when the file does."""
    try:
        status = os.stat(path or "")
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


class GrowingFile:
    def __init__(self, kind: TableSchema) -> None:
        self._kind = kind
        self._stamp: object = None
        self._settled = 0
        """Where the rows of the last instant begin. Those may be provisional, so the next look reads them again."""

    def new_rows(self, files: PEFiles) -> Table | None:
        """The rows from the last instant of the look before on; None if there is no news, or a write is under way."""
        path = files.path(self._kind.suffix)
        changed = stamp(path)
        if path is None or changed is None or changed == self._stamp:
            return None
        with open(path, "rb") as file:
            header = file.readline(len(self._kind.header) + 4096)
            start = max(self._settled, len(header))
            file.seek(start)
            data = file.read()
        data = data[: data.rfind(b"\n") + 1]
        table = parse_as_written(header + data, self._kind) if header.endswith(b"\n") else None
        if table is None:
            if not files.metadata.ended_by:
                return None
            table = files.table(self._kind)  # Saved again by an editor, or damaged: the full reader says which.
        elif table.rows:
            times = table.signed("time_ns")
            earlier = np.flatnonzero(times != times[-1])
            end = len(data)
            for _ in range(table.rows - (earlier[-1] + 1 if len(earlier) else 0)):
                end = data.rfind(b"\n", 0, end - 1) + 1
            self._settled = start + end
        self._stamp = changed
        return table
