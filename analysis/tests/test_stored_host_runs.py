"""Real runs of format 2, taken apart into format 1 by the manual's rules alone, give the same in every command."""

import json
import shutil
import zlib
from pathlib import Path

import pandas as pd
import pytest
from layouts import assert_same_run

import pcntr
from pcntr import schema

STORED = Path(__file__).parents[2] / "test/runs/format-2"


def records_in_force(run):
    lines = [line for path in run.glob("*.jsonl") for line in path.read_bytes().splitlines() if line.strip()]
    records = [json.loads(line) for line in lines]
    assert [int(record["crc32"], 16) for record in records] == [zlib.crc32(line[20:]) for line in lines]
    records.sort(key=lambda record: record["version"])
    return {(record["pe"], record["part"]): record["value"] for record in records}


def rows_of(run, pe, kind, records):
    is_event = not any(run.glob(f"*.{kind.suffix}"))
    suffix = "events.csv" if is_event else kind.suffix
    appended = pd.concat(pd.read_csv(path, dtype=str) for path in run.glob(f"*.{suffix}"))
    held = records.get((pe, "sites" if kind is schema.PEERS else "latest"), {}).get(suffix)
    rows = pd.DataFrame([line.split(",") for line in (held or "").splitlines()], columns=appended.columns)
    if kind is not schema.PEERS or held is None:
        rows = pd.concat([appended[appended.pe == str(pe)], rows])
    if is_event:
        rows = rows[rows.table == kind.suffix.removesuffix(".csv")]
    return rows.reindex(columns=kind.columns)


def in_default_layout(run, target):
    shutil.copytree(run, target, ignore=shutil.ignore_patterns("host-*"))
    records = records_in_force(run)
    for pe in {pe for pe, _ in records}:
        sites = {key: value for key, value in records[pe, "sites"].items() if key != schema.PEERS.suffix}
        (target / schema.file_name(pe, "json")).write_text(json.dumps(records[pe, "metadata"] | {"format": 1}))
        (target / schema.file_name(pe, "sites.json")).write_text(json.dumps(sites))
        for kind in schema.TABLES:
            if len(rows := rows_of(run, pe, kind, records)):
                rows.to_csv(target / schema.file_name(pe, kind.suffix), index=False)
    return target


@pytest.mark.long
@pytest.mark.parametrize("name", ["halo", "killed"])
def test_every_command_gives_the_same(tmp_path, monkeypatch, cli, name):
    """The report takes long to draw, and shows only what `assert_same_run` compares."""
    shared = shutil.copytree(STORED / name, tmp_path / "shared" / "run")
    own = in_default_layout(shared, tmp_path / "own" / "run")
    assert_same_run(pcntr.load(own), pcntr.load(shared))

    def outputs(run):
        monkeypatch.chdir(run.parent)
        printed = [cli(*words).stdout for words in (["summary", "run"], ["compare", "run", "run", "--json"])]
        top = json.loads(cli("top", "run", "--json").stdout)
        for export in ("perfetto", "paraver", "parquet"):
            cli("export", "run", "--format", export, "-o", export)
        made = [path for path in sorted(Path().rglob("*")) if path.is_file() and path.parts[0] != "run"]
        assert len(made) > 5 and all(printed)
        texts = {
            str(path): pd.read_parquet(path).to_csv() if path.suffix == ".parquet" else path.read_text()
            for path in made
        }
        texts |= {"printed": "".join(printed), "top": json.dumps(top)}
        return {name: text.replace(str(run.parent), "") for name, text in texts.items()}

    ours, theirs = outputs(own), outputs(shared)
    assert ours.keys() == theirs.keys()
    assert [name for name in ours if ours[name] != theirs[name]] == []
