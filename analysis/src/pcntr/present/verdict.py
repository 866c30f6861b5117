"""The sentences and the table with which both the summary and the report begin."""

from collections.abc import Iterator

from pcntr.analyses.code.functions import ACTIVITIES
from pcntr.analyses.code.samples import SLEEPING
from pcntr.analyses.findings import Finding
from pcntr.present.labels import labelled
from pcntr.present.results import Results, Row
from pcntr.units import format_bytes, format_pes, format_seconds, format_share, plural

SITES_LISTED = 5
USEFUL_TIME = (
    "All time outside the library but sleep counts as useful, so a program that spins on plain loads looks efficient."
)
_LEAST_SHARE_LISTED = 0.001
_LEAST_PART_NAMED = 0.03
_MOST_FRAMES_SHOWN = 8
_LEAST_SHARE_OF_A_FUNCTION = 0.01


def library_time(of: Results) -> str | None:
    """The share in the library, and how much of it is waiting."""
    account = of.account
    if account.library_share is None:
        return None
    who = f"The average {of.pe_word}" if of.pes > 1 else "The program"
    span = "the run" if of.selection.is_whole_time else "the selected time"
    where, inside = "in the library", account.library_share
    if of.selection.site is not None or of.selection.context is not None:
        where = f"at the selected call sites (and {format_share(inside)} in the library in all)"
        inside = sum(site["share"] or 0 for site in account.sites)
    text = f"{who} spent {format_share(inside)} of {span} {where}"
    if of.pes == 1 or inside < _LEAST_SHARE_LISTED:
        return f"{text}."
    waiting = min(sum(site["waiting_seconds"] or 0 for site in account.sites) / account.seconds, inside)
    unknown = min(account.unknown_share or 0, inside - waiting) if of.has_all_sites else inside - waiting
    network = sum(site["network_seconds"] or 0 for site in account.sites) / account.seconds
    network = min(network, inside - waiting - unknown)
    or_network = " or on the network" * (account.network_share is None and len(of.clocks) > 1)
    parts = {
        f"waiting for other {of.pe_word}s": waiting,
        "on the network": network,
        f"in the calls' own work{or_network}": inside - waiting - unknown - network,
        "that may be either waiting or work": unknown,
    }
    named = {words: share for words, share in parts.items() if share >= _LEAST_PART_NAMED * inside}
    if len(named) == 1 and unknown < _LEAST_PART_NAMED * inside:
        return f"{text}, nearly all of it {next(iter(named))}."
    return f"{text}: {', '.join(f'{format_share(share)} {words}' for words, share in named.items())}."


def outside(of: Results) -> str | None:
    """Only where it is not all computing."""
    parts = dict(zip(("computing", "in file I/O", "asleep"), of.account.outside, strict=True))
    named = {words: share for words, share in parts.items() if share and share >= _LEAST_PART_NAMED}
    if not named.keys() - {"computing"}:
        return None
    listed = ", ".join(f"{format_share(min(share, 1))} {words}" for words, share in named.items())
    return f"Outside the library, as shares of the same time: {listed}."


def dearest_functions(of: Results, most: int = SITES_LISTED) -> list[Row]:
    """The first of the functions, with `self_share`, and with `spread` and `mostly` as text."""
    return [
        row | {"self_share": share, "mostly": _mostly(row), "spread": _spread(row, of.pe_word) if of.pes > 1 else ""}
        for row in of.functions[:most]
        if (share := row["share"] * row["self_seconds"] / (row["seconds"] or 1)) >= _LEAST_SHARE_OF_A_FUNCTION
    ]


def _mostly(function: Row) -> str:
    within = function["within"] if function["activity"] != ACTIVITIES[SLEEPING] else None
    return ", ".join(filter(None, (function["activity"], within and f"in {within}")))


def _spread(function: Row, word: str) -> str:
    least, most = (format_seconds(function[name]) for name in ("min_seconds", "max_seconds"))
    return f"{least} to {most} ({word} {function['max_pe']})"


def function_notes(of: Results) -> Iterator[str]:
    yield from of.code_notes
    if of.why_no_function_lines and any(not row["site"] for row in dearest_functions(of)):
        yield f"Some functions have no line or no name, because {of.why_no_function_lines}."


