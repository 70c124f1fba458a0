"""Feature code gives on PostgreSQL what it gives on DuckDB, or is refused by name."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from runner.agents.builtin.grammar import arithmetic, related
from runner.agents.builtin.ideas.tables import windows
from runner.data.column_types import kind_of
from runner.export.sql.dialects import DUCKDB, POSTGRES
from runner.export.sql.embedding import embedded
from runner.export.sql.refusal import Inexpressible
from runner.export.sql.steps import QuerySteps, SqlColumn, SqlTable
from runner.features import confined
from runner.features.library.queries import tool_query
from runner.records.text import number_in

TEXTS = [
    "b",
    "B",
    "a b",
    "Émile ÖZ-3",
    "-1,234.5 mi.",
    "it's 5% :off\\",
    "ΟΔΟΣ",
    "31/01/2024",
    "30/02/2024",
    "a\nb",
    None,
]
NUMBERS = [0.0, 2.5, -2.5, 0.1, 1000.0, 1234.5675, 1e-7, 30.0, -7.0, 3e15, None]


def tables():
    random = np.random.RandomState(0)

    def some(values, rows):
        return [values[place] for place in random.randint(len(values), size=rows)]

    def columns(rows):
        times = [datetime(1965, 1, 1) + timedelta(hours=7919.3 * step) for step in range(70)]
        return {
            "x": some(NUMBERS, rows),
            "y": some([*NUMBERS[:-2], None], rows),
            "n": some([0, 1, -7, 12, 360, None], rows),
            "t": some(TEXTS, rows),
            "flag": some([True, False, None], rows),
            "day": some([date(2024, 2, 29), date(2021, 1, 3), date(1969, 12, 31), date(2023, 7, 1), None], rows),
            "stamp": some([*times, None], rows),
        }

    events = {"_row": np.minimum(random.geometric(0.04, 900), 110), "_age_days": random.randint(0, 240, 900) / 4}
    events = pl.DataFrame(events | columns(900))
    return {
        "base": pl.DataFrame({"_row": range(120)} | columns(120)),
        "events": events.sort(events.columns, nulls_last=True),
    }


TABLES = tables()

OF_A_ROW = [
    *(template.format("x", "n") for template in arithmetic._OPERATIONS.values()),
    *(template.format("y::DOUBLE") for template in (arithmetic._DIGITS | arithmetic._DIGITS_OF_FRACTIONS).values()),
    *(
        f"{part}({time})"
        for part in arithmetic._PARTS_OF_A_DATE + arithmetic._PARTS_OF_A_TIME
        for time in ("day", "stamp")
    ),
    *(
        "x / y",
        "n / 2",
        "1 / (x / y)",
        "(x / y > 5)::INT",
        "n // 5",
        "x // 7",
        "n % 7",
        "y % n",
        "n * 0.85",
        "-0.5 * x",
    ),
    *("round(y)", "round(y, 3)", "round(y, -1)", "round(n, -1)", "y::INT", "(n * 0.5)::INT", "ceil(n)", "sign(x)"),
    *(
        "exp(-x)",
        "exp(y)",
        "ln(x)",
        "log(x)",
        "log2(n + 4)",
        "log(3, n)",
        "sqrt(x)",
        "pow(y, n)",
        "pow(x, 0.5)",
        "y ** 2",
    ),
    *("isnan(x / y)", "isfinite(x / y)", "y::FLOAT / 3", "y::FLOAT = 0.1", "least(x, n)", "greatest(t, 'a')"),
    *("coalesce(n, x, 0)", "nullif(n, 1.0)", "if(flag, n, 0.5)", "CASE n WHEN 1 THEN 'a' WHEN 12 THEN t END"),
    *(
        "t < 'a'",
        "t IS NOT DISTINCT FROM 'b'",
        "flag = 1",
        "n BETWEEN 1 AND 12.5",
        "n NOT IN (1, 12)",
        "flag IS NOT TRUE",
    ),
    *("t LIKE '%5\\%%'", "t NOT ILIKE 'é%'", "t || n", "concat(x, ' & ', n, flag, day, stamp)", "lower(t)", "upper(t)"),
    *("left(t, 1)", "right(t, 3)", "length(t)", "len(string_split(t, ' '))", "substr(t, 2, 3)", "contains(t, 'b')"),
    *("nullif(trim(split_part(t, '-', 2)), '')", number_in("t"), r"regexp_extract(t, '\pL+')", "ends_with(t, 'b')"),
    *(
        r"regexp_extract(t, '\pL+\PL+(\pL+)', 1)",
        r"regexp_extract(t, '(\pL+)\PL*$', 1)",
        r"regexp_replace(t, '\d', '', 'g')",
    ),
    *("regexp_matches(lower(t), '(^|[^a-z0-9])mi($|[^a-z0-9])')", "regexp_matches(t, 'a.b')"),
    *("day(last_day(day)) - day(day)", "(epoch(stamp::TIMESTAMP) - epoch(day::TIMESTAMP)) / 86400", "stamp - day"),
    *("day - DATE '2020-01-01'", "day + 30", "day + INTERVAL 1 YEAR", "day > '2022-01-01'", "extract(isodow FROM day)"),
    *("date_diff('month', day, stamp)", "date_diff('day', stamp, day)", "date_trunc('week', stamp)", "stamp::DATE"),
    *(
        "time_bucket(INTERVAL 6 MONTH, stamp)",
        "list_position([x > 0, y > 0, n > 0], true)",
        "list_sum([(x > 0)::INT, n])",
    ),
    *(f"list_{name}([x::DOUBLE, y, n])" for name in ("avg", "min", "max", "stddev_pop", "median")),
    " + ".join(["(x IS NULL)::INT"] * 200),
]
OF_EVENTS = [
    *(
        template.format(name) + " FILTER (n > 0)"
        for word, template in related._AGGREGATES.items()
        for name in ("t" if word == "bag" else "yn")
    ),
    *(
        "count(*)",
        "count(DISTINCT floor(_age_days)) FILTER (_age_days <= 7)",
        "mean(n)",
        "sum(flag)",
        "min(flag)",
        "max(t)",
    ),
    *("min(day)", "median(n)", "avg(y / n)", "stddev_samp(y)", "corr(y, n)", "count_if(flag)", "arg_min(t, _age_days)"),
    *(f"quantile_disc(y, {share})" for share in (0.1, 0.5, 0.9)),
    *(
        "arg_max(t, (y, t)) FILTER (y IS NOT NULL)",
        "arg_min(n, (y, n))",
        "first(t ORDER BY y DESC, t)",
        "last(n ORDER BY n)",
    ),
    *(
        windows.slope("y", 30),
        windows.change_from_earlier("n", 7),
        windows.weighted_mean("y", windows.fading_weight(7)),
    ),
]


def numbered(expressions):
    return ", ".join(f"{sql} AS c{n}" for n, sql in enumerate(expressions))


KINDS = {"base": {"x": "number", "n": "integer", "t": "text"}, "features": {}}
QUERIES = {
    "row": f"SELECT _row, {numbered(OF_A_ROW)} FROM base -- the end",
    "events": f"SELECT _row, {numbered(OF_EVENTS)} FROM events GROUP BY _row",
    "last few": """SELECT _row, sum(y * pow(0.85, least(_runner_nth, 100))) AS a, min(_runner_nth) FILTER (n = 1) AS b
        FROM (SELECT _row, dense_rank() OVER (PARTITION BY _row ORDER BY _age_days) AS _runner_nth, y, n FROM events)
        GROUP BY _row""",
    "rhythm": """SELECT _row, min(day) / median(gap) AS a, count(DISTINCT day // 7) AS b,
          avg(gap) FILTER (nth <= 3) AS c
        FROM (SELECT _row, day, lead(day) OVER w - day AS gap, row_number() OVER w AS nth
          FROM (SELECT _row, floor(_age_days) AS day FROM events GROUP BY ALL)
          WINDOW w AS (PARTITION BY _row ORDER BY day)) GROUP BY _row""",
    "by group": """SELECT _row, arg_min(avg1, (age, avg1)) AS a, stddev_pop(avg1) AS b
        FROM (SELECT _row, min(_age_days) AS age, avg(y)::FLOAT AS avg1 FROM events GROUP BY _row, t) GROUP BY _row""",
    "joined": """SELECT _row, sum((events.t = base.t)::INT) AS a, avg(events.y / nullif("of".cell, 0)) AS b
        FROM events LEFT JOIN base USING (_row)
        LEFT JOIN (SELECT _row AS of_row, n AS key_0, avg(y) AS cell FROM events GROUP BY ALL) AS "of"
          ON "of".of_row = events._row AND "of".key_0 = events.n GROUP BY _row""",
    "bundle": """SELECT * FROM (SELECT _row FROM base) LEFT JOIN (SELECT _row, count(*) AS "A b", "a B" + 1 AS c
        FROM events GROUP BY 1 HAVING count(*) > 2) USING (_row)
        FULL JOIN (SELECT * EXCLUDE (t) FROM base) USING (_row)""",
    "free": """WITH both_ (r, v) AS (SELECT _row, n FROM base UNION ALL SELECT _row, y FROM events),
        latest AS (SELECT _row, sum(y) OVER (PARTITION BY _row ORDER BY _age_days RANGE 5 PRECEDING) AS s FROM events
          QUALIFY rank() OVER (PARTITION BY _row ORDER BY _age_days DESC) = 1)
        SELECT DISTINCT b._row, (SELECT max(v) FROM both_ WHERE r = b._row) AS a, s,
          EXISTS (SELECT * FROM events e WHERE e._row = b._row AND flag) AS e,
          (SELECT t FROM events WHERE _row = b._row ORDER BY t DESC LIMIT 1) AS t
        FROM base b LEFT JOIN latest ON latest._row = b._row""",
    "forecast": """SELECT _row, avg(y) FILTER (back // 4 = 1 AND lag % 4 = 0) AS a, min(lag) % 4 AS b,
          -regr_slope(y, back) FILTER (back < 8) * min(lag) AS c, median(y) FILTER (back BETWEEN 0 AND 3) AS d,
          sum(y * pow(0.7, back // 4)) / sum(pow(0.7, back // 4)) AS e, list_max([avg(y), min(lag)]) AS f
        FROM (SELECT _row, y, lag, lag - min(lag) OVER (PARTITION BY _row) AS back
          FROM (SELECT _row, y::DOUBLE AS y, round(_age_days / 3.5)::INT AS lag FROM events WHERE y IS NOT NULL))
        GROUP BY _row""",
    "dates": tool_query("parse_dates", {"columns": ["t"], "format": "%d/%m/%Y"}, KINDS),
    "types": tool_query("convert_types", {"columns": ["x", "n"], "to": "text"}, KINDS),
    "combinations": tool_query("combinations", {"columns": ["x", "n", "t"]}, KINDS),
}


def query_for(dialect, sql, kinds):
    steps = QuerySteps(dialect)
    given = {}
    for name, frame in TABLES.items():
        columns = {one.name: SqlColumn(f"_{one.name}", kind_of(one.dtype)) for one in frame}
        given[name] = SqlTable(f"given_{name}", columns, is_sorted=name == "events")
    table = embedded(steps, "features", sql, given, kinds)
    items = ", ".join(f"{column.sql} AS {dialect.name(name)}" for name, column in table.columns.items())
    return steps.query(f"SELECT {items} FROM {table.name} ORDER BY 1", list(kinds))


@pytest.mark.parametrize("name", QUERIES)
def test_a_query_gives_the_values_that_feature_code_gets(engine, name):
    with confined.connect({table: frame.to_arrow() for table, frame in TABLES.items()}, None) as database:
        expected = pl.DataFrame(confined.in_feature_types(database.sql(QUERIES[name]), 1000)).sort("_row")
    for table, frame in TABLES.items():
        engine.store(f"given_{table}", frame.select(pl.all().name.prefix("_")).reverse())
    if engine.dialect is POSTGRES:
        engine.run('ALTER TABLE given_base ALTER _t TYPE text COLLATE "und-x-icu"')
    found = engine.query(query_for(engine.dialect, QUERIES[name], {one.name: kind_of(one.dtype) for one in expected}))
    assert len(found) == len(expected) > 20
    written = {f"c{n}": sql for n, sql in enumerate(OF_A_ROW if name == "row" else OF_EVENTS)}
    wrong = [written.get(column.name, column.name) for column in expected if not agree(column, found[column.name])]
    assert wrong == []


def agree(expected, found):
    if expected.dtype.is_numeric():
        return np.allclose(expected.cast(pl.Float64).to_numpy(), found.astype(float), 1e-11, 1e-12, equal_nan=True)
    if expected.dtype.is_temporal():
        return np.array_equal(expected.to_numpy().astype("M8[us]"), found.astype("M8[us]").to_numpy(), equal_nan=True)
    return expected.to_list() == found.astype(object).where(found.notna(), None).tolist()


@pytest.mark.parametrize(
    ("dialect", "sql", "named"),
    [
        (POSTGRES, "entropy(n) AS f FROM events GROUP BY _row", r"entropy\(\)"),
        (POSTGRES, "levenshtein(t, 'a') AS f FROM base", r"levenshtein\(\)"),
        (POSTGRES, "x % 0.1 AS f FROM base", "remainder"),
        (POSTGRES, "length(regexp_extract(t, 'a|ab')) AS f FROM base", "regular expression 'a|ab'"),
        (POSTGRES, "-x ** 2 AS f FROM base", "without parentheses"),
        (POSTGRES, "median(x) OVER (PARTITION BY _row) AS f FROM base", r"median\(\) with OVER"),
        (POSTGRES, "[x, y][1] AS f FROM base", r"\[x, y\]\[1\]"),
        (POSTGRES, "b.x AS f FROM base b ASOF JOIN events e USING (_row, stamp)", "ASOF"),
        (DUCKDB, "hash(x) % 7 AS f FROM base", r"hash\(\)"),
        (DUCKDB, "hour(to_timestamp(n)) AS f FROM base", r"to_timestamp\(\).*time zone"),
        (DUCKDB, "epoch(stamp::TIMESTAMPTZ) AS f FROM base", "TIMESTAMPTZ"),
    ],
)
def test_what_may_differ_is_refused_by_name(dialect, sql, named):
    with pytest.raises(Inexpressible, match=named):
        query_for(dialect, f"SELECT _row, {sql}", {"_row": "integer", "f": "number"})


def test_an_output_that_the_model_dropped_need_not_translate():
    sql = "SELECT _row, entropy(n) AS dropped, count(*) AS kept FROM events GROUP BY _row"
    assert "entropy" not in query_for(POSTGRES, sql, {"_row": "integer", "kept": "integer"})
