"""Translates an expression of sqlglot's tree. A kind of node that is not listed here is refused."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace

from sqlglot import exp

from runner.export.sql.dialects import POSTGRES
from runner.export.sql.postgres import functions, operators
from runner.export.sql.postgres.aggregates import AggregateCall, aggregate, is_aggregate
from runner.export.sql.postgres.scopes import NameScope
from runner.export.sql.postgres.values import SqlValue, ValueType, cast, try_cast, unified
from runner.export.sql.refusal import Inexpressible
from runner.export.sql.steps import case

Node = exp.Expr

_ARITHMETIC: dict[type[Node], str] = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*"}
_OPERATORS: dict[type[Node], Callable[[SqlValue, SqlValue], SqlValue]] = {
    exp.Div: operators.quotient,
    exp.IntDiv: operators.whole_quotient,
    exp.Mod: operators.remainder,
    exp.Pow: operators.power,
}
_EQUALITIES: dict[type[Node], str] = {
    exp.EQ: "=",
    exp.NEQ: "<>",
    exp.NullSafeEQ: "IS NOT DISTINCT FROM",
    exp.NullSafeNEQ: "IS DISTINCT FROM",
}
_ORDERINGS: dict[type[Node], str] = {exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">="}
_CONNECTIVES: dict[type[Node], str] = {exp.And: "AND", exp.Or: "OR"}
_CAST_TYPES: dict[str, ValueType] = {
    **dict.fromkeys(("TINYINT", "SMALLINT", "INT", "BIGINT", "INT128"), "integer"),
    **dict.fromkeys(("TEXT", "VARCHAR"), "text"),
    **dict.fromkeys(("TIMESTAMP", "TIMESTAMPNTZ", "DATETIME"), "datetime"),
    "BOOLEAN": "boolean",
    "FLOAT": "single",
    "DOUBLE": "number",
    "DATE": "date",
}
_INTERVAL_UNITS = ("year", "month", "week", "day", "hour", "minute", "second")
_MOST_QUOTED_CHARACTERS = 60


def refusal_of(node: Node) -> Inexpressible:
    """Return the refusal of a construct, which quotes it."""
    quoted = node.sql("duckdb", normalize_functions=False)[:_MOST_QUOTED_CHARACTERS]
    return Inexpressible(f"has `{quoted}`, which has no translation for PostgreSQL")


def check_arguments(node: Node, *allowed: str) -> None:
    """Refuse a node that has any other parts than these."""
    for name, part in node.args.items():
        if part and name not in allowed:
            first = part[0] if isinstance(part, list) else part
            raise refusal_of(first if isinstance(first, Node) else node)


class ExpressionTranslator:
    """Translates the expressions of one SELECT."""

    def __init__(
        self, scope: NameScope, windows: Mapping[str, Node], subquery: Callable[[Node, NameScope], SqlValue]
    ) -> None:
        """`windows` are those of its WINDOW clause, and `subquery` translates a query with one column."""
        self._scope = scope
        self._windows = windows
        self._subquery = subquery

    def value(self, node: Node) -> SqlValue:
        """Return an expression's translation."""
        kind = type(node)
        if isinstance(node, exp.Binary) and not isinstance(node, exp.Is | exp.Like | exp.ILike):
            return self._binary(node)
        method = getattr(self, f"_{kind.__name__.lower()}_node", None)
        if method is None:
            raise refusal_of(node)
        result: SqlValue = method(node)
        return result

    def condition(self, node: Node) -> str:
        """Return an expression as a condition."""
        return cast(self.value(node), "boolean").sql

    def order(self, clause: Node | None) -> list[str]:
        """Return the items of an ORDER BY. DuckDB puts blanks last in both directions."""
        items = []
        for item in clause.expressions if clause else ():
            direction = " DESC" if item.args.get("desc") else ""
            blanks = " NULLS FIRST" if item.args.get("nulls_first") else " NULLS LAST" if direction else ""
            items.append(self.value(item.this).ordered + direction + blanks)
        return items

    def _binary(self, node: exp.Binary) -> SqlValue:
        kind = type(node)
        if kind in (exp.Add, exp.Sub):
            return self._sum(node)
        _check_precedence(node)
        if not any(kind in table for table in (_ARITHMETIC, _OPERATORS, _EQUALITIES, _ORDERINGS, _CONNECTIVES)):
            if kind is not exp.DPipe:
                raise refusal_of(node)
            return SqlValue(
                f"({cast(self.value(node.left), 'text').sql} || {cast(self.value(node.right), 'text').sql})", "text"
            )
        if kind in _CONNECTIVES:
            return SqlValue(
                f"({self.condition(node.left)} {_CONNECTIVES[kind]} {self.condition(node.right)})", "boolean"
            )
        left, right = self.value(node.left), self.value(node.right)
        if kind in _ARITHMETIC:
            return operators.arithmetic(_ARITHMETIC[kind], left, right)
        if kind in _OPERATORS:
            return _OPERATORS[kind](left, right)
        left, right = unified([left, right])
        if kind in _EQUALITIES and left.type not in ("list", "tuple"):
            return SqlValue(f"({left.sql} {_EQUALITIES[kind]} {right.sql})", "boolean")
        return SqlValue(f"({left.ordered} {_ORDERINGS.get(kind)} {right.ordered})", "boolean")

    def _sum(self, node: Node) -> SqlValue:
        """Return a run of additions and subtractions, which may be too long for recursion."""
        later = []
        while isinstance(node, exp.Add | exp.Sub):
            _check_precedence(node)
            later.append(node)
            node = node.left
        total = self.value(node)
        for step in reversed(later):
            total = operators.arithmetic(_ARITHMETIC[type(step)], total, self.value(step.right))
        return total

    def _paren_node(self, node: Node) -> SqlValue:
        return self.value(node.this)

    def _column_node(self, node: exp.Column) -> SqlValue:
        check_arguments(node, "this", "table")
        return self._scope.find(node.table.lower(), node.name.lower())

    def _null_node(self, node: Node) -> SqlValue:
        return SqlValue("NULL", "null")

    def _boolean_node(self, node: Node) -> SqlValue:
        word = "true" if node.this else "false"
        return SqlValue(word, "boolean", word)

    def _literal_node(self, node: Node) -> SqlValue:
        if node.is_string:
            return SqlValue(f"CAST({POSTGRES.text(node.this)} AS text)", "text", node.this)
        return _number_literal(node.this.replace("_", ""))

    def _neg_node(self, node: Node) -> SqlValue:
        value = self.value(node.this)
        if value.literal is not None and value.type != "text" and not value.literal.startswith("-"):
            return _number_literal(f"-{value.literal}")
        return SqlValue(f"(- {value.sql})", value.type)

    def _not_node(self, node: Node) -> SqlValue:
        return SqlValue(f"(NOT {self.condition(node.this)})", "boolean")

    def _is_node(self, node: Node) -> SqlValue:
        check_arguments(node, "this", "expression")
        if isinstance(node.expression, exp.Null):
            return SqlValue(f"({self.value(node.this).ordered} IS NULL)", "boolean")
        if not isinstance(node.expression, exp.Boolean):
            raise refusal_of(node)
        return SqlValue(f"({self.condition(node.this)} IS {self.value(node.expression).sql})", "boolean")

    def _between_node(self, node: Node) -> SqlValue:
        check_arguments(node, "this", "low", "high")
        value, low, high = unified([self.value(node.args[part]) for part in ("this", "low", "high")])
        return SqlValue(f"({value.ordered} BETWEEN {low.ordered} AND {high.ordered})", "boolean")

    def _in_node(self, node: Node) -> SqlValue:
        check_arguments(node, "this", "expressions", "query")
        if query := node.args.get("query"):
            return SqlValue(f"({self.value(node.this).ordered} IN {self.value(query).sql})", "boolean")
        value, *choices = unified([self.value(part) for part in [node.this, *node.expressions]])
        return SqlValue(f"({value.ordered} IN ({', '.join(choice.sql for choice in choices)}))", "boolean")

    def _like_node(self, node: Node) -> SqlValue:
        check_arguments(node, "this", "expression", "negate")
        text, pattern = self.value(node.this), self.value(node.expression)
        if isinstance(node, exp.ILike):
            text, pattern = (functions.call("lower", [side]) for side in (text, pattern))
        operator = "NOT LIKE" if node.args.get("negate") else "LIKE"
        return SqlValue(f"({text.sql} {operator} {pattern.sql} ESCAPE '')", "boolean")

    _ilike_node = _like_node

    def _case_node(self, node: Node) -> SqlValue:
        branches = node.args["ifs"]
        tests = [branch.this for branch in branches]
        if node.this:
            tests = [
                exp.EQ(this=exp.Paren(this=node.this.copy()), expression=exp.Paren(this=test.copy())) for test in tests
            ]
        return self._choice(tests, [branch.args["true"] for branch in branches], node.args.get("default"))

    def _if_node(self, node: Node) -> SqlValue:
        return self._choice([node.this], [node.args["true"]], node.args.get("false"))

    def _choice(self, tests: list[Node], results: list[Node], default: Node | None) -> SqlValue:
        *values, otherwise = unified([self.value(result) for result in [*results, default or exp.Null()]])
        branches = [(self.condition(test), value.sql) for test, value in zip(tests, values, strict=True)]
        return SqlValue(case(branches, otherwise.sql), otherwise.type)

    def _cast_node(self, node: exp.Cast) -> SqlValue:
        to = _CAST_TYPES.get(node.to.this.name)
        if to is None:
            raise refusal_of(node)
        return (try_cast if isinstance(node, exp.TryCast) else cast)(self.value(node.this), to)

    _trycast_node = _cast_node

    def _interval_node(self, node: Node) -> SqlValue:
        unit = node.text("unit").lower().removesuffix("s")
        if (
            unit not in _INTERVAL_UNITS
            or not re.fullmatch("-?[0-9]+", node.name)
            or not isinstance(node.this, exp.Literal)
        ):
            raise refusal_of(node)
        return SqlValue(f"INTERVAL '{node.name} {unit}'", "interval", f"{node.name} {unit}")

    def _extract_node(self, node: Node) -> SqlValue:
        return functions.call("date_part", [SqlValue("", "text", node.name), self.value(node.expression)])

    def _array_node(self, node: Node) -> SqlValue:
        return SqlValue("", "list", items=tuple(map(self.value, node.expressions)))

    def _tuple_node(self, node: Node) -> SqlValue:
        return SqlValue("", "tuple", items=tuple(map(self.value, node.expressions)))

    def _subquery_node(self, node: Node) -> SqlValue:
        return self._subquery(node, self._scope)

    def _exists_node(self, node: Node) -> SqlValue:
        query = node.this.copy()
        if isinstance(query, exp.Select) and not query.args.get("group") and query.is_star:
            query.set("expressions", [exp.Literal.number(1)])
        return SqlValue(f"EXISTS {self._subquery(query, self._scope).sql}", "boolean")

    def _anonymous_node(self, node: Node) -> SqlValue:
        name = node.name.lower()
        if is_aggregate(name):
            return aggregate(self._call(node))
        functions.check_is_known(name)
        return functions.call(name, [self.value(argument) for argument in node.expressions])

    def _filter_node(self, node: Node) -> SqlValue:
        return aggregate(self._call(node))

    def _window_node(self, node: Node) -> SqlValue:
        return aggregate(replace(self._call(node.this), window=f" OVER ({self._window(node)})"))

    def _call(self, node: Node) -> AggregateCall:
        """Return the call of an aggregate. sqlglot puts its DISTINCT and its ORDER BY round its arguments."""
        if isinstance(node, exp.Filter):
            return self._call(node.this).where(self.condition(node.expression.this))
        if not isinstance(node, exp.Anonymous):
            raise refusal_of(node)
        arguments = [argument for argument in node.expressions if not isinstance(argument, exp.Star)]
        order = []
        if arguments and isinstance(arguments[-1], exp.Order):
            order = self.order(arguments[-1])
            arguments[-1] = arguments[-1].this
        is_distinct = bool(arguments) and isinstance(arguments[0], exp.Distinct)
        values = [self.value(argument) for argument in (arguments[0].expressions if is_distinct else arguments)]
        if any(value.type == "list" for value in values) or (values and values[0].type == "tuple"):
            raise refusal_of(node)
        return AggregateCall(node.name.lower(), values, is_distinct, order, tie_breakers=self._scope.tie_breakers)

    def _window(self, node: Node) -> str:
        """Return the inside of an OVER clause, with all that it takes from a named window written out."""
        check_arguments(node, "this", "alias", "partition_by", "order", "spec", "over")
        parts = dict(node.args)
        named = node
        while named.args.get("alias"):
            named = self._windows[named.alias.lower()]
            parts = {key: parts.get(key) or named.args.get(key) for key in ("partition_by", "order", "spec")}
        clauses = []
        if keys := parts.get("partition_by"):
            clauses.append(f"PARTITION BY {', '.join(self.value(key).ordered for key in keys)}")
        if order := self.order(parts.get("order")):
            clauses.append(f"ORDER BY {', '.join(order)}")
        if frame := parts.get("spec"):
            check_arguments(frame, "kind", "start", "start_side", "end", "end_side")
            clauses.append(
                f"{frame.text('kind')} BETWEEN {self._bound(frame, 'start')} AND {self._bound(frame, 'end')}"
            )
        return " ".join(clauses)

    def _bound(self, frame: Node, end: str) -> str:
        bound = frame.args.get(end) or "CURRENT ROW"
        return f"{bound if isinstance(bound, str) else self.value(bound).sql} {frame.text(f'{end}_side')}"


