"""Measures `--waits`. Run it with build/venv/bin/python after scripts/build, on a machine that does nothing else.

cost RUNTIME          what the mode adds to a synchronization call, beside the same job without it
accuracy RUNTIME...   how closely each planted delay comes back
analysis              how long a million records take to read and match, beside pandas only reading them
"""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

import pcntr
import waits_run

ROOT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(ROOT / "test"), str(ROOT / "test" / "integration")]

from test_waits import scenes_of  # noqa: E402

from harness import Runtime  # noqa: E402

CALLS = 900_000
REPEATS = 5
# The collector shares the rank's core, as it does in a job that fills its hosts.
BOUND = {"OMPI_MCA_hwloc_base_binding_policy": "core"}
DELAY_MS = 100


def cost(directory: Path, names: list[str]) -> None:
    runtime = Runtime(names[0])
    program = runtime.compile(ROOT / "bench" / "waits_cost.c", "-O2")
    print("ns per call      bare  counted  --waits    added  ratio   CPU added, with the collector's")
    for kind in ("fence", "pscw", "lock", "message"):
        bare = float(runtime.launch(directory, 1, program, kind, CALLS).stdout.split()[0])
        times: dict[bool, list[list[float]]] = {False: [], True: []}
        for repeat in range(REPEATS):
            for waits, measured in times.items():
                out = directory / f"{kind}-{waits}-{repeat}"
                job = runtime.watch(out, 1, program, kind, CALLS, options=["--waits"] if waits else [], env=BOUND)
                assert not job.warnings, job.warnings
                measured.append([float(word) for word in job.stdout.split()])
        (off, off_cpu), (on, on_cpu) = (map(statistics.median, zip(*of, strict=True)) for of in times.values())
        print(f"{kind:<12}{bare:9.0f}{off:9.0f}{on:9.0f}{on - off:9.0f}{on / off:7.2f}{on_cpu - off_cpu:12.0f}")


def accuracy(directory: Path, names: list[str]) -> None:
    for name in names:
        runtime = Runtime(name)
        program = runtime.compile(f"{runtime.api}_waits.c", linked=True)
        run = runtime.watch(directory / name, 2, program, DELAY_MS, 0, options=["--waits"]).run
        for scene, (pattern, _) in scenes_of(name).items():
            rows = run.waits(phase=scene, pe=0).by_pe
            found = 1000 * rows["seconds"][rows["pattern"] == pattern].sum()
            print(f"{name:<15}{scene:<20}{found:7.2f} ms of {DELAY_MS}{found / DELAY_MS - 1:+8.2%}")


def analysis(directory: Path, _: list[str]) -> None:
    print("records of       records  run.waits()  read_csv  ratio")
    # How many records a PE writes in a step, of 64 PEs.
    for kinds, per_step in ((("fence",), 2), (("pscw",), 5), (("lock",), 4 / 64), (waits_run.KINDS, 10)):
        out = directory / "-".join(kinds)
        clocks = tuple(waits_run.Clock(host * 10**6, host * 1e-5) for host in range(8 if len(kinds) > 1 else 1))
        waits_run.write(out, 64, round(1e6 / 64 / per_step) + 1, kinds, clocks)
        start = time.perf_counter()
        waits = pcntr.load(out, cache=False).waits()
        assert len(waits.by_pe)
        middle = time.perf_counter()
        pd.concat(map(pd.read_csv, out.glob("*.waits.csv")))
        ours, theirs = middle - start, time.perf_counter() - middle
        label = kinds[0] if len(kinds) == 1 else "all, 8 hosts"
        print(f"{label:<14}{waits.records:10,}{ours:11.1f} s{theirs:8.1f} s{ours / theirs:7.1f}")


def main() -> None:
    benchmarks = {function.__name__: function for function in (cost, accuracy, analysis)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("runtimes", nargs="*", default=["openmpi"], help="as scripts/launch names them")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        benchmarks[arguments.benchmark](Path(directory), arguments.runtimes)


if __name__ == "__main__":
    main()
