"""The library's next models, for cores that the round under way leaves free."""

from collections.abc import Sequence
from dataclasses import replace

from runner.agents import AgentProposal
from runner.agents.builtin import own_rounds, scheduler
from runner.agents.builtin.parent_round import ParentRound
from runner.agents.builtin.plan import TimePlan
from runner.records.brief import Brief
from runner.records.events import Round

_OFFERS_TO_CHOOSE_FROM = 4
_FEWEST_SECONDS = 1.0
"""A quicker round is mostly the supervisor's own work, which no spare core can take over."""


def next_on_the_side(brief: Brief, seconds: float, under_way: Sequence[AgentProposal]) -> AgentProposal | None:
    """Return the model that the library would get next, were these proposals to come first and earn nothing.

    Where only time limits the run, it gets a round whenever it is ready. Otherwise the order of the rounds must not
    depend on the machine, so it is only a guess at what will be proposed, and none is made while features go first.
    """
    brief = _as_if_played(brief, seconds, [one for one in under_way if one.changes_only_the_model])
    plan = TimePlan(brief, seconds)
    best = ParentRound.best(brief)
    needs_no_turn = not brief.contract.limits_rounds
    if plan.wants_features and not needs_no_turn:
        return None
    offers = list(scheduler.library_offers(plan, best))
    if plan.wants_features and brief.contract.resources.worker_count <= brief.contract.evaluation.folds:
        # Only the gaps between fits are spare, and a dear model would never be finished in those.
        offers = sorted(offers[:_OFFERS_TO_CHOOSE_FROM], key=lambda offer: offer.cost)
    for offer in offers:
        if not offer.changes_only_the_model or offer.cost * plan.record.seconds_for_a_cv < _FEWEST_SECONDS:
            continue
        parent = brief.champion.round if offer.proposal.parent is None else offer.proposal.parent
        return replace(
            offer,
            proposal=offer.proposal.model_copy(update={"parent": parent}),
            needs_no_turn=needs_no_turn and offer.only_for_the_library,
        )
    return None


def _as_if_played(brief: Brief, seconds: float, proposals: Sequence[AgentProposal]) -> Brief:
    record = TimePlan(brief, seconds).record
    rounds = list(brief.rounds)
    for one in proposals:
        rounds.append(
            Round(
                round=len(rounds),
                author=own_rounds.AUTHOR,
                proposal=one.proposal.as_json(),
                parent=one.proposal.parent,
                arm=one.arm,
                verdict="rejected",
                rule="promotion",
                reason="",
                champion=rounds[-1].champion,
                seconds=0,
                seconds_aside=one.cost * record.seconds_for_a_cv,
                work=one.cost * record.work_of_a_cv,
            )
        )
    return replace(brief, rounds=tuple(rounds))
