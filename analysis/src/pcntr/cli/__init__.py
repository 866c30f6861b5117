"""The `pcntr` command. Each of `COMMANDS` is a module here that defines `command`, and is imported only when used."""

import importlib
from typing import Any

import click

from pcntr import __version__
from pcntr.errors import PcntrError
from pcntr.units import printable

COMMANDS = ("calibrate", "compare", "doctor", "export", "notebooks", "report", "run", "summary", "top")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"{__name__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (PcntrError, OSError) as error:
            click.echo(f"pcntr: {printable(str(error))}", err=True)
            ctx.exit(1)
        except MemoryError:
            click.echo("pcntr: the run is too large for the memory that this process may use (see ulimit -v)", err=True)
            ctx.exit(1)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="pcntr")
def main() -> None:
    """Performance counters for OpenSHMEM and MPI programs."""
