"""The Planner turns the brief into hypotheses. Its tool holds them to what the supervisor demands."""

from collections.abc import Sequence

from pydantic import Field, field_validator

from runner.agents import tools
from runner.agents.claude.conversation import Conversation, GaveUp, RoleContext
from runner.agents.claude.web_search import FailedSearch, SearchOutcome
from runner.agents.service import ToolAnswer
from runner.errors import listed, suggestion
from runner.records.brief import Brief
from runner.records.events import Noted
from runner.records.idea_families import IDEA_FAMILIES, open_families
from runner.records.proposal import LONGEST_NAME

_OBJECTIONS_TO_GIVE_UP = 3
_MOST_OPEN_NUDGES = 5
_LONGEST_HYPOTHESIS = 2000
_LONGEST_HAND_OVER = 200


class NoSearch(GaveUp):
    """The Planner had to search, and did not or could not. A gateway may drop the search tool without a word."""


# One idea of a plan. The class has no docstring, since that would be sent to the model with the tool's schema.
class Hypothesis(tools.Arguments):
    name: str = Field(min_length=1, description="Short, in snake_case.")
    hypothesis: str = Field(min_length=1, description="One sentence: what is true of the world, and why.")
    family: str = Field(
        description="; ".join(f"{name}: {meaning}" for name, meaning in IDEA_FAMILIES.items()),
        json_schema_extra={"enum": [*IDEA_FAMILIES]},
    )
    experiment: str = Field("", description="For the Developer: what to compute, from which columns.")
    answers: list[int] = Field([], description="The numbers of the nudges that it answers.")
    hand_over: str = Field(
        "",
        description="For mechanical work, in place of an experiment: `tuning`, `pruning`, `enumeration`, "
        "or the name of a table or a column to enumerate features of. The built-in agent then writes the proposal.",
    )

    @field_validator("family")
    @classmethod
    def _known_family(cls, family: str) -> str:
        if family not in IDEA_FAMILIES:
            raise ValueError(f'"{family}" is not a family. {suggestion(family, IDEA_FAMILIES)}')
        return family


class Plan(tools.Arguments):
    """Hands hypotheses to the Developers. Each is tested in a round of its own."""

    hypotheses: list[Hypothesis]


