"""One PE's part of the files that its host shares. It reads as the PE's own files do in format 1."""

import contextlib
import os
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from pcntr.errors import RunError
from pcntr.format import records, schema
from pcntr.format.clock import HostClock
from pcntr.format.hosts import Host
from pcntr.format.metadata import checked_metadata
from pcntr.format.pe import PEFiles
from pcntr.format.schema import TableSchema
from pcntr.format.shared_rows import SharedRows, restored_rows, shared_rows
from pcntr.format.table import Lines, Table, concatenate, empty_table, parse_as_written, parse_together
from pcntr.format.values import Json, mapping
from pcntr.units import format_pes

CUT_SHORT = "a row is cut short and was left out"

_KINDS = {kind.suffix: kind for kind in schema.TABLES}


def open_pe(pe: int, pes: int, offset_ns: int, folders: dict[str, str], clock: HostClock | None = None) -> PEFiles:
    """`folders` is the PE's entry in a listing, of either layout."""
    return (HostPEFiles if isinstance(folders, Host) else PEFiles)(pe, pes, offset_ns, folders, clock)


class HostPEFiles(PEFiles):
    folders: Host

    def file(self, suffix: str) -> str:
        return self.folders.file(suffix)

    def has_file(self, suffix: str) -> bool:
        return schema.SHARED_FILES[suffix] in self.folders

    def path(self, suffix: str) -> str | None:
        """The shared file, if the PE has something in it."""
        if suffix in _KINDS:
            has_part = self.table(_KINDS[suffix]).rows > 0
        elif suffix == schema.SITES_SUFFIX:
            has_part = self._sites_record is not None
        else:
            has_part = suffix in schema.SHARED_FILES and self.has_file(suffix)
        return self.file(suffix) if has_part else None

    def describe(self, suffix: str, others: Sequence[int]) -> str:
        name = os.path.basename(self.file(suffix))
        table = f"the {_event_name(_KINDS[suffix])} of " if name.endswith(schema.EVENTS.suffix) else ""
        same = f" (and the same for {format_pes(others)})" if others else ""
        return f"{name}, {table}PE {self.pe}{same}"

    def size(self) -> int:
        return self.folders.bytes_per_pe

    def prefetch(self, *suffixes: str) -> None:
        """A shared file is scanned from its start to its end, so the system reads ahead by itself."""

    @cached_property
    def _sites_record(self) -> records.Record | None:
        return records.read_record(self.file(schema.SITES_SUFFIX), self.pe, records.SITES)

    @cached_property
    def _latest(self) -> Json:
        record = records.read_record(self.file(schema.METADATA_SUFFIX), self.pe, records.LATEST)
        return mapping(record and record.value)

    def _read_sites(self) -> Json:
        is_over = self.metadata.finished and not self.metadata.unreturned
        record = self._sites_record
        if record is None:
            return {}
        if record.value is None:
            self.problems.add(f"{schema.SITES_SUFFIX}: the record is cut short or edited, so its sites are left out")
        elif is_over and not record.is_newest:
            self.problems.add(f"{schema.SITES_SUFFIX}: the last record is cut short or edited; an earlier one is used")
        return record.value or {}

    def provisional_lines(self, shared: TableSchema) -> bytes:
        """Those that a record holds for this shared file."""
        if shared is schema.SHARED_PEERS:
            holder = mapping(self._sites_record and self._sites_record.value)
        else:
            holder = self._latest
        lines = holder.get(shared.suffix)
        return lines.encode(errors="replace") if isinstance(lines, str) else b""

    @property
    def _has_final_peers(self) -> bool:
        """Peers are appended before the record which says so. Until then they may be only a part."""
        sites = self._sites_record and self._sites_record.value
        return schema.PEERS.suffix not in sites if sites else self.metadata.finished

    @staticmethod
    def _appended(pes: Sequence["HostPEFiles"], index: SharedRows, shared: TableSchema) -> list[bytes]:
        found = zip(pes, index.lines([files.pe for files in pes]), strict=True)
        return [lines if shared is not schema.SHARED_PEERS or files._has_final_peers else b"" for files, lines in found]

    @classmethod
    def read_metadata_together(cls, pes: Sequence["HostPEFiles"]) -> None:  # type: ignore[override]
        for own in _by_host([files for files in pes if files._metadata is None]):
            path = own[0].file(schema.METADATA_SUFFIX)
            for files, record in zip(own, _records(own, schema.METADATA_SUFFIX, records.METADATA), strict=True):
                if (metadata := checked_metadata(record and record.value, path)).exists:
                    files._metadata = metadata
        super().read_metadata_together(pes)

    @classmethod
    def read_together(cls, pes: Sequence["HostPEFiles"], kinds: Sequence[TableSchema]) -> None:  # type: ignore[override]
        hosts = _by_host(pes)
        # What a record says of the rows holds for the files as they are after it, so the records come first.
        for own in hosts if len(pes) > 1 else ():
            for files, record in zip(own, _records(own, schema.SITES_SUFFIX, records.SITES), strict=True):
                files._sites_record = record
            for files, record in zip(own, _records(own, schema.METADATA_SUFFIX, records.LATEST), strict=True):
                files._latest = mapping(record and record.value)
        for shared in dict.fromkeys(schema.SHARED_TABLES[kind.suffix] for kind in kinds):
            with contextlib.suppress(RunError):  # It is raised again for whoever asks for that table.
                parts = {part.pe: part for own in hosts for part in cls._lines(own, shared)}
                if joint := parse_together([parts[files.pe] for files in pes], shared):
                    for kind in schema.TABLES_IN[shared.suffix]:
                        for files, table in zip(pes, _divide(pes, *joint, kind), strict=True):
                            files._tables.setdefault(kind.suffix, table)

    @classmethod
    def _lines(cls, pes: Sequence["HostPEFiles"], shared: TableSchema) -> list[Lines]:
        """Of PEs of one host."""
        provisional = [files.provisional_lines(shared) for files in pes]
        index = shared_rows(pes[0].file(shared.suffix), shared)
        bodies = zip(pes, cls._appended(pes, index, shared), provisional, strict=True)
        return [Lines(files.pe, index.header, appended + last) for files, appended, last in bodies]

    def _read(self, kind: TableSchema) -> Table:
        read_together([self], [kind])
        if kind.suffix in self._tables:
            return self._tables[kind.suffix]
        shared = schema.SHARED_TABLES[kind.suffix]
        index = shared_rows(self.file(kind.suffix), shared)
        appended = self.parse(index.header, self._appended([self], index, shared)[0], kind)
        if appended is None:
            index = restored_rows(index.path, shared)
            appended = self.parse(index.header, self._appended([self], index, shared)[0], kind)
        if appended is None:
            raise RunError(f"{index.path}: not a pcntr {shared.suffix} file")
        return self.with_provisional(appended, index.header, kind)

    def parse(self, header: bytes, lines: bytes, kind: TableSchema) -> Table | None:
        """The rows of `kind` among lines of its shared file, without those cut short. None if the rest is amiss."""
        shared, commas = schema.SHARED_TABLES[kind.suffix], header.count(b",")
        kept = []
        for line in lines.splitlines(keepends=True):
            if line.count(b",") >= commas and not line.endswith(b",\n") and b"\0" not in line:
                kept.append(line)
            elif shared is not schema.EVENTS or f",{_event_name(kind)},".encode() in line:
                self.problems.add(f"{kind.suffix}: {CUT_SHORT}")
        if not kept:
            return empty_table(kind)
        table = parse_as_written(header + b"".join(kept), shared)
        return table and _divide([self], table, [table.rows], kind)[0]

    def with_provisional(self, appended: Table, header: bytes, kind: TableSchema, since_ns: int = 0) -> Table:
        """Adds the provisional rows from `since_ns` on. `header` is that of the shared file."""
        shared = schema.SHARED_TABLES[kind.suffix]
        if not (lines := self.provisional_lines(shared)):
            return appended
        # An editor may have added columns to the file, which the record lacks.
        has_our_columns = lines.partition(b"\n")[0].count(b",") == shared.header.count(b",")
        provisional = self.parse(shared.header + b"\n" if has_our_columns else header, lines, kind)
        if provisional is None or (provisional.numbers["pe"] != self.pe).any():
            raise RunError(f"{self.file(kind.suffix)}: the provisional rows of PE {self.pe} do not fit its columns")
        if since_ns:
            provisional = provisional.take(np.flatnonzero(provisional.signed("time_ns") >= since_ns))
        return _settle(concatenate([appended, provisional]), kind, provisional.rows)


