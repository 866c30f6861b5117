"""Reads the timed calls from which the hosts' clocks and the latency are measured."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pcntr.errors import RunError
from pcntr.format import schema
from pcntr.format.host_pe import open_pe, read_together
from pcntr.format.pe import PEFiles
from pcntr.format.table import Table, concatenate

SMALL_MEETING, MEETING, SEND, SMALL_RECEIVE, RECEIVE, ROUND_TRIP = range(len(schema.TRIP_KINDS))
_OTHER = -1
_RECORDED = {"barrier": SMALL_MEETING, "allreduce": SMALL_MEETING, "create": MEETING, "free": MEETING}
_PES_READ = 1024
_FEWEST_OF_A_HOST = 2


def witnesses(pes_by_host: Sequence[Sequence[int]]) -> list[int]:
    """The PEs whose trips are read: each host's first and last, since these mostly have the neighbours elsewhere."""
    half = max(_PES_READ // len(pes_by_host), _FEWEST_OF_A_HOST) // 2
    return sorted({pe for pes in pes_by_host for pe in (*pes[:half], *pes[-half:])})


def read_trips(batch: Sequence[tuple[int, dict[str, str]]]) -> pd.DataFrame:
    """Each `pe`'s `trip`, `id`, `start` and `end`, in its own time."""
    pes = [open_pe(pe, 0, 0, folders) for pe, folders in batch]
    read_together(pes, [schema.TRIPS])
    table = concatenate([_table(files, schema.TRIPS) for files in pes])
    kinds = [schema.TRIP_KINDS.index(name) if name in schema.TRIP_KINDS else _OTHER for name in table.labels["trip"]]
    parts = [_frame(table, np.array(kinds, np.int64)[table.codes["trip"]], table.signed("id"), table.signed("end_ns"))]
    parts += [_from_records(files) for files in pes if files.metadata.records_waits and not files.metadata.times_trips]
    trips = pd.concat(parts, ignore_index=True)
    is_sound = trips["end"].between(trips["start"], schema.MAX_TIME_NS) | (trips["trip"] == SEND)
    return trips[(trips["trip"] != _OTHER) & trips["start"].between(0, schema.MAX_TIME_NS) & is_sound]


def _table(files: PEFiles, kind: schema.TableSchema) -> Table:
    """An analysis that reads a damaged table says what is wrong with it. The run opens without it."""
    try:
        return files.table(kind)
    except RunError:
        return PEFiles(files.pe, 0, 0, {}).table(kind)


def _frame(table: Table, kinds: np.ndarray, ids: np.ndarray, ends: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(
        {"pe": table.signed("pe"), "trip": kinds, "id": ids, "start": table.signed("time_ns"), "end": ends}
    )


def _from_records(files: PEFiles) -> pd.DataFrame:
    """Runs of older releases have only the records of `--waits`. A fence that completes nothing need not wait."""
    table = _table(files, schema.WAITS)
    events = np.array(table.labels["event"], object)[table.codes["event"]]
    ids = table.signed("key") * 1_000_003 + table.signed("sequence")
    kinds = np.array([_RECORDED.get(event, _OTHER) for event in table.labels["event"]], np.int64)[table.codes["event"]]
    kinds[(events == "fence") & np.isin(ids, ids[events == "fence_transfers"])] = SMALL_MEETING
    numbers = np.array([[*_RECORDED, "fence", event].index(event) for event in table.labels["event"]], np.int64)
    ends = table.signed("time_ns") + table.signed("ns")
    return _frame(table, kinds, ids * 8 + numbers[table.codes["event"]], ends)
