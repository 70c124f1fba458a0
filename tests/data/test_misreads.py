"""What would be misread in silence is read rightly, or gets a message that names the cause."""

import polars as pl
import pytest
import xlsxwriter

from runner import RunnerError
from runner.contract.spelling import Spelling
from runner.data.files import read_table
from runner.data.frames import rows_to_score

ROWS = 60


def table(**columns):
    return pl.DataFrame({"id": range(0, 100 * ROWS, 100), "bad": [0, 1] * (ROWS // 2), **columns})


def reasons(dataset):
    return " ".join(note.reason for note in dataset.notes)


def joined(project, links, keys, **spec):
    project.write(train=table(k=links, part="a"), t=pl.DataFrame({"k": keys, "part": "a", "days": -1}))
    data = {"id": "id", "columns": [], "tables": {"t": {"path": "t.csv", "key": ["part", "k"]} | spec}}
    return project.amend(data=data).load()


NUMBERS = [str(number) for number in range(1000, 1000 + ROWS)]


@pytest.mark.parametrize(
    ("prefix", "respelled", "message"),
    [
        ("", "01000", "1 of 60 keys differ only by leading zeros"),
        ("C", "C001000", "differ only by leading zeros"),
        ("C", "c1000", "differ only by the case"),
        ("", "1,000", "differ only by spaces or punctuation"),
        ("C", "c-01000", "differ only by leading zeros, case and punctuation"),
        ("", "1.23E+11", "some keys are rounded numbers"),
    ],
)
def test_keys_that_nearly_match_are_named_on_either_side(project, prefix, respelled, message):
    keys = [prefix + number for number in NUMBERS]
    for sides in [(keys, [respelled, *keys[1:]]), ([respelled, *keys[1:]], keys)]:
        (warning,) = joined(project, *sides).notes
        assert message in warning.reason and warning.needs_person


def test_keys_that_all_differ_by_zeros_are_refused_with_the_cause(project):
    with pytest.raises(RunnerError, match="60 of 60 keys differ only by leading zeros"):
        joined(project, NUMBERS, [f"0{number}" for number in NUMBERS])


@pytest.mark.parametrize(
    ("matching", "orphans", "spec", "message"),
    [
        (60, 500, {}, ""),
        (42, 0, {"offset": "days"}, ""),
        (42, 0, {}, "Low join rate: 70.0%"),
        (15, 0, {"offset": "days"}, "Low join rate: 25.0%"),
        (42, 42, {"offset": "days"}, "50.0% of the table's rows match none"),
    ],
)
def test_a_low_join_rate_is_a_warning(project, matching, orphans, spec, message):
    keys = [f"{number}.0" for number in NUMBERS[:matching]] + [str(5000 + number) for number in range(orphans)]
    warned = reasons(joined(project, NUMBERS, keys, **spec))
    assert message in warned and bool(warned) == bool(message)


def test_test_rows_that_match_far_less_are_a_warning(project):
    project.write(test=table(k=[*NUMBERS[:15], *["7"] * 45], part="a")).amend(data={"test": "test.csv"})
    assert "falls from 100.0% of the training rows to 25.0%" in reasons(joined(project, NUMBERS, NUMBERS))


def test_sheets_are_named_joined_or_reported(project):
    with xlsxwriter.Workbook(project.data / "book.xlsx") as book:
        table().head(20).write_excel(book, "Y2023")
        table().tail(40).write_excel(book, "Y2024")
        pl.DataFrame({"column": ["id"], "meaning": ["the loan"]}).write_excel(book, "Notes")

    def load(path):
        return project.amend(data={"train": path, "id": "id"}).load()

    assert '"Y2024" (with the same header), "Notes". Name the sheet' in reasons(load("book.xlsx"))
    named = [load(path) for path in ("book.xlsx:y2024", "book.xlsx:Y*")]
    assert [(dataset.labelled, dataset.notes) for dataset in named] == [(40, []), (60, [])]
    with pytest.raises(RunnerError, match=r'has no sheet "Y2025"\. Did you mean'):
        load("book.xlsx:Y2025")


AMOUNTS = [f"{number / 8}" for number in range(ROWS - 12)]
COUNTS = ["0", "1", "2", "3"] * 12


@pytest.mark.parametrize(
    ("name", "cells", "kind", "message"),
    [
        ("x", AMOUNTS + [".a", ".B", "._"] * 4, "number", "hold .B, ._, .a, as SAS and Stata write"),
        ("x", COUNTS + [".z"] * 12, "integer", "data.special_values"),
        ("x", AMOUNTS + ["A", "_"] * 6, "number", "hold A, _, as SAS"),
        ("x", ["2023-01-02", "2023-05-16"] * 24 + [".a"] * 12, "date", "data.missing_values"),
        ("x", COUNTS + ["A"] * 12, "text", "hold A among numbers"),
        ("x", ["0", "1", "2", "C", "X", "C"] * 10, "text", ""),
        ("status", COUNTS + ["C", "X"] * 6, "text", ""),
        ("x", ["A", "B", "C"] * 20, "text", ""),
        ("x", COUNTS + ["\uff11\uff12"] * 12, "integer", ""),
    ],
)
def test_lettered_missing_values_are_told_from_codes(project, name, cells, kind, message):
    dataset = project.write(train=table(**{name: cells})).load()
    assert dataset.layout.kind("base", name) == kind
    assert dataset.rows[name].null_count() == (12 if message and kind != "text" else 0)
    assert message in reasons(dataset) and bool(dataset.notes) == bool(message)


def test_the_first_edition_keeps_its_types(project):
    dataset = project.write(train=table(x=AMOUNTS + [".a"] * 12)).amend(edition=1).load()
    assert dataset.layout.kind("base", "x") == "text"


HEADER = "name,income,opened,bad\n"
BODY = "".join(f"n{number},{number}.5,2023-01-{number + 10},{number % 2}\n" for number in range(10))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + ",EUR,,\n" + BODY, "line 2: this looks like a row of units.*'EUR' in \"income\""),
        (HEADER + "text,-,-,-\n" + BODY, "line 2: this looks like a row of units"),
        (HEADER + "Who applied,Yearly income,Day of opening,1 = default\n,EUR,,\n" + BODY, "line 2: this looks"),
        (HEADER + BODY + "text,EUR,YYYY-MM-DD,0/1\n" + BODY, "line 12: this looks like"),
        (HEADER + BODY + HEADER + BODY, "line 12: this row repeats the header"),
    ],
)
def test_a_row_that_is_not_data_is_refused_wherever_it_is_read(project, text, message):
    (project.data / "train.csv").write_text(HEADER + BODY)
    (project.data / "odd.csv").write_text(text)
    layout = project.amend().load().layout
    with pytest.raises(RunnerError, match=message):
        rows_to_score(read_table("odd.csv", project.data, Spelling()), layout, ["income"], [])
    for data in ({"tables": {"t": {"path": "odd.csv", "key": "name"}}}, {"train": "odd.csv", "tables": {}}):
        with pytest.raises(RunnerError, match=message):
            project.amend(data=data).load()


