"""Turns a run of format 1 into the same run in format 2, and compares all that two runs give."""

import dataclasses
import json
import shutil
from collections import defaultdict

import pandas as pd

from host_layout import Output, write_host
from pcntr import schema
from pcntr.summary import summarize

ANALYSES = (
    *("totals", "times", "account", "states", "phase_totals", "time_tree", "overhead", "closeups", "pending"),
    *("overlap", "schedule", "imbalance", "matrix", "sites", "waits", "messages", "findings", "costs"),
)


def output_of(run, pe, provisional_rows):
    def read(suffix):
        path = run / schema.file_name(pe, suffix)
        return path.read_bytes() if path.exists() else None

    sites = read(schema.SITES_SUFFIX)
    output = Output(pe, json.loads(read(schema.METADATA_SUFFIX)), sites and json.loads(sites), {})
    for kind in schema.TABLES:
        if content := read(kind.suffix):
            header, *rows = (line.split(",") for line in content.decode().splitlines())
            cells = (dict(zip(header, row, strict=True)) for row in rows)
            lines = [",".join(row.get(name, "") for name in kind.columns).encode() + b"\n" for row in cells]
            has_provisional = kind is schema.CALLS or (kind is schema.SAMPLES and not output.metadata["finished"])
            settled = max(len(lines) - provisional_rows, 0) if has_provisional else len(lines)
            output.bodies[kind] = b"".join(lines[:settled])
            if has_provisional:
                output.provisional[kind] = b"".join(lines[settled:])
    return output


def in_host_layout(run, target, host_of=lambda pe: pe % 2, append_bytes=300, provisional_rows=1):
    """A PE whose `host_of` is None keeps its own files. An earlier copy at `target` is written over."""
    target.mkdir(exist_ok=True)
    hosts = defaultdict(list)
    for path in sorted(run.iterdir()):
        pe = int(path.name[3:9]) if path.name.startswith("pe-") else None
        if pe is None or host_of(pe) is None:
            shutil.copy(path, target)
        elif path.name == schema.file_name(pe, schema.METADATA_SUFFIX):
            hosts[host_of(pe)].append(output_of(run, pe, provisional_rows))
    for host, outputs in hosts.items():
        write_host(target, f"node{host}", outputs, append_bytes)
    return target


def shared_file(run, suffix, host=0):
    (path,) = run.glob(f"host-node{host}-*.{suffix}")
    return path


def assert_equal(ours, theirs):
    if isinstance(ours, pd.DataFrame):
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)
    elif dataclasses.is_dataclass(ours):
        for name in (field.name for field in dataclasses.fields(ours) if not field.name.startswith("_")):
            assert_equal(getattr(ours, name), getattr(theirs, name))
    else:
        assert ours == theirs


def assert_same_run(one, other):
    assert summarize(one) == summarize(other)
    assert_equal(one.samples, other.samples)
    assert_equal(one.messages().peers, other.messages().peers)
    assert_equal(one.messages().queues, other.messages().queues)
    for analysis in (*ANALYSES, "sends", "transports"):
        assert_equal(getattr(one, analysis)(), getattr(other, analysis)())
    for pe in one.present:
        assert one.metadata(pe) | {"format": 1} == other.metadata(pe) | {"format": 1}
        for kind in schema.TABLES:
            assert_equal(one.files(pe).frame(kind), other.files(pe).frame(kind))
