"""Getting pcntr's variables through a launcher to the job's other hosts."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

_OPEN_MPI = {"orterun", "prterun", "prte"}
_ENVIRONMENT_LIST = "OMPI_MCA_mca_base_env_list"


def forwarding(words: Sequence[str], environment: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """The command and the environment, changed so that remote ranks get the preload and the settings.

    Slurm and Hydra pass the whole environment on. Open MPI passes only what it is told to.
    """
    if not _is_open_mpi(words[0]):
        return list(words), dict(environment)
    names = ["LD_PRELOAD", *sorted(name for name in environment if name.startswith("PCNTR_"))]
    # Open MPI refuses -x beside a list of the user's own.
    if environment.get(_ENVIRONMENT_LIST):
        separator = environment.get(f"{_ENVIRONMENT_LIST}_delimiter", ";")
        return list(words), {**environment, _ENVIRONMENT_LIST: separator.join([environment[_ENVIRONMENT_LIST], *names])}
    if any("mca_base_env_list" in word for word in words):
        return list(words), dict(environment)
    options = [word for name in names for word in ("-x", name)]
    forwarded = [words[0], *options]
    for word in words[1:]:
        forwarded += [word, *options] if word == ":" else [word]
    return forwarded, dict(environment)


def _is_open_mpi(launcher: str) -> bool:
    found = shutil.which(launcher)
    if not found:
        return False
    real = Path(found).resolve()
    # From version 5, mpirun is a program of its own that starts prterun.
    return real.name in _OPEN_MPI or (real.name == "mpirun" and (real.parent / "ompi_info").exists())
