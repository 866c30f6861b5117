"""Runs generated programs that have one planted delay each, and counts what the time breakdown gets wrong.

    build/venv/bin/python bench/random_waits.py [--programs N] [--seed S] [--keep DIRECTORY] [RUNTIME...]

A program is right if the PE that must wait has over half of the delay in the planted call, with the late PE and the
right reason, and under a tenth of it with any other. A RUNTIME is one of scripts/launch, and needs its build.
"""

import argparse
import sys
import tempfile
from itertools import chain, count, islice, zip_longest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "test"))

import pcntr
from generated_waits import DELAY, generate, judge, kinds_on, play
from harness import Runtime

RUNTIMES = ("openmpi-sm", "openmpi-pt2pt", "openmpi5", "mpich", "openmpi-shmem")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("runtimes", nargs="*", metavar="RUNTIME", default=RUNTIMES, help=" ".join(RUNTIMES))
    parser.add_argument("--programs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="where to keep the runs; those that are there are not made again")
    options = parser.parse_args()
    each = [[(runtime, kind) for kind in kinds_on(runtime)] for runtime in map(Runtime, options.runtimes)]
    one_round = list(filter(None, chain.from_iterable(zip_longest(*each))))
    plans = islice(((seed, *plan) for seed in count(options.seed) for plan in one_round), options.programs)
    verdicts = []
    with tempfile.TemporaryDirectory() as temporary:
        for seed, runtime, kind in plans:
            # MPICH never yields its core.
            program = generate(runtime.api, f"{runtime.name} {seed}", kind, 3 if runtime.name == "mpich" else 6)
            directory = (options.keep or Path(temporary)).resolve() / f"{runtime.name}.{kind}.{seed}"
            run = pcntr.load(directory / "run") if directory.exists() else play(runtime, program, directory)
            verdicts.append(of := judge(program, run))
            if of.right < DELAY / 2 or max(of.wrong_pe, of.wrong_reason) > DELAY / 10 or of.unknown_share >= 0.05:
                print(directory.name, program, of, flush=True)
    unknown = [of.unknown_share for of in verdicts]
    print(
        f"Of {len(verdicts)} programs, {sum(of.right < DELAY / 2 for of in verdicts)} miss the wait, "
        f"{sum(of.wrong_pe > DELAY / 10 for of in verdicts)} name a wrong PE and "
        f"{sum(of.wrong_reason > DELAY / 10 for of in verdicts)} a wrong reason. "
        f"Unknown: {sum(unknown) / len(unknown):.2%} of a run on average, {max(unknown):.1%} at most."
    )


if __name__ == "__main__":
    main()
