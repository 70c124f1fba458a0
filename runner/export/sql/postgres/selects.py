"""Translates a query: its CTEs, joins and clauses. Every table and column gets a made-up name."""

from collections.abc import Collection, Mapping
from itertools import count
from typing import ClassVar, NamedTuple

from sqlglot import exp
from sqlglot.dialects.duckdb import DuckDB
from sqlglot.errors import SqlglotError
from sqlglot.parsers.duckdb import DuckDBParser

from runner.contract.data_section import ROW
from runner.export.sql.postgres import functions, operators
from runner.export.sql.postgres.aggregates import is_aggregate
from runner.export.sql.postgres.expressions import ExpressionTranslator, Node, check_arguments, refusal_of
from runner.export.sql.postgres.scopes import NamedValue, NameScope
from runner.export.sql.postgres.values import SqlValue, cast, unified
from runner.export.sql.refusal import Inexpressible
from runner.export.sql.steps import SqlColumn, SqlTable

_CLAUSES = ("expressions", "with_", "from_", "joins", "where", "group", "having", "qualify", "windows")
_SECONDS_IN_A_DAY = SqlValue("86400", "integer", is_never_zero=True)


class _NamesKeptParser(DuckDBParser):
    """Leaves each call under the name that it was written with, and its arguments in their order."""

    FUNCTIONS: ClassVar = {}
    FUNCTION_PARSERS: ClassVar = {name: DuckDBParser.FUNCTION_PARSERS[name] for name in ("CAST", "TRY_CAST", "EXTRACT")}


class _Relation(NamedTuple):
    """What may stand after FROM, with its columns under their bare names."""

    sql: str
    columns: list[NamedValue]
    is_sorted: bool = False


def translated(sql: str, tables: Mapping[str, SqlTable], outputs: Mapping[str, SqlColumn]) -> str:
    """Return a SELECT of some outputs of a query in DuckDB's SQL, which reads these tables."""
    dialect = DuckDB()
    relations = {name.lower(): _relation_of(table) for name, table in tables.items()}
    try:
        (tree,) = filter(None, _NamesKeptParser(dialect=dialect).parse(dialect.tokenize(sql), sql)[:1])
        result = _QueryTranslator().query(tree, relations, None, {name.lower() for name in outputs})
    except (SqlglotError, RecursionError) as error:
        raise Inexpressible(f"cannot be parsed for PostgreSQL ({str(error).splitlines()[0]})") from None
    scope = NameScope(None, columns=result.columns)
    items = []
    for name, column in outputs.items():
        try:
            value = scope.find("", name.lower())
        except Inexpressible as refusal:
            raise Inexpressible(str(refusal), name) from None
        if value.type == "interval":
            value = operators.quotient(functions.call("epoch", [value]), _SECONDS_IN_A_DAY)
        assert column.kind != "tensor"
        items.append(f"{cast(value, column.kind).ordered} AS {column.sql}")
    return f"  SELECT {', '.join(items)}\n  FROM {result.sql} AS _result"


def _relation_of(table: SqlTable) -> _Relation:
    columns = []
    for name, (sql, kind) in table.columns.items():
        assert kind != "tensor"
        columns.append(NamedValue(name.lower(), SqlValue(sql, kind)))
    return _Relation(table.name, columns, table.is_sorted)


