"""Times `pcntr top --once` on a generated job that hangs, beside a plain reading of the same run's metadata.

build/venv/bin/python bench/large_hang.py [--pes N] [--layout pe|host] [--keep DIRECTORY]

Each PE exchanges messages with six neighbours, and then enters a reduction. In `tags` one PE sends a wrong tag, and
its neighbour and then all the others wait. In `ripple` there is no reduction, so all wait in the exchange.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from generate_run import LAYOUTS, PES_PER_HOST, MadeUpJob, Record
from host_layout import Output
from pcntr import schema

SCENES = ("tags", "ripple")
ROUNDS = 3
SAMPLES = 200
STEP = 1000
WORLD = 7
TAG = 10
STOOD_NS = 4_000_000_000
_CALLS = ("MPI_Alloc_mem", "MPI_Isend", "MPI_Irecv", "MPI_Waitall", "MPI_Allreduce")
_STRIDES = (1, 16, 256)
_READ_METADATA = """
import json, pathlib, sys
for file in pathlib.Path(sys.argv[1]).iterdir():
    if file.name.endswith("pes.jsonl") or (file.suffix == ".json" and file.name.count(".") == 1):
        text = file.read_text()
        [json.loads(part) for part in (text.splitlines() if file.suffix == ".jsonl" else [text]) if part.strip()]
"""


def odd_pe(pes: int) -> int:
    return pes * 2 // 3


@dataclass(frozen=True)
class HungJob(MadeUpJob):
    scene: str

    def _neighbours(self, pe: int) -> list[int]:
        return sorted({(pe + side * stride) % self.pes for stride in _STRIDES for side in (-1, 1)} - {pe})

    def _step(self, pe: int) -> int:
        """The exchange that it is in, or has last finished. A PE gets one further for each hop from the stuck one."""
        if self.scene == "tags":
            return STEP
        left = min((pe - odd_pe(self.pes) - 1) % self.pes, (odd_pe(self.pes) + 1 - pe) % self.pes)
        hops = 0
        for stride in _STRIDES[::-1]:
            whole, left = divmod(left + stride // 2, stride)
            hops, left = hops + whole, abs(left - stride // 2)
        return STEP + hops

    def _channel(self, pe: int, peer: int, waits: bool) -> list[int]:
        step = self._step(pe)
        tags = [TAG] * 7 + [TAG + (pe == odd_pe(self.pes) == peer - 1)]
        if self.scene == "ripple" and pe == odd_pe(self.pes) == peer - 1:
            tags[-2] = tags[-1]
        recent = [number for tag in tags for number in (tag, 2)]
        return [WORLD, peer, step, TAG * (step - 8) + sum(tags), step, step - waits, TAG * (step - waits), *recent]

    def _standstill(self, pe: int, since_ns: int) -> Record:
        waits, step = self.scene == "ripple" or pe == odd_pe(self.pes) + 1, self._step(pe)
        peers, meetings = self._neighbours(pe), (STEP - waits) * (self.scene == "tags")
        if waits:
            thread = {"call": "MPI_Waitall", "traits": ["mpi", "requests"], "site": 4, "offset": 0x1300}
            ends = (("send", 1), ("receive", 2))
            needs = [[what, peer, WORLD + side + 2 * pe, step, TAG] for peer in peers for what, side in ends]
        else:
            thread = {"call": "MPI_Allreduce", "traits": ["mpi", "meets"], "site": 5, "offset": 0x1340}
            needs = [["step", None, WORLD, STEP, None]]
        thread |= {"thread": 0, "inside": True, "since_ns": since_ns, "module": 0, "polls": False, "needs": needs}
        world = {"key": WORLD, "kind": "world", "group": {"size": self.pes, "first": 0, "stride": 1}}
        frames = [[0, thread["offset"]], *([0, 0x2000 + 0x100 * depth] for depth in range(6)), [1, 0x2724A]]
        channels = [self._channel(pe, peer, waits) for peer in peers]
        return {
            **{"time_ns": since_ns + STOOD_NS, "since_ns": since_ns, "moved_ns": since_ns, "phase": 2},
            **{"library_percent": 100, "totals": {}, "threads": [thread], "locks": [], "epochs": [], "whole": True},
            "meetings": [world | {"count": meetings, "recent": [["MPI_Allreduce", 5, None]] * min(meetings, 8)}],
            "messages": {"issued_send": 6 * step, "bytes_sent": 48_000 * step, "whole": True, "channels": channels},
            "stacks": [{"thread": 0, "doing": "call", "frames": frames}],
        }

    def run_pe(self, pe: int) -> tuple[Output, dict[schema.TableSchema, Record]]:
        output, tables = super().run_pe(pe)
        standstill = self._standstill(pe, output.metadata["end_ns"])
        output.metadata |= {"finished": False, "ended_by": None, "end_ns": None, "standstill": standstill}
        output.metadata["runtimes"][0]["api"] = "mpi"
        for site, call in zip(output.sites["sites"] if output.sites else (), _CALLS, strict=True):
            site["call"] = call
        return output, tables


def generate_hang(directory: Path, pes: int, scene: str, layout: str, samples: int = SAMPLES) -> Path:
    job = HungJob(directory, pes, samples, "round-robin", 8, 2000, 1, True, layout, PES_PER_HOST, scene)
    directory.mkdir(parents=True)
    with ProcessPoolExecutor() as pool:
        list(pool.map(job.run_host, range(0, pes, PES_PER_HOST)))
    return directory


def timed(*arguments: str | Path) -> tuple[float, str]:
    began = time.perf_counter()
    printed = subprocess.run([sys.executable, *arguments], check=True, capture_output=True, text=True).stdout
    return time.perf_counter() - began, printed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--pes", type=int, default=16384)
    parser.add_argument("--layout", choices=LAYOUTS, action="append")
    parser.add_argument("--keep", type=Path, help="where to keep the runs; those that are there are not made again")
    options = parser.parse_args()
    print("| hang | layout | `top --once`, s | parsing the metadata, s | ratio |\n|---|---|--:|--:|--:|")
    for scene in SCENES:
        for layout in options.layout or LAYOUTS:
            with tempfile.TemporaryDirectory() as scratch:
                run = Path(options.keep or scratch, f"{scene}.{layout}.{options.pes}")
                if not run.exists():
                    generate_hang(run, options.pes, scene, layout)
                tops = [timed("-m", "pcntr", "top", "--once", run) for _ in range(ROUNDS)]
                plain = statistics.median(timed("-c", _READ_METADATA, run)[0] for _ in range(ROUNDS))
            if f"rank {odd_pe(options.pes)} has sent tag {TAG + 1} instead" not in " ".join(tops[0][1][:4000].split()):
                raise SystemExit(f"top has missed the reason:\n{tops[0][1][:2000]}")
            top = statistics.median(seconds for seconds, _ in tops)
            print(f"| {scene} | {layout} | {top:.1f} | {plain:.1f} | {top / plain:.1f} |", flush=True)


if __name__ == "__main__":
    main()
