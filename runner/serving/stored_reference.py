"""What later rows are compared with, as it is stored beside a final model."""

from runner.evaluation.stability import StabilityBins
from runner.records.recipe import Value
from runner.serving.outcome_figures import OutcomeFigures
from runner.serving.tallies import Tally
from runner.serving.time_habits import TimeHabit
from runner.serving.watched import Subject

REFERENCE_FILE = "reference.json"


class ReferenceSample(Value):
    """One set of earlier rows, as it fell into its own bins."""

    rows: str
    """Which rows they were, in words."""
    bins: StabilityBins
    tally: Tally


class UsualValues(Value):
    """What one subject was like. Later rows have drifted only if they are unlike every one of its samples."""

    subject: Subject
    samples: tuple[ReferenceSample, ...]
    habit: TimeHabit = TimeHabit()


class MonitoringReference(Value):
    """The training rows and the holdout's results, in as much detail as monitoring needs, and with no row of either."""

    usual: tuple[UsualValues, ...]
    entity: tuple[str, ...]
    """The columns of `base` in which rows that are not independent agree."""
    mean_day: float = 0
    spread_of_days: float = 0
    """The mean and the standard deviation of the decision times, in days since 1970."""
    promise: OutcomeFigures
    on_holdout: bool
    """Whether the promise is the holdout's. If not, it comes from out-of-fold predictions."""
    shares: dict[str, float] | None = None
    """Each input's share in the model, where its audit does not have them."""
