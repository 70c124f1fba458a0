"""A table that stays on disk gives what it would in memory. Here a few kilobytes count as large."""

import gzip
import re
import shutil
import subprocess
import sys
from datetime import date
from types import SimpleNamespace

import duckdb
import numpy as np
import polars as pl
import pytest
import yaml
from polars.testing import assert_frame_equal
from projects import REPOSITORY, Project
from simulated import days

from runner import RunnerError
from runner.commands.predict import predict
from runner.data.files import read_table
from runner.data.frames import rows_to_score
from runner.data.large import batches, conversion, sampling
from runner.data.large.store import TableStore
from runner.data.loan_book import fill_folder
from runner.export.folder import export
from runner.features import large_input
from runner.features.new_rows import NewRows
from runner.records.recipe import Recipe
from runner.records.workspace import Workspace

SMALL_SIZES = [
    (batches, "LARGE_BYTES", 20_000),
    (batches, "BATCH_BYTES", 30_000),
    (conversion, "PART_BYTES", 40_000),
    (sampling, "_FIRST_ROWS", 100),
    (sampling, "_BYTES_SAMPLED", 10_000),
    (large_input, "ROWS_IN_A_BATCH", 70),
]
QUERIES = {
    "streamed": "SELECT _row, avg(days_late) AS late, count(*) AS paid FROM payments GROUP BY _row",
    "ordered": "SELECT _row, arg_min(days_late, _age_days) AS last_late FROM payments GROUP BY _row",
    "learned_later": "SELECT _row, count(final_status) AS closed FROM bureau GROUP BY _row",
}


def shrink(patch):
    for module, name, size in SMALL_SIZES:
        patch.setattr(module, name, size)


@pytest.fixture
def small_sizes(monkeypatch):
    shrink(monkeypatch)


def events(count=4000):
    random = np.random.RandomState(0)
    return pl.DataFrame(
        {
            "customer": random.randint(60, size=count),
            "at": days(random.randint(400, size=count)),
            "amount": random.randint(1000, size=count),
            "note": random.choice(["paid", 'said "later",\nand hung up', "rang"], size=count),
        }
    )


def with_events(project, path, **keys):
    train = pl.DataFrame({"customer": range(60), "when": days(range(200, 380, 3)), "bad": [0, 1] * 30})
    table = {"path": path, "key": "customer", "time": "at", **keys}
    return project.amend(data={"time": "when", "tables": {"events": table}}).write(train=train)


def cut_of(dataset):
    return pl.DataFrame(dataset.related.cut(dataset.rows, "events", ["amount", "note"]))


def store_csv(table, folder):
    table.write_csv(folder / "events.csv")
    return "events.csv"


def store_as_windows_would(table, folder):
    text = "\ufeffEvents\r\n\r\n" + table.write_csv(separator=";", line_terminator="\r\n", date_format="%d.%m.%Y")
    (folder / "events.csv.gz").write_bytes(gzip.compress(text.encode()))
    return "events.csv.gz"


def store_in_two_files(table, folder):
    table[:2500].write_csv(folder / "events-1.csv")
    table[2500:].write_csv(folder / "events-2.csv")
    return "events-*.csv"


def store_parquet(table, folder):
    table.write_parquet(folder / "events.parquet")
    return "events.parquet"


def store_partitions(table, folder):
    table.write_parquet(folder / "events", partition_by="customer")
    return "events"


def store_duckdb(table, folder):
    with duckdb.connect(folder / "book.duckdb") as database:
        database.from_arrow(table.to_arrow()).create("events")
    return "book.duckdb:events"


