"""What pcntr costs, beside Open MPI's monitoring, EZTrace and mpiP, on Debian's Open MPI.

    python3 bench/overhead [--mpip LIBRARY] [--repeats N] [PART...]

pcntr has its default settings. The tools' jobs take turns, and a figure sums up the repeats. Run it on an idle machine.
"""

import argparse
import json
import shutil
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from calls import instructions_per_round, time_per_round
from jobs import (
    BARE,
    BOUND,
    BUILD,
    CORES,
    PCNTR,
    SCRATCH,
    Tool,
    Words,
    build,
    bytes_written,
    call,
    figures,
    launch,
    on_libfabric,
    peers,
)
from tables import Table, show
from turns import launch_in_turns

from programs import whole_programs

CHURN_ROUNDS = 1_000_000


def empty_flushes(_tools: Sequence[Tool], repeats: int) -> None:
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
        outputs = [launch_in_turns(jobs, "openmpi-sm", 2, BOUND) for _ in range(repeats)]
        times = {tool.name: [figures(of[tool.name])[case] for of in outputs] for tool, _ in jobs}
        slowdown = statistics.median(a / b - 1 for a, b in zip(times[waits.name], times[PCNTR.name], strict=True))
        records = len((output / "pe-000000.waits.csv").read_text().splitlines()) - 1
        table[title] = {name: f"{statistics.median(ns):.1f}" for name, ns in times.items()} | {
            "slower by": f"{slowdown:.1%}",
            "records": f"{records:,} for {calls * 11 // 10:,}",
        }
    show("ns per empty flush", table)


def footprint(tools: Sequence[Tool], _repeats: int) -> None:
    table: Table = defaultdict(dict)
    for title, case, calls, most in (
        ("1 million puts", "put", 10**6, tools),
        ("10 million puts", "put", 10**7, tools),
        ("1,000 million puts", "put", 10**9, [BARE, PCNTR]),
        ("10 million puts, 1,000 windows", "windows", 10**7, [BARE, PCNTR]),
    ):
        for tool in most:
            # The loop makes a tenth as many again to warm up.
            memory = figures(launch(tool, "openmpi-sm", 2, [BUILD / "calls-mpi", case, calls * 10 // 11, 1]))["memory"]
            if tool is BARE:
                bare = memory
            else:
                table[title][tool.name] = f"{(memory - bare) * 1.024 / 1000:+.1f} MB, {bytes_written() / 1000:,.0f} kB"
    show("peak memory of the origin, and output of the job", table)
    table = {}
    for phases in (8, 100):
        bare_kb, kb = (
            figures(launch(tool, "openmpi-sm", 1, [BUILD / "churn", CHURN_ROUNDS, phases])) for tool in (BARE, PCNTR)
        )
        columns = {
            "after a tenth": "rss-early",
            "at the end": "rss-late",
            "of that, private": "private",
            "peak": "memory",
        }
        table[f"{phases} phases"] = {
            title: f"{(kb[key] - bare_kb[key]) * 1.024 / 1000:+.1f} MB" for title, key in columns.items()
        }
    show(f"{CHURN_ROUNDS:,} rounds of communicators and windows", table)


def collector(_tools: Sequence[Tool], repeats: int) -> None:
    reached, edges, loading, alone, in_step, intervals = [], [], [], [], [], []
    for _ in range(2 * repeats):
        launch(
            PCNTR,
            "openmpi-sm",
            2,
            [BUILD / "calls-mpi", "put", 10**7, 1],
            {"PCNTR_INTERVAL": "100us", "PCNTR_PES": "0"},
        )
        reached.append(median_interval_us())
        outputs = launch_in_turns([(tool, [BUILD / "stolen"]) for tool in (BARE, PCNTR)], "openmpi-sm", CORES, BOUND)
        bare, watched = map(figures, outputs.values())
        alone.append(watched["alone"] - bare["alone"])
        in_step.append(watched["in_step"] - bare["in_step"])
        intervals.append(median_interval_us())
        inner = replace(PCNTR, prefix=["env", f"LD_PRELOAD={BUILD}/libinner.so", *PCNTR.prefix])
        result = figures(launch(inner, "openmpi-sm", 1, [BUILD / "edges"]))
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


def history(_tools: Sequence[Tool], repeats: int) -> None:
    titles = {
        "threads": "put and `MPI_Win_flush`, after 2,000 threads",
        "windows": "a phase with a put and a flush, after 2,000 threads and beside 4,000 idle windows",
        "flush": "put and `MPI_Win_flush`, after 10,000 peers",
        "flush_all": "put and `MPI_Win_flush_all`, after 10,000 peers",
        "flush_local_all": "put and `MPI_Win_flush_local_all` or `MPI_Win_complete`, after 10,000 peers",
        "threaded": "the same at `MPI_THREAD_MULTIPLE`",
    }
    outputs = [
        figures(launch(PCNTR, "openmpi-sm", 1, [BUILD / "history-mpi"]) + call([BUILD / "history-peers"]))
        for _ in range(repeats)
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
    "time": time_per_round,
    "instructions": instructions_per_round,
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
    parser.add_argument("--mpip-mpich", type=Path, metavar="LIBRARY", help="the same for conda-forge's MPICH")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--no-peers", action="store_true", help="only bare and pcntr")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    for library in (options.mpip, options.mpip_mpich):
        if library and not library.is_file():
            parser.error(f"{library} is not a file")
    build()
    tools = [BARE, PCNTR, *([] if options.no_peers else peers(options.mpip))]
    for part in options.parts or PARTS:
        PARTS[part]([*tools, *(on_libfabric(options.mpip_mpich) if part == "time" else [])], options.repeats)
    shutil.rmtree(SCRATCH)


if __name__ == "__main__":
    main()
