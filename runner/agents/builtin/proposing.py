"""From an idea to what the supervisor is asked for."""

from typing import Any

from runner.agents import Wish
from runner.agents.builtin.ideas import Idea
from runner.records.candidates import Candidates, Output, select
from runner.records.proposal import Proposal

_MOST_CANDIDATES = 1000


def as_wish(idea: Idea, answers: tuple[int, ...] = ()) -> Wish | None:
    """Unless it was tried, is empty, or is out of scope."""
    brief, name = idea.ground.brief, idea.name[:120]
    scope, candidates = brief.contract.scope, None
    fields: dict[str, Any] = {"action": "add_features"} | idea.other
    if any(screen.name == name for screen in brief.screens):
        return None
    # What the clock cut short gets another go, and so does what is left of an idea that touched a leak.
    earlier = [r for r in brief.rounds if r.rule != "stopping.max_time" or r.round >= brief.opened_at]
    if any(round_.name == name and not round_.held for round_ in earlier):
        return None
    if idea.source:
        outputs = _new_outputs(idea)
        room = brief.contract.simplicity.max_features - len(idea.ground.recipe.inputs)
        if not outputs or room <= 0:
            return None
        if idea.keep and len(outputs) > idea.keep and brief.can_screen:
            candidates = Candidates(tuple(outputs[:_MOST_CANDIDATES]), idea.source, min(idea.keep, room))
        fields["sql"] = select(outputs[: min(idea.keep or room, room)], idea.source)
    if fields["action"] not in scope.actions or ("sql" in fields and "sql" not in scope.languages):
        return None
    code = "sql" if "sql" in fields else "args"
    if (
        not candidates
        and code in fields
        and any(r.proposal.get(code) == fields[code] and (code == "sql" or r.name == name) for r in earlier)
    ):
        return None
    parent = None if idea.ground.round is brief.champion else idea.ground.round.round
    proposal = Proposal(name=name, hypothesis=idea.hypothesis[:4000], parent=parent, answers=answers, **fields)
    return Wish(proposal, idea.family, candidates)


def _new_outputs(idea: Idea) -> list[Output]:
    recipe = idea.ground.recipe
    held = (name for round_ in idea.ground.brief.rounds for name in round_.held)
    taken = {name.lower() for name in (*recipe.inputs, *recipe.computed(), *held)}
    outputs = []
    for output in idea.outputs:
        if output.name.lower() not in taken:
            taken.add(output.name.lower())
            outputs.append(output)
    return outputs
