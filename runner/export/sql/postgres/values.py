"""An expression in PostgreSQL's SQL with the type that DuckDB gives the original, and DuckDB's casts between types."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

from runner.export.sql.cells import PLAIN_NUMBER
from runner.export.sql.dialects import POSTGRES
from runner.export.sql.refusal import Inexpressible
from runner.export.sql.steps import case

ValueType = Literal[
    "null", "boolean", "integer", "decimal", "single", "number", "text", "date", "datetime", "interval", "list", "tuple"
]

INFINITY = POSTGRES.number(math.inf)
NAN = POSTGRES.number(math.nan)
NUMBERS: tuple[ValueType, ...] = ("boolean", "integer", "decimal", "single", "number")
"""DuckDB casts each of these to a later one unasked."""
TIMES: tuple[ValueType, ...] = ("date", "datetime")

_TYPE_NAMES = {
    "null": "text",
    "boolean": "boolean",
    "integer": "bigint",
    "decimal": "numeric",
    "single": "float4",
    "number": "float8",
    "text": "text",
    "date": "date",
    "datetime": "timestamp",
    "interval": "interval",
}
_ISO_TIME = "^[0-9]{4}-[0-9]{2}-[0-9]{2}"


class SqlValue(NamedTuple):
    """An expression that needs no parentheses round it."""

    sql: str
    type: ValueType
    literal: str | None = None
    """Its text or its digits, if it is a literal."""
    items: tuple["SqlValue", ...] = ()
    """The items of a list or a tuple that is written out."""
    is_never_zero: bool = False

    @property
    def ordered(self) -> str:
        """The expression for a comparison or a sort, in which DuckDB orders text by its bytes."""
        if self.type in ("list", "tuple"):
            raise Inexpressible(f"compares or sorts a {self.type}")
        return f'({self.sql} COLLATE "C")' if self.type == "text" else self.sql


def cast(value: SqlValue, to: ValueType) -> SqlValue:
    """Return a value in another type, as DuckDB casts it."""
    if value.type == to:
        return value
    if value.type in ("list", "tuple") or to not in _TYPE_NAMES:
        raise Inexpressible(f"uses a {value.type} as a {to}")
    sql = value.sql
    if to == "text" and value.type != "null":
        return SqlValue(_as_text(value), to)
    if value.type == "boolean":
        sql = f"CAST({sql} AS integer)"
    elif to == "boolean" and value.type in NUMBERS:
        return SqlValue(f"({sql} <> 0)", to)
    elif to == "single" and value.type == "number":
        sql = case([(f"abs({sql}) < {POSTGRES.number(1e-45)}", "0")], sql)
    elif value.type == "text" and to in TIMES:
        # PostgreSQL would read other spellings by the session's DateStyle, so those are made to fail.
        sql = sql if value.literal else case([(POSTGRES.matches(sql, _ISO_TIME), sql)], f"'not ISO ' || {sql}")
    elif value.type == "text" and to == "integer":
        sql = f"CAST({sql} AS numeric)"
    is_never_zero = value.is_never_zero and to in ("number", "decimal") and value.type != "text"
    return SqlValue(f"CAST({sql} AS {_TYPE_NAMES[to]})", to, is_never_zero=is_never_zero)


def try_cast(value: SqlValue, to: ValueType) -> SqlValue:
    """Return a value in another type, or NULL where it has none."""
    if value.type in NUMBERS and to == "number":
        return cast(value, to)
    if value.type != "text" or to != "number":
        raise Inexpressible(f"has a TRY_CAST from {value.type} to {to}")
    digits = POSTGRES.replaced(f"btrim({value.sql})", "(?<=[0-9])_(?=[0-9])", "", everywhere=True)
    is_number = POSTGRES.matches(f"lower({digits})", f"{PLAIN_NUMBER}|^[-+]?(inf|infinity|nan)$")
    return SqlValue(case([(is_number, f"CAST({digits} AS float8)")]), to)


def number(value: SqlValue) -> str:
    """Return a value in double precision."""
    return cast(value, "number").sql


def unified(values: Sequence[SqlValue]) -> list[SqlValue]:
    """Return values in the one type that DuckDB would compare or choose among them in."""
    types = {value.type for value in values if not (value.type == "text" and value.literal is not None)} - {"null"}
    if not types:
        types = {value.type for value in values} - {"null"} or {"integer"}
    for ladder in (NUMBERS, TIMES, tuple(types)[:1]):
        if types <= set(ladder):
            return [cast(value, max(types, key=ladder.index)) for value in values]
    raise Inexpressible(f"mixes values of the types {' and '.join(sorted(types))}")


def _as_text(value: SqlValue) -> str:
    sql = value.sql
    if value.type in ("boolean", "integer"):
        return f"CAST({sql} AS text)"
    if value.type == "date":
        return f"to_char(CAST({sql} AS timestamp), 'YYYY-MM-DD')"
    if value.type == "datetime":
        return f"rtrim(rtrim(to_char({sql}, 'YYYY-MM-DD HH24:MI:SS.US'), '0'), '.')"
    if value.type == "number":
        is_whole = f"abs({sql}) < 1e16 AND {sql} = trunc({sql})"
        others = f"replace(lower(CAST({sql} AS text)), 'infinity', 'inf')"
        return case([(is_whole, f"CAST({sql} AS bigint) || '.0'")], others)
    raise Inexpressible(f"makes text of a {value.type}")
