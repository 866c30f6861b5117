#!/usr/bin/env python3
"""Write a made-up run directory of any size, for measuring and testing the analysis.

The program it imitates has a `setup` phase and then a `solve` phase that transfers in bursts. PEs start at different
times, on hosts whose monotonic clocks differ. With snapshots their real-time clocks do too.
"""

import argparse
import io
import json
import math
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.random import Generator
from numpy.typing import NDArray

from host_layout import Output, in_pieces, write_host
from pcntr import schema

PATTERNS = ("stencil", "round-robin", "incast", "permuted", "random")
LAYOUTS = ("pe", "host")
INTERVAL_NS = 1_000_000
SETUP_NS = 50_000_000
PES_PER_HOST = 64
ORDER_LENGTH = 256
PUT_BYTES = 4096
ATOMIC_BYTES = 8
SAMPLES_PER_BARRIER = 100
BARRIER_KEY = 7
SAMPLES_PER_TRIP = 10
LATENCY_NS = 2000
ATOMIC, PUT, QUIET, BARRIER = 2, 3, 4, 5
"""The ids of the sites."""

Peers = NDArray[np.int64]
Record = dict[str, Any]


def one_round(pattern: str, pe: int, pes: int, team: int, random: Generator) -> Peers:
    """The peers that a PE visits in each round, in order."""
    if pattern == "stencil":
        columns = next(size for size in range(math.isqrt(pes), 0, -1) if pes % size == 0)
        steps = [-columns, columns, *(step for step in (-1, 1) if 0 <= pe % columns + step < columns)]
        return np.array([pe + step for step in steps if 0 <= pe + step < pes] or [pe])
    first = pe // team * team
    size = min(team, pes - first)
    orders: dict[str, Peers] = {
        "round-robin": (pe - first + np.arange(size)) % size,
        "incast": np.arange(size),
        "permuted": random.permutation(size),
        "random": random.integers(size, size=4 * size),
    }
    return first + orders[pattern]


