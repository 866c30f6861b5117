"""`pcntr run` finds its run although NFS remembers which names were absent."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

CLAIM = 'mkdir -p "$PCNTR_OUTPUT"; echo "$PCNTR_RUN_ID" > "$PCNTR_OUTPUT/run-id"'


def run_on_nfs(folder, mount, absent, *options):
    (folder / "pcntr-exec").write_text('#!/bin/sh\nexec "$@"\n')
    (folder / "pcntr-exec").chmod(0o755)
    client = [sys.executable, Path(__file__).with_name("nfs_client.py"), mount, absent]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PCNTR_")}
    environment["PATH"] = f"{folder}:{os.defpath}"
    command = [*client, "run", *options, "sh", "-c", CLAIM]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=True).stderr


@pytest.mark.parametrize("mount", ["cto", "nocto"])
def test_the_default_name_is_not_looked_up_before_the_job(tmp_path, mount):
    said = run_on_nfs(tmp_path, mount, "")
    (run,) = tmp_path.glob("pcntr-run-*")
    assert said == f"pcntr: the run is in {run}\n"
    assert (run / "launcher.json").exists()


@pytest.mark.parametrize("absent", ["runs", "runs/new", "runs/new/run-id"])
def test_a_name_that_was_removed_or_asked_for_just_before(tmp_path, absent):
    said = run_on_nfs(tmp_path, "cto", tmp_path / absent, "-o", "runs/new")
    assert said == f"pcntr: the run is in {tmp_path}/runs/new\n"
    assert (tmp_path / "runs/new/launcher.json").exists()