@pytest.mark.parametrize(
    "store", [store_csv, store_as_windows_would, store_in_two_files, store_parquet, store_partitions, store_duckdb]
)
def test_each_format_is_typed_and_cut_as_it_is_in_memory(project, monkeypatch, store):
    with_events(project, store(events(), project.data))
    in_memory = project.load()
    shrink(monkeypatch)
    on_disk = project.load()
    assert not in_memory.related.parts and len(on_disk.related.parts["events"].files()) > 1
    assert on_disk.layout.kinds() == in_memory.layout.kinds()
    assert on_disk.fingerprints == in_memory.fingerprints
    assert cut_of(in_memory).height > 1000
    assert_frame_equal(cut_of(on_disk), cut_of(in_memory))


@pytest.mark.parametrize(("cell", "kind"), [("0.4", "number"), ("007", "text"), ("n/a", "integer")])
def test_one_odd_cell_far_down_decides_the_type(project, small_sizes, cell, kind):
    table = events().with_columns(pl.col("amount").cast(pl.String))
    table[3777, "amount"] = cell
    assert with_events(project, store_csv(table, project.data)).load().layout.kind("events", "amount") == kind


def test_a_fraction_that_the_sample_misses_widens_the_column(project, small_sizes):
    table = events().with_columns(
        pl.col("amount").cast(pl.Float64), at=pl.date(2020, 1, 5) + pl.duration(days="amount") / 9
    )
    table[3777, "amount"] = 0.4
    dataset = with_events(project, store_parquet(table, project.data)).load()
    assert dataset.layout.kind("events", "amount") == "number"
    assert 0.4 in cut_of(dataset)["amount"]


def test_a_broken_row_is_refused_with_its_line(project, small_sizes):
    lines = events().drop("note").write_csv().splitlines()
    lines[3500] += ",1"
    (project.data / "events.csv").write_text("\n".join(lines))
    with pytest.raises(RunnerError, match=r"csv, line 3501: the row has 4 cells and the header \(line 1\) has 3"):
        with_events(project, "events.csv").load()


def test_undated_events_are_counted_in_the_whole(project, small_sizes):
    table = events().with_columns(pl.when(pl.int_range(pl.len()) % 100 != 99).then("at"))
    reasons = [note.reason for note in with_events(project, store_csv(table, project.data)).load().notes]
    assert any('40 rows of table "events" with no readable "at" (first: events.csv, row 100)' in one for one in reasons)


def test_the_training_file_shows_no_label_as_a_large_related_table(project, small_sizes):
    table = events().with_columns(bad=pl.col("amount") % 2)
    related = {"again": {"path": "train.csv", "key": "customer", "time": "at"}}
    dataset = project.amend(data={"time": "at", "tables": related}).write(train=table).load()
    assert dataset.related.parts and "bad" not in dataset.related.frames["again"]


def test_it_is_converted_once_and_again_when_it_changes(project, small_sizes):
    def parts():
        return {path: path.stat().st_mtime_ns for path in project.root.glob("feature_cache/tables/*/*/part-*")}

    with_events(project, store_csv(events(), project.data)).start()
    first = parts()
    project.amend(name="second").start()
    assert first and parts() == first

    store_csv(events(4100), project.data)
    project.amend(name="third").start()
    assert parts().keys() - first.keys()


@pytest.mark.parametrize("kind", ["sliced", "large", "folder"])
def test_every_batch_to_score_is_read_as_its_whole_file_is(project, monkeypatch, kind):
    when = days(range(400))
    train = pl.DataFrame({"when": when, "amount": np.arange(400) % 7 * 300.5, "bad": np.arange(400) % 7 > 3})
    project.amend(data={"time": "when"}).write(train=train.with_columns(pl.col("when").dt.strftime("%d/%m/%Y")))
    layout = project.load().layout
    rows = pl.DataFrame({"when": ["03/04/2024"] * 2999 + ["03/25/2024"], "amount": ["1.200"] * 2999 + ["1.200,50"]})
    path = project.data / "new.csv"
    rows.write_csv(path, separator=";")
    if kind == "folder":
        path = project.data / "new.parquet"
        path.mkdir()
        rows[:2990].write_parquet(path / "part-0.parquet")
        rows[2990:].with_columns(later_column=1).write_parquet(path / "part-1.parquet")
    shrink(monkeypatch)
    if kind == "sliced":
        pieces = large_input._pieces(read_table(path.name, project.data, layout.data.spelling_of("base")))
    else:
        given = {"base": large_input.open_given_file(str(path), layout.data, "base")}
        source = large_input.InputBatches(given, layout, Recipe(), TableStore(project.root / "scratch"))
        media = SimpleNamespace(data=layout.data)
        pieces = [new.raw for new in source.batches(lambda raw: NewRows(raw, {}, {}, media), may_split=True)]
    typed = [rows_to_score(piece, layout, ["amount"], []) for piece in pieces]
    assert len(typed) > 40 and typed[0].select("when", "amount").row(0) == (date(2024, 3, 4), 1200)
    assert kind != "folder" or all("later_column" in piece.frame for piece in pieces)


