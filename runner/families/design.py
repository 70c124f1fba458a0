"""A design matrix: dense, scaled columns with no blanks, for the families that cannot take the inputs as they are.

A category is one-hot encoded. A number becomes one column of its scaled value and, if the family asks for them, ramps
that each rise over one range of it (a piecewise linear encoding). An input with blanks also gets a column to flag them.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, NamedTuple, NotRequired, TypedDict

import numpy as np

from runner.families.training import Floats, Matrix, Training

Scaling = Literal["rank", "size"]
"""Whether a number's column holds its rank among the training rows, or its own size."""

_SAMPLED_ROWS = 20_000
_COLUMN_BUDGET = 700
"""The inputs share about this many columns, so that with more inputs each has fewer ramps and levels."""
_LEVELS_WHATEVER_THE_BUDGET = 4
_BLANKS_TO_FLAG = 3
ROWS_IN_A_BLOCK = 30_000
"""A design matrix may be ten times as wide as the inputs, so only so many of its rows are ever held twice."""
_KNOTS = 48
_SIZE_QUANTILES = (0.002, 0.998)
_RAMP_QUANTILES = (0.004, 0.996)
_SKEWNESS_FOR_A_LOGARITHM = 1.0
_WIDEST_SCALED_RANGE = 6
"""A value that is rarely set has a small deviation. This keeps it from being blown up to the spread of the others."""


class InputPlan(TypedDict):
    """How one input is spread over columns. A number that never varies has neither `levels` nor `knots`."""

    blank: bool
    """Whether a column flags its blanks."""
    levels: NotRequired[int]
    """For a category, how many of its commonest values have a column."""
    knots: NotRequired[list[float]]
    heights: NotRequired[list[float]]
    """For a number, its scaled value at each knot. It is interpolated between the knots, and flat beyond them."""
    edges: NotRequired[list[float]]
    """For a number, where each of its ramps ends and the next begins."""


class ColumnOrigin(NamedTuple):
    """The input that a column of the design matrix comes from."""

    position: int
    rises_with_input: bool


class _Curve(NamedTuple):
    """A piecewise linear function of a number."""

    knots: Floats
    heights: Floats


