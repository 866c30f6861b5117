"""`pcntr calibrate` on real jobs. Times are checked only for what holds on a busy machine too."""

import json

import pytest

from harness import MPI_RUNTIMES, Runtime, execute
from pcntr import calibration

KINDS = ["put", "get", "atomic", "fetching_atomic"]


def calibrate(runtime, folder, launcher, *options):
    command = [runtime.prefix / "bin" / "pcntr", "calibrate", "--api", runtime.api, "--seconds", "0.5", *options]
    return execute([*command, "--", *launcher], cwd=folder)


def models_of(result, folder):
    assert result.returncode == 0, result.stderr
    return calibration.load(folder / calibration.FILE_NAME).models


def measured_at(fits):
    return {name: [x for x, _ in fit.points] for name, fit in fits.items()}


def assert_transfers(model, largest_atomic):
    sizes = [8 << power for power in range(20)]
    atomics = [size for size in sizes if size <= largest_atomic]
    fits = {kind: cost.fit for kind, cost in model.transfers.items()}
    assert measured_at(fits) == dict(zip(KINDS, [sizes, sizes, atomics, atomics], strict=True))
    for kind in ("put", "get"):
        # No machine copies 4 MiB in a microsecond.
        assert dict(fits[kind].points)[1 << 22] > 1e-6
        assert fits[kind].quality in ("good", "fair", "poor")
        assert 0 <= model.transfers[kind].overlap <= 1


def test_mpi(mpi, tmp_path, out):
    result = calibrate(mpi, tmp_path, mpi.launcher(2))
    (model,) = models_of(result, tmp_path)
    assert (model.api, model.same_host, model.pes, model.hosts, model.window) == ("mpi", True, 2, 1, "allocate")
    assert_transfers(model, 1 << 16)
    assert model.synchronization.keys() == {"window", "fence", "pscw", "lock_shared", "lock_exclusive", "flush"}
    assert f"MPI within a host: {model.runtime}, 2 PEs" in result.stdout
    assert "MPI between hosts: not measured" in result.stdout
    run = mpi.watch(out, 2, mpi.compile("mpi_ring.c"), 1).run
    assert [runtime["name"] for runtime in run.metadata()["runtimes"]] == [model.runtime]


def test_shmem(shmem, tmp_path, out):
    result = calibrate(shmem, tmp_path, shmem.launcher(2), "--json")
    (model,) = models_of(result, tmp_path)
    assert (model.api, model.same_host, model.window) == ("shmem", True, None)
    assert_transfers(model, 8)
    assert model.transfers["atomic"].per_byte is None
    assert measured_at(model.synchronization) == {"barrier": [2], "allocate": [2], "lock_exclusive": [1], "quiet": [1]}
    assert json.loads(result.stdout) == json.loads((tmp_path / calibration.FILE_NAME).read_text())
    run = shmem.watch(out, 2, shmem.compile("shmem_ring.c"), 1).run
    assert model.runtime in [runtime["name"] for runtime in run.metadata()["runtimes"]]


def test_two_hosts_give_two_models(tmp_path):
    mpi = Runtime(MPI_RUNTIMES[0])
    names = mpi.compile("two_hosts.c", "-shared", "-fPIC", compiler="gcc")
    result = calibrate(mpi, tmp_path, [*mpi.launcher(5), "env", f"LD_PRELOAD={names}"], "--window", "create")
    within, between = models_of(result, tmp_path)
    assert [(model.same_host, model.hosts, model.window) for model in (within, between)] == [
        (True, 2, "create"),
        (False, 2, "create"),
    ]
    for model, ranks, neighbours in ((within, [2, 3], [1, 2]), (between, [2], [1])):
        points = measured_at(model.synchronization)
        assert (points["fence"], points["window"], points["pscw"]) == (ranks, ranks, neighbours)
        assert_transfers(model, 1 << 16)


@pytest.mark.parametrize(
    ("launcher", "options", "cause"),
    [
        (1, [], "needs at least two"),
        (["sh", "-c", '"$@" && "$@"', "twice"], [], "started 2 separate jobs"),
        (["no-such-launcher"], [], "cannot start no-such-launcher"),
        (["false"], [], "ended with status 1"),
        (["true"], [], "did not run the benchmark program"),
        (["sh", "-c", "exec sleep 60"], ["--timeout", "0.2"], "did not finish in 0.2 s"),
        (["true"], ["-o", "missing/file.json"], "cannot write missing/file.json"),
    ],
)
def test_a_failure_names_its_cause_and_saves_nothing(one_mpi, tmp_path, launcher, options, cause):
    if launcher == 1:
        launcher = one_mpi.launcher(1)
    elif "twice" in launcher:
        launcher = [*launcher, *one_mpi.launcher(1)]
    result = calibrate(one_mpi, tmp_path, launcher, *options)
    assert result.returncode == 1
    assert cause in result.stderr
    assert list(tmp_path.iterdir()) == []


def test_a_crash_after_the_last_measurement_loses_nothing(one_mpi, tmp_path):
    result = calibrate(one_mpi, tmp_path, ["sh", "-c", '"$@"; exit 139', "crash", *one_mpi.launcher(2)])
    (model,) = models_of(result, tmp_path)
    assert list(model.transfers) == KINDS
    assert "ended with status 139 after its last measurement" in result.stderr


def test_another_file_is_not_overwritten(one_mpi, tmp_path):
    (tmp_path / "notes.txt").write_text("my notes")
    result = calibrate(one_mpi, tmp_path, one_mpi.launcher(2), "-o", "notes.txt")
    assert result.returncode == 1
    assert "notes.txt is not a calibration" in result.stderr
    assert (tmp_path / "notes.txt").read_text() == "my notes"
