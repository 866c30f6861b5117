"""Follows a CSV file that a running job appends to."""

import numpy as np

from pcntr.format import schema
from pcntr.format.files import reading
from pcntr.format.host_pe import HostPEFiles
from pcntr.format.indexes import stamp
from pcntr.format.pe import PEFiles
from pcntr.format.schema import MAX_LINE_BYTES, TableSchema
from pcntr.format.shared_rows import shared_rows
from pcntr.format.table import Table, concatenate, empty_table, parse_as_written


class GrowingFile:
    def __init__(self, kind: TableSchema) -> None:
        self._kind = kind
        self._stamp: object = None
        self._settled = 0
        """Where the rows of the last instant begin. Those may be provisional, so the next look reads them again."""
        self._last_instant = empty_table(kind)
        """In a shared file no row changes, so those rows are kept here and `_settled` lies after them."""

    def new_rows(self, files: PEFiles) -> Table | None:
        """The rows added since the last call, and again that call's last instant. None if no whole row has changed."""
        if isinstance(files, HostPEFiles):
            return self._new_shared_rows(files)
        path = files.path(self._kind.suffix)
        changed = stamp(path)
        if path is None or changed is None or changed == self._stamp:
            return None
        with reading(path), open(path, "rb") as file:
            header = file.readline(MAX_LINE_BYTES)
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

    def _new_shared_rows(self, files: HostPEFiles) -> Table | None:
        kind, shared = self._kind, schema.SHARED_TABLES[self._kind.suffix]
        # A PE replaces its provisional rows after it has appended, so in this order no row is missed.
        provisional = files.provisional_lines(shared)
        index = shared_rows(files.file(kind.suffix), shared)
        if index.scanned < self._settled:  # The file was deleted, and made again.
            self._settled = 0
        lines = index.lines([files.pe], self._settled, index.scanned)[0]
        if not lines and provisional == self._stamp:
            return None
        added = files.parse(index.header, lines, kind)
        if added is None:
            return files.table(kind) if files.metadata.ended_by else None
        since_ns = int(self._last_instant.signed("time_ns").max(initial=0))
        table = concatenate([self._last_instant, added])
        times = table.signed("time_ns")
        self._last_instant = table.take(np.flatnonzero(times == times.max(initial=0)))
        self._stamp, self._settled = provisional, index.scanned
        # Samples are totals, and an old one would undo the provisional rows that have been seen since.
        return files.with_provisional(added if kind is schema.SAMPLES else table, index.header, kind, since_ns)
