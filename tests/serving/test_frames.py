"""A frame is read as the file that it came from."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from polars.testing import assert_frame_equal

from runner import RunnerError
from runner.data.frames import related_frame, rows_to_score
from runner.features.large_input import open_given_file
from runner.records.recipe import FeatureSet, Recipe
from runner.serving.frame_cells import GivenFrame
from runner.serving.training_profile import learn_profile

ROWS = 120


def cycled(*values, dtype=None):
    return pl.Series([values[row % len(values)] for row in range(ROWS)], dtype=dtype)


class Trained:
    """A dataset with the profile of a model that reads all of it."""

    def __init__(self, project):
        dataset = project.load()
        self.layout = dataset.layout
        self.columns = [name for name in self.layout.types["base"] if name not in self.layout.keys("base")]
        reads = {table: tuple(self.layout.types[table]) for table in self.layout.data.tables}
        feature_set = FeatureSet(definition="", name="all", hypothesis="", round=1, reads=reads)
        self.profile = learn_profile(
            Recipe(columns=self.columns, sets=[feature_set]), dataset.rows, dataset.related, {}
        )
        self.warnings = []

    def typed(self, source, table="base"):
        if isinstance(source, pd.DataFrame | pl.DataFrame):
            raw = GivenFrame(source, "frame").read(table, self.layout, self.profile, [], self.warnings)
        else:
            raw = open_given_file(str(source), self.layout.data, table)
        if table == "base":
            return rows_to_score(raw, self.layout, self.columns, self.layout.data.tables)
        return related_frame(raw, self.layout, table, self.layout.types[table], [])


def trained_on(project, **columns):
    return Trained(project.write(train=pl.DataFrame({**columns, "bad": cycled(0, 1, 1, 0, 0, 0, 1)})))


@pytest.mark.parametrize(
    "read",
    [
        pd.read_csv,
        lambda path: pd.read_csv(path, keep_default_na=False),
        lambda path: pd.read_csv(path, dtype_backend="pyarrow"),
        lambda path: pd.read_csv(path, dtype_backend="numpy_nullable"),
        lambda path: pd.read_csv(path).astype("category"),
        lambda path: pd.read_csv(path).astype(object),
        lambda path: pd.read_csv(path, index_col=["branch", "job"]),
        lambda path: pd.read_csv(path).assign(_row=1, BRANCH_=b"\xff", other=object()),
        pl.read_csv,
    ],
)
def test_a_csv_file(project, read):
    project.amend(data={"special_values": {"score": ["NA", -1]}})
    trained = trained_on(
        project,
        job=cycled("1 year", "n/a", "5 years"),
        branch=cycled("007", "012", "340"),
        plan=cycled("01", "002", "3.50"),
        zone=cycled("01", None, "11"),
        flag=cycled(True, False, None),
        score=cycled("1.5", "NA", "-1", "7"),
        opened=cycled("2024-01-31", None, "2023-05-06"),
    )
    path = project.data / "train.csv"
    assert_frame_equal(trained.typed(read(path)), trained.typed(path))
    assert trained.warnings == []


@pytest.mark.parametrize("read", [pd.read_parquet, lambda path: pd.read_parquet(path, dtype_backend="pyarrow")])
def test_a_parquet_file(project, read):
    path = project.data / "train.parquet"
    columns = {
        "tags": cycled([1, 2], [3, None], [], None),
        "words": cycled(["a", "b"], ["c"]),
        "rates": cycled([1.0, 2.5], [3.0]),
        "record": cycled({"a": 1, "b": "x"}, {"a": None, "b": "y"}, None),
        "blob": cycled(b"\x00\xff", b"ab", None),
        "price": cycled(Decimal("1.10"), Decimal("20.05"), None),
        "day": cycled(date(2024, 1, 31), None, date(2023, 5, 6)),
        "clock": cycled(time(9, 30), time(17)),
        "wait": cycled(timedelta(hours=36), None, timedelta(0)),
        "zoned": cycled(datetime(2024, 3, 1, 9), datetime(2024, 7, 1, 23)).dt.replace_time_zone("Asia/Tokyo"),
        "kind": cycled("x", "NA", None, dtype=pl.Categorical),
        "count": cycled(1, None, 3),
        "bad": cycled(0, 1, 1, 0, 0, 0, 1),
    }
    maps = pa.array([[("a", 1)], [("b", 2), ("c", None)]] * (ROWS // 2), pa.map_(pa.string(), pa.int64()))
    pq.write_table(pl.DataFrame(columns).to_arrow().append_column("map", maps), path)
    trained = Trained(project.amend(data={"train": "train.parquet"}))
    assert_frame_equal(trained.typed(read(path)), trained.typed(path))
    assert trained.warnings == []


def test_what_cannot_be_told_is_warned_of(project):
    trained = trained_on(project, alley=cycled("NA", None, "paved"), code=cycled("007", "7", "08"))
    trained.typed(pd.read_csv(project.data / "train.csv"))
    spelling, blanks = trained.warnings
    assert "code (80 rows)" in spelling
    assert 'alley (80 rows, "NA")' in blanks and "keep_default_na=False" in blanks


def test_keys_keep_their_padding_and_long_ones_are_not_rounded(project):
    keys = pl.Series([f"{number:05d}" for number in range(ROWS)])
    long_keys = pl.Series(np.arange(ROWS) + 10**18 + 1)
    tables = {"cards": {"path": "cards.csv", "key": "client"}, "loans": {"path": "loans.csv", "key": "account"}}
    project.amend(data={"tables": tables}).write(
        cards=pl.DataFrame({"client": keys, "limit": cycled(1, 2)}),
        loans=pl.DataFrame({"account": long_keys, "size": cycled(1, 2)}),
    )
    trained = trained_on(project, client=keys, account=long_keys, x=cycled(1, 2, 3))
    rows = pd.read_csv(project.data / "train.csv")
    assert_frame_equal(trained.typed(rows), trained.typed(project.data / "train.csv"))
    newer_cards = pd.DataFrame({"client": [4321, None], "limit": 1})
    assert trained.typed(newer_cards, "cards")["_runner_key"].to_list() == ["04321", None]
    with pytest.raises(RunnerError, match='"account" holds floats, which have lost the last digits'):
        trained.typed(rows.astype({"account": float}))
