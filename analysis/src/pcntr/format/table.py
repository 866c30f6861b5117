"""One CSV file as numpy columns."""

import functools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from pcntr.errors import RunError
from pcntr.format import resaved, schema
from pcntr.format.files import read_bytes
from pcntr.format.schema import TableSchema

_HEADER = re.compile(rb"([a-z0-9_]+(?:,[a-z0-9_]+)*)\n")
_NEWLINE = ord("\n")
_POOL = pa.system_memory_pool()
_READ = pyarrow.csv.ReadOptions(use_threads=False, block_size=1 << 24)


@dataclass
class Table:
    """Numbers are uint64, with 0 in empty cells; text columns are codes into `labels`."""

    rows: int
    numbers: dict[str, NDArray[np.uint64]]
    empty: dict[str, NDArray[np.bool_]]
    """Which cells are empty, for the columns that have any."""
    codes: dict[str, NDArray[np.int32]]
    labels: dict[str, list[str]]

    def signed(self, column: str) -> NDArray[np.int64]:
        return self.numbers[column].view(np.int64)

    def is_empty(self, column: str) -> NDArray[np.bool_]:
        """Which cells of a column are empty."""
        if column in self.codes:
            return np.asarray(np.array([not label for label in self.labels[column]], bool)[self.codes[column]])
        return self.empty[column] if column in self.empty else np.zeros(self.rows, bool)

    def is_blank(self, column: str) -> bool:
        """Whether all its cells are empty."""
        may_be = "" in self.labels[column] if column in self.codes else column in self.empty
        return not self.rows or (may_be and bool(np.count_nonzero(self.is_empty(column)) == self.rows))

    def only(self, columns: Sequence[str]) -> "Table":
        parts = (self.numbers, self.empty, self.codes, self.labels)
        kept: list[dict[str, Any]] = [{name: of[name] for name in columns if name in of} for of in parts]
        return Table(self.rows, *kept)

    def take(self, rows: NDArray[np.int64]) -> "Table":
        return Table(
            len(rows),
            {name: column[rows] for name, column in self.numbers.items()},
            {name: picked for name, column in self.empty.items() if (picked := column[rows]).any()},
            {name: column[rows] for name, column in self.codes.items()},
            self.labels,
        )

    def split(self, counts: Sequence[int], kind: TableSchema) -> list["Table"]:
        """Consecutive parts with the columns of `kind`, each as if it had been read from a file of its own."""
        parts = [slice(end - count, end) for count, end in zip(counts, accumulate(counts), strict=True) if count]
        numbers = [(name, self.numbers[name]) for name in kind.columns if name not in kind.text]
        tables = [Table(of.stop - of.start, {name: column[of] for name, column in numbers}, {}, {}, {}) for of in parts]
        for name in (name for name in self.empty if parts and name in kind.columns):
            has_any = np.logical_or.reduceat(self.empty[name], [part.start for part in parts]).tolist()
            for table, part, is_needed in zip(tables, parts, has_any, strict=True):
                if is_needed:
                    table.empty[name] = self.empty[name][part]
        for name in kind.text:
            own = _with_own_labels(self.codes[name], self.labels[name], parts)
            for table, (codes, labels) in zip(tables, own, strict=True):
                table.codes[name], table.labels[name] = codes, labels
        filled, none = iter(tables), empty_table(kind)
        return [next(filled) if count else none for count in counts]

    def frame(self, columns: tuple[str, ...], required: tuple[str, ...] = ()) -> pd.DataFrame:
        """As pandas, with NA in empty cells. Required columns that identify a row become plain int64."""
        data: dict[str, object] = {}
        for name in columns:
            if name in self.codes:
                texts = np.array([label or None for label in self.labels[name]], dtype=object)
                data[name] = pd.array(texts[self.codes[name]], dtype="string")
            elif name in required and name not in schema.PEER_VALUES:
                data[name] = self.signed(name)
            else:
                data[name] = pd.arrays.IntegerArray(self.numbers[name], self.is_empty(name))
        return pd.DataFrame(data)


def _with_own_labels(
    codes: NDArray[np.int32], labels: list[str], parts: list[slice]
) -> list[tuple[NDArray[np.int32], list[str]]]:
    """For each of the consecutive parts, its codes into the labels that it uses."""
    if len(labels) == 1 or not parts:
        return [(codes[part], labels) for part in parts]
    owners = np.repeat(np.arange(len(parts)), [part.stop - part.start for part in parts])
    is_used = np.zeros((len(parts), len(labels)), bool)
    is_used[owners, codes] = True
    renumbered = (np.cumsum(is_used, axis=1, dtype=np.int32) - 1)[owners, codes]
    return [(renumbered[of], list(compress(labels, used))) for of, used in zip(parts, is_used.tolist(), strict=True)]


def concatenate(tables: Sequence[Table]) -> Table:
    """The rows of one or more tables of one kind."""
    filled = [table for table in tables if table.rows]
    if len(filled) <= 1:
        return filled[0] if filled else tables[0]
    first = filled[0]
    numbers = {name: np.concatenate([table.numbers[name] for table in filled]) for name in first.numbers}
    with_empty = {name for table in filled for name in table.empty}
    empty = {name: np.concatenate([table.is_empty(name) for table in filled]) for name in with_empty}
    joint = Table(sum(table.rows for table in filled), numbers, empty, {}, {})
    for name in first.codes:
        numbering = {label: code for code, label in enumerate(first.labels[name])}
        parts = []
        for table in filled:
            codes = table.codes[name]
            if table.labels[name] != first.labels[name]:
                own = [numbering.setdefault(label, len(numbering)) for label in table.labels[name]]
                codes = np.array(own, np.int32)[codes]
            parts.append(codes)
        joint.codes[name], joint.labels[name] = np.concatenate(parts), list(numbering)
    return joint


