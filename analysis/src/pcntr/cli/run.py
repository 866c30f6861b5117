"""`pcntr run`. It imports nothing heavy, so that the job starts at once."""

import contextlib
import os
import secrets
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import click

from pcntr.cli._launchers import forwarding
from pcntr.cli._no_data import why_no_data
from pcntr.errors import PcntrError
from pcntr.format.listing import find_lone_pes, find_run
from pcntr.format.status import JobEnd, write_ending

SHIM = "pcntr-exec"
_RESOLVE_SECONDS = 20
_FORWARDED = ("SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2")


@click.command("run", context_settings={"allow_interspersed_args": False})
@click.option("-o", "--output", metavar="RUN", help="The run directory.  [default: pcntr-run-DATE-TIME]")
@click.option("--interval", metavar="T", help="Time between samples, as 100us or 1ms.  [default: auto]")
@click.option("--waits", is_flag=True, help="Also record synchronization calls, for the wait-state analysis.")
@click.option(
    "--layout",
    type=click.Choice(["pe", "host"]),
    help="Files for each PE, or for each host, which suits large jobs.  [default: pe]",
)
@click.argument("launcher", nargs=-1, required=True, type=click.UNPROCESSED)
def command(
    output: str | None, interval: str | None, waits: bool, layout: str | None, launcher: tuple[str, ...]
) -> None:
    """Run a job under pcntr, and return its exit status.

    For example: pcntr run -- oshrun -n 4 ./app
    """
    run_id = f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"
    directory = Path(output or os.environ.get("PCNTR_OUTPUT") or _fresh_directory(run_id)).absolute()
    settings = {"PCNTR_OUTPUT": str(directory), "PCNTR_RUN_ID": run_id}
    if interval is not None:
        settings["PCNTR_INTERVAL"] = interval
    if waits:
        settings["PCNTR_WAITS"] = "1"
    if layout is not None:
        settings["PCNTR_LAYOUT"] = layout
    shim, started = find_shim(), time.time()
    words, environment = forwarding(launcher, job_environment() | settings)
    ending = run_job([shim, *words], environment)
    _refresh(directory)
    written = find_run(directory, run_id)
    alone = find_lone_pes(directory, run_id) if written[1:] else {}
    for run in written:
        write_ending(run, ending)
        if run not in alone:
            _resolve_sites(run)
            click.echo(f"pcntr: the run is in {run}", err=True)
    for reason in dict.fromkeys(alone.values()):
        click.echo(f"pcntr: {reason}. Each process has a run of its own in {directory}", err=True)
    if not written:
        reason = why_no_data(directory, shim, launcher, environment, started)
        click.echo(f"pcntr: the job wrote no data to {directory}: {reason}", err=True)
    sys.exit(ending.exit_status)


def _resolve_sites(run: Path) -> None:
    """Finds source lines now, before a rebuild changes the binaries. Opening the run resolves any that are left."""
    from pcntr.callsites.store import Symbols

    with contextlib.suppress(KeyboardInterrupt):
        Symbols(run).resolve_recorded(_RESOLVE_SECONDS)


def _fresh_directory(run_id: str) -> str:
    name = f"pcntr-run-{run_id.rpartition('-')[0]}"
    # Asking for the name itself would make NFS remember that it is absent.
    with contextlib.suppress(OSError):
        if name not in os.listdir():
            return name
    return f"pcntr-run-{run_id}"


def _refresh(directory: Path) -> None:
    """Shows what other hosts have made on the way to `directory`, and in it.

    NFS remembers for up to a minute that a name was absent, as after `rm -r`. Opening its directory ends that.
    """
    for folder in (*reversed(directory.parents), directory):
        with contextlib.suppress(OSError):
            os.scandir(folder).close()


def job_environment() -> dict[str, str]:
    """This process's environment, without the LC_CTYPE that Python sets for itself in the C locale."""
    environment = dict(os.environ)
    with contextlib.suppress(OSError):
        given = os.fsdecode(Path("/proc/self/environ").read_bytes()).split("\0")
        environment.pop("LC_CTYPE", None)
        environment.update(entry.partition("=")[::2] for entry in given if entry.startswith("LC_CTYPE="))
    return environment


def find_shim() -> str:
    invoked = Path(sys.argv[0]).absolute()
    for folder in (invoked.parent, invoked.resolve().parent, None):
        if found := shutil.which(SHIM, path=folder):
            return found
    raise PcntrError(f"{SHIM} is neither beside {invoked} nor on PATH; it comes with pcntr's C libraries")


def run_job(words: Sequence[str], environment: Mapping[str, str]) -> JobEnd:
    """Signals sent to us meanwhile go to the job."""
    jobs: list[subprocess.Popen[bytes]] = []
    early: list[int] = []
    received: set[int] = set()

    def forward(number: int, _frame: object) -> None:
        received.add(number)
        if not jobs:
            early.append(number)
        # The terminal has already sent these to the job, and a second one makes a launcher skip its clean-up.
        elif number not in (signal.SIGINT, signal.SIGQUIT) or not _in_foreground():
            jobs[0].send_signal(number)

    numbers = [getattr(signal, name) for name in _FORWARDED]
    before = {
        number: signal.signal(number, forward) for number in numbers if signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        jobs.append(subprocess.Popen(words, env=environment, close_fds=False))
        for number in early:
            jobs[0].send_signal(number)
        status = jobs[0].wait()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    return JobEnd(128 - status if status < 0 else status, bool(received - {signal.SIGUSR1, signal.SIGUSR2}))


def _in_foreground() -> bool:
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
