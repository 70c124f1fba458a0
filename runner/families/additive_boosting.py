"""Boosts the terms of an additive model with LightGBM, and reads them out of its trees as tables.

There are two stages. In the first no tree may use more than one input, and in the second no branch more than one of
the chosen pairs. LightGBM is given each row's bins, so the tables are exactly what its trees predict.

The second stage is free of directions, since a pair must be able to take back some of a shape's rise. If a direction
bears on a pair, the pair is held to it afterwards, and the shapes are boosted again around it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from runner.families.additive_axes import coarse_axis, coarse_bin_of_each, fine_axis
from runner.families.additive_pairs import strongest_pairs
from runner.families.additive_terms import AdditiveTerm, held_to_directions
from runner.families.bins import InputBins, bins_of, blank_bin, count_bins
from runner.families.family import rounded_within
from runner.families.training import Floats, Matrix, Training, margins_of, predictions_of

if TYPE_CHECKING:
    import lightgbm

_LEAVES_FOR_A_SHAPE = 3
_LEAVES_FOR_PAIRS = 6
_RELATIVE_RATE_OF_PAIRS = 0.5
_SHARE_OF_COLUMNS_FOR_A_SHAPE = 0.3
"""Each tree chooses among a few columns, so that inputs which are alike share an effect and none takes it all."""
_FEWEST_COLUMNS_FOR_A_SHAPE = 4

# A distance is a number of trees times their learning rate.
_PATIENCE_AS_A_DISTANCE = 5
_LEAST_PATIENCE_IN_TREES = 10
_DISTANCE_FACTOR_FOR_ALL_ROWS = 1.2
"""All the rows bear a few more trees than a pilot's part of them did."""
_DISTANCE_WITHOUT_VALIDATION = 20
_LEAST_DISTANCE_OF_SHAPES = 2
"""A stop at the very start is mostly noise."""

_MOST_CANDIDATES_FOR_PAIRS = 30
"""Pairs are sought among the inputs whose shapes vary most."""
_MOST_ROWS_TO_CHOOSE_PAIRS = 100_000


class BoostedTerms(NamedTuple):
    """A model of the standardised targets, with its terms as the trees left them."""

    intercept: Floats
    shapes: list[AdditiveTerm]
    pairs: list[AdditiveTerm]


class _Pilot(NamedTuple):
    """How many trees suited a validation set best, and every row's margin with those."""

    trees: int
    margins: Floats


