"""One table gives the same baseline wherever it is kept.

A source is a function that stores the table, and returns the contract's `train` or else a frame. Add it to `SOURCES`.
"""

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from databases import postgres_server, store_in_sqlite
from projects import Project
from scipy.special import expit
from simulated import days

ROWS = 600


def loans():
    random = np.random.RandomState(0)
    income = random.lognormal(10, 0.5, ROWS).round(2)
    grade = random.choice(["A1", "B2", "C3"], ROWS)
    return pl.DataFrame(
        {
            "id": random.permutation(ROWS) + 1000,
            "line": range(ROWS),
            "income": pl.Series(income).scatter(range(0, ROWS, 9), None),
            "term": random.choice([12, 36, 60], ROWS),
            "grade": pl.Series(grade).scatter(range(0, ROWS, 13), None),
            "opened": days(random.randint(0, 900, ROWS)),
            "bad": (random.rand(ROWS) < expit(19 - 2 * np.log(income) + (grade == "C3"))).astype(int),
        }
    )


def shuffled(table):
    return table.sample(fraction=1, shuffle=True, seed=1)


def csv(table, folder, request):
    table.write_csv(folder / "loans.csv")
    return "loans.csv"


def sqlite(table, folder, request):
    store_in_sqlite(folder / "loans.sqlite", "loans", shuffled(table))
    return "loans.sqlite:loans"


def postgresql(table, folder, request):
    server = request.getfixturevalue("postgres")
    server.store("loans", shuffled(table))
    server.run("ALTER TABLE loans ALTER income TYPE numeric(12, 2)")
    request.getfixturevalue("monkeypatch").setenv("WAREHOUSE", server.url)
    return "env:WAREHOUSE:loans"


def stata(table, folder, request):
    pyreadstat.write_dta(table.with_columns(pl.selectors.integer().cast(pl.Float64)), folder / "loans.dta")
    return "loans.dta"


def partitioned_folder(table, folder, request):
    for (bad,), part in table.partition_by("bad", as_dict=True, include_key=False).items():
        (folder / "loans" / f"bad={bad}").mkdir(parents=True)
        part.write_parquet(folder / "loans" / f"bad={bad}" / "part-0.parquet")
    return "loans"


def pandas_frame(table, folder, request):
    return table.to_pandas().astype({"grade": "category", "income": "Float64"}).set_index("id")


def polars_frame(table, folder, request):
    return table


SOURCES = [sqlite, postgresql, stata, partitioned_folder, pandas_frame, polars_frame]


@pytest.fixture
def postgres():
    with postgres_server() as server:
        yield server


def baseline(source, root, request):
    project = Project(root)
    train = source(loans(), project.data, request)
    if isinstance(train, pd.DataFrame | pl.DataFrame):
        project.amend(data={"id": "id"}).start(data={"train": train})
    else:
        project.amend(data={"id": "id", "train": train}).start()
    (started,), (round_,), (holdout,) = map(project.events, ("started", "round", "holdout"))
    return {
        "columns": started["columns"],
        "folds": started["folds"],
        "holdout_rows": started["holdout_rows"],
        "champion": round_["champion"],
        "predictions": round_["predictions"],
        "holdout": holdout["score"],
    }


@pytest.fixture(scope="module")
def from_csv(tmp_path_factory):
    return baseline(csv, tmp_path_factory.mktemp("csv"), None)


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.__name__)
def test_the_baseline_is_that_of_the_csv(source, from_csv, tmp_path, request):
    assert from_csv["champion"]["score"] > 0.6 and "line" not in from_csv["champion"]["features"]
    assert baseline(source, tmp_path, request) == from_csv
