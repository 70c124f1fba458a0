"""The laboratory, as tools for a language model to call: Claude in a run, or a client of `runner mcp`.

The model reads the name, the docstring and the fields of each class of arguments, so they are part of the prompt.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from pydantic import BaseModel, Field, ValidationError, model_validator

from runner.agents.service import GroupedQuery, Laboratory, ToolAnswer, Topic
from runner.contract.actions import ActionName
from runner.contract.faults import explain
from runner.contract.schema import Direction
from runner.errors import suggestion


@dataclass(frozen=True)
class CallableTool:
    """A tool that a conversation offers the model."""

    name: str
    arguments: type[BaseModel]
    """The class of its input, whose docstring describes the tool."""
    run: Callable[[Any], ToolAnswer | None]
    """Returns the answer to a valid input, or None to end the conversation."""

    def as_json(self) -> dict[str, Any]:
        """Return the tool as a request declares it."""
        schema = self.arguments.model_json_schema()
        description = schema.pop("description")
        return {"name": self.name, "description": description, "input_schema": schema}


class Arguments(BaseModel):
    """A tool's input. A model writes null for what it leaves out, and adds keys of its own: neither is worth a turn."""

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        return {key: value for key, value in values.items() if value is not None}


class Profile(Arguments):
    """Describes a column or an expression on discovery rows: blanks, common values or bands, and their outcomes."""

    table: str = "base"
    expression: str = Field("", description="A column, or a DuckDB expression of one row. Empty lists the columns.")


class GroupRows(Arguments):
    """Groups a table's discovery rows, and gives each large group's size, outcome and mean. Numbers go into bands."""

    table: str = "base"
    by: list[str] = Field(min_length=1, max_length=3, description="Columns, or DuckDB expressions of one row.")
    mean: str = Field("", description="An amount to average in each group.")
    where: str = Field("", description="A condition that the rows must meet.")

    def as_query(self) -> GroupedQuery:
        """Return the question as the laboratory takes it."""
        return GroupedQuery(self.table, tuple(self.by), self.mean, self.where)


class Diagnose(Arguments):
    """Gives the champion's largest errors by segment, its interactions, what nothing uses yet, and drift."""

    topics: list[Topic] = Field([], description="Empty asks for all of them.")


class ReadDescription(Arguments):
    """Gives the data's whole description and its dictionary, a page at a time, of which the brief has the start."""

    search: str = Field("", description="Only the passages that mention this text, such as a column's name.")
    page: int = 1


class Rounds(Arguments):
    """Looks up rounds: by number, with their code and diagnosis; or a line for each that mentions a text."""

    numbers: list[int] = []
    text: str = ""


class Library(Arguments):
    """Lists the ready-made features, cleaning steps and selections that a proposal can name as its `tool`."""


class ProposalFields(Arguments):
    """The fields of a proposal that a model writes, for each of the tools that take one."""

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
    method: str = Field(
        "", description="With ensemble: blend (the default), stack, bag (the parent), or select (from all rounds)."
    )
    codes: list[str] = Field([], description="With set_model, inputs to take as categories with all their values.")
    train_for: str = Field("", description="With set_model, a metric of amounts whose loss the model is to minimise.")
    transform: str = Field("", description="With set_model, log or sqrt: the scale on which amounts are learned.")
    choices: dict[str, list[Any] | dict[str, Any]] = Field(
        {}, description="Makes it a template: the values of each {placeholder} in `sql`, `args` or `params`."
    )
    seeds: dict[str, str] = Field({}, description="In place of `sql`: named expressions of a row of base to build on.")
    trials: int = Field(0, description="With tune.")
    parent: int = Field(-1, description="A measured round to build on. Leave it out for the one that the brief names.")

    def as_proposal(self, name: str = "trial") -> dict[str, Any]:
        """Return the proposal as a file would hold it, without the fields that were left at their defaults."""
        return {"name": name, "action": self.action} | self.model_dump(mode="json", exclude_defaults=True)


class DryRun(ProposalFields):
    """Runs a proposal on a small sample, with every check of a round but the score. It uses no round."""


class Screen(ProposalFields):
    """Gives a proposal's rough gain over the champion, on discovery rows. It uses no round."""


class Variant(ProposalFields):
    """One proposal, or a template whose every combination of choices is a variant."""

    name: str = Field("", description="What to call it in the results.")


class RunExperiment(Arguments):
    """Cross-validates many variants at once on discovery rows: each one's gain, and what its outputs add. No round."""

    variants: list[Variant] = Field(min_length=1, max_length=200)

    def as_proposals(self) -> list[dict[str, Any]]:
        """Return the variants as files would hold them. One without a name is called by its place."""
        return [variant.as_proposal(f"variant_{place}") for place, variant in enumerate(self.variants, start=1)]


@dataclass(frozen=True)
class LabTool:
    """A tool that any laboratory can answer."""

    name: str
    arguments: type[BaseModel]
    run: Callable[[Laboratory, Any], ToolAnswer]

    def of(self, laboratory: Laboratory) -> CallableTool:
        """Return the tool as this laboratory answers it."""
        return CallableTool(self.name, self.arguments, partial(self.run, laboratory))


DESCRIPTION = LabTool("description", ReadDescription, lambda lab, given: lab.description(given.search, given.page))
ROUNDS = LabTool("rounds", Rounds, lambda lab, given: lab.rounds(given.numbers, given.text))
LIBRARY = LabTool("library", Library, lambda lab, given: lab.library())
PROFILE = LabTool("profile", Profile, lambda lab, given: lab.profile(given.table, given.expression))
QUERY = LabTool("query", GroupRows, lambda lab, given: lab.query(given.as_query()))
DIAGNOSE = LabTool("diagnose", Diagnose, lambda lab, given: lab.diagnose(given.topics))
DRY_RUN = LabTool("dry_run", DryRun, lambda lab, given: lab.dry_run(given.as_proposal()))
SCREEN = LabTool("screen", Screen, lambda lab, given: lab.screen(given.as_proposal()))
EXPERIMENT = LabTool("experiment", RunExperiment, lambda lab, given: lab.experiment(given.as_proposals()))

LAB_TOOLS = (DESCRIPTION, ROUNDS, LIBRARY, PROFILE, QUERY, DIAGNOSE, DRY_RUN, EXPERIMENT)
"""What an agent that plans and writes is offered. A screen is an experiment with one variant."""


def call_tool(tools: Mapping[str, CallableTool], name: str, given: Any) -> ToolAnswer | None:
    """Check a call's input and run its tool, or answer with what is wrong with the call."""
    tool = tools.get(name)
    if tool is None:
        return ToolAnswer(f'There is no tool "{name}". {suggestion(name, tools)}', ok=False)
    try:
        arguments = tool.arguments.model_validate(given)
    except ValidationError as error:
        return ToolAnswer(f"The input is not valid: {explain(error, tool.arguments)}", ok=False)
    return tool.run(arguments)
