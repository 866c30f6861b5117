"""The files of one PE, each read on first use."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import pandas as pd

from pcntr import schema
from pcntr.errors import RunError
from pcntr.reader.jsonfile import read_object
from pcntr.reader.metadata import Metadata, read_metadata
from pcntr.reader.sites import SitesFile, parse_sites
from pcntr.reader.table import Table, empty_table, read_bytes, read_table
from pcntr.schema import TableSchema

_PES_AHEAD = 8


@dataclass
class PEFiles:
    """Times in the files count from this PE's own start; add `offset_ns` for the run's time line."""

    pe: int
    pes: int
    offset_ns: int
    folders: dict[str, str]
    problems: set[str] = field(default_factory=set)
    """Damage met while reading, each starting with the suffix of the file."""
    _tables: dict[str, Table] = field(default_factory=dict)
    _metadata: Metadata | None = None
    _sites: SitesFile | None = None

    def path(self, suffix: str) -> str | None:
        folder = self.folders.get(suffix)
        return None if folder is None else f"{folder}/{schema.file_name(self.pe, suffix)}"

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
            self._metadata = read_metadata(self.path(schema.METADATA_SUFFIX))
        return self._metadata

    @property
    def sites(self) -> SitesFile:
        if self._sites is None:
            path = self.path(schema.SITES_SUFFIX)
            raw = read_object(path) if path else {}
            if raw is None:
                self.problems.add(f"{schema.SITES_SUFFIX}: the file is not valid JSON, so its call sites are left out")
            self._sites = parse_sites(raw or {}, self.metadata)
        return self._sites

    def table(self, kind: TableSchema) -> Table:
        """A CSV file as numpy columns; without rows if there is no such file."""
        if kind.suffix not in self._tables:
            path = self.path(kind.suffix)
            self._tables[kind.suffix] = empty_table(kind) if path is None else self._read(path, kind)
        return self._tables[kind.suffix]

    def is_damaged(self, kind: TableSchema) -> bool:
        return any(problem.startswith(kind.suffix) for problem in self.problems)

    def may_have_paused(self) -> bool:
        """False if a glance at the phases file, much cheaper than parsing it, shows sampling on in every row."""
        path = self.path(schema.PHASES.suffix)
        data = read_bytes(path) if path else schema.PHASES.header
        return not data.startswith(schema.PHASES.header) or data.count(b",1\n") < data.count(b"\n") - 1

    def frame(self, kind: TableSchema) -> pd.DataFrame:
        """A CSV file as pandas, in time order."""
        frame = self.table(kind).frame(kind.columns, kind.required)
        return frame.sort_values("time_ns", kind="stable", ignore_index=True) if "time_ns" in frame else frame

    def _read(self, path: str, kind: TableSchema) -> Table:
        table = read_table(path, kind, lambda what: self.problems.add(f"{kind.suffix}: {what}"), self.metadata.finished)
        if "pe" in table.numbers:
            others = table.numbers["pe"][table.numbers["pe"] != self.pe]
            if len(others):
                raise RunError(f"{path} holds rows of PE {others[0]}; each PE's rows belong in its own file")
        if len(table.labels.get("context", ())) > schema.MAX_CONTEXTS:
            raise RunError(f"{path}: more contexts than the limit of {schema.MAX_CONTEXTS:,}")
        return table


def read_ahead(pes: Sequence[PEFiles], *suffixes: str) -> Iterator[PEFiles]:
    """A fresh copy of each PE, so that what is read goes with it, while the files of the next few are fetched."""
    for files in pes[:_PES_AHEAD]:
        files.prefetch(*suffixes)
    for ahead, files in enumerate(pes, _PES_AHEAD):
        if ahead < len(pes):
            pes[ahead].prefetch(*suffixes)
        yield PEFiles(files.pe, files.pes, files.offset_ns, files.folders)
