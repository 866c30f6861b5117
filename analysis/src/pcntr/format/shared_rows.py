"""Finds each PE's lines in a CSV file that a host shares, so that they can be read without the others'."""

import io
from collections.abc import Sequence
from itertools import islice
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcntr.format import resaved, schema
from pcntr.format.files import read_bytes, read_ranges, reading
from pcntr.format.indexes import INDEXES, Stamp, stamp
from pcntr.format.schema import TableSchema

_BLOCK_BYTES = 1 << 20
_TIME_BYTES = 24
_PE_BYTES = 8
_COMPARED_BYTES = 256
_NEWLINE, _COMMA = b"\n,"
_PADDING = b"\n" * (_TIME_BYTES + 2 * _PE_BYTES)
_LOW_BYTES = np.array([(1 << 8 * count) - 1 for count in range(_PE_BYTES + 1)], np.uint64)
_NO_STRETCHES = np.empty((3, 0), np.int64)


class _EditedError(Exception):
    """The file is not as pcntr writes it."""


class SharedRows(NamedTuple):
    """The index of a shared CSV file."""

    path: str
    stamp: Stamp | None
    header: bytes
    stretches: NDArray[np.int64]
    """The PE, start and end of each stretch of one PE's lines, sorted by PE and start."""
    scanned: int = 0
    """Where the last whole line ends. A file that has grown is scanned from there."""
    last_bytes: bytes = b""
    """Those before `scanned`, which tell a file that has grown from one that was replaced."""
    restored: bytes | None = None
    """If the file was edited: its table as pcntr would write it. `stretches` then refer to this."""

    @property
    def memory(self) -> int:
        return self.stretches.nbytes + len(self.restored or b"") + 1024

    def lines(self, pes: Sequence[int], after: int = 0, before: int = schema.MAX_SHARED_BYTES) -> list[bytes]:
        """Each PE's lines that begin within these offsets. Some may be cut short, but each has its newline."""
        if not self.stretches.size:
            return [b""] * len(pes)
        firsts, lasts = (self.stretches[0].searchsorted(pes, side).tolist() for side in ("left", "right"))
        ranges = [self.stretches[1:, first:last].T for first, last in zip(firsts, lasts, strict=True)]
        if after or before < schema.MAX_SHARED_BYTES:
            ranges = [own[(own[:, 1] > after) & (own[:, 0] < before)].clip(after, before) for own in ranges]
        every = np.concatenate(ranges).tolist()
        restored = self.restored
        pieces = iter(read_ranges(self.path, every) if restored is None else [restored[slice(*of)] for of in every])
        found = [b"".join(islice(pieces, len(own))) for own in ranges]
        return [lines if not lines or lines.endswith(b"\n") else lines + b"\n" for lines in found]


def shared_rows(path: str, kind: TableSchema) -> SharedRows:
    """A file that is missing, or has no whole header yet, has no rows."""
    earlier: SharedRows | None = INDEXES.get(path)
    as_of = stamp(path)
    if earlier is not None and earlier.stamp == as_of:
        return earlier
    index = SharedRows(path, as_of, kind.header + b"\n", _NO_STRETCHES)
    if as_of is not None:
        try:
            with reading(path, schema.MAX_SHARED_BYTES), open(path, "rb") as file:
                if earlier is not None and _has_grown(file, earlier, as_of):
                    index = earlier._replace(stamp=as_of)
                index = _scan(file, kind, index)
        except _EditedError:
            return restored_rows(path, kind)
    INDEXES.put(path, index)
    return index


def restored_rows(path: str, kind: TableSchema) -> SharedRows:
    """Reads the file as one that an editor or a spreadsheet saved. Raises `RunError` with the line that is at fault."""
    as_of = stamp(path)
    with reading(path):
        data = resaved.restore(path, read_bytes(path), kind, lambda _: None, finished=True)
    index = _scan(io.BytesIO(data), kind, SharedRows(path, as_of, b"", _NO_STRETCHES, restored=data))
    INDEXES.put(path, index)
    return index


def _has_grown(file: BinaryIO, earlier: SharedRows, now: Stamp) -> bool:
    if earlier.stamp is None or earlier.restored is not None:
        return False
    file.seek(earlier.scanned - len(earlier.last_bytes))
    is_longer = earlier.stamp[0] == now[0] and earlier.stamp[1] < now[1]
    return is_longer and file.read(len(earlier.last_bytes)) == earlier.last_bytes


