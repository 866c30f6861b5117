"""One PE's metadata file."""

import contextlib
import copy
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from pcntr.errors import RunError
from pcntr.format import records, schema
from pcntr.format.binary import Binary, is_plumbing
from pcntr.format.files import read_bytes
from pcntr.format.hosts import Host
from pcntr.format.repeats import once_per_value, parse_in_pieces
from pcntr.format.standstill import Standstill
from pcntr.format.values import Json, count, mapping, members, nanoseconds, objects, sequence, text, word

EITHER_API = "MPI or OpenSHMEM"
_DEEPEST_PHASE = 256
_WAIT_KEY_MASK = 2**48 - 1
_WARNINGS_OF_CUT_COUNTS = {
    "max-contexts": "more contexts were live than PCNTR_MAX_CONTEXTS allows",
    "out-of-memory": "pcntr ran out of memory",
    "write": "part of the output could not be written",
}


class Anchor(NamedTuple):
    """One instant on both of a PE's clocks. PEs with the same `domain` share their monotonic clock."""

    domain: str
    monotonic_ns: int
    realtime_ns: int

    @property
    def skew_ns(self) -> int:
        """It changes only when the real-time clock is set."""
        return self.realtime_ns - self.monotonic_ns


class CounterSource(NamedTuple):
    """Where a counter of a layer comes from, how exact it is, and why if it is not."""

    layer: str
    counter: str
    source: str | None
    fidelity: str
    reason: str | None


class MessageBound(NamedTuple):
    """Why a counter of messages, or all of them if it is None, is a `lower bound` or an `upper bound`."""

    counter: str | None
    fidelity: str | None
    reason: str | None


class LeftOut(NamedTuple):
    """Something that pcntr did not do, because the runtime or provider is not on its safe list."""

    action: str
    subject: str
    lacks: str

    @property
    def reason(self) -> str:
        return f"{self.subject} is not on pcntr's safe list (see pcntr doctor)"


class Collector(NamedTuple):
    """What the collector thread says of itself. Only `interval_ns` is kept up to date while the PE runs."""

    interval_ns: int | None
    median_interval_ns: int | None
    cpu_ns: int | None
    wakeups: int | None
    rows: int | None
    dropped_samples: int | None


class Edge(NamedTuple):
    """The init or the finalize. Until it has returned, `ns` is how long it had taken at the PE's last write."""

    call: str
    ns: int
    returned: bool


def _edge(value: object) -> Edge | None:
    stated = mapping(value)
    call, ns = text(stated.get("call")), nanoseconds(stated.get("ns"))
    return None if not call or ns is None else Edge(call, ns, stated.get("returned") is not False)


class Tap(NamedTuple):
    """The libfabric that the fabric layer was counted on."""

    libfabric: str | None
    providers: list[str]
    progress_changed: bool


