"""Picks the next proposal. The plan says whether it is for features or the library, and the arms' records which.

An arm's share of the time follows the square of its promise, so none is starved and none that has stopped paying
keeps its turn.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

from runner.agents import AgentProposal
from runner.agents.builtin import arms
from runner.agents.builtin.arms import Arm
from runner.agents.builtin.grammar.vocabulary import FeatureVocabulary
from runner.agents.builtin.ideas import ensembles
from runner.agents.builtin.parent_round import ParentRound
from runner.agents.builtin.plan import GROWTH_OF_A_STRETCH, TimePlan
from runner.agents.builtin.proposing import as_proposal, first_proposal
from runner.contract.units import format_seconds
from runner.records.brief import Brief
from runner.records.text import figure

_USUAL_COST = 2.0
_STRETCHES_OF_EVIDENCE = 2
_MOST_FRUITLESS_SCREENS = 30


def next_proposal(brief: Brief, seconds: float) -> AgentProposal | None:
    """Return the proposal that the plan and the arms' records call for, or None if there is no time for any."""
    plan = TimePlan(brief, seconds)
    best = ParentRound.best(brief)
    if blend := first_proposal(ensembles.second_choice(best)):
        return blend
    ensemble = first_proposal(ensembles.selection(best))
    if ensemble and plan.wants_an_ensemble:
        return ensemble
    offer = next(_offers(plan, best), None)
    return replace(offer, reserve=plan.reserve) if offer else ensemble


def _offers(plan: TimePlan, best: ParentRound) -> Iterator[AgentProposal]:
    vocabulary = FeatureVocabulary(best)
    yield from _offer_of(arms.essentials(best), plan)
    if plan.wants_features:
        if plan.wants_a_quicker_model:
            yield from _offer_of(arms.quick_model(best), plan)
        elif plan.has_time_for_a_steady_model:
            yield from _offer_of(arms.steady_model(best), plan)
        yield from _offer_of(arms.opening(vocabulary), plan)
        yield from _of_features(plan, best)
        yield from library_offers(plan, best)
    else:
        # A quick model's features deserve a careful one before anything else is tried.
        yield from _offer_of(arms.careful_model(best), plan)
        yield from library_offers(plan, best)
        yield from _of_features(plan, best)


def _of_features(plan: TimePlan, best: ParentRound) -> Iterator[AgentProposal]:
    """Yield the offers of the arms of features, the most deserving first. An arm draws only when its turn comes."""
    record = plan.record
    latest = record.tries[-_MOST_FRUITLESS_SCREENS:]
    if not plan.by_the_clock and len(latest) == _MOST_FRUITLESS_SCREENS and not any(one.round for one in latest):
        return
    vocabulary = FeatureVocabulary(ParentRound(best.brief, best.brief.tree.parent()))
    of_features = arms.of_features(vocabulary)
    for arm in sorted(of_features, key=lambda arm: -_desert(arm, record.next_cost(arm.name, _USUAL_COST), plan)):
        yield from _offer_of(arm, plan)


def library_offers(plan: TimePlan, best: ParentRound) -> Iterator[AgentProposal]:
    """Yield the next model of each arm of the library, the most deserving first."""
    of_the_library = arms.of_the_library(FeatureVocabulary(best), plan.record.cost_of)
    offers = [(arm, offer) for arm in of_the_library for offer in _offer_of(arm, plan)]
    offers.sort(key=lambda pair: -_desert(pair[0], pair[1].cost, plan))
    # Promoted alone, the luckiest of many models would set a bar that no ensemble could be shown to beat.
    waits = ensembles.can_select(best.brief.contract) and plan.ends_with_an_ensemble
    yield from (replace(offer, only_for_the_library=waits) for _, offer in offers)


def _desert(arm: Arm, cost: float, plan: TimePlan) -> float:
    return plan.record.promise(arm.name, arm.prior) ** 2 / (plan.record.spent(arm.name) + cost)


def _offer_of(arm: Arm, plan: TimePlan) -> Iterator[AgentProposal]:
    """Yield the arm's first idea that is untried and that there is time for, if it has one."""
    for idea in arm.ideas():
        cost = idea.cost if arm.knows_its_costs else plan.record.next_cost(arm.name, idea.cost)
        if plan.affords(cost) and (proposal := as_proposal(idea)):
            yield replace(proposal, cost=cost)
            return


def evidence_to_stop(brief: Brief) -> str | None:
    """Return the evidence that the rest of the run would gain less than `min_gain`, if a stretch has just given it.

    Gains slow down as a search goes on. So each further tripling of its age is taken to gain no more than the mean
    of the last two.
    """
    plan = TimePlan(brief, math.inf)
    record = plan.record
    ensembles_at = [place for place, one in enumerate(record.tries) if one.arm == ensembles.ARM]
    own_tries = [place for place, one in enumerate(record.tries) if one.arm]
    if not plan.by_the_clock or plan.stretch <= _STRETCHES_OF_EVIDENCE or ensembles_at[-1:] != own_tries[-1:]:
        return None
    if any(one.round and one.round.is_from_outside for one in record.tries[max(own_tries, default=0) :]):
        return None  # What another agent has brought since is new material.
    earlier_end = plan.ends[plan.stretch - 1 - _STRETCHES_OF_EVIDENCE]
    then = next((place for place in ensembles_at[:-1] if plan.ages[place] >= earlier_end), None)
    if then is None:
        return None
    sign = brief.contract.evaluation.sign

    def best_merit(until: int) -> float:
        rounds = [one.round for one in record.tries[: until + 1] if one.round]
        closing = [round_.score for round_ in rounds if round_.arm == ensembles.ARM and round_.score is not None]
        return max(sign * score for score in [rounds[-1].champion.score, *closing])

    gained = max(best_merit(len(record.tries)) - best_merit(then), 0)
    triplings_made = math.log(plan.ages[-1] / plan.ages[then], GROWTH_OF_A_STRETCH)
    triplings_left = math.log(brief.contract.stopping.max_time / plan.ages[-1], GROWTH_OF_A_STRETCH)
    to_be_had = gained / triplings_made * max(triplings_left, 0)
    score = brief.champion.champion.score
    min_gain = brief.contract.promotion.min_gain.of(score)
    if to_be_had >= min_gain:
        return None
    return (
        f"The last {format_seconds(plan.ages[-1] - plan.ages[then])} of {format_seconds(plan.ages[-1])} gained "
        f"{figure(gained, like=score)}. At that pace the time left would gain {figure(to_be_had, like=score)}, "
        f"which is under the `min_gain` of {figure(min_gain, like=score)}."
    )
