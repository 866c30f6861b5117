"""The names and limits of the run format (docs/reference/run-format.md)."""

from dataclasses import dataclass, replace
from functools import cached_property

FORMAT = 1
"""That of the default layout, and of the JSON that the commands print."""
HOST_FORMAT = 2
LAYERS = ("call", "fabric")
TARGET_CONTEXT = "pe"
QUARTERS = 4

MAX_PES = 1 << 24
MAX_CONTEXTS = 1 << 24
MAX_LINE_BYTES = 1 << 16
MAX_CSV_BYTES = 1 << 32
MAX_SHARED_BYTES = 1 << 44
MAX_JSON_BYTES = 1 << 28
MAX_TIME_NS = 1 << 60

COUNTERS = (
    "issued_write",
    "completed_write",
    "issued_read",
    "completed_read",
    "target",
    "bytes_written",
    "bytes_read",
    "delivered_write",
    "errors",
)
PEAKS = ("peak_pending_write", "peak_pending_read")
QUARTER_OPS = tuple(f"ops_q{quarter}" for quarter in range(QUARTERS))
QUARTER_BYTES = tuple(f"bytes_q{quarter}" for quarter in range(QUARTERS))
TIMES = ("pending_ns", "overlap_ns", "library_ns")
SAMPLE_VALUES = (*COUNTERS, *PEAKS, *QUARTER_OPS, *QUARTER_BYTES, *TIMES)
PEER_VALUES = ("writes", "reads", "bytes_written", "bytes_read")
MESSAGE_COUNTERS = (
    "issued_send",
    "completed_send",
    "bytes_sent",
    "issued_receive",
    "completed_receive",
    "bytes_received",
)
QUEUE_DEPTHS = ("unexpected", "posted")
TOOL_INTERFACE = "tool-interface"
"""The action on the safe list that gives the depths of message queues."""


@dataclass(frozen=True, eq=False)
class TableSchema:
    """One kind of CSV file. Columns that are not `text` are unsigned 64-bit integers.

    A file may have its columns in any order, and others besides. One that it lacks is unknown, unless it is required.
    """

    suffix: str
    columns: tuple[str, ...]
    text: tuple[str, ...]
    required: tuple[str, ...]
    """Columns that must be there, with a value in every row."""

    @cached_property
    def header(self) -> bytes:
        return ",".join(self.columns).encode()


