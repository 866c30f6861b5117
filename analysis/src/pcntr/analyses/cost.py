"""The time that a run's transfers took, beside what a calibration says that they should."""

import pandas as pd

from pcntr.analyses.findings import Facts
from pcntr.analyses.frames import frame_of
from pcntr.analyses.site_lines import Charges
from pcntr.analyses.source import Source
from pcntr.calibration import Calibration

_COLUMNS = {
    **dict.fromkeys(("site", "call"), "string"),
    **dict.fromkeys(("operations", "bytes"), "UInt64"),
    **dict.fromkeys(("seconds", "model_seconds"), "Float64"),
}


def costs(source: Source, calibration: Calibration | None) -> pd.DataFrame:
    """Of the operations aimed at other PEs. Times are on the average PE, with a share of the completing calls."""
    facts, charges = Facts(source, calibration), Charges(source)
    wanted = {(line.place.name, line.call) for line in charges.lines(source.selection.site)}
    rows = []
    for line in facts.transfers:
        if (line.place.name, line.call) in wanted:
            model = facts.model_seconds(line)
            counts = (round(count * line.remote_share) for count in (line.calls, line.bytes))
            seconds = facts.transfer_time(line).seconds if charges.digest.wakeups else None
            rows.append((line.place.name, line.call, *counts, seconds, model and model * len(line.pes) / facts.pes))
    return frame_of(rows, _COLUMNS).sort_values(["seconds", "bytes"], ascending=False, ignore_index=True)
