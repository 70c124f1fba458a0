"""The table `history`, prepared as `data/history.py` prepares it."""

from runner.contract.codes import number_of
from runner.contract.data_section import HISTORY
from runner.data.labels import Target
from runner.data.layout import Layout
from runner.data.precision import is_coarse
from runner.export.sql.dialects import SqlDialect
from runner.export.sql.refusal import Inexpressible
from runner.export.sql.steps import QuerySteps, SqlColumn, SqlTable, case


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
        elif layout.caps_extremes and name in layout.extreme_outcomes:
            sql = case([(f"abs({sql}) < {dialect.number(layout.extreme_outcomes[name])}", sql)])
        if layout.data.as_of and layout.label_delay:
            sql = case([(_was_due(table.columns[str(layout.data.time)].sql, layout), sql)])
        items[name] = f"{sql} AS {outcome.sql}"
    columns = {name: SqlColumn(table.columns[name].sql, layout.kind(HISTORY, name)) for name in names}
    select = query.select(list(dict.fromkeys(items.values())), table.name)
    return SqlTable(query.add("history outcomes", select), {**table.columns, **columns})


def _is_class(dialect: SqlDialect, outcome: SqlColumn, label: str) -> str:
    if outcome.kind == "text":
        return f"{outcome.sql} = {dialect.text(label)}"
    if outcome.kind == "boolean":
        return f"{outcome.sql} = {label.lower() in ('true', '1')}"
    return f"{outcome.sql} = {dialect.number(number_of(label) or 0)}"


def _was_due(time: str, layout: Layout) -> str:
    """Return the condition that an outcome was due by `as_of`, or that the table has later rows and so is a newer one."""
    assert layout.label_delay
    if any(is_coarse(unit) for unit in layout.decision_precision.certain):
        raise Inexpressible(
            f'it reads outcomes from "{HISTORY}" under `as_of`, for decisions that are dated to a period'
        )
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
