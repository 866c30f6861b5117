#!/usr/bin/env python3
"""Write a made-up run directory of any size, for measuring and testing the analysis.

The program it imitates has a `setup` phase and then a `solve` phase that transfers in bursts. PEs start at different
times, on hosts whose monotonic clocks differ. With snapshots their real-time clocks do too.
With --series it also sends messages, runs over UCX, and writes all that a real job does.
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
TRIPS = 150
READINGS = 12
CLOSEUPS = 16
MESSAGE_BYTES = 2048
ROUNDS_IN_ORDER = 8
OTHER_SITES = (
    ("MPI_Irecv", "message", "mpi messages receives nonblocking local", 2, True),
    ("MPI_Isend", "message", "mpi messages sends nonblocking local", 2, True),
    ("MPI_Waitall", "request", "mpi requests", 2, True),
    ("MPI_Allreduce", "collective", "mpi meets", 2, True),
    ("MPI_Comm_group", "other", "mpi local", 1, False),
    ("MPI_Group_incl", "other", "mpi local", 1, False),
    ("MPI_Bcast", "collective", "mpi", 3, False),
    ("MPI_Barrier", "barrier", "mpi meets barrier", 2, False),
    ("MPI_Allreduce", "collective", "mpi meets", 6, False),
    ("shmem_free", "allocate", "meets completes allocates", 1, False),
    ("shmem_finalize", "other", "ends", 1, False),
)
"""The call, kind and traits of each, how many stacks lead to it, and whether it is in the main loop."""
TRAITS = {
    "allocate": "meets completes allocates",
    "read": "reads blocking atomic",
    "write": "writes",
    "complete": "completes",
    "barrier": "meets barrier completes",
}
START_UP = [[1, 0x2724A], [1, 0x27305], [0, 0x1481]]
"""The frames around main."""
SETTINGS = {
    "ENABLE": "1", "OUTPUT": "/scratch/run", "INTERVAL": "auto", "MAX_CONTEXTS": "4096", "BUFFER": "2048",
    "COLLECTOR_CPU": "inherit", "MAX_WAITS": "1000000", "STACKS": "1", "CODE": "auto", "CLOSEUPS": "auto", "HELP": "0",
}  # fmt: skip
METADATA_ORDER = (
    "format", "version", "run_id", "pe", "pes", "host", "pid", "command", "job", "clock", "settings", "modules",
    "gained_bytes", "finished", "ended_by", "end_ns", "init", "finalize", "time_series", "direct_access", "collector",
    "code", "runtimes", "counters", "contexts", "contexts_folded", "groups", "phases", "fabric", "communicators",
    "queues", "standstill", "left_out", "warnings",
)  # fmt: skip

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


def trip_columns(pe: int, trips: int, gap_ns: int, start_ns: int, random: Generator) -> Record:
    """Small meetings."""
    number = np.arange(trips)
    last_entry = SETUP_NS + number * gap_ns - start_ns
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
            trips = self.samples // SAMPLES_PER_TRIP + 1
            tables[schema.TRIPS] = trip_columns(pe, trips, SAMPLES_PER_TRIP * INTERVAL_NS, start_ns, random)
        return Output(pe, described, sites(pe, peers, self.rounds, barriers, end_ns, library_ns), {}), tables

    def run_host(self, first_pe: int) -> None:
        outputs, tables = zip(
            *map(self.run_pe, range(first_pe, min(first_pe + self.pes_per_host, self.pes))), strict=True
        )
        for kind in dict.fromkeys(kind for own in tables for kind in own):
            owners = [output for output, own in zip(outputs, tables, strict=True) if kind in own]
            bodies = csv_bodies(kind, [own[kind] for own in tables if kind in own])
            for output, body in zip(owners, bodies, strict=True):
                output.bodies[kind] = body
        # Without snapshots the run is like one from the first release, whose metadata does not count rows.
        for output in outputs if self.snapshots else ():
            written = output.bodies | output.provisional
            output.metadata["tables"] = {of.suffix: {"rows": body.count(b"\n")} for of, body in written.items()}
        if self.layout == "host":
            write_host(self.directory, outputs[0].metadata["host"], outputs)
        else:
            for output in outputs:
                write_pe(self.directory, output)


def with_fabric_rows(samples: Record) -> Record:
    """Each instant has a row of the call layer, one of the UCX worker, and one of the target counter."""
    rows = len(samples["time_ns"])
    unknown = np.full(rows, -1)
    of_worker = ("time_ns", *schema.COUNTERS, *schema.PEAKS, "pending_ns", "overlap_ns", "library_ns")
    columns = {
        name: np.column_stack([of, of if name in of_worker else unknown, of if name == "library_ns" else unknown])
        for name, of in samples.items()
        if not np.isscalar(of)
    }
    return {name: of.ravel() for name, of in columns.items()} | {
        "time_ns": np.repeat(samples["time_ns"], 3),
        "pe": samples["pe"],
        "context": np.tile(["default", "default", schema.TARGET_CONTEXT], rows),
        "layer": np.tile(["call", "fabric", "fabric"], rows),
        "target": np.column_stack([unknown, unknown, 2 * samples["issued_write"]]).ravel(),
        "errors": np.tile([-1, 0, -1], rows),
    }


def message_columns(pe: int, peers: Peers, times: NDArray[np.int64], rounds: int) -> Record:
    """A message to each peer in each round, and one from it."""
    counts = np.repeat(np.diff(np.arange(len(times) + 1) * rounds // len(times)), len(peers))
    columns = {"time_ns": np.repeat(times, len(peers)), "pe": pe, "communicator": "comm:1"}
    sizes = {name: MESSAGE_BYTES if "bytes" in name else 1 for name in schema.MESSAGE_COUNTERS}
    return columns | {"peer": np.tile(peers, len(times))} | {name: counts * size for name, size in sizes.items()}


def code_samples(states: Record, random: Generator) -> tuple[Record, list[list[int]]]:
    """The code table, and its frames: those around main, main's call, one for each site, and 40 that compute."""
    chain = [[*frame, number, 0x20] for number, frame in enumerate(reversed([[0, 0x1900], *START_UP]))]
    offsets = [*(0x1200 + 0x40 * site for site in range(1, BARRIER + 1)), *range(0x3010, 0x3010 + 40 * 0x20, 0x20)]
    frames = chain + [[0, offset, len(chain), offset % 0x100] for offset in offsets]
    own = BARRIER + random.integers(1, 41, size=len(states["site"]))
    columns = {name: states[name] for name in ("time_ns", "pe", "thread", "site", "instant") if name in states}
    doing = np.where(states["inside"], "call", "computing")
    return columns | {"doing": doing, "frame": len(chain) + np.where(states["inside"], states["site"], own)}, frames


