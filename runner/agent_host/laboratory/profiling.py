"""Describes a visible table's values: one expression at a time, or in groups."""

from collections.abc import Sequence

import numpy as np
import polars as pl
import pyarrow as pa

from runner.agent_host import disclosure
from runner.agent_host.laboratory.request import LabRequest
from runner.agent_host.table_text import describe_table
from runner.agents.service import GroupedQuery
from runner.contract.data_section import AGE, BASE, FEATURES, ROW
from runner.data.labels import Floats
from runner.errors import RoundEnded, UnknownName, suggestion
from runner.evaluation.segments import bands_by_rank
from runner.features.batches import Batch
from runner.features.sql_sets import empty_tables, new_feature_set
from runner.records.brief import Brief
from runner.records.recipe import Kind
from runner.records.text import sql_name
from runner.workers.messages import Message

_MOST_ROWS = 50_000
_MOST_GROUPINGS = 3
_ERROR_CHARACTERS = 500
_BANDS_OF_A_FEATURE = ("lowest fifth", "second fifth", "middle fifth", "fourth fifth", "highest fifth")


def profile(request: LabRequest, table: str, expression: str) -> list[str]:
    """Describe the values of a column or an expression or, if there is none, list the table's columns."""
    columns = _visible_columns(request, table)
    if not expression:
        return _list_columns(request.view.brief, table)
    request.require_aggregates()
    rows = _TableRows(request, table, columns, [expression])
    values = rows.values(expression)
    if table == FEATURES:
        return [disclosure.describe_feature(values.alias("value"), request.privacy)]
    cells = rows.holders().with_columns(value=values)
    labels, notes = _outcomes(request)
    return [*disclosure.describe_column(cells, labels, request.evaluator.dataset.target, request.privacy), *notes]


def grouped(request: LabRequest, query: GroupedQuery) -> list[str]:
    """Describe each large group of a table's rows: its size, its outcome and any mean that is asked for."""
    columns = _visible_columns(request, query.table)
    request.require_aggregates()
    if not 1 <= len(query.by) <= _MOST_GROUPINGS:
        raise RoundEnded("failed", "sql", f"Group by 1 to {_MOST_GROUPINGS} columns or expressions.")
    rows = _TableRows(request, query.table, columns, [*query.by, query.mean, query.where])
    keys = [rows.values(expression) for expression in query.by]
    if query.table == FEATURES and not disclosure.may_show_rows(request.privacy):
        # Code may have spread one cell over every row, so no value of a feature is safe to show.
        if query.mean:
            raise RoundEnded("refused", "agent.privacy", "No mean of a feature is told. Leave `mean` out.")
        if not all(key.dtype.is_numeric() for key in keys):
            reason = "Features are grouped by rank, so give numbers, and no condition or text."
            raise RoundEnded("refused", "agent.privacy", reason)
        keys = [_as_bands(key) for key in keys]
    cells = rows.holders().with_columns(key.alias(f"key {place}") for place, key in enumerate(keys))
    if query.mean:
        amounts = rows.values(query.mean)
        if not (amounts.dtype.is_numeric() or amounts.dtype == pl.Boolean):
            raise RoundEnded("failed", "sql", "A mean is of numbers or of flags.")
        cells = cells.with_columns(amount=amounts.cast(pl.Float64))
    if query.where:
        is_wanted = rows.values(query.where)
        if is_wanted.dtype != pl.Boolean:
            raise RoundEnded("failed", "sql", "`where` must be a condition, such as amount > 0.")
        cells = cells.filter(is_wanted)
    labels, notes = _outcomes(request)
    return [*disclosure.describe_groups(cells, query.by, labels, request.evaluator.dataset.target), *notes]


def _outcomes(request: LabRequest) -> tuple[Floats, list[str]]:
    """Return the labels on the scale on which the metric takes errors, and a note if that is not their own."""
    objective = request.evaluator.fitter.metric.objective
    notes = ["An outcome here is log(1 + amount), as the metric takes it."] if objective.logarithmic else []
    return objective.to_scale(request.evaluator.splits.labels), notes


def _as_bands(numbers: pl.Series) -> pl.Series:
    bands = pl.Series(bands_by_rank(numbers, len(_BANDS_OF_A_FEATURE)))
    return bands.replace_strict(dict(enumerate(_BANDS_OF_A_FEATURE)), default=None)


class _TableRows:
    """A table as feature code sees it: joined to the first discovery rows, and cut at their decision times."""

    def __init__(self, request: LabRequest, table: str, columns: dict[str, Kind], expressions: Sequence[str]) -> None:
        self._request = request
        self._table = table
        self._columns = columns
        store = request.evaluator.store
        recipe = request.view.brief.testing_recipe
        feature_set = new_feature_set(" ".join(expressions), {table: list(columns)}, recipe)
        rows = np.arange(min(store.engine.rows_at_once(feature_set, _MOST_ROWS), request.evaluator.dataset.labelled))
        features = store.row_features(recipe, request.limits) if table == FEATURES else {}
        self._rows: pa.Table = store.engine.batches.tables(feature_set, features, Batch(rows, rows))[table]

    def values(self, expression: str) -> pl.Series:
        """Have the SQL worker compute a column or an expression for each row."""
        request = self._request
        sql = sql_name(expression) if expression in self._columns else expression
        task = {"task": "evaluate", "expression": sql, "memory": request.limits.memory}
        tables = {"empty": empty_tables({self._table: self._columns})[self._table], "rows": self._rows}
        (reply,) = request.evaluator.workers.sql.run([Message(task, tables)], request.limits)
        if "error" in reply.values:
            raise UnknownName("sql", " ".join(reply.values["error"].split())[:_ERROR_CHARACTERS], "", ())
        values = pl.DataFrame(reply.tables["result"]).to_series()
        if values.dtype.is_float():
            values = values.set(~values.is_finite().fill_null(True), None)
        return request.evaluator.dataset.layout.without_made_up_dates(values)

    def holders(self) -> pl.DataFrame:
        """Return each row's `row` of `base`, and a key that the join's copies of one `stored` row share."""
        frame = pl.DataFrame(self._rows)
        if self._table in (BASE, FEATURES):
            return frame.select(row=ROW, stored=ROW)
        # The constant leaves something to hash in a table that has no visible column.
        return pl.DataFrame({"row": frame[ROW], "stored": frame.drop(ROW, AGE).with_columns(_=pl.lit(0)).hash_rows()})


def _visible_columns(request: LabRequest, table: str) -> dict[str, Kind]:
    """Return the types of the table's columns that an agent may see, or fail if there is no such table."""
    tables = request.view.visibility.tables_over(request.view.brief.testing_recipe)
    if table not in tables:
        raise RoundEnded("failed", "sql", f'There is no table "{table}". {suggestion(table, tables)}')
    return tables[table]


def _list_columns(brief: Brief, table: str) -> list[str]:
    """Describe a table as the brief would if it had room. The table of features has only their names."""
    profiles = {profile.name: profile for profile in (brief.base, *brief.tables)}
    if table in profiles:
        return describe_table(profiles[table], brief.contract.agent.privacy)
    return list(brief.testing_recipe.row_features()) or ["None."]
