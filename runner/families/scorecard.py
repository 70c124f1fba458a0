"""A scorecard: each input in a few bins, each bin worth its weight of evidence, and one slope for each input.

The steps of a fit are in `scorecards/`.
"""

from typing import Any

import numpy as np

from runner.families.bins import bins_of
from runner.families.family import Family, SearchHints, Setting
from runner.families.scorecards import building, first_edition
from runner.families.scorecards.cards import mean_over_rows
from runner.families.scorecards.rules import CardRules, PointsScale
from runner.families.training import Floats, Matrix, State, Training, predictions_of


def _defaults(rows: int) -> dict[str, Any]:
    return {"bins": 6, "min_bin_share": 0.02, "lambda_l2": 2.0}


FAMILY = Family(
    name="scorecard",
    title="A scorecard",
    module=__name__,
    settings={
        "bins": Setting(int, 2, 40, tuned=(3, 12)),
        "min_bin_share": Setting(float, 0, 0.5, tuned=(0.005, 0.1)),
        "lambda_l2": Setting(float, 0, 1e9, ("alpha",), tuned=(0.1, 50)),
    },
    defaults=_defaults,
    holds_directions=True,
    hints=SearchHints(
        hypothesis="a scorecard of a few bins for each input loses little.",
        priority_with_few_rows=10,
        priority_with_many_rows=10,
        joins_blends=False,
        nudged_by="score ?cards?",
    ),
    explains_itself=True,
    cost=0.3,
)


def fit(training: Training) -> State:
    """Bin each input, weigh each bin's evidence, and regress the targets on the evidence of the inputs that stay."""
    if training.card_rules is None:
        return first_edition.fit(training)
    return building.build(training, training.card_rules)


def predict(state: State, matrix: Matrix) -> Floats:
    """Return probabilities or amounts, as rows × outputs."""
    if "base_points" not in state:
        return predictions_of(state["problem"], _margins(state, matrix))
    # Summed as whole numbers, equal points give equal probabilities to the last bit, and no cut-off can part them.
    scale = scale_of(state)
    return predictions_of("binary", (total_points(state, matrix) - scale["offset"]) / scale["factor"])


def contributions(state: State, matrix: Matrix) -> Floats | None:
    """Return how far each column moves each row's margin from the training mean, and last that mean.

    A model of the first edition did not keep the mean, and so gives None.
    """
    if not keeps_its_rows(state):
        return None
    by_column = np.zeros((len(matrix), matrix.shape[1] + 1))
    by_column[:, -1] = state["intercept"][0]
    for position, card in enumerate(state["cards"]):
        worth = np.array(card["worth"])[:, 0]
        mean = mean_over_rows(card, worth)
        by_column[:, position] = worth[bins_of(card, matrix, position)] - mean
        by_column[:, -1] += mean
    return by_column


def total_points(state: State, matrix: Matrix) -> np.ndarray:
    """Return each row's points, as rows × outputs. They are integers where the model's points are whole."""
    if "base_points" not in state:
        scale = scale_of(state)
        return np.asarray(scale["offset"] + scale["factor"] * _margins(state, matrix))
    totals = np.full(len(matrix), state["base_points"], np.int64)
    for position, card in enumerate(state["cards"]):
        totals += np.array(card["points"])[bins_of(card, matrix, position)]
    return totals[:, None]


def scale_of(state: State) -> PointsScale:
    """Return the scale of a model's points. One of the first edition has the default scale, and does not store it."""
    scale: PointsScale = state.get("scale") or CardRules().scale(state["problem"])
    return scale


def keeps_its_rows(state: State) -> bool:
    """Return whether the cards hold the tallies of their training rows, as all do but the first edition's."""
    return "scale" in state


def _margins(state: State, matrix: Matrix) -> Floats:
    margins = np.array(state["intercept"])
    for position, card in enumerate(state["cards"]):
        margins = margins + np.array(card["worth"])[bins_of(card, matrix, position)]
    return margins