class _QueryTranslator:
    def __init__(self) -> None:
        self._numbers = count(1)

    def query(
        self,
        node: Node,
        tables: Mapping[str, _Relation],
        outer: NameScope | None,
        wanted: Collection[str] | None = None,
    ) -> _Relation:
        """Return a query in parentheses. If only some columns are `wanted`, the others are left out."""
        if isinstance(node, exp.Subquery):
            check_arguments(node, "this", "alias")
            return self.query(node.this, tables, outer, wanted)
        tables = dict(tables)
        ctes = []
        if clause := node.args.get("with_"):
            check_arguments(clause, "expressions")
            for cte in clause.expressions:
                name = f"_with{next(self._numbers)}"
                result = _renamed(self.query(cte.this, tables, outer), cte)
                ctes.append(f"{name} AS {result.sql}")
                tables[cte.alias.lower()] = result._replace(sql=name)
        if isinstance(node, exp.Union):
            result = self._union(node, tables, outer)
        elif isinstance(node, exp.Select):
            result = self._select(node, tables, outer, wanted)
        else:
            raise refusal_of(node)
        start = f"WITH {', '.join(ctes)}\n    " if ctes else ""
        return result._replace(sql=f"({start}{result.sql})")

    def _union(self, node: Node, tables: Mapping[str, _Relation], outer: NameScope | None) -> _Relation:
        check_arguments(node, "this", "expression", "distinct", "with_")
        sides = [self.query(side, tables, outer) for side in (node.this, node.expression)]
        pairs = [unified([column.read() for column in pair]) for pair in zip(*(s.columns for s in sides), strict=True)]
        names = [f"_v{next(self._numbers)}" for _ in pairs]
        selects = []
        for place, side in enumerate(sides):
            items = ", ".join(f"{pair[place].ordered} AS {name}" for pair, name in zip(pairs, names, strict=True))
            selects.append(f"SELECT {items} FROM {side.sql} AS _side")
        columns = [
            NamedValue(column.name, SqlValue(name, pair[0].type))
            for column, name, pair in zip(sides[0].columns, names, pairs, strict=True)
        ]
        return _Relation((" UNION " if node.args.get("distinct") else " UNION ALL ").join(selects), columns)

    def _select(
        self, node: exp.Select, tables: Mapping[str, _Relation], outer: NameScope | None, wanted: Collection[str] | None
    ) -> _Relation:
        check_arguments(node, *_CLAUSES, "distinct", "order", "limit")
        scope = NameScope(outer)

        def subquery(query: Node, around: NameScope) -> SqlValue:
            result = self.query(query, tables, around)
            if len(result.columns) != 1:
                raise refusal_of(query)
            return SqlValue(result.sql, result.columns[0].read().type)

        windows = {window.name.lower(): window for window in node.args.get("windows") or ()}
        translator = ExpressionTranslator(scope, windows, subquery)
        clauses = self._from(node, tables, scope, translator)
        items, keys = _items(node, scope, translator)
        if where := node.args.get("where"):
            clauses += f"\n    WHERE {translator.condition(where.this)}"
        clauses += _grouping(node, items, keys, translator)
        if node.args.get("distinct"):
            check_arguments(node.args["distinct"])
            wanted = None
            items = [NamedValue(item.name, item.read()) for item in items]

        selected = []
        columns = []
        for item in items:
            if wanted is not None and item.name not in wanted:
                continue
            if isinstance(item.value, SqlValue):
                name = f"_v{next(self._numbers)}"
                selected.append(f"{item.value.sql} AS {name}")
                item = NamedValue(item.name, SqlValue(name, item.value.type))
            columns.append(item)
        start = "SELECT DISTINCT" if node.args.get("distinct") else "SELECT"
        listed = ",\n      ".join(selected)
        if qualify := node.args.get("qualify"):
            if node.args.get("limit"):
                raise refusal_of(qualify)
            _check_aliases_are_plain(qualify, scope)
            inner = f"SELECT {translator.condition(qualify.this)} AS _qualifies, {listed}{clauses}"
            names = ", ".join(column.value.sql for column in columns if isinstance(column.value, SqlValue))
            return _Relation(f"{start} {names} FROM ({inner}) AS _all WHERE _qualifies", columns)
        return _Relation(f"{start} {listed}{clauses}{_limit(node, scope, translator)}", columns)

    def _from(
        self, node: Node, tables: Mapping[str, _Relation], scope: NameScope, translator: ExpressionTranslator
    ) -> str:
        """Return the FROM clause, and enter its tables in the scope."""
        if not node.args.get("from_"):
            return ""
        first, scope.columns, is_sorted = self._source(node.args["from_"].this, tables, scope)
        if is_sorted:
            scope.tie_breakers = [column.read().ordered for column in scope.columns if column.name != ROW]
        clause = f"\n    FROM {first}"
        for join in node.args.get("joins") or ():
            check_arguments(join, "this", "side", "kind", "on", "using")
            if join.kind not in ("", "INNER", "OUTER", "CROSS"):
                raise refusal_of(join)
            source, columns, _ = self._source(join.this, tables, scope)
            shared = [name.name.lower() for name in join.args.get("using") or ()]
            conditions = [_join_using(name, join.side, scope, columns) for name in shared]
            scope.columns = scope.columns + [column for column in columns if column.name not in shared]
            if on := join.args.get("on"):
                conditions.append(translator.condition(on))
            clause += f"\n    {join.side or 'INNER'} JOIN {source} ON {' AND '.join(conditions) or 'true'}"
        return clause

    def _source(self, node: Node, tables: Mapping[str, _Relation], scope: NameScope) -> _Relation:
        """Return a table or a subquery under a new alias, with which its columns are then named."""
        if isinstance(node, exp.Subquery):
            relation = self.query(node, tables, scope.outer)
        elif isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier) and node.name.lower() in tables:
            check_arguments(node, "this", "alias")
            relation = tables[node.name.lower()]
        else:
            raise refusal_of(node)
        alias = f"_t{next(self._numbers)}"
        columns = []
        for name, value in _renamed(relation, node).columns:
            if isinstance(value, SqlValue) and value.sql.startswith("_"):  # Any other is a NULL for a withheld column.
                value = SqlValue(f"{alias}.{value.sql}", value.type)
            columns.append(NamedValue(name, value))
        scope.tables[node.alias_or_name.lower()] = columns
        return _Relation(f"{relation.sql} AS {alias}", columns, relation.is_sorted)


