"""Parquet: a directory with a file for each table or, for a name that ends in .parquet, the samples alone."""

import contextlib
import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from pcntr import __version__
from pcntr.analyses import closeups, messages
from pcntr.engine.digest import Progress
from pcntr.engine.frames import frame_of
from pcntr.engine.view import PEView
from pcntr.errors import PcntrError
from pcntr.export.closeups import closeup_views
from pcntr.export.timeline import views
from pcntr.format import schema
from pcntr.output import replacing
from pcntr.run import Run

_ROWS_PER_GROUP = 1 << 17


def write(run: Run, path: Path, progress: Progress | None) -> list[Path]:
    alone = path.suffix == ".parquet" and not path.is_dir()
    if not alone:
        _check_directory(path)
    about = {"version": __version__, "run_id": run.run_id, "command": run.overview.command, "pes": run.pes}
    about |= {"complete": run.complete, "lower_bounds": run.lower_bounds}
    about |= {"selection": str(run.selection), "warnings": run.warnings}
    tables: dict[str, _TableFile] = {}
    with contextlib.ExitStack() as stack:

        def add(name: str, table: pa.Table) -> None:
            if name not in tables:
                tables[name] = _TableFile(stack, path if alone else path / f"{name}.parquet", table, json.dumps(about))
            tables[name].add(table)

        for view in views(run, progress):
            for name, rows_of in _PER_PE.items():
                if name == "samples" or not alone:
                    add(name, rows_of(view))
        for name, make in {} if alone else _WHOLE.items():
            if (made := make(run)) is not None:
                add(name, made if isinstance(made, pa.Table) else pa.Table.from_pandas(made, preserve_index=False))
    for name in () if alone else _WHOLE.keys() - tables.keys():
        (path / f"{name}.parquet").unlink(missing_ok=True)  # An earlier export's, which would pass for this run's.
    return [table.path for table in tables.values()]


def _check_directory(path: Path) -> None:
    if path.exists() and not path.is_dir():
        raise PcntrError(f"{path} is a file; give a directory, or a name that ends in .parquet for the samples alone")
    for file in (path / f"{name}.parquet" for name in (*_PER_PE, *_WHOLE)):
        try:
            ours = not file.exists() or b"pcntr" in (pyarrow.parquet.read_schema(file).metadata or {})
        except pa.ArrowInvalid:
            ours = False
        if not ours:
            raise PcntrError(f"{file} was not written by pcntr and would be lost; give another directory")


class _TableFile:
    def __init__(self, stack: contextlib.ExitStack, path: Path, first: pa.Table, about: str) -> None:
        self.path = path
        layout = first.schema.with_metadata({**(first.schema.metadata or {}), "pcntr": about})
        file = stack.enter_context(replacing(path))
        self._writer = stack.enter_context(pyarrow.parquet.ParquetWriter(file, layout, compression="zstd"))
        self._waiting: list[pa.Table] = []
        self._rows = 0
        stack.callback(self._flush)

    def add(self, table: pa.Table) -> None:
        self._waiting.append(table)
        self._rows += table.num_rows
        if self._rows >= _ROWS_PER_GROUP:
            self._flush()

    def _flush(self) -> None:
        if self._rows:
            self._writer.write_table(pa.concat_tables(self._waiting))
        self._waiting, self._rows = [], 0


def _file_rows(view: PEView, kind: schema.TableSchema) -> pa.Table:
    """The selected rows of a CSV file, with phases by name and `time` in seconds on the run's time line."""
    table = view.samples if kind is schema.SAMPLES else view.files.table(kind)
    keep = np.ones(table.rows, bool)
    columns: dict[str, pa.Array] = {}
    for name in kind.columns:
        if name in kind.text:
            labels = pa.array([label or None for label in table.labels[name]], pa.string())
            columns[name] = labels.take(table.codes[name])
        elif name == "phase":
            phases, which = np.unique(table.signed(name), return_inverse=True)
            columns[name] = pa.array([view.metadata.phase_name(id) for id in phases.tolist()], pa.string()).take(which)
            keep &= np.array([view.includes_phase(id) for id in phases.tolist()], bool)[which]
        else:
            counter = name in (*schema.SAMPLE_VALUES, *schema.PEER_VALUES, *messages.COUNTERS)
            columns[name] = pa.array(table.numbers[name] if counter else table.signed(name), mask=table.empty.get(name))
    if "time_ns" in columns:
        instants = view.files.on_time_line(table.signed("time_ns"))
        columns["time"] = pa.array(instants / 1e9)
        keep &= view.windows.contain(instants)
    if "context" in columns and (context := view.selection.context) is not None:
        keep &= np.array([label == context for label in table.labels["context"]], bool)[table.codes["context"]]
    return pa.table(columns).filter(pa.array(keep))


