"""What a model family is: its settings, its search space, and all else that the rest of the program asks of it.

A family's module defines `FAMILY`, `fit` and `predict`. The contract reads every `FAMILY`, so a module imports its
library inside the functions that use it.
"""

import contextlib
import importlib
import importlib.util
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Protocol

from pydantic import TypeAdapter

from runner.errors import RoundEnded, RunnerError, suggestion
from runner.families.training import Floats, Matrix, State, Training

USUAL_GROWTH = 1.2
_RATIO_FOR_A_LOG_SCALE = 3


@dataclass(frozen=True)
class Setting:
    """A setting that a proposal may change, from `low` to `high`. Objectives, seeds and paths are not among them."""

    kind: type
    low: float
    high: float
    aliases: tuple[str, ...] = ()
    tuned: tuple[float, float] | None = None
    """The range that tuning tries, if it tries this setting."""

    @property
    def has_log_scale(self) -> bool:
        """Whether it is searched on a log scale, as a wide range of positive values is."""
        return self.tuned is not None and 0 < _RATIO_FOR_A_LOG_SCALE * self.tuned[0] < self.tuned[1]

    def checked(self, name: str, value: Any) -> Any:
        """Return the value as this setting's kind, or end the round if it is not one that the setting takes."""
        if isinstance(value, str):
            with contextlib.suppress(ValueError):
                value = TypeAdapter(bool if self.kind is bool else float).validate_python(value)
        if isinstance(value, int | float) and self.low <= value <= self.high and self.kind(value) == value:
            return self.kind(value)
        if self.kind is bool:
            wanted = "true or false"
        else:
            noun = "whole number" if self.kind is int else "number"
            wanted = f"a {noun} from {self.low:g} to {self.high:g}"
        raise RoundEnded("failed", "proposal", f"{name} must be {wanted}.")


LEARNING_RATE = Setting(float, 0.001, 1, ("eta",))
NUMBER_OF_TREES = Setting(int, 1, 100_000, ("n_estimators", "num_boost_round", "num_trees"))
HUBER = Setting(float, 0, 100)
"""An error of an amount pulls no harder than one of this many standard deviations of the labels. At 0 it is unset."""
BOOSTING_FOR_MANY_OUTPUTS = {"learning_rate": 0.08}
"""Each step of a booster grows a tree for every output, so it takes fewer and longer steps."""


@dataclass(frozen=True, kw_only=True)
class SearchHints:
    """What the built-in agent knows of a family."""

    hypothesis: str
    """Why the family might do better, as the journal gives it."""
    priority_with_few_rows: int = 0
    """Families are tried from the highest priority down: those that add most for their time come first."""
    priority_with_many_rows: int = 0
    most_rows: int | None = None
    """The family is tried only with fewer rows than this."""
    joins_blends: bool = True
    is_for_codes: bool = False
    """Whether it learns more from codes as categories than other families do from statistics of them."""
    with_codes: Mapping[str, Any] = field(default_factory=dict)
    """The changes to the defaults that it begins with, where it takes codes as categories."""
    portfolio: tuple[Mapping[str, Any], ...] = ()
    """Changes to the defaults that each give quite another model. They are tried in turn, before any random ones."""
    large_trees: Mapping[str, Any] = field(default_factory=dict)
    """The changes to the defaults that it begins with, where large trees have paid."""
    tree_size: str = ""
    """The setting that says how large its trees are. Every entry of the portfolio gives it."""
    effort: Callable[[Mapping[str, Any]], float] = lambda params: 1.0
    """Returns roughly what a fit with these settings takes, as a multiple of one with the defaults."""
    nudged_by: str = ""
    """A regular expression for the words by which a nudge asks for the family."""


class Learner(Protocol):
    """A family's module."""

    def fit(self, training: Training) -> State:
        """Learn from the training rows, and return all that `predict` needs."""

    def predict(self, state: State, matrix: Matrix) -> Floats:
        """Return probabilities or amounts, with one row for each row of the matrix."""

    def contributions(self, state: State, matrix: Matrix) -> Floats | None:
        """Return for each row what each column of the matrix adds to its margin, and last the margin's mean.

        It is None for a state that was stored without what this needs.
        """


@dataclass(frozen=True, kw_only=True)
class Family:
    """A kind of model that a proposal can ask for by name."""

    name: str
    title: str
    """A model of the family, as a sentence begins with it."""
    module: str
    """The name of the module that holds its `fit` and `predict`."""
    settings: Mapping[str, Setting]
    defaults: Callable[[int], dict[str, Any]]
    """Returns the settings with which it starts on so many rows."""
    holds_directions: bool
    """Whether its predictions can be made to rise, or fall, with an input."""
    hints: SearchHints
    defaults_for_logarithms: Mapping[str, Any] = field(default_factory=dict)
    """Changes to the defaults where the metric takes errors between logarithms."""
    defaults_for_many_outputs: Mapping[str, Any] = field(default_factory=dict)
    """Changes to the defaults where there are several targets, or more than two classes."""
    is_boosted: bool = False
    """Whether it has a `learning_rate` that a search may raise to save time."""
    can_use_a_gpu: bool = False
    explains_itself: bool = False
    """Whether its module has `contributions`, which splits the margin of one output exactly among the inputs."""
    takes_codes: bool = False
    """Whether it can learn from a category of any number of values."""
    learns_targets_together: bool = False
    """Whether one fit can learn several targets of two classes each."""
    cost: float = 1.0
    """Roughly what a fit takes, as a multiple of the first family's."""
    growth: float = USUAL_GROWTH
    """The power of the number of rows by which the time of a fit grows."""
    library: str = ""
    """A library that it imports and that may not be installed."""
    extra: str = ""
    """The extra that installs that library."""

    @property
    def is_installed(self) -> bool:
        return not self.library or _can_import(self.library)

    @property
    def how_to_install(self) -> str:
        return f"The {self.name} family is not installed. Run: pip install 'governed-runner[{self.extra}]'."

    def learner(self) -> Learner:
        """Return the module that fits and applies the family's models."""
        if not self.is_installed:
            raise RunnerError(self.how_to_install)
        return importlib.import_module(self.module)

    def checked_params(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """Return a proposal's settings under their own names, or end its round if one is unknown or out of range."""
        names = {alias: name for name, setting in self.settings.items() for alias in (name, *setting.aliases)}
        checked = {}
        for given, value in params.items():
            if given not in names:
                fault = f'"{given}" is not a setting of {self.name} that a proposal may change.'
                raise RoundEnded("refused", "scope.models", f"{fault} {suggestion(given, self.settings)}")
            checked[names[given]] = self.settings[names[given]].checked(given, value)
        return checked


def rounded_within(value: float, low: int, high: int) -> int:
    """Return the whole number from `low` to `high` that is nearest to the value."""
    return min(max(round(value), low), high)


@cache
def _can_import(library: str) -> bool:
    return importlib.util.find_spec(library) is not None