@pytest.mark.parametrize("first", ["n,NA,?,", "n,refused,,", "n,.a,.b,", "n,,,"])
def test_a_first_row_with_nothing_known_is_data(project, first):
    (project.data / "train.csv").write_text(HEADER + BODY)
    (project.data / "new.csv").write_text(f"{HEADER}{first}\n{BODY}")
    layout = project.amend(data={"missing_values": {"income": ["refused"]}}).load().layout
    rows = rows_to_score(read_table("new.csv", project.data, Spelling()), layout, ["income"], [])
    assert rows["income"].head(2).to_list() == [None, 0.5]


def test_a_row_to_score_needs_its_id_if_the_others_have_one(project):
    layout = project.write(train=table(x=1)).amend(data={"id": "id"}).load().layout
    (project.data / "new.csv").write_text("id,x\n1,2\n,3\n")
    with pytest.raises(RunnerError, match='line 3: the id "id" is blank'):
        rows_to_score(read_table("new.csv", project.data, Spelling()), layout, ["x"], [])


def test_an_ambiguous_label_is_reported_on_its_own_line(project):
    lines = [f"{number};{number + 1}\n" for number in range(20)] + ["20;1.234\n", "21;0.5\n"]
    (project.data / "train.csv").write_text("x;bad\n" + "".join(lines))
    with pytest.raises(RunnerError, match=r"line 22: .*'1\.234'"):
        project.amend(data={"where": "x < 21"}, evaluation={"metric": "mae"}).load()


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("t.csv", lambda path: table().to_pandas().to_stata(path, version=118), "a Stata file"),
        ("t.bin", table().write_ipc, "an Arrow"),
        ("t.txt", lambda path: path.write_bytes(b"$FL2@(#) SPSS DATA FILE"), "an SPSS file"),
        ("t.csv", table().write_parquet, r"end its name in \.parquet"),
    ],
)
def test_a_format_that_is_not_read_is_named(tmp_path, name, write, message):
    write(tmp_path / name)
    with pytest.raises(RunnerError, match=message):
        read_table(name, tmp_path, Spelling())
