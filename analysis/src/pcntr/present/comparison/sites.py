"""Finds the same call site on each side of a comparison, though a rebuild may have moved its line."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pcntr.format.calls import traits_of
from pcntr.present.comparison.description import Json, Side, fault, run_seconds, timed
from pcntr.present.comparison.noise import Measured, change, mean, noise

CALL, CODE = "call", "code"
_SECONDS = {CALL: "seconds", CODE: "code_seconds"}


@dataclass(frozen=True)
class Match:
    """One call of one function, as the sides name it."""

    call: str
    function: str | None
    how: str
    """`line`: by name. `order`: by its place among the function's calls of that name. `function`: all of those."""
    names: list[list[str]]
    """For each side, the sites that stand for it."""
    rows: list[list[list[Json]]]
    """For each side and run, those sites' figures."""

    @property
    def is_transfer(self) -> bool:
        return any(traits_of(self.call, row["kind"]).transfers for side in self.rows for run in side for row in run)

    def totals(self, side: int, key: str) -> list[float | None]:
        """A figure in each run of a side; None where it is unknown."""
        values = [[row[key] for row in rows] for rows in self.rows[side]]
        return [None if None in listed else sum(listed) for listed in values]

    def times(self, sides: Sequence[Side], side: int, part: str = CALL) -> list[Measured]:
        return [timed(run, of or 0) for run, of in zip(sides[side], self.totals(side, _SECONDS[part]), strict=True)]


def has_sites(side: Side) -> bool:
    return all(run.get("sites") is not None for run in side)


def match_sites(sides: Sequence[Side]) -> list[Match]:
    groups: dict[tuple[str | None, str, str], list[list[dict[str, Json]]]] = defaultdict(
        lambda: [[{} for _ in side] for side in sides]
    )
    for number, side in enumerate(sides):
        for repeat, run in enumerate(side):
            for site in run.get("sites") or ():
                home = "" if site["function"] else os.path.basename(site["file"] or site["site"].partition("+0x")[0])
                groups[site["function"], home, site["call"]][number][repeat][site["site"]] = site
    return [
        Match(call, function, how, names, [_rows(*side) for side in zip(found, names, strict=True)])
        for (function, _, call), found in groups.items()
        for how, names in _pair([{name: site for run in side for name, site in run.items()} for side in found])
    ]


def _rows(runs: list[dict[str, Json]], names: list[str]) -> list[list[Json]]:
    return [[run[name] for name in names if name in run] for run in runs]


def _pair(sides: list[dict[str, Json]]) -> Iterator[tuple[str, list[list[str]]]]:
    """Pairs the sites at which one function makes one call. Where that would be a guess, they are taken together."""
    ordered = [sorted(side.values(), key=_position) for side in sides]
    fullest = max(sides, key=len)
    if all(side.keys() <= fullest.keys() for side in sides):
        yield from (("line", [[name] if name in side else [] for side in sides]) for name in fullest)
        return
    traffic = [[(site["calls"], site["bytes"] or 0) for site in side] for side in ordered if side]
    swapped = any(of != traffic[0] and sorted(of) == sorted(traffic[0]) for of in traffic)
    if all(len(of) == len(fullest) for of in traffic) and not swapped:
        for at in range(len(fullest)):
            yield "order", [[side[at]["site"]] if side else [] for side in ordered]
    else:
        yield "function", [[site["site"] for site in side] for side in ordered]


def _position(site: Json) -> tuple[str, int, int, str]:
    # Without a line the name ends in an offset, and the longer offset is the later one.
    return os.path.basename(site["file"] or ""), site["line"] or 0, len(site["site"]), site["site"]


def site_table(sides: Sequence[Side], matches: Sequence[Match]) -> list[Json]:
    """A row for each call, and for the program's own code after it, by falling time. Lists have an item per side."""
    known = [side for side in sides if has_sites(side)]
    has_code = all(site["code_seconds"] is not None for side in known for run in side for site in run["sites"])
    rows = [_row(sides, match, part) for match in matches for part in ((CALL, CODE) if has_code else (CALL,))]
    rows = [row for row in rows if row["part"] == CALL or any(row["seconds"])]
    return sorted(rows, key=lambda row: -max(seconds or 0 for seconds in row["seconds"]))


def _row(sides: Sequence[Side], match: Match, part: str) -> Json:
    numbers = range(len(sides))

    def means(key: str) -> list[float | None]:
        return [mean(match.totals(side, key)) if has_sites(sides[side]) else None for side in numbers]

    seconds = means(_SECONDS[part])
    noises: list[float | None] = [None] * len(sides)
    changes: list[str | None] = [None] * len(sides)
    for side in numbers[1:]:
        old, new = seconds[0], seconds[side]
        if old is not None and new is not None and not any(map(fault, (*sides[0], *sides[side]))):
            times = match.times(sides, 0, part), match.times(sides, side, part)
            limit = noise(*times, run_seconds(sides[0]), can_wait=part == CALL and not match.is_transfer)
            noises[side], changes[side] = limit, change(old, new, limit)
    of_call = {
        key: means(key) if part == CALL else None for key in ("waiting_seconds", "unknown_seconds", "calls", "bytes")
    }
    about = {"part": part, "call": match.call, "function": match.function, "matched_by": match.how}
    return about | {"sites": match.names, "seconds": seconds, "noise": noises, "change": changes} | of_call


def site_name(row: Json, side: int) -> str:
    """A row of `site_table` as that side knows it, or else as the first side that has it does."""
    names = row["sites"][side] or next(filter(None, row["sites"]))
    where = ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")
    return f"{'code after ' if row['part'] == CODE else ''}{where} {row['call']}"
