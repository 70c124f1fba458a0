"""A declared code is found however it is stored, and an undeclared one among labels however many rows hold it."""

from datetime import UTC, date, datetime

import numpy as np
import polars as pl
import pytest

from runner.contract.data_section import HISTORY
from runner.contract.loading import load_contract
from runner.contract.spelling import Spelling
from runner.data import history
from runner.data.code_cells import codes_in
from runner.data.columns import ColumnTyper
from runner.data.extremes import are_extreme
from runner.data.files import from_frame
from runner.data.notation import FileNotation
from runner.data.splits import make_splits
from runner.data.taming import tamed


def table_of(cells):
    return from_frame(pl.DataFrame({"v": cells, "other": "0.25"}), "t")


@pytest.mark.parametrize(
    ("code", "cells"),
    [
        ("1900-01-01", [date(1900, 1, 1), date(2020, 5, 6)]),
        ("1900-01-01", [datetime(1900, 1, 1, tzinfo=UTC), datetime(1900, 1, 2, tzinfo=UTC)]),
        ("1900-01-01", [datetime(1899, 12, 31), datetime(2020, 5, 6)]),  # As it comes back from a workbook.
        ("1900-01-01", ["01.01.1900", "25.03.2020"]),
        ("1900-01-01", ["1900-01-01 00:00:00", "2020-05-06 10:00:00"]),
        ("9999-12-31", ["9999-12-31T23:59:59-05:00", "2020-05-06T10:00:00-05:00"]),
        ("1900-01-02", ["01/02/1900", "02/01/1900", "03/25/2020"]),
        ("-99.9", pl.Series([-99.9, -99.8], dtype=pl.Float32)),
        ("-99.9", ["-99.9000015", "-99.9001"]),
        ("-99.9", ["-99,9", "12,5"]),
        ("99999999", pl.Series([99999999, 0.1], dtype=pl.Float32)),
        ("-1", ["\uff0d\uff11", "1"]),
    ],
)
def test_missing_and_special_values_find_the_same_cell(code, cells):
    raw = table_of(cells)
    others = len(cells) - 1
    assert codes_in(raw.frame["v"], [code], FileNotation(raw, Spelling(), "UTC")).to_list() == [code] + [None] * others
    typer = ColumnTyper(raw, Spelling(), None)
    assert typer.convert("v", typer.infer("v", [code])).is_null().to_list() == [True] + [False] * others


def test_an_amount_beside_a_code_is_kept():
    raw = table_of([1e8, 0.1])
    assert codes_in(raw.frame["v"], ["99999999"], FileNotation(raw, Spelling(), "UTC")).null_count() == 2


def test_the_first_edition_matches_a_date_by_its_text():
    typer = ColumnTyper(table_of(["01.01.1900", "25.03.2020"]), Spelling(), None, edition=1)
    assert typer.convert("v", typer.infer("v", ["1900-01-01"]))[0] == date(1900, 1, 1)


@pytest.mark.parametrize("count", [1, 20, 22, 150])
@pytest.mark.parametrize("share_of_zeros", [0, 0.9])
def test_more_sentinels_are_no_quieter_than_fewer(count, share_of_zeros):
    random = np.random.RandomState(0)
    ordinary = random.normal(500, 50, 1350) * (random.rand(1350) >= share_of_zeros)
    sentinels = [np.full(count, 999999.0), random.choice([-9999999, 88888888], count), random.normal(5e8, 5e7, count)]
    if not share_of_zeros:
        sentinels.append(np.full(count, 1e6))
    for extremes in sentinels:
        assert are_extreme(np.concatenate([ordinary, extremes])).tolist() == [False] * 1350 + [True] * count


def test_true_losses_among_small_ones_are_not_extreme():
    random = np.random.RandomState(0)
    for small in (random.uniform(1, 20, 1400), np.full(1400, 0.01)):
        for large in (random.lognormal(11, 0.5, 100), random.choice([50_000, 100_000, 250_000], 100)):
            assert not are_extreme(np.concatenate([small, large])).any()


def test_what_is_capped_as_a_label_is_blank_in_history(project):
    random = np.random.RandomState(0)
    labels = random.normal(500, 10, 600)
    spoiled = [*range(0, 340, 20), *range(590, 595)]
    labels[spoiled] = random.uniform(1e6, 2e6, len(spoiled))
    rows = pl.DataFrame({"id": range(600), "bad": labels})
    project.write(train=rows.with_columns(day=pl.date(2020, 1, 1) + pl.duration(days="id")))
    project.amend(data={"time": "day", "history": {}}, evaluation={"metric": "mae", "label_delay": "1d"})
    loaded = project.load()
    dataset, splits = tamed(loaded, make_splits(loaded, load_contract(project.rules).contract))
    assert np.nanmax(splits.labels) < 600
    assert dataset.related.frames[HISTORY]["bad"].is_null().arg_true().to_list() == spoiled
    later = history.with_outcomes(rows[588:592], dataset.target, dataset.layout)
    assert later["bad"].is_null().to_list() == [False, False, True, True]