class Planner:
    """The conversation that makes one plan."""

    def __init__(
        self,
        context: RoleContext,
        under_way: Sequence[Hypothesis],
        *,
        most_ideas: int,
        must_search: bool,
        is_nudged: bool,
    ) -> None:
        """`under_way` are the ideas that Developers are writing. `is_nudged` says that a nudge is new to this plan."""
        self._context = context
        self._under_way = under_way
        self._most_ideas = most_ideas
        self._must_search = must_search
        self._why_unsearched = "it did not search"
        self._owes_reminder_of_nudge = is_nudged
        self._closed_families = _closed_families(context.brief)
        self._open_nudges = _open_nudges(context.brief, under_way)
        self._objections = 0
        self._chosen: list[Hypothesis] = []

    def plan(self) -> list[Hypothesis]:
        """Hold the conversation, and return the ideas of the plan that was accepted."""
        service = self._context.service
        offered = [
            *(tool.of(service) for tool in tools.LAB_TOOLS if tool is not tools.DRY_RUN),
            tools.CallableTool("plan", Plan, self._take_plan),
        ]
        on_search = self._note_search if self._must_search else None
        Conversation(self._context, "planner", self._task(), offered, on_search=on_search).run()
        return self._chosen

    def _task(self) -> str:
        lines = [f"Plan up to {self._most_ideas} hypotheses that differ from each other and from what was tried."]
        if self._under_way:
            lines.append("These are being written already:")
            lines += [f"- {idea.name}: {idea.hypothesis}" for idea in self._under_way]
        if self._open_nudges:
            numbers = listed(str(number) for number in self._open_nudges)
            lines.append(f"Open nudges: {numbers}. Answer them first, and say so in `answers`.")
        if self._closed_families:
            families = listed(self._closed_families, 20)
            lines.append(f"The supervisor accepts nothing from these families now: {families}.")
        if self._must_search:
            lines.append("The supervisor demands a web search before this plan. Look for what won on similar problems.")
        return "\n".join(lines)

    def _note_search(self, search: SearchOutcome) -> None:
        """Journal what came of a search. One that failed does not meet the demand for a search."""
        if isinstance(search, FailedSearch):
            self._why_unsearched = f"its searches failed ({search.error_code})"
            text = f'The web search for "{search.query}" failed: {search.error_code}.'
            self._context.service.record(Noted(text=text))
            return
        self._must_search = False
        self._context.service.record(search)

    def _take_plan(self, plan: Plan) -> ToolAnswer | None:
        """Accept a plan's allowed ideas, those that answer a nudge first, or answer with what the plan lacks."""
        if not plan.hypotheses:
            raise GaveUp("it had no hypothesis")
        if self._must_search:
            return self._object(self._why_unsearched, "The supervisor demands a web search first. Call `web_search`.")
        allowed = [idea for idea in plan.hypotheses if idea.family not in self._closed_families]
        if not allowed:
            others = listed((family for family in IDEA_FAMILIES if family not in self._closed_families), 20)
            return self._object("it kept to a closed family", f"Those families are closed. Choose from: {others}.")
        if reminder := self._remind_of_nudge(allowed):
            return reminder
        answers_first = sorted(allowed, key=lambda idea: not idea.answers)
        self._chosen = [_within_bounds(idea, self._context.brief) for idea in answers_first[: self._most_ideas]]
        return None

    def _object(self, why: str, demand: str) -> ToolAnswer:
        """Return a demand as the tool's answer, or give up if the Planner has had too many."""
        self._objections += 1
        if self._objections < _OBJECTIONS_TO_GIVE_UP:
            return ToolAnswer(demand, ok=False)
        if self._must_search:
            raise NoSearch(why)
        raise GaveUp(why)

    def _remind_of_nudge(self, ideas: list[Hypothesis]) -> ToolAnswer | None:
        """Return a reminder if no idea answers a new nudge, but only once: not every nudge asks for an experiment."""
        if not self._owes_reminder_of_nudge or not self._open_nudges:
            return None
        latest = self._open_nudges[-1]
        if any(latest in idea.answers for idea in ideas):
            return None
        self._owes_reminder_of_nudge = False
        reminder = f"Nothing answers nudge {latest}. Answer it, or send the plan again if it asks for no test."
        return ToolAnswer(reminder, ok=False)


def _closed_families(brief: Brief) -> list[str]:
    """Return the families of idea that the contract or a plateau rules out. A plateau never closes the last ones."""
    allowed = open_families(brief.contract.scope.actions, brief.python)
    if brief.plateau:
        allowed = [family for family in allowed if family not in brief.plateau.avoid] or allowed
    return [family for family in IDEA_FAMILIES if family not in allowed]


def _open_nudges(brief: Brief, under_way: Sequence[Hypothesis]) -> list[int]:
    """Return the numbers of the latest nudges that no round, queued proposal or idea under way answers."""
    answered: set[int] = set()
    for round_ in brief.rounds:
        answered.update(round_.answers)
    for drafted in brief.queue:
        answered.update(drafted.proposal.get("answers", ()))
    for idea in under_way:
        answered.update(idea.answers)
    return [nudge.nudge for nudge in brief.nudges if nudge.nudge not in answered][-_MOST_OPEN_NUDGES:]


def _within_bounds(idea: Hypothesis, brief: Brief) -> Hypothesis:
    """Return an idea with its texts cut to length, and without answers to nudges that do not exist."""
    changes = {
        "name": idea.name[:LONGEST_NAME],
        "hypothesis": idea.hypothesis[:_LONGEST_HYPOTHESIS],
        "hand_over": idea.hand_over[:_LONGEST_HAND_OVER],
        "answers": [number for number in idea.answers if 1 <= number <= len(brief.nudges)],
    }
    return idea.model_copy(update=changes)
