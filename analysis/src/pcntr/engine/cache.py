"""Digests kept on disk, so that a second command on a large run need not read it again.

They live in the user's own cache directory: the run may be read-only, and a pickle that came with somebody else's run
must never be loaded. Any fault here only costs the time to read the run again.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

MOST_BYTES = 1 << 30


def default_directory() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "pcntr"


@functools.cache
def _code_version() -> str:
    digest = hashlib.sha256(f"{sys.version} {np.__version__} {pd.__version__}".encode())
    for source in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()


class Cache:
    def __init__(self, run_path: str, fingerprint: str) -> None:
        self._directory = default_directory()
        self._run_path = run_path
        self._stamp = f"{fingerprint} {_code_version()}\n".encode()

    def _file(self, key: str) -> Path:
        # The stamp is not in the name, so that the entries of a growing run replace each other.
        return self._directory / f"{hashlib.sha256(ascii((self._run_path, key)).encode()).hexdigest()}.digest"

    def get(self, key: str) -> Any:
        try:
            with self._file(key).open("rb") as file:
                ours = not hasattr(os, "getuid") or os.fstat(file.fileno()).st_uid == os.getuid()
                if ours and file.read(len(self._stamp)) == self._stamp:
                    checksum, data = file.read(32), file.read()
                    return pickle.loads(data) if hashlib.sha256(data).digest() == checksum else None
        except OSError:
            pass
        return None

    def put(self, key: str, value: object) -> None:
        data = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
        with contextlib.suppress(OSError):
            self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            descriptor, name = tempfile.mkstemp(suffix=".digest", dir=self._directory)
            with open(descriptor, "wb") as file:
                file.writelines((self._stamp, hashlib.sha256(data).digest(), data))
            os.replace(name, self._file(key))
            self._drop_oldest()

    def _drop_oldest(self) -> None:
        entries = sorted(
            ((file.stat(), file) for file in self._directory.glob("*.digest")), key=lambda e: -e[0].st_mtime
        )
        kept = 0
        for status, file in entries:
            kept += status.st_size
            if kept > MOST_BYTES:
                file.unlink()
