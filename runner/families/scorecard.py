"""A scorecard: each input in a few bins, each bin worth its weight of evidence, and one slope for each input."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, NotRequired

import numpy as np

from runner.families import regression
from runner.families.bins import InputBins, bin_names, bins_of, blank_bin, count_bins, flags_of
from runner.families.family import Family, SearchHints, Setting
from runner.families.training import Floats, Matrix, State, Training, margins_of, predictions_of

# Odds of 50 to 1 against the positive class are worth 600 points, and 20 points more double those odds.
_REFERENCE_ODDS = 50
_POINTS_AT_REFERENCE_ODDS = 600
_POINTS_TO_DOUBLE_THE_ODDS = 20

_FINE_BINS = 40
"""A number is first cut at quantiles into this many bins, and its edges are chosen among theirs."""
_FEWEST_ROWS_IN_A_BIN = 5
_LEAST_GAIN_OF_A_SPLIT = 6.0
"""A split must tell more than chance would. Its gain is on the scale of a chi-square statistic."""
_PRIOR_ROWS = 20
"""Each bin's mean is taken as if the bin also held this many rows with the mean of all (additive smoothing)."""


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


class InputCard(InputBins):
    """One input's part of a scorecard."""

    worth: NotRequired[list[list[float]]]
    """What each bin adds to the margin, as bins × outputs. It is known once the slopes are."""


class PointsRow(NamedTuple):
    """A line of the table of points, which has a figure for each output."""

    input_name: str
    bin_name: str
    points: list[float]


def fit(training: Training) -> State:
    """Bin each input, weigh each bin's evidence, and regress the targets on the inputs' evidence."""
    targets = training.standard_targets()
    mean_target = np.average(targets.values, axis=0, weights=training.weights)
    cards = []
    evidence_by_bin = []
    evidence_by_row = []
    for position in range(training.matrix.shape[1] - len(training.flagged)):
        card = _new_card(training, position, targets.values)
        bins = bins_of(card, training.matrix, position)
        means = _bin_means(training, position, card, bins, targets.values, mean_target)
        evidence = margins_of(training.problem, means) - margins_of(training.problem, mean_target)
        cards.append(card)
        evidence_by_bin.append(evidence)
        evidence_by_row.append(evidence[bins])
    coefficients = _regress_on_evidence(training, np.hstack(evidence_by_row), targets.values) * targets.scale
    slopes_by_input = np.split(coefficients[:-1], len(cards))
    for card, evidence, slopes in zip(cards, evidence_by_bin, slopes_by_input, strict=True):
        card["worth"] = (evidence @ slopes).tolist()
    return {"problem": training.problem, "cards": cards, "intercept": (coefficients[-1] + targets.centre).tolist()}


def predict(state: State, matrix: Matrix) -> Floats:
    """Return probabilities or amounts, as rows × outputs."""
    margins = np.array(state["intercept"])
    for position, card in enumerate(state["cards"]):
        margins = margins + np.array(card["worth"])[bins_of(card, matrix, position)]
    return predictions_of(state["problem"], margins)


def points_table(
    state: State,
    names: Sequence[str],
    encoding: Sequence[Mapping[str, Any]],
    blanks: Matrix,
    codes: Mapping[str, Sequence[str]] | None = None,
) -> Iterator[PointsRow]:
    """Yield the points of each bin of each input. For two classes more points are safer; otherwise they are the margin.

    `blanks` is a row of blanks as the model gets it, once they are cleaned and encoded. `codes` are the special values
    of the inputs that have any, by name.
    """
    factor = 1.0
    offset = 0.0
    if state["problem"] == "binary":
        factor = -_POINTS_TO_DOUBLE_THE_ODDS / math.log(2)
        offset = _POINTS_AT_REFERENCE_ODDS + factor * math.log(_REFERENCE_ODDS)
    yield PointsRow("(base)", "every row", [offset + factor * margin for margin in state["intercept"]])
    for position, (name, card, column_encoding) in enumerate(zip(names, state["cards"], encoding, strict=True)):
        names_of_bins = bin_names(card, column_encoding)
        worth = card["worth"][: len(names_of_bins)]
        # A blank may have been filled before it reaches the model, and is then worth the bin of its filling.
        blank_worth = card["worth"][bins_of(card, blanks, position)[0]]
        names_of_bins.append("blank")
        worth.append(blank_worth)
        input_codes = (codes or {}).get(name, ())
        worth_by_code = dict(zip(column_encoding.get("codes", ()), card["worth"][blank_bin(card) + 1 :], strict=True))
        for number, code in enumerate(input_codes):
            names_of_bins.append(f"code {code}")
            worth.append(worth_by_code.get(number, blank_worth))
        if not np.any(worth) and not input_codes:
            continue
        for bin_name, margins in zip(names_of_bins, worth, strict=True):
            # Adding zero makes -0.0 into 0.0.
            yield PointsRow(name, bin_name, [factor * margin + 0 for margin in margins])