class _Stage:
    """The training rows on some axes, and the groups of inputs that a branch may use together.

    An input becomes a column of the numbers of its bins. Blanks and each special value also get a flag, which has no
    direction.
    """

    def __init__(self, training: Training, axes: Mapping[int, InputBins], groups: Sequence[Sequence[int]]) -> None:
        self._training = training
        self._axes = axes
        self._groups = groups
        bins = {position: bins_of(axis, training.matrix, position) for position, axis in axes.items()}
        self._flagged_bins = {
            position: np.unique(of_rows[of_rows >= blank_bin(axes[position])]) for position, of_rows in bins.items()
        }
        self._columns: dict[int, range] = {}
        self._width = 0
        for position, flagged in self._flagged_bins.items():
            self._columns[position] = range(self._width, self._width + 1 + len(flagged))
            self._width += 1 + len(flagged)
        self._matrix = self._matrix_of(bins)
        self._categorical = [self._columns[position][0] for position, axis in axes.items() if "levels" in axis]
        self._params = self._library_params()
        self._binning = self._dataset_of_every_bin()

    def pilot(self, start: Floats, held_out: np.ndarray) -> _Pilot:
        """Boost from the margins `start` until the rows that are held out gain no more."""
        import lightgbm

        rate = self._training.params["learning_rate"]
        patience = max(round(_PATIENCE_AS_A_DISTANCE / rate), _LEAST_PATIENCE_IN_TREES)
        booster = lightgbm.train(
            self._params,
            self._dataset(~held_out, start),
            self._training.params["num_iterations"],
            valid_sets=[self._dataset(held_out, start)],
            callbacks=[lightgbm.early_stopping(patience, verbose=False)],
        )
        return _Pilot(booster.best_iteration, start + self._margins(booster, self._matrix))

    def boost(self, start: Floats, trees: int) -> tuple[Floats, list[AdditiveTerm], list[AdditiveTerm]]:
        """Boost on all the rows from the margins `start`, and return what that adds: a constant, shapes and pairs."""
        import lightgbm

        booster = lightgbm.train(self._params, self._dataset(np.ones(len(start), bool), start), trees)
        constant = self._table(booster, [])
        alone = {position: self._table(booster, [position]) - constant for position in self._axes}
        pairs = []
        for first, second in (group for group in self._groups if len(group) == 2):
            together = self._table(booster, [first, second]) - constant - alone[first][:, None] - alone[second]
            pairs.append(AdditiveTerm([first, second], [self._axes[first], self._axes[second]], together))
        return (
            constant,
            [AdditiveTerm([position], [self._axes[position]], alone[position]) for position in alone],
            pairs,
        )

    def _table(self, booster: "lightgbm.Booster", positions: list[int]) -> Floats:
        """Return the margin in each cell of these inputs' bins, with every other input in its first bin."""
        shape = [count_bins(self._axes[position]) for position in positions]
        cells = np.array(list(np.ndindex(*shape)), int)
        bins = dict.fromkeys(self._axes, np.zeros(len(cells), int)) | dict(zip(positions, cells.T, strict=True))
        return self._margins(booster, self._matrix_of(bins)).reshape(*shape, -1)

    def _margins(self, booster: "lightgbm.Booster", matrix: Matrix) -> Floats:
        return np.asarray(booster.predict(matrix, raw_score=True, num_threads=1)).reshape(len(matrix), -1)

    def _matrix_of(self, bins: Mapping[int, np.ndarray]) -> Matrix:
        matrix = np.empty((len(next(iter(bins.values()))), self._width), np.float32)
        for position, (column, *flags) in self._columns.items():
            matrix[:, column] = np.where(bins[position] < blank_bin(self._axes[position]), bins[position], np.nan)
            matrix[:, flags] = bins[position][:, None] == self._flagged_bins[position]
        return matrix

    def _dataset(self, rows: np.ndarray, start: Floats) -> "lightgbm.Dataset":
        import lightgbm

        training = self._training
        targets = training.standard_targets()
        return lightgbm.Dataset(
            self._matrix[rows],
            (training.labels[rows] - targets.centre) / targets.scale,
            reference=self._binning,
            weight=training.weights[rows],
            init_score=start[rows] if training.outputs > 1 else start[rows, 0],
            categorical_feature=self._categorical,
        )

    def _dataset_of_every_bin(self) -> "lightgbm.Dataset":
        """Return made-up rows from which LightGBM learns to keep all our bins apart.

        Its random cuts never fall below a column's highest bin, so each number gets one more, which no real row is in.
        """
        import lightgbm

        steps = np.arange(max(map(count_bins, self._axes.values())))
        matrix = self._matrix_of({position: steps % count_bins(axis) for position, axis in self._axes.items()})
        above_all = np.zeros(self._width, np.float32)
        for position, axis in self._axes.items():
            if "edges" in axis:
                above_all[self._columns[position][0]] = blank_bin(axis)
        rows = np.vstack([matrix, above_all])
        return lightgbm.Dataset(rows, categorical_feature=self._categorical, params=self._params)

    def _library_params(self) -> dict[str, Any]:
        training = self._training
        directions = [0] * self._width
        for position, columns in self._columns.items():
            directions[columns[0]] = training.monotone[position]
        params = {
            "objective": "regression_l1" if _takes_absolute_errors(training) else training.problem,
            "num_class": training.outputs,
            "interaction_constraints": [
                [column for position in group for column in self._columns[position]] for group in self._groups
            ],
            "extra_trees": True,  # Cuts at random places make many small steps, where the best cut makes a cliff.
            "num_leaves": _LEAVES_FOR_A_SHAPE,
            "feature_fraction": min(max(_FEWEST_COLUMNS_FOR_A_SHAPE / self._width, _SHARE_OF_COLUMNS_FOR_A_SHAPE), 1),
            "learning_rate": training.params["learning_rate"],
            "min_data_in_leaf": training.params["min_data_in_leaf"],
            "min_data_per_group": training.params["min_data_in_leaf"],
            "lambda_l2": training.params["lambda_l2"],
            "min_data_in_bin": 1,
            "feature_pre_filter": False,
            "seed": training.seed,
            "num_threads": 1,
            "deterministic": True,
            "force_col_wise": True,
            "verbosity": -1,
        }
        if any(len(group) == 2 for group in self._groups):
            rate = _RELATIVE_RATE_OF_PAIRS * training.params["learning_rate"]
            params |= {"num_leaves": _LEAVES_FOR_PAIRS, "feature_fraction": 1, "learning_rate": rate}
        elif any(directions):
            params["monotone_constraints"] = directions
        return params


def boost_terms(training: Training) -> BoostedTerms:
    """Boost a shape for every input, and then the strongest pairs for as long as they help on the validation sets."""
    inputs = range(training.matrix.shape[1] - len(training.flagged))
    axes = {position: fine_axis(training, position) for position in inputs}
    stage = _Stage(training, axes, [[position] for position in inputs])
    intercept = _starting_margin(training)
    start = np.tile(intercept, (len(training.matrix), 1))
    pilots = [stage.pilot(start, held_out) for held_out in training.validation_sets]
    trees = _trees_for_all_rows(training, pilots, _LEAST_DISTANCE_OF_SHAPES)
    constant, shapes, _ = stage.boost(start, trees)
    of_shapes = BoostedTerms(intercept + constant, shapes, [])
    if not training.params["pairs"]:
        return of_shapes
    model = _with_pairs(training, of_shapes, [pilot.margins for pilot in pilots])
    if not any(training.monotone[position] for pair in model.pairs for position in pair.positions):
        return model
    pairs = held_to_directions(training, shapes, model.pairs)
    of_pairs = np.sum([pair.of_rows(training.matrix) for pair in pairs], axis=0)
    mean_of_pairs = np.average(of_pairs, axis=0, weights=training.weights)
    constant, shapes, _ = stage.boost(start + of_pairs - mean_of_pairs, trees)
    return BoostedTerms(intercept - mean_of_pairs + constant, shapes, pairs)


