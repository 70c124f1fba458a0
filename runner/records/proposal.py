"""The proposal, which is what every agent and every person sends. It has no place for a score."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from runner.contract.actions import ACTIONS, ActionName
from runner.contract.faults import fault_at
from runner.contract.schema import Direction
from runner.contract.sections import Section, Text, Texts
from runner.records.recipe import Transform

LONGEST_NAME = 120
LONGEST_HYPOTHESIS = 4000
_MOST_SEEDS = 16

Choices = dict[str, list[Any] | dict[Text, Any]]
"""For each placeholder its values, which may stand under the words that names are to use for them."""


class Proposal(Section):
    """A change to a recipe that asks for a round. `contract/actions.py` says which keys each action takes."""

    name: Text = Field(min_length=1, max_length=LONGEST_NAME)
    hypothesis: Text = Field(default="", max_length=LONGEST_HYPOTHESIS)
    action: ActionName
    sql: Text | None = Field(default=None, max_length=200_000)
    python: Text | None = Field(default=None, max_length=200_000)
    tool: Text | None = None
    args: dict[str, Any] | None = None
    features: Texts = ()
    """The features to drop. With `add_features` they are the outputs to keep, and with `set_model` the inputs."""
    replaces: Texts = ()
    """The inputs that the new features take the place of."""
    monotone: dict[str, Direction] = Field(default_factory=dict)
    model: Text | None = None
    params: dict[str, Any] = Field(default_factory=dict)
    codes: Texts = ()
    """The inputs that the model is to take as categories, with all their values."""
    train_for: Text | None = None
    """The metric whose loss the model is to minimise."""
    transform: Transform | None = None
    bag: int | None = Field(default=None, ge=1, le=10**6)
    """Gives the model a seed, and a sample of the rows, of its own."""
    trials: int | None = Field(default=None, ge=1, le=10_000)
    rounds: Annotated[int, Field(ge=2, le=50)] | Annotated[list[int], Field(min_length=1, max_length=50)] | None = None
    """The rounds to blend or stack, by their numbers, or else how many."""
    models: Texts = ()
    """The families to fit on the parent's inputs, as members of an ensemble."""
    method: Literal["blend", "stack", "bag", "select"] | None = None
    bags: int | None = Field(default=None, ge=2, le=50)
    choices: Choices = Field(default_factory=dict)
    """With these it is a template, whose `{placeholders}` take each of their values in turn."""
    seeds: dict[Text, Text] = Field(default_factory=dict, max_length=_MOST_SEEDS)
    """Expressions of a row of `base`, by name, for the grammar to build on."""
    parent: int | None = Field(default=None, ge=0)
    """The measured round to build on. By default it is the champion."""
    answers: tuple[int, ...] = ()
    """The nudges that the proposal answers, by number."""

    @model_validator(mode="after")
    def _check_keys_fit_the_action(self) -> Self:
        action = ACTIONS[self.action]
        given = self.as_json()
        keys_of_any_action = {key for other in ACTIONS.values() for key in other.keys}
        stray_keys = sorted(key for key in given if key in keys_of_any_action and key not in action.keys)
        if stray_keys:
            raise fault_at(stray_keys[0], message=f"`{stray_keys[0]}` has no meaning for {self.action}. Remove it.")
        if fault := action.find_fault(given):
            raise fault_at("action", message=fault)
        if "args" in given and not self.tool:
            raise fault_at("args", message="`args` are for a `tool`. Name one, or remove them.")
        return self

    @field_validator("choices", mode="before")
    @classmethod
    def _check_choices(cls, choices: Any) -> Any:
        for name, values in choices.items() if isinstance(choices, dict) else ():
            if not isinstance(values, list | dict) or not values:
                raise fault_at(str(name), message="list its values, such as [30, 90, 365].")
            if None in (values.values() if isinstance(values, dict) else values):
                raise fault_at(str(name), message="one of its values is blank. For SQL's NULL, write it in quotes.")
        return choices

    @model_validator(mode="after")
    def _check_template(self) -> Self:
        if self.seeds and self.choices:
            raise fault_at("choices", message="`seeds` take no `choices`. Write the template as `sql`.")
        if self.is_template and self.features and self.action == "add_features":
            raise fault_at("features", message="the supervisor chooses among a template's outputs. Remove `features`.")
        return self

    @property
    def is_template(self) -> bool:
        """Whether it stands for many variants."""
        return bool(self.choices or self.seeds)

    def as_json(self) -> dict[str, Any]:
        """Return the proposal in its normal form, which leaves out every key that is at its default."""
        return self.model_dump(mode="json", exclude_defaults=True)
