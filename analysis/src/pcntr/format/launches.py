"""Sorts the folders under a directory into launches, and chooses the one to read."""

import os
from dataclasses import dataclass, field

from pcntr.errors import RunError
from pcntr.format.lone import LonePe, explain, lone_pe
from pcntr.format.metadata import Metadata, read_pe_metadata

Files = dict[int, dict[str, str]]

_MOST_NAMED = 4


@dataclass
class Folder:
    path: str
    files: Files = field(default_factory=dict)
    is_spawned: bool = False
    stated_id: str | None = None
    """What its run-id file says."""
    compressed: str | None = None
    """A file of its run that is there only in compressed form."""


@dataclass
class Launch:
    """One start of a job. It has several folders if each host wrote to a disk of its own."""

    run_id: str | None
    folders: list[Folder] = field(default_factory=list)
    start_ns: int = 0
    """As recorded, since a copy loses the files' times; 0 if no metadata is left."""
    lone: LonePe | None = None
    """Set if this is a job of one PE, though its launcher started several processes."""

    @property
    def is_spawned(self) -> bool:
        return any(folder.is_spawned for folder in self.folders)

    @property
    def outputs(self) -> set[str]:
        return set(map(self.output_of, self.folders))

    def output_of(self, folder: Folder) -> str:
        """The directory that the job was given. If an earlier launch owned that, the job went to a folder of its id."""
        parent, name = os.path.split(folder.path)
        return parent if name == self.run_id else folder.path


def launches_in(path: str, folders: list[Folder]) -> list[Launch]:
    """The newest first."""
    launches: dict[str | None, Launch] = {}
    for folder in folders:
        metadata = _first_metadata(folder)
        run_id = metadata.run_id or folder.stated_id
        launch = launches.setdefault(run_id, Launch(run_id, lone=lone_pe(metadata)))
        launch.folders.append(folder)
        launch.start_ns = max(launch.start_ns, _start_ns(metadata))
    # A host's folder that has lost its metadata can belong only to the one launch.
    if None in launches and len(launches) == 2 and folders[0].path != path:
        unnamed = launches.pop(None)
        next(iter(launches.values())).folders += unnamed.folders
    return sorted(launches.values(), key=lambda launch: (launch.start_ns, launch.folders[0].path), reverse=True)


def _first_metadata(folder: Folder) -> Metadata:
    read = (read_pe_metadata(pe, folder.files[pe]) for pe in sorted(folder.files))
    return next((metadata for metadata in read if metadata.run_id), Metadata({}))


def _start_ns(metadata: Metadata) -> int:
    if start := metadata.anchor():
        return start.realtime_ns
    written = metadata.anchor("last")
    return written.realtime_ns - metadata.init.ns if written and metadata.init else 0


def started_alone(launches: list[Launch]) -> dict[str | None, str]:
    """By run id, the cause and the remedy for each launch that is one PE of a job which fell apart."""
    reasons = explain([launch.lone for launch in launches if launch.lone])
    return {launch.run_id: reasons[launch.lone] for launch in launches if launch.lone in reasons}


def newest(path: str, launches: list[Launch]) -> Launch:
    """The last that was started with this directory, or with those of several hosts that were copied into it."""
    own = [launch for launch in launches if path in launch.outputs] or launches
    own = [launch for launch in own if not launch.is_spawned] or own
    if not _share_outputs(own):
        outputs = sorted({output for launch in own for output in launch.outputs})
        more = f" and {len(outputs) - _MOST_NAMED} more" if len(outputs) > _MOST_NAMED else ""
        remedy = f"give one of {', '.join(outputs[:_MOST_NAMED])}{more}"
        if reason := started_alone(own).get(own[0].run_id):
            raise RunError(f"{path} holds several runs because {reason}. To read one of the runs, {remedy}")
        raise RunError(f"{path} holds several runs; {remedy}")
    return own[0]


def _share_outputs(launches: list[Launch]) -> bool:
    """Whether each is linked to the others by a directory that both were given."""
    outputs, rest = launches[0].outputs, launches[1:]
    while linked := [launch for launch in rest if launch.outputs & outputs]:
        outputs = outputs.union(*(launch.outputs for launch in linked))
        rest = [launch for launch in rest if not launch.outputs & outputs]
    return not rest


def name_of(path: str, launch: Launch, launches: list[Launch]) -> str:
    """A path that opens this launch and no other: its folder, or else `path/ID`, which need not exist."""
    folder = launch.folders[0].path
    is_shared = folder == path or any(folder in other.outputs for other in launches if other is not launch)
    return os.path.join(path, launch.run_id) if launch.run_id and (is_shared or launch.folders[1:]) else folder


def note_on(path: str, chosen: Launch, launches: list[Launch]) -> str | None:
    """Which launch was taken, and how to name the others; None if there are none."""
    if note := note_if_alone(chosen, launches):
        return note
    others = [launch for launch in launches if launch is not chosen and not launch.is_spawned]
    if not others:
        return None
    shown, *names = (
        os.path.relpath(name_of(path, launch, launches), os.path.dirname(path)) + " (undated)" * (not launch.start_ns)
        for launch in (chosen, others[0], *others[1:][-1:])
    )
    between = f", {len(others) - 2} more, " if len(others) > 2 else ", "
    return f"showing the newest launch, {shown}; also here: {between.join(names)}"


def note_if_alone(chosen: Launch, launches: list[Launch]) -> str | None:
    reason = started_alone(launches).get(chosen.run_id)
    return reason and f"{reason}. This run is only one of those processes"
