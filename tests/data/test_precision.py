"""A time is known only to its own precision, and an event is visible only if it is known to precede the decision."""

from datetime import date, datetime, timedelta

import polars as pl
import pytest

from runner import RunnerError
from runner.contract.spelling import Spelling
from runner.data.files import from_frame, read_table
from runner.data.frames import related_frame, rows_to_score
from runner.data.whole_tables import WholeTables

DECISION = "2023-08-16 09:30:10"


def load(project, times, decision=DECISION, data=None, **table):
    """Load a table `t` with one event at each time, all for the row with id 1. `v` is an event's position."""
    events = pl.DataFrame({"id": 1, "at": times, "v": range(len(times))})
    events.write_parquet(project.data / "t.parquet")
    (project.data / "train.csv").write_text(f"id,when,bad\n1,{decision},0\n2,{decision},1\n")
    tables = {"t": {"path": "t.parquet", "key": "id"} | (table if "timeless" in table else {"time": "at"} | table)}
    return project.amend(data={"id": "id", "time": "when", "tables": tables} | (data or {})).load()


def visible(dataset, related=None):
    cut = (related or dataset.related).cut(dataset.rows, "t", ["v"])
    return sorted(position for position in cut["v"].to_pylist() if position is not None)


def reasons(dataset):
    return " ".join(note.reason for note in dataset.notes)


@pytest.mark.parametrize(
    ("past", "current", "table"),
    [
        (2022, 2023, {}),
        (2022.0, 2023.0, {"date_format": "%Y"}),
        ("2023H1", "H2 2023", {}),
        ("Q2-2023", "2023Q3", {}),
        ("2023M07", "2023/08", {}),
        ("2023-W32", "2023W33", {}),
        (202332, 202333, {"date_format": "%Y%V"}),
        ("2023-W32", "2023-W33", {"date_format": "%Y-W%V"}),
        ("2023-07", "2023-33", {"date_format": "%Y-%W"}),
        ("2023-08-16 08", "2023-08-16 09", {"precision": "hour"}),
        ("2023-07-31", "2023-08-02", {"precision": "month"}),
    ],
)
def test_the_period_that_holds_the_decision_is_hidden(project, past, current, table):
    dataset = load(project, [past, current], **table)
    assert visible(dataset) == [0]
    assert not dataset.notes


def test_months_that_are_dated_to_their_first_working_day_are_months(project):
    dataset = load(project, ["2023-03-01", "2023-04-03", "2023-05-02", "2023-06-01", "2023-07-03", "2023-08-01"])
    assert visible(dataset) == [0, 1, 2, 3, 4] and "precision" in reasons(dataset)


def test_the_first_edition_keeps_its_cut(project):
    project.amend(edition=1)
    assert visible(load(project, [2022, 2023], date_format="%Y")) == [0, 1]


def months_before(first, step):
    return pl.date_range(date(2018, 1, 1), first, f"{step}mo", eager=True).tail(5).to_list()


@pytest.mark.parametrize(
    ("times", "unit", "truth"),
    [
        (months_before(date(2023, 1, 1), 12), "year", "day"),
        (months_before(date(2023, 7, 1), 6), "half", "day"),
        (months_before(date(2023, 7, 1), 3), "quarter", "day"),
        (months_before(date(2023, 8, 1), 1), "month", "day"),
        ([date(2023, month, 15) for month in range(4, 9)], "month", "day"),
        ([date(2023, 7, 17) + timedelta(weeks=week) for week in range(5)], "week", "day"),
        ([datetime(2023, 8, 16, hour) for hour in range(5, 10)], "hour", "exact"),
        # These are the midnights that begin each month in Prague, as UTC writes them.
        ([datetime(2023, month, 1) - timedelta(hours=2) for month in range(4, 9)], "month", "exact"),
    ],
)
def test_values_alone_show_a_precision_until_the_contract_says_otherwise(project, times, unit, truth):
    guessed = load(project, times)
    assert visible(guessed) == [0, 1, 2, 3]
    (warning,) = guessed.notes
    assert warning.needs_person and "hides 1 linked row" in warning.reason
    assert f"as due dates are, set `data.tables.t.precision: {truth}`" in warning.reason
    assert f"precision: {unit}`" in warning.reason
    stated = load(project, times, precision=truth)
    assert (visible(stated), stated.notes) == ([0, 1, 2, 3, 4], [])


