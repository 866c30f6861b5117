"""The state of a job that may still be running, which `pcntr top` shows."""

from pcntr.live.follower import ALIVE, SECOND, Call, Follower, Status
from pcntr.live.job import Job

__all__ = ["ALIVE", "SECOND", "Call", "Follower", "Job", "Status"]
