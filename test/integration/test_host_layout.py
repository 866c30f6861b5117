"""PCNTR_LAYOUT=host: what its files hold, and what becomes of them in bad places."""

import json
import re
import shlex
import subprocess
import time

import pandas as pd
import pytest
from full_disk import fill_a_disk
from shared_disk import shell_until, watch_with_meddling

import pcntr
from harness import ROOT, Runtime, environment, execute, first_launch, succeed
from pcntr import schema

HOST = {"PCNTR_LAYOUT": "host"}
OWN_FILES = ("samples", "peers", "states", "steps", "code", "closeups", "messages", "waits")
RANK = "${PMI_RANK:-$OMPI_COMM_WORLD_RANK}"


def rows_of(directory, suffix):
    """As a user without pcntr's reader gets them."""
    return pd.concat(pd.read_csv(path).query("whole == 1") for path in directory.glob(f"host-*.{suffix}"))


def writes_of(run):
    return list(run.totals(layer="call").sort_values("pe").issued_write)


def warning_ids(run, pe):
    return {warning["id"] for warning in run.metadata(pe)["warnings"]}


def faulty(runtime, *faults):
    """A shim under which rank N has the Nth fault of test/programs/faulty_disk.c."""
    library = runtime.compile("faulty_disk.c", "-D_GNU_SOURCE", "-shared", "-fPIC", name="libfaulty.so", compiler="gcc")
    cases = " ".join(f"{rank}) export FAULT='{fault}';;" for rank, fault in enumerate(faults))
    script = f'case {RANK} in {cases} esac; LD_PRELOAD={shlex.quote(str(library))} exec "$@"'
    return ["sh", "-c", script, "-", runtime.prefix / "bin" / "pcntr-exec"]


@pytest.fixture(scope="module")
def lone_pe(one_mpi):
    includes = ["-D_GNU_SOURCE", f"-I{ROOT}", f"-I{ROOT}/src"]
    program = one_mpi.compile("lone_pe.c", *includes, linked=True)

    def run(out, pe, pes, layout, host=None):
        own_name = ["unshare", "--map-root-user", "--uts"] if host else []
        env = {"PCNTR_OUTPUT": str(out), "PCNTR_LAYOUT": layout}
        result = execute([*own_name, program, pe, pes, *filter(None, [host])], env)
        assert result.returncode == 0, result.stderr
        return result.stderr

    return run


def test_all_files_are_made_at_the_start_and_hold_every_table(out, tmp_path):
    openmpi = Runtime("openmpi")
    early = tmp_path / "early"
    folder, listing = shlex.quote(str(out)), shlex.quote(str(early))
    look = shell_until(f"grep -qs ':0,.part.:.metadata' {folder}/*.jsonl", then=f"ls -Ai {folder} > {listing}")
    steps = [*look, "begin", "a", "put", 3, "flush", "end", "unexpected", 300, "sleep", 1100]
    program = [openmpi.prefix / "bin" / "pcntr-exec", openmpi.compile("mpi_script.c", linked=True)]
    env = HOST | {"PCNTR_WAITS": "1", "PCNTR_MAX_CONTEXTS": "1"}
    job = openmpi.launch(out, 3, *program, *steps, "window", 0, env=env)
    assert succeed(["ls", "-Ai", out]) == early.read_text() and len(list(out.iterdir())) == 13
    assert len(job.warnings) == 1 and "PCNTR_MAX_CONTEXTS" in job.warnings[0]
    assert job.run.metadata(2)["format"] == 2 and writes_of(job.run) == [3] * 3

    events = rows_of(out, "events.csv")
    for table in schema.TABLES:
        name = table.suffix.removesuffix(".csv")
        rows = rows_of(out, table.suffix) if name in OWN_FILES else events[events.table == name]
        if name in OWN_FILES:
            assert tuple(rows.columns) == (*table.columns, "whole")
        assert set(table.columns) <= set(rows.columns) and (len(rows) or name in ("sends", "trips"))
        assert rows.drop(columns=[*table.columns, "table", "whole"], errors="ignore").isna().all(axis=None)
        for pe in range(3):
            expected = job.run.metadata(pe)["tables"].get(table.suffix, {"rows": 0})["rows"]
            assert job.run.files(pe).table(table).rows == expected
            # The last row of calls can be provisional.
            assert expected - (name == "calls") <= (rows.pe == pe).sum() <= expected


