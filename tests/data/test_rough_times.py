"""A period is found wherever it is stamped, a decision counts from its start, and short years are not misread."""

from datetime import date, datetime, timedelta

import polars as pl
import pytest

from runner.contract.loading import load_contract
from runner.contract.spelling import Spelling
from runner.data import dates
from runner.data.columns import ColumnTyper
from runner.data.files import from_frame
from runner.data.notation import AmbiguousDates
from runner.data.splits import make_splits

STARTS = {
    unit: pl.datetime_range(datetime(2018, 1, 1), datetime(2023, 12, 31), step, eager=True)
    for unit, step in {"year": "1y", "quarter": "3mo", "month": "1mo", "week": "1w"}.items()
}


def typer_of(cells, edition=2, **spelling):
    return ColumnTyper(from_frame(pl.DataFrame({"at": cells}), "t"), Spelling(**spelling), None, edition)


def read(cells, edition=2, **spelling):
    typer = typer_of(cells, edition, **spelling)
    return typer.convert("at", typer.infer("at")).to_list()


def units_of(times):
    typer = typer_of(times)
    return typer.precision_of("at", typer.infer("at", is_time=True), holds_decisions=False).units


@pytest.mark.parametrize("unit", STARTS)
def test_a_period_is_found_at_any_time_of_day_and_from_any_zone(unit):
    starts = STARTS[unit]
    for shift in ("1s", "12h", "18h"):
        assert units_of(starts.dt.offset_by(shift)) == (unit,)
    for zone in ("Pacific/Auckland", "Europe/London", "Pacific/Pago_Pago"):
        assert units_of(starts.dt.replace_time_zone(zone)) == (unit,)


def test_the_last_second_of_a_month_is_not_the_next_month():
    assert units_of(STARTS["month"].dt.offset_by("-1s")) == ("exact",)


@pytest.mark.parametrize("unit", STARTS)
def test_strays_and_a_placeholder_do_not_cancel_a_guess(unit):
    starts = STARTS[unit].to_list() * 10
    never = [datetime(9999, 12, 31)] * len(starts)
    for strays in ([datetime(2020, 3, 11)], [*never, datetime(2020, 3, 11, 9, 41, 7)]):
        assert units_of(starts + strays) == (unit,)
    assert units_of([start + timedelta(hours=12) for start in starts] + never) == (unit,)


def test_true_days_stay_days_beside_a_common_first_of_january_or_many_quarters():
    days = [datetime(2020, 2, 2) + timedelta(days=3 * step) for step in range(60)]
    assert units_of(days + [datetime(2020, 1, 1)] * 2000) == ("year", "day")
    assert units_of(days + STARTS["quarter"].to_list() * 5) == ("quarter", "month", "day")


def load_events(project, decision_days, precision, **table):
    """Load decisions in March 2023 and before it, and events that all belong to the last decision."""
    decisions = pl.DataFrame({"id": range(len(decision_days)), "when": decision_days})
    events = pl.DataFrame(
        {"id": len(decision_days) - 1, "at": [date(2023, 2, 27), date(2023, 3, 2), date(2023, 3, 14)]}
    )
    project.write(train=decisions.with_columns(bad=pl.col("id") % 2), t=events)
    tables = {"t": {"path": "t.csv", "key": "id", "time": "at"} | table}
    dataset = project.amend(data={"id": "id", "time": "when", "precision": precision, "tables": tables}).load()
    return dataset.related.cut(dataset.rows, "t", ["at"]).num_rows, " ".join(note.reason for note in dataset.notes)


@pytest.mark.parametrize(
    ("day", "precision", "inclusive", "visible"),
    [
        (31, "month", False, 1),
        (15, "month", True, 1),
        (31, "half", False, 0),
        (17, "week", False, 2),
        (15, "day", False, 3),
        (31, None, False, 3),
    ],
)
def test_a_decision_sees_only_what_precedes_its_period(project, day, precision, inclusive, visible):
    days = [date(2023, 1, day), date(2023, 3, day)]
    assert load_events(project, days, precision, inclusive=inclusive)[0] == visible


