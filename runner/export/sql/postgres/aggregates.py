"""The aggregates and window functions that are allowed, each as DuckDB computes it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from runner.export.sql.postgres.values import NAN, NUMBERS, SqlValue, cast, number, unified
from runner.export.sql.refusal import Inexpressible
from runner.export.sql.steps import case

_RANKS = ("row_number", "rank", "dense_rank")


@dataclass(frozen=True)
class AggregateCall:
    """A call with all its clauses, which are translated already."""

    name: str
    arguments: Sequence[SqlValue]
    is_distinct: bool = False
    order: Sequence[str] = ()
    conditions: Sequence[str] = ()
    """Those of its FILTER."""
    window: str = ""
    """Its OVER clause, with a space before it."""
    tie_breakers: Sequence[str] = ()
    """The order in which DuckDB would meet the rows, if that is known."""

    def of(self, function: str, *arguments: str, within_group: str = "") -> str:
        """Return a call of one of PostgreSQL's aggregates with these clauses."""
        inside = ("DISTINCT " if self.is_distinct else "") + ", ".join(arguments)
        if self.order and function in ("array_agg", "string_agg"):
            inside += f" ORDER BY {', '.join(self.order)}"
        group = f" WITHIN GROUP (ORDER BY {within_group})" if within_group else ""
        condition = f" FILTER (WHERE {' AND '.join(self.conditions)})" if self.conditions else ""
        return f"{function}({inside}){group}{condition}{self.window}"

    def where(self, *conditions: str) -> "AggregateCall":
        """Return the call with further conditions."""
        return replace(self, conditions=[*self.conditions, *conditions])

    def take(self, count: int) -> Sequence[SqlValue]:
        """Return the arguments, or refuse another number of them."""
        if len(self.arguments) != count:
            raise Inexpressible(f"calls {self.name}() with {len(self.arguments)} arguments, which has no translation")
        return self.arguments

    def check_is_plain(self) -> None:
        """Refuse DISTINCT and OVER, which PostgreSQL does not allow where an aggregate sorts its rows."""
        if self.window or self.is_distinct:
            raise Inexpressible(f"calls {self.name}() with {'OVER' if self.window else 'DISTINCT'}")


def is_aggregate(name: str) -> bool:
    """Return whether a function is one of the aggregates that are allowed."""
    return name in _AGGREGATES


def aggregate(call: AggregateCall) -> SqlValue:
    """Return the value of an aggregate or, with a window, of a window function."""
    function = (_WINDOW_FUNCTIONS.get(call.name) if call.window else None) or _AGGREGATES.get(call.name)
    if function is None:
        raise Inexpressible(f"calls {call.name}(), which has no translation for PostgreSQL")
    return function(call)


def _amount(call: AggregateCall) -> SqlValue:
    (value,) = call.take(1)
    if value.type not in NUMBERS:
        raise Inexpressible(f"calls {call.name}() on a value of the type {value.type}")
    return value


def _count(call: AggregateCall) -> SqlValue:
    return SqlValue(call.of("count", call.take(1)[0].sql if call.arguments else "*"), "integer")


def _sum(call: AggregateCall) -> SqlValue:
    value = _amount(call)
    if value.type in ("boolean", "integer"):
        return SqlValue(f"CAST({call.of('sum', cast(value, 'integer').sql)} AS bigint)", "integer")
    if value.type == "decimal":
        return SqlValue(call.of("sum", value.sql), "decimal")
    return SqlValue(call.of("sum", number(value)), "number")


def _mean(call: AggregateCall) -> SqlValue:
    return SqlValue(call.of("avg", number(_amount(call))), "number")


def _extreme(function: str, call: AggregateCall) -> SqlValue:
    (value,) = call.take(1)
    if value.type == "boolean":
        function = {"min": "bool_and", "max": "bool_or"}[function]
    return SqlValue(call.of(function, value.ordered), value.type)


def _spread(function: str, call: AggregateCall) -> SqlValue:
    """Return a deviation or a variance. That of equal numbers is exactly zero in DuckDB, and not in PostgreSQL."""
    x = number(_amount(call))
    spread = call.of(function, x)
    return SqlValue(case([(f"{call.of('min', x)} = {call.of('max', x)}", f"0 * {spread}")], spread), "number")


def _of_pairs(function: str, call: AggregateCall) -> SqlValue:
    y, x = map(number, call.take(2))
    result = call.of(function, y, x)
    if function.startswith("covar"):
        return SqlValue(result, "number")
    known = call.where(f"{y} IS NOT NULL", f"{x} IS NOT NULL")
    is_flat = {side: f"{known.of('min', side)} = {known.of('max', side)}" for side in (x, y)}
    return SqlValue(case([(is_flat[x], NAN), (is_flat[y], NAN if function == "corr" else "0")], result), "number")