def test_a_pe_killed_in_mid_write_spoils_no_other_rows(one_mpi, script, out):
    shim = faulty(one_mpi, "", "append samples.csv 1", "overwrite pes.jsonl 1", "append sites.jsonl 1", "")
    steps = ["barrier", *["put", 1000, "flush", "sleep", 30] * 10, "barrier"]
    env = HOST | {"PCNTR_BUFFER": "1", "PCNTR_INTERVAL": "5ms", "PCNTR_FABRIC": "off"}
    job = one_mpi.launch(out, 5, *shim, script, *steps, env=env)
    assert job.warnings == [] and not job.run.complete
    assert [pe for pe in range(5) if job.run.metadata(pe).get("finalize", {}).get("returned")] == [0, 4]
    writes = job.run.totals(layer="call").set_index("pe").issued_write
    assert (writes[0], writes[4]) == (10000, 10000)

    (path,) = out.glob("*.samples.csv")
    samples = pd.read_csv(path)
    (torn,) = samples[samples.whole != 1].itertuples()
    assert torn.pe == 1 and torn.time_ns not in set(job.run.files(1).frame(schema.SAMPLES).time_ns)
    for pe in (0, 4):
        whole = samples.query("whole == 1 and pe == @pe")
        assert len(whole) == job.run.metadata(pe)["tables"]["samples.csv"]["rows"]
        assert [site.calls for site in job.run.files(pe).sites.sites if site.key.call == "MPI_Put"] == [10000]


def test_a_killed_job_has_its_totals_sites_and_peers(one_mpi, script, out):
    steps = ["begin", "work", "put", 40, "flush", "put", 2, "barrier", "sleep", 2500, "kill", 9]
    job = one_mpi.watch_between_samples(out, 2, script, *steps, options=["--layout", "host"], check=False)
    assert job.returncode != 0 and not job.run.complete
    for row in job.totals():
        assert (row["issued_write"], row["completed_write"], row["peak_pending_write"], row["target"]) == (
            42,
            40,
            40,
            42,
        )
    assert [site.calls for site in job.run.files(1).sites.sites if site.key.call == "MPI_Put"] == [42]


def test_a_pe_that_ends_twice_has_its_peers_once(one_mpi, script, out):
    steps = ["register", "start", "put", 20, "flush", "stop", "start", "put", 300, "flush", "stop", "start", "stop"]
    job = one_mpi.launch(out, 2, script, *steps, env=HOST)
    assert job.run.complete and not job.run.warnings
    assert [(row["issued_write"], row["target"]) for row in job.totals()] == [(320, 320)] * 2
    assert list(rows_of(out, "peers.csv").query("pe == 1").writes) == [20, 300]


@pytest.mark.parametrize("loss", ["rm -r {0}", ": | tee {0}/host-*"])
def test_deleted_files_are_made_again_with_whole_totals(one_mpi, script, out, loss):
    before = ["put", 7, "flush", "sleep", 20, "put", 30, "send", 4, "flush", "sleep", 20, "window", 500]
    lose, after = loss.format(shlex.quote(str(out))), ["put", 1, "send", 1, "flush"]
    job = watch_with_meddling(one_mpi, script, out, before=before, command=lose, after=after, env=HOST)
    assert len(job.warnings) == 1 and "was deleted or cut short" in job.warnings[0]
    assert all(
        job.run.metadata(pe)["finished"] and warning_ids(job.run, pe) == {"directory-deleted"} for pe in range(2)
    )
    assert [(row["issued_write"], row["target"]) for row in job.totals()] == [(539, 539)] * 2
    assert list(rows_of(out, "messages.csv").groupby("pe").issued_send.sum()) == [5, 5]
    assert all(pd.read_csv(path).columns[-1] == "whole" for path in out.glob("*.csv"))


def test_a_full_disk(one_mpi, script, out, tmp_path):
    fill_a_disk(one_mpi, script, out, tmp_path, "76k", "--layout", "host")
    run = pcntr.load(out)
    assert not run.complete and any("No space left" in warning for warning in run.warnings)
    samples = rows_of(out, "samples.csv").query("layer == 'call'")
    assert (samples.bytes_written <= 8 * 180).all() and all(
        len(pd.read_csv(path).columns) for path in out.glob("*.csv")
    )


@pytest.mark.parametrize("layout", ["pe", "host"])
def test_a_full_quota_that_shows_only_on_closing(one_mpi, script, out, layout):
    shim = faulty(one_mpi, "", "close samples.csv 1")
    job = one_mpi.launch(out, 2, *shim, script, "put", 5, env={"PCNTR_LAYOUT": layout})
    (warning,) = job.warnings
    assert re.search(r"samples\.csv \(Disk quota exceeded\).*within your quota", warning)
    assert [warning_ids(job.run, pe) for pe in range(2)] == [set(), {"write"}]
    assert any("Disk quota exceeded" in warning for warning in job.run.warnings)


