"""Writes a run whose waits are known: in each step, one PE after the other is late for one kind of synchronization."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from generate_run import metadata
from pcntr import schema
from pcntr.schema import WAITS

Ints = NDArray[np.int64]

KINDS = ("barrier", "fence", "pscw", "lock", "message")
PERIOD_NS = 1_000_000
DELAY_NS = 200_000
LATENCY_NS = 2_000
_KEY = 77


@dataclass(frozen=True)
class Clock:
    """A host's clock, which is ahead by `shift_ns` and gains `drift` of all the time since `drifts_from_ns`."""

    shift_ns: int = 0
    drift: float = 0.0
    drifts_from_ns: int = 0

    def read(self, times: Ints) -> Ints:
        return times + np.rint(self.drift * np.maximum(times - self.drifts_from_ns, 0)).astype(np.int64)


def write(
    directory: Path, pes: int, steps: int, kinds: tuple[str, ...] = KINDS, clocks: tuple[Clock, ...] = (Clock(),)
) -> None:
    """The PEs are dealt out to the hosts, one for each clock, in turn."""
    directory.mkdir(parents=True, exist_ok=True)
    for pe in range(pes):
        host = pe % len(clocks)
        rows = pd.concat(
            [part for kind in kinds for part in _rows(kind, kinds.index(kind), len(kinds), pe, pes, steps)]
        )
        start, end = (clocks[host].read(rows[name].to_numpy()) for name in ("time_ns", "end"))
        rows = rows.assign(pe=pe, thread=0, time_ns=start, ns=end - start).reindex(columns=WAITS.columns)
        rows = rows.astype(dict.fromkeys(set(WAITS.columns) - {"event"}, "Int64")).sort_values("time_ns")
        rows.to_csv(directory / schema.file_name(pe, WAITS.suffix), index=False)
        described = metadata("waits", pe, pes, samples=0, end_ns=(steps * len(kinds) + 1) * PERIOD_NS, start_ns=0)
        anchor = {"monotonic_ns": 10**12 * (host + 1), "realtime_ns": 10**18 + clocks[host].shift_ns}
        described |= {
            "host": f"host{host}",
            "clock": {"domain": f"host{host}", "start": anchor, "last": anchor},
            "groups": [{"size": 1, "first": (pe + side) % pes, "stride": 1} for side in (-1, 1)],
            "contexts": [],
            "waits": {"stopped_ns": None},
        }
        (directory / schema.file_name(pe, schema.METADATA_SUFFIX)).write_text(json.dumps(described))


def _rows(kind: str, turn: int, turns: int, pe: int, pes: int, steps: int) -> list[pd.DataFrame]:
    step = np.arange(steps)
    begin = (step * turns + turn + 1) * PERIOD_NS
    left, right = (pe - 1) % pes, (pe + 1) % pes

    def arrival(of: int) -> Ints:
        return np.asarray(begin + DELAY_NS * (step % pes == of))

    def rows(event: str, start: Ints, end: Ints, **cells: int | Ints) -> pd.DataFrame:
        return pd.DataFrame({"event": event, "time_ns": start, "end": end, "key": _KEY, "sequence": step + 1} | cells)

    own, released = arrival(pe), begin + DELAY_NS + LATENCY_NS
    if kind == "barrier":
        return [rows(kind, own, released, detail=pes)]
    if kind == "fence":
        return [rows("fence_transfers", begin - 900, begin - 800, peer=right), rows(kind, own, released, detail=pes)]
    if kind == "message":
        received = np.maximum(own, arrival(left)) + LATENCY_NS
        return [rows("send", own, own, peer=right, detail=0), rows("receive", own, received, peer=left, detail=0)]
    if kind == "lock":
        # The late PE holds the lock, and its right neighbour asks for it.
        holds, asks = step % pes == pe, step % pes == left
        granted = np.where(asks, released, begin - 500)
        freeing = np.where(holds, own, granted + 100)
        locks = rows("lock", np.where(asks, begin, begin - 600), granted, peer=0, detail=1)
        return [locks[holds | asks], rows("unlock", freeing, freeing + 100, peer=0)[holds | asks]]
    started = np.maximum(own, arrival(right)) + LATENCY_NS
    return [
        rows("post", own, own, detail=0),
        rows("start", own, started, detail=1),
        rows("start_transfers", started, started + 100, peer=right),
        rows("complete", started + 100, started + 200),
        rows("wait", started + 200, released + 2 * LATENCY_NS),
    ]
