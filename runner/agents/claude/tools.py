"""The supervisor's service, as tools. A class's docstring is what the model reads about it."""

from typing import Any

from pydantic import BaseModel, Field, model_validator

from runner.agents.claude.conversation import CallableTool
from runner.agents.service import Service
from runner.contract.actions import ActionName
from runner.contract.schema import Direction


class Arguments(BaseModel):
    """A model writes null for what it leaves out, and adds keys of its own. Neither is worth a turn."""

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, values: Any) -> Any:
        return (
            {key: value for key, value in values.items() if value is not None} if isinstance(values, dict) else values
        )


class Profile(Arguments):
    """Describes a column or an expression on discovery rows: blanks, common values or bands, and their outcomes."""

    table: str = "base"
    expression: str = Field("", description="A column, or a DuckDB expression of one row. Empty lists the columns.")


class Rounds(Arguments):
    """Looks up earlier rounds: whole, with their code, by number; or a line for each that mentions a text."""

    numbers: list[int] = []
    text: str = ""


class Library(Arguments):
    """Lists the ready-made features, cleaning steps and selections that a proposal can name as its `tool`."""


class Experiment(Arguments):
    action: ActionName = "add_features"
    sql: str = Field("", description="One DuckDB SELECT.")
    python: str = Field("", description="Source of a row feature, a fitted feature or, with set_model, a model.")
    tool: str = Field("", description="A name from the library.")
    args: dict[str, Any] = {}
    features: list[str] = Field([], description="The features to drop. With add_features, the outputs to keep.")
    replaces: list[str] = Field([], description="Features that the new ones take the place of.")
    monotone: dict[str, Direction] = {}
    model: str = Field("", description="A family that the contract allows, with set_model or tune.")
    params: dict[str, Any] = Field({}, description="The family's settings, with set_model.")
    rounds: list[int] = Field([], description="With ensemble, the measured rounds to blend or stack.")
    models: list[str] = Field([], description="With ensemble, families to fit on the parent's features as members.")
    method: str = Field("", description="With ensemble: blend (the default), stack, or bag, which bags the parent.")
    trials: int = Field(0, description="With tune.")
    parent: int = Field(-1, description="A measured round to build on. Leave it out for the champion.")

    def written(self, name: str = "trial") -> dict[str, Any]:
        return {"name": name, "action": self.action} | self.model_dump(mode="json", exclude_defaults=True)


class DryRun(Experiment):
    """Runs a proposal on a small sample, with every check of a round but the score. It uses no round."""


class Screen(Experiment):
    """Gives a proposal's rough gain over the champion, on discovery rows. It uses no round."""


def looking(service: Service) -> list[CallableTool]:
    return [
        CallableTool("profile", Profile, lambda given: service.profile(given.table, given.expression)),
        CallableTool("rounds", Rounds, lambda given: service.rounds(given.numbers, given.text)),
        CallableTool("library", Library, lambda given: service.library()),
    ]


def trying(service: Service) -> list[CallableTool]:
    return [
        CallableTool("dry_run", DryRun, lambda given: service.dry_run(given.written())),
        CallableTool("screen", Screen, lambda given: service.screen(given.written())),
    ]
