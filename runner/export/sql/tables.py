"""The user's tables as the query reads them: typed, under their `where`, and cut at each row's decision time."""

from collections.abc import Collection, Sequence

from runner.contract.data_section import AGE, BASE, HISTORY, ROW
from runner.data.frames import KEY, columns_mentioned, link_column
from runner.data.labels import Target
from runner.data.layout import Layout
from runner.data.point_in_time import DECISION, ROWS, PointInTimeCompiler
from runner.export.sql import history
from runner.export.sql.embedding import embedded
from runner.export.sql.refusal import Inexpressible
from runner.export.sql.steps import QuerySteps, SqlColumn, SqlTable
from runner.export.sql.table_reading import Spellings, TableReading
from runner.features.new_rows import children_read, columns_read
from runner.records.recipe import Kind, Recipe
from runner.records.text import sql_name


class QueryTables:
    """Writes the CTEs of `base` and of each related table that a recipe reads, and then any cut that is asked for."""

    def __init__(
        self,
        query: QuerySteps,
        layout: Layout,
        recipe: Recipe,
        target: Target,
        spellings: Spellings,
        copied: Collection[str],
    ) -> None:
        """`copied` are the columns of `base` that the result repeats as they are."""
        self._query = query
        self._layout = layout
        self._recipe = recipe
        self._target = target
        self._spellings = spellings
        self._reads = columns_read(layout, recipe)
        self._cuts: dict[tuple[str, tuple[str, ...], float | None], SqlTable] = {}
        self.names_read: dict[str, set[str]] = {}
        """The columns that each table must have."""

        time = layout.data.time
        base = TableReading(query, layout, BASE, self._reads[BASE] | ({time} if time else set()), spellings, BASE)
        self.values = {name: base.plain(name) for name in recipe.columns}
        """The raw inputs as numbers, texts or times."""
        self.code_numbers = {name: base.code_numbers[name] for name in recipe.columns if name in base.code_numbers}
        self.copies = {name: base.steps.read(name, query.dialect.name(name)) for name in copied}
        self.decision = base.decision_times(time) if time else None
        measured = [name for one in recipe.sets if one.statistics for name in one.open_reads(BASE)]
        self.amounts = {name: base.plain(name) for name in measured}
        """The columns that statistics read."""
        has_past = any(one.reads_earlier_rows for one in recipe.sets)
        self.identity = base.identity(layout.data.id) if has_past and layout.data.id else None
        """The id as text, by which a row to score is known among the training rows."""
        columns = {name: base.seen(name) for name in self._read_by_queries(BASE)} | self._links(base, BASE)
        columns[DECISION] = SqlColumn(self.decision or "CAST(NULL AS timestamp)", "datetime")
        outputs = [*self.copies.values(), *(column.sql for column in self.values.values()), *self.code_numbers.values()]
        outputs += [*(column.sql for column in self.amounts.values()), *filter(None, [self.identity])]
        outputs += [column.sql for name, column in columns.items() if name != DECISION or self.decision]
        self.base = SqlTable(
            base.steps.finish(outputs, "row_number() OVER ()"), {ROW: SqlColumn(ROW, "integer")} | columns
        )
        self.names_read[BASE] = base.names_read | set(copied)
        self._whole = {ROWS: self.base}
        for name in layout.data.parents_first(self._reads):
            self._whole[name] = self._related(name)
        if layout.horizon and len(self._reads) > 1:
            self._whole[ROWS] = history.with_origins(query, self.base, self._whole.get(HISTORY), layout)

    def cut(self, table: str, columns: Sequence[str], oldest: float | None) -> SqlTable:
        """Return a related table as feature code sees it."""
        key = (table, tuple(columns), oldest)
        if key not in self._cuts:
            sql = PointInTimeCompiler(self._layout).cut(table, columns, oldest)
            kinds: dict[str, Kind] = {ROW: "integer", AGE: "number"}
            kinds |= {name: self._layout.kind(table, name) for name in columns}
            tables = {name: self._whole[name] for name in [ROWS, *self._layout.data.lineage(table)]}
            cut = embedded(self._query, f"{table} as known", sql, tables, kinds, is_kept=False)
            self._cuts[key] = cut._replace(is_sorted=True)
        return self._cuts[key]

    def _read_by_queries(self, table: str) -> list[str]:
        return list(dict.fromkeys(name for one in self._recipe.sets if one.sql for name in one.open_reads(table)))

    def _links(self, typed: TableReading, table: str) -> dict[str, SqlColumn]:
        children = children_read(table, self._layout, self._reads)
        return {link_column(child): SqlColumn(typed.key_of_join(child), "text") for child in children}

    def _related(self, table: str) -> SqlTable:
        whole = self._typed(table, table)
        if table != HISTORY:
            return whole
        whole = history.with_outcomes(self._query, whole, self._layout, self._target)
        if self._layout.shows_outcomes:
            return whole
        return history.with_later_rows(self._query, whole, self._typed(HISTORY, BASE), self._layout)

    def _typed(self, table: str, source: str) -> SqlTable:
        """Return a related table with all that a cut needs. Later rows of `history` have `base` as their source."""
        layout = self._layout
        spec = layout.data.tables[table]
        types = layout.types[table]
        seen = self._read_by_queries(table)
        if table == HISTORY and layout.horizon:
            seen += layout.data.targets
        timing = [name for name in (spec.time, spec.offset, *spec.known_at.values()) if name in types]
        where = spec.where if source == table else None
        tested = sorted(columns_mentioned(where, types))
        typed = TableReading(self._query, layout, table, {*seen, *timing, *tested}, self._spellings, source)
        columns = {name: typed.plain(name) for name in timing}
        columns |= {name: typed.seen(name) for name in seen}
        columns |= self._links(typed, table) | {KEY: SqlColumn(typed.key_of_join(table), "text")}
        are_counts = layout.data.count_without_origin
        in_where = {
            name: typed.count_of(name) if are_counts and types[name].count else typed.seen(name) for name in tested
        }
        name = typed.steps.finish(column.sql for column in [*columns.values(), *in_where.values()])
        self.names_read.setdefault(source, set()).update(typed.names_read)
        if not where:
            return SqlTable(name, columns)

        # The condition sees its own forms of the columns, so the others pass it under names that it cannot mean.
        passing = {f"_runner_{place}": column for place, column in enumerate(columns.values())}
        sql = f"SELECT {', '.join(passing)} FROM {sql_name(table)} WHERE (\n{where}\n)"
        kinds = {name: column.kind for name, column in passing.items()}
        try:
            kept = embedded(self._query, f"{table} where", sql, {table: SqlTable(name, in_where | passing)}, kinds)
        except Inexpressible as refusal:
            raise Inexpressible(f'the `where` of the table "{table}" {refusal}') from None
        return SqlTable(kept.name, dict(zip(columns, kept.columns.values(), strict=True)))
