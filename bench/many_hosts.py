"""Times `pcntr summary` on a generated run of many hosts, and on the same PEs on one.

build/venv/bin/python bench/many_hosts.py [--hosts N] [--pes-per-host N] [--layout pe|host]
"""

import argparse
import statistics
import tempfile
from pathlib import Path

from analysis_scale import measure
from generate_run import LAYOUTS, generate

ROUNDS = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--hosts", type=int, default=1000)
    parser.add_argument("--pes-per-host", type=int, default=4)
    parser.add_argument("--layout", choices=LAYOUTS, default="pe")
    options = parser.parse_args()
    pes = options.hosts * options.pes_per_host
    with tempfile.TemporaryDirectory() as name:
        runs = [
            generate(Path(name, str(each)), pes, team=128, snapshots=True, layout=options.layout, pes_per_host=each)
            for each in (pes, options.pes_per_host)
        ]
        rounds = [
            [measure(["-m", "pcntr", "summary", "--no-cache", run], Path(name, "cache"))[0] for run in runs]
            for _ in range(ROUNDS)
        ]
    one, many = map(statistics.median, zip(*rounds, strict=True))
    print(f"{pes:,} PEs take {one:.1f} s on one host and {many:.1f} s on {options.hosts:,}: {many / one:.2f} times")


if __name__ == "__main__":
    main()
