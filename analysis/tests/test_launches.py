"""Directories that several jobs wrote to, and runs that were compressed."""

import gzip
import json
import os
import shutil
import tarfile

import pytest
from layouts import in_host_layout
from test_calibration import parsed

import pcntr
from generate_run import generate
from pcntr import RunError, calibration
from pcntr.live.job import Job


def launch(directory, run_id, pes, second, layout="pe"):
    """A job that started at that second. Like pcntr, it takes a subdirectory if the directory has an owner."""
    folder = directory / run_id if (directory / "run-id").exists() else directory
    made = generate(folder if layout == "pe" else directory.with_name(f"made-{run_id}"), pes, samples=3)
    for path in made.glob("pe-??????.json"):
        metadata = json.loads(path.read_text()) | {"run_id": run_id}
        for instant in ("start", "last"):
            metadata["clock"][instant]["realtime_ns"] += second * 10**9
        path.write_text(json.dumps(metadata))
    (made / "run-id").write_text(f"{run_id}\n")
    (made / "launcher.json").write_text(json.dumps({"exit_status": pes}))
    return made if layout == "pe" else in_host_layout(made, folder)


@pytest.fixture(params=["pe", "host"])
def run(tmp_path, request):
    """Neither the ids, nor the order of writing, nor the files' times tell which is the newest."""
    for run_id, pes, second in (("m-1", 2, 10), ("a-3", 4, 30), ("z-2", 3, 20)):
        launch(tmp_path / "run", run_id, pes, second, request.param)
    for path in (tmp_path / "run/a-3").iterdir():
        os.utime(path, (0, 0))
    return tmp_path / "run"


NOTE = "showing the newest launch, run/a-3; also here: run/z-2, run/m-1"


def test_load_takes_the_newest_and_each_launch_can_be_named(run, caplog):
    for _from_the_cache in range(2):
        for name, pes in (("", 4), ("m-1", 2), ("z-2", 3), ("a-3", 4)):
            loaded = pcntr.load(run / name, cache=True)
            assert (len(loaded.totals()), loaded.exit_status, loaded.warnings) == (pes, pes, [])
            assert loaded.path == str(run / (name or "a-3"))
    assert caplog.messages == [f"pcntr: {NOTE}"] * 2
    with pytest.raises(RunError, match="x-9 does not exist"):
        pcntr.load(run / "x-9")


@pytest.mark.long_variants
def test_every_command_says_once_which_launch_it_took(run, cli, tmp_path):
    for words in (
        ["summary", run],
        ["summary", run, "--json"],
        ["top", run],
        ["compare", run / "m-1", run],
        ["export", run, "--format", "perfetto", "-o", tmp_path / "trace.json"],
    ):
        assert cli(*words).output.count(NOTE) == 1, words
    assert json.loads((tmp_path / "trace.json").read_text())["metadata"]["run_id"] == "a-3"
    assert [of["pes"] for of in json.loads(cli("compare", run / "m-1", run, "--json").stdout)["runs"]] == [2, 4]


def test_a_report_does_not_cost_the_first_launch_its_name(tmp_path, cli):
    run = launch(tmp_path / "run", "m-1", 1, 10)
    launch(run, "a-2", 2, 20)
    assert cli("report", run / "m-1").exit_code == 0
    assert "m-1" in (page := cli("report", run / "m-1", "-o", "-").stdout) and "The run is empty" not in page
    assert pcntr.load(run / "m-1").pes == 1


def test_each_launch_has_its_own_source_lines(run):
    for name, folder in (("first", run), ("newest", run / "a-3")):
        module = pcntr.load(run).metadata()["modules"][0]
        offset = str(pcntr.load(run).files(0).sites.sites[0].key.offset)
        module["addresses"] = {offset: [{"function": name, "file": f"{name}.c", "line": 1}]}
        (folder / "symbols.json").write_text(json.dumps({"format": 1, "modules": [module]}))
    files = [set(pcntr.load(run / name).sites()["file"].dropna()) for name in ("m-1", "z-2", "")]
    assert files == [{"first.c"}, set(), {"newest.c"}]


def test_a_spawned_group_is_read_only_by_name(run):
    spawned = launch(run, "s-4", 1, 40)
    (spawned / ".spawned-00ff").touch()
    assert (pcntr.load(run).launch_note, pcntr.load(spawned).pes) == (NOTE, 1)


def test_a_spawned_group_that_owns_the_directory_gives_way_to_its_parent(tmp_path):
    run = launch(tmp_path / "run", "s-1", 1, 20)
    (run / ".spawned-00ff").touch()
    launch(run, "p-1", 2, 10)
    assert (pcntr.load(run).pes, pcntr.load(run / "s-1").pes) == (2, 1)


def test_a_launch_that_is_still_in_init_is_the_newest(run):
    metadata = pcntr.load(run).metadata()
    note = {key: metadata[key] for key in ("format", "pe", "pes", "host")} | {"run_id": "i-4"}
    last = {name: ns + 60 * 10**9 for name, ns in metadata["clock"]["last"].items()}
    note |= {"init": {"call": "MPI_Init", "ns": 10**9, "returned": False}, "clock": {"last": last}}
    (run / "i-4").mkdir()
    (run / "i-4/pe-000000.init.json").write_text(json.dumps(note))
    assert pcntr.load(run).launch_note == "showing the newest launch, run/i-4; also here: run/a-3, 1 more, run/m-1"