class Metadata:
    """Typed access to a PE's metadata. A key that is absent, or holds the wrong type, is None or empty."""

    def __init__(self, raw: Json) -> None:
        self.raw = raw
        self._anchors: dict[str, Anchor | None] = {}
        self.exists = bool(raw)
        """False if the file is missing or damaged."""
        self.pes = count(raw.get("pes"), schema.MAX_PES)
        self.pid = count(raw.get("pid"))
        self.run_id = text(raw.get("run_id"))
        self.host = text(raw.get("host"))
        self.finished = raw.get("finished") is True
        self.ended_by = word(raw.get("ended_by"))
        self.end_ns = nanoseconds(raw.get("end_ns"))
        self.init, self.finalize = _edge(raw.get("init")), _edge(raw.get("finalize"))
        self.unreturned = next((edge for edge in (self.init, self.finalize) if edge and not edge.returned), None)
        """The init or finalize that the PE was in at its last write."""
        self.in_init = bool(self.init and not self.init.returned)
        self.time_series = raw.get("time_series") is not False
        self.direct_access = raw.get("direct_access") is True
        self.rows_written = count(mapping(raw.get("collector")).get("rows"))
        self.records_waits = isinstance(raw.get("waits"), dict)
        self.waits_stopped_ns = nanoseconds(mapping(raw.get("waits")).get("stopped_ns"))
        self.reads_queues = queues if isinstance(queues := raw.get("queues"), bool) else None
        """Whether pcntr can read the depths of MPI's message queues; None until a message is sent or received."""

    def as_dict(self) -> Json:
        """The whole file, for users. Code in this package uses the typed members."""
        return copy.deepcopy(self.raw)

    def setting(self, name: str) -> str | None:
        return text(mapping(self.raw.get("settings")).get(name))

    def has_warning(self, *ids: str) -> bool:
        return any(name in ids for name, _ in self.warnings)

    @cached_property
    def collector(self) -> Collector:
        stated = mapping(self.raw.get("collector"))
        return Collector(
            *((nanoseconds if key.endswith("_ns") else count)(stated.get(key)) for key in Collector._fields)
        )

    @property
    def code_refusal(self) -> str | None:
        """The word for why the kernel let no running thread be sampled, or for why none was asked for."""
        if not isinstance(code := self.raw.get("code"), dict):
            return "older"
        return word(code.get("refusal")) if code.get("method") else "off"

    @property
    def tap(self) -> Tap:
        tap = mapping(self.raw.get("fabric"))
        providers = {name for domain in objects(tap.get("domains")) if (name := text(domain.get("provider")))}
        return Tap(text(tap.get("libfabric")), sorted(providers), tap.get("progress_changed") is True)

    @property
    def communicators(self) -> dict[str | None, tuple[str | None, str | None]]:
        """By this PE's name for each: its kind, and the key that it has on every rank."""
        listed = objects(self.raw.get("communicators"))
        return {text(one.get("name")): (word(one.get("kind")), text(one.get("key"))) for one in listed}

    def anchor(self, which: str = "start") -> Anchor | None:
        if which not in self._anchors:
            self._anchors[which] = self._read_anchor(which)
        return self._anchors[which]

    def _read_anchor(self, which: str) -> Anchor | None:
        clock = mapping(self.raw.get("clock"))
        instant = mapping(clock.get(which))
        monotonic, realtime = count(instant.get("monotonic_ns"), 2**62), count(instant.get("realtime_ns"), 2**62)
        if monotonic is None or realtime is None:
            return None
        return Anchor(str(clock.get("domain") or self.host), monotonic, realtime)

    @property
    def gained_bytes(self) -> int | None:
        """What the peak of its resident memory has gained since init."""
        return count(self.raw.get("gained_bytes"), 2**62)

    @property
    def times_trips(self) -> bool:
        """Whether it wrote the trips table, as a PE does that may be one of several hosts'."""
        return mapping(self.raw.get("clock")).get("trips") is True

    @property
    def command(self) -> list[str]:
        return [text(argument) or "" for argument in sequence(self.raw.get("command"))]

    @property
    def runtimes(self) -> list[str]:
        return [name for runtime in objects(self.raw.get("runtimes")) if (name := text(runtime.get("name")))]

    @property
    def api_name(self) -> str:
        """What the program calls: `MPI`, `OpenSHMEM`, or for both or neither `MPI or OpenSHMEM`."""
        apis = {word(runtime.get("api")) for runtime in objects(self.raw.get("runtimes"))}
        return "MPI" if apis == {"mpi"} else "OpenSHMEM" if apis == {"shmem"} else EITHER_API

    @property
    def pe_word(self) -> str:
        """What the program's author calls a process: a `rank` if it uses only MPI, else a `PE`."""
        return "rank" if self.api_name == "MPI" else "PE"

    @property
    def warnings(self) -> list[tuple[str, str]]:
        """The id and message of each."""
        return [(text(w.get("id")) or "", text(w.get("message")) or "") for w in objects(self.raw.get("warnings"))]

    @property
    def left_out(self) -> list[LeftOut]:
        listed = objects(self.raw.get("left_out"))
        return [LeftOut(*(text(one.get(key)) or "unknown" for key in LeftOut._fields)) for one in listed]

    @property
    def message_bounds(self) -> list[MessageBound]:
        listed = objects(self.raw.get("message_bounds"))
        return [MessageBound(*(text(one.get(key)) for key in MessageBound._fields)) for one in listed]

    def cut_reasons(self, sources: Sequence[CounterSource]) -> list[str]:
        """Why pcntr counted fewer calls than the program made, by this PE's warnings and counter `sources`."""
        reasons = [reason for name, _ in self.warnings if (reason := _WARNINGS_OF_CUT_COUNTS.get(name))]
        if reasons or self.direct_access:
            return reasons
        bounded = (of for of in sources if of.layer == "call" and of.fidelity == "lower bound")
        return list({of.reason or "a limit was reached": None for of in bounded})

    @cached_property
    def lower_bounds(self) -> bool:
        counters = mapping(mapping(self.raw.get("counters")).get("call")).values()
        may_be_cut = self.warnings or any(mapping(of).get("fidelity") not in ("exact", "unknown") for of in counters)
        return self.direct_access or bool(may_be_cut and self.cut_reasons(self.sources))

    def expected_rows(self, kind: schema.TableSchema) -> int | None:
        """How many rows a CSV file should hold. Only a PE that has ended says, and older runs only of their samples."""
        if isinstance(tables := self.raw.get("tables"), dict):
            return count(mapping(tables.get(kind.suffix)).get("rows")) or 0
        return self.rows_written if kind is schema.SAMPLES and self.finished else None

    @property
    def sources(self) -> tuple[CounterSource, ...]:
        return _sources(self.raw.get("counters"))

    @property
    def phase_paths(self) -> Mapping[int, tuple[str, ...]]:
        """Each phase's names, from the outermost inwards. Phase 0 has none."""
        return _phase_paths(self.raw.get("phases"))

    def phase_name(self, phase_id: int) -> str:
        """`outer/inner`, or an empty string outside any phase."""
        path = self.phase_paths.get(phase_id)
        return f"phase {phase_id}" if path is None else "/".join(path)

    @property
    def module_paths(self) -> dict[int, str]:
        """By index, of the modules that have one. PEs share it."""
        return _module_paths(self.raw.get("modules"))

    def module_path(self, index: object) -> str | None:
        return self.module_paths.get(index) if type(index) is int else None

    def binaries(self) -> Sequence[tuple[int, Binary, bool]]:
        """Each module's index, its file, and whether it is the runtime's or the system's and not the program's."""
        return _binaries(self.raw.get("modules"))

    @cached_property
    def contexts(self) -> dict[str, Json]:
        return {name: context for context in objects(self.raw.get("contexts")) if (name := text(context.get("name")))}

    def peak_is_bound(self, context: str) -> bool:
        """Whether threads shared a context, so that its peak of pending operations is an upper bound."""
        return self.contexts.get(context, {}).get("peak") == "bound"

    def context_lifetimes(self) -> Iterator[tuple[int | None, int | None, int | None]]:
        """For each context or window: the id of the site that made it, and when it was made and removed."""
        for of in self.contexts.values():
            yield count(of.get("site")), nanoseconds(of.get("created_ns")), nanoseconds(of.get("removed_ns"))

    def window_names(self) -> dict[int, str]:
        """The name of each window, by its `key` in the waits table."""
        names = {}
        for name, context in self.contexts.items():
            with contextlib.suppress(ValueError):
                names[int(text(context.get("key")) or "", 16) & _WAIT_KEY_MASK] = name
        return names

    def members(self, context: str | None) -> Sequence[int] | None:
        """The world PEs of a context's group, in the order of their ranks."""
        return self.group(self.contexts.get(context or "", {}).get("group"))

    def group(self, number: object) -> Sequence[int] | None:
        groups = sequence(self.raw.get("groups"))
        index = count(number, len(groups) - 1)
        return None if index is None else members(groups[index])

    @property
    def describes_standstills(self) -> bool:
        """Its release also writes in each period until the PE has stood for 8 s."""
        return "standstill" in self.raw

    @cached_property
    def standstill(self) -> Standstill | None:
        """What the PE waited for at its last write, if it had stood still for a second by then."""
        stated = mapping(self.raw.get("standstill"))
        return Standstill(stated, self.module_path) if nanoseconds(stated.get("time_ns")) else None


