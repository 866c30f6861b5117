"""A calibration file whose values were typed by hand."""

import json
import re

import pytest
from test_calibration import parsed

from pcntr import calibration
from pcntr.calibration.storage import to_json


def edited(tmp_path, old, new, **machine):
    text = to_json(parsed(**machine))
    assert old in text
    (tmp_path / "costs.json").write_text(text.replace(old, new))
    return calibration.load(tmp_path / "costs.json")


@pytest.mark.parametrize("word", ["mpi", "allocate", "put", "fetching_atomic", "fence"])
def test_letter_case_does_not_matter(tmp_path, word):
    assert edited(tmp_path, f'"{word}"', f'"{word.upper()}"') == parsed()


def test_a_format_in_quotes_is_read(tmp_path):
    assert edited(tmp_path, '"format": 1', '"format": "1"') == parsed()


@pytest.mark.parametrize("spelling", ['"false"', '"FALSE"', "0"])
def test_false_in_quotes_is_not_true(tmp_path, spelling):
    assert edited(tmp_path, "false", spelling, locality="between_hosts") == parsed(locality="between_hosts")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"mpi"', '"openmpi"', "api is 'openmpi', and must be one of mpi, shmem"),
        ("true", "null", "same_host is None"),
        ('"put"', '"puts"', "a transfer is 'puts'"),
        ('"fence"', '"fences"', "a synchronization is 'fences'"),
        ('"allocate"', '"shared"', "window is 'shared'"),
    ],
)
def test_an_unknown_value_is_named(tmp_path, old, new, cause):
    with pytest.raises(calibration.CalibrationError, match=re.escape(cause)):
        edited(tmp_path, old, new)


def test_a_second_model_of_the_same_thing_is_refused(tmp_path):
    document = json.loads(to_json(parsed()))
    (tmp_path / "costs.json").write_text(json.dumps(document | {"models": document["models"] * 2}))
    with pytest.raises(calibration.CalibrationError, match="two models"):
        calibration.load(tmp_path / "costs.json")