def _number_literal(digits: str) -> SqlValue:
    is_never_zero = float(digits) != 0
    if "e" in digits.lower():
        return SqlValue(POSTGRES.number(float(digits)), "number", digits, is_never_zero=is_never_zero)
    if "." in digits:
        return SqlValue(f"({digits})", "decimal", digits, is_never_zero=is_never_zero)
    return SqlValue(f"CAST({digits} AS bigint)", "integer", digits, is_never_zero=is_never_zero)


def _check_precedence(node: Node) -> None:
    """Refuse operators side by side that sqlglot and DuckDB may group differently, unless parentheses settle it."""
    operands = [node.this, node.expression]
    if isinstance(node, exp.DPipe):
        is_doubtful = any(isinstance(one, exp.Binary) and not isinstance(one, exp.DPipe) for one in operands)
    elif isinstance(node, exp.Pow):
        is_doubtful = any(isinstance(one, exp.Binary | exp.Neg) for one in operands)
    elif isinstance(node, exp.Predicate):
        is_doubtful = any(
            isinstance(one, exp.Predicate | exp.Not) and not isinstance(one, exp.Exists) for one in operands
        )
    else:
        is_doubtful = not isinstance(node, exp.Connector) and any(isinstance(one, exp.DPipe) for one in operands)
    if is_doubtful:
        raise Inexpressible(f"{refusal_of(node)} without parentheses")
