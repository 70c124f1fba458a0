"""DuckDB's arithmetic, which gives an infinity or NaN where PostgreSQL would stop the query."""

from runner.export.sql.postgres.values import INFINITY, NAN, NUMBERS, TIMES, SqlValue, ValueType, cast, number, unified
from runner.export.sql.refusal import Inexpressible
from runner.export.sql.steps import case

_LEAST_EXPONENT = -708
_LARGEST_EXPONENT = 709.78
"""Beyond these, a power of e leaves the range of a double."""


def arithmetic(operator: str, left: SqlValue, right: SqlValue) -> SqlValue:
    """Return the sum, the difference or the product of numbers, times or intervals."""
    types = {left.type, right.type}
    if types <= {*NUMBERS, "null"}:
        left, right = unified([left, right])
        return SqlValue(f"({left.sql} {operator} {right.sql})", left.type)
    result: ValueType
    if types == {"date"} and operator == "-":
        return SqlValue(f"CAST({left.sql} - {right.sql} AS bigint)", "integer")
    if types == {"date", "integer"} and operator != "*":
        first, second = (f"CAST({one.sql} AS integer)" if one.type == "integer" else one.sql for one in (left, right))
        return SqlValue(f"({first} {operator} {second})", "date")
    if types <= set(TIMES) and operator == "-":
        result = "interval"
    elif "interval" in types and types & set(TIMES) and operator != "*":
        result = "datetime"
    elif types == ({"interval", "integer"} if operator == "*" else {"interval"}):
        result = "interval"
    else:
        raise Inexpressible(f"has {left.type} {operator} {right.type}")
    first, second = (cast(one, "datetime").sql if one.type == "date" else one.sql for one in (left, right))
    return SqlValue(f"({first} {operator} {second})", result)


def quotient(left: SqlValue, right: SqlValue) -> SqlValue:
    """Return `left / right`, which is never a whole division."""
    left, right = _numbers("/", left, right)
    result: ValueType = "single" if left.type == "single" else "number"
    dividend, divisor = cast(left, result), cast(right, result)
    plain = f"({dividend.sql} / {divisor.sql})"
    if divisor.is_never_zero:
        return SqlValue(plain, result)
    # Zero has a sign, which atan2 shows.
    infinity = f"atan2({divisor.sql}, -1) * {INFINITY}"
    unbounded = cast(SqlValue(f"({dividend.sql} * {infinity})", "number"), result)
    return SqlValue(case([(f"{divisor.sql} = 0", unbounded.sql)], plain), result)


def whole_quotient(left: SqlValue, right: SqlValue) -> SqlValue:
    """Return `left // right`, which DuckDB rounds only for integers."""
    left, right = _numbers("//", left, right)
    return SqlValue(f"({left.sql} / {right.sql})", "integer") if left.type == "integer" else quotient(left, right)


def remainder(left: SqlValue, right: SqlValue) -> SqlValue:
    """Return `left % right`. PostgreSQL has none for doubles, and the formula is exact only for a whole divisor."""
    is_whole = right.type == "integer"
    left, right = _numbers("%", left, right)
    if left.type in ("integer", "decimal"):
        return SqlValue(f"mod({left.sql}, {right.sql})", left.type)
    if not is_whole or left.type == "single":
        raise Inexpressible("takes a remainder (%) of a division by a number that may not be whole")
    plain = f"({left.sql} - {right.sql} * trunc({left.sql} / {right.sql}))"
    if right.is_never_zero:
        return SqlValue(plain, "number")
    return SqlValue(case([(f"{right.sql} = 0", f"{left.sql} * {NAN}")], plain), "number")


def power(base: SqlValue, exponent: SqlValue) -> SqlValue:
    """Return `base ** exponent`."""
    x, y = number(base), number(exponent)
    logarithm = f"{y} * ln(nullif(abs({x}), 0))"
    branches = [
        (f"{x} = 0 AND {y} < 0", INFINITY),
        (f"{x} < 0 AND {y} <> floor({y})", NAN),
        (f"{logarithm} < {_LEAST_EXPONENT}", "0"),
        (f"{logarithm} BETWEEN {_LARGEST_EXPONENT} AND {INFINITY}", f"power(sign({x}), {y}) * {INFINITY}"),
    ]
    return SqlValue(case(branches, f"power({x}, {y})"), "number")


def exponential(value: SqlValue) -> SqlValue:
    """Return e to the power of a value."""
    x = number(value)
    branches = [(f"{x} < {_LEAST_EXPONENT}", "0"), (f"{x} > {_LARGEST_EXPONENT}", f"{x} * {INFINITY}")]
    return SqlValue(case(branches, f"exp({x})"), "number")


def logarithm_of(value: SqlValue, function: str = "ln") -> SqlValue:
    """Return a logarithm, which is minus infinity at zero and NaN below."""
    x = number(value)
    return SqlValue(case([(f"{x} > 0", f"{function}({x})"), (f"{x} = 0", f"-{INFINITY}"), (f"{x} < 0", NAN)]), "number")


def _numbers(operator: str, left: SqlValue, right: SqlValue) -> list[SqlValue]:
    if not {left.type, right.type} <= {*NUMBERS, "null"}:
        raise Inexpressible(f"has {left.type} {operator} {right.type}")
    return unified([left, right])
