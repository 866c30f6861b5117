"""What the tests of the manual's commands share."""

import os
import re

from harness import ROOT

LAUNCHERS = {"oshrun": "openmpi-shmem", "mpiexec": "openmpi", "mpirun": "openmpi"}


def blocks_with_leads(page, language=r"\w+"):
    """The line before each fenced block, its language and its text. Indented blocks are not meant to be run."""
    return re.findall(rf"([^\n]*)\n\n```({language})\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def blocks(page, language):
    return [text for _, _, text in blocks_with_leads(page, language)]


def write_launchers(folder, names=LAUNCHERS):
    """Each takes `-n PES PROGRAM`, and starts Open MPI in the way that suits this machine."""
    folder.mkdir()
    for name in names:
        launch = f'shift; PATH="{os.environ["PATH"]}" exec "{ROOT}/scripts/launch" {LAUNCHERS[name]} "$@"'
        (folder / name).write_text(f"#!/bin/sh\n{launch}\n")
        (folder / name).chmod(0o755)
    return folder