def _with_pairs(training: Training, model: BoostedTerms, pilot_margins: list[Floats]) -> BoostedTerms:
    """Return a model of shapes with the strongest pairs added, if any is stronger than chance.

    `pilot_margins` are those of the shapes that were learned without each validation set.
    """
    bins = [bins_of(shape.axes[0], training.matrix, position) for position, shape in enumerate(model.shapes)]
    margins = model.intercept + sum(shape.worth[of_rows] for shape, of_rows in zip(model.shapes, bins, strict=True))
    spreads = [shape.worth[of_rows].var(axis=0).sum() for shape, of_rows in zip(model.shapes, bins, strict=True)]
    candidates = np.argsort(spreads, kind="stable")[::-1][:_MOST_CANDIDATES_FOR_PAIRS].tolist()
    axes = {}
    places = {}
    every_few_rows = slice(None, None, -(-len(margins) // _MOST_ROWS_TO_CHOOSE_PAIRS))
    for position in candidates:
        shape = model.shapes[position]
        axes[position] = coarse_axis(shape.axes[0], bins[position], training.params["pair_bins"])
        places[position] = _places_of_rows(shape, axes[position], bins[position][every_few_rows])
    errors, curvatures = _derivatives(training, margins)
    chosen = strongest_pairs(places, errors[every_few_rows], curvatures[every_few_rows], training.params["pairs"])
    if not chosen:
        return model

    stage = _Stage(training, {position: axes[position] for pair in chosen for position in pair}, chosen)
    pilots = [stage.pilot(*of_set) for of_set in zip(pilot_margins, training.validation_sets, strict=True)]
    constant, coarse_shapes, pairs = stage.boost(margins, _trees_for_all_rows(training, pilots, least_distance=0))
    shapes = list(model.shapes)
    for coarse in coarse_shapes:
        (position,) = coarse.positions
        added = coarse.worth[coarse_bin_of_each(shapes[position].axes[0], coarse.axes[0])]
        shapes[position] = replace(shapes[position], worth=shapes[position].worth + added)
    return BoostedTerms(model.intercept + constant, shapes, pairs)


def _places_of_rows(shape: AdditiveTerm, coarse: InputBins, fine_bins: np.ndarray) -> np.ndarray:
    """Return each row's coarse bin. Categories have no order of their own, so they take that of their shape."""
    coarse_bins: np.ndarray = coarse_bin_of_each(shape.axes[0], coarse)[fine_bins]
    if "levels" not in coarse:
        return coarse_bins
    means = np.bincount(coarse_bins, shape.worth[fine_bins, 0]) / np.maximum(np.bincount(coarse_bins), 1)
    return np.asarray(np.argsort(np.argsort(means, kind="stable"))[coarse_bins])


def _trees_for_all_rows(training: Training, pilots: list[_Pilot], least_distance: float) -> int:
    """Return how many trees a stage grows on all the rows."""
    rate = training.params["learning_rate"]
    trees = _DISTANCE_WITHOUT_VALIDATION / rate
    if pilots:
        trees = _DISTANCE_FACTOR_FOR_ALL_ROWS * np.mean([pilot.trees for pilot in pilots])
    return rounded_within(max(trees, least_distance / rate), 1, training.params["num_iterations"])


def _starting_margin(training: Training) -> Floats:
    """Return the margin that suits the standardised targets best, with no input."""
    targets = training.standard_targets().values
    if _takes_absolute_errors(training):
        return np.quantile(targets, 0.5, axis=0, weights=training.weights, method="inverted_cdf")
    return margins_of(training.problem, np.average(targets, axis=0, weights=training.weights))


def _derivatives(training: Training, margins: Floats) -> tuple[Floats, Floats]:
    """Return the first and the second derivative of each row's weighted loss, as rows × outputs."""
    predictions = predictions_of(training.problem, margins)
    errors = predictions - training.standard_targets().values
    if _takes_absolute_errors(training):
        errors = np.sign(errors)
    curvatures = np.ones(errors.shape) if training.problem == "regression" else predictions * (1 - predictions)
    return training.weights[:, None] * errors, training.weights[:, None] * curvatures


def _takes_absolute_errors(training: Training) -> bool:
    """Return whether the loss is the absolute error, under which LightGBM cannot keep a direction."""
    return training.absolute and not any(training.monotone)
