"""Whatever the files hold, the reader gives a result or a PcntrError. HYPOTHESIS_PROFILE=long searches for longer."""

import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

import pcntr
from generate_run import generate
from pcntr.present.results import results_of
from pcntr.present.text.summary import summary_lines
from pcntr.summary import summarize

SUFFIXES = ["samples.csv", "peers.csv", "phases.csv", "json", "sites.json"]
NUMBERS = st.sampled_from([0, 1, 2, 3, 5, -1, 2**31, 2**60, 2**62, 2**63, 2**64 - 1, 2**64])
CELLS = NUMBERS.map(str) | st.sampled_from(["", "pe", "fabric", "call", "win:0", "1e3", '"']) | st.text(max_size=4)
JSON = st.recursive(
    st.none() | st.booleans() | NUMBERS | st.floats() | st.text(st.characters(), max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=4,
)
WHERE = st.sampled_from([{}, {}, {"phase": "solve"}, {"start": "52ms"}, {"site": "shmem_putmem_nbi"}])


@pytest.fixture(scope="module")
def survives(tmp_path_factory):
    original = generate(tmp_path_factory.mktemp("fuzz") / "original", 4, samples=4, rounds=2)

    def check(suffix, damage, data):
        run = shutil.copytree(original, original.parent / "damaged", dirs_exist_ok=True)
        path = run / f"pe-00000{data.draw(st.integers(0, 1))}.{suffix}"
        path.write_bytes(damage(path.read_bytes()))
        try:
            loaded = pcntr.load(run).select(**data.draw(WHERE))
            summary = json.loads(json.dumps(summarize(loaded), allow_nan=False))
            text = "\n".join([*summary_lines(of := results_of(loaded)), *summary_lines(of, verbose=True)]).encode()
            samples = loaded.samples
        except pcntr.PcntrError as error:
            assert str(run) in str(error) or isinstance(error, pcntr.SelectionError)
        else:
            assert text and (samples["pe"] == 3).any()
            assert any(row["pe"] == 3 and row["issued_write"] for row in summary["totals"])

    return check


@pytest.mark.long
@given(st.sampled_from(SUFFIXES), st.data())
def test_any_bytes(survives, suffix, data):
    def damage(content):
        start = data.draw(st.integers(0, len(content)))
        end = start + data.draw(st.sampled_from([0, 1, 10, 100, len(content)]))
        return content[:start] + data.draw(st.binary(max_size=6)) + content[end:]

    survives(suffix, damage, data)


@pytest.mark.long
@given(st.sampled_from(SUFFIXES[:3]), st.data())
def test_any_cells(survives, suffix, data):
    def damage(content):
        rows = [line.split(",") for line in content.decode().splitlines()]
        for _ in range(data.draw(st.integers(1, 3))):
            row = rows[data.draw(st.integers(1, len(rows) - 1))]
            row[data.draw(st.integers(0, len(row) - 1))] = data.draw(CELLS)
        return "".join(",".join(row) + "\n" for row in rows).encode()

    survives(suffix, damage, data)


def places(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


@pytest.mark.long
@given(st.sampled_from(SUFFIXES[3:]), st.data())
def test_any_json_values(survives, suffix, data):
    def damage(content):
        document = json.loads(content)
        found = list(places(document))
        for _ in range(data.draw(st.integers(1, 6))):
            container, key = found[data.draw(st.integers(0, len(found) - 1))]
            container[key] = data.draw(JSON)
        return json.dumps(document).encode()

    survives(suffix, damage, data)
