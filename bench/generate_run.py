#!/usr/bin/env python3
"""Write a made-up run directory of any size, for measuring and testing the analysis.

The program it imitates has a `setup` phase and then a `solve` phase that transfers in bursts. PEs start at different
times, on hosts whose monotonic clocks differ.
"""

import argparse
import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.random import Generator
from numpy.typing import NDArray

from pcntr import schema

PATTERNS = ("stencil", "round-robin", "incast", "permuted", "random")
INTERVAL_NS = 1_000_000
SETUP_NS = 50_000_000
PES_PER_HOST = 64
ORDER_LENGTH = 256
PUT_BYTES = 4096
ATOMIC_BYTES = 8

Peers = NDArray[np.int64]
Record = dict[str, Any]


def one_round(pattern: str, pe: int, pes: int, team: int, random: Generator) -> Peers:
    """The peers that a PE visits in each round, in order."""
    if pattern == "stencil":
        columns = next(size for size in range(math.isqrt(pes), 0, -1) if pes % size == 0)
        steps = [-columns, columns] + [-1] * (pe % columns > 0) + [1] * (pe % columns < columns - 1)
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


def write_csv(path: Path, kind: schema.TableSchema, columns: Record) -> None:
    rows = len(columns["pe"])
    table = pa.table({name: columns[name] if name in columns else pa.nulls(rows) for name in kind.columns})
    with open(f"{path}.{kind.suffix}", "wb") as file:
        file.write(",".join(kind.columns).encode() + b"\n")
        pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(include_header=False, quoting_style="none"))


def sample_columns(pe: int, pes: int, peers: Peers, rounds: int, samples: int, random: Generator) -> Record:
    """Each visit to a peer is one fetching atomic and one put."""
    visits = rounds * len(peers)
    time = SETUP_NS + np.cumsum(INTERVAL_NS + random.integers(80_000, size=samples))
    pace = np.cumsum(0.1 + (np.arange(samples) % 100 < 60) * random.random(samples))
    issued = np.rint(visits * pace / pace[-1]).astype(np.int64)
    pending = np.minimum(issued % len(peers), np.diff(issued, prepend=0))
    columns = {
        "time_ns": time,
        "pe": np.full(samples, pe),
        "context": pa.repeat("default", samples),
        "layer": pa.repeat("call", samples),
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
    for quarter in range(schema.QUARTERS):
        so_far = np.append(0, np.cumsum(schema.QUARTERS * peers // pes == quarter))
        operations = issued // len(peers) * so_far[-1] + so_far[issued % len(peers)]
        columns[f"ops_q{quarter}"] = 2 * operations
        columns[f"bytes_q{quarter}"] = operations * (PUT_BYTES + ATOMIC_BYTES)
    return columns


def sites(pe: int, peers: Peers, rounds: int, end_ns: int, library_ns: int) -> Record:
    visits = rounds * len(peers)
    order = np.tile(peers, min(rounds, ORDER_LENGTH))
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
            site(2, "shmem_long_atomic_fetch_add", "read", visits, 0.4, size=ATOMIC_BYTES),
            site(3, "shmem_putmem_nbi", "write", visits, 0.2, size=PUT_BYTES),
            site(4, "shmem_quiet", "complete", rounds, 0.15),
            site(5, "shmem_barrier_all", "barrier", rounds, 0.25),
        ],
    }


def metadata(run_id: str, pe: int, pes: int, samples: int, end_ns: int, start_ns: int) -> Record:
    host = pe // PES_PER_HOST

    def anchor(ns: int) -> Record:
        return {"monotonic_ns": (host % 7 + 1) * 10**13 + ns, "realtime_ns": 1_800_000_000 * 10**9 + ns}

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


def generate(
    directory: str | Path,
    pes: int,
    samples: int = 1000,
    pattern: str = "round-robin",
    team: int | None = None,
    rounds: int = 2000,
    seed: int = 1,
) -> Path:
    """Exchanges run within teams of `team` consecutive PEs, by default all of them."""
    directory = Path(directory)
    directory.mkdir(parents=True)
    run_id = f"generated-{seed}"
    (directory / "run-id").write_text(f"{run_id}\n")
    for pe in range(pes):
        random = np.random.default_rng([seed, pe])
        path = directory / f"pe-{pe:06d}"
        peers = one_round(pattern, pe, pes, team or pes, random)
        columns = sample_columns(pe, pes, peers, rounds, samples, random)
        end_ns, library_ns = int(columns["time_ns"][-1]), int(columns["library_ns"][-1])
        write_csv(path, schema.SAMPLES, columns)
        distinct, visits = np.unique(peers, return_counts=True)
        same = {"pe": pe, "phase": 2, "context": "default"}
        sizes = {"writes": 1, "reads": 1, "bytes_written": PUT_BYTES, "bytes_read": ATOMIC_BYTES}
        rows = {name: pa.repeat(value, len(distinct)) for name, value in same.items()} | {"peer": distinct}
        write_csv(path, schema.PEERS, rows | {name: visits * rounds * size for name, size in sizes.items()})
        write_csv(path, schema.PHASES, {"time_ns": [0, SETUP_NS], "pe": [pe] * 2, "phase": [1, 2], "sampling": [1, 1]})
        Path(f"{path}.sites.json").write_text(json.dumps(sites(pe, peers, rounds, end_ns, library_ns)))
        start_ns = int(random.integers(5_000_000))
        Path(f"{path}.json").write_text(json.dumps(metadata(run_id, pe, pes, samples, end_ns, start_ns)))
    return directory


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory")
    parser.add_argument("--pes", type=int, default=16)
    parser.add_argument("--samples", type=int, default=1000, help="per PE")
    parser.add_argument("--pattern", choices=PATTERNS, default="round-robin")
    parser.add_argument("--team", type=int, help="PEs that exchange with each other (default: all)")
    parser.add_argument("--rounds", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    generate(**vars(parser.parse_args()))
