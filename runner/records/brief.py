"""All that an agent is told. It holds no row, and nothing derived from the holdout's labels."""

from dataclasses import dataclass

from runner.contract.schema import Contract
from runner.records.events import Drafted, Lessons, Nudge, Plateau, Reading, Round, Searched, Warned
from runner.records.recipe import Kind, Recipe


@dataclass(frozen=True)
class ColumnProfile:
    name: str
    kind: Kind
    is_key: bool
    """It names or links rows, or gives their time."""
    distinct: int
    missing: float
    levels: tuple[str | int | bool, ...]
    """Its commonest values, each held by at least 20 rows."""
    scale: float
    """The median size of a number; the mean length of a text."""
    has_digits: bool


@dataclass(frozen=True)
class TableProfile:
    name: str
    columns: tuple[ColumnProfile, ...]
    is_events: bool = False
    depth: int = 0
    coverage: float = 1.0
    """The share of `base` rows that see at least one of its rows."""
    mean_rows: float = 1.0
    most_rows: int = 1
    median_age: float = 0.0
    median_recency: float = 0.0


@dataclass(frozen=True)
class Lesson:
    """A round of the run that this one was started from."""

    name: str
    verdict: str
    gain: float | None
    reason: str


@dataclass(frozen=True)
class Brief:
    contract: Contract
    description: str
    base: TableProfile
    tables: tuple[TableProfile, ...]
    champion: Round
    recipe: Recipe
    rounds: tuple[Round, ...]
    nudges: tuple[Nudge, ...]
    warnings: tuple[Warned, ...]
    lessons: tuple[Lesson, ...]
    python: bool
    """Whether the contract allows Python, and it can run here."""
    summaries: Lessons
    reading: Reading | None
    plateau: Plateau | None
    searches: tuple[Searched, ...]
    queue: tuple[Drafted, ...]
    spent_usd: float
