"""The sentences with which both the summary and the report begin."""

from pcntr.analyses.findings import Finding
from pcntr.analyses.thresholds import MAJOR_SHARE
from pcntr.present.expensive import LEAST_PART_NAMED, LEAST_SHARE_LISTED, functions
from pcntr.present.results import Results
from pcntr.units import format_bytes, format_seconds, format_share, plural

_MOST_FRAMES_SHOWN = 8
_LONG_EDGES = 0.25


def library_time(of: Results) -> str | None:
    """The share in MPI or OpenSHMEM, and how much of it is waiting."""
    account = of.account
    if account.library_share is None:
        return None
    who = f"The average {of.pe_word}" if of.pes > 1 else "The program"
    span = "the run" if of.selection.is_whole_time else "the selected time"
    where, inside = f"in {of.api_name}", account.library_share
    if of.selection.site is not None or of.selection.context is not None:
        where = f"at the selected call sites (and {format_share(inside)} in {of.api_name} in all)"
        inside = sum(site["share"] or 0 for site in account.sites)
    text = f"{who} spent {format_share(inside)} of {span} {where}"
    if of.pes == 1 or inside < LEAST_SHARE_LISTED:
        return f"{text}."
    waiting = min(sum(site["waiting_seconds"] or 0 for site in account.sites) / account.seconds, inside)
    unknown = min(account.unknown_share or 0, inside - waiting) if of.has_all_sites else inside - waiting
    network = sum(site["network_seconds"] or 0 for site in account.sites) / account.seconds
    network = min(network, inside - waiting - unknown)
    or_network = " or on the network" * (account.network_share is None and len(of.clocks) > 1)
    parts = {
        f"waiting for other {of.pe_word}s": waiting,
        "on the network": network,
        f"in transfer and overhead{or_network}": inside - waiting - unknown - network,
        "unexplained (it may be waiting)": unknown,
    }
    named = {words: share for words, share in parts.items() if share >= LEAST_PART_NAMED * inside}
    if len(named) == 1:
        if unknown >= LEAST_PART_NAMED * inside:
            return f"{text}; how much of that was waiting is unknown."
        return f"{text}, nearly all of it {next(iter(named))}."
    return f"{text}: {', '.join(f'{format_share(share)} {words}' for words, share in named.items())}."


def no_findings(of: Results) -> str:
    share = of.account.library_share
    if share is not None and share < MAJOR_SHARE and functions(of):
        inside = f"Only {format_share(share)} of the time is in {of.api_name}"
        return f"No findings. {inside}, so look at the program's most expensive functions."
    return "No findings."


def outside(of: Results) -> str | None:
    """Only where it is not all computing."""
    parts = dict(zip(("computing", "in file I/O", "asleep"), of.account.outside, strict=True))
    named = {words: share for words, share in parts.items() if share and share >= LEAST_PART_NAMED}
    if not named.keys() - {"computing"}:
        return None
    listed = ", ".join(f"{format_share(min(share, 1))} {words}" for words, share in named.items())
    return f"Outside {of.api_name} it spent {listed}."


def edges(of: Results) -> str | None:
    """Init and finalize, which are not part of the run's time."""
    times = {"init": of.account.init_seconds, "finalize": of.account.finalize_seconds}
    known = [
        f"{name} took {'up to ' * (of.pes > 1)}{format_seconds(seconds)}"
        for name, seconds in times.items()
        if seconds is not None
    ]
    return f"In addition to the run's {format_seconds(of.time.run_seconds)}, {' and '.join(known)}." if known else None


def has_long_edges(of: Results) -> bool:
    return (of.account.init_seconds or 0) + (of.account.finalize_seconds or 0) >= _LONG_EDGES * of.time.run_seconds


def efficiency(of: Results) -> str | None:
    if of.account.efficiency is None or of.pes == 1:
        return None
    return "Parallel efficiency {} = load balance {} × communication efficiency {}.".format(
        *(f"{share:.0%}" for share in of.account.efficiency)
    )


def spinning(of: Results, *, verbose: bool) -> str | None:
    """Any put may set a flag that a PE spins on, but the short summary needs more: a pointer into another PE."""
    if of.direct_access or (verbose and of.traffic.one_sided_operations != 0):
        return (
            "A loop that spins on a plain load counts as useful work in these efficiencies: pcntr cannot see it wait."
        )
    return None


def moved(of: Results) -> str | None:
    """One-sided operations, messages and collectives, each only if there were any."""
    traffic = of.traffic
    kinds = (
        (traffic.one_sided_operations, traffic.one_sided_bytes, "one-sided operation"),
        (traffic.messages, traffic.message_bytes, "message"),
        (traffic.collective_calls, traffic.collective_bytes, "collective call"),
    )
    known = [plural(count, noun) + (f" ({format_bytes(size)})" if size else "") for count, size, noun in kinds if count]
    # In a whole run, only a selection that a count is not kept by makes it unknown, and a note says so.
    unknown = [f"{noun}s" for count, _, noun in kinds if count is None and not of.complete]
    bound = "at least " if of.may_lack_traffic else ""
    parts = [bound + ", ".join(known)] * bool(known) + [f"an unknown number of {' and '.join(unknown)}"] * bool(unknown)
    return f"Traffic of all {of.pe_word}s: {'; '.join(parts)}." if parts else None


def path_of(finding: Finding) -> str:
    """The way to its cause, or else to its call; nothing where the message has shown all of it."""
    path = finding.cause.path if finding.cause else finding.path
    shown = path if len(path) <= _MOST_FRAMES_SHOWN else (path[0], "…", *path[2 - _MOST_FRAMES_SHOWN :])
    return (
        f"Path{' to the call' * (not finding.cause)}: {' > '.join(shown)}"
        if len(path) > 1 + bool(finding.cause)
        else ""
    )