def test_a_guess_that_hides_nothing_is_not_mentioned(project):
    dataset = load(project, months_before(date(2023, 8, 1), 1), decision="2023-08-01")
    assert (visible(dataset), dataset.notes) == ([0, 1, 2, 3], [])


def test_each_cell_of_a_mixed_column_has_its_own_precision(project):
    times = [
        "2022",
        "2023",
        "2023-01-01",
        "2023Q2",
        "2023Q3",
        "2023-08",
        "2023-08-01",
        "2023-08-16",
        "2023-08-16 09:29",
    ]
    assert visible(load(project, times)) == [0, 2, 3, 6, 8]
    assert visible(load(project, times, precision="exact")) == [0, 2, 3, 6, 8]


def test_unknown_days_that_were_filled_with_the_first_of_january_are_noticed(project):
    true_days = [date(2023, 2, 2) + timedelta(days=day) for day in range(60)]
    dataset = load(project, true_days + [date(2023, 1, 1)] * 30)
    assert visible(dataset) == list(range(60))
    assert "Many of the times" in reasons(dataset)


@pytest.mark.parametrize(
    ("decision", "table", "expected"),
    [
        ("2023-08-16", {"lag": "15d"}, [0, 1]),
        ("2023-08-16", {"lag": "16d"}, [0]),
        ("2023-08-16", {"max_age": "1mo"}, [1]),
        ("2023-08-16", {"inclusive": True}, [0, 1]),
        ("2023-08-16", {"inclusive": True, "precision": "day"}, [0, 1, 2]),
        ("2023-08-31", {"inclusive": True}, [0, 1, 2]),
        ("2023-08", {"inclusive": True}, [0, 1, 2]),
        ("2023-08", {}, [0, 1]),
        ("2023", {}, []),
    ],
)
def test_a_month_with_a_lag_a_tie_or_an_age(project, decision, table, expected):
    dataset = load(project, ["2023-06", "2023-07", "2023-08"], decision, **table)
    assert visible(dataset) == expected
    assert ("is `inclusive`, but" in reasons(dataset)) == (table == {"inclusive": True} and len(expected) < 3)
    assert ("Unverified" in reasons(dataset)) == ("precision" in table)
    assert ("No decision can see any row" in reasons(dataset)) == (not expected)


def test_a_cell_is_known_when_the_period_of_its_moment_has_ended(project):
    dataset = load(project, [2022, 2023], timeless=True, known_at={"v": "at"}, precision="day")
    assert visible(dataset) == [0]


def test_a_day_ends_in_its_own_zone(project):
    times = ["2023-08-14", "2023-08-15"]
    zones = {"data": {"timezone": "UTC"}, "timezone": "America/Los_Angeles"}
    assert visible(load(project, times, "2023-08-16 06:59", **zones)) == [0]
    assert visible(load(project, times, "2023-08-16 07:00", **zones)) == [0, 1]


def test_a_part_of_an_offsets_unit_in_its_lag_takes_a_whole_one(project):
    (project.data / "train.csv").write_text("id,bad\n1,0\n2,1\n")
    (project.data / "t.csv").write_text("id,month,v\n1,-2,0\n1,-1,1\n")
    table = {"path": "t.csv", "key": "id", "offset": "month", "unit": "months", "lag": "10d"}
    assert visible(project.amend(data={"tables": {"t": table}}).load()) == [0]


def test_a_later_file_is_cut_by_the_stored_precision_or_by_its_own_if_that_is_rougher(project):
    def cut_later(dataset, times):
        raw = from_frame(pl.DataFrame({"id": 1, "at": times, "v": range(len(times))}), "later")
        frame = related_frame(raw, dataset.layout, "t", ["v"], [])
        return visible(dataset, WholeTables(dataset.layout, {"t": frame}))

    daily = load(project, ["2023-03-04", "2023-05-06", "2023-07-08"])
    assert cut_later(daily, ["2023-08-01"]) == [0]
    assert cut_later(daily, ["2023-07", "2023-08", "2023"]) == [0]
    monthly = load(project, months_before(date(2023, 8, 1), 1))
    assert cut_later(monthly, ["2023-07-20", "2023-08-02"]) == [0]


