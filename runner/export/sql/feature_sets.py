"""Each set of features as a CTE, whose values are then rounded as `features/outputs.py` rounds them."""

from collections.abc import Iterable

from runner.contract.data_section import AGE, BASE, FEATURES, ROW
from runner.export.sql import earlier_rows, statistics
from runner.export.sql.embedding import embedded
from runner.export.sql.refusal import Inexpressible
from runner.export.sql.steps import SQL_TYPES, QuerySteps, SqlColumn, SqlTable, case
from runner.export.sql.tables import QueryTables
from runner.export.sql.training_keys import TrainingKeys
from runner.records.recipe import FeatureSet, Kind, qualified
from runner.serving.final_model import FinalModel

_NOISE_FLOOR = 1e-10


class FeatureSteps:
    """Adds a model's sets of features to the query, in their order."""

    def __init__(self, query: QuerySteps, tables: QueryTables, model: FinalModel, keys: TrainingKeys) -> None:
        self._query = query
        self._tables = tables
        self._model = model
        self._keys = keys
        self.columns: dict[str, SqlColumn] = {}
        """Every feature so far, by its name in the recipe."""
        self._table_of: dict[str, str] = {}

    def add(self, feature_set: FeatureSet) -> None:
        """Add a set, or refuse it by the name of a feature."""
        try:
            outputs = self._statistics(feature_set) if feature_set.statistics else self._query_of(feature_set)
        except Inexpressible as refusal:
            faulty = [feature for feature in feature_set.features if feature.output == refusal.output]
            name = (faulty or feature_set.features)[0].name
            place = f'the feature "{name}" (set "{feature_set.name}", round {feature_set.round})'
            raise Inexpressible(f"{place} {refusal}") from None
        row = outputs.columns[ROW].sql
        items = [f"{self._once_each(row, feature_set) if feature_set.sql else row} AS {ROW}"]
        for feature in feature_set.features:
            output = outputs.columns[feature.output]
            self.columns[feature.name] = SqlColumn(self._query.column_name(feature.name), output.kind)
            items.append(f"{self._rounded(output, feature_set)} AS {self.columns[feature.name].sql}")
        table = self._query.add(feature_set.name, self._query.select(items, outputs.name))
        self._table_of |= dict.fromkeys((feature.name for feature in feature_set.features), table)

    def beside_rows(self, names: Iterable[str]) -> str:
        """Return a FROM clause with every row of `base` and these of its features."""
        return self._query.joined([self._tables.base.name, *(self._table_of[name] for name in names)])

    def _once_each(self, row: str, feature_set: FeatureSet) -> str:
        """Return a set's `_row`. One that comes twice stops the query, as it stops `predict`."""
        dialect = self._query.dialect
        fault = dialect.text(f"The feature set {feature_set.name} gives several rows for the row at ")
        is_repeated = f"count(*) OVER (PARTITION BY {row}) > 1"
        return case([(is_repeated, dialect.failure(f"concat({fault}, {row})", "bigint"))], row)

    def _rounded(self, output: SqlColumn, feature_set: FeatureSet) -> str:
        dialect = self._query.dialect
        if output.kind == "number":
            return dialect.single(output.sql) if feature_set.statistics else dialect.single(output.sql, _NOISE_FLOOR)
        if output.kind in ("date", "datetime"):
            return case([(f"{output.sql} >= DATE '0001-01-01' AND {output.sql} < DATE '10000-01-01'", output.sql)])
        return output.sql

    def _query_of(self, feature_set: FeatureSet) -> SqlTable:
        tables = {table: self._as_read(feature_set, table) for table in feature_set.reads}
        kinds: dict[str, Kind] = {ROW: "integer"}
        kinds |= {feature.output: feature.kind for feature in feature_set.features}
        return embedded(self._query, feature_set.name, feature_set.sql, tables, kinds)

    def _as_read(self, feature_set: FeatureSet, table: str) -> SqlTable:
        """Return a table with the columns that a set names, and NULL for those that are withheld from it."""
        open_columns = feature_set.open_reads(table)
        if table == BASE:
            whole = self._tables.base
        elif table == FEATURES:
            columns = {ROW: SqlColumn(ROW, "integer")} | {name: self.columns[name] for name in open_columns}
            select = self._query.select([column.sql for column in columns.values()], self.beside_rows(open_columns))
            whole = SqlTable(self._query.add(FEATURES, select), columns)
        else:
            whole = self._tables.cut(table, open_columns, feature_set.oldest)
        columns = {name: whole.columns[name] for name in (ROW, AGE) if name in whole.columns}
        for name in feature_set.reads[table]:
            kind = feature_set.withheld.get(qualified(table, name))
            if kind == "tensor":
                raise Inexpressible(f'names the tensor "{name}"')
            columns[name] = SqlColumn(f"CAST(NULL AS {SQL_TYPES[kind]})", kind) if kind else whole.columns[name]
        return whole._replace(columns=columns)

    def _statistics(self, feature_set: FeatureSet) -> SqlTable:
        features = feature_set.open_reads(FEATURES)
        columns = {name: self._tables.amounts[name] for name in feature_set.open_reads(BASE)}
        rows = SqlTable(self.beside_rows(features), columns | {name: self.columns[name] for name in features})
        state = self._model.state["features"][feature_set.definition]
        if feature_set.learns:
            return statistics.of_training_rows(self._query, feature_set, state, rows, self._keys)
        decisions = earlier_rows.DecidedRows(
            rows, str(self._tables.decision), self._tables.identity, self._model.layout
        )
        return earlier_rows.of_earlier_rows(self._query, feature_set, state, decisions, self._keys)
