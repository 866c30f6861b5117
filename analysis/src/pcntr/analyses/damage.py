"""What is wrong with a run's files. Every file of every PE is checked, so the answer is the same for any selection."""

from collections import Counter, defaultdict

from pcntr.callsites.source import Source
from pcntr.engine.digest import GroupDigest
from pcntr.engine.group import PEGroup
from pcntr.engine.view import PEView
from pcntr.errors import RunError
from pcntr.format import schema
from pcntr.format.host_pe import HostPEFiles
from pcntr.units import format_pes, format_seconds

_CONSEQUENCES = {
    schema.SAMPLES: "totals may be too low",
    schema.PHASES: "the time line lacks some phases",
    schema.MESSAGES: "the two-sided totals are too low",
    schema.QUEUES: "the queues may have been deeper",
    schema.WAITS: "waits are missing",
    schema.CODE: "the functions' times and the time asleep may be wrong",
    **dict.fromkeys((schema.CLOSEUPS, schema.EXCHANGES), "close-ups are missing"),
}
_SUMMED = (schema.MESSAGES, schema.STATES, schema.STEPS, schema.WAITS)
_NO_PEERS = "the latest messages had too many peers to list, so the totals have them and the matrix does not"
_SAME_WRITE_NS = 100_000_000
"""The files of one write bear instants that are less than this apart."""


class DamageDigest(GroupDigest):
    def __init__(self) -> None:
        self.problems: dict[str, list[int]] = defaultdict(list)
        """The PEs that have each problem. Its text starts with the suffix of the file."""
        self.suspects: dict[tuple[str, int], int] = {}
        """For `send` or `recv` and a PE whose call sites made more such calls than it has messages: those messages."""
        self.seen_by_peers: Counter[tuple[str, int]] = Counter()
        """For `send` or `recv` and a PE: how many its peers received from it, or sent to it."""
        self.lost: dict[str, set[int]] = defaultdict(set)
        """By the suffix of a file, the PEs that have lost some or all of it."""
        self.lags: dict[int, tuple[int, int]] = {}
        """For each PE that did not finish: how much older than its totals its sites are, and their own instant."""

    def add_group(self, group: PEGroup) -> None:
        for pe, peers_lost in zip(group.views, group.peers_lost, strict=True):
            self._check(pe, peers_lost)

    def _check(self, pe: PEView, peers_lost: bool) -> None:
        files, sites = pe.files, pe.files.sites.sites
        for kind in schema.TABLES:
            if problem := _problem(pe, kind, peers_lost):
                files.problems.add(f"{kind.suffix}: {problem}")
            if kind in _SUMMED and _has_lost_rows(pe, kind):
                self.lost[kind.suffix].add(pe.pe)
        if files.has_lost_sites:
            self.lost[schema.SITES_SUFFIX].add(pe.pe)
            if problem := _sites_problem(pe):
                files.problems.add(f"{schema.SITES_SUFFIX}: {problem}")
        written_ns = files.sites.time_ns
        if written_ns is not None and not pe.metadata.finished:
            written_ns = files.on_time_line(written_ns)
            if pe.end_ns - written_ns > _SAME_WRITE_NS:
                self.lags[pe.pe] = pe.end_ns - written_ns, written_ns
        for problem in files.problems:
            self.problems[problem].append(pe.pe)
        if not pe.metadata.ended_by and not _has_lost_rows(pe, schema.MESSAGES) and _ends_without_peers(pe):
            self.problems[f"{schema.MESSAGES.suffix}: {_NO_PEERS}"].append(pe.pe)
        unchecked = pe.metadata.expected_rows(schema.MESSAGES) is None and not files.is_damaged(schema.MESSAGES)
        if unchecked and pe.metadata.finished and files.path(schema.MESSAGES.suffix):
            table = files.table(schema.MESSAGES)
            peers = table.frame(("peer", "issued_send", "completed_receive")).groupby("peer").sum()
            for side, own, theirs in (
                ("sends", "issued_send", "completed_receive"),
                ("receives", "issued_receive", "issued_send"),
            ):
                counted = int(table.numbers[own].sum())
                if counted < sum(of.calls for of in sites if getattr(of.traits, side)):
                    self.suspects[side, pe.pe] = counted
                self.seen_by_peers.update({(side, int(str(peer))): int(seen) for peer, seen in peers[theirs].items()})

    def merge(self, other: "DamageDigest") -> None:
        for problem, pes in other.problems.items():
            self.problems[problem] += pes
        self.suspects |= other.suspects
        for suffix, lost in other.lost.items():
            self.lost[suffix] |= lost
        self.lags |= other.lags
        self.seen_by_peers.update(other.seen_by_peers)


def _has_lost_rows(pe: PEView, kind: schema.TableSchema) -> bool:
    try:
        return pe.files.has_lost_rows(kind)
    except RunError:
        return True


def _ends_without_peers(pe: PEView) -> bool:
    """Whether its last row is the provisional one that adds up all peers."""
    table = pe.files.table(schema.MESSAGES)
    if not table.rows or table.labels["communicator"][table.codes["communicator"][-1]] != "comm:0":
        return False
    return bool(table.is_empty("peer")[-1] and table.numbers["issued_send"][-1])


