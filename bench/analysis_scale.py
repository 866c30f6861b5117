#!/usr/bin/env python3
"""Time and memory of `pcntr summary` and `pcntr report` on a generated run, and on one a tenth of its size.

The peer is a loop that only opens each CSV file of the default layout with pandas.read_csv. Its time for the samples
files alone is shown too. Memory is the peak of the proportional set sizes of a command and its workers together.
Files are read from disk each time.
Exits with 1 if time or memory grows faster than the data.

With --large-job it times one summary of 131,072 PEs that ran with PCNTR_LAYOUT=host and PCNTR_PES=0-15, without cached
digests, and exits with 1 if that takes over 2 minutes or 2 GB.
"""

import argparse
import contextlib
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from generate_run import LAYOUTS, PATTERNS, generate
from pcntr import schema

PEER = """
import glob, sys, pandas
for suffix in sys.argv[2:]:
    for name in glob.glob(f"{sys.argv[1]}/pe-*.{suffix}"):
        pandas.read_csv(name)
"""
OTHER_TABLES = [kind.suffix for kind in schema.TABLES if kind is not schema.SAMPLES]
NOISE = 1.15
LARGE_PES = 131_072
MOST_SECONDS, MOST_MEGABYTES = 120, 2000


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


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pes", type=int, help=f"default: 16,384, or {LARGE_PES:,} with --large-job")
    parser.add_argument("--samples", type=int, default=1000, help="per PE; each has a snapshot too")
    parser.add_argument("--pattern", choices=PATTERNS, default="round-robin")
    parser.add_argument("--team", type=int, default=128, help="PEs that exchange with each other")
    parser.add_argument("--layout", choices=LAYOUTS, action="append", help="measure only this one")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the runs here, and use those already there")
    parser.add_argument("--no-report", action="store_true", help="measure only the summary")
    parser.add_argument("--no-peer", action="store_true", help="leave out the loop of pandas.read_csv")
    parser.add_argument("--large-job", type=Path, metavar="RUN", help="generate it there, unless it exists")
    parser.add_argument("--series", type=int, default=16, help="with --large-job: the PEs that keep a time series")
    options = parser.parse_args()
    options.pes = options.pes or (LARGE_PES if options.large_job else 16384)
    return options


def run_of(options: argparse.Namespace, scratch: Path, layout: str, pes: int) -> Path:
    run: Path = (options.keep or scratch) / f"{layout}-{options.pattern}-{options.team}-{pes}x{options.samples}"
    if not run.exists():
        shape = (pes, options.samples, options.pattern, options.team)
        generate(run, *shape, snapshots=True, layout=layout, processes=len(os.sched_getaffinity(0)))
    return run


def megabytes_in(run: Path) -> float:
    return sum(file.stat().st_size for file in run.iterdir()) / 1e6


def show(pes: int, size: float, label: str, seconds: float, peak: float, peers: Sequence[float] = ()) -> None:
    ratios = "".join(f"{seconds / peer:>11.2f}" for peer in peers)
    print(f"{pes:>7} {size:>6.0f} MB  {label:<24}{seconds:>8.1f}{peak:>7.0f}{ratios}", flush=True)


def measure_peer(run: Path, pes: int, cache: Path) -> list[float]:
    """The seconds for all CSV files, and for the samples alone."""
    drop_from_page_cache(run)
    samples, others = (measure(["-c", PEER, run, *of], cache) for of in ([schema.SAMPLES.suffix], OTHER_TABLES))
    size = megabytes_in(run)
    show(pes, size, "read_csv, all tables", samples[0] + others[0], max(samples[1], others[1]))
    show(pes, size, "read_csv, samples", *samples)
    return [samples[0] + others[0], samples[0]]


def cpu_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def measure_large_job(options: argparse.Namespace) -> bool:
    """Returns whether it kept within the limits."""
    run, cores = options.large_job, len(os.sched_getaffinity(0))
    if not run.exists():
        shape = (options.pes, options.samples, "stencil")
        generate(run, *shape, layout="host", processes=cores, pes_per_host=128, series=options.series)
    drop_from_page_cache(run)
    before = cpu_seconds()
    with tempfile.TemporaryDirectory() as cache:
        seconds, peak = measure(["-m", "pcntr", "summary", run], Path(cache))
    print(
        f"summary of {run}, {megabytes_in(run):,.0f} MB, on {cores} cores: "
        f"{seconds:.1f} s ({cpu_seconds() - before:.1f} s of CPU time), {peak:,.0f} MB"
    )
    return seconds < MOST_SECONDS and peak < MOST_MEGABYTES


def main() -> None:
    options = parse_options()
    if options.large_job:
        sys.exit(not measure_large_job(options))
    results: dict[str, list[tuple[float, float, float]]] = {}
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        print(f"{'PEs':>7} {'data':>9}  {'command':<24}{'seconds':>8}{'MB':>7}{'/ tables':>11}{'/ samples':>11}")
        for pes in (options.pes // 10, options.pes):
            peers = [] if options.no_peer else measure_peer(run_of(options, scratch, "pe", pes), pes, scratch)
            for layout in options.layout or LAYOUTS:
                run = run_of(options, scratch, layout, pes)
                size, summary = megabytes_in(run), ["-m", "pcntr", "summary", run]
                commands = {"summary": summary, "summary again": summary}
                if not options.no_report:
                    commands["report"] = ["-m", "pcntr", "report", run, "--no-cache", "-o", scratch / "report.html"]
                for command, words in commands.items():
                    drop_from_page_cache(run)
                    seconds, peak = measure(words, scratch / "cache")
                    results.setdefault(f"{command}, {layout}", []).append((size, seconds, peak))
                    show(pes, size, f"{command}, {layout}", seconds, peak, peers)
    too_fast = False
    for label, (small, large) in results.items():
        data, seconds, memory = (after / before for before, after in zip(small, large, strict=True))
        print(f"{label}: for {data:.1f} times the data, {seconds:.1f} times the time and {memory:.1f} times the memory")
        too_fast |= max(seconds, memory) > data * NOISE
    sys.exit(too_fast)


if __name__ == "__main__":
    main()
