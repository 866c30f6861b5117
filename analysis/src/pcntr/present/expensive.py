"""The most expensive call sites, MPI functions and functions of the program, for the summary and the report."""

from collections.abc import Iterator

from pcntr.analyses.code.functions import ACTIVITIES
from pcntr.analyses.code.samples import SLEEPING
from pcntr.analyses.findings.wording import rounded
from pcntr.present.labels import labelled
from pcntr.present.results import Results, Row
from pcntr.units import UNKNOWN, format_pes, format_seconds, format_share, plural

MOST_LISTED = 5
LEAST_SHARE_LISTED = 0.001
LEAST_PART_NAMED = 0.03
_NOTABLE_SHARE = 0.01
_ERRORS_IN_A_BOUND = 2


def sites(of: Results, most: int = MOST_LISTED) -> list[Row]:
    """The first rows of the account's sites, with `site`, `waiting`, `waits_for`, `network` and `unknown` as text."""
    return [
        site
        | {"site": labelled(site["site"], of.site_labels), "waiting": _waiting(site)}
        | {"waits_for": format_pes(site["waits_for"], 3, of.pe_word) if _is_wait_known(site) else ""}
        | {name: _if_notable(site[f"{name}_seconds"], site["seconds"]) for name in ("network", "unknown")}
        for site in of.account.sites[:most]
        if (site["share"] or 0) >= LEAST_SHARE_LISTED
    ]


def _is_wait_known(site: Row) -> bool:
    seconds = site["waiting_seconds"]
    return bool(site["waits_for"] and seconds and with_error(seconds, site["waiting_error"]))


def _if_notable(part: float | None, seconds: float) -> str:
    return format_seconds(part) if part and part > LEAST_PART_NAMED * seconds else ""


def _waiting(site: Row) -> str:
    seconds, error = site["waiting_seconds"], site["waiting_error"]
    if seconds is None:
        return UNKNOWN
    if not seconds:
        return "none seen"
    if text := with_error(seconds, error):
        return text
    # A bound says something only if it is well below the time in the call.
    bound = seconds + _ERRORS_IN_A_BOUND * error
    return f"under {format_seconds(rounded(bound))}" if 2 * bound < site["seconds"] else "too few samples"


def with_error(seconds: float, error: float | None) -> str | None:
    """As `498 ± 12 ms`, with no more than two digits of error. None unless the error is less than the value."""
    number, unit = format_seconds(seconds).split()
    if not error:
        return f"{number} {unit}"
    value, spread = (of * {"s": 1, "ms": 1e3, "µs": 1e6, "ns": 1e9}[unit] for of in (seconds, error))
    decimals = min(len(number.partition(".")[2]), 0 if spread >= 10 else 1 if spread >= 1 else 2)
    if round(spread, decimals) >= round(value, decimals):
        return None
    shown = f"{spread:,.{decimals}f}" if spread >= 10**-decimals else f"{spread:.1g}"
    return f"{value:,.{decimals}f} ± {shown} {unit}"


def site_notes(of: Results, most: int = MOST_LISTED) -> Iterator[str]:
    """What the reader must know to trust the times, and to find the sites."""
    others = of.account.sites[most:]
    if (rest := sum(site["share"] or 0 for site in others)) >= _NOTABLE_SHARE:
        yield f"The other {plural(len(others), 'call site')} took {format_share(rest)}."
    yield from of.account.notes
    if sites(of, most) and not of.has_all_sites:
        yield "The calls and bytes are those of the PEs whose call sites are known."
    if note := note_on_lines(of, most):
        yield note


def note_on_lines(of: Results, most: int) -> str | None:
    if any(site["site"] in of.site_labels for site in of.account.sites[:most]):
        return f"Some sites are named by their function, because {of.why_no_lines}."
    if any("+0x" in site["site"] for site in sites(of, most)):
        return f"Some sites are offsets, because {of.why_no_lines}."
    return None


def calls(of: Results, most: int | None = None) -> list[Row]:
    """The first rows of the account's calls."""
    return [call for call in of.account.calls[:most] if (call["share"] or 0) >= LEAST_SHARE_LISTED]


def sites_hide_a_call(of: Results, most: int = MOST_LISTED) -> bool:
    """Whether a function with several sites has notable time at those beyond the first `most`."""
    others = of.account.sites[most:]
    return any(
        sum(site["share"] or 0 for site in others if site["call"] == call["call"]) >= _NOTABLE_SHARE
        for call in calls(of, most)
        if call["sites"] > 1
    )


def functions(of: Results, most: int = MOST_LISTED) -> list[Row]:
    """The first of the program's functions, with `self_share`, and with `spread` and `mostly` as text."""
    return [
        row | {"self_share": share, "mostly": _mostly(row), "spread": _spread(row, of.pe_word) if of.pes > 1 else ""}
        for row in of.functions[:most]
        if (share := row["share"] * row["self_seconds"] / (row["seconds"] or 1)) >= _NOTABLE_SHARE
    ]


def _mostly(function: Row) -> str:
    within = function["within"] if function["activity"] != ACTIVITIES[SLEEPING] else None
    return ", ".join(filter(None, (function["activity"], within and f"in {within}")))


def _spread(function: Row, word: str) -> str:
    least, most = (format_seconds(function[name]) for name in ("min_seconds", "max_seconds"))
    return f"{least} to {most} ({word} {function['max_pe']})"


def function_notes(of: Results, most: int = MOST_LISTED) -> Iterator[str]:
    yield from of.code_notes
    if of.why_no_function_lines and any(not row["site"] for row in functions(of, most)):
        yield f"Some functions have no line or no name, because {of.why_no_function_lines}."
