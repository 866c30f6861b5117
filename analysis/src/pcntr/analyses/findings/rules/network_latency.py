"""Calls that wait for a slow link between hosts, and for no PE.

It is reported if `MAJOR_SHARE` of the run is on links with a latency of `_SLOW_SECONDS` or more.
"""

from collections.abc import Iterator

import pandas as pd

from pcntr.analyses.findings import wording
from pcntr.analyses.findings.facts import Facts
from pcntr.analyses.findings.finding import Finding
from pcntr.analyses.thresholds import MAJOR_SHARE, SEVERAL
from pcntr.analyses.waiting import NETWORK
from pcntr.analyses.waiting.hosts import SEVERAL_HOSTS
from pcntr.callsites.lines import Line
from pcntr.units import format_seconds, format_share, plural

_SLOW_SECONDS = 250e-6
"""One way. Within a cluster even TCP is faster; there the problem is the number of calls, which other rules report."""
_MOST_HOSTS_NAMED = 4


def find(facts: Facts) -> Iterator[Finding]:
    if not _slow_hosts(facts):
        return
    across = facts.waiting.across
    across = across[(across["latency"] >= _SLOW_SECONDS) & across["pe"].isin(facts.source.present)]
    lines = list(dict.fromkeys(filter(None, map(facts.line_at, across["site"], across["call"]))))
    cost = facts.time_from(*lines, reasons=[NETWORK])
    # The calls are counted and the latency is measured, so this time hardly rests on samples.
    if not lines or facts.unclaimed(cost).seconds < MAJOR_SHARE * facts.seconds:
        return
    line = max(lines, key=lambda line: facts.time_in(line, reasons=[NETWORK]).seconds)
    own = across[(across["site"] == line.place.name) & (across["call"] == line.call)]
    latency = float((own["latency"] * own["seconds"]).sum() / own["seconds"].sum())
    seconds = facts.time_in(line, reasons=[NETWORK]).seconds * facts.pes / len(own)
    trips, calls = seconds / (2 * latency), float(own["calls"].mean())
    message = (
        f"A word takes {wording.about_seconds(latency)} each way {_between(facts, own)}, so no call that needs "
        f"an answer is quick. {line.call} spends {format_seconds(seconds)} on the wire, which is "
        f"{plural(max(round(trips), 1), 'round trip')} in {plural(max(round(calls), 1), 'call')} of a PE."
    )
    evidence = {"latency_seconds": latency, "round_trips": trips, "calls": calls}
    yield facts.finding("network-latency", line, cost, message, _advice(line, calls), evidence)


def in_a_sentence(facts: Facts, line: Line) -> str:
    """With a space in front; or nothing, if less than half of the line's time is on the wire."""
    seconds, whole = facts.time_in(line, reasons=[NETWORK]).seconds, facts.time_in(line).seconds
    return f" {format_share(seconds / whole)} of that is on the wire between hosts." if 2 * seconds > whole else ""


def _slow_hosts(facts: Facts) -> list[str]:
    clocks = facts.source.overview.time_line.clocks
    return [clock.host for clock in clocks if clock.shows_latency and (clock.latency or 0) >= _SLOW_SECONDS * 1e9]


def _between(facts: Facts, across: pd.DataFrame) -> str:
    hosts = facts.waiting.timeline.hosts
    numbers = {*hosts.of(across["pe"]).tolist(), *across["far"].tolist()}
    names = [name for number, name in enumerate(hosts.names) if number in numbers or SEVERAL_HOSTS in numbers]
    slow = [host for host in _slow_hosts(facts) if host in names]
    if 0 < len(slow) < len(names) > 2 and len(slow) <= _MOST_HOSTS_NAMED:
        return f"between {wording.listed(slow)} and the other hosts"
    return f"between {wording.listed(names)}" if len(names) <= _MOST_HOSTS_NAMED else f"among the {len(names):,} hosts"


def _advice(line: Line, calls: float) -> str:
    elsewhere = "the PEs that exchange most on one host, or use a network with less latency."
    if calls < SEVERAL:
        return f"Keep {elsewhere}"
    if line.traits.meets:
        change = "Combine several steps or values in one call, or start it early in its non-blocking form."
    elif line.traits.messages or line.traits.requests:
        change = "Send early, post the receive with MPI_Irecv, and work while the message is on its way."
    else:
        change = "Issue many transfers before one call completes them, and work while they are on their way."
    return f"{change} Or keep {elsewhere}"
