"""Dense, scaled columns with no blanks, for the families that cannot take the matrix as it is."""

from typing import Any

import numpy as np

from runner.families.training import Matrix, Training

Plan = list[dict[str, Any]]
"""How each input is spread over columns. It is JSON."""

_SAMPLE, _QUANTILES, _WIDEST, _SKEWED = 20_000, 48, 700, 1.0


def plan(training: Training, shape: str, ramps: int = 0, levels: int = 30) -> Plan:
    """A number becomes its `rank` or its `size`, a flag for a blank, and `ramps` that each rise over a range of it."""
    sample = training.matrix[:: max(len(training.matrix) // _SAMPLE, 1)].astype(np.float64)
    each = _WIDEST // sample.shape[1]
    plans = []
    for position, values in enumerate(sample.T):
        known = values[~np.isnan(values)]
        entry: dict[str, Any] = {"blank": bool(2 < len(values) - len(known) < len(values))}
        if position in training.categorical:
            entry["levels"] = min(int(known.max(initial=-1)) + 1, levels, max(2 * each, 4))
        elif len(known) and np.ptp(known):
            entry |= _ranks(known) if shape == "rank" else _sizes(known)
            entry["edges"] = _edges(known, min(ramps, each - 1))
        plans.append(entry)
    return plans


def _ranks(known: np.ndarray) -> dict[str, Any]:
    ordered, knots = np.sort(known), np.unique(np.quantile(known, np.linspace(0, 1, _QUANTILES), method="nearest"))
    ranks = (np.searchsorted(ordered, knots) + np.searchsorted(ordered, knots, "right")) / (2 * len(known))
    return _curve(known, knots, ranks)


def _sizes(known: np.ndarray) -> dict[str, Any]:
    """Logarithmic where it is skewed, and flat beyond its extremes, so that no new row is scored by extrapolation."""
    knots = np.unique(np.quantile(known, np.linspace(0.002, 0.998, _QUANTILES), method="nearest"))
    knots = knots if len(knots) > 1 else np.unique(known)[[0, -1]]
    centred = np.clip(known, knots[0], knots[-1])
    centred = centred - centred.mean()
    is_skewed = abs(np.mean(centred**3)) > _SKEWED * centred.std() ** 3
    return _curve(known, knots, np.arcsinh(2 * knots / np.median(np.abs(known[known != 0]))) if is_skewed else knots)


def _curve(known: np.ndarray, knots: np.ndarray, heights: np.ndarray) -> dict[str, Any]:
    values = np.interp(known, knots, heights)
    # A value that is rarely set is not blown up to the spread of the others.
    scale = max(values.std(), np.ptp(heights) / 6, 1e-30)
    return {"knots": knots.tolist(), "heights": ((heights - values.mean()) / scale).tolist()}


def _edges(known: np.ndarray, ramps: int) -> list[float]:
    if ramps < 2:
        return []
    # A value that most rows hold would take every edge, and leave the rest of the range one ramp.
    values, counts = np.unique(known, return_counts=True)
    mass = np.cumsum(np.minimum(counts, len(known) / ramps / 2) + 0.0)
    edges = np.unique(values[np.searchsorted(mass, np.linspace(0.004, 0.996, ramps + 1) * mass[-1])])
    return [float(edge) for edge in edges] if len(edges) > 2 else []


def spread(plans: Plan, matrix: Matrix, dtype: type = np.float64) -> np.ndarray:
    design: np.ndarray = np.empty((len(matrix), len(origins(plans))), dtype=dtype, order="F")
    columns = iter(design.T)
    for entry, values in zip(plans, matrix.T, strict=True):
        blank = np.isnan(values)
        for level in range(entry.get("levels", 0)):
            next(columns)[:] = values == level
        if "knots" in entry:
            next(columns)[:] = np.where(blank, 0, np.interp(values, entry["knots"], entry["heights"]))
            for low, high in zip(entry["edges"], entry["edges"][1:], strict=False):
                next(columns)[:] = np.where(blank, 0, np.interp(values, [low, high], [-0.5, 0.5]))
        if entry["blank"]:
            next(columns)[:] = blank
    return design


def origins(plans: Plan) -> list[tuple[int, bool]]:
    """For each column, its input, and whether it rises with that input."""
    found = []
    for position, entry in enumerate(plans):
        rising = max(len(entry["edges"]), 1) if "knots" in entry else 0
        found += [(position, False)] * entry.get("levels", 0) + [(position, True)] * rising
        found += [(position, False)] * entry["blank"]
    return found


def directions(plans: Plan, monotone: list[int]) -> list[int]:
    return [monotone[position] * rises for position, rises in origins(plans)]
