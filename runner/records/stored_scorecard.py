"""The shape of `scorecard.json`, which holds what the model card shows of a scorecard."""

from typing import TypedDict


class StoredBinFigures(TypedDict):
    """The figures of some rows in one bin. Those that its rows do not define are None."""

    rows: int
    share: float
    """Of the rows' weight."""
    outcome: float | None
    """With two classes the rate of the adverse outcome, and with amounts their mean."""
    woe: float | None
    """The weight of evidence: the logarithm of the bin's share of the good rows over its share of the bad ones."""
    iv: float | None


class StoredBin(TypedDict):
    """A line of an input's table: a bin, a group of a category's values, or a value that is scored as another."""

    names: list[str]
    points: list[float]
    """One figure for each output."""
    note: str
    training: StoredBinFigures | None
    """None for a value that is scored as another, since its rows are counted there."""
    periods: list[StoredBinFigures]


class StoredInputPeriod(TypedDict):
    """An input's figures over all its bins in one period."""

    iv: float | None
    psi: float
    """Against the training rows."""
    mean_points: list[float]


class StoredCardInput(TypedDict):
    """An input that has points."""

    name: str
    iv: float | None
    trend: str | None
    """The way in which its outcome is held to run."""
    is_set: bool
    bins: list[StoredBin]
    periods: list[StoredInputPeriod]


class StoredLeftInput(TypedDict):
    """An input that has no points, and why."""

    name: str
    iv: float | None
    why: str
    rival: str | None
    correlation: float | None


class StoredCardPeriod(TypedDict):
    """Some labelled rows: the holdout, or a stretch of the others."""

    name: str
    span: str
    rows: int


class StoredScorecard(TypedDict):
    """A final model that is one scorecard."""

    problem: str
    classes: list[str]
    """With more than two classes, the one that each output is for."""
    scale_of_amounts: str
    """What the points add up to: "plain" amounts, their "logarithm", or some "other" figure that gives them."""
    rows: int
    """The number of its training rows."""
    base_points: list[float]
    periods: list[StoredCardPeriod]
    inputs: list[StoredCardInput]
    left: list[StoredLeftInput]
