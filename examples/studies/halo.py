"""The halo exchange: each form's time over a strong-scaling series, and what pcntr finds in it."""

import math
from dataclasses import dataclass

import pandas as pd

from studies import pictures
from studies.lab import Job, Lab, Unavailable, found_in, note

FORMS = {
    **dict.fromkeys(("send-receive", "fence", "pscw-new-window", "pscw", "dynamic", "notify"), "mpi"),
    **dict.fromkeys(("put-flag", "put-signal"), "shmem"),
}
TIMES = [f"{axis}_{statistic}_us" for axis in ("x", "y", "both") for statistic in ("avg", "min", "max")]


@dataclass(frozen=True)
class Plan:
    forms: tuple[str, ...]
    pes: tuple[int, ...]
    size: int
    steps: int
    repeats: int

    def job(self, form: str, pes: int) -> Job:
        return Job(FORMS[form], f"halo-{FORMS[form]}", pes, {"form": form, "size": self.size, "steps": self.steps})


def study(lab: Lab, plan: Plan) -> None:
    findings = _findings(lab, plan)
    rows = []
    for pes in plan.pes * plan.repeats:
        for form in findings:
            printed = lab.bare(plan.job(form, pes))
            rows.append({"pes": pes, "form": form} | {name: float(printed[name]) for name in TIMES})
    if not rows:
        return
    table = pd.DataFrame(rows).groupby(["pes", "form"], sort=False).median().reset_index()
    title = (
        f"Time per step on {plan.size} by {plan.size} cells, over the PEs; pcntr off, medians of {plan.repeats} runs"
    )
    lab.show("times", title, table)
    lab.save(
        "times", pictures.series("Strong scaling", table, "form", ("pes", "PEs"), {"both_avg_us": "exchange (µs)"})
    )
    found = pd.DataFrame(findings.values())
    lab.show("findings", f"What pcntr found at {max(plan.pes)} PEs", found)


def _findings(lab: Lab, plan: Plan) -> dict[str, dict[str, object]]:
    """For each form that can run here."""
    findings: dict[str, dict[str, object]] = {}
    for form in plan.forms:
        job = plan.job(form, max(plan.pes))
        if not lab.has(job.program):
            note(f"{form}: this pcntr was built without {job.api}")
            continue
        try:
            _, run = lab.watch(job, form, "--waits")
        except Unavailable as reason:
            note(f"{form}: {reason}")
            continue
        share = run.waits(phase="trial").unneeded_share
        unneeded = math.nan if share is None else 100 * share
        findings[form] = {"form": form, "unneeded_sync_%": unneeded, "findings": found_in(run)}
    return findings
