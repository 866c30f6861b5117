"""The summary of a run as plain data: what `pcntr summary --json` prints."""

from dataclasses import asdict
from typing import Any

from pcntr import schema
from pcntr.analyses.frames import records
from pcntr.analyses.totals import why_unavailable
from pcntr.analyses.waits.result import Waits
from pcntr.reader.jsonfile import mapping, objects, text
from pcntr.run import Run


def summarize(run: Run) -> dict[str, Any]:
    schedule, waits, messages = run.schedule(), run.waits(), run.messages()
    return {
        "format": schema.FORMAT,
        "run_id": run.run_id,
        "command": run.overview.command,
        "runtimes": run.overview.runtimes,
        "pes": run.pes,
        "hosts": len(set(run.overview.hosts.values())) or None,
        "seconds": run.seconds,
        "complete": run.complete,
        "lower_bounds": bool(run.overview.direct_access),
        "selection": str(run.selection),
        "warnings": [*run.warnings, *waits.notes, *selection_notes(run)],
        "layers": {layer: _layer(run, layer) for layer in schema.LAYERS},
        "totals": records(run.totals()),
        "schedule": schedule.kind,
        "schedule_site": schedule.site,
        "waits": records(waits.by_pe) if waits.available else None,
        "wait_details": _wait_details(waits) if waits.available else None,
        "messages": {
            "totals": records(messages.totals),
            "queue_peaks": records(messages.queue_peaks),
            "queues_reason": messages.queues_reason,
        },
        "findings": [asdict(finding) for finding in run.findings()],
    }


def selection_notes(run: Run) -> list[str]:
    """What the selection could not narrow, because the run does not record it that finely."""
    notes = []
    if run.selection.has_time_range:
        notes.append("call sites and peers are kept per phase: sites cover the phases that the time range touches")
        if (run.selection.start_ns or 0) / 1e9 >= run.seconds:
            notes.append("the time range starts after the run's end")
    if run.selection.site is not None:
        notes.append("only issued operations, bytes and time are kept per call site; curves cover all sites")
    return notes


def _wait_details(waits: Waits) -> dict[str, Any]:
    counts = {name: getattr(waits, name) for name in ("pairs", "unneeded", "unneeded_share", "records", "unmatched")}
    return counts | {"capped": list(waits.capped), "clock_error_seconds": waits.clock_error}


def _layer(run: Run, layer: str) -> dict[str, Any]:
    sources = run.sources
    counters = records(sources[sources["layer"] == layer].drop(columns="layer"))
    if layer not in run.layers:
        return {"available": False, "reason": why_unavailable(run, layer), "counters": counters}
    pending, overlap, imbalance = run.pending(layer), run.overlap(layer), run.imbalance(layer)
    return {
        "available": True,
        "reason": None,
        "counters": counters,
        "pending": {
            name: getattr(pending, name)
            for name in ("peak_write", "peak_read", "mean_write", "mean_read", "peak_is_bound")
        },
        "overlap": {
            name: getattr(overlap, name)
            for name in (
                "read_write_share",
                "read_write_bounds",
                "outside_share",
                "issuing_seconds",
                "completing_seconds",
            )
        },
        "imbalance": dict(zip(imbalance.metrics.index, records(imbalance.metrics), strict=True)),
        "grid": imbalance.grid,
        **(_tap(run) if layer == "fabric" else {}),
    }


def _tap(run: Run) -> dict[str, Any]:
    tap = mapping(run.metadata().get("fabric"))
    return {
        "libfabric": text(tap.get("libfabric")),
        "providers": sorted({name for domain in objects(tap.get("domains")) if (name := text(domain.get("provider")))}),
        "progress_changed": tap.get("progress_changed") is True,
    }
