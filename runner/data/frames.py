"""Turns a file's cells into the typed frame that is joined and cut, in training and in prediction alike."""

import re
from collections.abc import Collection, Mapping

import duckdb
import polars as pl

from runner.contract import editions
from runner.contract.data_section import BASE, Data
from runner.data.column_types import DTYPES, TEMPORAL, ColumnType, as_text
from runner.data.columns import SHOWN_CHARACTERS, ColumnTyper
from runner.data.dates import within_calendar
from runner.data.files import RawTable
from runner.data.layout import Layout, match_column
from runner.data.lettered import without_letters
from runner.data.missing import is_missing
from runner.data.odd_rows import refuse_odd_rows
from runner.data.special_values import split_off_codes, with_partners
from runner.errors import ContractError, RunnerError, counted, listed

KEY = "_runner_key"
"""The column that holds a related table's key, as one text. It matches the parent's `link_column`."""
POSITION = "_runner_position"
"""The column that holds each row's position in its file."""
LINK_PREFIX = "_runner_to_"
KEY_SEPARATOR = "\x1f"
"""It stands between the parts of a key that has several columns."""


def link_column(child: str) -> str:
    """Return the name of the column in which a parent holds its key to this child table, as one text."""
    return f"{LINK_PREFIX}{child}"


def rows_to_score(raw: RawTable, layout: Layout, columns: Collection[str], children: Collection[str]) -> pl.DataFrame:
    """Return the typed frame of test rows, or of new ones. Each gets a score, so `where` does not apply."""
    data = layout.data
    roles = [name for name in (data.time, data.cohort) if name]
    if layout.edition >= editions.STRICTER_READING:
        refuse_odd_rows(raw, data, BASE)
    _refuse_blank_ids(raw, data.id)
    rows = typed_frame(raw, layout, BASE, {*columns, *roles}, children)
    check_decision_times(rows, raw, data.time)
    return rows


def related_frame(
    raw: RawTable, layout: Layout, table: str, columns: Collection[str], children: Collection[str]
) -> pl.DataFrame:
    """Return a related table with these columns, and those that decide when its rows and cells are visible."""
    if layout.edition >= editions.STRICTER_READING:
        refuse_odd_rows(raw, layout.data, table)
    spec = layout.data.tables[table]
    timing = [name for name in (spec.time, spec.offset, *spec.known_at.values()) if name]
    tested = columns_mentioned(spec.where, layout.types[table])
    frame = typed_frame(raw, layout, table, {*columns, *timing, *tested}, children)
    return apply_where(frame, spec.where, table, layout)


def typed_frame(
    raw: RawTable, layout: Layout, table: str, columns: Collection[str], children: Collection[str]
) -> pl.DataFrame:
    """Return these columns typed, the keys that join the table to its parent and `children`, and `POSITION`."""
    data = layout.data
    types = layout.types[table]
    join_keys = {link_column(child): data.tables[child].linked_by for child in children}
    joined_tables = {link_column(child): child for child in children}
    if table != BASE:
        join_keys[KEY] = data.tables[table].key
        joined_tables[KEY] = table
    raw = split_off_codes(raw, data, table)
    needed = with_partners(columns, data, table).union(*join_keys.values())
    names_in_file = _find_columns(raw, [name for name in types if name in needed and types[name].kind != "tensor"])
    typed = _convert_columns(raw, layout, table, names_in_file)

    joins = {}
    for join_name, key in join_keys.items():
        parts = []
        for name, by_time in zip(key, _are_joined_as_times(layout, table, joined_tables[join_name]), strict=True):
            if by_time:
                parts.append(typed[name].cast(DTYPES["datetime"]).cast(pl.String))
            else:
                parts.append(_key_text(raw.frame[names_in_file[name]], typed[name], types[name]))
        if parts:
            joins[join_name] = pl.select(pl.concat_str(parts, separator=KEY_SEPARATOR)).to_series()
        else:  # A `history` without a key is one series, so every row matches every other.
            joins[join_name] = pl.repeat("", raw.frame.height, eager=True)
    return pl.DataFrame({**typed, **joins, POSITION: pl.int_range(raw.frame.height, eager=True)})


def _refuse_blank_ids(raw: RawTable, name: str | None) -> None:
    """Refuse a row whose score could not be told from another's. Rows may come with no column of ids at all."""
    name_in_file = match_column(name, raw.frame.columns) if name else None
    if name_in_file and raw.frame[name_in_file].has_nulls():
        first = raw.frame[name_in_file].is_null().arg_true()[0]
        raise RunnerError(f'{raw.place(first)}: the id "{name}" is blank. Fill it in, or remove the row.')


def _find_columns(raw: RawTable, names: list[str]) -> dict[str, str]:
    """Return how this file spells each of the training data's columns, and refuse it if it lacks any."""
    names_in_file = {}
    absent = []
    for name in names:
        name_in_file = match_column(name, raw.frame.columns)
        if name_in_file is None:
            absent.append(f'"{name}"')
        else:
            names_in_file[name] = name_in_file
    if absent:
        raise RunnerError(f"{raw.label}: it lacks {listed(absent)}, which the training data had. Add the column.")
    return names_in_file


