"""The rules by which a later side of a comparison counts as worse than the first."""

import difflib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from pcntr.analyses.findings.finding import IDS, MAJOR
from pcntr.analyses.findings.halts import HALTS
from pcntr.analyses.thresholds import MAJOR_SHARE
from pcntr.errors import PcntrError
from pcntr.present.comparison.description import METRICS, Json, Side, metric, run_seconds, stake, timed
from pcntr.present.comparison.noise import mean, noise
from pcntr.present.comparison.sites import Match, has_sites, match_sites, site_name, site_table
from pcntr.units import format_seconds

_FROM_COUNTS = (
    *("no-read-write-overlap", "incast", "load-imbalance", "hot-target", "stalled", "died", "unneeded-sync"),
    *("unexpected-queue", "slow-transport", "emulated-rma"),
)
"""Findings that rest on counts, orders or settings. The others appear when a time crosses a threshold."""
_SITES = "sites"
_MANY_MORE_CALLS = 2
_RULE = re.compile(r"\s*([a-z_-]+)\s*(?:[:=>]\s*(.*?))?\s*")
_PERCENT = re.compile(r"([-+]?(?:[0-9]{1,9}\.?[0-9]*|\.[0-9]+))\s*%")

Verdict = tuple[bool, str]
"""Whether a rule is broken, or would be but for the noise; and by what."""


class RuleError(PcntrError, ValueError):
    """A rule for failing a comparison is not understood, or the runs do not have what it asks about."""


class Pair:
    """The first side and a later one."""

    def __init__(self, before: Side, after: Side) -> None:
        self.before, self.after, self.sides = before, after, (before, after)

    @cached_property
    def matches(self) -> list[Match]:
        return match_sites(self.sides)


@dataclass(frozen=True)
class Rule:
    """One `--fail-on` rule: a limit on the change of a metric or of any site's time, or on new findings."""

    text: str
    metric: str | None = None
    percent: float = 0.0
    """The growth allowed; if negative, the fall."""
    finding: str | None = None
    """An id, or `major` or `any`."""

    def broken_by(self, first: Json, run: Json) -> Iterator[str]:
        return (message for broken, message in self.judge(Pair([first], [run])) if broken)

    def judge(self, pair: Pair) -> Iterator[Verdict]:
        if self.metric is None:
            return self._new_findings(pair)
        return self._slower_sites(pair) if self.metric == _SITES else self._changed_metric(pair, self.metric)

    def _exceeds(self, old: float, new: float) -> bool:
        change, allowed = 100 * (new - old), self.percent * old
        return change < allowed if self.percent < 0 else change > allowed

    def _changed_metric(self, pair: Pair, name: str) -> Iterator[Verdict]:
        before, after = metric(pair.before, name), metric(pair.after, name)
        if before is None or after is None:
            yield True, f"{name} is unknown in {'the first' if before is None else 'this'} run, so it cannot be checked"
            return
        old, new = (mean(one.value for one in side) or 0 for side in (before, after))
        if self._exceeds(old, new):
            change = f" ({(new - old) / old:+.1%}, with {self.percent:+g}% allowed)" if old else ""
            yield abs(new - old) > noise(before, after), f"{name} went from {_number(old)} to {_number(new)}{change}"

    def _slower_sites(self, pair: Pair) -> Iterator[Verdict]:
        if not all(map(has_sites, pair.sides)):
            yield True, "no time was sampled in one of the runs, or its sites are lost, so sites cannot be checked"
        for row in site_table(pair.sides, pair.matches):
            if row["change"][1] in ("slower", "faster") and self._exceeds(*row["seconds"]):
                old, new, limit = map(format_seconds, (*row["seconds"], row["noise"][1]))
                yield True, f"{site_name(row, 1)} went from {old} to {new} (noise ±{limit})"

    def _new_findings(self, pair: Pair) -> Iterator[Verdict]:
        # Lines move when a program is edited, so findings are matched by id.
        before, after = (
            [id for run in side for id in {of["id"] for of in run["findings"] if self._selects(of)}]
            for side in pair.sides
        )
        for id in sorted(set(after) - set(before)):
            usual = 2 * after.count(id) > len(pair.after)
            how = " as a major finding" if self.finding == MAJOR else ""
            yield usual and _has_grown(pair, id, self.finding == MAJOR), f"{id} is new{how}"

    def _selects(self, finding: Json) -> bool:
        return self.finding in ("any", finding["id"], finding["severity"])


def _has_grown(pair: Pair, id: str, major: bool) -> bool:
    """Whether more has happened than that a time crossed one of the finding's thresholds by chance."""
    before, after = ([[of for of in run["findings"] if of["id"] == id] for run in side] for side in pair.sides)
    if id in HALTS or any(of["seconds"] is None for found in after for of in found):
        return True
    if any(before):
        return _exceeds_noise(pair, [*map(stake, before)], [*map(stake, after)])
    if id in _FROM_COUNTS:
        return True
    # The first side has no time at stake to compare with, but it has the time of the same sites.
    named = {site for found in after for of in found for site in (of["site"], *of.get("related_sites", ()))}
    matches = [match for match in pair.matches if named.intersection(match.names[1])]
    if not matches or not has_sites(pair.before):
        unreported = [MAJOR_SHARE * run_seconds([run]) * major for run in pair.before]
        return _exceeds_noise(pair, unreported, [*map(stake, after)])
    old_calls, calls = (sum(_sums(matches, side, "calls")) / len(pair.sides[side]) for side in (0, 1))
    return calls > _MANY_MORE_CALLS * old_calls or _exceeds_noise(
        pair, *(_sums(matches, of, "seconds") for of in (0, 1))
    )


def _sums(matches: Sequence[Match], side: int, key: str) -> list[float]:
    return [sum(filter(None, run)) for run in zip(*(match.totals(side, key) for match in matches), strict=True)]


def _exceeds_noise(pair: Pair, old: Sequence[float], new: Sequence[float]) -> bool:
    limit = noise(
        [*map(timed, pair.before, old)], [*map(timed, pair.after, new)], run_seconds(pair.before), can_wait=True
    )
    return (mean(new) or 0) - (mean(old) or 0) > limit


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"


def parse_rule(text: str) -> Rule:
    """Returns the `Rule` for `text`, such as `seconds:10%`, `sites`, `major`, `finding` or a finding's id."""
    match = _RULE.fullmatch(text.lower())
    name, limit = (match[1], match[2]) if match else (text, None)
    if (figure := name.replace("-", "_")) in (*METRICS, _SITES):
        if not (percent := _PERCENT.fullmatch("0%" if limit is None else limit)):
            raise RuleError(f"{text!r} needs its limit as a percentage, as {figure}:10%")
        return Rule(text, figure, float(percent[1]))
    if limit is None and name in ("finding", MAJOR, *IDS):
        return Rule(text, finding="any" if name == "finding" else name)
    close = difflib.get_close_matches(name, [*METRICS, _SITES, "finding", MAJOR, *IDS], n=1)
    hint = f"did you mean {close[0]}? " if close else ""
    raise RuleError(
        f"{text!r} is not a rule: {hint}Give finding, major, a finding's id, or METRIC:N% with "
        f"{', '.join(METRICS)} or {_SITES}"
    )
