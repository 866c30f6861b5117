"""Turns a CSV file that an editor or a spreadsheet saved again back into what pcntr wrote, or says why it cannot."""

import csv
import json
import re
from collections.abc import Callable, Iterator
from decimal import Decimal

from pcntr.errors import RunError
from pcntr.format import schema
from pcntr.format.schema import TableSchema

CUT_SHORT = "the last line is cut short and was left out"
LARGEST = {"time_ns": schema.MAX_TIME_NS, "pe": schema.MAX_PES - 1, "peer": schema.MAX_PES - 1, "phase": 2**62}

_DELIMITERS = ",;\t|"
_MOST_LINES_ABOVE_HEADER = 100
_SPREADSHEET_DIGITS = 15
_WINDOWS_NO_BREAK_SPACE = "\udca0"
"""The byte 0xA0, which separates thousands in some locales. It is not UTF-8, so it is decoded to this."""
_UNKNOWN = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"}
_CALL = re.compile(r"[A-Za-z0-9_:.\-]+")
_NAME = re.compile(r"[a-z_]+(:[0-9]+)?")
_ZERO_FRACTION = re.compile(r"([0-9]+)[.,]0*")
_GROUPED = re.compile(r"([1-9][0-9]{0,2}([,.' \u00a0\u202f\u2019])[0-9]{3}(?:\2[0-9]{3})*)(?:(?!\2)[.,]0+)?")
_SCIENTIFIC = re.compile(r"[0-9]+(?:[.,][0-9]*)?[eE][-+]?[0-9]{1,3}")
_REMEDY = "use the original file, or import the columns as text before saving"


def is_plain_label(column: str, label: str, kind: TableSchema) -> bool:
    if not label:
        return column not in kind.required
    return bool((_CALL if column == "call" else _NAME).fullmatch(label))


def restore(path: str, data: bytes, kind: TableSchema, warn: Callable[[str], None], finished: bool) -> bytes:
    """The same table with pcntr's own header, separators and spelling of numbers."""
    lines = _lines(path, data) if data.strip(b"\0") else [""]
    unterminated = bool(lines[-1].strip())
    restored = [",".join(kind.columns)]
    if len(lines) == 1 and restored[0].startswith(lines[0]):
        warn("the file is empty, or ends within its header")
        return f"{restored[0]}\n".encode()
    header_line, delimiter, names = _find_header(path, lines, kind)
    places = [names.index(column) if column in names else None for column in kind.columns]
    width = max(index for index, name in enumerate(names) if name) + 1
    long_numbers: list[tuple[int, str]] = []
    previous: list[str] = []
    unmarked = 0
    # In a file that a host shares, any row may be cut short, and a column of its own tells which.
    marker = names.index(schema.WHOLE) if schema.WHOLE in kind.columns and schema.WHOLE in names else None
    if marker is not None:
        lines, unterminated = ["" if "\0" in line else line for line in lines], False
    for number, cells in _rows(path, lines, header_line, delimiter):
        if marker is not None and (len(cells) <= marker or cells[marker].lower() in _UNKNOWN):
            unmarked += len(cells) > marker
            continue
        if number == len(lines) and unterminated and (not finished or _is_cut(cells, previous, width, names)):
            warn(CUT_SHORT)
        elif cells[0].lower().replace(" ", "_") != names[0] or _names(cells) != names:
            try:
                if len(cells) < width or any(cells[len(names) :]):
                    raise ValueError(f"{len(cells)} cells, but the header has {width}")
                values = [
                    "1"
                    if column == schema.WHOLE
                    else _cell(column, "" if place is None else cells[place], kind, delimiter)
                    for column, place in zip(kind.columns, places, strict=True)
                ]
            except ValueError as error:
                raise RunError(f"{path}, line {number}: {error}") from None
            long_numbers += [(number, text) for text in values if len(text) > _SPREADSHEET_DIGITS and text.isdigit()]
            restored.append(",".join(values))
            previous = cells
    if unmarked > 1 and not previous:
        raise RunError(f"{path}: the column {schema.WHOLE} is empty in every row; use the original file")
    _refuse_rounded(path, long_numbers)
    return "\n".join([*restored, ""]).encode()


def _is_cut(cells: list[str], previous: list[str], width: int, names: list[str]) -> bool:
    """Whether a last line without a newline was cut short. An editor may have dropped only the newline."""
    if len(cells) < width:
        return True
    if not previous or names[0] != "time_ns" or names[width - 1] != "library_ns":
        return False
    # library_ns grows with time, so it has lost digits if it fell.
    return (len(cells[0]), cells[0]) > (len(previous[0]), previous[0]) and len(cells[width - 1]) < len(
        previous[width - 1]
    )


