"""Finds the files of one run, in a directory or in the per-host directories that were copied into it."""

import hashlib
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from pcntr.errors import RunError
from pcntr.format import schema
from pcntr.format.hosts import Host, hosts_in
from pcntr.format.indexes import stamp
from pcntr.format.metadata import read_pe_metadata

_FILE = re.compile(r"pe-([0-9]{6,18})\.(.+)")
_OURS = {schema.METADATA_SUFFIX, schema.SAMPLES.suffix, schema.PEERS.suffix, schema.INIT_SUFFIX}
_NO_DATA_FILE = "no-data.txt"
_DEEPEST = 2
_MOST_FOREIGN_DIRECTORIES = 20_000

Files = dict[int, dict[str, str]]


@dataclass
class Listing:
    files: Files = field(default_factory=dict)
    """For each PE, the directory that holds its file of each suffix. In format 2 that is the PE's `Host`."""
    other_runs: list[str] = field(default_factory=list)

    def first_file(self, suffix: str) -> str | None:
        """The path of some PE's file of this kind."""
        for pe, folders in self.files.items():
            if (schema.SHARED_FILES[suffix] if isinstance(folders, Host) else suffix) in folders:
                return _path(pe, folders, suffix)
        return None

    def fingerprint(self) -> str:
        """Changes when a file is added, removed or written."""
        digest = hashlib.sha256(repr(self.other_runs).encode())
        for pe, folders in {id(folders): (pe, folders) for pe, folders in sorted(self.files.items())}.values():
            for suffix in sorted(folders):
                status = stamp(_path(pe, folders, suffix))
                digest.update(f"{pe}{suffix} {status and status[1:]}".encode())
        return digest.hexdigest()


def _path(pe: int, folders: dict[str, str], suffix: str) -> str:
    return folders.file(suffix) if isinstance(folders, Host) else f"{folders[suffix]}/{schema.file_name(pe, suffix)}"


def list_run(path: str) -> Listing:
    if not os.path.isdir(path):
        problem = "is a file; give the run's directory" if os.path.exists(path) else "does not exist"
        raise RunError(f"{path} {problem}")
    found = _search(path)
    if not found:
        for host in hosts_in(path, os.listdir(path))[:1]:
            file = host.record_file()
            why = "has no record with a right checksum; use the original file" if file.has_text else "is empty"
            raise RunError(f"{path} holds no PE's metadata: {file.path} {why if file.stamp else 'is missing'}")
        raise RunError(f"{path} is not a pcntr run: it holds no files like {schema.file_name(0, 'json')}")
    ids = {folder: _run_id(files) for folder, files in found.items()} if len(found) > 1 else {}
    if path not in found and len(set(ids.values()) - {None}) > 1:
        raise RunError(f"{path} holds several runs; give one of {_some(sorted(found))}")
    listing = Listing()
    for folder, files in found.items():
        if path in found and folder != path and ids[folder] != ids[path]:
            listing.other_runs.append(os.path.relpath(folder, path))
            continue
        for pe, suffixes in files.items():
            if listing.files.setdefault(pe, suffixes) is not suffixes and path not in found:
                earlier = next(iter(listing.files[pe].values()))
                raise RunError(f"PE {pe} has files in both {earlier} and {folder}; remove one copy")
    return listing


def _search(path: str) -> dict[str, Files]:
    found: dict[str, Files] = {}
    level = [path]
    for _ in range(_DEEPEST + 1):
        below: list[str] = []
        for folder in level:
            try:
                files, folders = _scan(folder)
            except OSError as error:
                if folder == path:
                    raise RunError(f"cannot read {path}: {error.strerror}") from None
                continue
            below += folders
            if files:
                found[folder] = files
        level = sorted(below)[:_MOST_FOREIGN_DIRECTORIES]
    return found


def _scan(folder: str) -> tuple[Files, list[str]]:
    files: Files = {}
    folders, others = [], []
    with os.scandir(folder) as entries:
        for entry in entries:
            match = _FILE.fullmatch(entry.name)
            if match and not entry.name.endswith((".tmp", "~")) and entry.is_file():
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
    return files, folders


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


def _run_id(files: Files) -> str | None:
    for pe in sorted(files):
        if run_id := read_pe_metadata(pe, files[pe]).run_id:
            return run_id
    return None


def _some(names: list[str]) -> str:
    return ", ".join(names[:4]) + (f" and {len(names) - 4} more" if len(names) > 4 else "")


def find_run(directory: Path, run_id: str) -> list[Path]:
    """Where the job's steps wrote: the directory itself, or subdirectories if an earlier run owned it."""
    try:
        found = sorted(directory.glob(f"{run_id}*/"))
        owner = directory / schema.RUN_ID_FILE
        if owner.exists() and owner.read_bytes().startswith(run_id.encode()):
            found.insert(0, directory)
        # A long init claims a directory even if the runtime then turns out to be one that pcntr cannot count.
        was_refused = (directory / _NO_DATA_FILE).exists()
        return [folder for folder in found if not was_refused or _scan(str(folder))[0]]
    except (OSError, RunError):
        return []


def is_empty(path: str | os.PathLike[str]) -> bool:
    """Whether this is a directory to which no PE wrote."""
    ours = (schema.RUN_ID_FILE, schema.LAUNCHER_FILE, schema.REPORT_FILE)
    return os.path.isdir(path) and all(name in ours or name.startswith(".") for name in os.listdir(path))


def no_data_note(directory: Path, since: float) -> str | None:
    """Why the C libraries recorded nothing, if they said so after the time `since`."""
    note = directory / _NO_DATA_FILE
    is_fresh = os.path.isfile(note) and note.stat().st_mtime >= since - 1
    return note.read_text(errors="replace").strip() if is_fresh else None
