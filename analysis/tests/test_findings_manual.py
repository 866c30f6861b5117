"""The guide and the reference cover every finding, and no other."""

import re
from pathlib import Path

from pcntr.analyses.findings.finding import IDS

DOCS = Path(__file__).parents[2] / "docs"
GUIDE = (DOCS / "guide/findings.md").read_text()
SECTIONS = re.findall(r"^### `([a-z-]+)`\n(.*?)(?=^#|\Z)", GUIDE, re.M | re.S)


def rows_of(page: str, header: str) -> list[list[str]]:
    lines = page[page.index(header) :].partition("\n\n")[0].splitlines()[2:]
    return [[cell.strip() for cell in line.strip("|").split("|")] for line in lines]


WAIT_STATES = rows_of(GUIDE, "| id | symptom | cause | fix |")


def test_the_guide_has_each_finding_once():
    assert sorted([id for id, _ in SECTIONS] + [row[0].strip("`") for row in WAIT_STATES]) == sorted(IDS)


def test_each_finding_has_a_symptom_a_cause_and_a_fix():
    for id, text in SECTIONS:
        assert re.findall(r"^\*\*(\w+)\.\*\* \S", text, re.M) == ["Symptom", "Cause", "Fix"], id
    for row in WAIT_STATES:
        assert len(list(filter(None, row))) == 4, row


def test_the_reference_has_the_time_at_stake_of_each_finding():
    rows = rows_of((DOCS / "reference/findings.md").read_text(), "| id |")
    assert sorted(id for row in rows for id in re.findall(r"`([a-z-]+)`", row[0])) == sorted(IDS)