def test_decisions_on_the_15th_are_guessed_to_be_months_with_a_warning(project):
    visible, warnings = load_events(project, [start + timedelta(days=14) for start in STARTS["month"][55:63]], None)
    assert visible == 1
    assert 'hides 2 linked rows of table "t"' in warnings


def test_the_holdout_learns_no_outcome_that_fell_due_within_its_first_month(project):
    ends = STARTS["month"].dt.month_end().to_list() * 10
    project.write(train=pl.DataFrame({"when": ends, "x": range(720), "bad": [row % 7 % 2 for row in range(720)]}))
    project.amend(data={"time": "when", "precision": "month"}, evaluation={"label_delay": "10d"})
    dataset = project.load()
    holdout = make_splits(dataset, load_contract(project.rules).contract).holdout
    times = dataset.rows["when"]
    assert 59 <= (times[holdout.scored].min() - times[holdout.train].max()).days <= 62


@pytest.mark.parametrize(
    ("keys", "data"),
    [([2020, 2021], {}), (["2021Q2", "2021Q3"], {}), ([20210131, 20210201], {"date_format": "%Y%m%d"})],
)
def test_a_decision_time_joins_a_key_that_is_written_alike(project, keys, data):
    project.write(train=pl.DataFrame({"when": keys, "bad": [0, 1]}), t=pl.DataFrame({"when": keys, "gdp": [5, 7]}))
    tables = {"t": {"path": "t.csv", "key": "when", "timeless": True}}
    dataset = project.amend(data={"time": "when", "tables": tables} | data).load()
    cut = pl.DataFrame(dataset.related.cut(dataset.rows, "t", ["gdp"]))
    assert cut.join(dataset.rows, on="_row").sort("when")["gdp"].to_list() == [5, 7]


CALENDARS = {
    "one year": pl.date_range(date(2024, 1, 1), date(2024, 12, 31), "5d", eager=True),
    "twenty years": pl.date_range(date(2003, 1, 1), date(2023, 12, 31), "47d", eager=True),
    "two centuries": pl.date_range(date(1997, 1, 1), date(2012, 12, 31), "47d", eager=True),
    "a week": pl.date_range(date(2024, 1, 15), date(2024, 1, 21), eager=True),
    "month ends": STARTS["month"].dt.month_end().dt.date(),
    "the 15th": STARTS["month"].dt.offset_by("14d").dt.date(),
    "one date": pl.Series([date(2024, 1, 31)]),
}


@pytest.mark.parametrize("calendar", CALENDARS)
def test_a_short_year_is_asked_about_when_first_and_read_when_last(calendar):
    days = CALENDARS[calendar]
    for year_first in ("%y.%m.%d", "%y/%m/%d %H:%M"):
        with pytest.raises(AmbiguousDates, match="date_format"):
            read(days.cast(pl.Datetime).dt.strftime(year_first))
    assert read(days.dt.strftime("%y.%m.%d"), date_format="%y.%m.%d") == days.to_list()
    for year_last in ("%d/%m/%y", "%m/%d/%y"):
        assert read(days.dt.strftime(year_last)) == days.to_list()


def test_69_is_1969():
    assert read(["15/06/69", "15/06/68", "15/06/2069"]) == [date(year, 6, 15) for year in (1969, 2068, 2069)]
    assert read(["15-Jun-69"]) == [date(1969, 6, 15)]


def test_the_first_edition_reads_short_years_as_it_did():
    assert read(["15/06/69"], edition=1) == [date(2069, 6, 15)]
    assert read(["24.01.31"], edition=1) == [date(2031, 1, 24)]


def test_a_column_of_times_is_parsed_once(monkeypatch):
    parsed = []
    parse_dates = dates.parse_dates
    monkeypatch.setattr(dates, "parse_dates", lambda text, *rest: parsed.append(text) or parse_dates(text, *rest))
    assert read(["2024-01-31 09:30:10"]) == [datetime(2024, 1, 31, 9, 30, 10)]
    assert len(parsed) == 1


def test_a_version_that_looks_like_a_date_stays_text(project):
    versions = ["11.12.25", "11.12.26", "12.01.03", "12.02.14"] * 25
    project.write(train=pl.DataFrame({"app_version": versions, "bad": [0, 1, 1, 0, 1] * 20}))
    assert project.load().layout.kinds()["app_version"] == "text"