SAMPLES = TableSchema(
    "samples.csv",
    ("time_ns", "pe", "context", "layer", *SAMPLE_VALUES),
    text=("context", "layer"),
    required=("time_ns", "pe", "context", "layer"),
)
PEERS = TableSchema(
    "peers.csv",
    ("pe", "phase", "context", "peer", *PEER_VALUES),
    text=("context",),
    required=("pe", "phase", "context", *PEER_VALUES),
)
PHASES = TableSchema("phases.csv", ("time_ns", "pe", "phase", "sampling"), text=(), required=("time_ns", "pe", "phase"))
CALLS = TableSchema(
    "calls.csv",
    ("time_ns", "pe", "thread", "call", "site", "since_ns", "moved_ns"),
    text=("call",),
    required=("time_ns", "pe", "thread"),
)
MESSAGES = TableSchema(
    "messages.csv",
    ("time_ns", "pe", "communicator", "peer", *MESSAGE_COUNTERS),
    text=("communicator",),
    required=("time_ns", "pe", "communicator", *MESSAGE_COUNTERS),
)
QUEUES = TableSchema(
    "queues.csv",
    ("time_ns", "pe", "communicator", *QUEUE_DEPTHS),
    text=("communicator",),
    required=("time_ns", "pe", "communicator", *QUEUE_DEPTHS),
)
WAITS = TableSchema(
    "waits.csv",
    (
        *("time_ns", "pe", "thread", "event", "site", "ns", "key", "sequence", "peer", "detail"),
        *("longest_time_ns", "longest_ns", "longest_site"),
    ),
    text=("event",),
    required=("time_ns", "pe", "event"),
)
STATES = TableSchema(
    "states.csv",
    ("time_ns", "pe", "late_ns", "thread", "inside", "site", "calls", "need", "peer", "key", "step", "next", "instant"),
    text=("need",),
    required=("time_ns", "pe", "late_ns", "thread", "inside", "calls"),
)
NEEDS = ("step", "posted", "maybe_step", "lock", "maybe_lock", "anyone", "progress", "unknown", "retry")
CODE = TableSchema(
    "code.csv",
    ("time_ns", "pe", "thread", "site", "doing", "frame", "others", "instant"),
    text=("doing",),
    required=("time_ns", "pe", "doing"),
)
DOINGS = ("call", "computing", "kernel", "file", "running", "waiting", "sleeping")
STEPS = TableSchema("steps.csv", ("time_ns", "pe", "key", "steps"), text=(), required=("time_ns", "pe", "key"))
MOST_UNVISITED_ENDINGS = 64
"""After so many counts have ended between two snapshots, those that also began between them get no row in STEPS."""
CLOSEUPS = TableSchema(
    "closeups.csv",
    ("time_ns", "pe", "closeup", "site", "context", "layer", *COUNTERS, *QUARTER_OPS, *QUARTER_BYTES),
    text=("context", "layer"),
    required=("time_ns", "pe", "closeup", "context", "layer"),
)
EXCHANGES = TableSchema(
    "exchanges.csv",
    (
        *("time_ns", "pe", "closeup", "end_ns", "opening_site", "opening_call", "closing_site", "closing_call"),
        *("new_sites", "stretch_ns"),
    ),
    text=(),
    required=("time_ns", "pe", "closeup", "end_ns", "opening_site", "opening_call"),
)
SEND_COUNTERS = ("issued_send", "completed_send", "bytes_sent", "unsized_sends")
SENDS = TableSchema("sends.csv", ("time_ns", "pe", *SEND_COUNTERS), text=(), required=("time_ns", "pe", "issued_send"))
TRIPS = TableSchema(
    "trips.csv", ("time_ns", "pe", "end_ns", "trip", "id"), text=("trip",), required=("time_ns", "pe", "trip", "id")
)
TRIP_KINDS = ("small_meeting", "meeting", "send", "small_receive", "receive", "round_trip")
TABLES = (
    SAMPLES,
    PEERS,
    PHASES,
    CALLS,
    MESSAGES,
    QUEUES,
    WAITS,
    CLOSEUPS,
    EXCHANGES,
    STATES,
    STEPS,
    SENDS,
    CODE,
    TRIPS,
)
"""Every kind of CSV file in a run."""

METADATA_SUFFIX = "json"
SITES_SUFFIX = "sites.json"
INIT_SUFFIX = "init.json"
RUN_ID_FILE = "run-id"
LAUNCHER_FILE = "launcher.json"
REPORT_FILE = "report.html"

WHOLE = "whole"
"""The last column of a file that a host shares. A row that was cut short has no value in it."""
_EVENT_TABLES = (PHASES, CALLS, EXCHANGES, QUEUES, SENDS, TRIPS)
EVENTS = TableSchema(
    "events.csv",
    (*dict.fromkeys(("time_ns", "pe", "table", *(name for kind in _EVENT_TABLES for name in kind.columns))), WHOLE),
    text=("table", *(name for kind in _EVENT_TABLES for name in kind.text)),
    required=("time_ns", "pe", "table"),
)
SHARED_TABLES = {
    kind.suffix: EVENTS if kind in _EVENT_TABLES else replace(kind, columns=(*kind.columns, WHOLE)) for kind in TABLES
}
"""In format 2, the shared CSV file that holds each of `TABLES`, by that table's suffix."""
SHARED_PEERS = SHARED_TABLES[PEERS.suffix]
TABLES_IN = {of.suffix: [kind for kind in TABLES if SHARED_TABLES[kind.suffix] is of] for of in SHARED_TABLES.values()}
SHARED_FILES = {suffix: shared.suffix for suffix, shared in SHARED_TABLES.items()}
"""The suffix of the host's file that takes the place of each file of a PE."""
SHARED_FILES |= {METADATA_SUFFIX: "pes.jsonl", INIT_SUFFIX: "pes.jsonl", SITES_SUFFIX: "sites.jsonl"}


def file_name(pe: int, suffix: str) -> str:
    return f"pe-{pe:06d}.{suffix}"