def _scan(file: BinaryIO, kind: TableSchema, index: SharedRows) -> SharedRows:
    """Adds the lines from `index.scanned` on."""
    place, header, last_bytes = index.scanned, index.header, index.last_bytes
    file.seek(place)
    if not place:
        header = file.readline(schema.MAX_LINE_BYTES)
        if kind.header.startswith(header.rstrip(b"\0")) or header.startswith(b"\0\0\0\0"):
            return index
        if not _is_as_written(header, kind):
            raise _EditedError
        place, last_bytes = len(header), header
    earlier = index.stretches[:, index.stretches[1] < place]
    found = [np.minimum(earlier, [[schema.MAX_PES], [place], [place]])]
    rest = b""
    while block := file.read(_BLOCK_BYTES):
        block = rest + block
        whole = block.rfind(b"\n") + 1
        # A crashed host can leave any number of zeros. A row is never that long, so such a line is passed over.
        if whole or len(block) > schema.MAX_LINE_BYTES:
            whole = whole or len(block)
            found.append(_stretches(block, whole, kind) + np.array([[0], [place], [place]]))
            last_bytes = block[max(whole - _COMPARED_BYTES, 0) : whole]
        place, rest = place + whole, block[whole:]
    if rest:
        found.append(_stretches(rest + b"\n", len(rest) + 1, kind) + np.array([[0], [place], [place - 1]]))
    stretches = np.concatenate(found, axis=1)
    in_order = np.ascontiguousarray(stretches[:, np.argsort(stretches[0], kind="stable")])
    return index._replace(header=header, stretches=in_order, scanned=place, last_bytes=last_bytes)


def _is_as_written(header: bytes, kind: TableSchema) -> bool:
    """Another release may have more columns or fewer, but none in another order."""
    names = header.decode(errors="replace").removesuffix("\n").split(",")
    known = [name for name in names if name in kind.columns]
    leading = kind.columns.index("pe") + 1
    return (
        header.endswith(f",{schema.WHOLE}\n".encode())
        and tuple(names[:leading]) == kind.columns[:leading]
        and known == [name for name in kind.columns if name in known]
    )


def _windows(data: NDArray[np.uint8], starts: NDArray[np.int64], size: int) -> NDArray[np.uint8]:
    """A row of `size` bytes from each start."""
    overlapping: NDArray[np.void] = np.ndarray(len(data) - size + 1, f"V{size}", data.data, strides=(1,))
    return overlapping[starts].view(np.uint8).reshape(-1, size)


def _stretches(block: bytes, size: int, kind: TableSchema) -> NDArray[np.int64]:
    """Of the whole lines in the first `size` bytes. Only their `pe` cells are looked at, which is much of the speed."""
    if b'"' in block:  # pcntr quotes nothing, and a comma within quotes would pass for the end of a cell.
        raise _EditedError
    if b",1\n" not in block and block.count(b",\n") > 1:  # Rather than all be cut short, they may have lost `whole`.
        raise _EditedError
    data = np.frombuffer(block + _PADDING, np.uint8)
    ends = np.flatnonzero(data[:size] == _NEWLINE) + 1
    if not len(ends):
        return _NO_STRETCHES
    starts = np.append(0, ends[:-1])
    cells = starts
    if kind.columns[0] != "pe":
        cells = starts + (_windows(data, starts, _TIME_BYTES) == _COMMA).argmax(axis=1) + 1
    lengths = (_windows(data, cells, 2 * _PE_BYTES) == _COMMA).argmax(axis=1)
    is_there = (cells + lengths < ends) & (lengths <= _PE_BYTES) & ((cells == starts) | (data[cells - 1] == _COMMA))
    texts = _windows(data, cells, _PE_BYTES).view("<u8")[:, 0] & _LOW_BYTES[lengths * is_there]
    # What has no `pe` is empty, or cut short before it. With more cells than that, it was edited.
    for line in np.flatnonzero((texts == 0) & (ends - starts > 1)).tolist():
        if (text := block[starts[line] : ends[line]]).count(b",") > 1 and b"\0" not in text:
            raise _EditedError
    firsts = np.flatnonzero(np.append(True, texts[1:] != texts[:-1]))
    distinct, which = np.unique(texts[firsts], return_inverse=True)
    pes = np.array([_pe(text.to_bytes(_PE_BYTES, "little").rstrip(b"\0")) for text in distinct.tolist()])[which]
    stretches = np.array([pes, starts[firsts], np.append(starts[firsts[1:]], ends[-1])])
    return np.asarray(stretches[:, pes >= 0])


def _pe(text: bytes) -> int:
    if not text or b"\0" in text:
        return -1
    if not text.isdigit() or int(text) >= schema.MAX_PES:
        raise _EditedError
    return int(text)
