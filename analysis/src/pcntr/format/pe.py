"""The files of one PE, each read on first use."""

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pcntr.errors import RunError
from pcntr.format import schema
from pcntr.format.clock import HostClock
from pcntr.format.emptied import emptied_columns
from pcntr.format.files import read_bytes, reading
from pcntr.format.metadata import Metadata, read_pe_metadata
from pcntr.format.repeats import parse_with_shared_frames
from pcntr.format.schema import TableSchema
from pcntr.format.sites import SitesFile, parse_sites
from pcntr.format.table import Lines, Table, empty_table, parse_together, read_table
from pcntr.format.values import Json
from pcntr.units import format_pes

_KIND = re.compile("[a-z_]+")
_PES_AHEAD = 8
_MOST_BYTES_TOGETHER = 1 << 22
_Times = TypeVar("_Times", int, NDArray[np.int64])


@dataclass
class PEFiles:
    """Times in the files count from this PE's own start, which is at `offset_ns` on the run's time line."""

    pe: int
    pes: int
    offset_ns: int
    folders: dict[str, str]
    clock: HostClock | None = None
    """None in a run on one host."""
    problems: set[str] = field(default_factory=set)
    """Damage met while reading, each starting with the suffix of the file."""
    _tables: dict[str, Table] = field(default_factory=dict)
    _checked: dict[str, Table] = field(default_factory=dict)
    _metadata: Metadata | None = None
    _sites: SitesFile | None = None
    _first_correction: float | None = None

    def on_time_line(self, times: _Times) -> _Times:
        """Instants of the PE's files, on the run's time line."""
        placed = times + self.offset_ns
        if self.clock is None or len(self.clock.times) == 1:
            return placed
        if self._first_correction is None:
            self._first_correction = float(self.clock.correction(self.offset_ns))
        drifted = self.clock.correction(placed) - self._first_correction
        placed += round(float(drifted)) if isinstance(placed, int) else np.rint(drifted).astype(np.int64)
        return placed

    def path(self, suffix: str) -> str | None:
        folder = self.folders.get(suffix)
        return None if folder is None else f"{folder}/{schema.file_name(self.pe, suffix)}"

    def file(self, suffix: str) -> str:
        """The path of the file that holds this part of the PE's data, or would."""
        return self.path(suffix) or f"{next(iter(self.folders.values()))}/{schema.file_name(self.pe, suffix)}"

    def has_file(self, suffix: str) -> bool:
        return suffix in self.folders

    def describe(self, suffix: str, others: Sequence[int]) -> str:
        """Names a file of this PE in a message which also holds for the PEs `others`."""
        same = f" (and the same file of {format_pes(others)})" if others else ""
        return f"{schema.file_name(self.pe, suffix)}{same}"

    def size(self) -> int:
        """The bytes in its files."""
        size = 0
        for path in filter(None, map(self.path, self.folders)):
            with contextlib.suppress(OSError):
                size += os.path.getsize(path)
        return size

    def prefetch(self, *suffixes: str) -> None:
        """Ask the system to start reading these files, so that the disk works while we parse others."""
        for path in filter(None, map(self.path, suffixes)):
            with contextlib.suppress(OSError, AttributeError):
                descriptor = os.open(path, os.O_RDONLY)
                try:
                    os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_WILLNEED)
                finally:
                    os.close(descriptor)

    @property
    def metadata(self) -> Metadata:
        if self._metadata is None:
            self._metadata = read_pe_metadata(self.pe, self.folders)
        return self._metadata

    def keep_metadata(self, metadata: Metadata) -> None:
        """For one who has just read it."""
        self._metadata = metadata

    @property
    def sites(self) -> SitesFile:
        if self._sites is None:
            self._sites = parse_sites(self._read_sites(), self.metadata)
            if self._sites.unreadable:
                self.problems.add(f"{schema.SITES_SUFFIX}: a count or a time is not a whole number, and was left out")
            for kind in {site.kind for site in self._sites.sites}:
                if not _KIND.fullmatch(kind):  # A later release may know more kinds.
                    self.problems.add(f"{schema.SITES_SUFFIX}: {kind[:40]!r} is no kind of call that pcntr writes")
        return self._sites

    def _read_sites(self) -> Json:
        path = self.path(schema.SITES_SUFFIX)
        raw = parse_with_shared_frames(read_bytes(path, schema.MAX_JSON_BYTES)) if path else {}
        if raw is None:
            self.problems.add(f"{schema.SITES_SUFFIX}: the file is not valid JSON, so its call sites are left out")
        return raw or {}

    def table(self, kind: TableSchema) -> Table:
        """A CSV file as numpy columns; without rows if there is no such file."""
        if kind.suffix not in self._checked:
            table = self._tables[kind.suffix] if kind.suffix in self._tables else self._read(kind)
            if table.rows and (emptied := emptied_columns(self, kind, table)):
                # Only in the samples does an empty cell mean just that the value is unknown.
                table = table if kind is schema.SAMPLES else empty_table(kind)
                outcome = "its values are unknown" if table.rows else "the table is left out"
                self.problems.add(
                    f"{kind.suffix}: the column {' and '.join(emptied)} is empty or missing, so {outcome}"
                )
            self._checked[kind.suffix] = table
        return self._checked[kind.suffix]

    def has_lost_rows(self, kind: TableSchema) -> bool:
        """Whether the table has fewer rows than the PE wrote, as far as that can be told."""
        rows, expected = self.table(kind).rows, self.metadata.expected_rows(kind)
        if rows and kind is schema.MESSAGES and self.metadata.has_warning("directory-deleted"):
            return False  # The file was made again, with rows that stand for all earlier ones.
        if expected is not None:
            return rows < expected
        if self.metadata.in_init or rows:
            return False
        if kind is schema.MESSAGES and self.metadata.reads_queues is not None:
            return self.metadata.time_series or self.metadata.finished
        return self.is_damaged(kind) or not self.metadata.exists

    @property
    def has_lost_sites(self) -> bool:
        """Without the metadata they name no module, and so match no other PE's."""
        return not self.metadata.in_init and not (self.sites.exists and self.metadata.exists)

    def is_damaged(self, kind: TableSchema) -> bool:
        return bool(self.problems) and any(problem.startswith(kind.suffix) for problem in self.problems)

    def may_have_paused(self) -> bool:
        """Whether the program paused sampling at any time. A phases file that cannot be read shows no pause."""
        try:
            table = self.table(schema.PHASES)
        except RunError:
            return False
        if not table.rows:
            return False
        sampling = table.numbers["sampling"]
        return bool(np.count_nonzero(sampling) < table.rows and not table.is_empty("sampling")[sampling == 0].all())

    def frame(self, kind: TableSchema) -> pd.DataFrame:
        """The CSV file of a `kind` in `pcntr.schema.TABLES`, as a DataFrame in time order."""
        frame = self.table(kind).frame(kind.columns, kind.required)
        return frame.sort_values("time_ns", kind="stable", ignore_index=True) if "time_ns" in frame else frame

    @classmethod
    def read_metadata_together(cls, pes: Sequence["PEFiles"]) -> None:
        for files in pes:
            files._metadata = files.metadata

    @classmethod
    def read_together(cls, pes: Sequence["PEFiles"], kinds: Sequence[TableSchema]) -> None:
        """Reads tables of several PEs of this layout ahead of their use. Any that is amiss is left to `table`."""
        for kind in kinds:
            with contextlib.suppress(RunError):
                owners = [files for files in pes if kind.suffix in files.folders]
                parts = [files._lines_of(kind) for files in owners] if len(owners) > 1 else []
                if parts and all(part.body for part in parts) and (joint := parse_together(parts, kind)):
                    for files, table in zip(owners, joint[0].split(joint[1], kind), strict=True):
                        files._tables[kind.suffix] = table

    def _lines_of(self, kind: TableSchema) -> Lines:
        data = read_bytes(self.file(kind.suffix), _MOST_BYTES_TOGETHER)
        body = data.find(b"\n") + 1
        return Lines(self.pe, data[:body], memoryview(data)[body:])

    def _read(self, kind: TableSchema) -> Table:
        if (path := self.path(kind.suffix)) is None:
            return empty_table(kind)
        finished = self.metadata.finished
        with reading(path):
            table = read_table(path, kind, lambda what: self.problems.add(f"{kind.suffix}: {what}"), finished)
        if "pe" in table.numbers:
            others = table.numbers["pe"][table.numbers["pe"] != self.pe]
            if len(others):
                raise RunError(f"{path} holds rows of PE {others[0]}; each PE's rows belong in its own file")
        if len(table.labels.get("context", ())) > schema.MAX_CONTEXTS:
            raise RunError(f"{path}: more contexts than the limit of {schema.MAX_CONTEXTS:,}")
        return table


def read_ahead(pes: Sequence[PEFiles], *suffixes: str) -> Iterator[PEFiles]:
    """Yields a copy of each PE, so that its tables are freed with it, and prefetches the files of the next few."""
    for files in pes[:_PES_AHEAD]:
        files.prefetch(*suffixes)
    for ahead, files in enumerate(pes, _PES_AHEAD):
        if ahead < len(pes):
            pes[ahead].prefetch(*suffixes)
        yield type(files)(files.pe, files.pes, files.offset_ns, files.folders, files.clock)
