"""The two JSON files of figures that the reports are written from: the overview of the data, and a model's audit."""

from collections.abc import Sequence
from typing import Any, NotRequired, TypedDict

from runner.records.stored_pictures import StoredPictures

PROXIES_SHOWN_FOR_A_COLUMN = 3
"""The card shows this many of the inputs that tell most of a protected column, and any others that are flagged."""
LONGEST_DESCRIPTION = 4000
"""The overview keeps this many characters of the data's description."""

StoredScores = dict[str, Any]
"""The scores on some rows. The keys depend on the task, and include the names of metrics.

There are always `rows` and `metric`. One output adds `outcome` and `mean`. Two classes add `cases`, `bad_rate` and the
credit metrics, some with the ends of a 95% interval as `NAME_low` and `NAME_high`. A period also has a `name` and a
`span`. A segment or a group has a `column` and a `name`, and with two classes a group has the share that is `approved`.
"""


class StoredOutcome(TypedDict):
    """The outcome that the overview describes, and its mean outside the holdout."""

    name: str
    mean: float


class StoredTable(TypedDict):
    """A table's columns, and how much of it a decision sees."""

    name: str
    coverage: float
    mean_rows: float
    columns: Sequence[tuple[str, str, int, float]]
    """Each gives its name, its type, the number of distinct values, and the share of blanks."""
    rows: NotRequired[int]
    rows_counted: NotRequired[int]
    """How many of those rows the columns' figures are of. Without this key they are of some sample."""


class StoredRates(TypedDict):
    """How the outcome varies with one column."""

    name: str
    strength: float
    groups: Sequence[tuple[str, int, float]]
    """Each gives its value, its rows and its mean outcome."""


class StoredOverview(TypedDict):
    """What `evaluation/data_overview.py` measures before the first round."""

    task: str
    outcome: StoredOutcome
    classes: NotRequired[dict[str, int]]
    """For one target of classes, the rows of each that lie outside the holdout."""
    file_rows: int
    test_rows: int
    span: tuple[str, str] | None
    """The times of the first and the last decision."""
    description: str
    meanings: NotRequired[dict[str, str]]
    """The label that its file gives each column, if any."""
    tables: list[StoredTable]
    """The training file comes first."""
    hidden: dict[str, str]
    """Why each hidden column is kept from agents and models."""
    rates: list[StoredRates]
    rows_for_rates: NotRequired[int]
    shift: dict[str, float]
    """Each column's PSI, from training rows to test rows."""


class StoredStability(TypedDict):
    """The PSI of the score or of one input, on each kind of later rows of which there are enough."""

    name: str
    holdout: NotRequired[float]
    test: NotRequired[float]
    beyond_chance: NotRequired[float]
    """The largest PSI that neither the size of the sample nor, for the score, the model's own training explains."""


class StoredRival(TypedDict):
    """A simpler score and the champion, on the same rows."""

    name: str
    theirs: StoredScores
    ours: StoredScores
    gain: tuple[float, float, float] | None
    """The low end of the gain's interval, the gain, and the high end."""


class StoredSweep(TypedDict):
    """How often the model went against its direction while one column was moved over its range."""

    name: str
    direction: str
    steps: int
    """How many steps were tried. With none, nothing is known."""
    violations: int
    through: NotRequired[list[str]]
    """The features that were computed again at each step. An audit without this key held them all still."""


class StoredShares(TypedDict):
    """Each input's share in the model that ships, and on how many rows that was measured."""

    rows: int
    of: dict[str, float]


class StoredGrade(TypedDict):
    """One grade of the master scale. Its rates, which are of the adverse outcome, are absent if it has no row."""

    name: str
    limit: float
    rows: int
    bad: int
    predicted: NotRequired[float]
    observed: NotRequired[float]
    p_value: NotRequired[float]
    """From the Jeffreys test. It is small where the predicted rate is too low."""


class StoredSwap(TypedDict):
    """The rows on which the champion and the incumbent decide in one way. A row that ties may count in part."""

    name: str
    rows: float
    share: float
    bad_rate: NotRequired[float]
    profit: NotRequired[float]


class StoredStrategy(TypedDict):
    """Some cut-offs, each with the columns of `cut-offs.csv`, and the swap set if there is an incumbent."""

    cut_offs: list[dict[str, Any]]
    swaps: list[StoredSwap]
    most_profitable: NotRequired[dict[str, Any]]
    rows_without_profit: NotRequired[int]


class StoredRebuilding(TypedDict):
    """How well all the inputs together tell one group of a protected column from the rest."""

    column: str
    group: str
    area: float
    margin: float
    """Half the width of the area's 95% interval."""


class StoredProxy(TypedDict):
    """How well one input tells the clearest group of a protected column from all the other rows."""

    name: str
    column: str
    group: str
    rows: int
    other_rows: int
    area: float
    margin: float
    """Half the width of the area's 95% interval."""


class StoredPredecessor(TypedDict):
    """The model that a run has refitted, as a rival or else with the reason why it could not be one."""

    run: str
    rival: NotRequired[StoredRival]
    why_not: NotRequired[str]


class StoredAudit(TypedDict):
    """What `finishing/audit.py` measures of the final model."""

    versions: dict[str, str]
    on_holdout: bool
    """Whether the figures are the holdout's. If not, they come from out-of-fold predictions."""
    is_credit: bool
    """Whether there is one target with two classes."""
    overall: StoredScores
    periods: list[StoredScores]
    segments: list[StoredScores]
    calibration: Sequence[tuple[int, float, float]]
    """Each band of the score gives its rows, its mean prediction and its mean outcome."""
    stability: list[StoredStability]
    """The score comes first, and then each input."""
    rivals: list[StoredRival]
    monotone: list[StoredSweep]
    proxies: Sequence[tuple[str, str, float]]
    """Each gives an input, a forbidden column, and how well the one tells the other. The strongest comes first."""
    groups: list[StoredScores]
    shares: NotRequired[StoredShares]
    pictures: NotRequired[StoredPictures]
    proxy_groups: NotRequired[list[StoredProxy]]
    """For each protected column, the inputs that tell most of it, the strongest first."""
    rebuilding: NotRequired[list[StoredRebuilding]]
    line: NotRequired[dict[str, float]]
    """The `slope` and the `intercept` of the model's calibration, if it has one."""
    grades: NotRequired[list[StoredGrade]]
    strategy: NotRequired[StoredStrategy]
    predecessor: NotRequired[StoredPredecessor]


def worst_psi(stability: StoredStability) -> float:
    """Return the larger of the PSIs on holdout and test rows, or 0 if neither was measured."""
    return max(stability.get("holdout", 0), stability.get("test", 0))


def drifts(stability: StoredStability, limit: float) -> bool:
    """Return whether a PSI is to be flagged. An audit of format 1 makes no allowance for chance."""
    return stability.get("beyond_chance", worst_psi(stability)) > limit
