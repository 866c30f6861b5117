"""The waits files of all PEs as one table."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from pcntr import schema
from pcntr.analyses.counters import Ints
from pcntr.analyses.digest import Digest
from pcntr.analyses.view import PEView
from pcntr.reader.jsonfile import mapping, nanoseconds, text
from pcntr.reader.metadata import Metadata
from pcntr.reader.sites import SiteKey
from pcntr.reader.table import Table

WAITS = schema.TableSchema(
    "waits.csv",
    (
        *("time_ns", "pe", "thread", "event", "site", "ns", "key", "sequence", "peer", "detail"),
        *("longest_time_ns", "longest_ns", "longest_site"),
    ),
    text=("event",),
    required=("time_ns", "pe", "event"),
)
EVENTS = (
    *("create", "free", "barrier", "allreduce", "fence", "post", "start", "complete", "wait"),
    *("lock", "unlock", "flush", "fence_transfers", "start_transfers", "lock_transfers"),
    *("outside", "signal", "send", "receive", "probe"),
)
NONE = -1
"""In `peer`, `detail` and the site columns."""

_KEY_MASK = 2**48 - 1
_COLUMNS = ("pe", "thread", "start", "end", "site", "key", "sequence", "peer", "detail")
_LONGEST = ("longest_start", "longest_end", "longest_site")
TIMES = ("start", "end", "longest_start", "longest_end")


class Place(NamedTuple):
    """A call site, with what is needed to select by it."""

    key: SiteKey
    kind: str
    phase: tuple[str, ...]


@dataclass
class PERecords:
    pe: int
    domain: str
    stopped_ns: int | None
    contexts: dict[int, str]
    """The names of its windows, by their keys."""
    places: list[Place] = field(default_factory=list)
    events: dict[str, dict[str, Ints]] = field(default_factory=dict)
    """Sites are indexes into `places`."""
    groups: dict[int, Ints] = field(default_factory=dict)


def was_recorded(metadata: Metadata) -> bool:
    return isinstance(metadata.raw.get("waits"), dict)


class RecordsDigest(Digest):
    in_first_pass = False
    cached = False

    def __init__(self) -> None:
        self.pes: list[PERecords] = []
        self.matched: object = None
        """Kept here by the analysis, since every selection of a run shares it."""

    def add(self, pe: PEView) -> None:
        if was_recorded(pe.metadata) or pe.files.path(WAITS.suffix):
            self.pes.append(_read(pe))

    def merge(self, other: "RecordsDigest") -> None:
        self.pes += other.pes


def _read(pe: PEView) -> PERecords:
    anchor = pe.metadata.anchor()
    stopped = nanoseconds(mapping(pe.metadata.raw.get("waits")).get("stopped_ns"))
    records = PERecords(
        pe.pe,
        anchor.domain if anchor else f"PE {pe.pe}",
        None if stopped is None else stopped + pe.files.offset_ns,
        _window_names(pe.metadata),
    )
    table = pe.files.table(WAITS)
    sites = {site.id: site for site in pe.files.sites.sites if site.id}
    records.places = [
        Place(site.key, site.kind, pe.metadata.phase_paths.get(site.phase, ())) for site in sites.values()
    ]
    columns = _columns(table, pe.files.offset_ns, pd.Index(list(sites), dtype="uint64"))
    for code, event in enumerate(table.labels["event"]):
        if event in EVENTS:
            rows = np.flatnonzero(table.codes["event"] == code)
            names = _COLUMNS + _LONGEST * event.endswith("_transfers")
            records.events[event] = {name: columns[name][rows] for name in names}
    for event in {"post", "start"} & records.events.keys():
        for index in np.unique(records.events[event]["detail"]).tolist():
            members = pe.metadata.group(index)
            if members is not None and len(members) <= pe.pes and all(-1 <= one < pe.pes for one in members):
                records.groups[index] = np.array(members, np.int64)
    return records


def _columns(table: Table, offset_ns: int, site_ids: "pd.Index[int]") -> dict[str, Ints]:
    def bounded(name: str) -> Ints:
        return np.minimum(table.numbers[name], schema.MAX_TIME_NS).astype(np.int64)

    columns = {name: bounded(name) for name in ("pe", "thread", "key", "sequence")}
    for name in ("peer", "detail"):
        columns[name] = np.where(table.empty.get(name, False), NONE, bounded(name))
    for prefix in ("", "longest_"):
        columns[f"{prefix}start"] = bounded(f"{prefix}time_ns") + offset_ns
        columns[f"{prefix}end"] = columns[f"{prefix}start"] + bounded(f"{prefix}ns")
        columns[f"{prefix}site"] = site_ids.get_indexer(pd.Index(table.numbers[f"{prefix}site"])).astype(np.int64)
    return columns


def _window_names(metadata: Metadata) -> dict[int, str]:
    names = {}
    for name, context in metadata.contexts.items():
        try:
            names[int(text(context.get("key")) or "", 16) & _KEY_MASK] = name
        except ValueError:
            continue
    return names


class Records:
    """`records[event]` has that event's rows of all PEs. Times are nanoseconds on the run's time line."""

    def __init__(self, pes: list[PERecords]) -> None:
        self.pes = pes
        numbers: dict[Place, int] = {}
        parts: dict[str, list[dict[str, Ints]]] = {event: [] for event in EVENTS}
        for pe in pes:
            known = np.array([*(numbers.setdefault(place, len(numbers)) for place in pe.places), NONE], np.int64)
            for event, columns in pe.events.items():
                parts[event].append({name: known[of] if name.endswith("site") else of for name, of in columns.items()})
            pe.events = {}
        self.places = list(numbers)
        self.frames = {event: _join(event, parts.pop(event)) for event in EVENTS}
        self.slack_ns = 0
        """How far two PEs' clocks can still be apart."""

    def __getitem__(self, event: str) -> pd.DataFrame:
        return self.frames[event]

    def __len__(self) -> int:
        return sum(map(len, self.frames.values()))

    @cached_property
    def members(self) -> pd.DataFrame:
        """A row for each `member` of each group that a `pe` has posted to or started on, as its `detail`."""
        groups = [(pe.pe, index, members) for pe in self.pes for index, members in pe.groups.items()]
        sizes = [len(members) for *_, members in groups]
        return pd.DataFrame(
            {
                "pe": np.repeat(np.array([pe for pe, *_ in groups], np.int64), sizes),
                "detail": np.repeat(np.array([index for _, index, _ in groups], np.int64), sizes),
                "member": np.concatenate([np.empty(0, np.int64), *(members for *_, members in groups)]),
            }
        )


def _join(event: str, parts: list[dict[str, Ints]]) -> pd.DataFrame:
    names = _COLUMNS + _LONGEST * event.endswith("_transfers")
    columns = {name: np.concatenate([np.empty(0, np.int64), *(part[name] for part in parts)]) for name in names}
    return pd.DataFrame(columns, copy=False)
