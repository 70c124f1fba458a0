"""What a round tells agents beyond its verdict. No label behind any of it is a scored row's."""

from runner.records.recipe import Kind
from runner.records.record import Record


class Segment(Record):
    """A group of discovery rows, and a model's loss on it."""

    column: str
    part: str
    """The column's values that make the group, in words such as "in its lowest quarter"."""
    rows: int
    loss: float
    """The group's mean loss as a multiple of the average or, in a diagnosis, of the parent's on the same rows."""


class Repeat(Record):
    """A new feature that orders the rows much as an input of its parent does."""

    feature: str
    of: str
    correlation: float


class Diagnosis(Record):
    """What a quick model on the discovery rows made of a challenger's inputs, beside its parent's."""

    shares: dict[str, float]
    """Each new feature's share of the model's gain, the largest first."""
    repeats: tuple[Repeat, ...] = ()
    helped: tuple[Segment, ...] = ()
    hurt: tuple[Segment, ...] = ()


class Seed(Record):
    """An expression of a row of `base` that a proposal gave the built-in search to build on."""

    name: str
    sql: str
    kind: Kind
    sources: tuple[str, ...]
    """The raw columns behind it."""
