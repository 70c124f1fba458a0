"""The two roles that write for the others: the Reader, once, and the Summarizer, every few rounds."""

from functools import partial
from typing import Literal

from pydantic import Field

from runner.agents import tools
from runner.agents.claude.conversation import Conversation, RoleContext
from runner.records import events as ev
from runner.records.brief import Brief
from runner.records.recipe import qualified

_LONGEST_NOTES = 2400
_MOST_CONCERNS = 20
_LONGEST_CONCERN = 300
_MOST_LESSONS = 12
_LONGEST_LESSON = 320
_CONCERNS_IN_WORDS = {
    "leak": "may be recorded after the decision",
    "protected": "may be a protected attribute, or stand for one",
}


# A column that the Reader doubts. The class has no docstring, since that would be sent with the tool's schema.
class Concern(tools.Arguments):
    column: str = Field(description="As `column` for base, else `table.column`.")
    kind: Literal["leak", "protected"]
    why: str


class Report(tools.Arguments):
    """Hands your notes to the team, and your concerns to the model's owner."""

    notes: str = Field(min_length=1, description=f"At most {_LONGEST_NOTES:,} characters.")
    concerns: tuple[Concern, ...] = ()


class Summary(tools.Arguments):
    """Replaces the lessons in the brief."""

    lessons: list[str] = Field(
        min_length=1, description=f"At most {_MOST_LESSONS}, of {_LONGEST_LESSON} characters each."
    )


def read(context: RoleContext) -> None:
    """Have the Reader study the task, and journal its notes and its concerns about columns."""
    task = "Read the task and the data above, then call `report`."
    offered = [
        tools.DESCRIPTION.of(context.service),
        tools.PROFILE.of(context.service),
        tools.CallableTool("report", Report, partial(_record_report, context)),
    ]
    Conversation(context, "reader", task, offered, shows_current_page=False).run()


def summarize(context: RoleContext) -> None:
    """Have the Summarizer bring the lessons up to date, and journal them."""
    through = context.brief.lessons.through
    task = f"The lessons above cover the rounds up to {through}. Bring them up to date with `summary`."
    offered = [
        tools.ROUNDS.of(context.service),
        tools.CallableTool("summary", Summary, partial(_record_summary, context)),
    ]
    Conversation(context, "summarizer", task, offered).run()


def _record_report(context: RoleContext, report: Report) -> None:
    for column, concern in _concerns_by_column(report, context.brief).items():
        why = concern.why[:_LONGEST_CONCERN].rstrip(".")
        reason = (
            f'The Reader thinks that "{column}" {_CONCERNS_IN_WORDS[concern.kind]}: {why}. '
            "It stays in use unless you list it in `scope.forbidden_columns`."
        )
        context.service.record(ev.Warned(rule="agent.reader", reason=reason, columns=(column,)))
    context.service.record(ev.Reading(notes=report.notes[:_LONGEST_NOTES]))


def _concerns_by_column(report: Report, brief: Brief) -> dict[str, Concern]:
    """Return the concerns by their columns, as the contract spells those. One about no known column is dropped."""
    names = [qualified(table.name, column.name) for table in (brief.base, *brief.tables) for column in table.columns]
    spellings = {name.lower(): name for name in names}
    concerns = {}
    for concern in report.concerns[:_MOST_CONCERNS]:
        if column := spellings.get(concern.column.strip().lower().removeprefix("base.")):
            concerns[column] = concern
    return concerns


def _record_summary(context: RoleContext, summary: Summary) -> None:
    lessons = tuple(lesson[:_LONGEST_LESSON] for lesson in summary.lessons[:_MOST_LESSONS])
    context.service.record(ev.Lessons(through=len(context.brief.rounds) - 1, lessons=lessons))