def _convert_columns(
    raw: RawTable, layout: Layout, table: str, names_in_file: Mapping[str, str]
) -> dict[str, pl.Series]:
    data = layout.data
    typer = ColumnTyper(raw, data.spelling_of(table), data.timezone, layout.edition)
    keys = layout.keys(table)
    if table == BASE:
        keys = keys - {data.time}
    typed = {}
    for name, name_in_file in names_in_file.items():
        column_type = layout.types[table][name]
        # An unreadable event time hides the event, and an unreadable key is matched by its text.
        lenient = name in keys or column_type.kind in TEMPORAL
        typed[name] = typer.convert(name_in_file, column_type, lenient=lenient)
    return typed


def _are_joined_as_times(layout: Layout, table: str, child: str) -> list[bool]:
    """Return, for each of a table's columns in the join of `child` to its parent, whether it is compared as a time.

    A year that is a time on one side and a number on the other is compared as it is written.
    """
    spec = layout.data.tables[child]
    parent = layout.data.parent_of(child)
    in_child = [layout.types[child][name].kind in TEMPORAL for name in spec.key]
    in_parent = [layout.types[parent][name].kind in TEMPORAL for name in spec.linked_by]
    if layout.edition < editions.TIMES_HAVE_PRECISION:
        return in_child if table == child else in_parent
    return [all(sides) for sides in zip(in_child, in_parent, strict=True)]


def _key_text(cells: pl.Series, values: pl.Series, column_type: ColumnType) -> pl.Series:
    """Return one column of a key as the text that a join compares: 7.0 matches 7, but 007 does not."""
    is_blank = values.is_null()
    if not column_type.missing:
        is_blank = is_blank & is_missing(without_letters(cells, column_type.letters))
    return as_text(cells).str.replace(r"^(-?[0-9]+)\.0+$", "$1").set(is_blank, None)


def first_place(raw: RawTable, frame: pl.DataFrame, is_marked: pl.Series) -> str:
    """Return the file and line of the first marked row of a typed frame."""
    return raw.place(frame[POSITION].filter(is_marked)[0])


def check_decision_times(frame: pl.DataFrame, raw: RawTable, time: str | None) -> None:
    """Refuse rows whose decision time is blank or unreadable."""
    if not time:
        return
    undated = frame[POSITION].filter(within_calendar(frame[time]).is_null())
    if undated.is_empty():
        return
    first = int(undated[0])
    cell = as_text(raw.frame[str(match_column(time, raw.frame.columns))].slice(first, 1))[0]
    fault = "is empty" if cell is None else f"holds {cell[:SHOWN_CHARACTERS]!r}, which is not a date"
    raise RunnerError(
        f'{raw.place(first)}: the decision time "{time}" {fault} ({len(undated):,} such in all). '
        "Correct it, or set `data.date_format`."
    )


def check_cohorts(rows: pl.DataFrame, data: Data) -> None:
    """Refuse a cohort whose rows have different decision times."""
    if not data.cohort or not data.time:
        return
    pairs = pl.DataFrame({"cohort": rows[data.cohort], "time": rows[data.time]}).drop_nulls().unique()
    spread_cohorts = pairs.filter(pairs["cohort"].is_duplicated())["cohort"].n_unique()
    if spread_cohorts:
        raise ContractError(
            ("data", "cohort"),
            f'the rows of a cohort see each other, so they must share one "{data.time}", and in '
            f"{counted(spread_cohorts, 'cohort')} they do not. Name a column of rows that are decided together.",
        )


def apply_where(frame: pl.DataFrame, condition: str | None, table: str, layout: Layout | None = None) -> pl.DataFrame:
    """Return the rows that a table's `where` admits. Given the layout, it sees times with no origin as their counts."""
    if not condition:
        return frame
    tested = pl.DataFrame([layout.without_made_up_dates(column) for column in frame]) if layout else frame
    with duckdb.connect(config={"enable_external_access": False}) as database:
        database.execute("SET TimeZone = 'UTC'")
        try:
            passing = database.from_arrow(tested.to_arrow()).filter(duckdb.SQLExpression(condition))
            positions = passing.select(POSITION).pl()[POSITION]
        except duckdb.Error as error:
            cause = " ".join(str(error).splitlines()[:2])
            message = f"`where` is not a condition on the table's columns: {cause}"
            raise ContractError(where_key(table), message) from None
    kept = frame.filter(frame[POSITION].is_in(positions.implode()))
    if kept.is_empty() and table == BASE:
        raise ContractError(where_key(table), f"`where` admits none of the {frame.height:,} rows. Check the condition.")
    return kept


def where_key(table: str) -> tuple[str, ...]:
    """Return the place of a table's `where` in the contract."""
    return ("data", "where") if table == BASE else ("data", "tables", table, "where")


def columns_mentioned(condition: str | None, columns: Collection[str]) -> set[str]:
    """Return the columns that a `where` may refer to: those whose name is a whole word in it."""
    return {name for name in columns if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", condition or "", re.IGNORECASE)}
