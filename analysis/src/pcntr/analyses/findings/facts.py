"""What the rules have in common: a run's lines, why their time was spent, and which of it has a finding."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import pandas as pd

from pcntr.analyses.account import NOTABLE_SHARE
from pcntr.analyses.code.functions import Code
from pcntr.analyses.findings import wording
from pcntr.analyses.findings.callers import dear_callers
from pcntr.analyses.findings.cost import Cost, Pool
from pcntr.analyses.findings.epochs import Epochs
from pcntr.analyses.findings.finding import MAJOR, NOTE, Cause, Finding
from pcntr.analyses.findings.middleware_advice import advice_through
from pcntr.analyses.matrix import MatrixDigest, matrix
from pcntr.analyses.schedule import site_classes
from pcntr.analyses.thresholds import MAJOR_SHARE, NOTE_SHARE
from pcntr.analyses.waiting import NETWORK, OWN, UNKNOWN, WAITS, Waiting
from pcntr.calibration import Calibration, transfer_kind
from pcntr.callsites.lines import NEARLY_ALL, Charges, Line, Part
from pcntr.callsites.paths import Frame, Naming, callers_of
from pcntr.callsites.source import Source
from pcntr.engine.view import original
from pcntr.format.sites import SiteKey
from pcntr.units import reworded

_KNOWN = (*WAITS, OWN, NETWORK)


class Facts:
    """What each rule is given: the selection's lines, their times, and `finding` to report with."""

    def __init__(self, source: Source, calibration: Calibration | None, until: float | None = None) -> None:
        """`until` is when the job began to hang or lost a PE, in seconds. The rules see only the time before it."""
        # A finding at one site rests on what happens at the others, so a site or a context only filters the result.
        chosen = source.selection
        self.source = source.with_selection(chosen.at_any_site())
        self._chosen_sites: set[str] | None = None
        if chosen != self.source.selection:
            self._chosen_sites = {line.place.name for line in source.derived(Charges).lines(chosen.sites)}
        self._in_phases: dict[frozenset[str], list[Line]] = {}
        self.calibration = calibration
        self._charges = self.source.derived(Charges)
        self.lines = self._charges.lines()
        self.pes = max(self._charges.digest.pes, 1)
        # Lines have no time line of their own, so a time range keeps the proportions of the whole phases.
        whole_phases = replace(self.source.selection, pes=None, start_ns=None, end_ns=None)
        self.has_time = True
        """Whether any of the selected time came before `until`, and can be told from the rest."""
        if until is not None:
            end_ns = max(round(until * 1e9), 1)
            whole_phases = replace(whole_phases, end_ns=end_ns)
            self.source = source.with_selection(
                replace(self.source.selection, end_ns=min(end_ns, chosen.end_ns or end_ns))
            )
        self.waiting = source.with_selection(whole_phases).derived(Waiting)
        if until is not None:
            self.has_time = (chosen.start_ns or 0) < end_ns and len(self.waiting.timeline.states) > 0
        rows = self.waiting.rows
        self.table = rows[rows["pe"].isin(source.present) & (rows["reason"] != UNKNOWN)]
        """The selected PEs' rows of the table of waiting. No finding takes its time from what is unknown."""
        self.code = source.with_selection(whole_phases).derived(Code)
        self.code_rows = self.code.rows[self.code.rows["pe"].isin(source.present)]
        """The selected PEs' samples outside the runtime."""
        in_finalize = self.waiting.finalize_seconds.reindex(source.present).sum()
        self.seconds = float(self._charges.digest.ns / 1e9 + in_finalize) / self.pes
        """The selected time of the average PE."""
        self.transfers = [line for line in self.lines if line.traits.transfers and not line.is_to_self]
        """The lines that transfer, without those that a PE aims at itself."""
        self._by_name = {line.key: line for line in self.lines}
        self._taken: Counter[Pool] = Counter()
        self._claimed: dict[Pool, float] = {}
        self.without_cpu: Mapping[Pool, float] = {}
        """The time that `shared-cpu` has claimed. A pattern in the counts is real anyway, so `matters` ignores this."""
        self.named: set[tuple[str | None, str | None]] = set()
        """The site and call of each line that has a finding so far."""
        self.mentioned: set[tuple[str | None, str | None]] = set()
        """The same, with the lines whose time a finding includes."""

    @cached_property
    def shmem_version(self) -> tuple[int, int]:
        """1.4, the oldest that pcntr runs on, unless the runtime says otherwise."""
        stated = re.search(r"OpenSHMEM ([0-9]{1,3})\.([0-9]{1,3})\)", " ".join(self.source.overview.runtimes))
        return (int(stated[1]), int(stated[2])) if stated else (1, 4)

    @cached_property
    def _classes(self) -> Mapping[tuple[SiteKey, str], str | None]:
        return site_classes(self.source)

    def schedule_of(self, part: Part) -> str | None:
        """The schedule class of a part. Orders are recorded per address, so it is None if lines share one."""
        key = original(part.key, self.source.copies)
        return self._classes.get((key, part.phase)) if part.share >= NEARLY_ALL else None

    @cached_property
    def exchanges(self) -> list[Line]:
        """The lines that have a schedule class, in the phases where they have one."""
        return [found for line in self.transfers if (found := line.only(lambda part: bool(self.schedule_of(part))))]

    def beside(self, line: Line, others: Iterable[Line] | None = None) -> list[Line]:
        """What the given lines, by default all, did in this line's phases."""
        phases = frozenset(line.phases)
        if others is not None:
            return [found for other in others if (found := other.only(lambda part: part.phase in phases))]
        if phases not in self._in_phases:
            self._in_phases[phases] = self.beside(line, self.lines)
        return self._in_phases[phases]

    def line_at(self, site: str, call: str) -> Line | None:
        return self._by_name.get((site, call))

    @cached_property
    def epochs(self) -> Epochs:
        return Epochs(self.beside)

    def cost_of(self, rows: pd.DataFrame, part: "pd.Series[float] | float" = 1.0) -> Cost:
        """The cost of that part of some rows of `table`."""
        claims = (rows["seconds"] * part / self.pes).groupby([rows[name] for name in Pool._fields], observed=True).sum()
        return self._from({Pool(*key): seconds for key, seconds in zip(claims.index, claims, strict=True) if seconds})

    def _from(self, claims: Mapping[Pool, float]) -> Cost:
        variance = sum(self._pools[pool][1] * seconds / self._pools[pool][0] for pool, seconds in claims.items())
        return Cost(sum(claims.values(), 0.0), variance, claims)

    @cached_property
    def _pools(self) -> Mapping[Pool, tuple[float, float]]:
        """The seconds of each on the average PE, and their variance."""
        sums = self.table.groupby(list(Pool._fields), observed=True)[["seconds", "variance"]].sum()
        return {
            Pool(*key): (seconds / self.pes, variance / self.pes**2) for key, seconds, variance in sums.itertuples()
        }

    @cached_property
    def _pools_of(self) -> Mapping[tuple[str, str], list[Pool]]:
        """For each line, the pools that are spent in it or that it causes."""
        pools = defaultdict(list)
        for pool in self._pools:
            for line in {(pool.site, pool.call), (pool.root_site, pool.root_call)}:
                pools[line].append(pool)
        return pools

    def _time(self, lines: Iterable[Line], reasons: Collection[str], *, as_root: bool) -> Cost:
        """Pools cover all phases of a line. A line that is narrowed to some phases gets its share of them."""
        cost = Cost()
        for line in lines:
            pools = [pool for pool in self._pools_of.get(line.key, ()) if pool.root_reason in reasons]
            claims = {pool: self._pools[pool][0] for pool in pools if (pool[2:4] if as_root else pool[:2]) == line.key}
            cost += self._from(claims) * (line.ns / whole if (whole := self._by_name[line.key].ns) else 1)
        return cost

    def time_in(self, *lines: Line, reasons: Collection[str] = _KNOWN) -> Cost:
        """The time in these lines, wherever it was first lost."""
        return self._time(lines, reasons, as_root=False)

    def time_from(self, *lines: Line, reasons: Collection[str] = _KNOWN) -> Cost:
        """The time that was first lost in these lines, with the waiting that follows from it."""
        return self._time(lines, reasons, as_root=True)

    def own_time(self, *lines: Line) -> Cost:
        """Transfer and overhead, and the time on the network, which fewer calls would save as well."""
        return self.time_from(*lines, reasons=[OWN, NETWORK])

    def transfer_time(self, line: Line, *, to_self: bool = False) -> Cost:
        """The `own_time` of a transfer, and its share of the calls that complete it.

        Operations that a PE aims at itself are left out, unless `to_self` is set.
        """
        parts = (self.own_time(other) * share for other, share in self.epochs.completing(line))
        return sum(parts, self.own_time(line)) * (1 if to_self else line.remote_share)

    def cost_outside(self, rows: pd.DataFrame) -> Cost:
        """The cost of some of `code_rows`, on the average PE that has samples."""
        seconds = rows["seconds"] / max(len(set(self.code.pes.tolist()).intersection(self.source.present)), 1)
        return Cost(float(seconds.sum()), float((seconds.groupby(rows["instant"]).sum() ** 2).sum()))

    def unclaimed(self, cost: Cost) -> Cost:
        """What the findings of earlier tiers have left of a cost."""
        left = {pool: min(part, max(self._pools[pool][0] - self._taken[pool], 0)) for pool, part in cost.claims.items()}
        seconds = max(cost.seconds - sum(part - left[pool] for pool, part in cost.claims.items()), 0.0)
        return Cost(seconds, cost.variance * seconds / cost.seconds if seconds else 0.0, left)

    def end_tier(self) -> None:
        """From here on, the time of the findings so far is taken."""
        self._taken.update(self._claimed)
        self._claimed = {}

    def model_seconds(self, line: Line, batches: float | None = None) -> float | None:
        """By the calibration, what an origin's remote operations take; or their bytes in `batches` transfers."""
        if self.calibration is None or self._share_on_host is None:
            return None
        traits, origins = line.traits, len(line.pes)
        kind = transfer_kind(reads=traits.reads, atomic=traits.atomic and batches is None)
        operations = line.calls * line.remote_share / origins if batches is None else batches
        size = line.bytes * line.remote_share / origins
        alone = (traits.reads and traits.blocking) or (traits.mpi and line.is_issued_alone)
        prices = [
            self.calibration.price(
                "mpi" if traits.mpi else "shmem",
                kind,
                operations * share,
                size * share,
                same_host=same_host,
                one_at_a_time=alone,
            )
            for same_host, share in ((True, self._share_on_host), (False, 1 - self._share_on_host))
            if share > 0
        ]
        return None if None in prices else sum(filter(None, prices), 0.0)

    @cached_property
    def _share_on_host(self) -> float | None:
        """The share of operations between PEs that stay within a host. It is the run's, since sites keep no peers."""
        if len(self.source.hosts) == 1:
            return 1.0
        hosts = matrix(self.source).by_host
        operations = hosts["operations"].to_numpy(float)
        across = float(operations[hosts["origin"] != hosts["target"]].sum())
        between = float(operations.sum()) - sum(own for own, _ in self.source.digest(MatrixDigest).to_self.values())
        return max(1 - across / between, 0.0) if between > 0 else None

    def is_large(self, cost: Cost) -> bool:
        """Whether the unclaimed part of a cost is `MAJOR_SHARE` of the run, beyond the error of sampling."""
        return self.unclaimed(cost).at_least >= MAJOR_SHARE * self.seconds > 0

    def matters(self, cost: Cost, on_a_network: float) -> bool:
        """Whether a pattern deserves at least a note.

        It must surely cost `NOTE_SHARE` of this run. Or `on_a_network`, its estimated seconds on a fast network, must
        be that share of the program's own time: a pattern that is cheap within a host can be expensive across hosts.
        If earlier findings have claimed most of its cost, what is left must be large.
        """
        least, left = NOTE_SHARE * self.seconds, self.unclaimed(cost)
        doubtful = sum(min(part, self.without_cpu.get(pool, 0.0)) for pool, part in cost.claims.items())
        if least <= 0 or 2 * (left.seconds + doubtful) < cost.seconds:
            return self.is_large(cost)
        return left.at_least >= least or on_a_network >= NOTE_SHARE * self._own_seconds

    @cached_property
    def _own_seconds(self) -> float:
        """The time outside the runtime, which a network would not change, and which a busy host stretches least."""
        inside = self.waiting.rows["seconds"][self.waiting.rows["pe"].isin(self.source.present)].sum() / self.pes
        return max(self.seconds - float(inside), NOTABLE_SHARE * self.seconds)

    def finding(
        self,
        id: str,
        where: Line | None,
        cost: Cost,
        message: str,
        advice: str,
        evidence: Mapping[str, int | float | None],
        *,
        pes: Iterable[int] = (),
        related: Iterable[Line] = (),
        cause: Sequence[Frame] = (),
    ) -> Finding:
        """Makes a finding at the line `where`. Without a line, set `site` and `call` through `dataclasses.replace`.

        The finding gets what earlier tiers have left of `cost`, and takes that from later ones.
        """
        cost = self.unclaimed(cost)
        for pool, part in cost.claims.items():
            self._claimed[pool] = self._claimed.get(pool, 0.0) + part
        timed = self.seconds > 0 and (self._charges.digest.wakeups > 0 or cost.seconds > 0)
        seconds = min(cost.seconds, self.seconds) if timed else None
        share = None if seconds is None else seconds / self.seconds
        included = [line for line in self._main_lines(cost) if not where or line.key != where.key]
        if unsaid := [line for line in included if not wording.names(message, line.place.name)]:
            message += f" The time at stake includes time in {wording.listed(map(wording.at, unsaid))}."
        related = [*related, *included]
        self.named |= {where.key} if where else set()
        self.mentioned |= {line.key for line in (where, *included) if line}
        callers = callers_of(where, Naming(self._charges.places)) if where else []
        sentence, dear = dear_callers(where, callers) if where else ("", [])
        message += sentence
        if where and where.place.through:
            advice = advice_through(where, id, advice)
        message, advice = (reworded(text, self.source.pe_word, capital=True) for text in (message, advice))
        site = where.place.name if where else None
        sites = [*(line.place.name for line in related), *(frame.site for frame in dear if frame.site)]
        return Finding(
            id=id,
            severity=MAJOR if (share or 0) >= MAJOR_SHARE and cost.is_sampled else NOTE,
            message=message,
            advice=advice,
            site=site,
            call=where.call if where else None,
            seconds=seconds,
            share=share,
            evidence={name: value for name, value in evidence.items() if value is not None},
            pes=tuple(sorted(map(int, pes))),
            related_sites=tuple(dict.fromkeys(name for name in sites if name != site)),
            path=tuple(frame.function for frame in callers[0].frames if frame.is_named) if callers else (),
            cause=Cause.at(cause),
        )

    def _main_lines(self, cost: Cost) -> list[Line]:
        """The lines that hold a notable part of a cost, and of the run."""
        parts: dict[tuple[str, str], float] = defaultdict(float)
        for pool, part in cost.claims.items():
            parts[pool.site, pool.call] += part
        least = max(min(NOTABLE_SHARE * cost.seconds, MAJOR_SHARE * self.seconds), NOTE_SHARE * self.seconds)
        ranked = sorted(parts, key=lambda key: -parts[key])
        return [self._by_name[key] for key in ranked if parts[key] >= least and key in self._by_name]

    def concerns_selection(self, finding: Finding) -> bool:
        return self._chosen_sites is None or not self._chosen_sites.isdisjoint((finding.site, *finding.related_sites))
