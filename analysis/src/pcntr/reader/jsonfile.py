"""JSON files, and typed access to values that a damaged or edited file may have in any shape."""

import json
import os
from typing import Any

from pcntr import schema
from pcntr.errors import RunError
from pcntr.reader.table import read_bytes

Json = dict[str, Any]


def read_object(path: str) -> Json | None:
    """None if the file does not hold a JSON object, as when its PE was killed while making it."""
    if os.path.exists(path) and os.path.getsize(path) > schema.MAX_JSON_BYTES:
        raise RunError(f"{path}: larger than the limit of {schema.MAX_JSON_BYTES >> 20} MiB")
    try:
        value = json.loads(read_bytes(path))
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def count(value: object, most: int = 2**64 - 1) -> int | None:
    return value if type(value) is int and 0 <= value <= most else None


def nanoseconds(value: object) -> int | None:
    return count(value, schema.MAX_TIME_NS)


def text(value: object) -> str | None:
    if not isinstance(value, str):
        return None
    return value if value.isascii() else value.encode(errors="replace").decode()


def mapping(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def sequence(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def objects(value: object) -> list[Json]:
    return [item for item in sequence(value) if isinstance(item, dict)]
