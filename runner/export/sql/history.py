"""The table `history`, and the origin of each row's forecast, as `data/history.py` prepares them."""

import calendar
import math
from collections.abc import Mapping

from runner.contract.codes import number_of
from runner.contract.data_section import HISTORY
from runner.data.extremes import without_extremes
from runner.data.files import RawTable
from runner.data.frames import KEY, link_column, related_frame
from runner.data.history import ORIGIN
from runner.data.labels import Target
from runner.data.layout import Layout
from runner.data.point_in_time import DECISION
from runner.data.precision import is_coarse
from runner.export.sql.dialects import SqlDialect
from runner.export.sql.refusal import Inexpressible
from runner.export.sql.steps import QuerySteps, SqlColumn, SqlTable, case


def with_every_extreme(layout: Layout, history: RawTable) -> Layout:
    """Return the layout with the sizes from which this table's amounts are extreme. It knows those of training only."""
    sizes = dict(layout.extreme_outcomes)
    frame = related_frame(history, layout, HISTORY, layout.data.targets, ())
    for name in layout.data.targets:
        amounts = frame[name].drop_nulls()
        extremes = amounts.filter(without_extremes(amounts, sizes.get(name)).is_null())
        if len(extremes):
            sizes[name] = min(float(extremes.abs().to_numpy().min()), sizes.get(name, math.inf))
    return layout.model_copy(update={"extreme_outcomes": sizes})


def with_outcomes(query: QuerySteps, table: SqlTable, layout: Layout, target: Target) -> SqlTable:
    """Return `history` with two labels as 1 and 0, and with an outcome blank if it is extreme or was not yet due."""
    names = [name for name in target.names if name in table.columns]
    if not names:
        return table
    dialect = query.dialect
    items = {name: column.sql for name, column in table.columns.items()}
    for name in names:
        outcome = table.columns[name]
        sql = outcome.sql
        if target.task == "binary":
            sql = case((_is_class(dialect, outcome, label), str(place)) for place, label in enumerate(target.classes))
            sql = f"CAST({sql} AS bigint)"
        if layout.data.as_of and layout.label_delay:
            sql = case([(_was_due(table.columns[str(layout.data.time)].sql, layout), sql)])
        items[name] = f"{sql} AS {outcome.sql}"
    columns = {name: SqlColumn(table.columns[name].sql, layout.kind(HISTORY, name)) for name in names}
    select = query.select(list(dict.fromkeys(items.values())), table.name)
    name = query.add("history outcomes", select)
    if layout.horizon:  # A row with no outcome is no part of the past.
        has_outcomes = " AND ".join(f"{column.sql} IS NOT NULL" for column in columns.values())
        name = query.add("history with outcomes", f"  SELECT * FROM {name} WHERE {has_outcomes}")
    with_known = SqlTable(name, {**table.columns, **columns})
    if target.task == "regression" and layout.caps_extremes:
        return _without_extremes(query, with_known, layout.extreme_outcomes)
    return with_known


def _without_extremes(query: QuerySteps, table: SqlTable, sizes: Mapping[str, float]) -> SqlTable:
    items = {}
    for name, (sql, _) in table.columns.items():
        is_ordinary = f"abs({sql}) < {query.dialect.number(sizes.get(name, 0))}"
        items[sql] = f"{case([(is_ordinary, sql)])} AS {sql}" if name in sizes else sql
    return table._replace(name=query.add("history without extremes", query.select(list(items.values()), table.name)))


def _is_class(dialect: SqlDialect, outcome: SqlColumn, label: str) -> str:
    if outcome.kind == "text":
        return f"{outcome.sql} = {dialect.text(label)}"
    if outcome.kind == "boolean":
        return f"{outcome.sql} = {label.lower() in ('true', '1')}"
    return f"{outcome.sql} = {dialect.number(number_of(label) or 0)}"


