"""Finds the files of one run, in a directory or in the per-host directories that were copied into it."""

import contextlib
import hashlib
import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from pcntr.errors import RunError
from pcntr.format import schema
from pcntr.format.hosts import FILE as HOST_FILE
from pcntr.format.hosts import SUFFIXES as HOST_SUFFIXES
from pcntr.format.hosts import Host, hosts_in
from pcntr.format.indexes import stamp
from pcntr.format.launches import (
    Files,
    Folder,
    Launch,
    launches_in,
    name_of,
    newest,
    note_if_alone,
    note_on,
    started_alone,
)
from pcntr.format.metadata import read_pe_metadata
from pcntr.format.symbols import FILE_NAME as SYMBOLS_FILE
from pcntr.output import usual_name

_FILE = re.compile(r"pe-([0-9]{6,18})\.(.+)")
_OURS = {schema.METADATA_SUFFIX, schema.SAMPLES.suffix, schema.PEERS.suffix, schema.INIT_SUFFIX}
_NO_DATA_FILE = "no-data.txt"
_SPAWNED_MARK = ".spawned-"
_DEEPEST = 2
_MOST_FOREIGN_DIRECTORIES = 20_000
_UNPACKERS = {".gz": "gunzip", ".bz2": "bunzip2", ".xz": "unxz", ".zst": "unzstd"}
_ARCHIVE = re.compile(r".*\.(tar(\.\w+)?|tgz|tbz2?|txz|zip)")


@dataclass
class Listing:
    path: str
    """Opens this launch again. It need not exist."""
    output: str
    """The directory that it shares with any other launches."""
    run_id: str | None
    files: Files
    """For each PE, the directory that holds its file of each suffix. In format 2 that is the PE's `Host`."""
    folders: list[str]
    later: list[str]
    """The ids of the launches that came after it."""
    note: str | None = None
    """Which launch this is, if it was chosen from several; or that it is one PE of a job which fell apart."""

    def folder_with(self, name: str) -> Path:
        """The directory that holds this file of the whole run, or would."""
        return Path(next((of for of in self.folders if os.path.exists(f"{of}/{name}")), self.folders[0]))

    def first_file(self, suffix: str) -> str | None:
        """The path of some PE's file of this kind."""
        for pe, folders in self.files.items():
            if (schema.SHARED_FILES[suffix] if isinstance(folders, Host) else suffix) in folders:
                return _path(pe, folders, suffix)
        return None

    def fingerprint(self) -> str:
        """Changes when a file is added, removed or written."""
        digest = hashlib.sha256()
        for pe, folders in {id(folders): (pe, folders) for pe, folders in sorted(self.files.items())}.values():
            for suffix in sorted(folders):
                status = stamp(_path(pe, folders, suffix))
                digest.update(f"{pe}{suffix} {status and status[1:]}".encode())
        return digest.hexdigest()


def _path(pe: int, folders: dict[str, str], suffix: str) -> str:
    return folders.file(suffix) if isinstance(folders, Host) else f"{folders[suffix]}/{schema.file_name(pe, suffix)}"


def list_run(path: str) -> Listing:
    """The newest launch in the directory at the absolute `path`, or the one that `path` names as `DIRECTORY/ID`."""
    if folders := _search(path) if os.path.isdir(path) else []:
        launches = launches_in(path, folders)
        _refuse_compressed(path, launches)
        chosen = newest(path, launches)
        listing = _listing(path, chosen, launches)
        if note := note_on(path, chosen, launches):
            listing.path, listing.note = name_of(path, chosen, launches), note
        elif chosen.lone and (named := _named(path)):
            listing.note = note_if_alone(*named)
        return listing
    if named := _named(path):
        listing = _listing(os.path.dirname(path), *named)
        listing.path, listing.note = path, note_if_alone(*named)
        return listing
    raise RunError(f"{path} {_why_no_run(path)}")


