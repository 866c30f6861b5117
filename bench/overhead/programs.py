"""How much slower whole programs run, with a PE on every core so that the collector has none."""

import shutil
import statistics
from collections.abc import Sequence

from jobs import BARE, BOUND, BUILD, CORES, PCNTR, Tool, Words, call
from tables import Table, show
from turns import cpu_seconds, launch_in_turns

PAIRS_PER_REPEAT = 4
TURN_SECONDS = 0.5
"""Each turn wakes all of a job's threads twice. With turns of 30 ms, four idle ones cost about as much as pcntr."""
INPUTS = BUILD / "inputs"

LIQUID = """\
units lj
lattice fcc 0.85
region cube block 0 10 0 10 0 10
create_box 1 cube
create_atoms 1 box
mass 1 1
velocity all create 1.5 1
pair_style lj/cut 2.5
pair_coeff 1 1 1 1
fix 1 all nve
thermo 100
run 8000
"""
WATER = """\
#include "oplsaa.ff/forcefield.itp"
#include "oplsaa.ff/spce.itp"
[ system ]
water
[ molecules ]
"""
DYNAMICS = "nsteps = 3000\ndt = 0.002\ncoulombtype = pme\ngen-vel = yes\ngen-seed = 1\nnstlog = 0\nnstenergy = 0\n"


def lammps() -> Words:
    (INPUTS / "liquid").write_text(LIQUID)
    return ["lmp", "-in", INPUTS / "liquid", "-log", "none", "-screen", "none"]


def gromacs() -> Words:
    (INPUTS / "topol.top").write_text(WATER)
    (INPUTS / "grompp.mdp").write_text(DYNAMICS)
    # Twice the side of its box of water, since a box that is cut has overlaps that blow the simulation up.
    call(["gmx", "solvate", "-cs", "spc216", "-box", 3.72412, "-p", "topol.top", "-o", "conf.gro"], directory=INPUTS)
    call(["gmx", "grompp"], directory=INPUTS)
    # Tuning would make the work depend on the time.
    return ["gmx_mpi", "mdrun", "-s", INPUTS / "topol.tpr", "-ntomp", 1, "-dlb", "no", "-notunepme", "-noconfout"]


def programs() -> dict[str, tuple[str, Words]]:
    """Each takes about 10 s."""
    sort: Words = [BUILD / "sort-shmem", "--variant", "nb-put", "--keys", 16384, "--trials", 48_000]
    found: dict[str, tuple[str, Words]] = {
        "bucket sort, OpenSHMEM": ("openmpi-shmem", sort),
        "stencil, OpenSHMEM": ("openmpi-shmem", [BUILD / "stencil", "--tile", 256, "--steps", 100_000]),
    }
    shutil.rmtree(INPUTS, ignore_errors=True)
    INPUTS.mkdir()
    for title, command, package, prepare in (
        ("LAMMPS, 4,000 atoms", "lmp", "lammps", lammps),
        ("GROMACS, 1,700 water molecules", "gmx_mpi", "gromacs", gromacs),
    ):
        if shutil.which(command):
            found[title] = ("openmpi-sm", prepare())
        else:
            print(f"{command} is not installed (Debian's package is {package}), so it is left out.\n")
    return found


def whole_programs(_tools: Sequence[Tool], repeats: int) -> None:
    table: Table = {}
    for title, (runtime, program) in programs().items():
        times = []
        for pair in range(PAIRS_PER_REPEAT * repeats):
            tools = (BARE, PCNTR) if pair % 2 else (PCNTR, BARE)
            outputs = launch_in_turns([(tool, program) for tool in tools], runtime, CORES, BOUND, TURN_SECONDS)
            times.append({name: cpu_seconds(output) for name, output in outputs.items()})
        slowdowns = [100 * (of[PCNTR.name] / of[BARE.name] - 1) for of in times]
        error = statistics.stdev(slowdowns) / len(slowdowns) ** 0.5
        table[title] = {
            "bare, s": f"{statistics.median(of[BARE.name] for of in times) / CORES:.1f}",
            "slower by": f"{statistics.mean(slowdowns):+.2f}%",
            "standard error": f"{error:.2f}%",
            "pairs": str(len(times)),
        }
    show("whole programs", table)
