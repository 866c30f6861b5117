"""Finds the files of one run, in a directory or in the per-host directories that were copied into it."""

import hashlib
import os
import re
from dataclasses import dataclass, field

from pcntr import schema
from pcntr.errors import RunError
from pcntr.reader.metadata import read_metadata

_FILE = re.compile(r"pe-([0-9]{6,18})\.(.+)")
_OURS = {schema.METADATA_SUFFIX, schema.SAMPLES.suffix, schema.PEERS.suffix}
_DEEPEST = 2
_MOST_FOREIGN_DIRECTORIES = 20_000

Files = dict[int, dict[str, str]]


@dataclass
class Listing:
    files: Files = field(default_factory=dict)
    """For each PE, the directory that holds its file of each suffix."""
    other_runs: list[str] = field(default_factory=list)

    def fingerprint(self) -> str:
        """Changes when a file is added, removed or written."""
        digest = hashlib.sha256(repr(self.other_runs).encode())
        for pe, folders in sorted(self.files.items()):
            for suffix, folder in sorted(folders.items()):
                try:
                    status = os.stat(f"{folder}/{schema.file_name(pe, suffix)}")
                    digest.update(f"{pe}{suffix} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}".encode())
                except OSError:
                    digest.update(b"gone")
        return digest.hexdigest()


def list_run(path: str) -> Listing:
    if not os.path.isdir(path):
        problem = "is a file; give the run's directory" if os.path.exists(path) else "does not exist"
        raise RunError(f"{path} {problem}")
    found = _search(path)
    if not found:
        raise RunError(f"{path} is not a pcntr run: it holds no files like {schema.file_name(0, 'json')}")
    ids = {folder: _run_id(folder, files) for folder, files in found.items()} if len(found) > 1 else {}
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
    folders = []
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
    return {pe: suffixes for pe, suffixes in files.items() if suffixes.keys() & _OURS}, folders


def _run_id(folder: str, files: Files) -> str | None:
    for pe in sorted(files):
        if schema.METADATA_SUFFIX in files[pe]:
            run_id = read_metadata(f"{folder}/{schema.file_name(pe, schema.METADATA_SUFFIX)}").run_id
            if run_id:
                return run_id
    return None


def _some(names: list[str]) -> str:
    return ", ".join(names[:4]) + (f" and {len(names) - 4} more" if len(names) > 4 else "")
