"""The query reads and cuts tables as the product does, whatever types the database gave their columns."""

from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from projects import Project

from runner.data.sources import read_related
from runner.export.sql.cells import KnownSpellings
from runner.export.sql.history import with_every_extreme
from runner.export.sql.steps import QuerySteps
from runner.export.sql.tables import QueryTables
from runner.records.recipe import FeatureSet, Recipe

DECISIONS = 90
EVENTS = 260
START = datetime(2023, 9, 1)


def moments(random, rows, hours=1):
    return [
        START + timedelta(hours=int(step) * hours, minutes=30 * (hours == 1))
        for step in random.randint(0, 24 * 230 // hours, rows)
    ]


def written(times, *formats):
    return [time.strftime(formats[place % len(formats)]) for place, time in enumerate(times)]


def related_tables(random):
    """Return each table's cells, but for its key, and its rules."""

    def some(*values):
        return [values[place] for place in random.randint(len(values), size=EVENTS)]

    times, days = moments(random, EVENTS), moments(random, EVENTS, 24)
    changes_of_clocks = [datetime(2023, 11, 5, 1, 30), datetime(2024, 3, 10, 2, 30)] * 10
    cells = {
        "at": written(days, "%Y-%m-%d"),
        "money": some("$1,200.50", " 3.5 ", "(12)", "7%", "NA", "", "-1", "-1.0", "1e3", ".a", "inf", "XNA"),
        "score": some("1", "25", "-9", "-8", "9007199254740993", ""),
        "kind": some("a", " a", "NA", "none", "it's", "", "?"),
        "answer": some("yes", "no", ""),
        "zip": some("007", "012", "120"),
        "flag": some("true", "False", ""),
        "closed": [
            one if random.rand() < 0.7 else "9999-12-31" for one in written(moments(random, EVENTS, 24), "%Y-%m-%d")
        ],
        "loan": list(range(EVENTS)),
    }
    rules = {
        "time": "at",
        "lag": "1mo",
        "max_age": "150d",
        "known_at": {"kind": "closed", "flag": "2024-01-01"},
        "missing_values": {"money": [-1, "XNA"], "closed": ["9999-12-31"], "kind": ["?"]},
        "special_values": {"score": [-9, -8]},
        "where": "coalesce(answer, 'yes') = 'yes' OR loan % 3 > 0",
    }
    zoned = [time.replace(tzinfo=UTC).astimezone(ZoneInfo("Europe/London")).isoformat() for time in times]
    return {
        "loans": (cells, rules),
        "Paid": (
            {"at": written(times, "%Y-%m-%d %H:%M:%S")},
            {"time": "at", "parent": "loans", "key": "loan", "lag": "2d"},
        ),
        "abroad": (
            {"at": written(changes_of_clocks + times[20:], "%Y-%m-%dT%H:%M:%S")},
            {"time": "at", "timezone": "America/New_York"},
        ),
        "zoned": ({"at": zoned}, {"time": "at", "timezone": "Asia/Tokyo", "inclusive": True}),
        "spelled": (
            {"at": written(times, "%d.%m.%Y %H:%M", "%d %b %Y %I:%M %p", "%Y/%m/%d %H:%M:%S", "%b-%Y", "%Y%m%d")},
            {"time": "at"},
        ),
        "stated": (
            {"at": written(days, "%m|%d|%y"), "rate": some("1.234,5", "0,25", "7")},
            {"time": "at", "date_format": "%m|%d|%y", "inclusive": True, "decimal": ","},
        ),
        "months": ({"at": written(days, "%Y-%m")}, {"time": "at", "inclusive": True, "max_age": "3mo"}),
        "halves": ({"at": [f"{day.year}H{(day.month + 5) // 6}" for day in days]}, {"time": "at"}),
        "epochs": ({"at": [int(time.replace(tzinfo=UTC).timestamp()) * 1000 for time in times]}, {"time": "at"}),
        "counted": ({"at": some(0, 1, 2.5, 3, 6, "")}, {"time": "at", "date_format": "months since 2023-09"}),
        "offsets": ({"ago": some(-3, -1, 0, 1, "")}, {"offset": "ago", "unit": "months", "lag": "10d", "key": "id"}),
    }


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("tables"))
    random = np.random.RandomState(0)
    train = {
        "id": range(DECISIONS),
        "customer": [None if row == 3 else float(row % 30) for row in range(DECISIONS)],
        "at": written(moments(random, DECISIONS), "%Y-%m-%d %H:%M:%S"),
        "bad": ["yes", "no"] * (DECISIONS // 2),
    }
    frames = {"train": pl.DataFrame(train)}
    tables = {}
    for name, (cells, rules) in related_tables(random).items():
        tables[name] = {"path": f"{name}.csv", "key": "customer"} | rules
        columns = {tables[name]["key"]: random.randint(0, 200 if name == "Paid" else 30, EVENTS)} | cells
        frames[name] = pl.DataFrame(
            {column: [str(cell) or None for cell in values] for column, values in columns.items()}
        )
    data = {"id": "id", "time": "at", "timezone": "Europe/Prague", "positive": "yes", "tables": tables}
    data |= {"history": {"key": "customer"}, "as_of": "2024-06-30"}
    project.amend(data=data, evaluation={"label_delay": "20d"}).write(**frames)
    return project.data, project.load()


def cut_by_the_query(engine, dataset, table, columns):
    layout = dataset.layout
    recipe = Recipe(sets=(FeatureSet(definition="", name="", hypothesis="", round=0, sql="-", reads={table: columns}),))
    words = KnownSpellings(("yes", "no"))
    spellings = {("loans", "answer"): words, ("history", "bad"): words, ("loans", "zip"): KnownSpellings(width=3)}
    query = QuerySteps(engine.dialect)
    tables = QueryTables(query, layout, recipe, dataset.target, spellings, ["id"])
    cut = tables.cut(table, columns, None)
    items = [f"CAST({tables.copies['id']} AS bigint) AS _row"]
    items += [f"{column.sql} AS {engine.dialect.name(name)}" for name, column in list(cut.columns.items())[1:]]
    select = f"SELECT {', '.join(items)} FROM {cut.name} JOIN {tables.base.name} ON _row = {cut.columns['_row'].sql}"
    return engine.query(query.query(select, list(cut.columns)))


def assert_same_cut(engine, dataset, table, columns=None):
    columns = columns or list(dataset.layout.types[table])
    decisions = dataset.rows.with_columns(pl.col("id").alias("_row"))
    expected = pl.DataFrame(dataset.related.cut(decisions, table, columns))
    found = cut_by_the_query(engine, dataset, table, columns)
    found = pl.DataFrame(
        {name: found[name].astype(object).where(found[name].notna(), None).tolist() for name in found}, strict=False
    )
    # pandas has made floats of integers beside blanks.
    expected = expected.with_columns(pl.col(pl.Int64).cast(pl.Float64))
    found = found.cast(expected.schema)
    assert len(expected) > 20, table
    assert found.sort(found.columns).rows() == expected.sort(expected.columns).rows(), table


@pytest.mark.parametrize("as_text", [False, True], ids=["typed", "text"])
def test_each_table_is_read_and_cut_as_the_product_does_it(engine, dataset, as_text):
    folder, loaded = dataset
    engine.load("base", folder / "train.csv", as_text)
    for table, rules in loaded.layout.data.tables.items():
        engine.load(table, folder / rules.path, as_text)
    for table in loaded.layout.data.tables:
        assert_same_cut(engine, loaded, table)


def test_columns_may_have_other_types_than_a_loader_would_guess(engine, dataset):
    folder, loaded = dataset
    changes = {
        "base": {"customer": "numeric(12, 2)", "at": "timestamp", "id": "float8"},
        "loans": {
            "at": "timestamptz",
            "closed": "date",
            "score": "numeric(20, 1)",
            "flag": "boolean",
            "loan": "float8",
        },
        "zoned": {"at": "timestamptz", "customer": "smallint"},
    }
    for table, types in changes.items():
        engine.load(table, folder / f"{table.replace('base', 'train')}.csv", as_text=True)
        for column, sql_type in types.items():
            engine.run(f'ALTER TABLE {table} ALTER "{column}" TYPE {sql_type} USING CAST("{column}" AS {sql_type})')
    for table in ("loans", "zoned"):
        assert_same_cut(engine, loaded, table)


@pytest.mark.parametrize(
    ("table", "column", "cell", "message"),
    [
        ("loans", "money", "12 apples", "loans.money holds 12 apples, which is not a number"),
        ("loans", "score", "1.5", "loans.score holds 1.5, which is no whole number"),
        ("loans", "at", "2024-W05", "loans.at holds 2024-W05, which is no date in a spelling"),
        ("base", "at", "soon", "base.at holds soon, which is no decision time"),
    ],
)
def test_a_cell_that_would_be_scored_otherwise_stops_the_query(engine, dataset, table, column, cell, message):
    folder, loaded = dataset
    engine.load("base", folder / "train.csv", as_text=True)
    engine.load("loans", folder / "loans.csv", as_text=True)
    engine.run(f"UPDATE {table} SET \"{column}\" = '{cell}'")
    with pytest.raises(engine.error, match=message):
        cut_by_the_query(engine, loaded, "loans", ["money", "score"])


@pytest.mark.parametrize("horizon", ["3mo", "45d"])
def test_a_forecast_knows_only_what_came_before_its_origin(engine, project, horizon):
    ends = pl.date_range(date(2018, 1, 1), date(2023, 12, 1), "1mo", eager=True).dt.month_end()
    table = pl.DataFrame({"shop": ["a", "b"]}).join(ends.to_frame("at"), how="cross").with_row_index("id")
    table = table.with_columns(sold=pl.col("id") % 17 + pl.when(pl.col("id") == 20).then(1e9).otherwise(0.5))
    is_past = pl.col("at") < pl.when(pl.col("shop") == "a").then(date(2023, 10, 1)).otherwise(date(2023, 8, 1))
    data = {"id": "id", "time": "at", "target": "sold", "test": "test.csv", "history": {"key": "shop"}}
    project.amend(data=data, evaluation={"metric": "rmse", "horizon": horizon})
    project.write(train=table.filter(is_past), test=table.filter(~is_past).drop("sold"), every=table.drop("sold"))
    engine.load("base", project.data / "every.csv")
    engine.load("history", project.data / "train.csv")
    dataset = project.load()
    history = read_related(dataset.layout.data, project.data, "history")
    assert_same_cut(engine, replace(dataset, layout=with_every_extreme(dataset.layout, history)), "history")


def test_later_rows_are_each_others_past_where_history_has_no_outcomes(engine, project):
    rows = {"id": range(200), "shop": [1, 2] * 100, "at": [date(2020, 1, 1) + timedelta(day) for day in range(200)]}
    table = pl.DataFrame(rows | {"bad": [0, 1, 1, 0] * 50})
    project.amend(data={"id": "id", "time": "at", "test": "test.csv", "history": {"key": "shop", "max_age": "20d"}})
    project.write(train=table.head(170), test=table.tail(30).drop("bad"), every=table.drop("bad"))
    engine.load("base", project.data / "every.csv")
    engine.load("history", project.data / "train.csv")
    assert_same_cut(engine, project.load(), "history", ["id", "shop", "at"])
