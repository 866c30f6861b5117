"""`examples/study`, in its quick mode."""

import pandas as pd
import pytest

from example_programs import examples_of, has_feature
from harness import MPI_RUNTIMES, ROOT, SHMEM_RUNTIMES, Runtime, execute


def study(folder, *words, env=None):
    programs = {examples_of(Runtime(name)) for name in (MPI_RUNTIMES[0], SHMEM_RUNTIMES[0])}.pop()
    command = [ROOT / "examples" / "study", *words, "--quick", "-o", folder]
    return execute(command, {"STUDY_PROGRAMS": str(programs), **(env or {})})


def pictures_in(folder):
    return {path.stem for path in folder.glob("*.png") if path.read_bytes().startswith(b"\x89PNG")}


@pytest.mark.long
def test_sort_study(tmp_path):
    result = study(tmp_path, "sort")
    assert result.returncode == 0, result.stderr
    assert pictures_in(tmp_path) == {"signatures", "interleaving", "schedules", "scaling", "stencil", "collector"}
    table = {path.stem: pd.read_csv(path) for path in tmp_path.glob("*.csv")}

    signatures = table["signatures"]
    assert signatures["contexts"].tolist() == [1, 1, 1, 1, 2, 4, 2, 4]
    assert signatures["peak_reads"].tolist() == [1, 1, 4, 4, 1, 1, 2, 1]
    assert signatures["peak_writes"].tolist() == [1, 4, 4, 4, 2, 1, 2, 1]
    assert "no-read-write-overlap" in signatures["findings"][2]
    assert table["schedules"]["recognised_as"].tolist() == ["round-robin", "incast", "permuted"]
    assert table["scaling"]["variant"].tolist() == signatures["variant"].tolist()
    assert (table["scaling"]["median_ms"] > 0).all()
    assert table["stencil"].to_numpy().tolist() == [[4, 6, 4], [6, 8, 6], [4, 6, 4]]
    assert table["collector"]["interval_ms"].tolist() == [0.1] * 3
    assert (table["collector"]["rows_kept"] > 0).all()


@pytest.mark.long
def test_halo_study(tmp_path):
    result = study(tmp_path, "halo")
    assert result.returncode == 0, result.stderr
    assert pictures_in(tmp_path) == {"times"}
    forms = ["send-receive", "fence", "pscw-new-window", "pscw", "dynamic", "notify", "put-flag"]
    if has_feature(Runtime(SHMEM_RUNTIMES[0]), "defined SHMEM_SIGNAL_SET"):
        forms.append("put-signal")
    else:
        assert "note: put-signal: this form needs" in result.stderr
    times = pd.read_csv(tmp_path / "times.csv")
    assert times["form"].tolist() == forms
    for axis in ("x", "y", "both"):
        assert times.eval(f"0 < {axis}_min_us <= {axis}_avg_us <= {axis}_max_us").all()
    assert times["both_avg_us"].tolist() == pytest.approx((times["x_avg_us"] + times["y_avg_us"]).tolist(), abs=0.03)
    found = pd.read_csv(tmp_path / "findings.csv").set_index("form")
    for finding, form in (("window-churn", "pscw-new-window"), ("unneeded-sync", "fence")):
        assert found.index[found["findings"].str.contains(finding)].tolist() == [form]
    assert found["unneeded_sync_%"][["fence", "pscw"]].tolist() == pytest.approx([200 / 3, 0])


def test_a_job_that_does_not_verify_stops_the_study(tmp_path):
    result = study(tmp_path, "sort", "--part", "scaling", env={"STUDY_MPI_LAUNCHER": "true {pes}"})
    assert result.returncode == 1
    assert "true 4" in result.stderr
    assert list(tmp_path.iterdir()) == []