def _was_due(time: str, layout: Layout) -> str:
    """Return the condition that an outcome was due by `as_of`, or that the table has later rows, and so is newer."""
    assert layout.label_delay
    if any(is_coarse(unit) for unit in layout.decision_precision.certain):
        raise Inexpressible(f'it reads outcomes from "{HISTORY}" under `as_of`, and its decisions are dated to periods')
    end = f"TIMESTAMP '{layout.data.as_of}' + INTERVAL '1 day'"
    delay = f"INTERVAL '{layout.label_delay.months} months' + INTERVAL '{layout.label_delay.seconds:.6f} seconds'"
    return f"{time} + {delay} < {end} OR max({time}) OVER () >= {end}"


def with_later_rows(query: QuerySteps, table: SqlTable, to_score: SqlTable, layout: Layout) -> SqlTable:
    """Return a `history` that has no outcomes with those rows to score that come after it, as each other's past."""
    time = str(layout.data.time)
    pairs = {column.sql: to_score.columns[name].sql for name, column in table.columns.items()}
    last = f"(SELECT max({table.columns[time].sql}) FROM {table.name})"
    later = query.select(list(pairs.values()), to_score.name)
    later += f"\n  WHERE coalesce({to_score.columns[time].sql} > {last}, true)"
    select = f"{query.select(list(pairs), table.name)}\n  UNION ALL\n{later}"
    return table._replace(name=query.add("history with later rows", select))


def with_origins(query: QuerySteps, rows: SqlTable, history: SqlTable | None, layout: Layout) -> SqlTable:
    """Return the rows with their `ORIGIN`. One that lies past the last label of its series is forecast from there."""
    time = rows.columns[DECISION].sql
    origin = _regular_origin(query.dialect, time, layout)
    source = rows.name
    if history:
        last = f"CAST(max({history.columns[str(layout.data.time)].sql}) AS timestamp)"
        ends = f"SELECT {history.columns[KEY].sql} AS _series, {last} AS _end FROM {history.name} GROUP BY 1"
        source += f" LEFT JOIN ({ends}) AS ends ON _series = {rows.columns[link_column(HISTORY)].sql}"
        origin = case([(f"_end < {time}", "_end")], origin)
    name = query.add("origins", query.select([f"{rows.name}.*", f"{origin} AS {ORIGIN}"], source))
    return SqlTable(name, {**rows.columns, ORIGIN: SqlColumn(ORIGIN, "datetime")})


def _regular_origin(dialect: SqlDialect, time: str, layout: Layout) -> str:
    """Return the latest origin before a time. Origins lie whole horizons before the last label."""
    horizon, last_label = layout.horizon, layout.last_label
    assert horizon and last_label
    if horizon.months and horizon.seconds:
        raise Inexpressible("its `evaluation.horizon` has both months and days")
    end = f"TIMESTAMP '{last_label.isoformat(' ')}'"
    if not horizon.months:
        length = round(horizon.seconds * 1e6)
        before_end = f"({dialect.microseconds_since_1970(end)} - {dialect.microseconds_since_1970(time)})"
        back = dialect.microseconds(f"{before_end} - mod({before_end}, {length}) + {length}")
        return case([(f"{time} > {end}", end)], f"{end} - {back}")

    def origin(steps: str) -> str:
        months = f"CAST({steps} * {horizon.months} AS integer) * INTERVAL '1 month'"
        if last_label.day < calendar.monthrange(last_label.year, last_label.month)[1]:
            return f"{end} - {months}"
        return f"{end} + INTERVAL '1 day' - {months} - INTERVAL '1 day'"  # Each is the end of its month too.

    months_before = f"{last_label.year * 12 + last_label.month} - extract(year FROM {time}) * 12"
    steps = f"greatest(floor(({months_before} - extract(month FROM {time})) / {horizon.months}), 0)"
    return case([(f"{origin(steps)} < {time}", origin(steps))], origin(f"({steps} + 1)"))
