import re
from pathlib import Path

from pcntr import schema

ROOT = Path(__file__).parents[2]


def test_counters_are_those_of_the_c_side():
    declared = re.findall(r"^PCNTR_COUNTER\(\w+, (\w+)", (ROOT / "src/core/counters.def").read_text(), re.MULTILINE)
    assert tuple(declared) == schema.COUNTERS


def test_headers_are_those_of_the_format_page():
    page = (ROOT / "docs/reference/run-format.md").read_text()
    for kind in (schema.PEERS, schema.PHASES, schema.CALLS):
        assert f"`{','.join(kind.columns)}`" in page
    for column in set(schema.SAMPLES.columns) - {"ops_q1", "ops_q2", "bytes_q1", "bytes_q2"}:
        assert f"`{column}`" in page
