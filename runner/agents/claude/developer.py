"""From one hypothesis to a proposal: the Developer writes and repairs it, and the Reviewer may send it back."""

import contextlib
import json
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from runner.agents import tools
from runner.agents.claude.conversation import Conversation, GaveUp, RoleContext
from runner.agents.claude.messages import ApiUnavailable, RequestRejected
from runner.agents.claude.planner import Hypothesis
from runner.agents.service import OutOfMoney, ToolAnswer
from runner.contract.actions import ACTIONS
from runner.errors import counted
from runner.records.brief import Brief
from runner.records.idea_families import FITTED_IDEA_FAMILIES, family_of_action
from runner.records.proposal import Proposal

_MOST_REPAIRS = 3
"""The Developer's prompt gives this number too."""
_MOST_SEND_BACKS = 2
_LONGEST_OBJECTION_TO_THE_DEVELOPER = 4000
_LONGEST_OBJECTION_IN_THE_JOURNAL = 400


class Propose(tools.ProposalFields):
    """Sends the proposal for a dry run, a review and then its round. If it comes back, mend it and call this again."""


class Review(tools.Arguments):
    """Lets the proposal have its round, or sends it back to the Developer."""

    approve: bool
    reason: str = ""


@dataclass(frozen=True)
class WrittenProposal:
    """A proposal as Claude wrote it, valid or not, with notes for the journal on how it came about."""

    written: dict[str, Any]
    notes: tuple[str, ...] = ()


class Developer:
    """The conversation that writes one proposal, and the Reviewer's conversations about it."""

    def __init__(self, context: RoleContext, idea: Hypothesis) -> None:
        self._context = context
        self._idea = idea
        self._latest: dict[str, Any] | None = None
        """The latest proposal that was new and kept to the plan."""
        self._fails_dry_run = False
        self._caveat = ""
        """What the journal should say against that proposal, if anything."""
        self._errors = 0
        self._send_backs = 0

    def develop(self) -> WrittenProposal:
        """Return the latest proposal, even one that still fails: only the supervisor gives a verdict."""
        service = self._context.service
        task = f"Implement this and call `propose`.\n\n{_described(self._idea)}"
        offered = [
            *(tool.of(service) for tool in (*tools.LAB_TOOLS, tools.SCREEN)),
            tools.CallableTool("propose", Propose, self._take_proposal),
        ]
        try:
            Conversation(self._context, "developer", task, offered).run()
        except (GaveUp, RequestRejected, ApiUnavailable, OutOfMoney):
            if self._latest is None:
                raise
        assert self._latest is not None
        return WrittenProposal(self._latest, self._notes())

    def _notes(self) -> tuple[str, ...]:
        notes = []
        repairs = self._errors - 1 if self._fails_dry_run else self._errors
        if repairs:
            notes.append(f"The Developer made {counted(repairs, 'repair')}.")
        if self._send_backs:
            notes.append(f"The Reviewer sent it back {counted(self._send_backs, 'time')}.")
        if self._caveat:
            notes.append(self._caveat)
        return tuple(notes)

    def _take_proposal(self, proposed: Propose) -> ToolAnswer | None:
        """Check a proposal, run it dry and have it reviewed. Return what to mend, or None to end the conversation."""
        idea = self._idea
        service = self._context.service
        written = proposed.as_proposal(idea.name) | {"hypothesis": idea.hypothesis, "answers": idea.answers}
        if objection := objection_to_repeat(written, service.brief()) or _objection_to_family(proposed, idea):
            self._errors += 1
            if self._errors > _MOST_REPAIRS:
                raise GaveUp("it repeated itself or strayed from the plan")
            return ToolAnswer(objection, ok=False)
        dry_run = service.dry_run(written)
        self._latest = written
        self._fails_dry_run = not dry_run.ok
        if dry_run.ok:
            return self._submit_to_review(written, dry_run.text)
        self._errors += 1
        self._caveat = "It still failed its dry run."
        return dry_run if self._errors <= _MOST_REPAIRS else None

    def _submit_to_review(self, written: dict[str, Any], dry_run_report: str) -> ToolAnswer | None:
        """Return the Reviewer's objection, or None if it has none or has sent the proposal back often enough."""
        # This stands if the Reviewer's conversation fails.
        self._caveat = "It was not reviewed."
        review = self._review(written, dry_run_report)
        if review.approve:
            self._caveat = ""
            return None
        self._caveat = f"The Reviewer still objects: {review.reason[:_LONGEST_OBJECTION_IN_THE_JOURNAL]}"
        if self._send_backs >= _MOST_SEND_BACKS:
            return None
        self._send_backs += 1
        return ToolAnswer(
            f"The Reviewer sends it back: {review.reason[:_LONGEST_OBJECTION_TO_THE_DEVELOPER]}", ok=False
        )

    def _review(self, written: dict[str, Any], dry_run_report: str) -> Review:
        code = "\n".join(f"{key}: {value}" for key, value in _what_it_does(written).items())
        task = (
            f"Review this, and call `review`.\n\n{_described(self._idea)}\n\n"
            f"Proposal:\n{code}\n\nDry run:\n{dry_run_report}"
        )
        reviews: list[Review] = []
        offered = [tools.PROFILE.of(self._context.service), tools.CallableTool("review", Review, reviews.append)]
        Conversation(self._context, "reviewer", task, offered, shows_current_page=False).run()
        return reviews[0]


