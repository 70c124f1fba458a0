"""What `shapes.json` holds of a final model that is additive."""

from typing import Any, NotRequired, TypedDict


class StoredOtherValue(TypedDict):
    """Something that a row may hold in place of a known value: a blank, a rare category or a special value."""

    name: str
    has_own_bin: bool
    """If it has none, it is scored as another place of its axis, and repeats that place's worth and share."""


class StoredAxis(TypedDict):
    """The places of one input: its categories or the ranges that its edges make, and then the `others`."""

    input: str
    unit: str
    """What its numbers count, where they are not the input's own."""
    edges: NotRequired[list[float]]
    """The highest value of each range but the top one."""
    categories: NotRequired[list[str]]
    others: list[StoredOtherValue]


class StoredTerm(TypedDict):
    """A shape, which has one axis, or a pair, which has two."""

    axes: list[StoredAxis]
    spread: float
    """The mean size of what it adds, over the training rows."""
    worth: list[Any]
    """What it adds, by the place on each axis and then by output."""
    shares: list[Any]
    """The share of the training rows, by the place on each axis."""


class StoredShapes(TypedDict):
    """The terms of an additive model, the largest first."""

    scale: str
    """What the terms and the intercept add up to, in words."""
    is_calibrated: bool
    """Whether that sum is calibrated before it becomes a prediction."""
    outputs: list[str]
    other_targets: list[str]
    """The targets after the first, whose models are not shown."""
    intercept: list[float]
    shapes: list[StoredTerm]
    pairs: list[StoredTerm]
    unused: list[str]
    """The inputs that no term uses."""