def _sites_problem(pe: PEView) -> str | None:
    """A PE that has not ended writes its sites only once it has some."""
    files = pe.files
    if files.sites.exists or any(problem.startswith(schema.SITES_SUFFIX) for problem in files.problems):
        return None
    if not (pe.metadata.ended_by or files.table(schema.PEERS).rows or files.table(schema.MESSAGES).rows):
        return None
    if files.path(schema.SITES_SUFFIX):
        what = "list of sites"
    else:
        what = "record" if files.has_file(schema.SITES_SUFFIX) else "file"
    return f"the {what} is missing, so the call sites are unknown"


def _problem(pe: PEView, kind: schema.TableSchema, peers_lost: bool) -> str | None:
    """What is wrong with a table, unless reading it has said so already."""
    try:
        rows = pe.files.table(kind).rows
    except RunError as error:
        return f"cannot be used ({error})"
    if kind is schema.SAMPLES and pe.samples_lost and not pe.selection.closeup:
        return "the samples are missing, so the totals are unknown"
    if pe.files.is_damaged(kind):
        return None
    if kind is schema.PEERS:
        return "per-peer counts are missing, so targets are unknown" if peers_lost else None
    expected = pe.metadata.expected_rows(kind)
    if kind is schema.SAMPLES and rows < (expected or 0) and pe.metadata.has_warning("directory-deleted"):
        return "lost its first rows, so the curves and early phases are wrong; the totals of the whole run are right"
    if kind is schema.MESSAGES and expected is not None and not pe.files.has_lost_rows(kind):
        return None
    if rows < (int(_has_rows_by_other_files(pe, kind)) if expected is None else expected):
        return _too_few_rows(kind, exists=pe.files.has_file(kind.suffix))
    return None


def _too_few_rows(kind: schema.TableSchema, exists: bool = True) -> str:
    what = "has fewer rows than were written" if exists else "the file is missing"
    return f"{what}, so {_CONSEQUENCES.get(kind, 'part of the run is lost')}"


def _has_rows_by_other_files(pe: PEView, kind: schema.TableSchema) -> bool:
    """For runs whose metadata does not give each table's rows."""
    metadata, sites = pe.metadata, pe.files.sites
    if kind is schema.MESSAGES and metadata.exists:
        return pe.files.has_lost_rows(kind)
    if not metadata.finished:
        # A host's files are made as its PEs start.
        is_made = {schema.WAITS: metadata.records_waits, schema.CODE: metadata.code_refusal != "older"}.get(kind, True)
        is_due = metadata.exists and not metadata.in_init and is_made
        return is_due and isinstance(pe.files, HostPEFiles) and not pe.files.has_file(kind.suffix)
    if metadata.has_warning("phases-thinned", "max-waits"):
        return False
    if kind is schema.PHASES:
        return metadata.time_series and any(phase.phase and phase.entries for phase in sites.phases)
    if kind is schema.WAITS and metadata.records_waits:
        made = {site.traits for site in sites.sites if site.calls}
        return any((of.mpi and of.opens) or (of.meets and of.completes and not of.sets_up) for of in made)
    return False


def absent(source: Source) -> set[int]:
    """The selected PEs that left no files."""
    if source.selection.pes is not None or len(present := source.present) == source.pes:
        return set()
    return set(range(source.pes)).difference(present)


def lacking(source: Source, *suffixes: str) -> set[int]:
    """The selected PEs that lost part of these files: the sites, messages, states, steps or waits.

    What such a PE would add to a sum is unknown, and so is the sum.
    """
    digest = source.on_all_pes().digest(DamageDigest)
    pes = absent(source).union(*(digest.lost.get(suffix, ()) for suffix in suffixes))
    if schema.MESSAGES.suffix in suffixes:
        pes |= _short_of_messages(digest)
    return pes if source.selection.pes is None else pes.intersection(source.selection.pes)


def _short_of_messages(digest: DamageDigest) -> set[int]:
    """Calls to MPI_PROC_NULL carry no message, and a message may never be received, so it takes both signs."""
    return {pe for (side, pe), counted in digest.suspects.items() if counted < digest.seen_by_peers[side, pe]}


def damage(source: Source) -> list[str]:
    """A message for each problem, which names the files that have it."""
    digest = source.on_all_pes().digest(DamageDigest)
    problems = dict(digest.problems)
    if short := _short_of_messages(digest):
        problem = f"{schema.MESSAGES.suffix}: {_too_few_rows(schema.MESSAGES)}"
        problems[problem] = [*problems.get(problem, ()), *short]
    messages = []
    for problem, pes in sorted(problems.items()):
        suffix, _, what = problem.partition(": ")
        first, *rest = sorted(pes)
        messages.append(f"{source.files(first).describe(suffix, rest)}: {what}")
    return messages


def warnings(source: Source) -> list[str]:
    """What cost data in the job, the damage since, and how old the sites of an unfinished job are."""
    messages = [*source.overview.warnings, *damage(source)]
    if lags := source.on_all_pes().digest(DamageDigest).lags:
        lag, written = (format_seconds(ns / 1e9) for ns in max(lags.values()))
        messages.append(
            f"{format_pes(lags)}: call sites and peers are {'up to ' * (len(lags) > 1)}{lag} older than the totals "
            f"(written {written} into the run), so they lack the calls made since"
        )
    return messages