def _quantile(function: str, call: AggregateCall) -> SqlValue:
    call.check_is_plain()
    value, share = (*call.take(1), SqlValue("0.5", "decimal", "0.5")) if call.name == "median" else call.take(2)
    if share.literal is None or value.type not in ("integer", "number") or call.order:
        raise Inexpressible(f"calls {call.name}() on a value of the type {value.type}, or for several shares")
    if function == "percentile_cont":
        return SqlValue(call.of(function, share.sql, within_group=number(value)), "number")
    # DuckDB finds the place in decimals, where 0.1 of 30 rows is exactly 3.
    known = replace(call.where(f"{value.sql} IS NOT NULL"), order=[value.sql])
    place = f"greatest(CAST(ceil({share.sql} * {known.of('count', '*')}) AS integer), 1)"
    return SqlValue(f"({known.of('array_agg', value.sql)})[{place}]", value.type)


def _at_extreme(direction: str, call: AggregateCall) -> SqlValue:
    """Return the value in the row with the least or the greatest key. A blank in a tuple is greater than any value."""
    call.check_is_plain()
    value, key = call.take(2)
    keys = key.items if key.type == "tuple" else (key,)
    order = [f"{one.ordered} {direction}" for one in keys] + [*call.order, *call.tie_breakers, value.ordered]
    known = call.where(*(f"{one.sql} IS NOT NULL" for one in (value, key) if one.type != "tuple"))
    return SqlValue(f"({replace(known, order=order).of('array_agg', value.sql)})[1]", value.type)


def _in_order(call: AggregateCall) -> SqlValue:
    """Return the value in the first or the last row. Without an order, training has shown that any row will do."""
    call.check_is_plain()
    (value,) = call.take(1)
    call = replace(call, order=[*call.order, *call.tie_breakers, value.ordered])
    if call.name == "any_value":
        call = call.where(f"{value.sql} IS NOT NULL")
    place = call.of("count", "*") if call.name == "last" else "1"
    return SqlValue(f"({call.of('array_agg', value.sql)})[{place}]", value.type)


def _joined_texts(call: AggregateCall) -> SqlValue:
    value, separator = (*call.arguments, SqlValue("','", "text")) if len(call.arguments) == 1 else call.take(2)
    if call.window or not call.order or (call.is_distinct and list(call.order) != [value.ordered]):
        raise Inexpressible(f"calls {call.name}() with OVER, or without an ORDER BY that PostgreSQL allows")
    return SqlValue(call.of("string_agg", cast(value, "text").ordered, separator.sql), "text")


def _rank(call: AggregateCall) -> SqlValue:
    call.take(0)
    return SqlValue(call.of(call.name), "integer")


def _neighbour(call: AggregateCall) -> SqlValue:
    value, *others = call.arguments
    arguments = [f"CAST({others[0].sql} AS integer)"] if others else []
    if len(others) > 1:
        if unified([value, others[1]])[0].type != value.type:
            raise Inexpressible(f"calls {call.name}() with a default of another type than its value")
        arguments.append(cast(others[1], value.type).sql)
    return SqlValue(call.of(call.name, value.sql, *arguments), value.type)


_AGGREGATES: dict[str, Callable[[AggregateCall], SqlValue]] = {
    **dict.fromkeys(("count", "count_star"), _count),
    **dict.fromkeys(("sum", "fsum", "count_if", "countif"), _sum),
    **dict.fromkeys(("avg", "mean", "favg"), _mean),
    **dict.fromkeys(("min", "bool_and"), partial(_extreme, "min")),
    **dict.fromkeys(("max", "bool_or"), partial(_extreme, "max")),
    **{
        name: partial(_spread, name)
        for name in ("stddev_pop", "stddev_samp", "stddev", "var_pop", "var_samp", "variance")
    },
    **{name: partial(_of_pairs, name) for name in ("regr_slope", "corr", "covar_pop", "covar_samp")},
    **dict.fromkeys(("median", "quantile_cont"), partial(_quantile, "percentile_cont")),
    **dict.fromkeys(("quantile", "quantile_disc"), partial(_quantile, "percentile_disc")),
    **dict.fromkeys(("arg_min", "argmin", "min_by"), partial(_at_extreme, "ASC")),
    **dict.fromkeys(("arg_max", "argmax", "max_by"), partial(_at_extreme, "DESC")),
    **dict.fromkeys(("first", "last", "any_value"), _in_order),
    "string_agg": _joined_texts,
}
_WINDOW_FUNCTIONS: dict[str, Callable[[AggregateCall], SqlValue]] = {
    **dict.fromkeys(_RANKS, _rank),
    **dict.fromkeys(("lead", "lag", "first_value", "last_value"), _neighbour),
}