def _renamed(relation: _Relation, node: Node) -> _Relation:
    """Return a relation with the names that an alias such as `t (a, b)` gives its first columns."""
    names = [name.lower() for name in node.alias_column_names]
    renamed = [NamedValue(name, column.value) for name, column in zip(names, relation.columns, strict=False)]
    return relation._replace(columns=renamed + relation.columns[len(names) :])


def _join_using(name: str, side: str, scope: NameScope, joined: list[NamedValue]) -> str:
    """Return the condition for a column of USING, and make its name mean the side whose rows are all kept."""
    left, right = unified([scope.find("", name), NameScope(None, columns=joined).find("", name)])
    merged = {"RIGHT": right, "FULL": functions.call("coalesce", [left, right])}.get(side, left)
    scope.columns = [NamedValue(name, merged) if column.name == name else column for column in scope.columns]
    return f"{left.sql} = {right.sql}"


def _items(
    node: exp.Select, scope: NameScope, translator: ExpressionTranslator
) -> tuple[list[NamedValue], list[NamedValue]]:
    """Return the select list with each `*` written out, and those of its items that `GROUP BY ALL` means."""
    items = []
    keys = []
    aggregated: set[str] = set()
    for item in node.expressions:
        if item.is_star and not isinstance(item, exp.Subquery):
            star = item if isinstance(item, exp.Star) else item.this
            check_arguments(star, "except_")
            excluded = {column.name.lower() for column in star.args.get("except_") or ()}
            columns = scope.tables[item.table.lower()] if isinstance(item, exp.Column) else scope.columns
            included = [column for column in columns if column.name not in excluded]
            items += included
            keys += included
            continue
        name = item.alias_or_name.lower()
        try:
            value = translator.value(item.unalias())
            if value.type in ("list", "tuple"):
                raise refusal_of(item)
            column = NamedValue(name, cast(value, "integer") if value.type == "null" else value)
        except Inexpressible as refusal:
            column = NamedValue(name, refusal)
        items.append(column)
        if _aggregates(item, aggregated):
            aggregated |= {name} - {source.name for source in scope.columns}
        elif item.find(exp.Column):
            keys.append(column)
        if isinstance(item, exp.Alias):
            scope.aliases[name] = column
    return items, keys


def _aggregates(item: Node, aggregated_aliases: Collection[str]) -> bool:
    """Return whether an item of a select list calls an aggregate, or names an earlier item that does."""
    for node in item.walk(prune=lambda part: isinstance(part, exp.Subquery)):
        if isinstance(node, exp.Anonymous) and is_aggregate(node.name.lower()):
            return True
        if isinstance(node, exp.Column) and not node.table and node.name.lower() in aggregated_aliases:
            return True
    return False


def _grouping(node: Node, items: list[NamedValue], keys: list[NamedValue], translator: ExpressionTranslator) -> str:
    """Return the clauses GROUP BY and HAVING. `keys` are the items that have no aggregate."""
    clauses = ""
    if group := node.args.get("group"):
        check_arguments(group, "expressions", "all")
        values = [key.read() for key in keys] if group.args.get("all") else []
        for key in group.expressions:
            values.append(items[int(key.name) - 1].read() if key.is_int else translator.value(key))
        if any(value.type in ("list", "tuple") for value in values):
            raise refusal_of(group)
        clauses += f"\n    GROUP BY {', '.join(value.sql for value in values) or '()'}"
    if having := node.args.get("having"):
        clauses += f"\n    HAVING {translator.condition(having.this)}"
    return clauses


def _limit(node: Node, scope: NameScope, translator: ExpressionTranslator) -> str:
    """Return the clauses ORDER BY and LIMIT. Without a limit, the order of a table's rows means nothing."""
    limit = node.args.get("limit")
    if not limit:
        return ""
    order = node.args.get("order")
    check_arguments(limit, "expression")
    if not order or any(item.this.is_int for item in order.expressions):
        raise refusal_of(limit)
    _check_aliases_are_plain(order, scope)
    return f"\n    ORDER BY {', '.join(translator.order(order))} LIMIT {translator.value(limit.expression).sql}"


def _check_aliases_are_plain(clause: Node, scope: NameScope) -> None:
    """Refuse a clause in which a name could mean either a column or another expression of the select list."""
    for column in clause.find_all(exp.Column):
        alias = scope.aliases.get(column.name.lower())
        if alias and not column.table and alias.value != scope.find("", alias.name):
            raise Inexpressible(f'uses "{column.name}" both for a column and for another expression')
