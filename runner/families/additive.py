"""A glass box: a model whose margin is a sum of terms, each a table over the bins of one input or of a pair.

LightGBM boosts the terms. Once they are tables, a prediction needs NumPy alone.
"""

from typing import Any

import numpy as np

from runner.families.additive_boosting import boost_terms
from runner.families.additive_terms import AdditiveTerm, tidied, worth_of_rows
from runner.families.family import LEARNING_RATE, NUMBER_OF_TREES, Family, SearchHints, Setting, rounded_within
from runner.families.training import Floats, Matrix, State, Training, predictions_of


def _defaults(rows: int) -> dict[str, Any]:
    return {
        "pairs": 8,
        "bins": 64,
        "pair_bins": 8,
        "learning_rate": 0.2,
        "num_iterations": 3000,
        "min_data_in_leaf": rounded_within(rows**0.5 / 4, 3, 100),
        "lambda_l2": 10.0,
    }


FAMILY = Family(
    name="additive",
    title="An additive model",
    module=__name__,
    settings={
        "pairs": Setting(int, 0, 50, ("interactions",), tuned=(0, 10)),
        "bins": Setting(int, 2, 250, ("max_bin",), tuned=(16, 128)),
        "pair_bins": Setting(int, 2, 32, tuned=(4, 12)),
        "learning_rate": LEARNING_RATE,
        "num_iterations": NUMBER_OF_TREES,
        "min_data_in_leaf": Setting(int, 1, 10**7, ("min_child_samples",), tuned=(2, 200)),
        "lambda_l2": Setting(float, 0, 1e9, ("reg_lambda",), tuned=(0.1, 300)),
    },
    defaults=_defaults,
    holds_directions=True,
    hints=SearchHints(
        hypothesis="a shape for each input and a few pairs lose little, and can be read.",
        priority_with_few_rows=15,
        priority_with_many_rows=15,
        joins_blends=False,
        nudged_by=r"glass[ -]?box(es)?|additive|gams?|ebms?|explainable boost\w*",
    ),
    explains_itself=True,
    cost=2.5,
)


def fit(training: Training) -> State:
    """Boost a shape for each input and then a few pairs, and centre each term on the training rows."""
    intercept, terms = tidied(training, *boost_terms(training))
    gains = np.zeros(training.matrix.shape[1])
    for term in terms:
        gains[term.positions] += term.variance(training) / len(term.positions)
    return {
        "problem": training.problem,
        "intercept": intercept.tolist(),
        "terms": [_as_json(term, training) for term in terms],
        "gains": gains.tolist(),
    }


def predict(state: State, matrix: Matrix) -> Floats:
    """Return probabilities or amounts, as rows × outputs."""
    margins = np.tile(state["intercept"], (len(matrix), 1))
    for term in state["terms"]:
        margins += worth_of_rows(term, matrix)
    return predictions_of(state["problem"], margins)


def contributions(state: State, matrix: Matrix) -> Floats:
    """Return for each row what each column adds to the first output's margin, and last the margin's mean.

    A pair is split equally between its two inputs. A special value counts for its input, and not for its flag.
    """
    by_column = np.zeros((len(matrix), matrix.shape[1] + 1))
    by_column[:, -1] = state["intercept"][0]
    for term in state["terms"]:
        by_column[:, term["positions"]] += worth_of_rows(term, matrix)[:, :1] / len(term["positions"])
    return by_column


def _as_json(term: AdditiveTerm, training: Training) -> dict[str, Any]:
    """Return a term as the state holds it. Its `shares` are those of the training rows' weight in each cell."""
    return {
        "positions": term.positions,
        "axes": term.axes,
        "worth": term.worth.tolist(),
        "shares": term.shares(training).tolist(),
    }
