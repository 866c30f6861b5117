"""CSV files that went through an editor or a spreadsheet."""

import re

import pandas as pd
import pytest

import pcntr
from generate_run import generate
from pcntr import RunError
from pcntr.summary import summarize


def joined(rows, delimiter=",", newline="\n"):
    return "".join(delimiter.join(row) + newline for row in rows)


def numbers(rows, spell):
    return [[spell(int(cell)) if cell.isdigit() else cell for cell in row] for row in rows]


def quoted(rows):
    return [[f'"{cell}"' for cell in row] for row in rows]


SAVES = {
    "semicolons": lambda rows: joined(rows, ";"),
    "tabs": lambda rows: joined(rows, "\t"),
    "spaces": lambda rows: joined(rows, ", "),
    "quotes": lambda rows: joined(quoted(rows)),
    "BOM and CRLF": lambda rows: "\ufeff" + joined(rows, newline="\r\n"),
    "CR": lambda rows: joined(rows, newline="\r"),
    "UTF-16": lambda rows: joined(rows, "\t").encode("utf-16"),
    "UTF-16 without a BOM": lambda rows: joined(rows, "\t").encode("utf-16-le"),
    "no-break spaces": lambda rows: joined(numbers(rows, lambda n: f"{n:_}".replace("_", "\xa0")), ";").encode(
        "cp1252"
    ),
    "no last newline": lambda rows: joined(rows).rstrip(),
    "blank rows": lambda rows: joined([[], *rows[:2], [], [""] * len(rows[0]), *rows[2:], [" "]]),
    "title": lambda rows: ("sep=;\nMessung für PE;;\n\n" + joined(rows, ";")).encode("cp1252"),
    "upper case": lambda rows: joined(rows).upper(),
    "title case": lambda rows: joined(rows).title().replace("_", " "),
    "columns reversed": lambda rows: joined(row[::-1] for row in rows),
    "rows reversed": lambda rows: joined([rows[0], *rows[:0:-1]]),
    "empty columns": lambda rows: joined(["", *row, "", ""] for row in rows),
    "index column": lambda rows: joined([str(number or ""), *row] for number, row in enumerate(rows)),
    "decimals": lambda rows: joined(numbers(rows, "{}.0".format)),
    "decimal commas": lambda rows: joined(numbers(rows, "{},00".format), ";"),
    "thousands": lambda rows: joined(quoted(numbers(rows, "{:,}".format))),
    "NA": lambda rows: joined([cell or "NA" for cell in row] for row in rows),
}


@pytest.fixture
def run(tmp_path):
    return generate(tmp_path / "run", 2, samples=8)


@pytest.mark.long_variants
@pytest.mark.parametrize("save", SAVES)
def test_a_resaved_file_gives_the_same_result(run, save):
    def results():
        loaded = pcntr.load(run)
        return summarize(loaded), loaded.totals(phase="solve", start="53ms"), loaded.samples

    before = results()
    for path in run.glob("pe-000001.*.csv"):
        saved = SAVES[save]([line.split(",") for line in path.read_text().splitlines()])
        path.write_bytes(saved if isinstance(saved, bytes) else saved.encode())
    after = results()
    assert after[0] == before[0]
    pd.testing.assert_frame_equal(after[1], before[1])
    pd.testing.assert_frame_equal(after[2], before[2])


@pytest.mark.parametrize(
    ("column", "cell", "cause"),
    [
        (9, "1.23E+11", "bytes_written is '1.23E+11', which has lost digits"),
        (9, "1.000", "bytes_written is '1.000', which could be 1 or 1000"),
        (9, "12.5", "bytes_written is '12.5', which is not a whole number"),
        (9, "-4", "bytes_written is '-4', which is not a whole number"),
        (9, "####", "bytes_written is '####', which is not a whole number"),
        (9, "18446744073709551616", "bytes_written is 18446744073709551616, above the limit"),
        (9, "1,234", "27 cells, but the header has 26"),
        (0, "####", "time_ns is '####', which is not a whole number"),
        (2, "default.", "'default.' is no context that pcntr writes"),
        (0, "", "time_ns is empty"),
        (2, "=SUM(A1)", "'=SUM(A1)' is no context that pcntr writes"),
    ],
)
def test_what_cannot_be_restored_names_the_file_the_line_and_the_cause(run, column, cell, cause):
    path = run / "pe-000001.samples.csv"
    rows = [line.split(",") for line in path.read_text().splitlines()]
    rows[3][column] = cell
    path.write_text(joined(rows))
    with pytest.raises(RunError, match=re.escape(f"{path}, line 4: {cause}")):
        pcntr.load(run).totals()


@pytest.mark.parametrize("delimiter", [",", ";"])
def test_numbers_rounded_to_15_digits_are_refused(handmade, delimiter):
    made = handmade()
    made[0].sample(1, bytes_written=12345678901234500000).sample(2, bytes_written=12345678901239900000)
    path = made.write() / "pe-000000.samples.csv"
    path.write_text(path.read_text().replace(",", delimiter), newline="\r\n")
    with pytest.raises(RunError, match="line 2: 12345678901234500000 has lost the digits after the 15th"):
        pcntr.load(made.directory).totals()


def test_a_deleted_column_is_unknown_unless_rows_cannot_do_without_it(run):
    path = run / "pe-000001.samples.csv"
    frame = pd.read_csv(path)
    frame.drop(columns="bytes_read").to_csv(path, index=False)
    assert pcntr.load(run).totals()["bytes_read"].isna().tolist() == [False, True]
    frame.drop(columns="context").to_csv(path, index=False)
    with pytest.raises(RunError, match="no header with the column context"):
        pcntr.load(run).totals()


@pytest.mark.parametrize("zeros", [1, 2, 7, 4096])
def test_a_file_of_zeros_from_a_power_cut_is_an_empty_file(run, zeros):
    (run / "pe-000001.phases.csv").write_bytes(bytes(zeros))
    assert pcntr.load(run).warnings == ["pe-000001.phases.csv: the file is empty, or ends within its header"]
