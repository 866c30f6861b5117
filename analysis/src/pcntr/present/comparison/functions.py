"""The program's functions on each side of a comparison. They are matched by name, which a rebuild does not move."""

from collections.abc import Sequence

from pcntr.present.comparison.description import Json, Side, fault, run_seconds
from pcntr.present.comparison.noise import Measured, change, mean, noise, sampled


def function_table(sides: Sequence[Side]) -> list[Json]:
    """A row for each function, by falling time of its own. Lists have an item per side."""
    names = {name: None for side in sides for run in side for name in run.get("functions") or ()}
    rows = [_row(sides, name) for name in names]
    return sorted(rows, key=lambda row: -max(seconds or 0 for seconds in row["seconds"]))


def _times(side: Side, name: str) -> list[Measured]:
    """Empty if a run's functions are unknown."""
    if any(run.get("functions") is None for run in side):
        return []
    return [sampled(run["functions"].get(name, 0.0), run_seconds([run]), run["code_interval_seconds"]) for run in side]


def _row(sides: Sequence[Side], name: str) -> Json:
    times = [_times(side, name) for side in sides]
    seconds = [mean(one.value for one in of) for of in times]
    noises = [
        noise(times[0], of, run_seconds(sides[0]))
        if at and times[0] and of and not any(map(fault, (*sides[0], *side)))
        else None
        for at, (side, of) in enumerate(zip(sides, times, strict=True))
    ]
    changes = [change(seconds[0], new, limit) for new, limit in zip(seconds, noises, strict=True)]
    return {"function": name, "seconds": seconds, "noise": noises, "change": changes}
