"""Times that are counts are read, cut and split as the times that they stand for, and only where they are meant."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from pydantic import ValidationError

from runner import RunnerError
from runner.contract.loading import load_contract
from runner.contract.spelling import Spelling
from runner.contract.time_counts import LENGTHS, parse_count
from runner.data.columns import ColumnTyper
from runner.data.counted_times import counts_of_times, times_of_counts
from runner.data.dates_in_numbers import dates_in_numbers
from runner.data.files import from_frame
from runner.data.frames import related_frame, rows_to_score
from runner.data.splits import make_splits
from runner.data.whole_tables import WholeTables


def read(cells, date_format, is_time=True):
    typer = ColumnTyper(from_frame(pl.DataFrame({"at": cells}), "t"), Spelling(date_format=date_format), None)
    return typer.convert("at", typer.infer("at", is_time=is_time), lenient=True).to_list()


@pytest.mark.parametrize(
    ("date_format", "cells", "expected"),
    [
        ("days since 1960-01-01", [21915, 0, -1, None], [date(2020, 1, 1), date(1960, 1, 1), date(1959, 12, 31), None]),
        ("Days since 2020-01-01", [-0.25, 1e30, float("inf")], [datetime(2019, 12, 31, 18), None, None]),
        ("days since 2020-01-01", ["007", "NA", ".a", "2024-05-06"], [date(2020, 1, 8), None, None, date(2024, 5, 6)]),
        ("days since 2020-01-01", ["0,5", "1"], [datetime(2020, 1, 1, 12), datetime(2020, 1, 2)]),
        ("days since 1960-01-01", [2020, 7], [date(1965, 7, 13), date(1960, 1, 8)]),
        ("days since 2020 or %d/%m/%Y", ["1", "01/02/2024"], [date(2020, 1, 2), date(2024, 2, 1)]),
        ("months since 2020-03", [-3.0, 1.5, 10.0], [date(2019, 12, 1), date(2020, 4, 16), date(2021, 1, 1)]),
        ("quarters since 2020-04-01", [-1, 3], [date(2020, 1, 1), date(2021, 1, 1)]),
        ("years since 2000", [21], [date(2021, 1, 1)]),
        ("weeks since 2020-01-06", [2], [date(2020, 1, 20)]),
        ("hours since 2020-01-01 06:30", [20], [datetime(2020, 1, 2, 2, 30)]),
        ("seconds since 1960-01-01", [1_893_456_001], [datetime(2020, 1, 1, 0, 0, 1)]),
    ],
)
def test_a_count_is_read_from_its_origin(date_format, cells, expected):
    assert read(cells, date_format) == expected


@pytest.mark.parametrize("unit", LENGTHS)
def test_a_count_comes_back_from_its_time(unit):
    counts = pl.Series([-13.5, -1, 0, 0.25, 700, None])
    assert counts_of_times(times_of_counts(counts, parse_count(unit)), parse_count(unit)).to_list() == counts.to_list()


def test_other_columns_are_read_as_they_would_be():
    assert read(["21915", "3"], "days since 1960-01-01", is_time=False) == [21915, 3]
    assert read(["007", "3"], "days", is_time=False) == ["007", "3"]
    assert read(["31.01.2024"], "days since 1960-01-01", is_time=False) == [date(2024, 1, 31)]
    assert read(["01/02/2024"], "days since 1960-01-01 or %m/%d/%Y", is_time=False) == [date(2024, 1, 2)]
    with pytest.raises(RunnerError, match="It can say both: `date_format: days since 1960-01-01 or %d/%m/%Y`"):
        read(["01/02/2024"], "days since 1960-01-01", is_time=False)


@pytest.mark.parametrize(
    ("date_format", "message"),
    [
        ("fortnights", "such as `days since 1960-01-01` or `months`"),
        ("days since 01/02/1960", "not a date in the form"),
        ("months since 2020-01-15", "from the start of a month"),
        ("quarters since 2020-02", "from the start of a quarter"),
        ("days since 2020-01-01 12:00", "from the start of a day"),
        ("hours since 2020-01-01T00:00Z", "has a time zone"),
    ],
)
def test_a_format_in_doubt_is_refused(date_format, message):
    with pytest.raises(ValidationError, match=message):
        Spelling(date_format=date_format)


def loaded(project, date_format, events, decision=10, table=None, base=None, **data):
    """Load forty decisions at one time, of which the first has these events."""
    rows = pl.DataFrame({"id": range(40), "at": decision, "bad": [0, 1] * 20} | (base or {}))
    tables = {"e": {"path": "e.csv", "key": "id", "time": "at"} | (table or {})}
    project.amend(data={"id": "id", "time": "at", "date_format": date_format, "tables": tables} | data)
    return project.write(train=rows, e=pl.DataFrame({"id": 0} | events, strict=False).with_row_index("n")).load()


def seen(dataset, column="n"):
    return sorted(dataset.related.cut(dataset.rows, "e", [column])[column].drop_null().to_pylist())


@pytest.mark.parametrize("origin", ["", " since 1960-01-01"])
@pytest.mark.parametrize("unit", ["years", "quarters", "months", "weeks", "days", "hours", "seconds"])
def test_an_event_in_the_decisions_own_period_is_hidden(project, unit, origin):
    events = {"at": [-3, 9, 10, 11, None]}
    assert seen(loaded(project, unit + origin, events)) == [0, 1]
    assert seen(loaded(project, unit + origin, events, table={"inclusive": True})) == [0, 1, 2]
    if unit != "seconds":
        assert seen(loaded(project, unit + origin, events, decision=10.5)) == [0, 1]


@pytest.mark.parametrize("unit", ["days", "months"])
def test_a_fraction_places_an_event_within_its_period(project, unit):
    events = {"at": [9.75, 10, 10.25, 10.75]}
    assert seen(loaded(project, unit, events, decision=10.5)) == [0, 2]
    assert seen(loaded(project, unit, events, decision=10)) == [0]


def test_months_are_cut_beside_days_and_written_dates(project):
    table = {"date_format": "months since 2020-01"}
    assert seen(loaded(project, "days since 2020-01-01", {"at": [0, 1, 2]}, decision=59, table=table)) == [0]
    assert seen(loaded(project, "days since 2020-01-01", {"at": ["2020-01-10", "2020-01-11"]})) == [0]


def test_written_times_keep_their_precision_beside_counted_hours(project):
    events = {"at": ["2020-01-01 09:50:07", "2020-01-01 10:10:31"]}
    assert seen(loaded(project, "hours since 2020-01-01", events)) == [0]


def test_counted_days_on_the_first_are_months_only_on_a_real_calendar(project):
    events = {"at": [-61, -31, 0]}
    assert seen(loaded(project, "days since 1970-01-01", events)) == [0, 1]
    assert seen(loaded(project, "days", events)) == [0, 1, 2]


def test_known_at_lag_max_age_and_where_go_by_the_count(project):
    events = {"at": [1, 2, 3, 4, 9], "closed": [9, 10, None, 5, 9], "status": ["a", "b", "c", "d", "e"]}
    assert seen(loaded(project, "months", events, table={"known_at": {"status": "closed"}}), "status") == list("ade")
    assert seen(loaded(project, "months", events, table={"lag": "1mo", "max_age": "8mo"})) == [1, 2, 3]
    assert seen(loaded(project, "months", events, table={"where": '"at" between 2 and 3'})) == [1, 2]


def test_years_that_inherit_a_count_get_a_warning(project):
    dataset = loaded(project, "days since 1960-01-01", {"at": [2019, 2020, 2021]}, decision=21915)
    assert any("look like years" in note.reason for note in dataset.notes)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (
            {"events": {"at": ["2020-01-01"]}},
            'no stated origin, so it cannot be compared with the real dates in "e.at"',
        ),
        ({"base": {"born": date(1980, 2, 3)}}, 'the real dates in "born"'),
        ({"table": {"date_format": "days since 1960-01-01"}}, 'the real dates in "e.at"'),
        ({"table": {"date_format": "months"}}, 'the months in "e.at"'),
        ({"table": {"known_at": {"n": "2020-01-01"}}}, "the date 2020-01-01 under `known_at`"),
        ({"as_of": "2020-01-01"}, "the date in `as_of`"),
        ({"precision": "month"}, "`precision: month`"),
        ({"decision": date(2020, 1, 1)}, '"at" holds no such numbers'),
        ({"events": {"at": ["3", "2020-01-01"]}}, r"e\.csv, line 3: \"at\" holds the date '2020-01-01'"),
        ({"base": {"at": [1] * 39 + [None]}}, 'line 41: the decision time "at" is empty'),
    ],
)
def test_a_count_with_no_origin_is_refused_beside_the_calendar(project, keys, message):
    project.amend(evaluation={"label_delay": "1d"})
    with pytest.raises(RunnerError, match=message):
        loaded(project, "days", **{"events": {"at": [1]}} | keys)


def test_day_numbers_that_date_no_row_get_a_warning(project):
    dataset = loaded(project, "days since 1960-01-01", {"at": [1]}, base={"open_date": 43475, "limit": 43475})
    assert [note.columns for note in dataset.notes if "day numbers" in note.reason] == [("open_date",)]


def test_another_column_in_the_same_count_is_found_for_the_leak_screen():
    days = pl.Series(np.arange(0.0, 300))
    count = parse_count("days")
    decisions = times_of_counts(days, count)
    later = days + np.random.RandomState(0).randint(1, 30, 300)
    found = {name: dates_in_numbers(later.alias(name), decisions, count) for name in ("close_day", "x", "balance")}
    assert (found["close_day"].readings[0] > decisions).all() and not found["close_day"].is_guess
    assert found["x"].is_guess and not found["balance"].readings


def test_the_first_edition_has_no_counts(project):
    with pytest.raises(RunnerError, match="need edition 2"):
        loaded(project.amend(edition=1), "days", {"at": [1]})


def test_later_files_are_read_and_cut_as_the_first(project):
    layout = loaded(project, "months", {"at": [1, 2]}).layout
    rows = rows_to_score(from_frame(pl.DataFrame({"id": [0], "at": [20.5]}), "new"), layout, [], ["e"])
    events = from_frame(pl.DataFrame({"id": 0, "at": [19.9, 20.1], "n": [0, 1]}), "events")
    tables = WholeTables(layout, {"e": related_frame(events, layout, "e", ["n"], [])})
    assert tables.cut(rows.with_columns(_row=0), "e", ["n"])["n"].to_pylist() == [0]
    assert layout.span_in_words(rows["at"]) == ("month 20.5", "month 20.5")
    with pytest.raises(RunnerError, match="holds the date"):
        rows_to_score(from_frame(pl.DataFrame({"id": [0], "at": [date(2020, 1, 1)]}), "new"), layout, [], [])


def test_counts_give_the_folds_that_their_dates_give(project):
    random = np.random.RandomState(0)
    days = random.randint(-200, 500, 600)
    rows = pl.DataFrame({"id": range(600), "at": days, "bad": random.randint(0, 2, 600)})
    project.amend(data={"id": "id", "time": "at"}, evaluation={"label_delay": "30d"})

    def folds():
        splits = make_splits(project.load(), load_contract(project.rules).contract)
        return [(fold.train.tolist(), fold.scored.tolist()) for fold in (*splits.repeats[0], splits.holdout)]

    project.write(train=rows.with_columns(at=pl.Series([date(2021, 3, 4) + timedelta(int(day)) for day in days])))
    of_dates = folds()
    project.write(train=rows)
    with pytest.raises(RunnerError, match="`date_format: days since 1960-01-01`"):
        project.load()
    for date_format in ("days", "days since 2021-03-04"):
        project.amend(data={"date_format": date_format})
        assert folds() == of_dates
