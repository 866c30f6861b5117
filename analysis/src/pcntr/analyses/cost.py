"""The time that a run's transfers took, beside what a calibration says that they should."""

import pandas as pd

from pcntr.analyses.findings import Facts
from pcntr.calibration import Calibration
from pcntr.callsites.lines import Charges, Line
from pcntr.callsites.source import Source
from pcntr.engine.frames import frame_of

_COLUMNS = {
    **dict.fromkeys(("site", "call"), "string"),
    **dict.fromkeys(("operations", "bytes"), "UInt64"),
    **dict.fromkeys(("seconds", "model_seconds"), "Float64"),
}


def costs(source: Source, calibration: Calibration | None) -> pd.DataFrame:
    """Counts only operations aimed at other PEs. Times are on the average PE, with a share of the completing calls."""
    facts, charges = Facts(source, calibration), Charges(source)
    wanted = {(line.place.name, line.call) for line in charges.lines(source.selection.sites)}
    rows = []
    for line in facts.transfers:
        if (line.place.name, line.call) in wanted:
            model = facts.model_seconds(line)
            counts = (round(count * line.remote_share) for count in (line.calls, line.bytes))
            seconds = _measured_seconds(facts, line) if charges.digest.wakeups else None
            rows.append((line.place.name, line.call, *counts, seconds, model and model * len(line.pes) / facts.pes))
    return frame_of(rows, _COLUMNS).sort_values(["seconds", "bytes"], ascending=False, ignore_index=True)


def _measured_seconds(facts: Facts, line: Line) -> float:
    def ns(of: Line) -> float:
        times = of.per_pe("wall_ns")
        # What a PE spends in these beyond the quickest PE's time is waiting.
        return float(times.min() * len(times) if of.kind in ("sync", "barrier") else times.sum())

    completing = sum(ns(other) * share for other, share in facts.epochs.completing(line))
    return (ns(line) + completing) * line.remote_share / facts.pes / 1e9
