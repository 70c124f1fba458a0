"""Statistics among training rows, as tables of their groups in which each row looks its own up."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from runner.contract.data_section import ROW
from runner.export.sql.dialects import SqlDialect
from runner.export.sql.steps import QuerySteps, SqlColumn, SqlTable, case
from runner.export.sql.training_keys import TrainingKeys
from runner.features.statistics.cells import as_numbers
from runner.records.arrays import from_stored
from runner.records.recipe import FeatureSet
from runner.records.statistics import Statistic


def amount_of(dialect: SqlDialect, column: SqlColumn) -> str:
    """Return a column of numbers, flags or times as `as_numbers` does, with NULL for NaN."""
    if column.kind in ("date", "datetime"):
        return f"CAST({dialect.microseconds_since_1970(f'CAST({column.sql} AS timestamp)')} AS float8)"
    if column.kind == "boolean":
        return f"CAST(CAST({column.sql} AS integer) AS float8)"
    return dialect.finite(f"CAST({column.sql} AS float8)")


def key_of(dialect: SqlDialect, column: SqlColumn) -> str:
    """Return a column as a key that is never NULL, since a blank is a value like any other."""
    if column.kind == "text":
        return f"coalesce('=' || {column.sql}, '')"
    return f"coalesce({amount_of(dialect, column)}, {dialect.number(math.inf)})"


def as_keys(values: pl.Series) -> pl.Series:
    """Return values as `key_of` gives them."""
    if values.dtype == pl.String:
        return ("=" + values).fill_null("")
    return pl.Series(np.nan_to_num(as_numbers(values), nan=math.inf, posinf=math.inf))


def add_constants(query: QuerySteps, label: str, columns: Mapping[str, pl.Series]) -> str:
    """Add a CTE that holds these columns of texts and numbers, which have no blanks.

    Each column is one literal, which a database parses far sooner than as many rows of VALUES.
    """
    dialect = query.dialect
    items = []
    for name, column in columns.items():
        is_text = column.dtype == pl.String
        cells = column.to_list() if is_text else [repr(float(value)).removesuffix(".0") for value in column]
        characters = set("".join(cells))
        separator = next(mark for mark in map(chr, range(ord("|"), 0xD800)) if mark not in characters)
        # The first cell is a stand-in, since PostgreSQL splits an empty text into no cell at all.
        literal = dialect.text(separator.join(["0", *cells]))
        values = f"unnest((string_to_array({literal}, {dialect.text(separator)}))[2:])"
        items.append(f"{dialect.as_text(values) if is_text else f'CAST({values} AS float8)'} AS {name}")
    return query.add(label, "  SELECT\n    " + ",\n    ".join(items))


def of_training_rows(
    query: QuerySteps, feature_set: FeatureSet, state: Mapping[str, Any], rows: SqlTable, keys: TrainingKeys
) -> SqlTable:
    """Add a set's statistics for some rows, whose name may be any FROM clause."""
    dialect = query.dialect
    by_key: dict[tuple[str, ...], list[Statistic]] = {}
    for statistic in feature_set.statistics:
        by_key.setdefault(statistic.by, []).append(statistic)
    own_keys = {name: query.column_name(name) for by in by_key for name in by}
    measured = {one.column: query.column_name(one.column) for one in feature_set.statistics if one.takes_a_number}
    items = [ROW, *(f"{key_of(dialect, rows.columns[name])} AS {alias}" for name, alias in own_keys.items())]
    items += [f"{amount_of(dialect, rows.columns[name])} AS {alias}" for name, alias in measured.items()]
    keyed = query.add("keys", query.select(items, rows.name))

    outputs = {ROW: SqlColumn(ROW, "integer")}
    tables = [keyed]
    for by, alike in by_key.items():
        groups = keys.groups(by, from_stored(state["keys"][json.dumps(by)]))
        constants = {query.column_name(name): as_keys(values) for name, values in zip(by, groups, strict=True)}
        their_keys = list(constants)
        items = [ROW]
        for statistic in alike:
            stored = state["tables"][statistic.name]
            values = {query.column_name(statistic.name): pl.Series(one) for one in from_stored(stored["values"]).T}
            constants |= values
            default = dialect.number(math.nan if stored["default"] is None else stored["default"])
            looked_up = [f"coalesce({name}, {default})" for name in values]
            outputs[statistic.name] = SqlColumn(query.column_name(statistic.name), "number")
            value = _value(dialect, statistic.measure, looked_up, measured.get(statistic.column, ""))
            items.append(f"{value} AS {outputs[statistic.name].sql}")
        table = add_constants(query, f"groups of {' '.join(by)}", constants)
        matches = " AND ".join(f"{own_keys[name]} = {key}" for name, key in zip(by, their_keys, strict=True))
        select = query.select(items, f"{keyed} {dialect.join_on_rows} {table} ON {matches}")
        tables.append(query.add("statistics", f"{select}\n  WHERE coalesce({ROW}, 0) > 0"))
    return SqlTable(query.joined(tables), outputs)


def _value(dialect: SqlDialect, measure: str, looked_up: Sequence[str], own: str) -> str:
    """Return a row's statistic from its group's numbers, which are NaN where they are not known."""
    if measure == "difference":
        return f"{own} - {looked_up[0]}"
    if measure == "ratio":
        return f"{own} / nullif({looked_up[0]}, 0)"
    if measure == "rank":
        signs = " + ".join(f"CAST(sign({own} - {quantile}) AS float8)" for quantile in looked_up)
        return case([(f"{looked_up[0]} < {dialect.number(math.inf)}", f"(({signs}) / {len(looked_up)} + 1) / 2")])
    return looked_up[0]
