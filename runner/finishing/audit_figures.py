"""The form of `audit.json`, which the model card is written from."""

from typing import NotRequired, TypedDict

from runner.evaluation.conditions import Proxy
from runner.evaluation.diagnostics import CalibrationBand

RowScores = dict[str, float | None]
"""How a model does on some rows, with None for a figure that they do not define.

It always has `rows` and `metric`. A model of one output adds the mean `outcome` and the `mean` prediction. One of two
classes adds each of `CREDIT_METRICS` under its name, which is why the keys are not fixed, then `cases` and `bad_rate`.
"""
NamedScores = dict[str, str | float | None]
"""The keys that say which rows are meant, followed by those of `RowScores`."""


class InputStability(TypedDict):
    """The PSI of an input, or of the score, in the holdout and in the test rows, where they are large enough."""

    name: str
    holdout: NotRequired[float]
    test: NotRequired[float]


class RivalComparison(TypedDict):
    """A plain model or an incumbent score, and the champion on the same rows."""

    name: str
    theirs: RowScores
    ours: RowScores
    gain: list[float] | None
    """The lower end of a 95% interval for the champion's gain, the gain, and the upper end."""


class DirectionSweep(TypedDict):
    """Of the steps along one input, how many moved the final model's score against the input's direction."""

    name: str
    direction: str
    steps: int
    violations: int


class AuditFigures(TypedDict):
    """All that is measured for the model card."""

    versions: dict[str, str]
    on_holdout: bool
    """Whether the figures are the holdout's. In a run without one they come from out-of-fold predictions."""
    is_credit: bool
    """Whether the model has one target with two classes."""
    overall: RowScores
    periods: list[NamedScores]
    """Each fold of the CV and each part of the holdout, by `name` and `span`."""
    segments: list[NamedScores]
    """Each group of the audited columns, by `column` and `name`."""
    calibration: list[CalibrationBand]
    stability: list[InputStability]
    """The score's comes first."""
    rivals: list[RivalComparison]
    monotone: list[DirectionSweep]
    proxies: list[Proxy]
    groups: list[NamedScores]
    """Each group of the forbidden columns, by `column` and `name`. With two classes it ends in the share `approved`."""