def _new_card(training: Training, position: int, targets: Floats) -> InputCard:
    """Return an input's bins, which are not yet worth anything."""
    values = training.matrix[:, position]
    if position in training.categorical:
        card = InputCard(levels=int(np.nan_to_num(values, nan=-1).max()) + 1)
    else:
        card = InputCard(edges=_choose_edges(training, values, targets))
    if flags := flags_of(training, position):
        card["flags"] = flags
    return card


def _bin_means(
    training: Training, position: int, card: InputCard, bins: np.ndarray, targets: Floats, mean_target: Floats
) -> Floats:
    """Return the smoothed mean target of an input's bins. Isotonic regression holds them to its direction, if any."""
    from scipy.optimize import isotonic_regression

    ordered = blank_bin(card)
    bin_count = count_bins(card)
    sizes = np.bincount(bins, training.weights, bin_count) + _PRIOR_ROWS
    sums = np.column_stack([np.bincount(bins, training.weights * target, bin_count) for target in targets.T])
    means = (sums + _PRIOR_ROWS * mean_target) / sizes[:, None]
    direction = training.monotone[position]
    if direction:
        # The bins of blanks and of special values have no place in the order.
        means[:ordered, 0] = isotonic_regression(
            means[:ordered, 0], weights=sizes[:ordered], increasing=direction > 0
        ).x
    return np.asarray(means)


def _regress_on_evidence(training: Training, evidence: Floats, targets: Floats) -> Floats:
    # A slope against an input's own evidence cannot be explained to anyone. With several outputs they are left free.
    sign = 1 if training.outputs == 1 else 0
    signs = [sign] * len(evidence.T)
    return regression.solve(training.problem, evidence, targets, training.weights, training.params["lambda_l2"], signs)


@dataclass(frozen=True)
class _FineBins:
    """Running totals over a number's fine bins. A cut is a place between two of them, and cut 0 is below them all."""

    weight_below: Floats
    target_below: Floats
    """The weighted sum of the standardised targets below each cut, as cuts × outputs."""
    least_weight: float

    def explained(self, low: int, high: int) -> float:
        """Return the sum of squares that one bin between these cuts explains, or -inf if it would be too small."""
        weight = self.weight_below[high] - self.weight_below[low]
        if weight < self.least_weight:
            return -np.inf
        return float(((self.target_below[high] - self.target_below[low]) ** 2).sum() / weight)

    def best_split(self, cuts: list[int]) -> tuple[float, int]:
        """Return the most that one more cut would gain, and that cut. The gain is 0 if there is no place for one."""
        splits = []
        for low, high in pairwise(cuts):
            unsplit = max(self.explained(low, high), 0)
            for cut in range(low + 1, high):
                splits.append((self.explained(low, cut) + self.explained(cut, high) - unsplit, cut))
        return max(splits, default=(0, 0))


def _choose_edges(training: Training, values: Matrix, targets: Floats) -> list[float]:
    """Return the edges of a number's bins. They are the splits of a regression tree on it alone, grown best first."""
    is_known = ~np.isnan(values)
    if not is_known.any():
        return []
    inner_quantiles = np.linspace(0, 1, _FINE_BINS + 1)[1:-1]
    fine_edges = np.unique(np.quantile(values[is_known], inner_quantiles, method="lower"))
    bin_count = len(fine_edges) + 1
    bins = np.searchsorted(fine_edges, values[is_known])
    weights = training.weights[is_known]
    standardised = targets[is_known] / np.maximum(targets.std(axis=0), 1e-9)
    fine_bins = _FineBins(
        weight_below=_totals_below(bins, weights, bin_count),
        target_below=np.array([_totals_below(bins, weights * target, bin_count) for target in standardised.T]).T,
        least_weight=max(training.params["min_bin_share"] * len(values), _FEWEST_ROWS_IN_A_BIN),
    )
    cuts = [0, bin_count]
    while len(cuts) - 1 < training.params["bins"]:
        gain, cut = fine_bins.best_split(cuts)
        if gain < _LEAST_GAIN_OF_A_SPLIT:
            break
        cuts = sorted([*cuts, cut])
    return [float(fine_edges[cut - 1]) for cut in cuts[1:-1]]


def _totals_below(bins: np.ndarray, amounts: Floats, bin_count: int) -> Floats:
    """Return the sum of the rows' amounts below each cut, from 0 at the first cut to the total at the last."""
    return np.cumsum([0, *np.bincount(bins, amounts, bin_count)])
