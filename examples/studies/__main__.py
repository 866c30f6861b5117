"""The command line of `examples/study`, which builds the programs and says in the environment where they are."""

import os
from pathlib import Path

import click

from pcntr.errors import PcntrError
from studies import halo, sort
from studies.lab import Lab

COUNT = click.IntRange(min=1)
INTERVALS = ("100us", "1ms", "10ms", "100ms")

output_option = click.option("-o", "--output", type=click.Path(file_okay=False, path_type=Path), help="For results.")
quick_option = click.option("--quick", is_flag=True, help="Tiny jobs, to see that it runs. The times mean nothing.")
pes_option = click.option("--pes", type=click.IntRange(min=2), multiple=True, help="Once for each size of the series.")
repeats_option = click.option("--repeats", type=COUNT, help="Runs of each timed job.")


def open_lab(output: Path) -> Lab:
    output.mkdir(parents=True, exist_ok=True)
    click.echo(f"Tables, pictures and runs go to {output}", err=True)
    launchers = {api: os.environ[f"STUDY_{api.upper()}_LAUNCHER"] for api in ("mpi", "shmem")}
    return Lab(Path(os.environ["STUDY_PROGRAMS"]), launchers, output)


@click.group()
def main() -> None:
    """Run a tuning study. docs/reference/study.md explains each."""


@main.command("sort")
@output_option
@quick_option
@pes_option
@repeats_option
@click.option("--part", "parts", type=click.Choice(list(sort.PARTS)), multiple=True, help="[default: all]")
@click.option("--api", type=click.Choice(["mpi", "shmem"]), help="[default: mpi, if pcntr has it]")
@click.option("--layer", type=click.Choice(["call", "fabric"]), default="call", help="Of the signatures.")
@click.option("--keys", type=COUNT, help="Per PE.")
@click.option("--trials", type=COUNT, help="Timed rounds of each job.")
def sort_command(
    output: Path | None,
    quick: bool,
    pes: tuple[int, ...],
    repeats: int | None,
    parts: tuple[str, ...],
    api: str | None,
    layer: str,
    keys: int | None,
    trials: int | None,
) -> None:
    """The bucket sort's variants and schedules, the stencil's imbalance, and the collector's cost."""
    lab = open_lab(output or Path("build/study-sort"))
    api = api or ("mpi" if lab.has("sort-mpi") else "shmem")
    if not lab.has(f"sort-{api}"):
        raise click.ClickException(f"this pcntr was built without {api}")
    plan = sort.Plan(
        api,
        layer,
        pes=pes or ((4,) if quick else (2, 4, 8)),
        keys=keys or (1 << 12 if quick else 1 << 20),
        trials=trials or (2 if quick else 20),
        repeats=repeats or (1 if quick else 3),
        intervals=INTERVALS[:1] if quick else INTERVALS,
    )
    for part in parts or sort.PARTS:
        sort.PARTS[part](lab, plan)


@main.command("halo")
@output_option
@quick_option
@pes_option
@repeats_option
@click.option("--form", "forms", type=click.Choice(list(halo.FORMS)), multiple=True, help="[default: all]")
@click.option("--size", type=COUNT, help="Cells along each side of the whole field.")
@click.option("--steps", type=COUNT, help="Timed steps of each job.")
def halo_command(
    output: Path | None,
    quick: bool,
    pes: tuple[int, ...],
    repeats: int | None,
    forms: tuple[str, ...],
    size: int | None,
    steps: int | None,
) -> None:
    """The halo exchange in each of its forms."""
    plan = halo.Plan(
        forms or tuple(halo.FORMS),
        pes=pes or ((4,) if quick else (2, 4, 9, 16)),
        size=size or (32 if quick else 256),
        steps=steps or (10 if quick else 200),
        repeats=repeats or (1 if quick else 3),
    )
    halo.study(open_lab(output or Path("build/study-halo")), plan)


if __name__ == "__main__":
    try:
        main(prog_name="examples/study")
    except (PcntrError, OSError) as error:
        raise SystemExit(f"examples/study: {error}") from error
