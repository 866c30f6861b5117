"""What the summary and the report say about a run on several hosts."""

from collections.abc import Iterator

from pcntr.analyses.findings.wording import rounded
from pcntr.present.results import Results, Row
from pcntr.units import format_seconds, format_share, plural

_NOTABLE_OFFSET_SECONDS = 1e-3
_NOTABLE_DRIFT_PPM = 20


def sentences(of: Results) -> Iterator[str]:
    if len(of.clocks) > 1:
        yield " ".join(filter(None, (_crossing(of), _latency(of))))
        yield from _clocks(of)


def _crossing(of: Results) -> str:
    (operations, size), time, traffic = of.crossing, of.account.crossing_share, of.traffic
    parts = []
    if operations is not None:
        kinds = [
            name
            for name, count in (("operations", traffic.one_sided_operations), ("messages", traffic.messages))
            if count
        ]
        of_bytes = "" if size is None else f", with {format_share(size)} of their bytes,"
        parts.append(f"{format_share(operations)} of the {' and '.join(kinds)}{of_bytes} go to another host")
    if time is not None:
        parts.append(f"{format_share(min(time, 1))} of the time is in calls that depend on another host")
    return f"{', and '.join(parts)}." if parts else ""


def _latency(of: Results) -> str:
    if not (latencies := [row["latency_seconds"] for row in of.clocks if row["latency_seconds"] is not None]):
        return "The latency between hosts is unknown: no call waited for the network alone."
    least, most = (format_seconds(rounded(pick(latencies))) for pick in (min, max))
    return f"The latency between hosts is {f'about {least}' if least == most else f'{least} to {most}'} each way."


def _clocks(of: Results) -> Iterator[str]:
    """Only where they would mislead a reader of the hosts' own logs, or are not known."""
    first, *others = of.clocks
    known = [row for row in others if row["offset_seconds"] is not None]
    if wrong := [(abs(row["offset_seconds"]), row["host"], faults) for row in known if (faults := _faults(row, first))]:
        _, host, faults = max(wrong)
        more = f" {plural(len(wrong) - 1, 'other clock')} {'is' if len(wrong) == 2 else 'are'} off too."
        yield f"The clock of {host} is off: it {faults}.{more * (len(wrong) > 1)} Times here are corrected for that."
    if unknown := len(others) - len(known):
        yield f"Nothing in the run measures the clock of {plural(unknown, 'host')}, so times there may be shifted."


def _faults(clock: Row, first: Row) -> str:
    offset, error, drift = clock["offset_seconds"], clock["error_seconds"], clock["drift_ppm"] or 0
    faults = []
    if abs(offset) > max(error, _NOTABLE_OFFSET_SECONDS):
        side = "ahead of" if offset > 0 else "behind"
        faults.append(f"is {format_seconds(abs(offset))} {side} {first['host']}'s, to within {format_seconds(error)}")
    if abs(drift) >= _NOTABLE_DRIFT_PPM:
        faults.append(f"{'gains' if drift > 0 else 'loses'} {format_seconds(rounded(abs(drift)) / 1e6)} a second")
    return ", and ".join(faults)
