"""The summary as JSON. docs/reference/summary.md lists its keys, which keep their meaning in later releases."""

from dataclasses import asdict
from typing import Any

from pcntr.format import schema
from pcntr.present.results import Results, results_of
from pcntr.run import Run


def summarize(run: Run) -> dict[str, Any]:
    """Returns what `pcntr summary --json` prints for `run`, as a dict."""
    of = results_of(run, shows_closeups=False)
    totals = [row for layer in of.layers.values() for row in layer.totals]
    return {
        "format": schema.FORMAT,
        "run_id": of.run_id,
        "command": of.command,
        "runtimes": of.runtimes,
        "pes": of.pes,
        "hosts": len(of.hosts) or None,
        "clocks": of.clocks,
        "seconds": of.time.run_seconds,
        "complete": of.complete,
        "exit_status": of.exit_status,
        "lower_bounds": of.lower_bounds,
        "cut_reasons": of.cut_reasons,
        "left_out": [one._asdict() | {"reason": one.reason} for one in of.left_out],
        "selection": str(of.selection),
        "warnings": [*of.warnings, *of.wait_notes, *of.selection_notes],
        "time": _time(of),
        "traffic": asdict(of.traffic),
        "across_hosts": of.crossing._asdict(),
        "layers": {name: _layer(of, name) for name in schema.LAYERS},
        "transports": of.network.transports,
        "network": {key: value for key, value in asdict(of.network).items() if key != "transports"},
        "totals": sorted(totals, key=lambda row: row["pe"]),
        "schedule": of.schedule,
        "schedule_site": of.schedule_site,
        "closeups": of.closeups.rows,
        "waits": of.waits and of.waits.by_pe,
        "wait_details": of.waits and of.waits.details,
        "messages": {
            "totals": sorted((*of.messages.totals, *of.messages.unknown), key=lambda row: row["pe"]),
            **{name: getattr(of.messages, name) for name in ("queue_peaks", "queues_reason", "imbalance", "grid")},
            "bounds": [bound._asdict() for bound in of.messages.bounds],
        },
        "findings": [asdict(finding) for finding in of.findings],
    }


def _time(of: Results) -> dict[str, Any]:
    account = of.account
    return asdict(account) | {
        "efficiency": account.efficiency and account.efficiency._asdict(),
        "outside": account.outside._asdict(),
        "functions": of.functions,
        "notes": [*account.notes, *of.code_notes],
    }


def _layer(of: Results, name: str) -> dict[str, Any]:
    counters = [{key: row[key] for key in row if key != "layer"} for row in of.sources if row["layer"] == name]
    layer = {"available": name in of.layers, "reason": of.why_unavailable.get(name), "counters": counters}
    if name in of.layers:
        layer |= {key: getattr(of.layers[name], key) for key in ("pending", "overlap", "imbalance", "grid")}
    return layer | (of.tap._asdict() if name == "fabric" and of.tap else {})
