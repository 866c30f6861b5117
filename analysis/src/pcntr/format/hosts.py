"""The files that the PEs of one host share in format 2."""

import contextlib
import os
import re
from functools import cached_property

from pcntr.format import records, schema

FILE = re.compile(r"(host-[^.]+)\.(.+)")
SUFFIXES = {*schema.SHARED_FILES.values()}


class Host(dict[str, str]):
    """The directory that holds its file of each suffix. In a listing, it stands where format 1 has a PE's files."""

    def __init__(self, folder: str, name: str) -> None:
        super().__init__()
        self.folder, self.name = folder, name

    def file(self, suffix: str) -> str:
        """The path of the file that takes the place of a PE's own file of this `suffix`, whether or not it exists."""
        return f"{self.folder}/{self.name}.{schema.SHARED_FILES.get(suffix, suffix)}"

    def record_file(self, suffix: str = schema.METADATA_SUFFIX) -> records.RecordFile:
        return records.record_file(self.file(suffix))

    @cached_property
    def bytes_per_pe(self) -> int:
        size = 0
        for suffix in self:
            with contextlib.suppress(OSError):
                size += os.path.getsize(self.file(suffix))
        return size // max(len(self.record_file().pes), 1)


def hosts_in(folder: str, names: list[str]) -> list[Host]:
    """The hosts that have files among the `names` in a directory."""
    hosts: dict[str, Host] = {}
    for match in filter(None, map(FILE.fullmatch, sorted(names))):
        if match[2] in SUFFIXES:
            hosts.setdefault(match[1], Host(folder, match[1]))[match[2]] = folder
    return list(hosts.values())
