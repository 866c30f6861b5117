"""A PE has OpenMP threads, and spends much of its time outside their regions. Idle ones spin, so CPU time hides it.

It is reported if sharing the serial work among the threads would save `NOTABLE_SHARE` of the run.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pcntr.analyses.account import NOTABLE_SHARE
from pcntr.analyses.code.excess import frames_to
from pcntr.analyses.code.samples import COMPUTING
from pcntr.analyses.findings import wording
from pcntr.analyses.findings.facts import Facts
from pcntr.analyses.findings.finding import Finding
from pcntr.engine.frames import largest
from pcntr.format.modules import is_openmp
from pcntr.units import format_pes, format_share


def find(facts: Facts) -> Iterator[Finding]:
    code, rows = facts.code, facts.code_rows
    paths = code.samples.paths
    in_region = np.array([*(any(is_openmp(module) for module, _ in path.stack) for path in paths), False])
    is_whole = np.array([*(path.is_whole for path in paths), False])
    regions = rows[in_region[rows["path"]]]
    threads = regions.groupby("pe")["others"].max() + 1
    threads = threads[threads > 1]
    # A stack that is cut short may lie in a region.
    serial = rows[rows["pe"].isin(threads.index) & (rows["doing"] == COMPUTING) & (is_whole & ~in_region)[rows["path"]]]
    cost = facts.cost_outside(
        serial.assign(seconds=serial["seconds"] * (1 - 1 / threads.reindex(serial["pe"]).to_numpy()))
    )
    placed = serial.merge(code.calls[code.calls["is_last"]][["path", "function"]])
    if not (cost.is_sampled and cost.seconds >= NOTABLE_SHARE * facts.seconds and len(placed)):
        return
    pes, team = threads.index.tolist(), int(threads.max())
    whole = code.seconds_of(pes) * len(pes)
    parallel, alone = (min(float(of["seconds"][of["pe"].isin(pes)].sum()) / whole, 1) for of in (regions, serial))
    used = parallel + (1 - parallel) / team
    (function,) = largest(placed, ["function"])
    frames = frames_to(code, placed.assign(excess=placed["seconds"]), function)
    part = placed["seconds"][placed["function"] == function].sum() / serial["seconds"].sum()
    on_way_to_regions = {frame for path in regions["path"].unique() for frame in code.paths[path].frames}
    parting = next((frame for frame in frames if frame not in on_way_to_regions), frames[-1])
    finding = facts.finding(
        "idle-threads",
        None,
        cost,
        f"{format_pes(pes)} {'has' if len(pes) == 1 else 'have'} {team:,} OpenMP threads, but for "
        f"{format_share(alone)} of the run one computes alone, outside any parallel region. So at most about "
        f"{used:.0%} of the {team:,} cores is used. {format_share(min(part, 1))} of the serial time is in "
        f"{wording.function(frames)}.",
        f"Put the work in {function} into a parallel region, or run more PEs with fewer threads each.",
        {"threads": team, "serial_share": alone, "used_share": used},
        pes=pes,
        cause=frames,
    )
    yield replace(finding, site=parting.place.name, path=tuple(frame.function for frame in frames if frame.is_named))
