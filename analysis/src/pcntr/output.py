"""Writes a command's result so that a failure leaves an earlier one as it was."""

import contextlib
import os
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from pcntr.errors import PcntrError


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole. A device or a pipe is written directly."""
    if os.path.isdir(path):
        raise PcntrError(f"cannot write {path}: it is a directory; give a file's name")
    direct = os.path.exists(path) and not os.path.isfile(path)
    target = Path(path if direct else os.path.realpath(path))
    partial = target if direct else target.with_name(f".pcntr-{secrets.token_hex(4)}.tmp")
    try:
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            file = partial.open("wb")
        except OSError as error:
            raise PcntrError(f"cannot write {path}: {error.strerror}; choose another place with -o") from None
        with file:
            yield file
        if not direct:
            partial.replace(target)
    finally:
        if not direct:
            with contextlib.suppress(OSError):
                partial.unlink()
