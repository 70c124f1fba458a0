"""All that an agent is told. It holds no row, and nothing derived from the holdout's labels."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from runner.contract.schema import Contract
from runner.records.events import Drafted, Lessons, Nudge, Plateau, Reading, Round, Screened, Searched, Warned
from runner.records.recipe import Kind, Recipe
from runner.records.search_tree import SearchTree
from runner.records.tools import OwnTool


@dataclass(frozen=True)
class ColumnProfile:
    """What an agent is told of one column, all of it in aggregates."""

    name: str
    kind: Kind
    is_key: bool
    """Whether the column names or links rows, or gives their time."""
    distinct: int
    """The number of different values."""
    missing: float
    """The share of the rows that are blank."""
    levels: tuple[str | int | bool, ...]
    """The commonest values, each held by at least 20 rows."""
    scale: float
    """The median size of a number, or the mean length of a text."""
    has_digits: bool
    """For text, whether most values hold a digit."""
    zeros: float = 0.0
    """For numbers, the share that are zero."""
    is_unique: bool = False
    """For a related table's column, whether no two of its rows share a value."""
    separator: str = ""
    """For text that nearly always has the same number of parts, the character between them."""
    parts: tuple[str, ...] = ()
    """The kind of each of those parts: `number`, `text`, or empty where it is too varied."""
    is_prose: bool = False
    """Whether the column is free text: several words, and seldom the same twice."""
    is_phrases: bool = False
    """Whether the column holds varied texts that are too short for free text, such as job titles."""
    shape: tuple[int, ...] = ()
    """For a tensor, the shape of one row's array."""
    codes: tuple[str, ...] = ()
    """The special values that the contract lists for the column."""
    words: tuple[str, ...] = ()
    """For a related table's text, its commonest words, each in at least 20 rows."""
    is_code: bool = False
    """For whole numbers of `base`, whether they name things and measure nothing."""
    counts_days: bool = False
    """For whole numbers of `base`, whether they count the days since something that stays fixed, such as a start."""
    meaning: str = ""
    """The label that the column's file gives it, or else the dictionary's words for it."""
    value_meanings: tuple[tuple[str, str], ...] = ()
    """Those of its `levels` and `codes` that the file labels, each with its label."""


@dataclass(frozen=True)
class TableProfile:
    """What an agent is told of one table, as decisions see it. The defaults describe `base`."""

    name: str
    columns: tuple[ColumnProfile, ...]
    is_events: bool = False
    depth: int = 0
    """The number of joins between `base` and this table."""
    coverage: float = 1.0
    """The share of `base` rows that see at least one of its rows."""
    mean_rows: float = 1.0
    """The mean number of its rows that a decision sees, among those that see any."""
    most_rows: int = 1
    median_age: float = 0.0
    """The median age in days of the events that decisions see."""
    median_recency: float = 0.0
    """The median age in days of each decision's latest event."""
    step: float = 0.0
    """The usual number of days between two events that a row sees."""
    is_positive: bool = False
    """For `base` and `history`, whether no outcome is below zero."""
    days: float = 0.0
    """For `base`, the days from the first decision to the last."""


@dataclass(frozen=True)
class Lesson:
    """A round of the run that this one was started from."""

    name: str
    verdict: str
    gain: float | None
    reason: str


@dataclass(frozen=True)
class Brief:
    """The contract, the data and the run so far, as an agent may see them."""

    contract: Contract
    description: str
    """The text of `data.description`."""
    dictionary: str
    """The text of `data.dictionary`."""
    base: TableProfile
    tables: tuple[TableProfile, ...]
    champion: Round
    recipe: Recipe
    """The champion's recipe."""
    rounds: tuple[Round, ...]
    nudges: tuple[Nudge, ...]
    warnings: tuple[Warned, ...]
    earlier_rounds: tuple[Lesson, ...]
    """How the rounds came out in the run that this one began from."""
    python: bool
    """Whether the contract allows Python, and it can run here."""
    lessons: Lessons
    """The Summarizer's latest lessons."""
    reading: Reading | None
    plateau: Plateau | None
    web_searches: tuple[Searched, ...]
    queue: tuple[Drafted, ...]
    """Claude's proposals that wait for their rounds."""
    spent_usd: float
    rows: int
    """The number of labelled rows outside the holdout."""
    repeats: int
    """How many times cross-validation is repeated."""
    can_screen: bool
    """Whether there are discovery rows apart from those that the promotion test scores."""
    outputs: int
    """The number of values in one prediction: one for each target, or for each of several classes."""
    opened_at: int
    """The first round since the run was last extended or amended."""
    screens: tuple[Screened, ...]
    tree: SearchTree
    recipes: Mapping[int, Recipe]
    """The recipes of the champion and of the tree's nodes, by round."""
    tools: Mapping[str, OwnTool]
    """The user's own tools, by name."""

    @property
    def testing_round(self) -> Round:
        """The round that a proposal builds on unless it names another.

        Beside the built-in search that is the search's best round, which has one quick model and gains that are still
        unproven. Otherwise it is the champion.
        """
        return self.tree.nodes[0] if self.contract.searches_meanwhile else self.champion

    @property
    def testing_recipe(self) -> Recipe:
        """The recipe of that round."""
        return self.recipes[self.testing_round.round]

    @property
    def testing_importances(self) -> dict[str, float]:
        """The importances of that round's inputs, as they were last measured on its branch."""
        measured = self.tree.importances(self.testing_round)
        return {name: measured.get(name, 0) for name in self.testing_recipe.inputs}

    def with_default_parent(self, written: dict[str, Any]) -> dict[str, Any]:
        """Return a proposal with the testing round as its parent, unless it names one or that is the champion."""
        if written.get("parent") is not None or self.testing_round.round == self.champion.round:
            return written
        return written | {"parent": self.testing_round.round}
