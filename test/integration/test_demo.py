"""scripts/demo tells its story on one screen, and leaves a report, four pictures and a run for the notebooks."""

import re

import matplotlib.image
import nbformat
from nbclient import NotebookClient

import pcntr
from harness import CUSTOM, MPI_RUNTIMES, ROOT, SHMEM_RUNTIMES, Runtime, environment, execute, succeed

# Building would install the libraries anew under the jobs of other tests.
DEMO = [ROOT / "scripts" / "demo", "--no-build"]


def check_story(printed, directory, source, call):
    lines = printed.splitlines()
    assert len(lines) < 60, printed
    (line,) = [number for number, text in enumerate((directory / source).read_text().splitlines(), 1) if call in text]
    findings = re.findall(r"^ +([a-z-]+)(?: at (\S+))?: major", printed, re.M)
    # Only a machine that is busy with something else, or another runtime's transport, may put a finding above it.
    excused = {"shared-cpu", *(("slow-transport", "emulated-rma") if CUSTOM else ())}
    assert next(found for found in findings if found[0] not in excused) == ("small-messages", f"{source}:{line}")

    story = [
        "pcntr run -o before",
        "pcntr summary before",
        "small-messages at",
        f"\n- +{re.escape(call)}",
        "pcntr run -o after",
        "pcntr compare before after",
        r"\nseconds .*\(-\d",
        r"small-messages +major.* -\n",
        r"Time at stake: \d.* Gain: \d.* under pcntr, and -?\d.* without it",
    ]
    assert re.search("(?s:.*)".join(story), printed), printed
    before, after = pcntr.load(directory / "before"), pcntr.load(directory / "after")
    assert before.seconds > 1.2 * after.seconds
    assert "pcntr" not in succeed(["objdump", "-p", directory / source.removesuffix(".c")]).partition("Dynamic")[2]


def check_files(directory):
    assert "small-messages" in (directory / "report.html").read_text()
    for name in ("pending", "overlap", "schedule", "imbalance"):
        # Axes and text are grey, so only data has colour.
        picture = matplotlib.image.imread(directory / f"{name}.png")
        assert (abs(picture[..., 2] - picture[..., 0]) > 0.1).sum() > 1000, name
    after = pcntr.load(directory / "after")
    exchange = after.closeups().iloc[0]
    assert exchange["whole"] and exchange["operations"] == 8 * after.pes**2


def check_notebooks(checkout):
    """Jupyter starts a notebook's kernel in the notebook's own directory."""
    folder = checkout / "analysis" / "notebooks"
    folder.mkdir(parents=True)
    own = {name: str(checkout / name) for name in ("IPYTHONDIR", "JUPYTER_RUNTIME_DIR", "JUPYTER_DATA_DIR")}
    # One kernel runs them all, since starting it is most of the time.
    shipped = [nbformat.read(path, as_version=4) for path in (ROOT / "analysis" / "notebooks").glob("*.ipynb")]
    sources = [cell.source for notebook in shipped for cell in notebook.cells if cell.cell_type == "code"]
    joined = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in sources])
    NotebookClient(joined, timeout=180, startup_timeout=180).execute(cwd=folder, env=environment(own))
    drawn = [any("image/png" in output.get("data", {}) for output in cell.outputs) for cell in joined.cells]
    assert len(shipped) == 6 and drawn == ["pcntr.plot." in source for source in sources]


def test_the_demo(tmp_path):
    env = environment()
    with_shmem = not CUSTOM or bool(env.get("OSHCC"))
    runtime = Runtime(SHMEM_RUNTIMES[0] if with_shmem else MPI_RUNTIMES[0])
    directory = tmp_path / "demo"
    directory.mkdir()
    (directory / "notes.txt").write_text("mine")

    result = execute([*DEMO, directory])
    assert (result.returncode, result.stderr) == (0, ""), result.stdout
    # With the line that announces the build.
    printed = f"\n{result.stdout}"
    check_story(printed, directory, *(("keys.c", "shmem_int_p(") if with_shmem else ("keys_mpi.c", "MPI_Put(")))
    check_files(directory)
    assert (directory / "notes.txt").read_text() == "mine"

    check_notebooks(tmp_path)
    succeed([runtime.prefix / "bin" / "pcntr", "notebooks"], cwd=tmp_path)
    assert str(directory / "after") in (directory / "after-notebooks" / "overlap.ipynb").read_text()


def test_a_wrong_option_gets_the_usage(tmp_path):
    result = execute([*DEMO, "--help"], cwd=tmp_path)
    assert result.returncode == 1 and "usage: scripts/demo" in result.stderr
    assert list(tmp_path.iterdir()) == []
