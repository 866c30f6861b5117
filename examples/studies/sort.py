"""The bucket sort: what each variant and schedule looks like in the counters, and what each costs."""

import math
from dataclasses import dataclass

import click
import pandas as pd

import pcntr
from pcntr.analyses.closeups import curves as shapes
from pcntr.run import Run
from pcntr.units import parse_time
from studies import pictures
from studies.lab import Job, Lab, Unavailable, found_in, note

VARIANTS = ("blocking", "nb-put", "nb-all", "pipelined", "nb-put-2t", "nb-put-4t", "pipelined-2t", "pipelined-4t")
SCHEDULES = ("round-robin", "incast", "permuted")


@dataclass(frozen=True)
class Plan:
    api: str
    layer: str
    pes: tuple[int, ...]  # the scaling series; signatures use the largest and the collector's cost the smallest
    keys: int
    trials: int
    repeats: int
    intervals: tuple[str, ...]

    def job(self, pes: int, **arguments: object) -> Job:
        return Job(self.api, f"sort-{self.api}", pes, {"keys": self.keys, "trials": self.trials, **arguments})


def signatures(lab: Lab, plan: Plan) -> None:
    rows, exchanges = [], {}
    for variant in VARIANTS:
        try:
            _, run = lab.watch(plan.job(max(plan.pes), variant=variant), variant)
        except Unavailable as reason:
            note(f"{variant}: {reason}")
            continue
        pending = run.pending(plan.layer, phase="trial")
        closeup = _typical_trial(run)
        share = closeup.overlap(plan.layer).read_write_share
        rows.append(
            {
                "variant": variant,
                "contexts": pending.table.query("pe == 0 and peak_write > 0").shape[0],
                "peak_reads": pending.peak_read,
                "peak_writes": pending.peak_write,
                "writes_during_reads_%": math.nan if share is None else 100 * share,
                "findings": found_in(run),
            }
        )
        curves = shapes.pe_curves(closeup, plan.layer)
        exchanges[variant] = curves[shapes.typical_pe(curves)]
    lab.show("signatures", f"Signatures at {max(plan.pes)} PEs ({plan.layer} layer)", pd.DataFrame(rows))
    lab.save("signatures", pictures.signatures(exchanges, plan.layer))
    lab.save(
        "interleaving", pictures.interleaving({name: exchanges[name] for name in VARIANTS[:4] if name in exchanges})
    )


def _typical_trial(run: Run) -> Run:
    closeups = run.closeups(phase="trial")
    if closeups.empty:
        raise click.ClickException(f"the study needs close-ups, and {run.path} has none: {run.why_no_closeups}")
    return run.select(closeup=int(closeups["id"].iloc[0]))


def filling(run: Run) -> shapes.Filling:
    return shapes.by_own_progress(shapes.pe_curves(_typical_trial(run), "call"))


def schedules(lab: Lab, plan: Plan) -> None:
    rows, curves = [], {}
    for schedule in SCHEDULES:
        _, run = lab.watch(plan.job(max(plan.pes), schedule=schedule), schedule)
        result = run.schedule("call", phase="trial")
        rows.append({"schedule": schedule, "recognised_as": result.kind, "findings": found_in(run)})
        curves[schedule] = filling(run)
    lab.show("schedules", f"Schedules of the blocking variant at {max(plan.pes)} PEs", pd.DataFrame(rows))
    lab.save("schedules", pictures.progressions(curves))


def scaling(lab: Lab, plan: Plan) -> None:
    """Variants take turns, so that a slow minute on the machine is spread over all of them."""
    rows, variants = [], list(VARIANTS)
    for pes in plan.pes * plan.repeats:
        for variant in list(variants):
            try:
                printed = lab.bare(plan.job(pes, variant=variant))
            except Unavailable as reason:
                note(f"{variant}: {reason}")
                variants.remove(variant)
                continue
            rows.append({"pes": pes, "variant": variant, "ms": float(printed["exchange_avg_us"]) / 1e3})
    times = pd.DataFrame(rows).groupby(["pes", "variant"], sort=False)["ms"]
    table = times.agg(median_ms="median", fastest_ms="min", slowest_ms="max").reset_index()
    table["over_blocking"] = table["median_ms"] / table.groupby("pes")["median_ms"].transform("first")
    lab.show("scaling", f"Exchange time with {plan.keys} keys per PE, pcntr off, {plan.repeats} runs each", table)
    ys = {"median_ms": "exchange (ms)", "over_blocking": "over the blocking variant"}
    lab.save("scaling", pictures.series("Weak scaling", table, "variant", ("pes", "PEs"), ys))


def stencil(lab: Lab, plan: Plan) -> None:
    if not lab.has("stencil"):
        note("the stencil is an OpenSHMEM program, and this pcntr has no OpenSHMEM")
        return
    _, run = lab.watch(Job("shmem", "stencil", max(9, 2 * max(plan.pes)), {"steps": plan.trials}), "stencil")
    grid = run.imbalance("call", phase="steps").on_grid("operations").astype(int)
    lab.show("stencil", f"The stencil's puts in {plan.trials} steps, on its process grid", grid.add_prefix("column_"))
    lab.save("stencil", pcntr.plot.imbalance(run, "call", phase="steps"))


def collector(lab: Lab, plan: Plan) -> None:
    rows, variants = [], ["blocking", "nb-put", "nb-put-2t"]
    for variant in variants * plan.repeats:
        job = plan.job(min(plan.pes), variant=variant, trials=5 * plan.trials)  # outlasts the longest interval
        bare = float(lab.bare(job)["round_avg_us"])
        for interval in plan.intervals:
            printed, run = lab.watch(job, f"{variant}-{interval}", "--interval", interval)
            records = pd.DataFrame(run.metadata(pe)["collector"] for pe in run.present).astype(float).mean()
            rows.append(
                {
                    "variant": variant,
                    "interval_ms": parse_time(interval) / 1e6,
                    "reached_ms": records["median_interval_ns"] / 1e6,
                    "samples": records["wakeups"],
                    "rows_kept": records["rows"],
                    "collector_cpu_%": 100 * records["cpu_ns"] / 1e9 / run.times()["seconds"].mean(),
                    "time_over_bare": float(printed["round_avg_us"]) / bare,
                }
            )
    table = pd.DataFrame(rows).groupby(["variant", "interval_ms"], sort=False).median().reset_index()
    lab.show("collector", f"The collector per PE, at {min(plan.pes)} PEs: medians of {plan.repeats} runs", table)
    ys = {
        "collector_cpu_%": "collector's CPU time (% of the run)",
        "samples": "samples taken",
        "rows_kept": "rows kept",
    }
    figure = pictures.series(
        "The collector against its interval", table, "variant", ("interval_ms", "interval (ms)"), ys
    )
    lab.save("collector", figure)


PARTS = {part.__name__: part for part in (signatures, schedules, scaling, stencil, collector)}