def edges(of: Results) -> str | None:
    """Init and finalize, which are not part of the run's time."""
    times = {"init": of.account.init_seconds, "finalize": of.account.finalize_seconds}
    known = [
        f"{name} took {'up to ' * (of.pes > 1)}{format_seconds(seconds)}"
        for name, seconds in times.items()
        if seconds is not None
    ]
    return f"Beside the run's {format_seconds(of.time.run_seconds)}, {' and '.join(known)}." if known else None


def efficiency(of: Results) -> str | None:
    if of.account.efficiency is None or of.pes == 1:
        return None
    return "Parallel efficiency {} = load balance {} × communication efficiency {}.".format(
        *(f"{share:.0%}" for share in of.account.efficiency)
    )


def moved(of: Results) -> str | None:
    """One-sided operations, messages and collectives, each only if there were any."""
    traffic = of.traffic
    kinds = (
        (traffic.one_sided_operations, traffic.one_sided_bytes, "one-sided operation"),
        (traffic.messages, traffic.message_bytes, "message"),
        (traffic.collective_calls, traffic.collective_bytes, "collective call"),
    )
    known = [
        plural(count, noun) + ("" if size is None else f" ({format_bytes(size)})")
        for count, size, noun in kinds
        if count
    ]
    # In a whole run, only a selection that a count is not kept by makes it unknown, and a note says so.
    unknown = [f"{noun}s" for count, _, noun in kinds if count is None and not of.complete]
    bound = "at least " if of.may_lack_traffic else ""
    parts = [bound + ", ".join(known)] * bool(known) + [f"an unknown number of {' and '.join(unknown)}"] * bool(unknown)
    return f"Traffic of all {of.pe_word}s: {'; '.join(parts)}." if parts else None


def dearest_sites(of: Results) -> list[Row]:
    """The first rows of the account's sites, with `site`, `waiting`, `waits_for`, `network` and `unknown` as text."""
    dear = [site for site in of.account.sites if (site["share"] or 0) >= _LEAST_SHARE_LISTED][:SITES_LISTED]
    return [
        site
        | {"site": labelled(site["site"], of.site_labels), "waiting": _waiting(site)}
        | {"waits_for": format_pes(site["waits_for"], 3, of.pe_word) if site["waits_for"] else ""}
        | {name: _if_notable(site[f"{name}_seconds"], site["seconds"]) for name in ("network", "unknown")}
        for site in dear
    ]


def _if_notable(part: float | None, seconds: float) -> str:
    return format_seconds(part) if part and part > _LEAST_PART_NAMED * seconds else ""


def path_of(finding: Finding) -> str:
    """The way to its cause, or else to its call; nothing where the message has shown all of it."""
    path = finding.cause.path if finding.cause else finding.path
    shown = path if len(path) <= _MOST_FRAMES_SHOWN else (path[0], "…", *path[2 - _MOST_FRAMES_SHOWN :])
    return (
        f"Path{' to the call' * (not finding.cause)}: {' > '.join(shown)}"
        if len(path) > 1 + bool(finding.cause)
        else ""
    )


def _waiting(site: Row) -> str:
    if site["waiting_seconds"] is None:
        return "n/a"
    return with_error(site["waiting_seconds"], site["waiting_error"]) if site["waiting_seconds"] else "none seen"


def with_error(seconds: float, error: float | None) -> str:
    """As `498 ± 12 ms`. The error has the value's unit, and at most two digits."""
    number, unit = format_seconds(seconds).split()
    if not error:
        return f"{number} {unit}"
    scaled = error * {"s": 1, "ms": 1e3, "µs": 1e6, "ns": 1e9}[unit]
    decimals = len(number.partition(".")[2])
    return f"{number} ± {scaled:,.{decimals}f} {unit}" if scaled >= 10**-decimals else f"{number} ± {scaled:.1g} {unit}"


def notes(of: Results) -> Iterator[str]:
    """What the reader must know to trust the verdict, and to find its sites."""
    yield from of.account.notes
    rest = sum(site["share"] or 0 for site in of.account.sites[SITES_LISTED:])
    if rest >= 10 * _LEAST_SHARE_LISTED:
        yield f"The other {plural(len(of.account.sites) - SITES_LISTED, 'call site')} took {format_share(rest)}."
    if any(site["site"] in of.site_labels for site in of.account.sites[:SITES_LISTED]):
        yield f"Some sites are named by their function, because {of.why_no_lines}."
    elif any("+0x" in site["site"] for site in dearest_sites(of)):
        yield f"Some sites are offsets, because {of.why_no_lines}."