def plan_columns(training: Training, scaling: Scaling, ramps: int = 0, most_levels: int = 30) -> list[InputPlan]:
    """Decide, on a sample of the training rows, how each input is to be spread over columns."""
    stride = max(len(training.matrix) // _SAMPLED_ROWS, 1)
    sample = training.matrix[::stride].astype(np.float64)
    columns_per_input = _COLUMN_BUDGET // sample.shape[1]
    most_levels = min(most_levels, max(2 * columns_per_input, _LEVELS_WHATEVER_THE_BUDGET))
    ramps = min(ramps, columns_per_input - 1)
    plans = []
    for position, values in enumerate(sample.T):
        known = values[~np.isnan(values)]
        blanks = len(values) - len(known)
        plan = InputPlan(blank=_BLANKS_TO_FLAG <= blanks < len(values))
        if position in training.categorical:
            plan["levels"] = min(int(known.max(initial=-1)) + 1, most_levels)
        elif len(known) and np.ptp(known):
            curve = _rank_curve(known) if scaling == "rank" else _size_curve(known)
            plan["knots"] = curve.knots.tolist()
            plan["heights"] = _standardised_heights(curve, known).tolist()
            plan["edges"] = _ramp_edges(known, ramps)
        plans.append(plan)
    return plans


def build_columns(plans: list[InputPlan], matrix: Matrix, dtype: type = np.float64) -> np.ndarray:
    """Return the design matrix of these rows."""
    design: np.ndarray = np.empty((len(matrix), len(column_origins(plans))), dtype=dtype, order="F")
    filled = 0
    for plan, values in zip(plans, matrix.T, strict=True):
        for column in _columns_of_input(plan, values):
            design[:, filled] = column
            filled += 1
    return design


def build_by_rows(plans: list[InputPlan], matrix: Matrix, rows: np.ndarray | None = None) -> np.ndarray:
    """Return the design matrix of these rows, or of all, in single precision and with each row's cells together."""
    if rows is None:
        rows = np.arange(len(matrix))
    design = np.empty((len(rows), len(column_origins(plans))), dtype=np.float32)
    for start in range(0, len(rows), ROWS_IN_A_BLOCK):
        block = slice(start, start + ROWS_IN_A_BLOCK)
        design[block] = build_columns(plans, matrix.T[:, rows[block]].T, np.float32)
    return design


def column_origins(plans: list[InputPlan]) -> list[ColumnOrigin]:
    """Return the origin of each column of the design matrix, in order."""
    origins: list[ColumnOrigin] = []
    for position, plan in enumerate(plans):
        rising = ColumnOrigin(position, rises_with_input=True)
        flag = ColumnOrigin(position, rises_with_input=False)
        origins.extend(flag for _ in range(plan.get("levels", 0)))
        if "knots" in plan:
            origins.append(rising)
            origins.extend(rising for _ in pairwise(plan["edges"]))
        if plan["blank"]:
            origins.append(flag)
    return origins


def column_directions(plans: list[InputPlan], monotone: list[int]) -> list[int]:
    """Return the direction that each column must keep so that each input keeps its own. A flag is free."""
    return [monotone[origin.position] if origin.rises_with_input else 0 for origin in column_origins(plans)]


def _columns_of_input(plan: InputPlan, values: Matrix) -> Iterator[np.ndarray]:
    is_blank = np.isnan(values)
    for level in range(plan.get("levels", 0)):
        yield values == level
    if "knots" in plan:
        yield np.where(is_blank, 0, np.interp(values, plan["knots"], plan["heights"]))
        for low, high in pairwise(plan["edges"]):
            yield np.where(is_blank, 0, np.interp(values, [low, high], [-0.5, 0.5]))
    if plan["blank"]:
        yield is_blank


def _rank_curve(known: Floats) -> _Curve:
    """Return the quantile transform of these values. Equal values share their middle rank."""
    ordered = np.sort(known)
    knots = np.unique(np.quantile(known, np.linspace(0, 1, _KNOTS), method="nearest"))
    below = np.searchsorted(ordered, knots)
    up_to = np.searchsorted(ordered, knots, "right")
    return _Curve(knots, (below + up_to) / (2 * len(known)))


def _size_curve(known: Floats) -> _Curve:
    """Return a curve that keeps a number's size or, where the values are skewed, is logarithmic in it.

    It is flat beyond the extreme quantiles (winsorising), so that no new row is scored by extrapolation.
    """
    knots = np.unique(np.quantile(known, np.linspace(*_SIZE_QUANTILES, _KNOTS), method="nearest"))
    if len(knots) < 2:
        knots = np.unique(known)[[0, -1]]
    if not _is_skewed(np.clip(known, knots[0], knots[-1])):
        return _Curve(knots, knots)
    # The inverse hyperbolic sine grows like a logarithm, but takes zero and negative values too.
    typical_size = np.median(np.abs(known[known != 0]))
    return _Curve(knots, np.arcsinh(2 * knots / typical_size))


def _is_skewed(values: Floats) -> bool:
    centred = values - values.mean()
    return bool(abs(np.mean(centred**3)) > _SKEWNESS_FOR_A_LOGARITHM * centred.std() ** 3)


def _standardised_heights(curve: _Curve, known: Floats) -> Floats:
    """Return the curve's heights, shifted and scaled so that these values get mean 0 and a deviation of at most 1."""
    transformed = np.interp(known, curve.knots, curve.heights)
    scale = max(transformed.std(), np.ptp(curve.heights) / _WIDEST_SCALED_RANGE, 1e-30)
    return np.asarray((curve.heights - transformed.mean()) / scale)


def _ramp_edges(known: Floats, ramps: int) -> list[float]:
    """Return the edges of up to so many ramps over about equal numbers of rows, or none if there would be only one."""
    if ramps < 2:
        return []
    values, counts = np.unique(known, return_counts=True)
    # A value that most rows hold would take every edge and leave the rest of the range one ramp, so it counts for less.
    half_a_ramp = len(known) / ramps / 2
    mass = np.cumsum(np.minimum(counts, half_a_ramp))
    wanted_mass = np.linspace(*_RAMP_QUANTILES, ramps + 1) * mass[-1]
    edges = np.unique(values[np.searchsorted(mass, wanted_mass)])
    if len(edges) <= 2:
        return []
    return [float(edge) for edge in edges]
