"""What pcntr costs, beside Open MPI's monitoring, EZTrace and mpiP, on Debian's Open MPI.

    python3 bench/overhead [--mpip LIBRARY] [--rounds N] [PART...]

The tools' jobs take turns within each round, and a figure sums up the rounds. Run it on an idle machine.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from jobs import BARE, BUILD, PCNTR, SCRATCH, Tool, Words, build, bytes_written, call, figures, launch, peers
from turns import cpu_seconds, launch_in_turns

CASES = {
    "mpi": "put,get,atomic,put+flush,atomic+flush,flush,probe,test,exchange,windows",
    "shmem": "put,get,atomic,put+flush,flush",
}
# API, cases and threads of each job.
JOBS = [("mpi", CASES["mpi"], 1), ("mpi", "put", 4), ("shmem", CASES["shmem"], 1), ("shmem", "put", 4)]
TITLES = {
    "atomic+flush": "atomic+local flush",
    "flush": "empty flush",
    "probe": "probe that finds nothing",
    "test": "test that finds nothing",
    "windows": "put, 1,000 windows in turn",
}
TIMED_CALLS = 12_000_000
DEAR_CASES = ("probe", "test", "exchange")
COUNTED_CALLS = 200_000
CORES = len(os.sched_getaffinity(0))
BOUND = {"OMPI_MCA_hwloc_base_binding_policy": "core"}

Table = dict[str, dict[str, str]]


def show(title: str, table: Table) -> None:
    columns = list(dict.fromkeys(column for row in table.values() for column in row))
    print(f"| {title} | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for label, row in table.items():
        print(f"| {label} | {' | '.join(row.get(column, '') for column in columns)} |")
    print(flush=True)


def label(api: str, case: str, threads: int) -> str:
    what = TITLES.get(case, case)
    return f"{'MPI' if api == 'mpi' else 'OpenSHMEM'} {what}{f', {threads} threads' if threads > 1 else ''}"


def added(measured: dict[str, dict[str, list[float]]], digits: int) -> Table:
    """Each round's figure is set against the bare one of the same round."""

    def cell(name: str, row: dict[str, list[float]]) -> str:
        if name == BARE.name:
            return f"{statistics.median(row[name]):.{digits}f}"
        return f"{statistics.median(a - b for a, b in zip(row[name], row[BARE.name], strict=True)):+.{digits}f}"

    return {case: {name: cell(name, row) for name in row} for case, row in measured.items()}


def timed_calls(tool: Tool, case: str) -> int:
    """Fewer of a dearer call or under a dearer tool, so that all jobs run for about the same stretch of time."""
    return TIMED_CALLS // (1 if tool in (BARE, PCNTR) else 4) // (4 if case in DEAR_CASES else 1)


