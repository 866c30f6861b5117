"""Small run directories with exactly the rows that a test names."""

import json
import os
import time

import pcntr
from generate_run import metadata
from pcntr import schema
from pcntr.analyses.hangs.scene import scene_of
from pcntr.analyses.hangs.stalls import find_stall
from pcntr.format.listing import list_run

MS = 1_000_000


class HandmadePE:
    def __init__(self, pe, pes):
        self.pe = pe
        self.metadata = metadata("handmade", pe, pes, samples=0, end_ns=100 * MS, start_ns=0) | {"phases": []}
        self.tables = {kind: [] for kind in schema.TABLES}
        self.sites = {"time_ns": 100 * MS, "phases": [], "sites": []}
        self._latest = {}

    def sample(self, ms, context="default", layer="call", **values):
        """Counters that are not named keep their values. Call-layer ones start at 0, fabric ones unknown."""
        start = dict.fromkeys(set(schema.SAMPLE_VALUES) - {"target", "errors"}, 0) if layer == "call" else {}
        row = self._latest.get((context, layer), start) | values
        self._latest[context, layer] = row | {name: 0 for name in schema.PEAKS if name in row}
        self.metadata["collector"]["rows"] += 1
        return self.row(schema.SAMPLES, time_ns=round(ms * MS), context=context, layer=layer, **row)

    def peer(self, peer, phase=0, context="default", **values):
        counts = dict.fromkeys(schema.PEER_VALUES, 0) | values
        return self.row(schema.PEERS, phase=phase, context=context, peer=peer, **counts)

    def phase(self, ms, phase, name=None, parent=0):
        if name is not None:
            self.metadata["phases"].append({"id": phase, "name": name, "parent": parent})
        return self.row(schema.PHASES, time_ns=round(ms * MS), phase=phase, sampling=1)

    def site(self, call="shmem_putmem", kind="write", offset=0x1234, **keys):
        site = {"id": len(self.sites["sites"]) + 1, "thread": 0, "phase": 0, "module": 0, "context": "default"}
        site |= {"call": call, "kind": kind, "offset": offset, "calls": 1, "bytes": 8, "ns": 0, "order_complete": True}
        self.sites["sites"].append(site | keys)
        return self

    def row(self, kind, **cells):
        self.tables[kind].append({"pe": self.pe} | cells)
        return self

    def write(self, directory):
        (directory / schema.file_name(self.pe, "json")).write_text(json.dumps(self.metadata))
        (directory / schema.file_name(self.pe, "sites.json")).write_text(json.dumps(self.sites))
        for kind, rows in self.tables.items():
            if rows:
                cells = [["" if row.get(name) is None else str(row[name]) for name in kind.columns] for row in rows]
                text = "".join(",".join(line) + "\n" for line in [kind.columns, *cells])
                (directory / schema.file_name(self.pe, kind.suffix)).write_text(text)


class HandmadeRun(list):
    """A list of PEs, each of which runs for 100 ms."""

    def __init__(self, directory, pes):
        super().__init__(HandmadePE(pe, pes) for pe in range(pes))
        self.directory = directory

    def unhindered(self):
        """Adds snapshots in which every call has all that it needs."""
        for pe in self:
            pe.metadata["clock"] = self[0].metadata["clock"]
            for site in pe.sites["sites"]:
                state = {"late_ns": 0, "thread": 0, "inside": 1, "site": site["id"], "calls": 1}
                pe.row(schema.STATES, time_ns=site["id"] * MS, need="step", key=1, step=0, **state)
        return self

    def write(self):
        self.directory.mkdir(parents=True, exist_ok=True)
        for pe in self:
            pe.write(self.directory)
        return self.directory

    def load(self):
        return pcntr.load(self.write())


def status_of(follower, directory, now_ns=None):
    follower.read(list_run(str(directory)).files[follower.pe])
    return follower.status(now_ns or time.time_ns())


def with_cpus(pe, allowed, no_cpu_ms, threads=1, online=4, pcntr_ms=0, ms=1000):
    pe.metadata["end_ns"] = pe.sites["time_ns"] = ms * MS
    readings = [[0, 0, 0, 0], [ms * MS, (ms - no_cpu_ms) * MS, no_cpu_ms * MS, pcntr_ms * MS]]
    pe.sites["cpus"] = {"online": online, "allowed": [allowed], "threads": threads, "readings": readings}


def written(pe, ms, alive):
    """Makes the PE's last write, `ms` into its run, happen now, in this process or in one that is gone."""
    start = time.time_ns() - ms * MS
    pe.metadata |= {"host": os.uname().nodename, "pid": os.getpid() if alive else 2**31}
    pe.metadata["clock"]["start"]["realtime_ns"] = start
    pe.metadata["clock"]["last"] = {name: ns + ms * MS for name, ns in pe.metadata["clock"]["start"].items()}


def stall_of(run):
    scene = scene_of(run)
    return scene and find_stall(scene)
