"""Groups waits by their cause, and says who waits for whom and where."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np
import pandas as pd

from pcntr.analyses.account import NOTABLE_SHARE, account
from pcntr.analyses.code.excess import Culprit, find_culprit, weights
from pcntr.analyses.findings import wording
from pcntr.analyses.findings.cost import Cost
from pcntr.analyses.findings.facts import Facts
from pcntr.analyses.thresholds import FRACTION, LEAST_SECONDS
from pcntr.analyses.waiting import NONE
from pcntr.analyses.waiting.roots import ROOT
from pcntr.analyses.waits.charges import PART_OF
from pcntr.callsites.lines import Line
from pcntr.callsites.paths import Frame
from pcntr.engine.frames import largest
from pcntr.units import format_pes, format_seconds

_LINE = ["site", "call"]
_AFTER = ["cause_site", "cause_call"]
_BEFORE = ["cause_next_site", "cause_next_call"]
_STRETCH = ["after_site", "after_call", "before_site", "before_call"]


@dataclass(frozen=True)
class Blame:
    """Some rows of the table of waiting that have one cause."""

    facts: Facts
    rows: pd.DataFrame

    @cached_property
    def cost(self) -> Cost:
        """These waits, and the time that other PEs then wait for the PEs that were held up."""
        later = self.facts.table[self.facts.table["follows"]]
        follows = pd.MultiIndex.from_frame(later[ROOT]).isin(
            pd.MultiIndex.from_frame(self.rows[ROOT].drop_duplicates())
        )
        return self.facts.cost_of(self.rows) + self.facts.cost_of(later[follows])

    @cached_property
    def by_waiter(self) -> "pd.Series[float]":
        return self.rows.groupby("pe")["measured"].sum()

    @cached_property
    def by_cause(self) -> "pd.Series[float]":
        return self.rows[self.rows["cause_pe"] != NONE].groupby("cause_pe")["measured"].sum()

    @property
    def is_large(self) -> bool:
        """Whether the waiting deserves a finding.

        It must be surely `MAJOR_SHARE` of the run, or `NOTABLE_SHARE` as measured, which takes fewer samples. Some PE
        must also wait `LEAST_SECONDS`.
        """
        left = self.facts.unclaimed(self.cost)
        probably = left.seconds >= NOTABLE_SHARE * self.facts.seconds and left.is_sampled
        return (probably or self.facts.is_large(left)) and self.by_waiter.max() >= LEAST_SECONDS

    @cached_property
    def line(self) -> Line | None:
        """Where most of the waiting is."""
        return self.facts.line_at(*largest(self.rows, _LINE))

    @cached_property
    def pattern(self) -> str:
        """The main pattern of the recorded waits, or nothing if nearly all waits were sampled."""
        seconds = self.rows.groupby("pattern", observed=True)["seconds"].sum()
        recorded = seconds.drop("", errors="ignore")
        if recorded.sum() <= FRACTION * seconds.sum():
            return ""
        # A pattern that is a special case of another, as late_complete is of early_wait, gives better advice.
        return str((recorded * [2 if name in PART_OF else 1 for name in recorded.index]).idxmax())

    @property
    def longest(self) -> int:
        """The PE that waits longest."""
        return int(self.by_waiter.index[int(self.by_waiter.argmax())])

    @property
    def waiters(self) -> list[int]:
        return _leaders(self.by_waiter)

    @property
    def causes(self) -> list[int]:
        return _leaders(self.by_cause)

    @property
    def in_turn(self) -> bool:
        """Whether the PEs that wait are also the PEs that are waited for."""
        return len(self.waiters) > 1 and self.waiters == self.causes

    @property
    def who(self) -> str:
        return format_pes(self.causes) if self.causes else "the late PEs"

    @cached_property
    def stretch(self) -> tuple[str, str, str, str]:
        """The two calls between which the late PEs mostly were, each as a site and a call. Unknown parts are empty."""
        before = largest(self.rows, _BEFORE)
        there = self.rows[(self.rows[_BEFORE] == list(before)).all(axis=1)]
        after_site, after_call = largest(there, _AFTER)
        return after_site, after_call, before[0], before[1]

    @property
    def next_call(self) -> str:
        site, call = self.stretch[2:]
        return f"{call} at {site}" if site else "its call"

    @property
    def place(self) -> str:
        """Where the awaited PEs were, as ` between A and B`; nothing if that is unknown."""
        return wording.between(*self.stretch)

    @cached_property
    def late_stretch(self) -> tuple[str, str, str, str]:
        """The stretch of code in which the late PEs fell behind. It can come before `stretch`, where they then were."""
        rows = account(self.facts.code.source).stretches
        if not self.causes or rows.empty:
            return self.stretch
        seconds = rows["seconds"] * weights(self.by_cause, self.by_waiter).reindex(rows["pe"], fill_value=0).to_numpy()
        excess = seconds.groupby([rows[name].fillna("") for name in _STRETCH]).sum()
        wait = float(self.by_waiter.max())
        if excess.get(self.stretch, 0) >= FRACTION * wait or min(excess.max(), excess.sum()) < wait / 2:
            return self.stretch
        return cast(tuple[str, str, str, str], excess.idxmax())

    @cached_property
    def culprit(self) -> Culprit | None:
        # Which call comes last before the same code can differ from step to step, as after a halo exchange.
        stretches, before = account(self.facts.code.source).stretches[_STRETCH].fillna(""), self.late_stretch[2:]
        alike = stretches[(stretches[_STRETCH[2:]] == list(before)).all(axis=1) & any(before)]
        after = [self.late_stretch[:2], *alike[_STRETCH[:2]].itertuples(index=False, name=None)]
        others = self.facts.table[["cause_pe", "follows", "cause_inside", *_AFTER, "measured"]].drop(self.rows.index)
        others = others[others["cause_pe"].isin(self.causes) & ~others["follows"] & ~others["cause_inside"]]
        caused = others.groupby(_AFTER, observed=True)["measured"].sum()
        taken = caused.index[caused >= FRACTION * self.by_cause.sum()].tolist()
        return find_culprit(self.facts.code, self.by_cause, self.by_waiter, *map(self._sampled_sites, (after, taken)))

    def _sampled_sites(self, lines: list[tuple[str, str]]) -> list[int]:
        """The numbers that the samples of the code have for these lines and calls."""
        sites, waiting = self.facts.code.samples.sites, self.facts.waiting
        names = waiting.names([*(waiting.numbers.get(key, NONE) for key in sites), NONE], "site", "call")
        there = pd.MultiIndex.from_arrays([names["site"], names["call"]]).isin(lines)
        return [NONE if number == len(sites) else number for number in np.flatnonzero(there).tolist()]

    @cached_property
    def cause(self) -> tuple[Frame, ...]:
        return self.culprit.frames if self.culprit else ()

    @property
    def related(self) -> list[Line]:
        lines = (self.facts.line_at(*of) for both in (self.stretch, self.late_stretch) for of in (both[2:], both[:2]))
        return [line for line in lines if line]

    def describe(self, awaited: str) -> str:
        """`PE 1 waits 2 s in MPI_Recv for …`, with what is awaited."""
        longest, seconds = self.longest, float(self.by_waiter.max())
        time = format_seconds(seconds) if self.pattern else wording.about_seconds(seconds)
        call = self.line.call if self.line else "a call"
        if len(self.waiters) == 1:
            return f"PE {longest} waits {time} in {call} {awaited}."
        return f"{format_pes(self.waiters)} wait in {call} {awaited}, PE {longest} the longest with {time}."

    @property
    def evidence(self) -> dict[str, int | float | None]:
        seconds = float(self.rows["measured"].sum())
        return {
            "waits": round(self.rows["count"].sum()) if self.pattern else None,
            "seconds_on_all_pes": seconds,
            "pe": self.longest,
            "longest_seconds": float(self.by_waiter.max()),
            "cause_pe": int(self.by_cause.index[int(self.by_cause.argmax())]) if self.causes else None,
            "cause_share": float(self.by_cause.max()) / seconds if self.causes else None,
        }


def _leaders(seconds: "pd.Series[float]") -> list[int]:
    return [int(pe) for pe in seconds.index[seconds >= seconds.max() / 2]]


def blames(facts: Facts, rows: pd.DataFrame) -> Iterator[Blame]:
    """Groups these waits, and yields each group that deserves a finding.

    Lines that wait for the same stretch of code form a group. The groups that are too small are tried together.
    """
    rows = rows[~rows["follows"]]
    if rows.empty or not Blame(facts, rows).is_large:
        return
    groups = defaultdict(list)
    for line, of_line in rows.groupby(_LINE, observed=True):
        before = largest(of_line, _BEFORE)
        groups[before if any(before) else line].append(of_line)
    found = [Blame(facts, pd.concat(group)) for group in groups.values()]
    yield from (blame for blame in found if blame.is_large)
    rest = [blame.rows for blame in found if not blame.is_large]
    if len(rest) > 1 and (together := Blame(facts, pd.concat(rest))).is_large:
        yield together
