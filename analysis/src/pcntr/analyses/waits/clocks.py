"""Aligns the clocks of different hosts.

The anchors give a first guess. No rank leaves a barrier before the last has entered it, so each barrier that spans two
hosts bounds the offset between them from both sides. A line through these bounds takes out offset and drift, and how
far another line could lie from it is the error.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pcntr.analyses.waits.collectives import INSTANCE, whole_instances
from pcntr.analyses.waits.records import TIMES, Records

Floats = NDArray[np.float64]

_DRIFTS = (1e-3, 1e-1)
"""The fastest that clocks are taken to drift apart; the second only if the first cannot explain the records."""
_SEARCH_STEPS = 48
_STRETCHES = 16
_FEWEST_TO_SPLIT = 4
_MOST_SPLITS = 6


@dataclass(frozen=True)
class _Bounds:
    """At each `time` the correction lies between `low` and `high`, and probably near `likely`."""

    time: Floats
    low: Floats
    high: Floats
    likely: Floats
    sure: NDArray[np.bool_]

    def __getitem__(self, rows: slice | NDArray[np.bool_]) -> "_Bounds":
        return _Bounds(self.time[rows], self.low[rows], self.high[rows], self.likely[rows], self.sure[rows])

    def offsets(self, drift: float) -> tuple[float, float]:
        """The least and greatest offset of a line with this drift."""
        shift = drift * self.time
        return float((self.low - shift).max()), float((self.high - shift).min())

    def room(self, drift: float) -> float:
        least, greatest = self.offsets(drift)
        return greatest - least


@dataclass(frozen=True)
class _Line:
    since: float
    offset: float
    drift: float
    error: float


def align(records: Records) -> tuple[float | None, list[int]]:
    """Corrects the records. Returns by how many ns two clocks can still differ, and the PEs left as they are."""
    domains, names = pd.factorize(np.array([pe.domain for pe in records.pes], object))
    if len(names) < 2:
        return 0.0, []
    domain_of = pd.Series(domains, index=[pe.pe for pe in records.pes])
    meetings = _meetings(records, domain_of)
    spans = _spans(records, domain_of)
    errors = {0: 0.0}
    lines: dict[int, list[_Line]] = {}
    # Hosts that share no collective with the first are reached through the others.
    while joined := _fit_next(meetings, errors, spans):
        for domain, (fitted, inherited) in joined.items():
            lines[domain] = fitted
            errors[domain] = inherited + max(line.error for line in fitted)
        _correct(meetings, meetings["domain"], {domain: lines[domain] for domain in joined})
    for frame in records.frames.values():
        _correct(frame, frame["pe"].map(domain_of), lines)
    error = sum(sorted(errors.values())[-2:])
    records.slack_ns = round(error)
    unaligned = [pe.pe for pe, domain in zip(records.pes, domains, strict=True) if domain not in errors]
    return None if unaligned else error, unaligned


def _spans(records: Records, domain_of: "pd.Series[int]") -> pd.DataFrame:
    """The first `start` and last `end` of each host's records."""
    extremes = {"start": "min", "end": "max"}
    per_pe = pd.concat([frame.groupby("pe").agg(extremes) for frame in records.frames.values()])
    return per_pe.groupby(domain_of.reindex(per_pe.index).to_numpy()).agg(extremes).astype(float)


def _meetings(records: Records, domain_of: "pd.Series[int]") -> pd.DataFrame:
    """Per collective and host, the last entry and the first exit. A fence or free need not hold a rank back."""
    closing = records["fence"].merge(records["fence_transfers"][INSTANCE].drop_duplicates(), on=INSTANCE)
    kinds = [(records[event], True) for event in ("barrier", "allreduce", "create")]
    kinds += [(records["free"], False), (closing, False)]
    parts = []
    for number, (calls, sure) in enumerate(kinds):
        calls = whole_instances(calls)
        instance = calls["instance"] * len(kinds) + number
        groups = calls.assign(instance=instance, domain=calls["pe"].map(domain_of)).groupby(["instance", "domain"])
        parts.append(groups.agg(start=("start", "max"), end=("end", "min")).reset_index().assign(sure=sure))
    return pd.concat(parts, ignore_index=True)


