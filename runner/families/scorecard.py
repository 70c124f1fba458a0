"""A scorecard: each input in a few bins, each bin worth its weight of evidence, and one slope for each input."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from runner.families import regression
from runner.families.family import Family, SearchHints, Setting
from runner.families.training import Floats, Matrix, State, Training, margins_of, respond

POINTS_TO_DOUBLE, POINTS_AT_ODDS, ODDS = 20, 600, 50
_FINE_BINS, _PRIOR_ROWS, _WORTH_A_SPLIT = 40, 20, 6.0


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
    cost=0.3,
)


def fit(training: Training) -> State:
    from scipy.optimize import isotonic_regression

    targets, centre, scale = training.standard_targets()
    prior = np.average(targets, axis=0, weights=training.weights)
    cards, evidence = [], []
    for position, values in enumerate(training.matrix.T):
        is_text = position in training.categorical
        card: dict[str, Any] = {"levels": int(np.nan_to_num(values, nan=-1).max()) + 1} if is_text else {}
        card = card or {"edges": _edges(training, values, targets)}
        bins, count = _bins(card, values), card.get("levels", len(card.get("edges", ())) + 1) + 1
        sizes = np.bincount(bins, training.weights, count) + _PRIOR_ROWS
        sums = np.column_stack([np.bincount(bins, training.weights * target, count) for target in targets.T])
        means = (sums + _PRIOR_ROWS * prior) / sizes[:, None]
        if direction := training.monotone[position]:
            means[:-1, 0] = isotonic_regression(means[:-1, 0], weights=sizes[:-1], increasing=direction > 0).x
        card["worth"] = margins_of(training.problem, means) - margins_of(training.problem, prior)
        cards.append(card)
        evidence.append(card["worth"][bins])
    columns = np.hstack(evidence)
    # A slope against an input's own evidence cannot be explained to anyone.
    signs, penalty = [int(training.outputs == 1)] * columns.shape[1], training.params["lambda_l2"]
    slopes = regression.solve(training.problem, columns, targets, training.weights, penalty, signs) * scale
    for card, own in zip(cards, np.split(slopes[:-1], len(cards)), strict=True):
        card["worth"] = (card["worth"] @ own).tolist()
    return {"problem": training.problem, "cards": cards, "intercept": (slopes[-1] + centre).tolist()}


def predict(state: State, matrix: Matrix) -> Floats:
    worth = (np.array(card["worth"])[_bins(card, v)] for card, v in zip(state["cards"], matrix.T, strict=True))
    return respond(state["problem"], sum(worth, np.array(state["intercept"])))


def points_table(
    state: State, names: Sequence[str], encoding: list[dict[str, Any]], blanks: Matrix
) -> Iterator[tuple[str, str, list[float]]]:
    """Each input, bin and its points. For two classes more points are safer; otherwise they are the margin.

    `blanks` is a row of blanks as the model gets it, once they are cleaned and encoded.
    """
    is_binary = state["problem"] == "binary"
    factor = -POINTS_TO_DOUBLE / math.log(2) if is_binary else 1
    offset = POINTS_AT_ODDS + factor * math.log(ODDS) if is_binary else 0
    yield "(base)", "every row", [offset + factor * margin for margin in state["intercept"]]
    for name, card, known, blank in zip(names, state["cards"], encoding, blanks.T, strict=True):
        if "levels" in card:
            bins = [f"is {level}" for level in known["categories"][: card["levels"]]] + ["other", "blank"]
        else:
            # As the data spells them: 0.7 belongs below an edge of 0.7, and would lie above 0.699999988.
            ends = [str(np.float32(end)) for end in (-math.inf, *card["edges"], math.inf)]
            bins = [f"({low}, {high}]" for low, high in itertools.pairwise(ends)] + ["blank"]
        worth = [*card["worth"][: len(bins) - 1], card["worth"][_bins(card, blank)[0]]]
        if np.any(worth):
            yield from ((name, bin_, [factor * m + 0 for m in own]) for bin_, own in zip(bins, worth, strict=True))


def _bins(card: dict[str, Any], values: np.ndarray) -> np.ndarray:
    """The last is for blanks."""
    if "levels" in card:
        return np.asarray(np.fmin(values, card["levels"]), int)
    return np.where(np.isnan(values), len(card["edges"]) + 1, np.searchsorted(card["edges"], values))


def _edges(training: Training, values: np.ndarray, targets: Floats) -> list[float]:
    """The splits that tell most, one after another, while each tells more than chance would."""
    known = ~np.isnan(values)
    if not known.any():
        return []
    fine = np.unique(np.quantile(values[known], np.linspace(0, 1, _FINE_BINS + 1)[1:-1], method="lower"))
    bins, weights = np.searchsorted(fine, values[known]), training.weights[known]
    scaled = targets[known] / np.maximum(targets.std(axis=0), 1e-9)
    sizes = np.cumsum([0, *np.bincount(bins, weights, len(fine) + 1)])
    sums = np.array([np.cumsum([0, *np.bincount(bins, weights * target, len(fine) + 1)]) for target in scaled.T]).T
    fewest, cuts = max(training.params["min_bin_share"] * len(values), 5), [0, len(fine) + 1]

    def explained(low: int, high: int) -> float:
        size = sizes[high] - sizes[low]
        return float(((sums[high] - sums[low]) ** 2).sum() / size) if size >= fewest else -np.inf

    while len(cuts) <= training.params["bins"]:
        options = [
            (explained(low, cut) + explained(cut, high) - max(explained(low, high), 0), cut)
            for low, high in itertools.pairwise(cuts)
            for cut in range(low + 1, high)
        ]
        gain, cut = max(options, default=(0, 0))
        if gain < _WORTH_A_SPLIT:
            break
        cuts = sorted([*cuts, cut])
    return [float(fine[cut - 1]) for cut in cuts[1:-1]]
