"""Puts the query of a final model together."""

from collections.abc import Sequence
from typing import NamedTuple

from runner.contract.data_section import ROW
from runner.data.column_types import MICROSECONDS_IN_A_DAY, TEMPORAL
from runner.errors import RunnerError, listed
from runner.export.sql import predictions
from runner.export.sql.dialects import SqlDialect
from runner.export.sql.feature_sets import FeatureSteps
from runner.export.sql.members import FAMILIES_IN_SQL, MemberColumns, ModelInput, add_member
from runner.export.sql.refusal import Inexpressible
from runner.export.sql.statistics import amount_of
from runner.export.sql.steps import QuerySteps, RowSteps, SqlColumn
from runner.export.sql.table_reading import Spellings
from runner.export.sql.tables import QueryTables
from runner.export.sql.training_keys import TrainingKeys
from runner.models.fitted import Fitted
from runner.serving.final_model import FinalModel
from runner.serving.grades import MasterScale

ROW_NUMBER = "row_number"
"""The column that tells the rows of a run without an id apart."""


class WantedColumns(NamedTuple):
    """What the query returns beside the predictions."""

    id: str | None
    """The column of `base` that the submission's id is taken from."""
    kept: Sequence[str] = ()
    """Further columns of `base`."""
    points: bool = False
    grades: bool = False


class ScoringQuery(NamedTuple):
    """A query, with what it reads and returns."""

    sql: str
    names_read: dict[str, set[str]]
    """The columns that it needs, by table."""
    columns: list[str]


def check_is_expressible(model: FinalModel) -> None:
    """Refuse, all at once, the members and the sets of features that no dialect can hold."""
    faults = []
    for member in model.recipe.models:
        if member.python:
            faults.append("one of its models is written in Python")
        elif member.family not in FAMILIES_IN_SQL:
            faults.append(f'the family "{member.family}" has no form in SQL')
    for feature_set in model.recipe.sets:
        if feature_set.python:
            names = listed(f'"{feature.name}"' for feature in feature_set.features)
            faults.append(f'the set "{feature_set.name}" (round {feature_set.round}) computes {names} in Python')
    if faults:
        raise Inexpressible("; ".join(dict.fromkeys(faults)))


def scoring_query(
    model: FinalModel, dialect: SqlDialect, wanted: WantedColumns, spellings: Spellings, keys: TrainingKeys
) -> ScoringQuery:
    """Return the query that scores `base`, or refuse a part of the model by name."""
    check_is_expressible(model)
    query = QuerySteps(dialect)
    copied = [*filter(None, [wanted.id]), *wanted.kept]
    tables = QueryTables(query, model.layout, model.recipe, model.manifest.target, spellings, copied)
    features = FeatureSteps(query, tables, model, keys)
    for feature_set in model.recipe.sets:
        features.add(feature_set)
    source, inputs = _add_inputs(query, model, tables, features)
    members = [
        add_member(query, Fitted.from_json(state), source, [inputs[name] for name in part.inputs], wanted.points)
        for part, state in zip(model.recipe.parts(), model.state["members"], strict=True)
    ]

    steps = RowSteps(query, "scores", query.joined([tables.base.name, *(member.table for member in members)]))
    by_member = [[steps.read("member", prediction) for prediction in member.predictions] for member in members]
    final = predictions.final_predictions(steps, model, by_member)
    form = model.manifest.form
    columns = predictions.submission_columns(dialect, model, final)
    if form.id and wanted.id:
        columns[form.id] = steps.read("id", tables.copies[wanted.id])
    columns = {name: columns[name] for name in form.order if name in columns}
    before = {} if wanted.id else {ROW_NUMBER: steps.read(ROW_NUMBER, ROW)}
    before |= {name: steps.read(name, tables.copies[name]) for name in wanted.kept}
    taken = {name.lower() for name in columns}

    def apart(further: dict[str, str]) -> dict[str, str]:
        return {f"{name}_" if name.lower() in taken else name: sql for name, sql in further.items()}

    columns = apart(before) | columns | apart(_extras(steps, model, wanted, members[0], final[0]))
    columns = {name: steps.define(name, sql) for name, sql in columns.items()}
    scores = steps.finish(columns.values(), ROW)
    select = query.select([f"{sql} AS {dialect.name(name)}" for name, sql in columns.items()], scores)
    sql = query.query(f"{select}\n  ORDER BY {scores}.{ROW}", list(columns))
    return ScoringQuery(sql, tables.names_read, list(columns))


def _add_inputs(
    query: QuerySteps, model: FinalModel, tables: QueryTables, features: FeatureSteps
) -> tuple[str, dict[str, ModelInput]]:
    """Add the CTE of the recipe's inputs, as `as_input` makes them, and return its name and its columns."""
    dialect = query.dialect
    steps = RowSteps(query, "inputs", features.beside_rows(model.recipe.features))

    def days_since_1970(time: SqlColumn) -> str:
        return f"{amount_of(dialect, time)} / {dialect.number(MICROSECONDS_IN_A_DAY)}"

    inputs = {}
    for name in model.recipe.inputs:
        is_raw = name in model.recipe.columns
        column = tables.values[name] if is_raw else features.columns[name]
        if column.kind in TEMPORAL:
            days = days_since_1970(column)
            if tables.decision:
                days = f"{days_since_1970(SqlColumn(tables.decision, 'datetime'))} - {days}"
            value = steps.define(name, dialect.single(steps.read(name, days)))
        elif column.kind == "text" or (column.kind == "number" and not is_raw):
            value = steps.read(name, column.sql)
        else:
            value = steps.read(name, dialect.single(column.sql if is_raw else amount_of(dialect, column)))
        code = tables.code_numbers.get(name) if is_raw else None
        inputs[name] = ModelInput(name, value, code and steps.read(f"{name} code", code))
    named = [sql for _, value, code in inputs.values() for sql in (value, code) if sql]
    return steps.finish(named, ROW), inputs


def _extras(
    steps: RowSteps, model: FinalModel, wanted: WantedColumns, member: MemberColumns, probability: str
) -> dict[str, str]:
    """Return the points and the grade, if they are asked for."""
    extras = {}
    if wanted.points:
        scale = (model.state["members"][0]["learned"] or {}).get("scale")
        target = model.manifest.target
        if model.recipe.families != ("scorecard",) or target.outputs > 1 or not scale or not member.margin:
            raise RunnerError(
                "--points: this model has none. They need one scorecard of one output, which `runner compare` and "
                "`runner choose` can give. An older scorecard gets them from `runner refit`."
            )
        margin = steps.read("margin", member.margin)
        extras["points"] = predictions.points_of(steps.dialect, scale, margin, is_whole=target.has_two_outcomes)
    if wanted.grades:
        master_scale = MasterScale.of_model(model.state)
        if master_scale is None:
            raise RunnerError(
                "--grades: this model has none. They need one target with two classes and a metric of probabilities, "
                "and a model of format 1 gets them from `runner refit`."
            )
        extras["grade"] = predictions.grade_of(steps.dialect, master_scale, probability)
    return extras
