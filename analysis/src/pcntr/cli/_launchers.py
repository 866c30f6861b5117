"""Getting pcntr's variables through a launcher to the job's other hosts."""

import contextlib
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

_LAUNCHER_NAME = re.compile(r"mpirun|mpiexec|oshrun|shmemrun|orterun|prte")
# Up to version 4 the launcher links against ORTE. From 5 it is PRRTE's, or a program that starts that.
_OPEN_MPI_MARK = re.compile(rb"libopen-rte|orte_submit_init|libprrte|PRTE_MCA_schizo_proxy")
_LIST = "mca_base_env_list"
_VARIABLE = f"OMPI_MCA_{_LIST}"


def forwarding(words: Sequence[str], environment: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """The command and the environment, changed so that remote ranks get the preload and the settings.

    Slurm and Hydra pass the whole environment on. Open MPI passes only what it is told to.
    """
    # The launcher may come after a command such as `time` or `env`.
    start = next((at + 1 for at, word in enumerate(words) if _is_open_mpi(word)), None)
    if start is None:
        return list(words), dict(environment)
    names = ["LD_PRELOAD", *sorted(name for name in environment if name.startswith("PCNTR_"))]
    forwarded, arguments = list(words[:start]), list(words[start:])
    # Open MPI refuses -x beside a list of the user's own.
    separator = environment.get(f"{_VARIABLE}_delimiter", ";")
    if f"{_LIST}_delimiter" in arguments[:-1]:
        separator = arguments[arguments.index(f"{_LIST}_delimiter") + 1]
    if _LIST in arguments[:-1]:
        arguments[arguments.index(_LIST) + 1] += separator + separator.join(names)
        return forwarded + arguments, dict(environment)
    if own := environment.get(_VARIABLE):
        return list(words), {**environment, _VARIABLE: separator.join([own, *names])}
    if any(word.startswith(f"{_VARIABLE}=") for word in forwarded):
        extra = separator + separator.join(names)
        return [word + extra * word.startswith(f"{_VARIABLE}=") for word in words], dict(environment)
    options = [word for name in names for word in ("-x", name)]
    forwarded += options
    for word in arguments:
        forwarded += [word, *options] if word == ":" else [word]
    return forwarded, dict(environment)


def _is_open_mpi(word: str) -> bool:
    """Packages rename the launcher and reach it through links, and MPICH's has the same names. Its contents tell."""
    if found := shutil.which(word):
        real = Path(found).resolve()
        if _LAUNCHER_NAME.search(f"{Path(found).name} {real.name}"):
            # An installation may have a script in the launcher's place.
            if real.name == "mpirun" and (real.parent / "ompi_info").exists():
                return True
            with contextlib.suppress(OSError):
                return bool(_OPEN_MPI_MARK.search(real.read_bytes()))
    return False