def objection_to_repeat(written: dict[str, Any], brief: Brief) -> str | None:
    """Return an objection if a round or the queue has had this very proposal.

    Only new features stay the same experiment under a new champion, so anything else may come again after a promotion.
    """
    first_round = 0 if written["action"] == "add_features" else brief.champion.round
    fingerprint = _fingerprint(written)
    for round_ in brief.rounds[first_round:]:
        may_have_more_time = round_.rule == "stopping.max_time" and round_.round < brief.opened_at
        earlier = round_.template or round_.proposal
        if brief.contract.searches_meanwhile and "parent" not in written:
            earlier = {key: value for key, value in earlier.items() if key != "parent"}
        if not may_have_more_time and _fingerprint(earlier) == fingerprint:
            return f"Round {round_.round} was this very proposal, and was {round_.verdict}. Send a different one."
    if any(_fingerprint(drafted.proposal) == fingerprint for drafted in brief.queue):
        return "This very proposal is waiting for its round. Send a different one."
    return None


def _fingerprint(written: dict[str, Any]) -> str:
    """Return a text that is the same for proposals that differ only in their words, or in the spacing of their SQL."""
    with contextlib.suppress(ValidationError):
        written = Proposal.model_validate(written).as_json()
    fields = _what_it_does(written)
    fields["sql"] = str(fields.get("sql", "")).split()
    return json.dumps(fields, sort_keys=True)


def _what_it_does(written: dict[str, Any]) -> dict[str, Any]:
    """Return a proposal's fields, but for those that only describe it."""
    return {key: value for key, value in written.items() if key not in ("name", "hypothesis", "answers")}


def _objection_to_family(proposed: Propose, idea: Hypothesis) -> str | None:
    """Return an objection if a proposal is plainly not of the planned family, which would dodge a plateau."""
    has_an_action_of_its_own = any(action.idea_family == idea.family for action in ACTIONS.values())
    expected_family = idea.family if has_an_action_of_its_own else None
    if family_of_action(proposed.action) != expected_family:
        return f"The plan is of the family {idea.family}, and {proposed.action} is not."
    if idea.family in FITTED_IDEA_FAMILIES and not (proposed.tool or "def fit" in proposed.python):
        return (
            f"An idea of the family {idea.family} learns from other rows: write `fit` and `transform`, or use a tool."
        )
    return None


def _described(idea: Hypothesis) -> str:
    return f"Name: {idea.name}\nFamily: {idea.family}\nHypothesis: {idea.hypothesis}\nExperiment: {idea.experiment}"
