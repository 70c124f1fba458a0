"""What `runner monitor --json` prints. docs/monitoring.md describes every key."""

from typing import Literal, NotRequired, TypedDict

DriftStatus = Literal["stable", "drifted", "within chance", "unused", "moves with time", "unconfirmed", "not seen"]


class RaisedFlag(TypedDict):
    """Something that needs a person."""

    name: str
    kind: Literal["distribution", "units", "blanks", "unseen", "join", "metric", "calibration", "grade"]
    message: str


class BinShares(TypedDict):
    """One bin's share of the reference's rows, and of the later ones."""

    bin: str
    usual: float
    now: float


class DriftResult(TypedDict):
    """How far the score, an input or a raw column has moved. It has no figures if no later row sees a value of it."""

    name: str
    kind: str
    output: NotRequired[str]
    """The class or the target, where the score has several."""
    share: float
    """Its share in the model or, for a raw column, that of all the inputs that come from it."""
    status: DriftStatus
    psi: NotRequired[float]
    limit: NotRequired[float]
    p_value: NotRequired[float]
    against: NotRequired[str]
    blank_share: NotRequired[float]
    usual_blank_share: NotRequired[float]
    unseen_share: NotRequired[float]
    bins: NotRequired[list[BinShares]]


class JoinResult(TypedDict):
    """How a related table serves the later rows. It has no figures if none of them sees its parent."""

    name: str
    status: DriftStatus
    visible_share: NotRequired[float]
    usual_visible_share: NotRequired[float]
    matched_share: NotRequired[float]
    usual_matched_share: NotRequired[float]
    psi: NotRequired[float]
    """That of the number of its rows that a decision sees."""


class MetricResult(TypedDict):
    """A metric on the rows with outcomes, against its promise. `p_value` is absent where they are too few to test."""

    name: str
    title: str
    value: float
    interval: list[float]
    promised: NotRequired[float]
    promised_interval: NotRequired[list[float]]
    p_value: NotRequired[float]
    flagged: bool


class CalibrationResult(TypedDict):
    """The mean prediction and the mean outcome of all rows, of one output or of one grade, now and in the promise."""

    name: str
    rows: int
    predicted: float
    observed: float
    promised_predicted: NotRequired[float]
    promised_observed: NotRequired[float]
    adverse: NotRequired[int]
    jeffreys_p_value: NotRequired[float]
    p_value: NotRequired[float]
    flagged: bool


class OutcomeResults(TypedDict):
    """How the model did on the rows whose outcomes count."""

    promised_by: Literal["the holdout", "out-of-fold predictions"]
    metrics: list[MetricResult]
    calibration: list[CalibrationResult]
    bands: list[list[float]]
    """Each tenth of the score gives its rows, its mean prediction and its mean outcome."""
    grades: list[CalibrationResult]
