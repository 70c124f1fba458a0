"""Counts the variants from which a challenger's author could pick, where picking used the very rows that score it."""

from runner.contract import editions
from runner.rounds.challenger import Challenger
from runner.rounds.context import RoundContext


def looks_at_the_scored_rows(challenger: Challenger, context: RoundContext) -> int:
    """Return how many variants the promotion test must allow for. It is 1 wherever discovery rows are kept apart."""
    splits = context.evaluator.splits
    if len(splits.discovery) < len(splits.development) or context.contract.edition < editions.VARIANTS_RAISE_THE_BAR:
        return 1
    state = context.state
    # The built-in search may build on what another agent picked, and so may that agent.
    branch = []
    number: int | None = challenger.parent_round
    while number is not None and number > context.champion_round:
        branch.append(state.rounds[number])
        number = state.rounds[number].parent
    candidates = challenger.attempt.candidates + sum(round_.candidates for round_ in branch)
    if not (challenger.attempt.entry.is_from_outside or any(round_.is_from_outside for round_ in branch)):
        return max(candidates, 1)
    return max(candidates + sum(experiment.variants for experiment in state.experiments), 1)