def csv_bodies(kind: schema.TableSchema, tables: list[Record]) -> list[bytes]:
    """The lines of each of several PEs. A column is an array, or one value for all rows, and -1 in it is unknown."""
    rows = [len(table[kind.columns[0] if kind is not schema.PEERS else "peer"]) for table in tables]
    columns = {name: pa.nulls(sum(rows)) for name in kind.columns}
    for name, first in tables[0].items():
        parts = [table[name] for table in tables]
        values = np.repeat(parts, rows) if np.isscalar(first) else np.concatenate(parts)
        columns[name] = pa.array(values, mask=None if name in kind.text else values == -1)
    written = io.BytesIO()
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
    pyarrow.csv.write_csv(pa.table(columns), written, options)
    data = written.getvalue()
    line_starts = np.append(0, np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")) + 1)
    return [data[start:end] for start, end in pairwise(line_starts[np.cumsum([0, *rows])])]


def sample_columns(pe: int, pes: int, peers: Peers, rounds: int, samples: int, random: Generator) -> Record:
    """Each visit to a peer is one fetching atomic and one put."""
    visits = rounds * len(peers)
    time = SETUP_NS + np.cumsum(INTERVAL_NS + random.integers(80_000, size=samples))
    pace = np.cumsum(0.1 + (np.arange(samples) % 100 < 60) * random.random(samples))
    issued = np.rint(visits * pace / pace[-1]).astype(np.int64)
    pending = np.minimum(issued % len(peers), np.diff(issued, prepend=0))
    columns = {
        "time_ns": time,
        "pe": pe,
        "context": "default",
        "layer": "call",
        "issued_write": issued,
        "completed_write": issued - pending,
        "issued_read": issued,
        "completed_read": issued,
        "bytes_written": issued * PUT_BYTES,
        "bytes_read": issued * ATOMIC_BYTES,
        "delivered_write": issued - pending,
        "peak_pending_write": np.minimum(issued, len(peers)),
        "peak_pending_read": np.minimum(issued, 1),
        "pending_ns": np.cumsum(pending > 0) * INTERVAL_NS,
        "overlap_ns": np.cumsum((pending > 0) & (random.random(samples) < 0.3)) * INTERVAL_NS,
        "library_ns": (time - SETUP_NS) * 2 // 5,
    }
    so_far = np.zeros((schema.QUARTERS, len(peers) + 1), np.int64)
    so_far[schema.QUARTERS * peers // pes, np.arange(len(peers)) + 1] = 1
    so_far = so_far.cumsum(axis=1)
    for quarter, operations in enumerate(issued // len(peers) * so_far[:, -1:] + so_far[:, issued % len(peers)]):
        columns[f"ops_q{quarter}"] = 2 * operations
        columns[f"bytes_q{quarter}"] = operations * (PUT_BYTES + ATOMIC_BYTES)
    return columns


def snapshot_columns(pe: int, samples: int, start_ns: int, random: Generator) -> tuple[Record, Record]:
    """The states and the steps. There is a snapshot for each sample, and PEs wait at each barrier for the latest."""
    number = np.arange(samples)
    time = SETUP_NS + (number + 1) * INTERVAL_NS - start_ns
    barrier, place = np.divmod(number, SAMPLES_PER_BARRIER)
    arrival = SAMPLES_PER_BARRIER - random.integers(1, 20, size=barrier[-1] + 1)[barrier]
    waits = place >= arrival
    site = np.where(waits, BARRIER, random.integers(ATOMIC, BARRIER, size=samples))
    states = {
        "time_ns": time,
        "pe": pe,
        "late_ns": random.integers(50_000, 90_000, size=samples),
        "thread": 0,
        "inside": (waits | (random.random(samples) < 1 / 3)).astype(np.int64),
        "site": site,
        "calls": np.where(waits, barrier + 1, 100 * (number + 1)),
        "need": np.where(waits, "step", ""),
        "key": np.where(waits, BARRIER_KEY, -1),
        "step": np.where(waits, barrier + 1, -1),
    }
    return states, {"time_ns": time[place == arrival], "pe": pe, "key": BARRIER_KEY, "steps": 1}


def trip_columns(pe: int, samples: int, start_ns: int, random: Generator) -> Record:
    """Small meetings, as many as a real job of some seconds times."""
    number = np.arange(samples // SAMPLES_PER_TRIP + 1)
    last_entry = SETUP_NS + number * SAMPLES_PER_TRIP * INTERVAL_NS - start_ns
    entry = last_entry - random.integers(20 * LATENCY_NS, size=len(number))
    end = last_entry + random.integers(LATENCY_NS, 2 * LATENCY_NS, size=len(number))
    return {"time_ns": entry, "pe": pe, "end_ns": end, "trip": "small_meeting", "id": number}


def clock_ahead_ns(host: int) -> int:
    return host % 11 * 7_000_000


def sites(pe: int, peers: Peers, rounds: int, barriers: int, end_ns: int, library_ns: int) -> Record:
    visits = rounds * len(peers)
    order = np.tile(peers, min(rounds, 2 * ORDER_LENGTH // len(peers) + 2))
    order = order[np.append(True, order[1:] != order[:-1])]

    def site(number: int, call: str, kind: str, calls: int, share: float, phase: int = 2, size: int = 0) -> Record:
        offset = 0x1200 + 0x40 * number
        record: Record = {
            "id": number,
            "thread": 0,
            "phase": phase,
            "call": call,
            "kind": kind,
            "module": 0,
            "offset": offset,
        }
        record |= {"calls": calls, "bytes": calls * size, "ns": int(library_ns * share)}
        record["stacks"] = [{"calls": calls, "frames": [[0, offset], [0, 0x1900], [1, 0x2724A]]}]
        if size:
            record |= {"blocking": kind == "read", "context": "default", "sizes": {str(size): calls}}
            record |= {"order": order[:ORDER_LENGTH].tolist(), "order_complete": len(order) <= ORDER_LENGTH}
            record["self_calls"] = rounds * int((peers == pe).sum())
        return record | ({"atomic": True} if kind == "read" else {})

    return {
        "time_ns": end_ns,
        "phases": [
            {"phase": 1, "entries": 1, "ns": SETUP_NS, "library_ns": 0},
            {"phase": 2, "entries": 1, "ns": end_ns - SETUP_NS, "library_ns": library_ns},
        ],
        "sites": [
            site(1, "shmem_malloc", "allocate", 3, 0, phase=1),
            site(ATOMIC, "shmem_long_atomic_fetch_add", "read", visits, 0.4, size=ATOMIC_BYTES),
            site(PUT, "shmem_putmem_nbi", "write", visits, 0.2, size=PUT_BYTES),
            site(QUIET, "shmem_quiet", "complete", rounds, 0.15),
            site(BARRIER, "shmem_barrier_all", "barrier", barriers, 0.25),
        ],
    }


def metadata(
    run_id: str, pe: int, pes: int, samples: int, end_ns: int, start_ns: int, host: int | None = None
) -> Record:
    """The clock of a `host` that is given is wrong."""
    ahead_ns, host = clock_ahead_ns(host or 0), pe // PES_PER_HOST if host is None else host

    def anchor(ns: int) -> Record:
        return {"monotonic_ns": (host % 7 + 1) * 10**13 + ns, "realtime_ns": 1_800_000_000 * 10**9 + ahead_ns + ns}

    exact = {"source": "wrappers", "fidelity": "exact"}
    unknown = {"source": None, "fidelity": "unknown", "reason": "the runtime does not use libfabric"}
    return {
        "format": schema.FORMAT,
        "version": "0.1.0",
        "run_id": run_id,
        "pe": pe,
        "pes": pes,
        "host": f"node{host:04d}",
        "pid": 4000 + pe % PES_PER_HOST,
        "command": ["./app", "--generated"],
        "job": {"id": None, "step": None},
        "finished": True,
        "ended_by": "finalize",
        "end_ns": end_ns,
        "clock": {"start": anchor(start_ns), "last": anchor(start_ns + end_ns), "domain": f"boot-{host}"},
        "settings": {"PCNTR_INTERVAL": "1ms", "PCNTR_MAX_OUTPUT": "16MB", "PCNTR_FABRIC": "auto", "PCNTR_WAITS": "0"},
        "time_series": True,
        "collector": {"interval_ns": INTERVAL_NS, "median_interval_ns": INTERVAL_NS + 40_000, "wakeups": samples + 50}
        | {"rows": samples, "dropped_samples": 0, "cpu_ns": 9000 * samples},
        "runtimes": [{"api": "shmem", "name": "generated", "thread_level": "single"}],
        "counters": {
            "call": {name: exact for name in schema.COUNTERS if name not in ("target", "errors")},
            "fabric": dict.fromkeys(schema.COUNTERS, unknown),
        },
        "contexts": [
            {"name": "default", "kind": "default", "created_ns": 0, "removed_ns": None, "site": None}
            | {"group": 0, "key": None, "peak": "exact"}
        ],
        "contexts_folded": 0,
        "groups": [{"size": pes, "first": 0, "stride": 1}],
        "phases": [{"id": 1, "name": "setup", "parent": 0}, {"id": 2, "name": "solve", "parent": 0}],
        "modules": [
            {"path": path, "build_id": None, "size": 70_000, "mtime_ns": 10**18, "runtime": False}
            for path in ("/nonexistent/app", "/nonexistent/libc.so.6")
        ],
        "direct_access": False,
        "warnings": [],
    }


@dataclass(frozen=True)
class MadeUpJob:
    """The arguments of `generate`."""

    directory: Path
    pes: int
    samples: int
    pattern: str
    team: int
    rounds: int
    seed: int
    snapshots: bool
    layout: str
    pes_per_host: int

    @property
    def run_id(self) -> str:
        return f"generated-{self.seed}"

    def run_pe(self, pe: int) -> tuple[Output, dict[schema.TableSchema, Record]]:
        """Its documents, and the columns of its tables."""
        random = np.random.default_rng([self.seed, pe])
        peers = one_round(self.pattern, pe, self.pes, self.team, random)
        columns = sample_columns(pe, self.pes, peers, self.rounds, self.samples, random)
        end_ns, library_ns = int(columns["time_ns"][-1]), int(columns["library_ns"][-1])
        start_ns = int(random.integers(5_000_000))
        distinct, visits = np.unique(peers, return_counts=True)
        sizes = {"writes": 1, "reads": 1, "bytes_written": PUT_BYTES, "bytes_read": ATOMIC_BYTES}
        tables = {
            schema.SAMPLES: columns,
            schema.PEERS: {"pe": pe, "phase": 2, "context": "default", "peer": distinct}
            | {name: visits * self.rounds * size for name, size in sizes.items()},
            schema.PHASES: {"time_ns": [0, SETUP_NS], "pe": pe, "phase": [1, 2], "sampling": 1},
        }
        barriers, host = self.rounds, pe // self.pes_per_host
        if self.snapshots:
            barriers = -(-self.samples // SAMPLES_PER_BARRIER)
            tables[schema.STATES], tables[schema.STEPS] = snapshot_columns(pe, self.samples, start_ns, random)
        described = metadata(
            self.run_id, pe, self.pes, self.samples, end_ns, start_ns, host if self.snapshots else None
        )
        if self.snapshots and self.pes > self.pes_per_host:
            described["clock"]["trips"] = True
            tables[schema.STATES]["instant"] = np.arange(self.samples)
            tables[schema.TRIPS] = trip_columns(pe, self.samples, start_ns, random)
        return Output(pe, described, sites(pe, peers, self.rounds, barriers, end_ns, library_ns), {}), tables

    def run_host(self, first_pe: int) -> None:
        outputs, tables = zip(
            *map(self.run_pe, range(first_pe, min(first_pe + self.pes_per_host, self.pes))), strict=True
        )
        for kind in tables[0]:
            for output, body in zip(outputs, csv_bodies(kind, [own[kind] for own in tables]), strict=True):
                output.bodies[kind] = body
        # Without snapshots the run is like one from the first release, whose metadata does not count rows.
        for output in outputs if self.snapshots else ():
            output.metadata["tables"] = {of.suffix: {"rows": body.count(b"\n")} for of, body in output.bodies.items()}
        if self.layout == "host":
            write_host(self.directory, outputs[0].metadata["host"], outputs)
        else:
            for output in outputs:
                write_pe(self.directory, output)


def write_pe(directory: Path, output: Output) -> None:
    files = {kind.suffix: kind.header + b"\n" + body for kind, body in output.bodies.items() if body}
    files[schema.METADATA_SUFFIX] = in_pieces(output.metadata, "\n").encode()
    files[schema.SITES_SUFFIX] = json.dumps(output.sites).encode()
    for suffix, content in files.items():
        (directory / schema.file_name(output.pe, suffix)).write_bytes(content)


def generate(
    directory: str | Path,
    pes: int,
    samples: int = 1000,
    pattern: str = "round-robin",
    team: int | None = None,
    rounds: int = 2000,
    seed: int = 1,
    snapshots: bool = False,
    layout: str = "pe",
    processes: int = 1,
    pes_per_host: int = PES_PER_HOST,
) -> Path:
    """Exchanges run within teams of `team` consecutive PEs, by default all of them."""
    job = MadeUpJob(Path(directory), pes, samples, pattern, team or pes, rounds, seed, snapshots, layout, pes_per_host)
    job.directory.mkdir(parents=True)
    (job.directory / "run-id").write_text(f"{job.run_id}\n")
    firsts = range(0, pes, pes_per_host)
    if processes == 1:
        for first in firsts:
            job.run_host(first)
    else:
        with ProcessPoolExecutor(processes) as pool:
            list(pool.map(job.run_host, firsts))
    return job.directory


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory")
    parser.add_argument("--pes", type=int, default=16)
    parser.add_argument("--samples", type=int, default=1000, help="per PE")
    parser.add_argument("--pattern", choices=PATTERNS, default="round-robin")
    parser.add_argument("--team", type=int, help="PEs that exchange with each other (default: all)")
    parser.add_argument("--rounds", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--snapshots", action="store_true", help="add the states and steps for the account of time")
    parser.add_argument("--layout", choices=LAYOUTS, default="pe", help="as PCNTR_LAYOUT")
    parser.add_argument("--pes-per-host", type=int, default=PES_PER_HOST, help="needs --snapshots")
    parser.add_argument("--processes", type=int, default=1)
    generate(**vars(parser.parse_args()))
