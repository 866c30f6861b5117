"""Builds examples/ with its own Makefile, as a user would, and runs the programs."""

import fcntl
from functools import cache

from harness import ROOT, succeed


@cache
def examples_of(runtime):
    """The folder with the programs of the runtime's API."""
    folder = runtime.build / "example-programs"
    folder.mkdir(exist_ok=True)
    command = ["make", "-C", ROOT / "examples", runtime.api, f"BUILD={folder}", "WARNINGS=-Werror"]
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        succeed(command, {"PKG_CONFIG_PATH": str(runtime.prefix / "lib" / "pkgconfig")})
    return folder


def watch_example(runtime, directory, pes, name, *, options=(), check=True, **arguments):
    """Runs an example under `pcntr run`. Unless `check` is off, it must have verified its result."""
    words = [word for key, value in arguments.items() for word in (f"--{key}", value)]
    job = runtime.watch(
        directory,
        pes,
        examples_of(runtime) / name,
        *words,
        options=options,
        env={"OMP_WAIT_POLICY": "passive"},
        check=check,
    )
    if check:
        assert f"pes={pes} result=verified" in job.stdout
        assert job.warnings == []
        assert job.run.complete
    return job


def counts(job, *names, **where):
    """The named call-layer counters of each PE."""
    return [tuple(row[name] for name in names) for row in job.totals(**where)]


def has_feature(runtime, condition):
    """Whether a preprocessor condition holds with the runtime's shmem.h or mpi.h."""
    source = f"#include <{runtime.api}.h>\n#if {condition}\nit_holds\n#endif\n"
    return "it_holds" in succeed([runtime.compiler, "-E", "-x", "c", "-"], input=source)
