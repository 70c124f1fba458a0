"""A master scale, which puts each probability of the adverse outcome in a grade, and the test of each grade."""

from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np

from runner.data.labels import Floats, Rows
from runner.families.training import predictions_of
from runner.fitting.calibration import log_odds
from runner.records.recipe import Value
from runner.records.stored_figures import StoredGrade

GRADES_KEY = "grades"
"""The scale's key in a final model's state."""

_SHARE_IN_AN_OUTER_GRADE = 0.05
_DIGITS_OF_A_LIMIT = 2

Adverse = Literal["higher", "lower"]


def adverse_part(values: Floats, adverse: Adverse) -> Floats:
    """Turn labels, or probabilities, of the positive class into those of the adverse outcome, or back."""
    return values if adverse == "higher" else 1 - values


class MasterScale(Value):
    """The grades from the safest on, each with the highest probability of the adverse outcome that it takes."""

    names: tuple[str, ...]
    limits: tuple[float, ...]
    adverse: Adverse

    @classmethod
    def given(cls, limits: Mapping[str, float], adverse: Adverse) -> Self:
        """Return the scale that a contract states."""
        names = sorted(limits, key=lambda name: limits[name])
        return cls(names=tuple(names), limits=tuple(limits[name] for name in names), adverse=adverse)

    @classmethod
    def derived(cls, probabilities: Floats, count: int, adverse: Adverse) -> Self:
        """Return up to `count` numbered grades, whose limits lie at equal steps of the log odds, and are rounded."""
        outer_share = _SHARE_IN_AN_OUTER_GRADE if count > 2 else 0.5
        ends = np.quantile(log_odds(adverse_part(probabilities, adverse)), [outer_share, 1 - outer_share])
        inner_limits = predictions_of("binary", np.linspace(ends[0], ends[1], count - 1))
        limits = sorted({1.0, *(float(f"{limit:.{_DIGITS_OF_A_LIMIT}g}") for limit in inner_limits)})
        return cls.given({str(number): limit for number, limit in enumerate(limits, start=1)}, adverse)

    @classmethod
    def of_model(cls, state: Mapping[str, Any]) -> Self | None:
        """Return the scale in a final model's state, if it has one."""
        return cls.model_validate(state[GRADES_KEY]) if GRADES_KEY in state else None

    def places_of(self, probabilities: Floats) -> Rows:
        """Return the place of each row's grade, given its probability of the positive class."""
        return np.searchsorted(self.limits[:-1], adverse_part(probabilities, self.adverse))


def grade_results(scale: MasterScale, labels: Floats, probabilities: Floats, weights: Floats) -> list[StoredGrade]:
    """Return for each grade what was predicted, what came about, and the Jeffreys test of the two."""
    places = scale.places_of(probabilities)
    risks = adverse_part(probabilities, scale.adverse)
    is_bad = adverse_part(labels, scale.adverse)
    results = []
    for place, (name, limit) in enumerate(zip(scale.names, scale.limits, strict=True)):
        rows = np.flatnonzero(places == place)
        result = StoredGrade(name=name, limit=limit, rows=len(rows), bad=int(is_bad[rows].sum()))
        if len(rows):
            result["predicted"] = float(np.average(risks[rows], weights=weights[rows]))
            result["observed"] = float(np.average(is_bad[rows], weights=weights[rows]))
            result["p_value"] = jeffreys_test(result["predicted"], result["observed"], weights[rows])
        results.append(result)
    return results


def jeffreys_test(predicted: float, observed: float, weights: Floats) -> float:
    """Return the p-value of the hypothesis that the true rate is no higher than the predicted one.

    Rows of unequal weight count as the number of equal ones that would tell as much (Kish's effective size).
    """
    from scipy.special import betainc

    rows = weights.sum() ** 2 / (weights @ weights)
    return float(betainc(observed * rows + 0.5, (1 - observed) * rows + 0.5, predicted))