def _by_host(pes: Sequence[HostPEFiles]) -> list[list[HostPEFiles]]:
    hosts: dict[int, list[HostPEFiles]] = {}
    for files in pes:
        hosts.setdefault(id(files.folders), []).append(files)
    return list(hosts.values())


def _records(pes: Sequence[HostPEFiles], suffix: str, part: str) -> list[records.Record | None]:
    return records.read_records(pes[0].file(suffix), [files.pe for files in pes], part)


def _event_name(kind: TableSchema) -> str:
    return kind.suffix.removesuffix(".csv")


def _divide(pes: Sequence[HostPEFiles], joint: Table, counts: list[int], kind: TableSchema) -> list[Table]:
    """Each PE's table of `kind`, from `counts` rows of each in the columns of the shared file."""
    shared = schema.SHARED_TABLES[kind.suffix]
    if shared is schema.EVENTS:
        if _event_name(kind) not in joint.labels["table"]:
            return [empty_table(kind)] * len(pes)
        rows = np.flatnonzero(joint.codes["table"] == joint.labels["table"].index(_event_name(kind)))
        joint = joint.only(kind.columns).take(rows)
        counts = np.diff(rows.searchsorted(np.cumsum(counts)), prepend=0).tolist()
        for name in kind.required:
            if joint.is_empty(name).any():
                raise RunError(f"{pes[0].file(kind.suffix)}: {name} is empty in a row of {_event_name(kind)}")
    tables = joint.split(counts, kind)
    return [
        _settle(table, kind, files.provisional_lines(shared).count(b"\n")) if table.rows > 1 else table
        for files, table in zip(pes, tables, strict=True)
    ]


def _settle(table: Table, kind: TableSchema, provisional: int) -> Table:
    """The last rows are `provisional`, and may be older than rows that were appended since."""
    if not provisional or kind not in (schema.SAMPLES, schema.CALLS, schema.SENDS, schema.MESSAGES):
        return table
    times = table.signed("time_ns")
    if kind is schema.MESSAGES:  # Its rows add up, and the later ones include these.
        is_outdated = times[-1] < times[:-provisional].max(initial=0)
        return table.take(np.arange(table.rows - provisional)) if is_outdated else table
    return table.take(np.argsort(times, kind="stable")) if (times[1:] < times[:-1]).any() else table


def read_together(pes: Sequence[PEFiles], kinds: Sequence[TableSchema]) -> None:
    """Reads the metadata and these tables of several PEs, of either layout, faster than each would read its own."""
    for layout in {type(files) for files in pes}:
        own = [files for files in pes if type(files) is layout]
        # The metadata counts the rows that were written before it, so it must be read before them.
        layout.read_metadata_together(own)
        if kinds:
            layout.read_together(own, kinds)
