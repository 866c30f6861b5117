#!/usr/bin/env python3
"""Time and memory of `pcntr summary` and `pcntr report` on a generated run, and on one a tenth of its size.

The peer is a loop that only opens each samples file with pandas.read_csv. Memory is the peak of the proportional set
sizes of a command and its workers together. Files are read from disk each time.
Exits with 1 if time or memory grows faster than the data.
"""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from generate_run import PATTERNS, generate

PEER = "import glob, sys, pandas\nfor name in glob.glob(sys.argv[1] + '/*.samples.csv'): pandas.read_csv(name)"
NOISE = 1.15


def megabytes(pid: int | str) -> float:
    total = 0.0
    with contextlib.suppress(OSError):
        lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
        total += sum(int(line.split()[1]) for line in lines if line.startswith("Pss:")) * 1024 / 1e6
        total += sum(map(megabytes, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))
    return total


def drop_from_page_cache(run: Path) -> None:
    """Else the small run would be read from memory and the large one from disk."""
    os.sync()
    for file in run.iterdir():
        with file.open("rb") as opened:
            os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def measure(words: Sequence[object], cache: Path) -> tuple[float, float]:
    start, peak = time.monotonic(), 0.0
    environment = os.environ | {"XDG_CACHE_HOME": str(cache)}
    with subprocess.Popen([sys.executable, *map(str, words)], stdout=subprocess.DEVNULL, env=environment) as process:
        while process.returncode is None:
            peak = max(peak, megabytes(process.pid))
            with contextlib.suppress(subprocess.TimeoutExpired):
                # Reading the sizes takes milliseconds from the command's own cores, so long commands are asked less.
                process.wait(min(max((time.monotonic() - start) / 20, 0.1), 0.5))
    if process.returncode:
        sys.exit(f"{words} failed")
    return time.monotonic() - start, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pes", type=int, default=16384)
    parser.add_argument("--samples", type=int, default=1000, help="per PE")
    parser.add_argument("--pattern", choices=PATTERNS, default="round-robin")
    parser.add_argument("--team", type=int, default=128, help="PEs that exchange with each other")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the runs here, and use those already there")
    parser.add_argument("--no-report", action="store_true", help="measure only the summary")
    options = parser.parse_args()
    results: dict[str, list[tuple[float, float, float]]] = {}
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        print(f"{'PEs':>7} {'data':>9}  {'command':<16}{'seconds':>8}{'MB':>7}{'time / peer':>13}")
        for pes in (options.pes // 10, options.pes):
            run = (options.keep or scratch) / f"{options.pattern}-{options.team}-{pes}x{options.samples}"
            if not run.exists():
                generate(run, pes, options.samples, options.pattern, options.team)
            size = sum(file.stat().st_size for file in run.iterdir()) / 1e6
            summary = ["-m", "pcntr", "summary", run]
            commands = {"pandas.read_csv": ["-c", PEER, run], "summary": summary, "summary again": summary}
            if not options.no_report:
                commands["report"] = ["-m", "pcntr", "report", run, "--no-cache", "-o", scratch / "report.html"]
            for label, words in commands.items():
                drop_from_page_cache(run)
                seconds, peak = measure(words, scratch / "cache")
                results.setdefault(label, []).append((size, seconds, peak))
                ratio = seconds / results["pandas.read_csv"][-1][1]
                print(f"{pes:>7} {size:>6.0f} MB  {label:<16}{seconds:>8.1f}{peak:>7.0f}{ratio:>13.2f}", flush=True)
    del results["pandas.read_csv"]
    too_fast = False
    for label, (small, large) in results.items():
        data, seconds, memory = (after / before for before, after in zip(small, large, strict=True))
        print(f"{label}: for {data:.1f} times the data, {seconds:.1f} times the time and {memory:.1f} times the memory")
        too_fast |= max(seconds, memory) > data * NOISE
    sys.exit(too_fast)


if __name__ == "__main__":
    main()