@once_per_value
def _sources(layers: object) -> tuple[CounterSource, ...]:
    return tuple(
        CounterSource(
            layer, name, text(of.get("source")), word(of.get("fidelity")) or "unknown", text(of.get("reason"))
        )
        for layer in schema.LAYERS
        for name in schema.COUNTERS
        if (of := mapping(mapping(mapping(layers).get(layer)).get(name)))
    )


@once_per_value
def _phase_paths(phases: object) -> dict[int, tuple[str, ...]]:
    listed = {count(phase.get("id")): phase for phase in objects(phases)}
    paths: dict[int, tuple[str, ...]] = {0: ()}
    for phase_id in filter(None, listed):
        names: list[str] = []
        link: int | None = phase_id
        while link and link in listed and len(names) < _DEEPEST_PHASE:
            names.append(text(listed[link].get("name")) or "")
            link = count(listed[link].get("parent"))
        paths[phase_id] = tuple(reversed(names))
    return paths


@once_per_value
def _module_paths(modules: object) -> dict[int, str]:
    return {index: path for index, of in enumerate(sequence(modules)) if (path := text(mapping(of).get("path")))}


@once_per_value
def _binaries(modules: object) -> list[tuple[int, Binary, bool]]:
    return [(index, binary, is_plumbing(of)) for index, of in enumerate(sequence(modules)) if (binary := Binary.of(of))]


def read_metadata(path: str | None) -> Metadata:
    return checked_metadata(parse_in_pieces(read_bytes(path, schema.MAX_JSON_BYTES)), path) if path else Metadata({})


def checked_metadata(raw: Json | None, path: str) -> Metadata:
    version = count(raw.get("format")) if raw else None
    if raw is None or not version:
        return Metadata({})
    if version > (newest := schema.HOST_FORMAT):
        raise RunError(f"{path} has format {version}, and this pcntr reads up to format {newest}: upgrade pcntr")
    return Metadata(raw)


def read_pe_metadata(pe: int, folders: Mapping[str, str]) -> Metadata:
    """From the PE's metadata, or else from what stands for it during a long init."""
    for suffix, part in ((schema.METADATA_SUFFIX, records.METADATA), (schema.INIT_SUFFIX, records.INIT)):
        if isinstance(folders, Host):
            record = records.read_record(path := folders.file(suffix), pe, part)
            found = checked_metadata(record and record.value, path)
        else:
            found = read_metadata(f"{folders[suffix]}/{schema.file_name(pe, suffix)}" if suffix in folders else None)
        if found.exists:
            break
    return found
