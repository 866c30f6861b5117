"""PEs, or their threads, were runnable but had no CPU.

Some PE must lack a CPU for `NOTABLE_SHARE` of its time and for `LEAST_SECONDS`, and `MAJOR_SHARE` of the run must be at
stake.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pcntr.analyses.account import NOTABLE_SHARE, account
from pcntr.analyses.edges import edges
from pcntr.analyses.findings import wording
from pcntr.analyses.findings.cost import Cost
from pcntr.analyses.findings.facts import Facts
from pcntr.analyses.findings.finding import Finding
from pcntr.analyses.thresholds import LEAST_SECONDS, MAJOR_SHARE
from pcntr.analyses.waiting import NETWORK, NONE, OWN
from pcntr.callsites.lines import Line
from pcntr.engine.frames import records
from pcntr.units import format_pes, format_seconds, format_share, plural

# This replaces LEAST_SECONDS if the job has enough CPUs. A shorter lack is then a passing burst of another program.
_LEAST_SECONDS_OF_LOAD = 0.25


class Shortage(NamedTuple):
    message: str
    advice: str
    least_seconds: float = LEAST_SECONDS
    line: Line | None = None


def find(facts: Facts) -> Iterator[Finding]:
    pes = edges(facts.source).merge(account(facts.source).pes[["pe", "seconds", "library_seconds"]])
    pes = pes[pes["no_cpu_seconds"].notna() & (pes["seconds"] > 0)]
    pes = pes.astype(dict.fromkeys(("no_cpu_seconds", "seconds", "library_seconds"), "float64"))
    pes["share"] = (pes["no_cpu_seconds"] / pes["seconds"]).clip(upper=1)
    short = pes[(pes["share"] >= NOTABLE_SHARE) & (pes["no_cpu_seconds"] >= LEAST_SECONDS)]
    if short.empty or (stake := _at_stake(pes)) < MAJOR_SHARE * facts.seconds:
        return
    (worst,) = records(short.nlargest(1, "no_cpu_seconds"))
    everyone = edges(facts.source.on_all_pes())
    neighbours = everyone[everyone["host"].fillna("") == (worst["host"] or "")]
    polls = facts.waiting.serving[facts.waiting.serving["pe"] == worst["pe"]].nlargest(1, "seconds")
    poll = next(filter(None, map(facts.line_at, polls["site"], polls["call"])), None)
    cause = _cause(worst, neighbours.dropna(subset=["cpus", "threads"]), poll)
    if worst["no_cpu_seconds"] < cause.least_seconds:
        return
    message = (
        f"{format_pes(short['pe'])} could have run but had no CPU for {'up to ' if len(short) > 1 else ''}"
        f"{format_seconds(worst['no_cpu_seconds'])}, {format_share(worst['share'])} of the run. {cause.message}"
    )
    evidence = {
        "no_cpu_seconds": worst["no_cpu_seconds"],
        "no_cpu_share": worst["share"],
        "pes_on_host": len(neighbours),
        "threads": worst["threads"],
        "allowed_cpus": len(worst["cpus"]) if worst["cpus"] else None,
        "host_cpus": worst["host_cpus"],
    }
    advice = f"{cause.advice} Until then, the run's other times are distorted."
    facts.without_cpu = _time_in_calls(facts, everyone.set_index("pe")["no_cpu_seconds"].dropna()).claims
    cost = Cost(stake, claims=facts.without_cpu)
    yield facts.finding("shared-cpu", cause.line, cost, message, advice, evidence, pes=short["pe"])


def _time_in_calls(facts: Facts, lacked: "pd.Series[float]") -> Cost:
    """The time in calls that this finding takes from all later ones.

    It is not known when a PE lacked a CPU. So the waiting for that PE, and that PE's own time in calls other than
    transfers, are each claimed up to the time that it lacked one.
    """
    table, lacked = facts.table, lacked.astype("float64")
    is_own = table["reason"].isin((OWN, NETWORK))
    seconds = lacked.reindex(table["pe"].where(is_own, table["cause_pe"]), fill_value=0.0).to_numpy()
    seconds = np.where(~is_own & (table["cause_pe"] == NONE), lacked.max(), seconds)
    # A transfer keeps its time: it gains from a change whether or not the PE had a CPU throughout.
    suspect = ~(is_own & table["call"].isin({line.call for line in facts.lines if line.traits.transfers}))
    whole = (table["seconds"] * suspect).groupby([table["pe"], table["cause_pe"], is_own]).transform("sum")
    return facts.cost_of(table, (seconds / whole).clip(upper=1).where(suspect, 0))


def _at_stake(pes: pd.DataFrame) -> float:
    """What the average PE lost: its own time without a CPU, and its time in calls while the worst PE had none."""
    lacked, library = pes["no_cpu_seconds"], pes["library_seconds"].fillna(0).clip(upper=pes["seconds"])
    lost = lacked + (library - lacked).clip(0, lacked.max())
    # If the others were waiting for a PE that lacked no CPU, such as a sleeping one, more CPUs would gain nothing.
    needed = (pes["seconds"] - library) * (1 - pes["share"])
    return float(min(lost.mean(), (pes["seconds"].max() - needed.max())))


def _name_cpus(cpus: tuple[int, ...]) -> str:
    return format_pes(cpus, word="CPU")


def _cause(own: dict[str, Any], on_host: pd.DataFrame, poll: Line | None) -> Shortage:
    """Why the PE whose row is `own` lacked a CPU, from the masks and working threads of the PEs on its host."""
    if not own["cpus"] or not own["threads"]:
        return Shortage(
            "Its affinity mask is unknown.", "Check the launcher's binding, and what else runs on the host."
        )
    host, cpus, threads = own["host"] or "its host", own["cpus"], own["threads"]
    all_threads, online = int(on_host["threads"].sum()), own["host_cpus"] or 0
    binding = "--bind-to core with Open MPI or MPICH, --cpu-bind=cores with srun"
    if len(on_host) > online > 0:
        return Shortage(
            f"The job has {plural(len(on_host), 'PE')} on {host}, which has {plural(online, 'CPU')}.",
            f"Start at most {plural(online, 'PE')} on each such host: use fewer PEs, or more hosts.",
        )
    if poll and threads > 1:
        return Shortage(
            f"PE {own['pe']} has {threads:,} busy threads on {_name_cpus(cpus)} of {host}, and one of them only polls, "
            f"with {wording.at(poll)}{f' in {poll.place.function}' if poll.place.function else ''}.",
            "Let that thread sleep or block between its polls, or give it a CPU of its own.",
            line=poll,
        )
    if own["runtime_threads"] and threads <= len(cpus) and all_threads <= (online or all_threads):
        return Shortage(
            f"Beside the program's {plural(threads, 'working thread')}, the runtime keeps {own['runtime_threads']:,} "
            f"of its own busy in PE {own['pe']}, on {_name_cpus(cpus)} of {host}.",
            "Leave a CPU free for each such thread, or turn the runtime's asynchronous progress off.",
        )
    if all_threads > online > 0:
        return Shortage(
            f"The job has {all_threads:,} working threads in {plural(len(on_host), 'PE')} on {host}, which has "
            f"{plural(online, 'CPU')}.",
            f"Run at most {plural(online // len(on_host), 'thread')} in each PE (OMP_NUM_THREADS, and the like for a "
            "threaded library), or fewer PEs on each host.",
        )
    if threads > len(cpus):
        return Shortage(
            f"PE {own['pe']} has {threads:,} working threads, and is bound to {_name_cpus(cpus)} of {host}.",
            f"Give each PE {threads:,} CPUs (--map-by slot:PE={threads} with Open MPI, --cpus-per-task={threads} with "
            "srun), or run fewer threads.",
        )
    mask = frozenset(cpus)
    sharing = on_host[[mask.issuperset(theirs) for theirs in on_host["cpus"]]]
    if sharing["threads"].sum() > len(cpus):
        return Shortage(
            f"{format_pes(sharing['pe'])} are bound to the same {_name_cpus(cpus)}"
            + (f" of the {online:,} on {host}." if online else "."),
            f"Give each PE a CPU of its own for each thread ({binding}), and check that taskset, a cpuset or the batch "
            "job does not hold the launcher to fewer.",
        )
    advice = "See what else runs there, and whether a container's CPU quota holds the job back; or ask for whole hosts."
    if sum(not mask.isdisjoint(theirs) for theirs in on_host["cpus"]) > 1:
        advice += f" The PEs are not bound apart, so they may also have met on one CPU: bind them ({binding})."
    return Shortage(
        f"The job has a CPU for each of its working threads on {host}. What took the time is unknown: other programs "
        "can, or a CPU quota.",
        advice,
        _LEAST_SECONDS_OF_LOAD,
    )
