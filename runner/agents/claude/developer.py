"""From one hypothesis to a proposal: the Developer writes and repairs it, and the Reviewer may send it back."""

import contextlib
import json
from collections.abc import Sequence
from typing import Any

from pydantic import ValidationError

from runner.agents.claude import tools
from runner.agents.claude.client import Client, Tab
from runner.agents.claude.conversation import CallableTool, Conversation, GaveUp
from runner.agents.claude.planner import Hypothesis
from runner.agents.claude.wire import Rejected, Unavailable
from runner.agents.service import Answer, OutOfMoney, Service
from runner.errors import counted
from runner.records.brief import Brief
from runner.records.idea_families import FITTED, family_of_action
from runner.records.proposal import Proposal

REPAIRS, SEND_BACKS = 3, 2


class Propose(tools.Experiment):
    """Sends the proposal for a dry run, a review and then its round. If it comes back, mend it and call this again."""


class Review(tools.Arguments):
    """Lets the proposal have its round, or sends it back to the Developer."""

    approve: bool
    reason: str = ""


class Developer:
    def __init__(self, client: Client, service: Service, idea: Hypothesis, pages: Sequence[str], tab: Tab) -> None:
        self._client, self._service, self._idea, self._pages, self._tab = client, service, idea, pages, tab
        self._proposal: dict[str, Any] | None = None
        self._errors = self._send_backs = 0
        self._state = ""

    def develop(self) -> tuple[dict[str, Any], list[str]]:
        """The proposal and notes on it. One that still fails is returned too: only the supervisor gives a verdict."""
        idea, service = self._idea, self._service
        task = f"Implement this and call `propose`.\n\n{_described(idea)}"
        offered = [*tools.looking(service), *tools.trying(service), CallableTool("propose", Propose, self._propose)]
        try:
            Conversation(self._client, "developer", self._pages, task, offered, self._tab).run()
        except (GaveUp, Rejected, Unavailable, OutOfMoney):
            if self._proposal is None:
                raise
        assert self._proposal is not None
        repaired = self._errors - self._state.startswith("It still failed")
        notes = [f"The Developer made {counted(repaired, 'repair')}."] * bool(repaired)
        notes += [f"The Reviewer sent it back {counted(self._send_backs, 'time')}."] * bool(self._send_backs)
        return self._proposal, notes + [self._state] * bool(self._state)

    def _propose(self, given: Propose) -> Answer | None:
        idea = self._idea
        written = given.written(idea.name) | {"hypothesis": idea.hypothesis, "answers": idea.answers}
        if objection := repeats(written, self._service.brief()) or _strays(idea, given):
            self._errors += 1
            if self._errors > REPAIRS:
                raise GaveUp("it repeated itself or strayed from the plan")
            return Answer(objection, ok=False)
        self._proposal, trial = written, self._service.dry_run(written)
        if not trial.ok:
            self._errors, self._state = self._errors + 1, "It still failed its dry run."
            return trial if self._errors <= REPAIRS else None
        self._state = "It was not reviewed."
        review = self._review(written, trial.text)
        self._state = "" if review.approve else f"The Reviewer still objects: {review.reason[:400]}"
        if review.approve or self._send_backs >= SEND_BACKS:
            return None
        self._send_backs += 1
        return Answer(f"The Reviewer sends it back: {review.reason[:4000]}", ok=False)

    def _review(self, written: dict[str, Any], trial: str) -> Review:
        reviews: list[Review] = []
        code = "\n".join(
            f"{key}: {value}" for key, value in written.items() if key not in ("name", "hypothesis", "answers")
        )
        task = f"Review this, and call `review`.\n\n{_described(self._idea)}\n\nProposal:\n{code}\n\nDry run:\n{trial}"
        offered = [tools.looking(self._service)[0], CallableTool("review", Review, reviews.append)]
        Conversation(self._client, "reviewer", self._pages[:1], task, offered, self._tab).run()
        return reviews[0]


def repeats(written: dict[str, Any], brief: Brief) -> str:
    """Which round has tried this already, in words. Only features stay the same experiment under a new champion."""
    since = 0 if written["action"] == "add_features" else brief.champion.round
    essence = _essence(written)
    for round_ in brief.rounds[since:]:
        if round_.rule != "stopping.max_time" and _essence(round_.proposal) == essence:
            return f"Round {round_.round} was this very proposal, and was {round_.verdict}. Send a different one."
    is_queued = any(_essence(drafted.proposal) == essence for drafted in brief.queue)
    return "This very proposal is waiting for its round. Send a different one." * is_queued


def _essence(written: dict[str, Any]) -> str:
    with contextlib.suppress(ValidationError):
        written = Proposal.model_validate(written).as_json()
    kept = {key: value for key, value in written.items() if key not in ("name", "hypothesis", "answers")}
    return json.dumps(kept | {"sql": str(kept.get("sql", "")).split()}, sort_keys=True)


def _strays(idea: Hypothesis, given: Propose) -> str:
    """As far as code can tell, whether it is of another family than was planned, which would dodge a plateau."""
    actual = family_of_action(given.action)
    if (actual or idea.family in ("model", "ensemble", "cleaning", "simplification")) and actual != idea.family:
        return f"The plan is of the family {idea.family}, and {given.action} is not."
    if idea.family in FITTED and not (given.tool or "def fit" in given.python):
        return (
            f"An idea of the family {idea.family} learns from other rows: write `fit` and `transform`, or use a tool."
        )
    return ""


def _described(idea: Hypothesis) -> str:
    return f"Name: {idea.name}\nFamily: {idea.family}\nHypothesis: {idea.hypothesis}\nExperiment: {idea.experiment}"
