"""Keeps a column's special values apart from its real ones, in training and in prediction alike.

A cell that holds a code is blank in its own column, so that nothing takes it for an amount or a date. The code goes to
a column of text beside it, which `code_column` names. Feature code sees both, and a model gets the two as one input.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace

import polars as pl

from runner.contract.codes import code_column
from runner.contract.data_section import BASE, Data
from runner.data.code_cells import codes_in
from runner.data.column_types import ColumnType
from runner.data.files import RawTable
from runner.data.layout import Layout, match_column
from runner.data.notation import FileNotation

VALUE = "value"
CODE = "code"
"""With `VALUE`, the fields of a column that `with_codes` returns."""


def split_off_codes(raw: RawTable, data: Data, table: str) -> RawTable:
    """Return a file's table with its special values blanked, and in columns of their own."""
    notation = FileNotation(raw, data.spelling_of(table), "UTC")
    changed = []
    declared_missing = dict(raw.declared_missing)
    for name, codes in data.codes_of(table).items():
        name_in_file = match_column(name, raw.frame.columns)
        if name_in_file is None:
            # If the column is needed, the error is to name it alone.
            changed.append(pl.lit(None, pl.String).alias(code_column(name)))
            continue
        cells = raw.frame[name_in_file]
        found = codes_in(cells, codes, notation)
        if declared := declared_missing.get(name_in_file):
            found = found.fill_null(codes_in(declared.cells, codes, notation))
            declared_missing[name_in_file] = declared._replace(cells=declared.cells.set(found.is_not_null(), None))
        changed.append(pl.when(found.is_null()).then(cells).alias(name_in_file))
        changed.append(pl.lit(found.cast(pl.String)).alias(code_column(name)))
    if not changed:
        return raw
    whole = split_off_codes(raw.whole, data, table) if raw.whole else None
    return replace(raw, frame=raw.frame.with_columns(changed), declared_missing=declared_missing, whole=whole)


def code_column_types(data: Data, table: str, columns: Collection[str]) -> dict[str, ColumnType]:
    """Return the types of the columns that hold the special values of any of these."""
    return {code_column(name): ColumnType(kind="text") for name in data.codes_of(table) if name in columns}


def with_partners(columns: Collection[str], data: Data, table: str) -> set[str]:
    """Return these columns, with both a column and that of its codes wherever either is among them."""
    wanted = set(columns)
    for name in data.codes_of(table):
        partners = {name, code_column(name)}
        if partners & wanted:
            wanted |= partners
    return wanted


def with_codes(rows: pl.DataFrame, name: str, layout: Layout) -> pl.Series:
    """Return a column of `base` whole: as it is or, if it has special values, as a struct of `VALUE` and `CODE`."""
    codes = layout.data.codes_of(BASE).get(name)
    if not codes:
        return rows[name]
    code = pl.when(rows[name].is_null()).then(rows[code_column(name)]).cast(pl.Enum(codes))
    return rows.select(pl.struct(rows[name].alias(VALUE), code.alias(CODE)).alias(name)).to_series()


def values_and_codes(column: pl.Series) -> tuple[pl.Series, pl.Series | None]:
    """Take apart what `with_codes` returned. A column that has no special values has None for its codes."""
    if column.dtype != pl.Struct:
        return column, None
    return column.struct.field(VALUE).alias(column.name), column.struct.field(CODE)


def with_code_columns(columns: Mapping[str, pl.Series]) -> dict[str, pl.Series]:
    """Return the columns as feature code would see them, each that has special values followed by its codes."""
    plain = {}
    for name, column in columns.items():
        plain[name], codes = values_and_codes(column)
        if codes is not None:
            plain[code_column(name)] = codes.cast(pl.String)
    return plain


def blanked_codes(raws: Mapping[str, RawTable], data: Data) -> dict[str, dict[str, pl.Series]]:
    """Return which of its `missing_values` each cell held, by table and column and in the order of the file."""
    found: dict[str, dict[str, pl.Series]] = {}
    for table, raw in raws.items():
        source = data if table == BASE else data.tables[table]
        notation = FileNotation(raw, data.spelling_of(table), "UTC")
        for name, codes in source.missing_values.items():
            found.setdefault(table, {})[name] = codes_in(raw.frame[name], codes, notation)
    return found