@pytest.mark.parametrize("case", ["late-start", "no-start"])
def test_a_pe_in_init(one_mpi, out, tmp_path, case):
    program = [one_mpi.prefix / "bin" / "pcntr-exec", one_mpi.compile("edges.c", "-pthread")]
    command = [str(word) for word in (*one_mpi.launcher(2), *program, case, tmp_path / "release")]
    env, deadline = environment(HOST | {"PCNTR_OUTPUT": str(out)}), time.monotonic() + 60
    with subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
        while time.monotonic() < deadline and not any(b'"init"' in path.read_bytes() for path in out.glob("*.jsonl")):
            time.sleep(0.1)
        (tmp_path / "release").touch()
    run = pcntr.load(out)
    if case == "late-start":
        assert (run.complete, run.warnings) == (True, []) and not list(out.glob("*/"))
        assert run.account().init_seconds > 1
    else:
        assert run.pes == 2 and any("did not return from MPI_Init" in warning for warning in run.warnings)


def test_spawned_processes_are_a_run_of_their_own(out):
    mpi = Runtime("openmpi-ofi-sockets")
    program = mpi.compile("mpi_spawn.c")
    job = mpi.watch(out, 1, program, program, env=HOST)
    ((warning,), (children,)) = job.warnings, out.glob("*/")
    assert warning.endswith(str(children)) and (job.run.pes, pcntr.load(children).pes) == (1, 2)
    assert pcntr.load(children).complete and not list(out.rglob("pe-*"))


@pytest.mark.parametrize(("first", "second"), [("host", "host"), ("host", "pe"), ("pe", "host")])
def test_runs_with_no_id_of_their_own_are_kept_apart(lone_pe, out, first, second):
    for layout, hosts in ((first, ["a", "b"]), (second, ["b", "a"])):
        for pe, host in enumerate(hosts):
            lone_pe(out, pe, 2, layout, host)
    runs = [pcntr.load(path) for path in (first_launch(out), *out.glob("*/"))]
    assert [[run.metadata(pe)["host"] for pe in range(2)] for run in runs] == [["a", "b"], ["b", "a"]]


def test_a_copied_run_without_its_id_is_left_alone(lone_pe, out):
    lone_pe(out, 0, 1, "host")
    (out / "run-id").unlink()
    before = {path: path.read_bytes() for path in out.glob("host-*")}
    lone_pe(out, 0, 1, "host")
    assert {path: path.read_bytes() for path in out.glob("host-*")} == before and len(list(out.glob("*/run-id"))) == 1


@pytest.mark.parametrize("layout", ["pe", "host"])
def test_a_compressed_run_is_left_alone(lone_pe, out, layout):
    lone_pe(out, 0, 1, layout)
    succeed(["gzip", "-r", out])
    lone_pe(out, 0, 1, layout)
    succeed(["gunzip", "-r", out])
    assert len(list(out.glob("*/run-id"))) == 1 and pcntr.load(out).complete


def test_any_name_of_a_host_is_kept_and_gets_files_of_its_own(lone_pe, out):
    hosts = ["../a b", "..,a\nb", '"é".' + "x" * 59]
    for pe, host in enumerate(hosts):
        lone_pe(out, pe, 3, "host", host)
    assert [pcntr.load(out).metadata(pe)["host"] for pe in range(3)] == hosts
    names = [re.fullmatch(r"host-([\w-]+)-[0-9a-f]{8}\.pes\.jsonl", path.name) for path in out.glob("*.pes.jsonl")]
    assert sorted(name[1] for name in names) == ["_____" + "x" * 59, "___a_b", "___a_b"]


def test_a_job_of_over_1024_pes_is_told_of_the_host_layout_once(lone_pe, tmp_path):
    cases = [(0, 1025, ""), (1, 1025, ""), (0, 1024, ""), (0, 1025, "host")]
    printed = [lone_pe(tmp_path / str(number), *case) for number, case in enumerate(cases)]
    assert printed[0].count("\n") == 1 and "PCNTR_LAYOUT=host" in printed[0] and printed[1:] == [""] * 3
    assert json.loads((tmp_path / "0" / "pe-000000.json").read_text())["warnings"] == []
