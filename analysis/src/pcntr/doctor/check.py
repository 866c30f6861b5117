"""The result of one check."""

import subprocess
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Check:
    id: str
    status: Literal["ok", "absent", "warning", "broken", "unknown"]
    """`absent` is a part that was not installed, and `broken` one that was and cannot work."""
    message: str
    remedy: str | None = None


def output_of(*words: str) -> str | None:
    """None if the command cannot be run, or fails."""
    try:
        done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, timeout=30, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.decode(errors="replace").strip()
