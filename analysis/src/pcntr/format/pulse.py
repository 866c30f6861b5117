"""Whether a PE that has not ended is still there, by its last write."""

import os
import socket
from collections.abc import Mapping
from typing import NamedTuple

from pcntr.format.metadata import Metadata
from pcntr.format.time_line import TimeLine

WRITE_SLACK_NS = 3 * 10**9
_FIRST_HEARTBEAT_NS = 10**9


class Pulse(NamedTuple):
    host: str | None
    pid: int | None
    written_ns: int
    """When it last wrote, on its host's real-time clock as that was set at its start."""
    quiet_ns: int
    """For how long nothing had moved by then."""
    stepped_ns: int
    """By how much that clock has been set since."""

    @classmethod
    def of(cls, metadata: Metadata, last_ns: int, moved_ns: int) -> "Pulse | None":
        """From the PE's last row and last movement, in its own time. None if its clock is unknown."""
        edge, written, start = metadata.unreturned, metadata.anchor("last"), metadata.anchor()
        stepped = written.skew_ns - start.skew_ns if written and start else 0
        if edge and written:
            return cls(metadata.host, metadata.pid, written.realtime_ns - stepped, edge.ns, stepped)
        return start and cls(metadata.host, metadata.pid, start.realtime_ns + last_ns, last_ns - moved_ns, stepped)

    @property
    def overdue_ns(self) -> int:
        """While nothing moves, a PE writes at the latest when that has lasted twice as long."""
        return self.written_ns - self.quiet_ns + 2 * max(self.quiet_ns, _FIRST_HEARTBEAT_NS) + 2 * WRITE_SLACK_NS

    def has_stopped(self, now_ns: int) -> bool:
        """Whether the process is gone from this host, or its next write is overdue."""
        sees_processes = self.host == socket.gethostname() and os.path.exists("/proc/1")
        return now_ns > self.overdue_ns or bool(self.pid and sees_processes and _is_gone(self.pid))


def _is_gone(pid: int) -> bool:
    """A launcher can exit before the processes that it has killed are reaped. Those have no executable."""
    try:
        os.readlink(f"/proc/{pid}/exe")
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return False


def present_times(pulses: Mapping[int, Pulse], line: TimeLine, own_now_ns: int) -> dict[int, int]:
    """What the clock of each PE's pulse reads now.

    Nothing measures the reader's clock. It is taken to agree with the first of the job's by which the job is alive.
    """
    ahead = {pe: line.ahead_ns(pe, pulse.written_ns) for pe, pulse in pulses.items()}
    written = max((pulse.written_ns - ahead[pe] for pe, pulse in pulses.items()), default=0)
    overdue = max((pulse.overdue_ns - ahead[pe] for pe, pulse in pulses.items()), default=0)
    here = socket.gethostname()
    order = sorted(pulses, key=lambda pe: (pulses[pe].host != here, pe))
    nows = [own_now_ns - ahead[pe] - stepped for pe in order for stepped in (pulses[pe].stepped_ns, 0)]
    now = next((now for now in nows if written <= now <= overdue), max([written, *nows]))
    return {pe: now + ns for pe, ns in ahead.items()}