def loan_book(root):
    project = Project(root)
    shutil.rmtree(project.data)
    fill_folder("example:loan-book?rows=1500", project.data)
    data = yaml.safe_load((REPOSITORY / "rules" / "credit.yaml").read_text())["data"]
    project.contract["data"] = {key: value for key, value in data.items() if key not in ("source", "as_of")}
    anything_wins = {"min_gain": 0, "confidence": 0.5}
    project.amend(data={"dir": "../data"}, promotion=anything_wins, scope={"forbidden_columns": ["collection_calls"]})
    return project, project.judge(**QUERIES)


@pytest.fixture(scope="module")
def in_memory_and_on_disk(tmp_path_factory):
    in_memory = loan_book(tmp_path_factory.mktemp("memory"))
    with pytest.MonkeyPatch.context() as patch:
        shrink(patch)
        return in_memory, loan_book(tmp_path_factory.mktemp("disk"))


@pytest.mark.slow
def test_nested_tables_on_disk_give_the_same_rounds(in_memory_and_on_disk):
    (_, in_memory), (project, on_disk) = in_memory_and_on_disk
    assert len(list(project.root.glob("feature_cache/tables/*/*/extract.parquet"))) == 2
    for name in QUERIES:
        assert on_disk[name]["score"] and on_disk[name]["predictions"] == in_memory[name]["predictions"]


@pytest.mark.slow
def test_predict_and_the_export_score_in_batches(in_memory_and_on_disk, monkeypatch, tmp_path):
    _, (project, rounds) = in_memory_and_on_disk
    assert rounds["streamed"]["verdict"] == "promoted"
    paths = Workspace(project.root).find(None)
    rows = pl.read_csv(project.data / "train.csv").head(400)
    rows.with_columns(pl.col("amount") * 1000).write_csv(tmp_path / "odd.csv")
    rows.write_csv(tmp_path / "rows.csv")
    whole = predict(paths, str(tmp_path / "rows.csv"), {}).predictions

    shrink(monkeypatch)
    steps = []
    assert_frame_equal(predict(paths, str(tmp_path / "rows.csv"), {}, report=steps.append).predictions, whole)
    assert steps[-1] == "scoring: 400 rows" and len(steps) > 5
    assert not any(step.startswith("converting") for step in steps)
    odd = predict(
        paths, str(tmp_path / "odd.csv"), {"payments": str(project.data / "payments.csv")}, report=steps.append
    )
    assert "converting payments: 100%" in steps
    assert any(re.match(r"In rows 1 to 70: .*amount.* So too in \d later parts", one) for one in odd.warnings)

    export(paths, tmp_path / "export")
    for module, name, size in SMALL_SIZES:
        copy = tmp_path / "export" / (module.__name__.replace("runner", "runtime").replace(".", "/") + ".py")
        copy.write_text(re.sub(rf"(?m)^{name} = .*", f"{name} = {size}", copy.read_text()))
    command = [sys.executable, "export/score.py", "--input", "rows.csv", "--out", "scores.parquet"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert_frame_equal(pl.read_parquet(tmp_path / "scores.parquet"), whole)