def _named(path: str) -> tuple[Launch, list[Launch]] | None:
    """The launch whose id is the last part of `path`, and all those beside it."""
    directory, run_id = os.path.split(path)
    try:
        launches = launches_in(directory, _search(directory))
    except RunError:  # The fault of some other run is no reason why this path is none.
        return None
    return next(((launch, launches) for launch in launches if launch.run_id == run_id), None)


def _listing(path: str, launch: Launch, launches: list[Launch]) -> Listing:
    _refuse_compressed(path, launches, launch)
    # A launch's own folder comes before any copy that was made of it.
    folders = sorted(launch.folders, key=lambda folder: launch.output_of(folder) != path)
    files: Files = {}
    for folder in folders:
        for pe, suffixes in folder.files.items():
            if files.setdefault(pe, suffixes) is not suffixes and path not in launch.outputs:
                earlier = next(iter(files[pe].values()))
                raise RunError(f"PE {pe} has files in both {earlier} and {folder.path}; remove one copy")
    output = os.path.dirname(path) if os.path.basename(path) == launch.run_id else path
    places = [folder.path for folder in folders] + [path] * (len(launches) == 1)
    later = [of.run_id for of in launches[: launches.index(launch)] if of.run_id and not of.is_spawned]
    return Listing(path, output, launch.run_id, files, places, later)


def _refuse_compressed(path: str, launches: list[Launch], chosen: Launch | None = None) -> None:
    """A launch without a date may be the newest, or a part of any other."""
    needed = (launch for launch in launches if launch is chosen or not launch.start_ns)
    for file in filter(None, (folder.compressed for launch in needed for folder in launch.folders)):
        ending = os.path.splitext(file)[1]
        remedy = f"find {shlex.quote(path)} -name '*{ending}' -exec {_UNPACKERS[ending]} {{}} +"
        remedy = f"gunzip -r {shlex.quote(path)}" if ending == ".gz" else remedy
        raise RunError(f"{file} is compressed; unpack the run first: {remedy}")


def _why_no_run(path: str) -> str:
    if not os.path.exists(path):
        return "does not exist"
    if not os.path.isdir(path):
        if archive := _ARCHIVE.fullmatch(path):
            remedy = f"{'unzip' if archive[1] == 'zip' else 'tar -xf'} {shlex.quote(path)}"
            return f"is an archive; unpack it, and give the run's directory: {remedy}"
        return "is a file; give the run's directory"
    for host in hosts_in(path, os.listdir(path))[:1]:
        file = host.record_file()
        why = "has no record with a right checksum; use the original file" if file.has_text else "is empty"
        return f"holds no PE's metadata: {file.path} {why if file.stamp else 'is missing'}"
    return f"is not a pcntr run: it holds no files like {schema.file_name(0, 'json')}"


def _search(path: str) -> list[Folder]:
    found: list[Folder] = []
    level = [path]
    for depth in range(_DEEPEST + 2):
        below: list[str] = []
        for name in level:
            try:
                folder, inner = _scan(name)
            except OSError as error:
                if name == path:
                    raise RunError(f"cannot read {path}: {error.strerror}") from None
                continue
            if folder.files or folder.compressed:
                found.append(folder)
            # The later launches in a host's directory lie one deeper than it.
            if depth < _DEEPEST or folder.files or folder.stated_id:
                below += inner
        level = sorted(below)[:_MOST_FOREIGN_DIRECTORIES]
    return found


def _scan(folder: str) -> tuple[Folder, list[str]]:
    """What it holds of a run, and its subdirectories."""
    files: Files = {}
    folders, others = [], []
    with os.scandir(folder) as entries:
        for entry in entries:
            match = _FILE.fullmatch(entry.name)
            if match and not entry.name.endswith((".tmp", "~", *_UNPACKERS)) and entry.is_file():
                pe = int(match[1])
                if pe >= schema.MAX_PES:
                    raise RunError(f"{entry.path}: PE {pe} is past the limit of {schema.MAX_PES:,} PEs")
                if entry.name == schema.file_name(pe, match[2]):
                    files.setdefault(pe, {})[match[2]] = folder
            elif not entry.name.startswith(".") and entry.is_dir():
                folders.append(entry.path)
            elif entry.is_file():
                others.append(entry.name)
    files = {pe: suffixes for pe, suffixes in files.items() if suffixes.keys() & _OURS}
    if hosts := hosts_in(folder, others):
        _add_hosts(files, hosts)
    found = Folder(folder, files, any(name.startswith(_SPAWNED_MARK) for name in others))
    with contextlib.suppress(OSError):
        found.stated_id = Path(folder, schema.RUN_ID_FILE).read_text(errors="replace").strip() or None
    found.compressed = min((f"{folder}/{name}" for name in others if _is_compressed(found, name)), default=None)
    return found, folders


