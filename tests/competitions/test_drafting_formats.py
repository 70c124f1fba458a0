"""`init` knows every format that a run reads, and suggests a count for a time that is a number."""

import numpy as np
import polars as pl
import pyreadstat
import pytest
import yaml
from competition_folders import drafted
from xlsxwriter import Workbook

from runner.competitions.drafting import draft
from runner.contract.loading import load_contract
from runner.data.dataset import load_dataset

RANDOM = np.random.RandomState(0)
ROWS = pl.DataFrame({"id": range(120), "income": RANDOM.rand(120), "region": ["n", "s", "w"] * 40, "bad": [0, 1] * 60})


def load(path):
    file = load_contract(path)
    return load_dataset(file.contract, file.data_dir)


@pytest.mark.parametrize("train", ["train", "train.parquet"])
def test_a_folder_of_parts_is_one_table_beside_other_formats(project, train):
    ROWS[:100].to_pandas().to_parquet(project.data / train, partition_cols=["region"])
    ROWS[100:].drop("bad").write_ipc(project.data / "test.feather")
    pyreadstat.write_dta(ROWS.select("id", score=pl.col("income") * 2), project.data / "bureau.dta")
    path, contract = drafted(project, project.data)
    data = contract["data"]
    assert (data["train"], data["test"], data["target"], data["id"]) == (train, "test.feather", "bad", "id")
    assert data["tables"]["bureau"]["path"] == "bureau.dta"
    assert set(load(path).rows["region"]) == {"n", "s", "w"}


def test_a_plain_format_is_taken_before_its_twin(project):
    ROWS.write_ipc(project.data / "train.arrow")
    ROWS.write_csv(project.data / "train.csv")
    data = drafted(project, project.data, "bad")[1]["data"]
    assert data["train"] == "train.csv" and "tables" not in data


def test_train_may_name_a_sheet(project):
    with Workbook(project.data / "book.xlsx") as book:
        ROWS[:40].write_excel(book, "2023")
        ROWS[40:].write_excel(book, "2024")
    path, _ = draft(project.data, project.rules.parent, None, ["bad"], None, None, "book.xlsx:2024")
    assert load(path).labelled == 80


@pytest.mark.parametrize(
    ("name", "first", "suggested"),
    [
        ("t", -50, "days"),
        ("application_date", 21915, "days since 1960-01-01"),
        ("month_index", 0, "months"),
        ("days_employed", 0, None),
        ("day_of_year", 1, None),
        ("model_year", 1900, None),
    ],
)
def test_a_count_of_time_is_suggested_and_runs_once_it_is_taken(project, name, first, suggested):
    ROWS.with_columns(pl.Series(name, first + RANDOM.permutation(120) // 2)).write_csv(project.data / "train.csv")
    path, contract = drafted(project, project.data, "bad")
    assert "time" not in contract["data"]
    path.write_text(path.read_text().replace("# time:", "time:").replace("# date_format:", "date_format:"))
    assert yaml.safe_load(path.read_text())["data"].get("date_format") == suggested
    assert load(path).rows[name].dtype.is_temporal() == bool(suggested)


def test_a_related_table_with_a_count_is_told_its_format(project):
    ROWS.write_csv(project.data / "train.csv")
    pl.DataFrame({"id": [0, 0, 1], "paid_date": [21915, 21916, 21990]}).write_csv(project.data / "payments.csv")
    path, _ = drafted(project, project.data, "bad")
    assert "`date_format: days since 1960-01-01`" in path.read_text()
