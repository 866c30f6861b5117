"""`pcntr calibrate`."""

import os
from pathlib import Path

import click

from pcntr.cli.run import find_shim
from pcntr.errors import PcntrError
from pcntr.units import printable

APIS = ("mpi", "shmem")
LAUNCHER_APIS = {"mpirun": "mpi", "mpiexec": "mpi", "oshrun": "shmem", "shmemrun": "shmem"}


@click.command("calibrate", context_settings={"allow_interspersed_args": False})
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The calibration to make or update.  [default: pcntr-calibration.json]",
)
@click.option(
    "--api",
    "apis",
    type=click.Choice(APIS),
    multiple=True,
    help="What to measure; may be given twice.  [default: what the launcher's name suggests, else all installed]",
)
@click.option(
    "--window",
    type=click.Choice(["allocate", "create"]),
    default="allocate",
    show_default=True,
    help="Measure MPI on windows from MPI_Win_allocate or from MPI_Win_create.",
)
@click.option(
    "--seconds",
    type=click.FloatRange(0.1, 3600),
    default=20,
    show_default=True,
    help="About how long to measure each API on several hosts; one host takes half of it.",
)
@click.option(
    "--timeout",
    type=click.FloatRange(0, 10**6, min_open=True),
    help="Give up on a job after this many seconds.  [default: never, since it may wait in a queue]",
)
@click.option("--json", "as_json", is_flag=True, help="Print the calibration as JSON.")
@click.argument("launcher", nargs=-1, required=True, type=click.UNPROCESSED)
def command(
    output: Path | None,
    apis: tuple[str, ...],
    window: str,
    seconds: float,
    timeout: float | None,
    as_json: bool,
    launcher: tuple[str, ...],
) -> None:
    """Measure what transfers and synchronization cost here.

    The benchmark program is added to the end of LAUNCHER. For example: pcntr calibrate -- mpirun -n 4
    """
    from rich.console import Console

    from pcntr.calibration import FILE_NAME, Calibration, load, save
    from pcntr.calibration.measure import measure
    from pcntr.calibration.storage import to_json
    from pcntr.present.text.calibration import describe

    output = output or Path(FILE_NAME)
    calibration = load(output) if output.exists() else Calibration()
    if not os.access(output.parent, os.W_OK):
        raise PcntrError(f"cannot write {output}: {output.parent} is missing or read-only")
    for program in _programs(apis, launcher):
        with Console(stderr=True).status("launching") as status:
            measured = measure(
                launcher, program, window=window, seconds=seconds, timeout=timeout, on_point=status.update
            )
        calibration = calibration.updated(measured)
        save(calibration, output)
    click.echo(to_json(calibration) if as_json else describe(calibration))
    click.echo(f"pcntr: the calibration is in {printable(str(output))}", err=True)


def _programs(apis: tuple[str, ...], launcher: tuple[str, ...]) -> list[Path]:
    folder = Path(find_shim()).resolve().parent
    programs = {api: folder / f"pcntr-calibrate-{api}" for api in APIS}
    installed = [api for api in APIS if programs[api].exists()]
    if missing := [api for api in apis if api not in installed]:
        raise PcntrError(f"this pcntr was built without {missing[0]}: there is no {programs[missing[0]]}")
    if not installed:
        raise PcntrError(f"there is no pcntr-calibrate-mpi or pcntr-calibrate-shmem in {folder}")
    suggested = LAUNCHER_APIS.get(Path(launcher[0]).name.split(".")[0])
    chosen = apis or [api for api in installed if api == suggested] or installed
    return [programs[api] for api in dict.fromkeys(chosen)]
