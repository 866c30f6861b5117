"""What a comparison keeps of one run, and of the several runs that make one of its sides."""

from collections.abc import Iterator, Sequence
from typing import Any

from pcntr.analyses.code.samples import Samples
from pcntr.engine.frames import records, share
from pcntr.format import schema
from pcntr.present.comparison.noise import Measured, mean, sampled
from pcntr.present.results import results_of
from pcntr.run import Run

Json = dict[str, Any]
Side = Sequence[Json]
"""`describe` of each of the runs that repeat one configuration."""

TIMES = ("seconds", "library_seconds", "wait_seconds")
ONE_SIDED = (
    *("operations", "bytes", "operations_per_pe", "bytes_per_pe", "mean_size"),
    *("peak_pending_write", "peak_pending_read", "imbalance"),
)
TWO_SIDED = ("messages", "message_bytes")
METRICS = (*TIMES, *ONE_SIDED, *TWO_SIDED, "collective_bytes")
EFFICIENCIES = ("parallel", "load_balance", "communication")


def describe(run: Run) -> Json:
    """Returns what a comparison keeps of `run`: its metrics, efficiencies, sites, functions, phases and findings."""
    of = results_of(run, shows_closeups=False)
    account, traffic, waits = of.account, of.traffic, of.waits
    sums, call = of.call_sums, of.layers.get("call")
    has_all_pes = call is not None and len(call.totals) == of.pes
    operations, size = (sums["operations"], sums["bytes"]) if has_all_pes else (None, None)
    metrics = {
        "seconds": of.time.selected_seconds,
        "library_seconds": of.time.library_seconds,
        "wait_seconds": share(waits.seconds, of.pes)
        if waits and waits.is_whole and not waits.details["capped"]
        else None,
        "operations": operations,
        "bytes": size,
        "operations_per_pe": share(operations, of.pes),
        "bytes_per_pe": share(size, of.pes),
        "mean_size": share(size, operations),
        **{name: sums[name] for name in schema.PEAKS},
        "imbalance": call and call.imbalance["bytes"]["max_over_mean"],
        "messages": traffic.messages if has_all_pes else None,
        "message_bytes": traffic.message_bytes if has_all_pes else None,
        "collective_bytes": traffic.collective_bytes if has_all_pes else None,
    }
    about = ("path", "run_id", "command", "pes", "complete", "lower_bounds", "cut_reasons", "warnings", "exit_status")
    kept = ("id", "severity", "site", "seconds", "related_sites")
    return {name: getattr(of, name) for name in about} | {
        "notes": [run.launch_note] if run.launch_note else [],
        "pe_word": of.pe_word,
        "metrics": metrics,
        "efficiency": account.efficiency and account.efficiency._asdict(),
        "interval_seconds": run.overhead().interval_seconds,
        "schedule": of.schedule,
        "transports": of.network.transports,
        "choices": of.network.choices,
        "phases": {row["phase"]: row["seconds"] for row in of.phases if row["phase"]},
        "findings": [{key: getattr(one, key) for key in kept} for one in of.findings],
        "functions": {row["function"]: row["self_seconds"] for row in of.functions if row["self_seconds"]}
        if account.outside.computing is not None
        else None,
        "code_interval_seconds": run.on_all_pes().derived(Samples).interval_seconds,
        "sites": list(_sites(run)) if account.library_share is not None and of.has_all_sites else None,
    }


def _sites(run: Run) -> Iterator[Json]:
    """Each site, with the time in the program's own code that follows it."""
    account, key = run.account(), ["site", "call"]
    after = account.stretches.groupby(["after_site", "after_call"])["seconds"].sum() / max(len(account.pes), 1)
    table = account.sites.merge(run.sites()[[*key, "file", "line"]], on=key)
    table = table[
        [*key, "kind", "function", "file", "line", "seconds", "waiting_seconds", "unknown_seconds", "calls", "bytes"]
    ]
    code = after.to_dict()
    for site in records(table):
        yield site | {"code_seconds": float(code.get((site["site"], site["call"]), 0)) if code else None}


def fault(run: Json) -> str | None:
    """Why the run's time says nothing about the program's speed, or None."""
    if run.get("exit_status"):
        return f"exit {run['exit_status']}"
    return "incomplete" if not run["complete"] else "cut counts" if run.get("cut_reasons") else None


def metric(side: Side, name: str) -> list[Measured] | None:
    """The metric in each run; None if any lacks it."""
    if any(run["metrics"].get(name) is None for run in side):
        return None
    if name == "library_seconds":
        return [timed(run, run["metrics"][name]) for run in side]
    return [Measured(run["metrics"][name]) for run in side]


def run_seconds(side: Side) -> float:
    return mean(run["metrics"]["seconds"] for run in side) or 0.0


def timed(run: Json, seconds: float) -> Measured:
    """A sampled part of the run's time."""
    return sampled(seconds, run_seconds([run]), run.get("interval_seconds"))


def usual_findings(side: Side) -> list[Json]:
    """For each id that most runs have, the findings of the run in which it has the middle time at stake."""
    usual = []
    for id in {of["id"]: None for run in side for of in run["findings"]}:
        found = ([of for of in run["findings"] if of["id"] == id] for run in side)
        usual += sorted(found, key=lambda listed: (bool(listed), stake(listed)))[(len(side) - 1) // 2]
    return sorted(usual, key=lambda of: -stake([of]))


def stake(findings: Sequence[Json]) -> float:
    return float(sum(of["seconds"] or 0 for of in findings))


def combine(side: Side) -> Json:
    """The side as if it were one run, with the means of its runs' figures."""
    efficiencies = [run.get("efficiency") or {} for run in side]
    phases = {phase: None for run in side for phase in run["phases"]}
    return {name: value for name, value in side[0].items() if name not in ("sites", "functions")} | {
        "paths": [run["path"] for run in side],
        "complete": all(run["complete"] for run in side),
        "lower_bounds": any(run.get("lower_bounds") for run in side),
        "exit_status": next((run for run in side if run.get("exit_status")), side[0]).get("exit_status"),
        **{
            key: list({of: None for run in side for of in run.get(key, ())})
            for key in ("cut_reasons", "warnings", "notes")
        },
        "metrics": {name: mean(run["metrics"].get(name) for run in side) for name in METRICS},
        "efficiency": {name: mean(of[name] for of in efficiencies) for name in EFFICIENCIES}
        if all(efficiencies)
        else None,
        "phases": {phase: mean(run["phases"].get(phase, 0) for run in side) for phase in phases},
        "findings": usual_findings(side),
    }
