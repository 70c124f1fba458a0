"""A regularised linear model on scaled inputs, each of which may bend at a few knots."""

from typing import Any

import numpy as np

from runner.families import design, regression
from runner.families.family import (
    Family,
    SearchHints,
    Setting,
    rounded_within,
)
from runner.families.training import Floats, Matrix, State, Training, respond

_PENALTIES = (1000.0, 200.0, 40.0, 8.0, 1.5)
_BEND, _SHARP_BEND = 0.4, 0.05


def _defaults(rows: int) -> dict[str, Any]:
    return {"knots": rounded_within(rows**0.5 / 12, 3, 10), "robust": False}


FAMILY = Family(
    name="linear",
    title="A linear model",
    module=__name__,
    settings={
        "lambda_l2": Setting(float, 0, 1e9, ("alpha",)),
        "knots": Setting(int, 0, 32, tuned=(0, 12)),
        "robust": Setting(bool, 0, 1, tuned=(0, 1)),
    },
    defaults=_defaults,
    holds_directions=True,
    hints=SearchHints(
        hypothesis="the effects are smooth and add up, which a linear model learns from fewer rows than trees do.",
        priority_with_few_rows=60,
        priority_with_many_rows=50,
        nudged_by="linear|logistic",
    ),
    defaults_for_logarithms={"robust": True},  # Their errors are even, but long-tailed.
    learns_targets_together=True,
    cost=0.5,
)


def fit(training: Training) -> State:
    plans = design.plan(training, "size", training.params["knots"], levels=100)
    columns = np.ascontiguousarray(design.spread(plans, training.matrix, np.float32))
    signs, (targets, centre, scale) = design.directions(plans, training.monotone), training.standard_targets()
    bend = _SHARP_BEND if training.absolute else _BEND if training.params["robust"] else np.inf

    def solved(rows: np.ndarray | slice, penalty: float, start: Floats | None) -> Floats:
        known = columns[rows], targets[rows], training.weights[rows]
        return regression.solve(training.problem, *known, penalty, signs, start, bend)

    penalty, start = training.params.get("lambda_l2", 10.0), None
    if training.stops and "lambda_l2" not in training.params:
        best, starts = np.inf, list[Floats | None]([None] * len(training.stops))
        for tried in _PENALTIES:
            starts = fits = [solved(~stop, tried, last) for stop, last in zip(training.stops, starts, strict=True)]  # type: ignore[assignment]
            loss = sum(
                training.loss(
                    stop, centre + scale * respond(training.problem, regression.margins(columns[stop], found))
                )
                for stop, found in zip(training.stops, fits, strict=True)
            )
            if loss > best:
                break
            best, penalty, start = loss, tried, fits[0]
    coefficients = solved(slice(None), penalty, start) * scale
    coefficients[-1] += centre
    return {"problem": training.problem, "plans": plans, "coefficients": coefficients.tolist()}


def predict(state: State, matrix: Matrix) -> Floats:
    columns = design.spread(state["plans"], matrix)
    return respond(state["problem"], regression.margins(columns, np.array(state["coefficients"])))
