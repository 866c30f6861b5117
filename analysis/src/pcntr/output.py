"""Writes files so that a failure leaves an earlier one as it was, and nothing of the user's is lost or exposed."""

import contextlib
import os
import stat
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from pcntr.errors import PcntrError

_ACL = "system.posix_acl_access"
_SPARE_MARKS = (".pcntr", *(f".pcntr{number}" for number in range(2, 10)))


def own_file(usual: Path, is_ours: Callable[[Path], bool]) -> Path:
    """Where pcntr keeps a file that the user did not name: `NAME.pcntr.SUFFIX` if something else has the usual name."""
    names = [usual, *(usual.with_stem(usual.stem + mark) for mark in _SPARE_MARKS)]
    for name in names:
        with contextlib.suppress(OSError):
            if name.is_file() and is_ours(name):
                return name
    for name in names:
        if not os.path.lexists(name):
            return name
    raise FileExistsError(f"{usual} and its spare names, up to {names[-1].name}, are not pcntr's to replace")


def usual_name(name: str) -> str:
    """The name that a spare one from `own_file` stands for. Any other name stays."""
    file = Path(name)
    stem, mark = os.path.splitext(file.stem)
    return stem + file.suffix if mark in _SPARE_MARKS else name


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str], quoting: Iterable[Path] = ()) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole. A device or a pipe is written directly.

    It permits nothing that the old one did not, and only those can read it who can read all files in `quoting`.
    """
    if os.path.isdir(path):
        raise PcntrError(f"cannot write {path}: it is a directory; give a file's name")
    direct = os.path.exists(path) and not os.path.isfile(path)
    target = partial = Path(path if direct else os.path.realpath(path))
    with contextlib.ExitStack() as stack:
        try:
            if not direct:
                target.parent.mkdir(parents=True, exist_ok=True)
                # Nobody else can enter it, so nobody can open the file before its mode is settled.
                private = tempfile.TemporaryDirectory(".tmp", ".pcntr-", target.parent, ignore_cleanup_errors=True)
                partial = Path(stack.enter_context(private), target.name)
            file = stack.enter_context(partial.open("wb"))
            if not direct:
                _succeed(partial, target)
                limit_readers(partial, quoting)
        except OSError as error:
            raise PcntrError(f"cannot write {path}: {error.strerror}; choose another place with -o") from None
        yield file
        file.close()
        if not direct:
            partial.replace(target)


def limit_readers(file: Path, sources: Iterable[Path]) -> None:
    """Closes `file` to whoever cannot read one of `sources`, or pass a directory above it. They are real paths."""
    for source in sources:
        for model, needed in ((source, stat.S_IROTH), *((folder, stat.S_IXOTH) for folder in source.parents)):
            mode = model.stat().st_mode
            _limit(file, model, 0o700 | (0o070 if mode >> 3 & needed else 0) | (0o007 if mode & needed else 0))


def _succeed(file: Path, old: Path) -> None:
    with contextlib.suppress(FileNotFoundError):
        status = old.stat()
        if status.st_gid != file.stat().st_gid:
            with contextlib.suppress(OSError):
                os.chown(file, -1, status.st_gid)
        _limit(file, old, status.st_mode & 0o777)


def _limit(file: Path, model: Path, allowed: int) -> None:
    """Takes from the mode of `file` what is not in `allowed`, whose group and others are those of `model`."""
    status, acl = file.stat(), _acl(model)
    if (status.st_gid, _acl(file)) != (model.stat().st_gid, acl):
        # Any user may fall in another class there, and an ACL can shut out anyone.
        everyone = 0 if acl else allowed >> 3 & allowed & 0o007
        allowed = allowed & 0o700 | everyone << 3 | everyone
    if status.st_mode & 0o777 & ~allowed:
        file.chmod(status.st_mode & allowed)


def _acl(path: Path) -> bytes | None:
    try:
        return os.getxattr(path, _ACL)
    except (OSError, AttributeError):  # Only Linux has the call.
        return None
