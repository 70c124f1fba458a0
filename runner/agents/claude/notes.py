"""The two roles that write for the others: the Reader, once, and the Summarizer, every few rounds."""

from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from runner.agents.claude import tools
from runner.agents.claude.client import Client, Tab
from runner.agents.claude.conversation import CallableTool, Conversation
from runner.agents.service import Service
from runner.records import events as ev
from runner.records.brief import Brief
from runner.records.recipe import qualified

_NOTES, _CONCERNS, _LESSONS, _LESSON = 2400, 20, 12, 320
_ADVICE = {
    "leak": "may be recorded after the decision",
    "protected": "may be a protected attribute, or stand for one",
}


class Concern(tools.Arguments):
    column: str = Field(description="As `column` for base, else `table.column`.")
    kind: Literal["leak", "protected"]
    why: str


class Report(tools.Arguments):
    """Hands your notes to the team, and your concerns to the model's owner."""

    notes: str = Field(min_length=1, description=f"At most {_NOTES:,} characters.")
    concerns: tuple[Concern, ...] = ()


class Summary(tools.Arguments):
    """Replaces the lessons in the brief."""

    lessons: list[str] = Field(min_length=1, description=f"At most {_LESSONS}, of {_LESSON} characters each.")


def read(client: Client, service: Service, brief: Brief, pages: Sequence[str], tab: Tab) -> None:
    names = [qualified(table.name, column.name) for table in (brief.base, *brief.tables) for column in table.columns]
    spelled = {name.lower(): name for name in names}

    def report(given: Report) -> None:
        concerns = {spelled.get(c.column.strip().lower().removeprefix("base.")): c for c in given.concerns[:_CONCERNS]}
        for column, concern in concerns.items():
            if column:
                reason = (
                    f'The Reader thinks that "{column}" {_ADVICE[concern.kind]}: {concern.why[:300].rstrip(".")}. '
                    "It stays in use unless you list it in `scope.forbidden_columns`."
                )
                service.record(ev.Warned(rule="agent.reader", reason=reason, columns=(column,)))
        service.record(ev.Reading(notes=given.notes[:_NOTES]))

    task = "Read the task and the data above, then call `report`."
    Conversation(
        client, "reader", pages[:1], task, [tools.looking(service)[0], CallableTool("report", Report, report)], tab
    ).run()


def summarize(client: Client, service: Service, brief: Brief, pages: Sequence[str], tab: Tab) -> None:
    def keep(given: Summary) -> None:
        lessons = tuple(lesson[:_LESSON] for lesson in given.lessons[:_LESSONS])
        service.record(ev.Lessons(through=len(brief.rounds) - 1, lessons=lessons))

    task = f"The lessons above cover the rounds up to {brief.summaries.through}. Bring them up to date with `summary`."
    Conversation(
        client, "summarizer", pages, task, [tools.looking(service)[1], CallableTool("summary", Summary, keep)], tab
    ).run()
