import ast
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from test_account import late_at_barrier

from generate_run import generate
from pcntr.export.notebooks import DEMO_RUN, shipped

NAMES = ["account", "load-imbalance", "overhead", "overlap", "pending-operations", "schedule-progression"]


@pytest.fixture(autouse=True)
def own_jupyter(tmp_path, monkeypatch):
    for variable in ("IPYTHONDIR", "JUPYTER_RUNTIME_DIR", "JUPYTER_DATA_DIR"):
        monkeypatch.setenv(variable, str(tmp_path / variable))


@pytest.mark.long_variants
@pytest.mark.parametrize("name", NAMES)
def test_a_copy_runs_and_draws_each_of_its_plots(cli, tmp_path, name):
    run = generate(tmp_path / 'it\'s a "run" \\n', 8, 50, "incast")
    if name == "account":
        run = late_at_barrier(tmp_path / "late").load().path
    assert cli("notebooks", run).exit_code == 0
    notebook = nbformat.read(f"{run}-notebooks/{name}.ipynb", as_version=4)
    NotebookClient(notebook, timeout=180, startup_timeout=180).execute()
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    drawn = [any("image/png" in output.get("data", {}) for output in cell.outputs) for cell in code]
    assert drawn == ["pcntr.plot." in cell.source for cell in code]
    assert any(drawn)


def test_a_shipped_notebook_says_when_there_is_no_demo_run(tmp_path):
    """test/integration/test_demo.py opens each of them on a real one."""
    folder = tmp_path / "analysis" / "notebooks"
    folder.mkdir(parents=True)
    notebook = nbformat.read(shipped()[0], as_version=4)
    with pytest.raises(CellExecutionError) as raised:
        NotebookClient(notebook, timeout=180, startup_timeout=180).execute(cwd=folder)
    assert "Run scripts/demo" in raised.value.evalue
    openings = {nbformat.read(path, as_version=4).cells[2].source.partition("\nrun =")[0] for path in shipped()}
    assert len(openings) == 1 and f'"../../{DEMO_RUN}"' in openings.pop()


def test_without_a_run_the_command_takes_the_demos(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = cli("notebooks")
    assert (result.exit_code, list(tmp_path.iterdir())) == (1, [])
    assert "run scripts/demo" in result.stderr

    generate(tmp_path / DEMO_RUN, 2, 5, "incast")
    assert cli("notebooks").exit_code == 0
    for name in NAMES:
        parameters = nbformat.read(f"{DEMO_RUN}-notebooks/{name}.ipynb", as_version=4).cells[1]
        assert parameters.source.startswith(f"RUN = {str(tmp_path / DEMO_RUN)!r}\n")


def test_they_are_stored_without_outputs_and_hold_no_logic():
    assert [path.stem for path in shipped()] == NAMES
    logic = (ast.FunctionDef, ast.Lambda, ast.For, ast.While, ast.If, ast.IfExp, ast.BinOp, ast.comprehension)
    for path in shipped():
        notebook = nbformat.read(path, as_version=4)
        nbformat.validate(notebook)
        for before, cell in zip(notebook.cells, notebook.cells[1:], strict=False):
            if cell.cell_type == "code":
                assert (cell.outputs, cell.execution_count) == ([], None)
                assert not any(isinstance(node, logic) for node in ast.walk(ast.parse(cell.source)))
                assert "pcntr.plot." not in cell.source or before.cell_type == "markdown"


def test_the_users_changes_are_kept(cli, handmade, tmp_path):
    run, folder = handmade().write(), tmp_path / "mine"
    cli("notebooks", run, "-o", folder)
    (folder / "overlap.ipynb").write_text("my work")
    result = cli("notebooks", run, "-o", folder)
    assert (result.stderr.count("kept"), (folder / "overlap.ipynb").read_text()) == (1, "my work")
    cli("notebooks", run, "-o", folder, "--force")
    assert str(run) in (folder / "overlap.ipynb").read_text()
    result = cli("notebooks", tmp_path / "absent")
    assert (result.exit_code, (tmp_path / "absent-notebooks").exists()) == (1, False)


def test_a_wheel_built_from_the_sdist_has_them_and_the_reports_page(handmade, tmp_path):
    def build(target, source):
        subprocess.run(
            [sys.executable, "-m", "hatchling", "build", "-t", target, "-d", tmp_path / target],
            cwd=source,
            check=True,
            capture_output=True,
        )
        return next((tmp_path / target).iterdir())

    shutil.unpack_archive(build("sdist", Path(__file__).parents[1]), tmp_path / "source")
    with zipfile.ZipFile(build("wheel", next((tmp_path / "source").iterdir()))) as wheel:
        wheel.extractall(tmp_path / "site")
    run, environment = handmade().write(), os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    for command in ("notebooks", "report"):
        subprocess.run([sys.executable, "-m", "pcntr", command, run], env=environment, cwd=tmp_path, check=True)
    assert sorted(path.stem for path in (tmp_path / "run-notebooks").iterdir()) == NAMES
    assert "<h2>Findings</h2>" in (run / "report.html").read_text()
