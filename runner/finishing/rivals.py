"""The champion against simpler scores, on the same rows."""

from typing import Literal

import numpy as np

from runner.data.folds import Fold
from runner.data.labels import Floats, Rows
from runner.data.layout import match_column
from runner.evaluation.input_drift import MOST_ROWS
from runner.families import linear
from runner.finishing.audited_rows import AuditedRows
from runner.fitting.jobs import Job
from runner.records.recipe import Recipe
from runner.records.stored_figures import StoredRival


def rivals(audited: AuditedRows, raw_columns: tuple[str, ...]) -> list[StoredRival]:
    """Compare the champion with a regression on these raw columns, and with the incumbent if there is one."""
    compared = [_against_regression(audited, raw_columns)]
    if incumbent := audited.incumbent():
        name = match_column(str(audited.contract.audit.incumbent), audited.evaluator.dataset.rows.columns)
        compared.append(against(audited, f"Incumbent: {name}", *incumbent))
    return compared


def against(audited: AuditedRows, name: str, rows: Rows, rival_predictions: Floats) -> StoredRival:
    """Compare the champion with a rival on these rows, given the rival's predictions for every row."""
    return {
        "name": name,
        "theirs": audited.scores(rows, rival_predictions),
        "ours": audited.scores(rows),
        "gain": audited.gain_interval(rival_predictions, rows),
    }


def _against_regression(audited: AuditedRows, raw_columns: tuple[str, ...]) -> StoredRival:
    """Compare the champion with a linear or logistic regression on the raw columns, fitted on the same folds."""
    evaluator = audited.evaluator
    model = evaluator.fitter.default_model(linear.FAMILY.name).changed(knots=0)
    recipe = Recipe(columns=raw_columns, model=model)
    inputs = evaluator.inputs(recipe, audited.limits)
    # Only a careful fit chooses a threshold, which a metric of labels needs.
    stopping: Literal["careful", "quick"] = "careful" if audited.contract.evaluation.wants_labels else "quick"
    folds = [Fold(fold.train[:MOST_ROWS], fold.scored) for fold in audited.folds]
    fits = evaluator.fitter.fit([Job(recipe, inputs, fold, stopping=stopping) for fold in folds], audited.limits)

    rival_predictions = audited.predictions.copy()
    rival_predictions[audited.rows] = np.concatenate([fit.predictions for fit in fits])
    kind = "Linear" if evaluator.dataset.target.task == "regression" else "Logistic"
    return against(audited, f"{kind} regression on the raw columns", audited.rows, rival_predictions)
