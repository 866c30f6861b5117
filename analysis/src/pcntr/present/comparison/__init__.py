"""Runs side by side. A side is one run, or several that repeat one configuration; changes are from the first side."""

from collections.abc import Iterator, Sequence

import pandas as pd

from pcntr.engine.frames import frame_of, share
from pcntr.format import schema
from pcntr.present.comparison.description import METRICS, TIMES, Json, Side, combine, describe, fault, metric
from pcntr.present.comparison.functions import function_table
from pcntr.present.comparison.noise import noise
from pcntr.present.comparison.rules import Pair, Rule, RuleError, parse_rule
from pcntr.present.comparison.scaling import losses
from pcntr.present.comparison.sites import match_sites, site_table
from pcntr.run import Run

__all__ = ["METRICS", "Json", "Rule", "RuleError", "compare", "describe", "overheads", "parse_rule"]


def compare(described: Sequence[Json | Side], rules: Sequence[Rule] = ()) -> Json:
    """Returns what `pcntr compare --json` prints.

    `described` has an item for each side, the baseline first: `describe` of a run, or a list of those for repeated
    runs. `rules` come from `parse_rule`. Raises `RuleError` if the runs of a side differ in their number of PEs.
    """
    sides: list[Side] = [[side] if isinstance(side, dict) else side for side in described]
    for side in sides:
        if other := next((run for run in side if run["pes"] != side[0]["pes"]), None):
            raise RuleError(f"{side[0]['path']} and {other['path']} are on one side, but differ in their number of PEs")
    table = site_table(sides, match_sites(sides))
    runs = [_against(sides[0], side) | {"lost": losses(sides, at, table)} for at, side in enumerate(sides)]
    pairs = [Pair(sides[0], side) for side in sides[1:]]
    verdicts = [
        (broken, {"rule": rule.text, "run": pair.after[0]["path"], "message": message})
        for rule in rules
        for pair in pairs
        for broken, message in rule.judge(pair)
    ]
    unsound = [failure for side in sides for run in side for failure in _unsound(run)] if rules else []
    return {
        "format": schema.FORMAT,
        "runs": runs,
        "sites": table,
        "functions": function_table(sides),
        "failures": [verdict for broken, verdict in verdicts if broken] + unsound,
        "within_noise": [verdict for broken, verdict in verdicts if not broken],
    }


def _against(baseline: Side, side: Side) -> Json:
    first, run = combine(baseline), combine(side)
    changes = {name: _change(first["metrics"][name], run["metrics"][name]) for name in METRICS}
    speedup = share(first["metrics"]["seconds"], run["metrics"]["seconds"])
    if fault(first) or fault(run):
        changes, speedup = changes | dict.fromkeys(TIMES), None
    measured = {name: (metric(baseline, name), metric(side, name)) for name in METRICS}
    return run | {
        "change": changes,
        "noise": {name: noise(old, new) if old and new else None for name, (old, new) in measured.items()},
        "speedup": speedup,
        "strong_efficiency": None if speedup is None else speedup * first["pes"] / run["pes"],
    }


def _unsound(run: Json) -> Iterator[Json]:
    """A job that stops early, or counts that do, would look like an improvement."""
    faults = [("lower-bounds", f"its counts are too low, because {reason}") for reason in run.get("cut_reasons", ())]
    if not run["complete"]:
        faults.insert(0, ("complete", "the run is incomplete, so its figures prove nothing"))
    if status := run.get("exit_status"):
        faults.insert(0, ("exit-status", f"the job exited with status {status}, so its figures prove nothing"))
    return ({"rule": rule, "run": run["path"], "message": message} for rule, message in faults)


def overheads(runs: Sequence[Run]) -> pd.DataFrame:
    """Returns a row for each of `runs`: the interval asked for and reached, the collector's cost, and rows per PE."""
    rows = [
        (run.path, of.interval_asked, of.interval_seconds, of.cpu_share, of.table["rows"].mean(), run.seconds)
        for run in runs
        for of in [run.overhead()]
    ]
    figures = dict.fromkeys(("interval_seconds", "cpu_share", "rows", "seconds"), "Float64")
    return frame_of(rows, {"run": "string", "interval_asked": "string", **figures})


def _change(before: float | None, after: float | None) -> float | None:
    if before is None or after is None:
        return None
    return 0.0 if before == after else share(after - before, before)
