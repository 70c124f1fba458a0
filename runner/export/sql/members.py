"""One fitted model in SQL, as `models/fitted.py` applies it: cleaning, encoding, its family, and the way to amounts."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from runner.export.sql import additive_terms, links
from runner.export.sql.dialects import SqlDialect
from runner.export.sql.steps import QuerySteps, RowSteps, case
from runner.export.sql.trees import booster_terms
from runner.families.training import State
from runner.models import amounts, anchoring, each_target
from runner.models.fitted import Fitted

_TERMS_BY_FAMILY: dict[str, Callable[[SqlDialect, State, Sequence[str]], list[list[str]]]] = {
    "scorecard": additive_terms.scorecard_terms,
    "additive": additive_terms.additive_terms,
    "linear": additive_terms.linear_terms,
}
FAMILIES_IN_SQL = (*_TERMS_BY_FAMILY, "lightgbm")
_LARGEST_TREND_EXPONENT = 60


class ModelInput(NamedTuple):
    """An input as a model takes it: a text, or a number in single precision."""

    name: str
    value: str
    """It is NULL for a blank, and for a special value."""
    code_number: str | None = None
    """The place of the row's special value in the contract's list, if the input has any."""


class MemberColumns(NamedTuple):
    """The CTE that holds a member's outputs for each `_row`."""

    table: str
    predictions: list[str]
    margin: str | None
    """The first output before its link, if it was asked for."""


def add_member(
    query: QuerySteps, fitted: Fitted, source: str, inputs: Sequence[ModelInput], with_margin: bool
) -> MemberColumns:
    """Add the steps that apply a fitted model to these columns of a CTE."""
    steps = RowSteps(query, fitted.family, source)
    number = query.dialect.number
    cleaned = _cleaned(steps, fitted, inputs)
    margins: list[str] = []
    if fitted.learned is None:
        predictions = [number(constant) for constant in fitted.constant]
    else:
        matrix = _matrix(steps, fitted.encoding.columns, cleaned)
        predictions = []
        for state in _states_by_target(fitted.learned):
            if "constant" in state:
                predictions.append(number(state["constant"]))
                continue
            link, terms = _link_and_terms(query.dialect, fitted.family, state, matrix)
            own_margins = [steps.total("margin", of_output) for of_output in terms]
            predictions += links.predictions_of(steps, link, own_margins)
            margins += own_margins
        if unit := (fitted.finish or {}).get("unit"):
            predictions = [f"({prediction} * {number(unit)})" for prediction in predictions]
    if fitted.anchor:
        level, scale = _level_and_scale(steps, fitted.anchor, cleaned, fitted.logarithmic)
        predictions = [f"({level} + {scale} * {prediction})" for prediction in predictions]
    if fitted.logarithmic:
        predictions = [links.from_logarithm(prediction) for prediction in predictions]
    if fitted.finish:
        predictions = [_finished(query.dialect, prediction, fitted.finish) for prediction in predictions]
    predictions = [steps.define("prediction", prediction) for prediction in predictions]
    margin = margins[0] if with_margin and margins else None
    return MemberColumns(steps.finish([*predictions, *filter(None, [margin])], "_row"), predictions, margin)


def _link_and_terms(
    dialect: SqlDialect, family: str, state: State, matrix: Sequence[str]
) -> tuple[str, list[list[str]]]:
    if family == "lightgbm":
        return booster_terms(dialect, state["trees"], matrix)
    return state["problem"], _TERMS_BY_FAMILY[family](dialect, state, matrix)


def _states_by_target(state: State) -> list[State]:
    if not each_target.was_used(state):
        return [state]
    prefixes = [f"{target}/" for target in range(state["targets"])]
    return [{key.removeprefix(prefix): state[key] for key in state if key.startswith(prefix)} for prefix in prefixes]


def _constant(dialect: SqlDialect, value: float | str) -> str:
    """Return a value that an input may take. A number is rounded to single precision, as its column would round it."""
    if isinstance(value, str):
        return dialect.text(value)
    with np.errstate(over="ignore"):
        return dialect.number(float(np.float32(value)))


def _cleaned(steps: RowSteps, fitted: Fitted, inputs: Sequence[ModelInput]) -> list[ModelInput]:
    """Return the inputs with their blanks filled and their outliers clipped. A special value is neither."""
    cleaned = [
        ModelInput(name, steps.read(name, value), code and steps.read(f"{name} code", code))
        for name, value, code in inputs
    ]
    for change in fitted.steps:
        name, value, code = cleaned[change["position"]]
        if "fill" in change:
            changed = f"coalesce({value}, {_constant(steps.dialect, change['fill'])})"
            changed = case([(f"{code} IS NULL", changed)]) if code else changed
        else:
            low, high = (_constant(steps.dialect, limit) for limit in change["clip"])
            changed = case([(f"{value} < {low}", low), (f"{value} > {high}", high)], value)
        cleaned[change["position"]] = ModelInput(name, steps.define(name, changed), code)
    return cleaned


def _matrix(steps: RowSteps, encodings: Sequence[Mapping[str, Any]], inputs: Sequence[ModelInput]) -> list[str]:
    """Return the columns of `Encoding.matrix`, with NULL for NaN."""
    dialect = steps.dialect
    columns = []
    flags = []
    for (name, value, code), encoding in zip(inputs, encodings, strict=True):
        if categories := encoding.get("categories"):
            listed = ", ".join(_constant(dialect, category) for category in categories)
            value = f"array_position(ARRAY[{listed}], {value}) - 1"
        elif "categories" in encoding:
            value = "CAST(NULL AS integer)"
        elif encoding["fill"] is not None:
            value = f"coalesce({value}, {_constant(dialect, encoding['fill'])})"
        if codes := encoding.get("codes"):
            value = case([(f"{code} IN ({', '.join(map(str, codes))})", "NULL")], value)
            flags += [steps.define(f"{name} is code {n}", case([(f"{code} = {n}", "1")], "0")) for n in codes]
        columns.append(steps.define(name, value))
    return columns + flags


def _level_and_scale(
    steps: RowSteps, anchor: anchoring.Anchor, inputs: Sequence[ModelInput], logarithmic: bool
) -> tuple[str, str]:
    number = steps.dialect.number
    level = f"coalesce({inputs[anchor['position']].value}, {_constant(steps.dialect, anchor['fill'])})"
    if trend := anchor.get("trend"):
        level = f"{number(trend['intercept'])} + {number(trend['slope'])} * ({level} - {number(trend['origin'])})"
        level = links.exponential(level, _LARGEST_TREND_EXPONENT) if trend["grows"] else level
    level = steps.define("level", level)
    scale = f"(abs({level}) + {number(anchor['floor'])})" if anchor["floor"] else "1"
    return links.to_logarithm(level) if logarithmic and not trend else level, scale


def _finished(dialect: SqlDialect, prediction: str, finish: amounts.Finish) -> str:
    if finish.get("is_root"):
        prediction = f"power(greatest({prediction}, 0), 2)"
    amount = f"{prediction} * {dialect.number(finish.get('factor', 1))} + {dialect.number(finish.get('offset', 0))}"
    return f"greatest({amount}, {dialect.number(finish['floor'])})" if "floor" in finish else amount
