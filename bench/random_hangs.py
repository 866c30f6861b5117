"""Runs random programs with one planted mismatch each, and counts how often pcntr gives its reason and the odd PE.

build/venv/bin/python bench/random_hangs.py [--programs N] [--first SEED] [RUNTIME...]

A mismatch of collectives can also crash a job or pass unnoticed. Such programs are counted apart.
"""

import argparse
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "test"))

from generated_hangs import CIRCLE, explained, generate
from harness import Runtime

_STEPS_FOR_FAST_PATHS = 400


def outcome(runtime: Runtime, folder: Path, seed: int) -> str:
    # MPICH never yields its CPU, so on a small machine each of its steps takes a time slice.
    program = generate(runtime.api, seed, most_steps=_STEPS_FOR_FAST_PATHS if "openmpi" in runtime.name else 12)
    found = explained(runtime, folder, program, ["--layout", ("pe", "host")[seed % 2]])
    if not found:
        print(f"{runtime.name} {seed}: {program}: did not hang")
        return "did not hang"
    live, after = found
    whys = {live["evidence"].get("why"), after.evidence.get("why")}
    pes = {*live["pes"], *after.pes}
    if whys - {program.why, None}:
        result = "wrong"
    elif None in whys:
        result = "no reason"
    elif program.odd not in pes:
        result = "another PE"
    else:
        result = "right" if len(pes) == 1 or program.why == CIRCLE else "right, among several PEs"
    print(f"{runtime.name} {seed}: {program}: {result}" + f"\n    {after.message}" * (result != "right"), flush=True)
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("runtimes", nargs="*", default=["openmpi", "openmpi-shmem", "mpich"], metavar="RUNTIME")
    parser.add_argument("--programs", type=int, default=40, help="on each runtime")
    parser.add_argument("--first", type=int, default=1, metavar="SEED")
    parser.add_argument("--keep", metavar="DIRECTORY", help="where to keep the programs and their runs")
    options = parser.parse_args()
    counts = Counter[str]()
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.runtimes:
            for seed in range(options.first, options.first + options.programs):
                folder = Path(options.keep or scratch, f"{name}-{seed}").absolute()
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir(parents=True)
                counts[outcome(Runtime(name), folder, seed)] += 1
    print("; ".join(f"{result}: {count}" for result, count in counts.most_common()))


if __name__ == "__main__":
    main()
