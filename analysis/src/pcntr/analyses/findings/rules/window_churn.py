"""Many windows: one that is created, used and freed over and over, or many that last.

Both need `SEVERAL` windows on each PE. They are `window-churn` if one line makes them and at most a `FRACTION` of them
are alive at once, and otherwise `window-setup`.
"""

from collections import Counter
from collections.abc import Iterator

from pcntr.analyses.findings import wording
from pcntr.analyses.findings.cost import Cost
from pcntr.analyses.findings.facts import Facts
from pcntr.analyses.findings.finding import Finding
from pcntr.analyses.thresholds import FRACTION, SEVERAL
from pcntr.callsites.lines import Line
from pcntr.engine.digest import Digest
from pcntr.engine.view import PEView
from pcntr.format.sites import SiteKey

_NETWORK_SECONDS_PER_WINDOW = 1e-3
"""What a window is taken to cost across a network. It only decides whether churn that is cheap here gets a note."""


class LiveWindowsDigest(Digest):
    """For each site that makes many windows, the most of them that were alive at once, summed over PEs."""

    def __init__(self) -> None:
        self.most_alive: Counter[SiteKey] = Counter()

    def add(self, pe: PEView) -> None:
        keys = {site.id: site.key for site in pe.files.sites.sites if site.traits.creates}
        if not keys or len(pe.metadata.contexts) < SEVERAL:
            return
        events = [
            (instant, step, key)
            for site, created, removed in pe.metadata.context_lifetimes()
            if (key := keys.get(site))
            for instant, step in ((created, 1), (removed, -1))
            if instant is not None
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
    lasting = []
    for line in (line for line in facts.lines if line.traits.creates and line.traits.mpi):
        most_alive = facts.source.digest(LiveWindowsDigest).most_alive
        alive = sum(most_alive[key] for key in {part.key for part in line.parts})
        freed = sum(other.calls for other in _frees(facts, line))
        if line.calls >= SEVERAL * len(line.pes) and 2 * freed >= line.calls and 0 < alive <= FRACTION * line.calls:
            yield from _churn(facts, line, alive)
        else:
            lasting.append(line)
    if lasting:
        yield from _setup(facts, lasting)


def _frees(facts: Facts, line: Line) -> list[Line]:
    return [other for other in facts.beside(line) if other.traits.frees and other.traits.mpi]


def _cost(facts: Facts, line: Line, frees: list[Line]) -> Cost:
    freed = sum(other.calls for other in frees)
    return facts.own_time(line) + facts.own_time(*frees) * min(line.calls / max(freed, 1), 1)


def _churn(facts: Facts, line: Line, alive: int) -> Iterator[Finding]:
    pes, frees = len(line.pes), _frees(facts, line)
    cost = _cost(facts, line, frees)
    if not facts.matters(cost, _NETWORK_SECONDS_PER_WINDOW * line.calls / pes):
        return
    advice = "Create the window once, before the loop, at the largest size needed, and reuse it."
    if wording.has_created_windows([line]):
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


def _setup(facts: Facts, lines: list[Line]) -> Iterator[Finding]:
    windows = sum(line.calls / len(line.pes) for line in lines)
    frees = [line for line in facts.lines if line.traits.frees and line.traits.mpi]
    cost = sum((_cost(facts, line, frees) for line in lines), Cost())
    if windows < SEVERAL or not facts.is_large(cost):
        return
    main = max(lines, key=lambda line: line.ns)
    each = facts.own_time(main).seconds * facts.pes / main.calls
    yield facts.finding(
        "window-setup",
        main,
        cost * (1 - 1 / windows),
        f"Each PE made {windows:,.0f} windows, {main.calls / len(main.pes):,.0f} of them with this {main.call} at "
        f"{wording.about_seconds(each)} each. Making and freeing one are both collective.",
        "Let the arrays share one window: allocate it once and give each array an offset in it, or attach them to one "
        "window from MPI_Win_create_dynamic.",
        {"windows_per_pe": windows, "seconds_per_window": each},
    )
