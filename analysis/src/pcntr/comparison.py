"""Runs side by side, and the rules by which a later one counts as worse than the first."""

import difflib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from pcntr import schema
from pcntr.analyses.frames import frame_of, records, share
from pcntr.analyses.waits.charges import PATTERNS
from pcntr.errors import PcntrError
from pcntr.run import Run

Json = dict[str, Any]

METRICS = (
    "seconds",
    "library_seconds",
    "wait_seconds",
    "operations",
    "bytes",
    "operations_per_pe",
    "bytes_per_pe",
    "mean_size",
    "peak_pending_write",
    "peak_pending_read",
    "imbalance",
)
FINDINGS = (
    *("blocking-exchange", "no-read-write-overlap", "incast", "load-imbalance", "hot-target", "small-messages"),
    *("wait-for-signal", "window-churn", "stalled", "unneeded-sync", "unexpected-queue"),
    *(pattern.replace("_", "-") for pattern in PATTERNS),
)
_RULE = re.compile(r"\s*([a-z_-]+)\s*(?:[:=>]\s*(.*?))?\s*")
_PERCENT = re.compile(r"([-+]?(?:[0-9]{1,9}\.?[0-9]*|\.[0-9]+))\s*%")


class RuleError(PcntrError, ValueError):
    """A rule for failing a comparison is not understood, or the runs do not have what it asks about."""


def describe(run: Run) -> Json:
    """What a comparison keeps of one run."""
    totals, times = run.totals("call"), run.times()
    whole = run.selection.phase is None and not run.selection.has_time_range

    def total(*names: str) -> int | None:
        known = len(totals) == run.pes and not totals[list(names)].isna().any(axis=None)
        return sum(sum(totals[name].tolist()) for name in names) if known else None

    def figure(value: Any) -> float | None:
        return None if pd.isna(value) else value.item() if hasattr(value, "item") else value

    operations, size = total("issued_write", "issued_read"), total("bytes_written", "bytes_read")
    metrics = {
        "seconds": run.seconds if whole else figure(times["seconds"].max()),
        "library_seconds": figure(times["library_seconds"].mean(skipna=False)),
        "wait_seconds": None if run.waits().capped else share(run.waits().seconds, run.pes),
        "operations": operations,
        "bytes": size,
        "operations_per_pe": share(operations, run.pes),
        "bytes_per_pe": share(size, run.pes),
        "mean_size": share(size, operations),
        **{name: figure(totals[name].max(skipna=False)) for name in schema.PEAKS},
        "imbalance": figure(run.imbalance("call").metrics["max_over_mean"]["bytes"]),
    }
    return {
        "path": run.path,
        "run_id": run.run_id,
        "command": run.overview.command,
        "pes": run.pes,
        "complete": run.complete,
        "warnings": run.warnings,
        "metrics": metrics,
        "schedule": run.schedule("call").kind,
        "phases": {row["phase"]: row["seconds"] for row in records(run.phase_totals()) if row["phase"]},
        "findings": [
            {"id": of.id, "severity": of.severity, "site": of.site, "seconds": of.seconds} for of in run.findings()
        ],
    }


def compare(described: Sequence[Json], rules: Sequence["Rule"] = ()) -> Json:
    """What `pcntr compare --json` prints, from `describe` of each run. The first is the baseline."""
    first = described[0]
    runs = []
    for run in described:
        changes = {name: _change(first["metrics"][name], run["metrics"][name]) for name in METRICS}
        speedup = share(first["metrics"]["seconds"], run["metrics"]["seconds"])
        efficiency = None if speedup is None else speedup * first["pes"] / run["pes"]
        runs.append(run | {"change": changes, "speedup": speedup, "strong_efficiency": efficiency})
    failures = [
        {"rule": rule.text, "run": run["path"], "message": message}
        for rule in rules
        for run in runs[1:]
        for message in rule.broken_by(first, run)
    ]
    # Counts that stop early look like an improvement.
    failures += [
        {"rule": "complete", "run": run["path"], "message": "the run is incomplete, so its figures prove nothing"}
        for run in runs
        if rules and not run["complete"]
    ]
    return {"format": schema.FORMAT, "runs": runs, "failures": failures}


def overheads(runs: Sequence[Run]) -> pd.DataFrame:
    """A row per run: the interval asked for and reached, the collector's cost, and the rows that a PE wrote."""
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


@dataclass(frozen=True)
class Rule:
    text: str
    metric: str | None = None
    percent: float = 0.0
    """The growth allowed; if negative, the fall."""
    finding: str | None = None
    """An id, or `major` or `any`."""

    def broken_by(self, first: Json, run: Json) -> Iterator[str]:
        if self.metric is None:
            # Lines move when a program is edited, so findings are matched by id.
            before, after = ({of["id"] for of in one["findings"] if self._selects(of)} for one in (first, run))
            yield from (
                f"{id} is new{' as a major finding' * (self.finding == 'major')}" for id in sorted(after - before)
            )
            return
        old, new = first["metrics"][self.metric], run["metrics"][self.metric]
        if old is None or new is None:
            yield f"{self.metric} is unknown in {'the first' if old is None else 'this'} run, so it cannot be checked"
        elif (100 * (new - old) < self.percent * old) if self.percent < 0 else (100 * (new - old) > self.percent * old):
            change = f" ({(new - old) / old:+.1%}, with {self.percent:+g}% allowed)" if old else ""
            yield f"{self.metric} went from {_number(old)} to {_number(new)}{change}"

    def _selects(self, finding: Json) -> bool:
        return self.finding in ("any", finding["id"], finding["severity"])


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"


def parse_rule(text: str) -> Rule:
    """`seconds:10%`, `operations`, `major`, `finding` or a finding's id."""
    match = _RULE.fullmatch(text.lower())
    name, limit = (match[1], match[2]) if match else (text, None)
    if (metric := name.replace("-", "_")) in METRICS:
        if not (percent := _PERCENT.fullmatch("0%" if limit is None else limit)):
            raise RuleError(f"{text!r} needs its limit as a percentage, as {metric}:10%")
        return Rule(text, metric, float(percent[1]))
    if limit is None and name in ("finding", "major", *FINDINGS):
        return Rule(text, finding="any" if name == "finding" else name)
    close = difflib.get_close_matches(name, [*METRICS, "finding", "major", *FINDINGS], n=1)
    hint = f"did you mean {close[0]}? " * bool(close)
    raise RuleError(
        f"{text!r} is not a rule: {hint}Give finding, major, a finding's id, or METRIC:N% with {', '.join(METRICS)}"
    )
