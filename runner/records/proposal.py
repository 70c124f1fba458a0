"""What every agent and every person sends. It has no place for a score."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from runner.contract.documents import fault_at
from runner.contract.schema import Direction
from runner.contract.sections import Section, Text, Texts

_KEYS_OF_ACTION = {
    "add_features": {"sql", "python", "tool", "args", "features", "replaces", "monotone"},
    "drop_features": {"features", "tool", "args"},
    "set_model": {"model", "params", "monotone", "python"},
    "tune": {"model", "trials"},
    "clean": {"tool", "args"},
    "ensemble": {"rounds", "models", "method", "bags"},
}


class Proposal(Section):
    name: Text = Field(min_length=1, max_length=120)
    hypothesis: Text = Field(default="", max_length=4000)
    action: Literal["add_features", "drop_features", "clean", "set_model", "tune", "ensemble"]
    sql: Text | None = Field(default=None, max_length=200_000)
    python: Text | None = Field(default=None, max_length=200_000)
    tool: Text | None = None
    args: dict[str, Any] | None = None
    features: Texts = ()
    replaces: Texts = ()
    monotone: dict[str, Direction] = Field(default_factory=dict)
    model: Text | None = None
    params: dict[str, Any] = Field(default_factory=dict)
    trials: int | None = Field(default=None, ge=1, le=10_000)
    rounds: Annotated[int, Field(ge=2, le=50)] | Annotated[list[int], Field(min_length=1, max_length=50)] | None = None
    models: Texts = ()
    method: Literal["blend", "stack", "bag"] | None = None
    bags: int | None = Field(default=None, ge=2, le=50)
    parent: int | None = Field(default=None, ge=0)
    answers: tuple[int, ...] = ()

    @model_validator(mode="after")
    def _fits_its_action(self) -> Self:
        given = set(self.as_json())
        if stray := sorted(given & set().union(*_KEYS_OF_ACTION.values()) - _KEYS_OF_ACTION[self.action]):
            raise fault_at(stray[0], message=f"`{stray[0]}` has no meaning for {self.action}. Remove it.")
        if self.action == "add_features" and len(given & {"sql", "python", "tool"}) != 1:
            raise fault_at("action", message="add_features needs exactly one of `sql`, `python` and `tool`.")
        if self.action == "drop_features" and bool(self.features) == bool(self.tool):
            raise fault_at("action", message="drop_features needs `features`, the names to drop, or else a `tool`.")
        if self.action == "clean" and not self.tool:
            raise fault_at("action", message="clean needs a `tool`. `runner tools` lists them.")
        if (self.method == "bag" and (self.rounds or self.models)) or (self.method != "bag" and self.bags):
            raise fault_at(
                "action", message="a blend or a stack takes `rounds` or `models`, and `method: bag` takes `bags`."
            )
        if self.action == "set_model" and not given & _KEYS_OF_ACTION["set_model"]:
            raise fault_at("action", message="set_model needs `model`, `params`, `monotone` or `python`.")
        if self.action == "set_model" and (self.python or self.model == "python"):
            if not self.python or self.params or self.model not in (None, "python"):
                raise fault_at("action", message="a Python model needs `python`, and no `params` or other `model`.")
        elif "args" in given and not self.tool:
            raise fault_at("args", message="`args` are for a `tool`. Name one, or remove them.")
        return self

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)
