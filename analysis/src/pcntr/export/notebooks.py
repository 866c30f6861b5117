"""The notebooks that ship with the package."""

import json
import os
from pathlib import Path

from pcntr.errors import PcntrError
from pcntr.output import replacing

# From the root of a checkout. The shipped notebooks open it too, from their own directory.
DEMO_RUN = "demo/after"


def demo_run() -> str:
    """The run that scripts/demo leaves, if the working directory is the root of its checkout."""
    if not os.path.isdir(DEMO_RUN):
        raise PcntrError(
            f"no run was named, and there is no {DEMO_RUN} here. Name one, as in `pcntr notebooks RUN`, "
            "or run scripts/demo and then this command at the root of pcntr's checkout"
        )
    return DEMO_RUN


def shipped() -> list[Path]:
    package = Path(__file__).parents[1]
    # A wheel has them inside the package, and the source tree beside src/.
    for folder in (package / "notebook_files", package.parent.parent / "notebooks"):
        if found := sorted(folder.glob("*.ipynb")):
            return found
    raise PcntrError(f"the notebooks are missing from {package}; install pcntr again")


def copy_notebooks(run: str | os.PathLike[str], directory: Path, overwrite: bool = False) -> dict[Path, bool]:
    """Copies each into `directory`, set to open `run`. Returns whether each was written: an edited copy is kept."""
    written = {}
    for source in shipped():
        notebook = json.loads(source.read_bytes())
        for cell in notebook["cells"]:
            if "parameters" in cell["metadata"].get("tags", ()):
                cell["source"] = [
                    f"RUN = {os.path.abspath(run)!r}" + ("\n" if line.endswith("\n") else "")
                    if line.startswith("RUN =")
                    else line
                    for line in cell["source"]
                ]
        data, copy = (json.dumps(notebook, indent=1) + "\n").encode(), directory / source.name
        written[copy] = overwrite or not copy.exists() or copy.read_bytes() == data
        if written[copy]:
            with replacing(copy) as file:
                file.write(data)
    return written
