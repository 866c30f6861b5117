"""One PE's metadata file."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from pcntr import schema
from pcntr.errors import RunError
from pcntr.reader.jsonfile import Json, count, mapping, nanoseconds, objects, read_object, sequence, text

_DEEPEST_PHASE = 256


class Anchor(NamedTuple):
    domain: str
    monotonic_ns: int
    realtime_ns: int


class Source(NamedTuple):
    layer: str
    counter: str
    source: str | None
    fidelity: str
    reason: str | None


class Metadata:
    """Checked access to the keys that analyses need. `raw` is the whole file, and is empty if that is missing."""

    def __init__(self, raw: Json) -> None:
        self.raw = raw
        self.run_id = text(raw.get("run_id"))
        self.host = text(raw.get("host"))
        self.finished = raw.get("finished") is True
        self.ended_by = text(raw.get("ended_by"))
        self.end_ns = nanoseconds(raw.get("end_ns"))
        self.time_series = raw.get("time_series") is not False
        self.direct_access = raw.get("direct_access") is True
        self.rows_written = count(mapping(raw.get("collector")).get("rows"))

    def anchor(self, which: str = "start") -> Anchor | None:
        clock = mapping(self.raw.get("clock"))
        instant = mapping(clock.get(which))
        monotonic, realtime = count(instant.get("monotonic_ns"), 2**62), count(instant.get("realtime_ns"), 2**62)
        if monotonic is None or realtime is None:
            return None
        return Anchor(str(clock.get("domain") or self.host), monotonic, realtime)

    @property
    def command(self) -> list[str]:
        return [text(word) or "" for word in sequence(self.raw.get("command"))]

    @property
    def runtimes(self) -> list[str]:
        return [name for runtime in objects(self.raw.get("runtimes")) if (name := text(runtime.get("name")))]

    @property
    def warnings(self) -> list[tuple[str, str]]:
        """The id and message of each."""
        return [(text(w.get("id")) or "", text(w.get("message")) or "") for w in objects(self.raw.get("warnings"))]

    @cached_property
    def sources(self) -> tuple[Source, ...]:
        layers = mapping(self.raw.get("counters"))
        return tuple(
            Source(layer, name, text(of.get("source")), text(of.get("fidelity")) or "unknown", text(of.get("reason")))
            for layer in schema.LAYERS
            for name in schema.COUNTERS
            if (of := mapping(mapping(layers.get(layer)).get(name)))
        )

    @cached_property
    def phase_paths(self) -> dict[int, tuple[str, ...]]:
        """Each phase's names, from the outermost inwards. Phase 0 has none."""
        listed = {count(phase.get("id")): phase for phase in objects(self.raw.get("phases"))}
        paths: dict[int, tuple[str, ...]] = {0: ()}
        for phase_id in filter(None, listed):
            names: list[str] = []
            link: int | None = phase_id
            while link and link in listed and len(names) < _DEEPEST_PHASE:
                names.append(text(listed[link].get("name")) or "")
                link = count(listed[link].get("parent"))
            paths[phase_id] = tuple(reversed(names))
        return paths

    def phase_name(self, phase_id: int) -> str:
        """`outer/inner`, or an empty string outside any phase."""
        return "/".join(self.phase_paths.get(phase_id, (f"phase {phase_id}",)))

    @cached_property
    def modules(self) -> list[Json]:
        return [mapping(module) for module in sequence(self.raw.get("modules"))]

    def module_path(self, index: object) -> str | None:
        known = count(index, len(self.modules) - 1)
        return None if known is None else text(self.modules[known].get("path"))

    @cached_property
    def contexts(self) -> dict[str, Json]:
        return {name: context for context in objects(self.raw.get("contexts")) if (name := text(context.get("name")))}

    def members(self, context: str | None) -> Sequence[int] | None:
        """The world PEs of a context's group, in the order of their ranks."""
        return self.group(self.contexts.get(context or "", {}).get("group"))

    def group(self, number: object) -> Sequence[int] | None:
        groups = sequence(self.raw.get("groups"))
        index = count(number, len(groups) - 1)
        if index is None:
            return None
        group = mapping(groups[index])
        if "members" in group:
            return [pe if type(pe) is int else -1 for pe in sequence(group["members"])]
        size, first, stride = count(group.get("size"), schema.MAX_PES), count(group.get("first")), group.get("stride")
        if size is None or first is None or type(stride) is not int:
            return None
        return range(first, first + size * (stride or 1), stride or 1)


def read_metadata(path: str | None) -> Metadata:
    raw = read_object(path) if path else None
    version = count(raw.get("format")) if raw else None
    if raw is None or not version:
        return Metadata({})
    if version > schema.FORMAT:
        raise RunError(f"{path} has format {version}, and this pcntr reads up to format {schema.FORMAT}: upgrade pcntr")
    return Metadata(raw)
