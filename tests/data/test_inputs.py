"""Messy, oversized and fuzzed inputs give the same result as clean ones, or are refused in words."""

import contextlib
import csv
import io
import resource
import subprocess

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from projects import Project, decisions
from simulated import flat, lender

from runner import RunnerError
from runner.contract import units
from runner.contract.loading import load_contract
from runner.contract.spelling import Spelling
from runner.data import dates, numbers
from runner.data.columns import ColumnTyper
from runner.data.files import read_table
from runner.errors import RoundEnded
from runner.inbox.parsing import parse_proposal

ODD_NAMES = ["income, net", "bal[3m]", "a b", "a_b", "доход", "fold", "order"]


def as_a_spreadsheet_saves_it(path):
    frame = pl.read_csv(path, try_parse_dates=True)
    text = frame.write_csv(separator=";", decimal_comma=True, date_format="%d.%m.%Y", line_terminator=" \r\n")
    path.write_bytes(f"Export of loans\r\n\r\n{text};;\r\n".encode("utf-16"))


@pytest.mark.slow
def test_a_messy_export_gives_the_same_run_and_the_same_scores(tmp_path):
    outcomes = []
    for style in ("clean", "messy"):
        project = Project(tmp_path / style)
        train = lender(project, customers=150)
        train = train.with_columns(
            (pl.col("income") * factor).round(2).sin().round(3).alias(name) for factor, name in enumerate(ODD_NAMES, 2)
        )
        project.write(train=train, new=train.drop("bad").select(pl.all().reverse()))
        if style == "messy":
            for path in project.data.iterdir():
                as_a_spreadsheet_saves_it(path)
            project.amend(data={"encoding": "utf-16"})
        project.judge(
            late='SELECT _row, avg(late) * min("bal[3m]") AS "a, b" FROM events JOIN base USING (_row) GROUP BY 1'
        )
        flags = ["--input", "data/new.csv", "--table", "events=data/events.csv", "--round", 1]
        project.invoke("predict", *flags, "--out", "out.csv")
        outcomes.append((decisions(project.rounds()), (project.root / "out.csv").read_text()))
    assert outcomes[0] == outcomes[1]
    messy_rounds, _ = outcomes[1]
    assert set(ODD_NAMES) <= set(messy_rounds[0]["champion"]["features"])
    assert "income, net" in (project.folder / "report.md").read_text()


def test_a_blank_first_header_is_a_row_number_and_is_left_out(project):
    rows = flat(project, rows=200).sort("bad")
    rows.to_pandas().to_csv(project.data / "train.csv")
    del project.contract["data"]["test"]
    project.amend().start()
    assert project.flagged("left_out") == {"column 1"}


def test_files_saved_on_windows_work_or_name_their_line(project):
    flat(project, rows=400)
    files = {
        "a.yaml": "\ufeffname: no\r\naction: set_model\r\nparams: {learning_rate: 1e-1, extra_trees: no}\r\n".encode(),
        "b.sql": "\ufeff-- Why\r\nSELECT _row,\tsignal\r\nFROM extra;\r\n".encode(),
        "c.py": "\ufeffdef build(t):\r\n\treturn t['extra'].select('_row', 'faint')\r\n".encode(),
        "0.txt": "\ufefflook at\r\nratios".encode(),
        "1.txt": "first\r\ncafé".encode("cp1252"),
        "2.yaml": b"action: tune\r\ntrials: 3\r\ntrials: 4\r\n",
        "3.yaml": b"action: tune\r\n\ttrials: 3\r\n",
    }
    for name, content in files.items():
        project.drop(name, content)
    project.amend(scope={"models": ["lightgbm"]}).start(3)
    assert [(round_["proposal"]["name"], round_["score"] is not None) for round_ in project.rounds()[1:]] == [
        ("no", True),
        ("b", True),
        ("c", True),
    ]
    assert project.events("nudge")[0]["text"] == "look at\nratios"
    refused = [
        warning["reason"].partition(":")[0] for warning in project.events("warning") if warning["rule"] == "inbox"
    ]
    assert refused == ["1.txt, line 2", "2.yaml, line 3", "3.yaml, line 2"]


TOO_MUCH = {
    "larger than 1 MB": "goal: " + "x" * 1_000_000,
    "nests over": "goal: " + "[" * 400_000,
    "values": "a: &a ["
    + "0," * 99
    + "0]\n"
    + "".join(f"{b}: &{b} [{f'*{a},' * 99}]\n" for a, b in zip("abcd", "bcde", strict=True)),
}