def closeup_columns(pe: int, pes: int, peers: Peers, end_ns: int) -> tuple[Record, Record]:
    """The samples of some rounds, one after each call and at both layers, and a row for each of those rounds."""
    number = np.arange(1, CLOSEUPS + 1)
    starts = SETUP_NS + number * (end_ns - SETUP_NS) // (CLOSEUPS + 1)
    call = np.append(np.arange(1, 2 * len(peers) + 1), 2 * len(peers))
    reads, writes, is_last = (call + 1) // 2, call // 2, np.arange(len(call)) == len(call) - 1
    one = {"site": np.where(is_last, QUIET, np.where(call % 2, ATOMIC, PUT))}
    one |= {"issued_write": writes, "issued_read": reads, "completed_read": reads}
    one |= dict.fromkeys(("completed_write", "delivered_write"), writes * is_last)
    one |= {"bytes_written": writes * PUT_BYTES, "bytes_read": reads * ATOMIC_BYTES}
    for quarter in range(schema.QUARTERS):
        visits = np.append(0, np.cumsum(schema.QUARTERS * peers // pes == quarter))
        one[f"ops_q{quarter}"] = visits[reads] + visits[writes]
        one[f"bytes_q{quarter}"] = visits[reads] * ATOMIC_BYTES + visits[writes] * PUT_BYTES
    times = starts[:, None] + LATENCY_NS * np.arange(len(call))
    samples = {"time_ns": times.ravel().repeat(2), "pe": pe, "closeup": number.repeat(2 * len(call))}
    samples |= {"context": "default", "layer": np.tile(schema.LAYERS, times.size)}
    samples |= {name: np.tile(of.repeat(2), CLOSEUPS) for name, of in one.items()}
    exchanges = {"time_ns": starts, "pe": pe, "closeup": number, "end_ns": times[:, -1], "new_sites": 0}
    exchanges |= {"opening_site": BARRIER, "opening_call": number, "closing_site": BARRIER, "closing_call": number + 1}
    return samples, exchanges | {"stretch_ns": LATENCY_NS}


def all_sites(basic: list[Record], peers: int, rounds: int, library_ns: int, random: Generator) -> list[Record]:
    """Times and sampled counts differ from PE to PE. Only the local calls outside the main loop take no time."""
    noise = iter(random.random(4 * (len(basic) + len(OTHER_SITES))).tolist())

    def stacks(site: Record, count: int) -> list[Record]:
        frames = [[[0, site["offset"]], [0, 0x2000 + 0x10 * n], [0, 0x1900], *START_UP] for n in range(count)]
        is_sampled, each = site["calls"] > ORDER_LENGTH, site["calls"] // count
        calls = [int(each * (1 - is_sampled * next(noise) / 20)) if n < 2 else each for n in range(count)]
        sizes = [{"bytes": site["bytes"] // site["calls"] * own} if site["bytes"] else {} for own in calls]
        return [{"calls": n, **size, "frames": of} for n, size, of in zip(calls, sizes, frames, strict=True)]

    listed = []
    for site in basic:
        sampled = int(site["calls"] * (1 - next(noise) / 20))
        site |= {"traits": TRAITS[site["kind"]].split(), "ns": int(site["ns"] * (0.6 + next(noise) / 10))}
        if "order" in site:
            site |= {"order": site["order"][: ROUNDS_IN_ORDER * peers], "sizes": dict.fromkeys(site["sizes"], sampled)}
            site |= {"during_writes": sampled // 2, "during_reads": 0, "batched_calls": sampled}
            site |= {"batches": sampled // peers, "peer_batches": sampled, "completed_by": [[QUIET, sampled]]}
        else:
            site |= {"gaps": sampled, "gap_operations": 2 * sampled * peers, "gap_bytes": sampled * peers * PUT_BYTES}
        del site["stacks"]
        listed.append(site | {"stacks": stacks(site, 1 + ("order" in site))})
    for number, (call, kind, traits, count, in_loop) in enumerate(OTHER_SITES, BARRIER + 1):
        calls = (rounds * peers if kind == "message" else rounds) if in_loop else count
        share = 0.07 if in_loop else 0 if kind == "other" else 0.002
        site = {"id": number, "thread": 0, "phase": 1 + in_loop, "call": call, "kind": kind, "traits": traits.split()}
        site |= {"module": 0, "offset": 0x1200 + 0x40 * number, "calls": calls, "bytes": 0}
        site["ns"] = int(library_ns * share * (0.9 + next(noise) / 5))
        if size := {"message": MESSAGE_BYTES, "collective": 8}.get(kind):
            site |= {"payload_bytes": calls * size, "payload_sizes": {str(size): calls}}
        listed.append(site | {"stacks": stacks(site, count)})
    return listed[::-1]


def cpus(core: int, cores: int, end_ns: int, random: Generator) -> Record:
    times = np.arange(1, READINGS + 1) * end_ns // READINGS
    lost = np.cumsum(random.integers(20_000, size=READINGS))
    readings = np.column_stack([times, times - lost, lost, times // 400]).tolist()
    return {"online": cores, "allowed": [[core, core]], "threads": 1, "readings": readings}


def scattered(number: Any, bits: int) -> Any:
    """An id as long as real ones are."""
    return (number + 1) * 0x9E3779B97F4A7C15 % 2**bits


@dataclass(frozen=True)
class FullJob(MadeUpJob):
    """With the sites, stacks and metadata of the examples' real runs. The first `series` PEs keep a time series."""

    series: int

    def run_pe(self, pe: int) -> tuple[Output, dict[schema.TableSchema, Record]]:
        output, tables = super().run_pe(pe)
        assert output.sites
        random, peers = np.random.default_rng([self.seed, pe, 1]), tables[schema.PEERS]["peer"]
        samples, end_ns = tables[schema.SAMPLES], output.metadata["end_ns"]
        listed = all_sites(output.sites.pop("sites"), len(peers), self.rounds, int(samples["library_ns"][-1]), random)
        output.sites["cpus"] = cpus(pe % self.pes_per_host, self.pes_per_host, end_ns, random)
        output.sites |= {"sites": listed, "frames": [], "python": []}
        if schema.TRIPS in tables:
            start_ns = SETUP_NS + INTERVAL_NS - int(tables[schema.STATES]["time_ns"][0])
            trips = trip_columns(pe, TRIPS, self.samples * INTERVAL_NS // TRIPS, start_ns, random)
            tables[schema.TRIPS] = trips | {"id": scattered(trips["id"].astype(np.uint64), 48).astype(np.int64)}
        if pe < self.series:
            tables[schema.CODE], output.sites["frames"] = code_samples(tables[schema.STATES], random)
            tables[schema.CLOSEUPS], tables[schema.EXCHANGES] = closeup_columns(pe, self.pes, peers, end_ns)
        else:
            samples = {name: of if np.isscalar(of) else of[-1:] for name, of in samples.items()}
            tables = {kind: of for kind, of in tables.items() if kind in (schema.PEERS, schema.TRIPS)}
        tables[schema.SAMPLES] = with_fabric_rows(samples)
        tables[schema.MESSAGES] = message_columns(pe, peers, samples["time_ns"], self.rounds)
        depths = {
            name: random.integers(len(peers) + 1, size=len(samples["time_ns"][::4])) for name in schema.QUEUE_DEPTHS
        }
        tables[schema.QUEUES] = {"time_ns": samples["time_ns"][::4], "pe": pe, "communicator": "comm:1"} | depths
        output.provisional[schema.CALLS] = f"{end_ns},{pe},0,shmem_finalize,{len(listed)},{end_ns},{end_ns}\n".encode()
        self._describe(output, peers.tolist(), len(tables[schema.SAMPLES]["time_ns"]), random)
        return output, tables

    def _describe(self, output: Output, peers: list[int], rows: int, random: Generator) -> None:
        pe, described = output.pe, output.metadata
        init_ns, finalize_ns, cpu_ns, pages = random.integers(4_000_000, 8_000_000, size=4).tolist()
        watched = "all" if self.series >= self.pes else f"0-{self.series - 1}"
        settings = SETTINGS | {"LAYOUT": self.layout, "PES": watched, "RUN_ID": self.run_id}
        described["settings"] |= {f"PCNTR_{name}": value for name, value in settings.items()}
        described["collector"] |= {"rows": rows, "cpu_ns": cpu_ns}
        described["runtimes"].append({"api": "mpi", "name": "generated", "thread_level": "single"})
        described["counters"]["fabric"] = {key: {"source": "UCX calls", "fidelity": "exact"} for key in schema.COUNTERS}
        described["contexts"][0]["created_ns"] = init_ns // 2
        by_lane: dict[tuple[str, str], list[str]] = {}
        for peer in peers:
            is_near = peer // self.pes_per_host == pe // self.pes_per_host
            lane = ("posix", "memory") if is_near else ("dc_mlx5", "mlx5_0:1")
            by_lane.setdefault(lane, []).append(f"{scattered(peer, 64):016x}")
        links = [{"lanes": [{"transport": of[0], "device": of[1]}], "peers": ids} for of, ids in by_lane.items()]
        ucx = {
            "version": "1.13",
            "emulated_operations": 0,
            "emulated_bytes": 0,
            "workers": [f"{scattered(pe, 64):016x}"],
        }
        described |= {
            "time_series": pe < self.series,
            "gained_bytes": pages // 8192 * 4096,
            "init": {"call": "shmem_init", "ns": 100 * init_ns, "returned": True},
            "finalize": {"call": "shmem_finalize", "ns": finalize_ns, "returned": True},
            "code": {"method": "perf", "refusal": None},
            "fabric": {"ucx": ucx | {"links": links, "links_cut": False}, "progress_changed": False},
            "communicators": [{"name": "comm:1", "kind": "world", "key": "36c16b87b8cf3e5e", "size": self.pes}],
            "queues": True,
            "standstill": None,
            "left_out": [],
        }
        output.metadata = {key: described[key] for key in METADATA_ORDER}


def write_pe(directory: Path, output: Output) -> None:
    bodies = output.bodies | output.provisional
    files = {kind.suffix: kind.header + b"\n" + body for kind, body in bodies.items() if body}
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
    series: int | None = None,
) -> Path:
    """Exchanges run within teams of `team` consecutive PEs, by default all of them. `series` makes it a `FullJob`."""
    shape = Path(directory), pes, samples, pattern, team or pes, rounds, seed
    if series is None:
        job = MadeUpJob(*shape, snapshots, layout, pes_per_host)
    else:
        job = FullJob(*shape, True, layout, pes_per_host, series)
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
    parser.add_argument("--snapshots", action="store_true", help="add the states and steps for the time breakdown")
    parser.add_argument("--layout", choices=LAYOUTS, default="pe", help="as PCNTR_LAYOUT")
    parser.add_argument("--pes-per-host", type=int, default=PES_PER_HOST, help="needs --snapshots")
    parser.add_argument("--series", type=int, metavar="N", help="write all that a job does with PCNTR_PES=0-(N-1)")
    parser.add_argument("--processes", type=int, default=1)
    generate(**vars(parser.parse_args()))