def _fit_next(
    meetings: pd.DataFrame, errors: dict[int, float], spans: pd.DataFrame
) -> dict[int, tuple[list[_Line], float]]:
    aligned = meetings["domain"].isin(list(errors))
    known = meetings[aligned].assign(error=meetings["domain"][aligned].map(errors)).groupby("instance")
    reference = known.agg(entry=("start", "max"), exit=("end", "min"), error=("error", "max"))
    shared = meetings[~aligned].merge(reference, left_on="instance", right_index=True).sort_values("end")
    joined = {}
    for domain, rows in shared.groupby("domain"):
        end, start, entry, leave = (rows[name].to_numpy(float) for name in ("end", "start", "entry", "exit"))
        bounds = _Bounds(end, entry - end, leave - start, leave - end, rows["sure"].to_numpy(bool))
        since, until = spans.loc[[domain]].to_numpy()[0]
        joined[int(str(domain))] = _fit(bounds, since, until, _MOST_SPLITS), float(rows["error"].max())
    return joined


def _fit(bounds: _Bounds, since: float, until: float, splits: int) -> list[_Line]:
    """One line if one fits, else one for each half, as where a clock was slewed in mid-run."""
    choices = [bounds] if bounds.sure.all() or not bounds.sure.any() else [bounds, bounds[bounds.sure]]
    for limit in _DRIFTS:
        for chosen in choices:
            drift = _roomiest_drift(chosen, limit)
            if chosen.room(drift) >= 0:
                return [_line(chosen, drift, limit, since, until)]
    if splits and len(bounds.time) >= _FEWEST_TO_SPLIT:
        half = len(bounds.time) // 2
        middle = float(bounds.time[half - 1] + bounds.time[half]) / 2
        return _fit(bounds[:half], since, middle, splits - 1) + _fit(bounds[half:], middle, until, splits - 1)
    offset = float(np.median(bounds.likely))
    return [_Line(since, offset, 0.0, float(np.maximum(bounds.high - offset, offset - bounds.low).max()))]


def _roomiest_drift(bounds: _Bounds, limit: float) -> float:
    """The drift that leaves the widest range of offsets. That width is concave in the drift, so bisection finds it."""
    low, high = -limit, limit
    for _ in range(_SEARCH_STEPS):
        drift = (low + high) / 2
        shift = drift * bounds.time
        rising = bounds.time[(bounds.low - shift).argmax()] > bounds.time[(bounds.high - shift).argmin()]
        low, high = (drift, high) if rising else (low, drift)
    return (low + high) / 2


def _furthest_drift(bounds: _Bounds, possible: float, limit: float) -> float:
    for _ in range(_SEARCH_STEPS):
        middle = (possible + limit) / 2
        possible, limit = (middle, limit) if bounds.room(middle) >= 0 else (possible, middle)
    return possible


def _line(bounds: _Bounds, possible: float, limit: float, since: float, until: float) -> _Line:
    """Fits the line to the exits from collectives, which ranks make at nearly the same instant.

    The middle of the bounds would be off by half of every wait if one host were always the late one.
    """
    extremes = _furthest_drift(bounds, possible, -limit), _furthest_drift(bounds, possible, limit)
    stretches = np.array_split(np.arange(len(bounds.time)), min(len(bounds.time), _STRETCHES))
    time, likely = (np.array([np.median(of[rows]) for rows in stretches]) for of in (bounds.time, bounds.likely))
    apart = time[:, None] > time
    slopes = (likely[:, None] - likely)[apart] / (time[:, None] - time)[apart]
    drift = float(np.clip(np.median(slopes) if len(slopes) else 0.0, *extremes))
    offset = sorted((float(np.median(bounds.likely - drift * bounds.time)), *bounds.offsets(drift)))[1]
    error = max(
        abs(other_offset - offset + (other_drift - drift) * instant)
        for other_drift in (*extremes, possible, drift)
        for other_offset in bounds.offsets(other_drift)
        for instant in (since, until)
    )
    return _Line(since, offset, drift, error)


def _correct(frame: pd.DataFrame, domains: "pd.Series[int]", lines: dict[int, list[_Line]]) -> None:
    """A row's times all follow the line in force at its start, so no call ends before it starts."""
    offset, drift = np.zeros(len(frame)), np.zeros(len(frame))
    instants = frame["start"].to_numpy()
    for domain, rows in domains.groupby(domains).indices.items():
        fitted = lines.get(int(str(domain)), [])
        if fitted:
            piece = np.searchsorted([line.since for line in fitted[1:]], instants[rows])
            offset[rows], drift[rows] = np.array([(line.offset, line.drift) for line in fitted])[piece].T
    for name in frame.columns.intersection(list(TIMES)):
        frame[name] += np.rint(offset + drift * frame[name].to_numpy()).astype(np.int64)
