"""The runtimes and providers on which pcntr does more than forward a call and count it."""

import re
from typing import NamedTuple

from pcntr.doctor.check import output_of


class SafeEntry(NamedTuple):
    """One thing that pcntr does, on one library or provider, from its `oldest` version to its `newest`."""

    action: str
    does: str
    subject: str
    oldest: str
    newest: str
    evidence: str

    def covers(self, runtime: str) -> bool:
        """Whether a name such as `Open MPI 4.1.4 (MPI 3.1)` is this subject, in one of these versions."""
        version = runtime.removeprefix(f"{self.subject} ")
        return version != runtime and _major_minor(self.oldest) <= _major_minor(version) <= _major_minor(self.newest)


def _major_minor(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"[0-9]+", version)[:2]))


def safe_list(shim: str | None) -> list[SafeEntry]:
    """The list of the installation whose pcntr-exec is at `shim`; empty if there is none."""
    rows = [line.split("\t") for line in ((shim and output_of(shim, "--safe-list")) or "").splitlines()]
    return [SafeEntry(*row) for row in rows if len(row) == len(SafeEntry._fields)]
