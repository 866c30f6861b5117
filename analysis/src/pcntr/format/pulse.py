"""Whether a PE that has not ended is still there, by its last write."""

import os
import socket
from typing import NamedTuple

from pcntr.format.metadata import Metadata

WRITE_SLACK_NS = 3 * 10**9
_FIRST_HEARTBEAT_NS = 10**9


class Pulse(NamedTuple):
    host: str | None
    pid: int | None
    written_ns: int
    """When it last wrote, on the real-time clock."""
    quiet_ns: int
    """For how long nothing had moved by then."""

    @classmethod
    def of(cls, metadata: Metadata, last_ns: int, moved_ns: int) -> "Pulse | None":
        """From the PE's last row and last movement, in its own time. None if its clock is unknown."""
        edge, written, start = metadata.unreturned, metadata.anchor("last"), metadata.anchor()
        if edge and written:
            return cls(metadata.host, metadata.pid, written.realtime_ns, edge.ns)
        return start and cls(metadata.host, metadata.pid, start.realtime_ns + last_ns, last_ns - moved_ns)

    def has_stopped(self, now_ns: int) -> bool:
        """Whether the process is gone from this host, or its next write is overdue."""
        sees_processes = self.host == socket.gethostname() and os.path.exists("/proc/1")
        if self.pid and sees_processes and not os.path.exists(f"/proc/{self.pid}"):
            return True
        # While nothing moves, a PE writes after 1, 2, 4, … seconds.
        due_ns = self.written_ns - self.quiet_ns + 2 * max(self.quiet_ns, _FIRST_HEARTBEAT_NS)
        return now_ns > due_ns + 2 * WRITE_SLACK_NS
