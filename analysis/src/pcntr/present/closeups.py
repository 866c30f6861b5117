"""A run's close-ups as plain data, with what the typical ones show."""

from dataclasses import dataclass
from typing import Any

from pcntr.analyses.closeups import curves as shapes
from pcntr.analyses.closeups import why_none
from pcntr.analyses.schedule.orders import INCAST
from pcntr.analyses.schedule.result import class_in_whole_run, progression
from pcntr.engine.frames import records
from pcntr.run import Run
from pcntr.units import format_pes, format_seconds, plural

MOST_SHOWN = 3
_FEWEST_PES_FOR_A_SCHEDULE = 4


@dataclass(frozen=True)
class Seen:
    """What a close-up shows at one layer. None is unknown, or does not apply."""

    peak_write: int | None
    """On the typical PE, summed over its contexts. So is `peak_read`."""
    peak_read: int | None
    read_write_shape: str | None
    schedule_shape: str | None
    latency_seconds: tuple[float, float] | None
    """At the fabric layer, the median and the longest time from issue to completion."""


@dataclass(frozen=True)
class Typical:
    id: int
    description: str
    """Which exchange it is, and how the others like it differ."""
    layers: dict[str, Seen]
    is_whole: bool
    """False for a part of a longer exchange."""


@dataclass(frozen=True)
class CloseupResults:
    rows: list[dict[str, Any]]
    """Those of `Run.closeups`."""
    shown: list[Typical]
    why_none: str | None


def closeup_results(run: Run, shows: bool) -> CloseupResults:
    rows = records(run.closeups())
    shown = [
        Typical(row["id"], _describe(run, row, rows), {layer: _seen(one, layer) for layer in one.layers}, row["whole"])
        for row in rows[:MOST_SHOWN]
        if shows and row["typical"] and (one := run.select(closeup=row["id"]))
    ]
    return CloseupResults(rows, shown, None if rows else why_none(run))


def _seen(run: Run, layer: str) -> Seen:
    curves = shapes.pe_curves(run, layer)
    peaks: list[int | None] = [None, None]
    shape = filling = latency = None
    if curves:
        curve = curves[shapes.typical_pe(curves)]
        pending = [(curve[f"issued_{of}"] - curve[f"completed_{of}"]).dropna() for of in ("write", "read")]
        peaks = [int(level.max()) if len(level) else None for level in pending]
    if both := shapes.with_reads_and_writes(curves):
        shape = shapes.read_write_shape(both[shapes.typical_pe(both)])
    if run.pes >= _FEWEST_PES_FOR_A_SCHEDULE:
        arrivals = None if layer == "call" else progression(run, layer)
        filling = (shapes.by_own_progress(curves) if arrivals is None else shapes.by_arrivals(arrivals)).shape
        if filling and filling != shapes.IN_TURN and class_in_whole_run(run) == INCAST:
            filling = "the origins visit the quarters in the same order, but their visits are spread over the exchange"
    if layer == "fabric" and len(seconds := shapes.latencies(run, layer)["seconds"]):
        latency = float(seconds.median()), float(seconds.max())
    return Seen(peaks[0], peaks[1], shape, filling, latency)


def _span(values: list[Any], show: Any) -> str:
    least, most = show(min(values)), show(max(values))
    return str(least) if least == most else f"{least} to {most}"


def _describe(run: Run, row: dict[str, Any], rows: list[dict[str, Any]]) -> str:
    sites = ", ".join(row["sites"][:3]) + (", …" if len(row["sites"]) > 3 else "")
    what = "an exchange" if row["whole"] else "part of a longer exchange"
    text = f"Close-up {row['id']} is {what} at {sites}, {format_seconds(row['start'])} into the run: "
    text += f"{plural(row['operations'], 'operation')} from {plural(row['pes'], run.pe_word)}, "
    text += f"which take {format_seconds(row['seconds'])} on the median {run.pe_word}"
    if row["stretch_seconds"] >= 0.01 * row["seconds"] > 0:
        text += f". Sampling every call takes at least {min(row['stretch_seconds'] / row['seconds'], 1):.0%} of that"
    text += "."
    if row["warm_up"]:
        text += " It has a site's first call, so it may be a warm-up."
    if row["missing_pes"]:
        text += f" It lacks {format_pes(row['missing_pes'], word=run.pe_word)}."
    if others := [other for other in rows if other["like"] == row["id"] and other is not row]:
        sizes = _span([round(other["operations"] / other["pes"]) for other in others], "{:,}".format)
        times = _span([other["seconds"] for other in others], format_seconds)
        each = f"{sizes} operation{'s' * (sizes != '1')} per {run.pe_word}"
        text += f" {plural(len(others), 'other exchange')} at the same sites took {times}, with {each}."
    return text
