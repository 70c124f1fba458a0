"""Files as people really save them give the same table as a clean one, or a message that names the cause."""

import gzip
import io
import zipfile
from datetime import date, datetime

import duckdb
import polars as pl
import pytest
import xlsxwriter

from runner import RunnerError
from runner.contract.spelling import Spelling
from runner.data.columns import ColumnTyper
from runner.data.files import read_table

CLEAN = "id,доход,day,kind\n1,1234.5,2024-01-31,a\n2,,2024-02-01,NA\n3,-7.25,2024-02-02,b\n"
EXPECTED = pl.DataFrame(
    {
        "id": [1, 2, 3],
        "доход": [1234.5, None, -7.25],
        "day": [date(2024, 1, 31), date(2024, 2, 1), date(2024, 2, 2)],
        "kind": ["a", "NA", "b"],
    }
)


def read(folder, content, name="t.csv", **spelling):
    """Save the content, unless it is None, and return the file as a typed frame."""
    if content is not None:
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    raw = read_table(name, folder, Spelling(**spelling))
    typer = ColumnTyper(raw, Spelling(**spelling), None)
    return pl.DataFrame([typer.convert(column, typer.infer(column), lenient=True) for column in raw.frame.columns])


def written(write):
    """Return the bytes that a function writes to the file that it is given."""
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def zipped(buffer):
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("inner.csv", CLEAN)


VARIANTS = {
    "clean.csv": CLEAN,
    "bom_crlf.csv": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "tabs.tsv": CLEAN.replace(",", "\t"),
    "semicolons.csv": CLEAN.replace(",", ";").replace(".", ","),
    "title.csv": "Loans, as of March\n\n" + CLEAN,
    "padded_title.csv": "Loans,,,\n,,,\n" + CLEAN,
    "empty_rows.csv": CLEAN.replace("\n2", "\n\n,,,\n  \n2") + "\n\n",
    "spaces.csv": CLEAN.replace(",", " , "),
    "trailing_separator.csv": CLEAN.replace("\n", ",\n"),
    "no_last_newline.csv": CLEAN.strip(),
    "typed.csv": 'id,доход,day,kind\n1,"$1,234.50 ",1/31/2024,a\n2,n/a,2/1/2024,NA\n3,(7.25),2/2/2024,b\n',
    "european.csv": "id;доход;day;kind\n1;1 234,5;31.01.2024;a\n2;?;01.02.2024;NA\n3;-7,25 €;02.02.2024;b\n",
    "packed.csv.gz": gzip.compress(CLEAN.encode(), mtime=0),
    "packed.zip": written(zipped),
    "t.parquet": written(EXPECTED.write_parquet),
    "t.jsonl": written(EXPECTED.write_ndjson),
    "t.xlsx": written(EXPECTED.write_excel),
    "lower.xlsx": written(lambda buffer: EXPECTED.write_excel(buffer, position="B3")),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_the_same_table(tmp_path, name):
    actual = read(tmp_path, VARIANTS[name], name)
    assert (actual.schema, actual.rows()) == (EXPECTED.schema, EXPECTED.rows())


def test_a_glob_and_a_database(tmp_path):
    EXPECTED.head(1).write_csv(tmp_path / "part1.csv")
    EXPECTED.tail(2).write_csv(tmp_path / "part2.csv")
    with duckdb.connect(tmp_path / "d.duckdb") as database:
        database.from_arrow(EXPECTED.to_arrow()).create("loans")
    assert read(tmp_path, None, "part*.csv").equals(EXPECTED)
    assert read(tmp_path, None, "d.duckdb:loans").equals(EXPECTED)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1251"])
def test_another_encoding_is_named_or_asked_for(tmp_path, encoding):
    with pytest.raises(RunnerError, match=r"data\.encoding"):
        read(tmp_path, CLEAN.encode(encoding))
    assert read(tmp_path, CLEAN.encode(encoding), encoding=encoding).equals(EXPECTED)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["007", "7"], ["007", "7"]),
        (["1234567890123456789", "1234567890123456788"], [1234567890123456789, 1234567890123456788]),
        (["1"] * 50_000 + ["0.4"], [1.0] * 50_000 + [0.4]),
        (["83.70%", "5%"], [83.7, 5.0]),
        (["$10,300 ", "$950"], [10300, 950]),
        (["51,000 mi.", " 36 months"], ["51,000 mi.", "36 months"]),
        (["1", "NA", "?", "\\N", "n/a", ""], [1, None, None, None, None, None]),
        (["TRUE", "False", ""], [True, False, None]),
        (["Sep-2016", "Jan-2017"], [date(2016, 9, 1), date(2017, 1, 1)]),
        (["31/01/24", "01/02/24"], [date(2024, 1, 31), date(2024, 2, 1)]),
        (["2024-01-31T10:30:00", "2024-02-01"], [datetime(2024, 1, 31, 10, 30), datetime(2024, 2, 1)]),
        (["1.2.3", "10.0.1"], ["1.2.3", "10.0.1"]),
    ],
    ids=lambda cells: str(cells[-1]),
)
def test_cells(tmp_path, cells, expected):
    actual = read(tmp_path, "n,c\n" + "".join(f'1,"{cell}"\n' for cell in cells))["c"].to_list()
    assert [(type(value), value) for value in actual] == [(type(value), value) for value in expected]