def test_later_launches_are_found_after_the_first_was_deleted(run):
    for path in filter(os.path.isfile, run.iterdir()):
        path.unlink()
    assert pcntr.load(run).run_id == "a-3"


@pytest.mark.parametrize("inner", ["", "run"])
def test_the_directories_of_several_hosts_hold_launches_too(tmp_path, inner):
    """The second launch had a host that the first had not, where it owns the directory."""
    run = launch(tmp_path / "run", "m-1", 2, 10)
    second = launch(run, "a-2", 3, 20)
    for source, pe, place in ((run, 0, "a"), (run, 1, "b"), (second, 0, "a"), (second, 1, "b"), (second, 2, "c")):
        folder = tmp_path / "all" / place / inner / ("a-2" if source == second and place != "c" else "")
        folder.mkdir(parents=True, exist_ok=True)
        for path in (*source.glob(f"pe-00000{pe}.*"), source / "run-id", *[source / "launcher.json"] * (pe == 1)):
            shutil.copy(path, folder)
    for name, pes in (("", 3), ("a-2", 3), ("m-1", 2)):
        loaded = pcntr.load(tmp_path / "all" / name)
        assert (loaded.pes, loaded.complete, loaded.exit_status) == (pes, True, pes)


def test_a_calibration_beside_the_directory_serves_every_launch(run):
    calibration.save(parsed(), run.with_name("pcntr-calibration.json"))
    assert all(pcntr.load(run / name).calibration == parsed() for name in ("", "m-1", "z-2"))


def test_top_changes_to_a_job_that_starts_later(tmp_path):
    run = launch(tmp_path / "run", "m-1", 4, 10)
    job = Job(run)
    first = job.look()
    later = launch(run, "a-2", 2, 20)
    assert job.look()["status"] == Job(later).look()["status"] != first["status"][:2]
    assert Job(run / "m-1").look() == first | {"later_runs": [later.name]}


def compress(path):
    path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
    path.unlink()


def test_no_compressed_file_reads_as_a_missing_one(run):
    newest = run / "a-3"
    (newest / "symbols.json").write_text("{}")
    for path in sorted(set(newest.iterdir()) - {newest / "run-id"}):
        data = path.read_bytes()
        compress(path)
        with pytest.raises(RunError, match=f"{path}.gz is compressed; .*gunzip -r {run}$"):
            pcntr.load(run)
        path.write_bytes(data)
    assert pcntr.load(run).complete


@pytest.mark.parametrize("part", ["", "a-3"])
def test_a_compressed_launch_is_not_passed_over_for_an_older_one(run, cli, part):
    for path in filter(os.path.isfile, list((run / part).rglob("*"))):
        compress(path)
    for command in ("summary", "top", "report", "notebooks"):
        assert "is compressed; unpack the run first: gunzip -r" in cli(command, run).stderr


def test_an_archive_is_named_as_one(run, cli):
    with tarfile.open(f"{run}.tar.gz", "w:gz") as archive:
        archive.add(run, "run")
    assert cli("summary", f"{run}.tar.gz").stderr.endswith(f"give the run's directory: tar -xf {run}.tar.gz\n")


def lone(directory, run_id, rank, second, **changes):
    """A job of one PE, which its launcher took for one of two processes."""
    path = launch(directory, run_id, 1, second) / "pe-000000.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"launched_as": {"pe": rank, "pes": 2}} | changes))


def test_pes_that_started_alone_are_forgotten_once_the_job_is_launched_well(tmp_path, cli):
    run, sandia = tmp_path / "run", [{"api": "shmem", "name": "Sandia OpenSHMEM 1.5"}]
    for rank in range(2):
        lone(run, f"m-{rank}", rank, 10, runtimes=sandia)
    for command in ("summary", "top"):
        text = " ".join(cli(command, run).output.split())
        assert "each PE started alone, as a job of one PE" in text and "OSHRUN_LAUNCHER=" in text
    launch(run, "a-2", 2, 20)
    assert pcntr.load(run).launch_note.startswith("showing the newest launch, run/a-2")
    assert "started alone" in pcntr.load(run / "m-1").launch_note


def test_pes_that_started_alone_on_disks_of_their_own(tmp_path):
    for rank in range(2):
        lone(tmp_path / f"node{rank}", f"m-{rank}", rank, 10)
    with pytest.raises(RunError, match=r"holds several runs because each \w+ started alone.*give one of .*node0"):
        pcntr.load(tmp_path)


@pytest.mark.parametrize(
    "second",
    [
        {"command": ["./other"]},
        {"job": {"id": "4711", "step": "1"}},
        {"launched_as": {"pe": 0, "pes": 2}},
        {"launched_as": {"pe": 1, "pes": 3}},
        {"launched_as": {"pe": "1", "pes": [2]}},
        {"launched_as": None},
    ],
    ids=str,
)
def test_jobs_of_one_pe_that_are_not_of_one_launch(tmp_path, second):
    lone(tmp_path / "run", "m-1", 0, 10)
    lone(tmp_path / "run", "a-2", 1, 20, **second)
    assert pcntr.load(tmp_path / "run").launch_note.startswith("showing the newest launch")