def _phase_spans(view: PEView) -> pa.Table:
    starts, ends, phases = view.phase_spans()
    keep = (phases != 0) & (view.windows.ns_before(ends) > view.windows.ns_before(starts))
    names = pa.array([view.metadata.phase_name(phase) for phase in phases[keep].tolist()], pa.string())
    return pa.table(
        {"pe": np.full(len(names), view.pe), "phase": names, "start": starts[keep] / 1e9, "end": ends[keep] / 1e9}
    )


def _pes(run: Run) -> pd.DataFrame:
    times = run.times()
    return times.assign(
        host=times["pe"].map(run.overview.hosts).astype("string"),
        start=times["pe"].map(run.overview.time_line.offsets_ns).astype("Float64") / 1e9,
    )


def _sites(run: Run) -> pa.Table:
    frame = run.sites()
    sizes = pa.array([of and list(of.items()) for of in frame.pop("sizes")], pa.map_(pa.uint64(), pa.uint64()))
    return pa.Table.from_pandas(frame, preserve_index=False).append_column("sizes", sizes)


def _account_sites(run: Run) -> pa.Table:
    frame = run.account().sites
    table = pa.Table.from_pandas(frame.drop(columns="waits_for"), preserve_index=False)
    return table.append_column("waits_for", pa.array(frame["waits_for"].tolist(), pa.list_(pa.int64())))


def _stacks(run: Run) -> pa.Table:
    frame = run.stacks()
    table = pa.Table.from_pandas(frame.drop(columns="path"), preserve_index=False)
    return table.append_column("path", pa.array(frame["path"].tolist(), pa.list_(pa.string())))


def _closeups(run: Run) -> pa.Table | None:
    """The samples of every close-up, under its `id`."""
    parts = ((id, _file_rows(part, schema.SAMPLES)) for view in run.views() for id, part in closeup_views(run, view))
    tables = [rows.add_column(0, "id", pa.array(np.full(rows.num_rows, id))) for id, rows in parts]
    return pa.concat_tables(tables) if tables else None


def _findings(run: Run) -> pd.DataFrame:
    dtypes = dict.fromkeys(("id", "severity", "site", "call", "message", "advice"), "string")
    dtypes |= dict.fromkeys(("seconds", "share"), "Float64")
    return frame_of([[getattr(finding, name) for name in dtypes] for finding in run.findings()], dtypes)


_PER_PE: dict[str, Callable[[PEView], pa.Table]] = {
    "samples": lambda view: _file_rows(view, schema.SAMPLES),
    "peers": lambda view: _file_rows(view, schema.PEERS),
    "calls": lambda view: _file_rows(view, schema.CALLS),
    "phases": _phase_spans,
    "messages": lambda view: _file_rows(view, schema.MESSAGES),
    "queues": lambda view: _file_rows(view, schema.QUEUES),
}
_WHOLE: dict[str, Callable[[Run], pd.DataFrame | pa.Table | None]] = {
    "pes": _pes,
    "totals": Run.totals,
    "sites": _sites,
    "findings": _findings,
    "account_sites": _account_sites,
    "account_waits": lambda run: run.account().waits,
    "account_stretches": lambda run: run.account().stretches,
    "account_pes": lambda run: run.account().pes,
    "states": Run.states,
    "functions": Run.functions,
    "stacks": _stacks,
    "closeups": lambda run: run.closeups() if closeups.found(run) else None,
    "closeup_samples": _closeups,
    "waits": lambda run: run.waits().instances if run.waits().available else None,
    "synchronizations": lambda run: run.waits().synchronizations if run.waits().available else None,
}
