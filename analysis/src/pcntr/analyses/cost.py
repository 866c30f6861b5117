"""The time that a run's transfers took, beside what a calibration says that they should."""

import pandas as pd

from pcntr.analyses.findings import Facts
from pcntr.analyses.waiting import WAITS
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
    wanted = {line.key for line in charges.lines(source.selection.sites)}
    rows = []
    for line in facts.transfers:
        if line.key in wanted:
            model = facts.model_seconds(line)
            counts = (round(count * line.remote_share) for count in (line.calls, line.bytes))
            seconds = _measured_seconds(facts, line) if charges.digest.wakeups else None
            rows.append((line.place.name, line.call, *counts, seconds, model and model * len(line.pes) / facts.pes))
    return frame_of(rows, _COLUMNS).sort_values(["seconds", "bytes"], ascending=False, ignore_index=True)


def _measured_seconds(facts: Facts, line: Line) -> float:
    def not_waiting(of: Line) -> float:
        return of.total("wall_ns") / facts.pes / 1e9 - facts.time_in(of, reasons=WAITS).seconds

    completing = sum(not_waiting(other) * share for other, share in facts.epochs.completing(line))
    return max(not_waiting(line) + completing, 0.0) * line.remote_share
