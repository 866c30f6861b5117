"""The names and limits of the run format (docs/run-format.md)."""

from dataclasses import dataclass
from functools import cached_property

FORMAT = 1
LAYERS = ("call", "fabric")
TARGET_CONTEXT = "pe"
QUARTERS = 4

MAX_PES = 1 << 24
MAX_CONTEXTS = 1 << 24
MAX_LINE_BYTES = 1 << 16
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


@dataclass(frozen=True)
class TableSchema:
    """One kind of CSV file. Columns that are not `text` are unsigned 64-bit integers."""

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
METADATA_SUFFIX = "json"
SITES_SUFFIX = "sites.json"


def file_name(pe: int, suffix: str) -> str:
    return f"pe-{pe:06d}.{suffix}"