@pytest.mark.parametrize("message", TOO_MUCH)
def test_a_contract_past_a_limit_is_refused_under_a_memory_cap(project, message):
    project.rules.write_text(TOO_MUCH[message])
    done = subprocess.run(
        project.command("check", "--rules", project.rules),
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (300 * 2**20,) * 2),
    )
    assert (done.returncode, message in done.stderr) == (2, True)


def test_a_proposal_past_a_limit_costs_one_round(project):
    flat(project, rows=200)
    rounds = project.amend(resources={"memory": "300MB"}).judge(
        long="SELECT _row, x AS y FROM base --" + "x" * 200_000,
        deep=f"SELECT _row, {'abs(' * 5000}x{')' * 5000} AS y FROM base",
        wide=f"SELECT _row, {', '.join(f'x + {n} AS y{n}' for n in range(1001))} FROM base",
        nested={"python": "build = " + "(" * 5000},
    )
    assert {(round_["verdict"], round_["rule"].partition(".")[0] == "resources") for round_ in rounds.values()} == {
        ("failed", False)
    }


def pieces(*words):
    """Return a strategy for texts that are strung together from these words and a few random characters."""
    return st.lists(st.sampled_from(words) | st.text(max_size=2), max_size=25).map("".join)


YAML = pieces(
    "name: a\n",
    "data:",
    "\n  ",
    "train: t",
    "action: ",
    "tune",
    "sql: ",
    *":-?[]{},&*!|>\"'#\t\n",
    "\\U",
    "1e9",
    "&a ",
    "*a",
)
CELLS = pieces(
    *',;"\n\r\t .-%$()', "1", "007", "1e999", "31/01/24", "2024-02-30", "9" * 20, "NA", "\ufeff", "Total", "a,b\n"
)


@settings(max_examples=300)
@given(YAML)
def test_any_document_is_read_or_refused_in_words(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "fuzz.yaml"
    path.write_bytes(text.encode())
    with pytest.raises(RunnerError, match="fuzz"):
        load_contract(path)
    for name in ("p.yaml", "p.sql", "p.py"):
        with contextlib.suppress(RunnerError, RoundEnded):
            assert parse_proposal(text, name).proposal().name


@settings(max_examples=300)
@given(CELLS)
def test_any_table_is_read_or_refused_in_words(tmp_path_factory, text):
    folder = tmp_path_factory.getbasetemp()
    (folder / "fuzz.csv").write_bytes(text.encode())
    with contextlib.suppress(RunnerError):
        raw = read_table("fuzz.csv", folder, Spelling())
        typer = ColumnTyper(raw, Spelling(), None)
        assert all(len(typer.convert(name, typer.infer(name))) == raw.frame.height for name in raw.frame.columns)


@given(st.lists(CELLS.map(lambda cell: f"x{cell}x"), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_any_cell_that_a_writer_quotes_comes_back(tmp_path_factory, cells, separator):
    cells = [cell.replace("\0", "") for cell in cells]
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("n", "cell"), *enumerate(cells)])
    folder = tmp_path_factory.getbasetemp()
    (folder / "fuzz.csv").write_bytes(text.getvalue().encode())
    assert read_table("fuzz.csv", folder, Spelling(separator=separator)).frame["cell"].to_list() == cells


@given(st.decimals(-(10**9), 10**9, places=2), st.dates().filter(lambda day: day.year >= 1000))
def test_numbers_and_dates_come_back(amount, day):
    english = f"${amount:,}"
    for text, mark in [(english, "."), (english.translate(str.maketrans(",.", ".,")), ",")]:
        assert numbers.parse_numbers(pl.Series([text]), mark)[0] == float(amount)
    written = pl.Series([day.strftime(form) for form in ("%Y-%m-%d", "%d.%m.%Y", "%d %b %Y")])
    assert dates.parse_dates(written, "day first", "UTC").dt.date().to_list() == [day] * 3


@settings(max_examples=300)
@given(pieces("1", "0.5", "9" * 12, "d", "mo", "m", "y", "GB", "%", " ", "-", "inf", "nan"))
def test_any_quantity_is_read_or_refused_in_words(text):
    for parse in (units.Span.parse, units.Margin.parse, units.parse_seconds, units.parse_bytes):
        with contextlib.suppress(ValueError):
            quantity = parse(text)
            if isinstance(quantity, int | float):
                assert quantity > 0
            else:
                assert str(parse(str(quantity))) == str(quantity)


def test_a_no_break_space_from_a_web_page_is_named():
    with pytest.raises(RunnerError, match=r"line 2: .*no-break space"):
        parse_proposal("name: a\naction:\xa0tune\ntrials: 3\n", "a.yaml")
