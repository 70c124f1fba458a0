"""Statistics among earlier rows, as windows over the rows to score and the training rows that the model keeps."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import polars as pl

from runner.contract.data_section import ROW
from runner.data.column_types import MICROSECONDS_IN_A_DAY
from runner.data.layout import Layout
from runner.data.period_sql import earliest_time
from runner.export.sql.dialects import SqlDialect
from runner.export.sql.embedding import embedded
from runner.export.sql.statistics import add_constants, amount_of, as_keys, key_of
from runner.export.sql.steps import QuerySteps, SqlColumn, SqlTable, case
from runner.export.sql.training_keys import TrainingKeys
from runner.records.arrays import from_stored
from runner.records.recipe import FeatureSet, Kind
from runner.records.statistics import Statistic

_TIME = "_time"
_IDENTITY = "_identity"


class DecidedRows(NamedTuple):
    """The rows to score, with what places them among the training rows."""

    table: SqlTable
    """Its name may be any FROM clause."""
    decision: str
    identity: str | None
    """The id as text, if the contract names one."""
    layout: Layout


def of_earlier_rows(
    query: QuerySteps, feature_set: FeatureSet, past: Mapping[str, Any], rows: DecidedRows, keys: TrainingKeys
) -> SqlTable:
    """Add a set's statistics for some rows."""
    dialect = query.dialect
    cells = {name: SqlColumn(query.column_name(name), column.kind) for name, column in rows.table.columns.items()}
    every_row = _with_the_past(query, feature_set, past, rows, cells, keys)
    firsts = {}
    for statistic in feature_set.statistics:
        if statistic.measure == "distinct":
            group = ", ".join(cells[name].sql for name in statistic.reads)
            is_first = f"row_number() OVER (PARTITION BY {group} ORDER BY {_TIME}) = 1"
            firsts[statistic.name] = SqlColumn(query.column_name("is first"), "boolean"), is_first
    if firsts:
        items = ["*", *(f"{sql} AS {column.sql}" for column, sql in firsts.values())]
        every_row = query.add("first of a value", query.select(items, every_row))
    outputs = {ROW: SqlColumn(ROW, "integer")}
    items = [ROW]
    for statistic in feature_set.statistics:
        is_first = firsts[statistic.name][0].sql if statistic.name in firsts else ""
        outputs[statistic.name] = SqlColumn(query.column_name(statistic.name), "number")
        items.append(f"CAST({_value(dialect, statistic, cells, is_first)} AS float8) AS {outputs[statistic.name].sql}")
    windows = query.add("among earlier rows", query.select(items, every_row))
    return SqlTable(f"{windows} WHERE {ROW} IS NOT NULL", outputs)


def _with_the_past(
    query: QuerySteps,
    feature_set: FeatureSet,
    past: Mapping[str, Any],
    rows: DecidedRows,
    cells: Mapping[str, SqlColumn],
    keys: TrainingKeys,
) -> str:
    """Add the rows to score and then the training rows that are not among them, with each cell as a key."""
    dialect = query.dialect
    items = [f"{key_of(dialect, rows.table.columns[name])} AS {cell.sql}" for name, cell in cells.items()]
    items += [ROW, f"{rows.decision} AS _decided", f"{rows.identity or 'CAST(NULL AS text)'} AS {_IDENTITY}"]
    own = query.add("keys", query.select(items, rows.table.name))
    columns = {ROW: SqlColumn(ROW, "integer"), "decided": SqlColumn("_decided", "datetime")}
    sql = f"SELECT {ROW}, epoch_us({earliest_time('decided', rows.layout.decision_precision)}) AS time FROM decisions"
    kinds: dict[str, Kind] = {ROW: "integer", "time": "number"}
    times = embedded(query, "times", sql, {"decisions": SqlTable(own, columns)}, kinds)
    names = ", ".join(cell.sql for cell in cells.values())
    source = f"{own} {dialect.join_on_rows} {times.name} ON {ROW} = {times.columns[ROW].sql}"
    own = query.add(
        "rows in time", query.select([ROW, f"{times.columns['time'].sql} AS {_TIME}", names, _IDENTITY], source)
    )

    constants = {_TIME: pl.Series(from_stored(past["times"]))}
    for name, cell in cells.items():
        stored = from_stored(past["columns"][name])
        constants[cell.sql] = as_keys(keys.texts(name, stored) if cell.kind == "text" else pl.Series(stored))
    if rows.identity:
        constants[_IDENTITY] = keys.ids(feature_set, past)
    kept = add_constants(query, "training rows", constants)
    compared = ", ".join(constants)
    others = f"SELECT {compared} FROM {kept} EXCEPT {'' if rows.identity else 'ALL '}SELECT {compared} FROM {own}"
    if not rows.identity:
        # New rows may begin at the last instant of training, and look like some of its rows.
        is_last = f"{_TIME} = {dialect.number(past['last_time'])}"
        unmatched = query.add("training rows apart", f"  {others}")
        others = (
            f"SELECT {compared} FROM {unmatched} WHERE NOT {is_last} UNION ALL SELECT {compared} FROM {kept} "
            f"WHERE {is_last} AND EXISTS (SELECT 1 FROM {unmatched} WHERE {is_last})"
        )
    select = f"  SELECT {ROW}, {_TIME}, {names} FROM {own}\n"
    select += f"  UNION ALL\n  SELECT NULL, {_TIME}, {names} FROM ({others}) AS past"
    return query.add("rows and their past", select)


def _value(dialect: SqlDialect, statistic: Statistic, cells: Mapping[str, SqlColumn], is_first: str) -> str:
    """Return a statistic of the rows with the same key and an earlier time, as `Timeline` computes it."""
    group = f"PARTITION BY {', '.join(cells[name].sql for name in statistic.by)}"
    start = dialect.number(statistic.days * MICROSECONDS_IN_A_DAY) if statistic.days else "UNBOUNDED"
    earlier = f"OVER ({group} ORDER BY {_TIME} RANGE BETWEEN {start} PRECEDING AND 1 PRECEDING)"
    measure = statistic.measure
    if measure == "count":
        return f"count(*) {earlier}"
    if measure == "distinct":
        return f"count(*) FILTER (WHERE {is_first}) {earlier}"
    if measure in ("since_last", "since_first"):
        then = f"{'max' if measure == 'since_last' else 'min'}({_TIME}) {earlier}"
        return f"({_TIME} - {then}) / {dialect.number(MICROSECONDS_IN_A_DAY)}"
    key = cells[statistic.column].sql
    own = amount_of(dialect, SqlColumn(key, "number"))
    if measure in ("last", "change"):
        # Of the rows of the last earlier time it takes the highest number, and a blank is higher than any.
        last = f"nullif((max(ARRAY[{_TIME}, {key}]) {earlier})[2], {dialect.number(math.inf)})"
        return last if measure == "last" else f"{own} - {last}"
    if measure == "sum":
        return f"coalesce(sum({own}) {earlier}, 0)"
    # Equal numbers have exactly their own mean, and no deviation.
    are_equal = f"min({own}) {earlier} = max({own}) {earlier}"
    if measure == "std":
        return case([(are_equal, "0")], f"stddev_pop({own}) {earlier}")
    mean = case([(are_equal, f"min({own}) {earlier}")], f"avg({own}) {earlier}")
    return {"mean": mean, "difference": f"{own} - {mean}", "ratio": f"{own} / nullif({mean}, 0)"}[measure]
