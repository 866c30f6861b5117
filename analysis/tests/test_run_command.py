"""`pcntr run` around shell commands. The integration tests run it around real jobs."""

import os
import signal
import subprocess
import sys

import pytest

from pcntr.summary import summarize

CLAIM = 'mkdir -p "$PCNTR_OUTPUT"; echo "$PCNTR_RUN_ID.7" > "$PCNTR_OUTPUT/run-id"'


def script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


@pytest.fixture
def start(tmp_path):
    """A `pcntr` that is a link into another directory, with a shim beside the link."""
    real = script(tmp_path / "venv/pcntr", f"#!{sys.executable}\nfrom pcntr.cli import main\nmain()\n")
    script(tmp_path / "bin/pcntr-exec", '#!/bin/sh\nSHIM=beside exec "$@"\n')
    (tmp_path / "bin/pcntr").symlink_to(real)
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PCNTR_", "LC_", "LANG"))}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return lambda *words: subprocess.Popen(
        ["bin/pcntr", "run", *words], cwd=tmp_path, env=environment | {"PATH": os.defpath}, text=True, **pipes
    )


def test_the_job_gets_its_settings_arguments_and_streams(start, tmp_path):
    program = f'{CLAIM}; cat; echo "$SHIM $PCNTR_OUTPUT $PCNTR_INTERVAL $PCNTR_WAITS $0 $1$LC_CTYPE"; exit 7'
    job = start("-o", "my run", "--interval", "1ms", "--waits", "--", "sh", "-c", program, "-o", "$HOME *")
    out, err = job.communicate("input\n", timeout=60)
    assert (job.returncode, out) == (7, f"input\nbeside {tmp_path}/my run 1ms 1 -o $HOME *\n")
    assert err.startswith(f"pcntr: the run is in {tmp_path}/my run\n")


def test_a_later_run_is_found_in_its_subdirectory(start, tmp_path):
    start("sh", "-c", CLAIM).communicate(timeout=60)
    (first,) = tmp_path.glob("pcntr-run-*")
    _, err = start("-o", first, "sh", "-c", 'mkdir "$PCNTR_OUTPUT/$PCNTR_RUN_ID.8"').communicate(timeout=60)
    (later,) = first.glob("*.8")
    assert err.startswith(f"pcntr: the run is in {later}\n")


@pytest.mark.parametrize(("trap", "status"), [("", 128 + signal.SIGTERM), ("trap 'exit 9' TERM;", 9)])
def test_a_signal_reaches_the_job(start, trap, status):
    job = start("sh", "-c", f"{trap} echo ready; while :; do sleep 0.05; done")
    assert job.stdout.readline() == "ready\n"
    job.terminate()
    _, err = job.communicate(timeout=60)
    assert job.returncode == status
    assert "no data" in err


def test_the_shim_is_also_found_beside_the_real_file_and_its_absence_is_named(start, tmp_path):
    (tmp_path / "bin/pcntr-exec").unlink()
    assert "pcntr-exec is neither beside" in start("true").communicate(timeout=60)[1]
    script(tmp_path / "venv/pcntr-exec", "#!/bin/sh\necho real\n")
    assert start("true").communicate(timeout=60)[0] == "real\n"


@pytest.mark.parametrize(("end", "status"), [("exit 0", 0), ("exit 7", 7), ("kill -9 $$", 137)])
def test_the_run_keeps_the_launchers_exit_status(start, tmp_path, handmade, end, status):
    made = handmade()
    assert made.load().exit_status is None
    start("-o", made.directory, "sh", "-c", f"{CLAIM}; {end}").communicate(timeout=60)
    assert summarize(made.load())["exit_status"] == status
