"""A file's bytes, or its JSON. This needs only the standard library, since `pcntr run` uses it."""

import contextlib
import json
import os
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

from pcntr.errors import RunError
from pcntr.format import schema


@contextlib.contextmanager
def reading(path: str, most_bytes: int = schema.MAX_CSV_BYTES) -> Iterator[None]:
    """Refuses a file past the limit, and turns a failure to read or to hold it into a `RunError` that names it."""
    try:
        if os.path.getsize(path) > most_bytes:
            raise RunError(f"{path}: larger than the limit of {most_bytes >> 20:,} MiB")
        yield
    except OSError as error:
        raise RunError(f"cannot read {path}: {error.strerror}") from None
    except MemoryError:
        raise RunError(f"{path}: too large for the memory that this process may use (see ulimit -v)") from None


def read_bytes(path: str, most_bytes: int = schema.MAX_CSV_BYTES) -> bytes:
    with reading(path, most_bytes), open(path, "rb", buffering=0) as file:
        return file.read()


def read_ranges(path: str, ranges: Sequence[Sequence[int]]) -> list[bytes]:
    """The bytes from each start to its end."""
    if not ranges:
        return []
    try:
        with open(path, "rb", buffering=0) as file:
            return [file.read(end - file.seek(start)) for start, end in ranges]
    except OSError as error:
        raise RunError(f"cannot read {path}: {error.strerror}") from None


def read_object(path: str) -> dict[str, Any] | None:
    """The JSON object in a file. None if it holds none, as when its PE was killed while writing it."""
    with reading(path, schema.MAX_JSON_BYTES), open(path, "rb", buffering=0) as file:
        return parse_object(file.read())


def parse_object(data: bytes) -> dict[str, Any] | None:
    encoding = "utf-8" if data[:2] == b'{"' else json.detect_encoding(data)
    try:
        value = _DECODER.decode(data.decode(encoding, "surrogatepass"))
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def number(text: str) -> int | float:
    """Tools that know only floats save 1 as 1.0 or 1e0."""
    return int(Decimal(text)) if float(text).is_integer() else float(text)


_DECODER = json.JSONDecoder(parse_float=number)
