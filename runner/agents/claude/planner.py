"""The Planner turns the brief into hypotheses. Its tool holds them to what the supervisor demands."""

from collections.abc import Sequence

from pydantic import Field, field_validator

from runner.agents.claude import tools
from runner.agents.claude.client import Client, Tab
from runner.agents.claude.conversation import CallableTool, Conversation, GaveUp
from runner.agents.service import Answer, Service
from runner.errors import listed, suggestion
from runner.records.brief import Brief
from runner.records.events import Searched
from runner.records.idea_families import IDEA_FAMILIES, open_families

_OBJECTIONS = 3


class NoSearch(GaveUp):
    """A gateway may drop the search tool without a word."""


class Hypothesis(tools.Arguments):
    name: str = Field(min_length=1, description="Short, in snake_case.")
    hypothesis: str = Field(min_length=1, description="One sentence: what is true of the world, and why.")
    family: str = Field(
        description="; ".join(f"{n}: {what}" for n, what in IDEA_FAMILIES.items()),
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
    def _known(cls, family: str) -> str:
        if family not in IDEA_FAMILIES:
            raise ValueError(f'"{family}" is not a family. {suggestion(family, IDEA_FAMILIES)}')
        return family


class Plan(tools.Arguments):
    """Hands hypotheses to the Developers. Each is tested in a round of its own."""

    hypotheses: list[Hypothesis]


class Planner:
    def __init__(
        self, service: Service, brief: Brief, under_way: Sequence[Hypothesis], count: int, search: bool, is_nudged: bool
    ) -> None:
        self._service, self._brief, self._under_way, self._count = service, brief, under_way, count
        self._must_search, self._closed = search, closed_families(brief)
        taken = [*(r.answers for r in brief.rounds), *(d.proposal.get("answers", ()) for d in brief.queue)]
        answered = {number for numbers in (*taken, *(idea.answers for idea in under_way)) for number in numbers}
        self._open = [nudge.nudge for nudge in brief.nudges if nudge.nudge not in answered][-5:]
        self._objections, self._is_nudged = 0, is_nudged
        self._chosen: list[Hypothesis] = []

    def plan(self, client: Client, pages: Sequence[str], tab: Tab) -> list[Hypothesis]:
        offered = [
            *tools.looking(self._service),
            tools.trying(self._service)[1],
            CallableTool("plan", Plan, self._take),
        ]
        on_search = self._searched if self._must_search else None
        Conversation(client, "planner", pages, self._task(), offered, tab, on_search).run()
        return self._chosen

    def _task(self) -> str:
        lines = [f"Plan up to {self._count} hypotheses that differ from each other and from what was tried."]
        if self._under_way:
            lines += ["These are being written already:", *(f"- {i.name}: {i.hypothesis}" for i in self._under_way)]
        if self._open:
            lines.append(f"Open nudges: {listed(map(str, self._open))}. Answer them first, and say so in `answers`.")
        if self._closed:
            lines.append(f"The supervisor accepts nothing from these families now: {listed(self._closed, 20)}.")
        if self._must_search:
            lines.append("The supervisor demands a web search before this plan. Look for what won on similar problems.")
        return "\n".join(lines)

    def _searched(self, search: Searched) -> None:
        self._must_search = False
        self._service.record(search)

    def _take(self, given: Plan) -> Answer | None:
        if not given.hypotheses:
            raise GaveUp("it had no hypothesis")
        allowed = [idea for idea in given.hypotheses if idea.family not in self._closed]
        if self._must_search:
            return self._object("it did not search", "The supervisor demands a web search first. Call `web_search`.")
        if not allowed:
            others = listed((family for family in IDEA_FAMILIES if family not in self._closed), 20)
            return self._object("it kept to a closed family", f"Those families are closed. Choose from: {others}.")
        if self._is_nudged and self._open and not any(self._open[-1] in idea.answers for idea in allowed):
            self._is_nudged = False  # Not every nudge asks for an experiment.
            reminder = (
                f"Nothing answers nudge {self._open[-1]}. Answer it, or send the plan again if it asks for no test."
            )
            return Answer(reminder, ok=False)
        known = range(1, len(self._brief.nudges) + 1)
        for idea in sorted(allowed, key=lambda idea: not idea.answers)[: self._count]:
            kept = {"name": idea.name[:120], "hypothesis": idea.hypothesis[:2000], "hand_over": idea.hand_over[:200]}
            self._chosen.append(idea.model_copy(update=kept | {"answers": [n for n in idea.answers if n in known]}))
        return None

    def _object(self, why: str, demand: str) -> Answer:
        self._objections += 1
        if self._objections >= _OBJECTIONS:
            raise NoSearch(why) if self._must_search else GaveUp(why)
        return Answer(demand, ok=False)


def closed_families(brief: Brief) -> list[str]:
    """A plateau never closes the last family that the contract allows."""
    allowed = open_families(brief.contract.scope.actions, brief.python)
    fresh = [family for family in allowed if not brief.plateau or family not in brief.plateau.avoid]
    return [family for family in IDEA_FAMILIES if family not in (fresh or allowed)]
