"""Warns where the precision of a table's times hides rows that the user may expect a decision to see."""

import polars as pl

from runner.contract.data_section import BASE, HISTORY, TimeUnit
from runner.data.layout import Layout
from runner.data.point_in_time import PointInTimeCompiler
from runner.data.precision import Precision, coarsest_first, is_coarse
from runner.data.whole_tables import WholeTables
from runner.errors import counted
from runner.records.events import Warned
from runner.records.recipe import qualified

_WHAT_THE_VALUES_SHOW: dict[TimeUnit, str] = {
    "year": "on 1 January",
    "half": "on 1 January or 1 July",
    "quarter": "on the first day of a quarter",
    "month": "on one day of the month",
    "week": "on one day of the week",
    "day": "at one time of day",
    "hour": "on the hour",
}


def time_warnings(related: WholeTables, rows: pl.DataFrame, table: str) -> list[Warned]:
    """Return the warnings about what these rows of `base` cannot see of a table, for its times."""
    layout = related.layout
    spec = layout.data.tables[table]
    warnings = []
    for column in dict.fromkeys([spec.time, *spec.known_at.values()]):
        column_type = layout.types[table].get(column or "")
        if column and column_type and column_type.precision and not spec.precision:
            warnings += _hidden_by_precision(related, rows, table, column, column_type.precision)
    warnings += _hidden_by_mid_month(related, rows, table)
    if spec.is_events and not _is_any_row_visible(related, rows, table):
        warnings.append(Warned(rule="data.tables", reason=_why_nothing_is_visible(layout, table), needs_person=True))
    return warnings


def _why_nothing_is_visible(layout: Layout, table: str) -> str:
    time = layout.data.tables[table].time
    reason = f'No decision can see any row of table "{table}": none is known to precede its decision.'
    precision = layout.types[table][time].precision if time else None
    if precision and is_coarse(precision.units[-1]):
        reason += f' "{time}" tells only the {_in_words(precision.units[-1])}, so a row is hidden until that has ended.'
    return f"{reason} Check `{'time' if time else 'offset'}`, `lag` and `max_age`."


def _hidden_by_precision(
    related: WholeTables, rows: pl.DataFrame, table: str, column: str, precision: Precision
) -> list[Warned]:
    """Return a warning if rows are hidden by a precision that is only a guess, or that overrules `inclusive`."""
    layout = related.layout
    guessed = [unit for unit in precision.units if unit not in precision.certain]
    overrules_inclusive = layout.data.tables[table].inclusive and is_coarse(precision.units[-1])
    if not guessed and not overrules_inclusive:
        return []
    trusting = PointInTimeCompiler(_with_precision(layout, table, column, _at_face_value(precision)))
    hidden = _count_hidden(related, trusting, rows, table, [column])
    if not hidden:
        return []

    unit = guessed[0] if guessed else precision.units[-1]
    if guessed:
        share = "All, or nearly all," if unit == precision.units[-1] else "Many"
        cause = f'{share} of the times in "{column}" of table "{table}" fall {_WHAT_THE_VALUES_SHOW[unit]}'
    else:
        cause = f'Table "{table}" is `inclusive`, but "{column}" is rougher than the decision times'
    truth = "day" if is_coarse(unit) and not precision.is_shifted else "exact"
    key = "data.precision" if table == HISTORY else f"data.tables.{table}.precision"
    reason = (
        f"{cause}, so each such time is taken to stand for its whole {_in_words(unit)}, and to be known only when "
        f"that has ended. This hides {counted(hidden, 'linked row')}. If the times are true as they stand, as due "
        f"dates are, set `{key}: {truth}`."
    )
    if unit == precision.units[-1]:
        reason += f" If not, `{key}: {unit}` ends this warning."
    return [Warned(rule="data.tables", reason=reason, columns=(qualified(table, column),), needs_person=True)]


def _hidden_by_mid_month(related: WholeTables, rows: pl.DataFrame, table: str) -> list[Warned]:
    """Return a warning if rows are hidden by the guess that decisions on one day of a month stand for their months."""
    layout = related.layout
    precision = layout.decision_precision
    if layout.data.precision or not precision.counts_from_start:
        return []
    time = str(layout.data.time)
    as_stamped = precision.model_copy(update={"counts_from_start": False})
    trusting = PointInTimeCompiler(_with_precision(layout, BASE, time, as_stamped))
    spec = layout.data.tables[table]
    hidden = _count_hidden(related, trusting, rows, table, [name for name in (spec.time, *spec.known_at) if name])
    if not hidden:
        return []
    reason = (
        f'The decisions in "{time}" fall on the 15th or on the first working day, so each is taken to stand for its '
        f'whole month, and to count from the 1st. This hides {counted(hidden, "linked row")} of table "{table}". If '
        "they were made on that day, set `data.precision: day`. If not, `data.precision: month` ends this warning."
    )
    return [Warned(rule="data.precision", reason=reason, columns=(time,), needs_person=True)]


def _count_hidden(
    related: WholeTables, trusting: PointInTimeCompiler, rows: pl.DataFrame, table: str, columns: list[str]
) -> int:
    """Return in how many linked rows the `trusting` cut would show a cell of these columns that the real one hides."""
    if table == HISTORY:
        columns = [related.layout.data.targets[0]]
    if not columns:
        return 0
    cut = related.compiler
    is_hidden = " OR ".join(f"({trusting.shows(table, name)} AND NOT ({cut.shows(table, name)}))" for name in columns)
    return int(related.query(rows, f"SELECT count(*) {cut.joined(table)} WHERE {is_hidden}")[0][0].as_py())


def _at_face_value(precision: Precision) -> Precision:
    """Return the precision without guesses, and with a period taken as its first day."""
    units = coarsest_first({"day" if is_coarse(unit) else unit for unit in precision.certain})
    return precision.model_copy(update={"units": units, "is_shifted": False})


def _with_precision(layout: Layout, table: str, column: str, precision: Precision) -> Layout:
    column_type = layout.types[table][column].model_copy(update={"precision": precision})
    return layout.model_copy(update={"types": layout.types | {table: layout.types[table] | {column: column_type}}})


def _is_any_row_visible(related: WholeTables, rows: pl.DataFrame, table: str) -> bool:
    return len(related.query(rows, f"{related.compiler.cut(table, [])} LIMIT 1")) > 0


def _in_words(unit: TimeUnit) -> str:
    return "half-year" if unit == "half" else unit