def test_an_outcome_is_due_from_the_end_of_its_decisions_period(project):
    rows = [f"{month},1,2023-{month:02},{month % 2}\n" for month in range(1, 8)]
    (project.data / "train.csv").write_text("id,who,when,bad\n" + "".join(rows))
    data = {"id": "id", "time": "when", "history": {"key": "who"}, "as_of": "2023-08-20"}
    dataset = project.amend(data=data, evaluation={"label_delay": "40d"}).load()
    assert sorted(dataset.rows["id"]) == [1, 2, 3, 4, 5, 6]
    history = pl.DataFrame(dataset.related.cut(dataset.rows.filter(id=6), "history", ["id", "bad"]))
    assert history.drop_nulls()["id"].sort().to_list() == [1, 2, 3]


def test_a_rough_precision_never_shows_a_forecast_its_own_outcome(project):
    days = pl.date_range(date(2023, 1, 1), date(2023, 3, 20), eager=True)
    project.write(train=pl.DataFrame({"when": days, "bad": [day.day / 2 for day in days]}))
    data = {"time": "when", "precision": "month", "history": {}}
    dataset = project.amend(data=data, evaluation={"metric": "mae", "horizon": "7d"}).load()
    ages = dataset.related.cut(dataset.rows, "history", ["bad"])["_age_days"].to_pylist()
    assert min(ages) == 1


MOMENTS = [datetime(2023, 11, 21, 5, 6, 7), datetime(2021, 3, 4, 22, 0, 1)]
SECONDS = [int((moment - datetime(1970, 1, 1)).total_seconds()) for moment in MOMENTS]


def decisions(project, cells, **data):
    pl.DataFrame({"id": [1, 2], "when": cells, "bad": [0, 1]}).write_parquet(project.data / "train.parquet")
    dataset = project.amend(data={"train": "train.parquet", "time": "when"} | data).load()
    return dataset.rows.sort("id")["when"].to_list()


@pytest.mark.parametrize("per_second", [1, 10**3, 10**6, 10**9])
@pytest.mark.parametrize(
    ("kind", "data"), [(int, {}), (float, {"date_format": "%s"}), (str, {"date_format": "%d/%m/%Y"})]
)
def test_counts_from_1970_are_read_in_any_unit(project, per_second, kind, data):
    assert decisions(project, [kind(seconds * per_second) for seconds in SECONDS], **data) == MOMENTS


def test_a_count_is_in_utc(project):
    assert decisions(project, SECONDS, timezone="Asia/Tokyo") == [moment + timedelta(hours=9) for moment in MOMENTS]


def test_seconds_from_any_start_are_still_read(project):
    assert decisions(project, [0, 61], date_format="%s") == [datetime(1970, 1, 1), datetime(1970, 1, 1, 0, 1, 1)]


def test_a_count_that_means_never_reveals_nothing(project):
    dataset = load(project, [*range(SECONDS[1], SECONDS[1] + 4), 0, 253402300799])
    assert visible(dataset) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("cells", "data"),
    [
        ([SECONDS[0], 9 * 10**18], {"date_format": "%s"}),
        ([1e300, float("inf")], {"date_format": "%s"}),
        ([20230102, 202311], {"date_format": "%Y%m%d"}),
        ([2023010209, 2023010210], {}),
        ([44879, 44880], {}),
        (["2023-01-02", "+54521-01-02"], {}),
        (pl.Series([0, SECONDS[0] * 10**6]).cast(pl.Datetime("ms")), {}),
        (pl.Series([0, 2**63 - 1]).cast(pl.Datetime("us", "UTC")), {}),
        (pl.Series([0, 2**31 - 1]).cast(pl.Date), {}),
    ],
)
def test_a_decision_time_that_is_no_date_is_refused(project, cells, data):
    with pytest.raises(RunnerError, match=r'the decision time "when"|holds numbers, not dates'):
        decisions(project, cells, **data)


def test_a_column_of_dates_may_come_back_as_numbers(project):
    (project.data / "train.csv").write_text("opened,bad\n2020-05-06,0\n2021-07-08,1\n")
    layout = project.amend().load().layout
    (project.data / "new.csv").write_text("n,opened\n1,44879\n2,1668384000000\n3,20221114\n4,22963\n")
    rows = rows_to_score(read_table("new.csv", project.data, Spelling()), layout, ["opened"], [])
    # The last is the same day as SAS counts it, which a spreadsheet would put in 1962.
    assert rows["opened"].to_list() == [date(2022, 11, 14)] * 3 + [None]
