"""Plants functions with known shares of a run, and sets what pcntr finds beside them. It also measures the cost.

    build/venv/bin/python bench/planted_functions.py [--seconds S] [--loop T]... [--scene NAME]... [METHOD...|cost]

A cell has the true share of the run, in percent, and pcntr's error, for three functions. The second computes, writes
a file or takes page faults. Time in the kernel that pcntr gives to no function follows in brackets. It needs
`scripts/build openmpi` and two idle cores.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

import pcntr
from pcntr.units import parse_time
from planted_waits import ON_OWN_CORES, PREFIX, ROOT

LOOPS = ("100us", "1ms", "10ms", "100ms")
SCENES = ("computes", "writes", "faults")
TOLERANCE = 0.05
COST_ROUNDS = 7

_WITHOUT_PRIVILEGE = ["setpriv", "--bounding-set", "-perfmon,-sys_admin"] if os.geteuid() == 0 else []
# PCNTR_CODE, and what comes before the program. Only root may sample the kernel at the usual perf_event_paranoid of 2.
METHODS = {"auto": ("auto", _WITHOUT_PRIVILEGE), "auto-as-root": ("auto", []), "signal": ("signal", _WITHOUT_PRIVILEGE)}


def play(method: str, arguments: list[str], scratch: Path) -> tuple[dict[str, float], Path]:
    """What the program prints, and its run."""
    setting, before = METHODS.get(method, ("0", []))
    run = Path(tempfile.mkdtemp(prefix="-".join([method, *arguments[:2], ""]), dir=scratch))
    job = [ROOT / "scripts" / "launch", "openmpi-sm", "2", *before, PREFIX / "bin" / "pcntr-exec", scratch / "planted"]
    variables = {**os.environ, **ON_OWN_CORES, "PCNTR_OUTPUT": str(run), "PCNTR_CODE": setting}
    printed = subprocess.run([*job, *arguments], env=variables, cwd=scratch, check=True, capture_output=True, text=True)
    return {name: float(value) for name, value in map(str.split, printed.stdout.splitlines())}, run


def cell(method: str, scene: str, loop: str, seconds: float, scratch: Path) -> tuple[str, list[bool]]:
    """Its text, and whether each function is right. Page faults may be unplaced, but in no other function."""
    truth, path = play(method, [scene, str(parse_time(loop) / 1e9), str(seconds)], scratch)
    run = pcntr.load(path)
    found, unplaced = run.functions().set_index("function")["share"], run.account().unplaced_share or 0
    errors = {name: found.get(name, 0.0) - share for name, share in truth.items()}
    right = [abs(error + unplaced * (name == "faults")) <= TOLERANCE for name, error in errors.items()]
    text = " ".join(f"{100 * truth[name]:.0f}{100 * error:+.0f}" for name, error in errors.items())
    return text + f" ({100 * unplaced:.0f})" * (unplaced >= 0.01), right


def cost(methods: list[str], seconds: float, scratch: Path) -> None:
    """Runs with and without the samples take turns."""
    rounds = [
        {method: play(method, ["gaps", "0", str(seconds)], scratch)[0]["lost"] for method in ("off", *methods)}
        for _ in range(COST_ROUNDS)
    ]
    print("| method | of a busy core, beyond PCNTR_CODE=0 | least and most |\n|---|---|---|")
    for method in methods:
        lost = [one[method] - one["off"] for one in rounds]
        print(f"| {method} | {statistics.median(lost):.2%} | {min(lost):.2%}, {max(lost):.2%} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("methods", nargs="*", metavar="METHOD", help=f"of {', '.join(METHODS)}; with cost, only that")
    parser.add_argument("--loop", action="append", help=f"by default {', '.join(LOOPS)}")
    parser.add_argument("--scene", action="append", choices=SCENES)
    parser.add_argument("--seconds", type=float, default=10, help="the length of each job")
    parser.add_argument("--keep", type=Path, help="a directory in which to keep the runs")
    options = parser.parse_args()
    if unknown := set(options.methods) - {*METHODS, "cost"}:
        parser.error(f"there is no method {unknown.pop()}")
    methods, loops = [of for of in options.methods if of != "cost"] or list(METHODS), options.loop or LOOPS
    with tempfile.TemporaryDirectory() as temporary:
        scratch = (options.keep or Path(temporary)).resolve()
        scratch.mkdir(exist_ok=True)
        source = ROOT / "bench" / "planted_functions.c"
        subprocess.run(["mpicc.openmpi", "-g", "-O2", "-fno-ipa-icf", source, "-o", scratch / "planted"], check=True)
        if "cost" in options.methods:
            cost(methods, options.seconds, scratch)
            return
        print(f"| method | the large function | {' | '.join(loops)} |\n|{'---|' * (len(loops) + 2)}")
        right: list[bool] = []
        for method, scene in ((method, scene) for method in methods for scene in options.scene or SCENES):
            cells = [cell(method, scene, loop, options.seconds, scratch) for loop in loops]
            print(f"| {method} | {scene} | {' | '.join(text for text, _ in cells)} |", flush=True)
            right += [one for _, of in cells for one in of]
    print(f"\n{sum(right)} of {len(right)} are within {100 * TOLERANCE:.0f} points.")


if __name__ == "__main__":
    main()
