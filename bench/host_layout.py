"""Writes the files of format 2 from what each PE of a host would have written in format 1."""

import json
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path
from typing import Any

from pcntr import schema

_SPARE_SHARE = 0.25
_AFTER_BREAK = (
    "clock",
    "settings",
    "modules",
    "finished",
    "collector",
    "runtimes",
    "counters",
    "contexts",
    "groups",
    "phases",
    "fabric",
    "communicators",
    "queues",
    "standstill",
    "left_out",
    "warnings",
    "tables",
    "cpus",
    "sites",
    "frames",
)


@dataclass
class Output:
    """All that one PE wrote."""

    pe: int
    metadata: dict[str, Any]
    sites: dict[str, Any] | None
    bodies: dict[schema.TableSchema, bytes]
    """Each table's lines in the columns of its schema, without the header."""
    provisional: dict[schema.TableSchema, bytes] = field(default_factory=dict)
    """The lines that follow those."""


def in_pieces(document: dict[str, Any], between: str) -> str:
    """As the C side writes it, with a break before some of the members."""
    members = (json.dumps({key: value}, separators=(",", ":"))[1:-1] for key, value in document.items())
    return (
        "{"
        + ",".join(between * (key in _AFTER_BREAK) + text for key, text in zip(document, members, strict=True))
        + "}"
    )


def slot(pe: int, part: str, version: int, value: dict[str, Any] | None) -> bytes:
    written = "null" if value is None else in_pieces(value, "\t")
    checked = f'"pe":{pe},"part":"{part}","version":{version},"value":{written}}}'
    record = f'{{"crc32":"{zlib.crc32(checked.encode()):08x}",{checked}'
    return f"\n{record}\n{' ' * int(len(record) * _SPARE_SHARE)}".encode()


def shared_lines(kind: schema.TableSchema, body: bytes) -> bytes:
    """The same lines in the columns of the shared file."""
    if schema.SHARED_TABLES[kind.suffix] is not schema.EVENTS:
        return body.replace(b"\n", b",1\n")
    cells = {name: f"{{{place}}}" for place, name in enumerate(kind.columns)}
    cells |= {"table": kind.suffix.removesuffix(".csv"), schema.WHOLE: "1"}
    row = ",".join(cells.get(name, "") for name in schema.EVENTS.columns) + "\n"
    return "".join(row.format(*line.split(",")) for line in body.decode().splitlines()).encode()


def _appends(output: Output, suffix: str, size: int) -> Iterator[bytes]:
    """Each is one write of about `size` bytes."""
    for kind in schema.TABLES_IN[suffix]:
        if kind is not schema.PEERS or output.metadata.get("finished"):
            lines, start = shared_lines(kind, output.bodies.get(kind, b"")), 0
            while start < len(lines):
                end = lines.find(b"\n", start + size) + 1 or len(lines)
                yield b"\n" + lines[start:end]
                start = end


def _record_slots(output: Output) -> tuple[bytes, bytes]:
    """The PE's slots in the files of metadata and of sites. One of each pair holds an earlier version."""
    pe, metadata = output.pe, output.metadata | {"format": schema.HOST_FORMAT}
    latest = dict.fromkeys((schema.SAMPLES.suffix, schema.MESSAGES.suffix, schema.EVENTS.suffix), "")
    for kind, body in output.provisional.items():
        latest[schema.SHARED_FILES[kind.suffix]] += shared_lines(kind, body).decode()
    running = metadata | {"finished": False, "ended_by": None, "end_ns": None}
    own = slot(pe, "metadata", 1, running) + slot(pe, "metadata", 2, metadata) + slot(pe, "latest", 1, latest)
    if output.sites is None:
        return own, b""
    peers = {schema.PEERS.suffix: shared_lines(schema.PEERS, output.bodies.get(schema.PEERS, b"")).decode()}
    last = output.sites if metadata.get("finished") else output.sites | peers
    return own, slot(pe, "sites", 3, last) + slot(pe, "sites", 2, output.sites | {"time_ns": 0} | peers)


def write_host(directory: Path, host: str, outputs: Sequence[Output], append_bytes: int = 1 << 16) -> None:
    """The PEs take turns to append."""
    path = f"{directory}/host-{host}-{zlib.crc32(host.encode()):08x}"
    for suffix, shared in {shared.suffix: shared for shared in schema.SHARED_TABLES.values()}.items():
        if suffix != schema.WAITS.suffix or any(schema.WAITS in output.bodies for output in outputs):
            turns = zip_longest(*(_appends(output, suffix, append_bytes) for output in outputs), fillvalue=b"")
            with open(f"{path}.{suffix}", "wb") as file:
                file.writelines([shared.header + b"\n", *(append for turn in turns for append in turn)])
    slots = zip(*map(_record_slots, outputs), strict=True)
    for suffix, parts in zip((schema.METADATA_SUFFIX, schema.SITES_SUFFIX), slots, strict=True):
        Path(f"{path}.{schema.SHARED_FILES[suffix]}").write_bytes(b"".join(parts))