@pytest.mark.parametrize(
    ("content", "message", "spelling", "expected"),
    [
        ("n,c\n1,01/02/2024\n", r"line 2: .*data\.date_format", {"date_format": "%d/%m/%Y"}, date(2024, 2, 1)),
        ("n;c\n\n1;1.234\n", r"line 3: .*data\.decimal", {"decimal": ","}, 1234),
    ],
)
def test_what_is_ambiguous_is_asked_for(tmp_path, content, message, spelling, expected):
    with pytest.raises(RunnerError, match=message):
        read(tmp_path, content)
    assert read(tmp_path, content, **spelling)["c"][0] == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "line 1: the file is empty"),
        ("a,b\n", "no rows under the header"),
        ("a,b\n1,2\n\n3,4,5\n6,7\n", "line 4: the row has 3 cells"),
        ("a,b,c\n1,2,3\n4,5", "line 3: the row has 2 cells"),
        ('a,b\n1,"x\n2,y\n', "line 2: a quote opens here and never closes"),
        ("a,_row\n1,2\n", '"_row" cannot name a column'),
        ("a,^x$\n1,2\n", "cannot name a column"),
        ("a,b\n1,2\nTotal,2\n", "line 3: the last row is a total"),
        ("bal,x,bal,BAL\n1,2,3,4\n", 'columns 1, 3, 4 are all named "bal"'),
    ],
)
def test_a_broken_file_is_refused_with_its_line(tmp_path, content, message):
    with pytest.raises(RunnerError, match=rf"t\.csv.*{message}"):
        read(tmp_path, content)


@pytest.mark.parametrize("name", ["t.parquet", "t.xlsx", "t.csv.gz", "t.zip", "t.jsonl", "t.duckdb"])
def test_a_file_that_is_not_what_it_says_is_refused(tmp_path, name):
    with pytest.raises(RunnerError, match=r"cannot be read|line 1: this is not one JSON object"):
        read(tmp_path, CLEAN, name)


def test_json_lines_as_python_writes_them(tmp_path):
    lines = '{"a": 1.5, "b": true}\r\n\r\n{"a": NaN, "b": null, "c": [1]}\r\n'
    assert read(tmp_path, lines, "t.jsonl").select("a", "b").rows() == [(1.5, True), (None, None)]
    for broken in ("[1]", '{"a": 1,}'):
        with pytest.raises(RunnerError, match=r"t\.jsonl, line 4: this is not one JSON object"):
            read(tmp_path, lines + broken, "t.jsonl")


def test_a_cover_sheet_is_passed_over(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        book.add_worksheet("Blank")
        book.add_worksheet("About").write_column(0, 0, ["Loans", "Exported on Monday"])
        EXPECTED.write_excel(book, "Data")
    assert read(tmp_path, None, "t.xlsx").equals(EXPECTED)
