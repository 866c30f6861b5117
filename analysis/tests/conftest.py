import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from handmade import HandmadeRun
from hypothesis import HealthCheck, settings

import pcntr
from pcntr.cli import main

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.register_profile("long", settings.get_profile("quick"), derandomize=False, max_examples=1000)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    """Tests leave the user's cache alone, and the processes that they start import the package under test."""
    directory = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("XDG_CACHE_HOME", str(directory))
    monkeypatch.setenv("MPLCONFIGDIR", str(tmp_path_factory.getbasetemp() / "matplotlib"))
    monkeypatch.setenv("PYTHONPATH", str(Path(pcntr.__file__).parents[1]), prepend=os.pathsep)
    return directory / "pcntr"


@pytest.fixture
def handmade(tmp_path):
    """`handmade(pes)` starts a run directory that the test fills row by row."""
    return lambda pes=1, name="run": HandmadeRun(tmp_path / name, pes)


@pytest.fixture
def cli():
    return lambda *words: CliRunner().invoke(main, [str(word) for word in words], catch_exceptions=False)