def _is_compressed(folder: Folder, name: str) -> bool:
    """Whether this file stands in the place of one of the run's."""
    plain, ending = os.path.splitext(name)
    if ending not in _UNPACKERS or os.path.exists(f"{folder.path}/{plain}"):
        return False
    if match := _FILE.fullmatch(plain):
        return match[2] in schema.SHARED_FILES
    if match := HOST_FILE.fullmatch(plain):
        return match[2] in HOST_SUFFIXES
    return bool(folder.files) and usual_name(plain) in (SYMBOLS_FILE, schema.LAUNCHER_FILE)


def _add_hosts(files: Files, hosts: list[Host]) -> None:
    for host in hosts:
        for pe in host.record_file().pes:
            if (earlier := files.setdefault(pe, host)) is not host:
                other = _path(pe, earlier, schema.METADATA_SUFFIX if isinstance(earlier, Host) else min(earlier))
                raise RunError(f"PE {pe} is in both {other} and {host.record_file().path}; remove one copy")
    first = min(files, default=None)
    if first is not None and read_pe_metadata(first, files[first]).pes == len(files):
        return
    # The others may be in init, or have lost their metadata.
    for host in hosts:
        for pe in (*host.record_file().in_init(), *host.record_file(schema.SITES_SUFFIX).pes):
            files.setdefault(pe, host)


def find_run(directory: Path, run_id: str) -> list[Path]:
    """Where the job's steps wrote: the directory itself, or subdirectories if an earlier run owned it."""
    try:
        found = sorted(directory.glob(f"{run_id}*/"))
        owner = directory / schema.RUN_ID_FILE
        if owner.exists() and owner.read_bytes().startswith(run_id.encode()):
            found.insert(0, directory)
        # A long init claims a directory even if the runtime then turns out to be one that pcntr cannot count.
        was_refused = (directory / _NO_DATA_FILE).exists()
        return [folder for folder in found if not was_refused or _scan(str(folder))[0].files]
    except (OSError, RunError):
        return []


def find_lone_pes(directory: Path, run_id: str = "") -> dict[Path, str]:
    """The folders of the job's PEs that started alone, each with the cause and the remedy."""
    try:
        launches = launches_in(str(directory), _search(str(directory)))
    except RunError:
        return {}
    launches = [launch for launch in launches if (launch.run_id or "").startswith(run_id)]
    reasons = started_alone(launches)
    return {Path(of.folders[0].path): reasons[of.run_id] for of in launches if of.run_id in reasons}


def is_empty(path: str | os.PathLike[str]) -> bool:
    """Whether this is a directory to which no PE wrote."""
    ours = (schema.RUN_ID_FILE, schema.LAUNCHER_FILE, schema.REPORT_FILE)
    is_bare = os.path.isdir(path) and all(usual_name(name) in ours or name.startswith(".") for name in os.listdir(path))
    # The report of `RUN/ID` makes that folder, even for the launch whose files lie in `RUN`.
    return is_bare and not _named(os.path.abspath(path))


def no_data_note(directory: Path, since: float) -> str | None:
    """Why the C libraries recorded nothing, if they said so after the time `since`."""
    note = directory / _NO_DATA_FILE
    is_fresh = os.path.isfile(note) and note.stat().st_mtime >= since - 1
    return note.read_text(errors="replace").strip() if is_fresh else None