def time_per_call(tools: Sequence[Tool], rounds: int) -> None:
    measured: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for _ in range(rounds):
        for api, cases, threads in JOBS:
            for case in cases.split(","):
                jobs: list[tuple[Tool, Words]] = [
                    (tool, [BUILD / f"calls-{api}", case, timed_calls(tool, case) // threads, threads])
                    for tool in tools
                    if api in tool.apis
                ]
                for name, output in launch_in_turns(jobs, api, 2).items():
                    measured[label(api, case, threads)][name].append(figures(output)[case])
    show("ns per call", added(measured, 1))


def instructions_per_call(tools: Sequence[Tool], _rounds: int) -> None:
    if not shutil.which("valgrind"):
        raise SystemExit("counting instructions needs valgrind")
    callgrind = ["valgrind", "-q", "--tool=callgrind", "--toggle-collect=measured", "--dump-after=measured"]
    callgrind.append("--callgrind-out-file=counts.%q{OMPI_COMM_WORLD_RANK}")
    measured: dict[str, dict[str, list[float]]] = defaultdict(dict)
    for api, cases in CASES.items():
        for tool in (tool for tool in tools if api in tool.apis):
            launch(tool, api, 2, [*callgrind, BUILD / f"calls-{api}", cases, COUNTED_CALLS, 1])
            for dump, case in enumerate(cases.split(","), 1):
                total = re.findall(r"^totals: (\d+)", (SCRATCH / f"counts.0.{dump}").read_text(), re.M)[0]
                measured[label(api, case, 1)][tool.name] = [int(total) / COUNTED_CALLS]
    show("instructions per call", added(measured, 1))


def whole_programs(tools: Sequence[Tool], rounds: int) -> None:
    """A PE on every core, so the collector has none."""
    sort: Words = ["--variant", "nb-put", "--keys", 16384, "--trials", 10_000]
    programs: dict[str, tuple[str, Words]] = {
        "bucket sort, MPI": ("mpi", [BUILD / "sort-mpi", *sort]),
        "bucket sort, OpenSHMEM": ("shmem", [BUILD / "sort-shmem", *sort]),
        "stencil, OpenSHMEM": ("shmem", [BUILD / "stencil", "--tile", 256, "--steps", 16_000]),
        "two-sided halo, MPI": (
            "mpi",
            [BUILD / "halo-mpi", "--form", "send-receive", "--size", 256, "--steps", 30_000],
        ),
        "polling while it works, MPI": ("mpi", [BUILD / "polling", 12_000]),
    }
    table: Table = {}
    for title, (api, program) in programs.items():
        for tool in (tool for tool in tools if tool is not BARE and api in tool.apis):
            # In pairs, since a job that waits for its turn meets more of the collector's deadlines than it would alone.
            jobs = [(BARE, program), (tool, program)]
            outputs = [launch_in_turns(jobs, api, CORES, BOUND) for _ in range(2 * rounds)]
            times = [{name: cpu_seconds(output) for name, output in of.items()} for of in outputs]
            table.setdefault(title, {"bare, s": f"{statistics.median(of[BARE.name] for of in times) / CORES:.1f}"})
            slowdowns = [100 * (of[tool.name] / of[BARE.name] - 1) for of in times]
            error = statistics.stdev(slowdowns) / len(slowdowns) ** 0.5
            table[title][tool.name] = f"{statistics.mean(slowdowns):+.1f}% ± {error:.1f}"
    show("slowdown, with its standard error", table)


def empty_flushes(_tools: Sequence[Tool], rounds: int) -> None:
    """With --waits, beside pcntr without it."""
    output = SCRATCH / "waits"
    waits = replace(
        PCNTR, name="waits", environment={**PCNTR.environment, "PCNTR_WAITS": "1", "PCNTR_OUTPUT": str(output)}
    )
    table: Table = {}
    for case, title, calls in (
        ("flush", "a tight loop on one window", 60_000_000),
        ("sweep", "8 windows in turn, with a little work after each turn", 20_000_000),
    ):
        jobs: list[tuple[Tool, Words]] = [
            (tool, [BUILD / "calls-mpi", case, calls, 1]) for tool in (BARE, PCNTR, waits)
        ]
        outputs = [launch_in_turns(jobs, "mpi", 2, BOUND) for _ in range(rounds)]
        times = {tool.name: [figures(of[tool.name])[case] for of in outputs] for tool, _ in jobs}
        slowdown = statistics.median(a / b - 1 for a, b in zip(times[waits.name], times[PCNTR.name], strict=True))
        records = len((output / "pe-000000.waits.csv").read_text().splitlines()) - 1
        table[title] = {name: f"{statistics.median(ns):.1f}" for name, ns in times.items()} | {
            "slower by": f"{slowdown:.1%}",
            "records": f"{records:,} for {calls * 11 // 10:,}",
        }
    show("ns per empty flush", table)


def footprint(tools: Sequence[Tool], _rounds: int) -> None:
    table: Table = defaultdict(dict)
    for title, case, calls, most in (
        ("1 million puts", "put", 10**6, tools),
        ("10 million puts", "put", 10**7, tools),
        ("1,000 million puts", "put", 10**9, [BARE, PCNTR]),
        ("10 million puts, 1,000 windows", "windows", 10**7, [BARE, PCNTR]),
    ):
        for tool in most:
            # The loop makes a tenth as many again to warm up.
            memory = figures(launch(tool, "mpi", 2, [BUILD / "calls-mpi", case, calls * 10 // 11, 1]))["memory"]
            if tool is BARE:
                bare = memory
            else:
                table[title][tool.name] = f"{(memory - bare) * 1.024 / 1000:+.1f} MB, {bytes_written() / 1000:,.0f} kB"
    show("peak memory of the origin, and output of the job", table)


def collector(_tools: Sequence[Tool], rounds: int) -> None:
    reached, edges, loading, alone, in_step, intervals = [], [], [], [], [], []
    for _ in range(2 * rounds):
        launch(PCNTR, "mpi", 2, [BUILD / "calls-mpi", "put", 10**7, 1], {"PCNTR_INTERVAL": "100us", "PCNTR_PES": "0"})
        reached.append(median_interval_us())
        outputs = launch_in_turns([(tool, [BUILD / "stolen"]) for tool in (BARE, PCNTR)], "mpi", CORES, BOUND)
        bare, watched = map(figures, outputs.values())
        alone.append(watched["alone"] - bare["alone"])
        in_step.append(watched["in_step"] - bare["in_step"])
        intervals.append(median_interval_us())
        inner = Tool("pcntr", ("mpi",), ["env", f"LD_PRELOAD={BUILD}/libinner.so", *PCNTR.prefix], PCNTR.environment)
        result = figures(launch(inner, "mpi", 1, [BUILD / "edges"]))
        edges.append(result["outside"] - result["inside"])
        loading.append(start_ms([*PCNTR.prefix, "/bin/true"]) - start_ms(["/bin/true"]))
    rows = {
        "the auto interval with every core busy": f"{statistics.median(intervals) / 1000:.1f} ms",
        "share of a busy core that it then takes": f"{statistics.median(alone):.2f}%",
        "the same where the PEs wait for each other at every step": f"{statistics.median(in_step):.2f}%",
        "interval reached when 100 µs is asked and a core is free": f"{statistics.median(reached):.0f} µs",
        "start and stop, inside init and finalize": f"{statistics.median(edges):.2f} ms",
        "the shim, and loading the libraries": f"{statistics.median(loading):.2f} ms",
    }
    show("collector", {title: {"pcntr": value} for title, value in rows.items()})


def history(_tools: Sequence[Tool], rounds: int) -> None:
    titles = {
        "threads": "put and `MPI_Win_flush`, after 2,000 threads",
        "windows": "a phase with a put and a flush, after 2,000 threads and beside 4,000 idle windows",
        "flush": "put and `MPI_Win_flush`, after 10,000 peers",
        "flush_all": "put and `MPI_Win_flush_all`, after 10,000 peers",
        "flush_local_all": "put and `MPI_Win_flush_local_all` or `MPI_Win_complete`, after 10,000 peers",
        "threaded": "the same at `MPI_THREAD_MULTIPLE`",
    }
    outputs = [
        figures(launch(PCNTR, "mpi", 1, [BUILD / "history-mpi"]) + call([BUILD / "history-peers"]))
        for _ in range(rounds)
    ]
    table: Table = {}
    for case, title in titles.items():
        short, long = (statistics.median(of[f"{case}-{past}"] for of in outputs) for past in ("short", "long"))
        table[title] = {"after one": f"{short:.0f}", "after many": f"{long:.0f}", "ratio": f"{long / short:.2f}"}
    show("ns per round", table)


def median_interval_us() -> float:
    return float(json.loads((SCRATCH / "pe-000000.json").read_text())["collector"]["median_interval_ns"]) / 1000


def start_ms(words: Words) -> float:
    start = time.perf_counter()
    call(words)
    return 1000 * (time.perf_counter() - start)


PARTS: dict[str, Callable[[Sequence[Tool], int], None]] = {
    "time": time_per_call,
    "instructions": instructions_per_call,
    "programs": whole_programs,
    "waits": empty_flushes,
    "footprint": footprint,
    "collector": collector,
    "history": history,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--mpip", type=Path, metavar="LIBRARY", help="libmpiP.so, built for Open MPI")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--no-peers", action="store_true", help="only bare and pcntr")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    if options.mpip and not options.mpip.is_file():
        parser.error(f"{options.mpip} is not a file")
    build()
    tools = [BARE, PCNTR, *([] if options.no_peers else peers(options.mpip))]
    for part in options.parts or PARTS:
        PARTS[part](tools, options.rounds)
    shutil.rmtree(SCRATCH)


if __name__ == "__main__":
    main()
