"""A window that is created, used and freed over and over."""

from collections import Counter
from collections.abc import Iterator

from pcntr.analyses.digest import Digest
from pcntr.analyses.findings.facts import Facts
from pcntr.analyses.findings.finding import Finding
from pcntr.analyses.view import PEView
from pcntr.reader.jsonfile import count, nanoseconds
from pcntr.reader.sites import SiteKey

FEWEST_WINDOWS = 8
_NETWORK_SECONDS_PER_WINDOW = 1e-3


class LiveWindowsDigest(Digest):
    """For each site that makes many windows, the most of them that were alive at once, summed over PEs."""

    def __init__(self) -> None:
        self.most_alive: Counter[SiteKey] = Counter()

    def add(self, pe: PEView) -> None:
        keys = {site.id: site.key for site in pe.files.sites.sites if site.kind == "create"}
        if not keys or len(pe.metadata.contexts) < FEWEST_WINDOWS:
            return
        events = [
            (instant, step, key)
            for context in pe.metadata.contexts.values()
            if (key := keys.get(count(context.get("site"))))
            for name, step in (("created_ns", 1), ("removed_ns", -1))
            if (instant := nanoseconds(context.get(name))) is not None
        ]
        alive: Counter[SiteKey] = Counter()
        most: Counter[SiteKey] = Counter()
        for _, step, key in sorted(events):
            alive[key] += step
            most[key] = max(most[key], alive[key])
        self.most_alive.update(most)

    def merge(self, other: "LiveWindowsDigest") -> None:
        self.most_alive.update(other.most_alive)


def find(facts: Facts) -> Iterator[Finding]:
    creating = [line for line in facts.lines if line.kind == "create" and line.api == "mpi"]
    for line in creating:
        pes = len(line.pes)
        frees = [other for other in facts.beside(line) if other.call == "MPI_Win_free"]
        freed = sum(other.calls for other in frees)
        most_alive = facts.source.digest(LiveWindowsDigest).most_alive
        alive = sum(most_alive[key] for key in {part.key for part in line.parts})
        # Many arrays, each with a window that lasts, are made on one line too.
        if line.calls < FEWEST_WINDOWS * pes or 2 * freed < line.calls or not 0 < 4 * alive <= line.calls:
            continue
        cost = facts.time_in(line) + facts.time_in(*frees) * min(line.calls / freed, 1)
        if not facts.matters(cost, _NETWORK_SECONDS_PER_WINDOW * line.calls / pes):
            continue
        advice = "Create the window once, before the loop, at the largest size needed, and reuse it."
        if line.call in ("MPI_Win_create", "MPI_Win_create_c"):
            advice += " If the buffer changes, use one MPI_Win_create_dynamic window and MPI_Win_attach."
        yield facts.finding(
            "window-churn",
            line,
            cost,
            f"Each PE made {line.calls / pes:,.0f} windows with {line.call}, and had at most {alive / pes:,.0f} of "
            "them at a time. Making and freeing one are both collective.",
            advice,
            {"windows_per_pe": line.calls / pes, "most_alive": alive / pes},
            related=[other for other in frees if 2 * other.calls >= line.calls],
        )