class Lines(NamedTuple):
    """One PE's part of a CSV file."""

    pe: int
    header: bytes
    body: bytes | memoryview


def parse_together(parts: Sequence[Lines], kind: TableSchema) -> tuple[Table, list[int]] | None:
    """The rows of several PEs, and how many each has. None unless all are whole and just as pcntr writes them.

    Starting the parser costs as much as some 400 rows of samples, so small tables are much faster read together.
    """
    filled = [part for part in parts if part.body]
    if not filled:
        return empty_table(kind), [0] * len(parts)
    if any(part.header != filled[0].header or part.body[-1] != _NEWLINE for part in filled):
        return None
    table = parse_as_written(b"".join([filled[0].header, *(part.body for part in filled)]), kind)
    if table is None or schema.WHOLE in table.empty or len(table.labels.get("context", ())) > schema.MAX_CONTEXTS:
        return None
    counts = [int(np.count_nonzero(np.frombuffer(of.body, np.uint8) == _NEWLINE)) if of.body else 0 for of in parts]
    return (table, counts) if np.array_equal(table.signed("pe"), np.repeat([of.pe for of in parts], counts)) else None


def read_table(path: str, kind: TableSchema, warn: Callable[[str], None], finished: bool = True) -> Table:
    """Parse a file as pcntr wrote it or, more slowly, as an editor or a spreadsheet saved it again."""
    data = read_bytes(path)
    if _is_as_written(data, kind):
        whole = data.rfind(b"\n") + 1
        # Once a PE has finished, a last line without its newline may be whole: `resaved` decides.
        if whole == len(data) or (whole and not finished):
            table = _parse(data[:whole], kind)
            if table is not None:
                if whole < len(data):
                    warn(resaved.CUT_SHORT)
                return table
    table = _parse(resaved.restore(path, data, kind, warn, finished), kind)
    if table is None:
        raise RunError(f"{path}: not a pcntr {kind.suffix} file")
    return table


def parse_as_written(data: bytes, kind: TableSchema) -> Table | None:
    """Whole lines, from the header on; None unless they are just as pcntr writes them."""
    return _parse(data, kind) if _is_as_written(data, kind) else None


@functools.cache
def empty_table(kind: TableSchema) -> Table:
    table = _parse(kind.header + b"\n", kind)
    assert table is not None
    return table


def _is_as_written(data: bytes, kind: TableSchema) -> bool:
    """Whether it has a header of pcntr's, whatever its columns and their order, and no overlong line."""
    if not (header := _HEADER.match(data, 0, schema.MAX_LINE_BYTES)):
        return False
    names = header[1].decode().split(",")
    if len(set(names)) < len(names) or not set(names).issuperset(kind.required):
        return False
    step = schema.MAX_LINE_BYTES // 2
    return all(data.find(b"\n", start, start + step) >= 0 for start in range(0, len(data) - step, step))


@functools.cache
def _options(kind: TableSchema) -> pyarrow.csv.ConvertOptions:
    text = pa.dictionary(pa.int32(), pa.string())
    types = {name: text if name in kind.text else pa.uint64() for name in kind.columns}
    return pyarrow.csv.ConvertOptions(
        column_types=types,
        include_columns=kind.columns,
        include_missing_columns=True,
        null_values=[""],
        strings_can_be_null=False,
    )


def _parse(data: bytes, kind: TableSchema) -> Table | None:
    """None if anything is amiss; `resaved` then repairs it or says what and where."""
    try:
        # Arrow's own pool hands its pages back after every small file, which costs a fifth of the time.
        parsed = pyarrow.csv.read_csv(
            pa.BufferReader(data), read_options=_READ, convert_options=_options(kind), memory_pool=_POOL
        )
    except pa.ArrowInvalid:
        return None
    rows = parsed.num_rows
    table = Table(rows, {}, {}, {}, {})
    zeros, everywhere = np.zeros(rows, np.uint64), np.ones(rows, bool)
    for name, chunks in zip(kind.columns, parsed.columns, strict=True):
        column = chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()
        if name in kind.text and column.null_count:  # The file lacks this column.
            table.codes[name], table.labels[name] = np.zeros(rows, np.int32), [""]
        elif name in kind.text:
            table.codes[name] = column.indices.to_numpy()
            table.labels[name] = column.dictionary.to_pylist()
            if not all(resaved.is_plain_label(name, label, kind) for label in table.labels[name]):
                return None
        elif not column.null_count:
            table.numbers[name] = column.to_numpy()
        elif name in kind.required:
            return None
        elif column.null_count == rows:
            table.numbers[name], table.empty[name] = zeros, everywhere
        else:
            valid, values = column.buffers()
            known = np.unpackbits(np.frombuffer(valid, np.uint8), count=rows, bitorder="little").view(bool)
            table.numbers[name], table.empty[name] = np.frombuffer(values, np.uint64, rows) * known, ~known
    if rows and any(
        table.numbers[name].max() > most for name, most in resaved.LARGEST.items() if name in table.numbers
    ):
        return None
    return table
