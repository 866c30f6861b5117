"""The hosts' clocks, and the traffic that crosses from one host to another."""

from typing import NamedTuple

import pandas as pd

from pcntr.analyses.matrix import MatrixDigest, matrix, message_matrix
from pcntr.analyses.messages import MessagePairsDigest
from pcntr.callsites.source import Source
from pcntr.engine.frames import frame_of, share

_COLUMNS = {
    "host": "string",
    **dict.fromkeys(("offset_seconds", "error_seconds", "drift_ppm", "latency_seconds"), "Float64"),
}


class Crossing(NamedTuple):
    """Shares of the one-sided operations and messages. None if they are unknown, or if there are none."""

    operations_share: float | None
    bytes_share: float | None


def clocks(source: Source) -> pd.DataFrame:
    def seconds(ns: float | None) -> float | None:
        return None if ns is None else ns / 1e9

    line = source.overview.time_line
    first_start = line.offsets_ns[min(line.offsets_ns)] if line.offsets_ns else 0
    rows = [
        (
            clock.host,
            None if clock.start_error is None else seconds(0.0 - clock.correction(first_start)),
            seconds(clock.start_error),
            None if clock.drift is None else clock.drift * 1e6,
            seconds(clock.latency) if clock.shows_latency else None,
        )
        for clock in line.clocks
    ]
    return frame_of(rows, _COLUMNS)


def crossing(source: Source) -> Crossing:
    if len(source.overview.hosts) < source.pes:
        return Crossing(None, None)
    if len(source.hosts) == 1:
        return Crossing(0.0, 0.0)
    matrices = [matrix(source), message_matrix(source)]
    are_summed = source.digest(MatrixDigest).hosts.shift or source.digest(MessagePairsDigest).hosts.shift
    if are_summed or any(of.unavailable for of in matrices):
        return Crossing(None, None)
    pairs = pd.concat([of.by_host for of in matrices])
    across = pairs[pairs["origin"] != pairs["target"]]
    return Crossing(*(share(float(across[name].sum()), float(pairs[name].sum())) for name in ("operations", "bytes")))
