"""The figures of a final model from which its pictures are drawn. They are the `pictures` of its audit."""

from typing import NotRequired, TypedDict


class StoredEffect(TypedDict):
    """The model's mean prediction with one input set to each of some values, and the other inputs as they are."""

    name: str
    values: list[float] | list[str]
    """Numbers in rising order, or categories."""
    means: list[list[float]]
    """For each value, the mean of each output."""
    if_blank: NotRequired[list[float]]
    """The means for a blank, if the input is ever blank."""
    categories_left_out: int


class StoredEffects(TypedDict):
    """The effects of the leading inputs, and on how many rows they were measured."""

    rows: int
    of: list[StoredEffect]


class StoredCurve(TypedDict):
    """What is caught of one class as more and more rows are taken, the likeliest first. All are weighted shares."""

    name: str
    area: float
    """The area under the ROC curve."""
    of_rows: list[float]
    of_class: list[float]
    of_others: list[float]


class StoredClass(TypedDict):
    """One class, and what was predicted for its rows."""

    name: str
    predicted_as: list[int]
    """How many of its rows were given each class, in the order of the classes."""


class StoredResiduals(TypedDict):
    """One target's outcomes less their predictions, in bands of the prediction and as a histogram."""

    name: str
    predicted: list[float]
    """Each band's mean prediction."""
    low: list[float]
    """Each band's 10th percentile. `middle` and `high` are its 50th and its 90th."""
    middle: list[float]
    high: list[float]
    centres: list[float]
    """The middle of each bar of the histogram, whose outermost bars also take all that lies beyond them."""
    shares: list[float]


class StoredPictures(TypedDict):
    """All that is drawn of a model of any task. What does not suit its task is empty."""

    outputs: list[str]
    """What the model predicts: each amount, or each class whose probability it gives."""
    effects: StoredEffects
    curves: list[StoredCurve]
    classes: list[StoredClass]
    residuals: list[StoredResiduals]