def _lines(path: str, data: bytes) -> list[str]:
    try:
        text = data.decode(json.detect_encoding(data), "surrogateescape")
    except UnicodeDecodeError as error:
        raise RunError(f"{path}: {error}") from None
    # A file system that lost power can leave zeros at the end; DOS editors leave a Ctrl-Z.
    lines = re.split(r"\r\n?|\n", text.rstrip("\0\x1a").replace(_WINDOWS_NO_BREAK_SPACE, "\u00a0"))
    for number, line in enumerate(lines, 1):
        if len(line) > schema.MAX_LINE_BYTES:
            raise RunError(f"{path}, line {number}: longer than the limit of {schema.MAX_LINE_BYTES:,} bytes")
    return lines


def _names(cells: list[str]) -> list[str]:
    return [re.sub(r"[\s\-]+", "_", cell.strip().strip('"').lower()) for cell in cells]


def _find_header(path: str, lines: list[str], kind: TableSchema) -> tuple[int, str, list[str]]:
    closest = list(kind.required)
    for number, line in enumerate(lines[:_MOST_LINES_ABOVE_HEADER], 1):
        for delimiter in _DELIMITERS:
            names = _names(line.split(delimiter))
            absent = [column for column in kind.required if column not in names]
            closest = min(closest, absent, key=len)
            if not absent:
                for column in kind.columns:
                    if names.count(column) > 1:
                        raise RunError(f"{path}, line {number}: the header has the column {column} twice")
                return number, delimiter, names
    raise RunError(
        f"{path}, line 1: found no header with the column{'s' if len(closest) > 1 else ''} {', '.join(closest)}"
    )


def _rows(path: str, lines: list[str], header_line: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines[header_line:], delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            is_comment = cells and cells[0].startswith("#") and not any(map(str.isdigit, cells))
            if any(cells) and not is_comment:
                yield header_line + reader.line_num, cells
    except csv.Error as error:
        raise RunError(f"{path}, line {header_line + reader.line_num}: {error}") from None


def _cell(column: str, text: str, kind: TableSchema, delimiter: str) -> str:
    if text.lower() in _UNKNOWN:
        if column in kind.required:
            raise ValueError(f"{column} is empty")
        return ""
    if column in kind.text:
        label = text if column == "call" else text.lower()
        if not is_plain_label(column, label, kind):
            raise ValueError(f"{text[:40]!r} is no {column} that pcntr writes")
        return label
    try:
        value = _integer(text.removeprefix("'").removeprefix("+"), delimiter)
    except ValueError as error:
        raise ValueError(f"{column} is {text[:40]!r}, which {error}") from None
    most = LARGEST.get(column, 2**64 - 1)
    if value > most:
        raise ValueError(f"{column} is {text[:40]}, above the limit of {most:,}")
    return str(value)


def _integer(text: str, delimiter: str) -> int:
    if len(text) > 64:
        raise ValueError("is too long for a number")
    if text.isascii() and text.isdigit():
        return int(text)
    fraction, grouped = _ZERO_FRACTION.fullmatch(text), _GROUPED.fullmatch(text)
    # Between commas, a quoted comma can only separate thousands.
    if fraction and grouped and not (delimiter == grouped[2] == ","):
        raise ValueError(f"could be {fraction[1]} or {fraction[1]}000; save the numbers without separators or decimals")
    if grouped:
        return int(grouped[1].replace(grouped[2], ""))
    if fraction:
        return int(fraction[1])
    if _SCIENTIFIC.fullmatch(text):
        number = Decimal(text.replace(",", "."))
        if number and int(number.as_tuple().exponent) > 0:
            raise ValueError(f"has lost digits; {_REMEDY}")
        if number == int(number):
            return int(number)
    raise ValueError("is not a whole number of 0 or more")


def _refuse_rounded(path: str, long_numbers: list[tuple[int, str]]) -> None:
    """Refuses a table whose long numbers all have only zeros after the 15th digit, which is how spreadsheets round."""
    tails = "".join(text[_SPREADSHEET_DIGITS:] for text in {text for _, text in long_numbers})
    if len(tails) >= 6 and not tails.strip("0"):
        number, text = long_numbers[0]
        raise RunError(f"{path}, line {number}: {text} has lost the digits after the 15th; {_REMEDY}")
