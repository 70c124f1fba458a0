"""When a run is over."""

from dataclasses import dataclass

from runner.contract.schema import Contract
from runner.contract.units import format_seconds
from runner.errors import counted
from runner.records.state import RunState
from runner.records.text import figure


@dataclass(frozen=True)
class Stop:
    """The rule that ends a run, and the reason for the journal."""

    rule: str
    reason: str


COST_RULE = "resources.max_cost_usd"
"""The rule of a run that stopped for want of money."""
MOST_FAIRER_MODELS_FITTED = 8
_SHARE_OF_TIME_FOR_FAIRER_MODELS = 0.1

ASKED = Stop("stop", "A person asked the run to stop.")
SETTLED = Stop(
    "choice", "The model was chosen or refitted, so no search follows unless `max_rounds` or `max_time` is raised."
)
NO_IDEAS = Stop("stopping.on_plateau", "The agent has no idea left that the contract allows.")


def seconds_for_fairer_models(contract: Contract, round_seconds: float) -> float:
    """Return how much of `max_time` is kept for the search for fairer models, given what the champion's CV takes."""
    if not contract.audit.protected or contract.evaluation.is_regression:
        return 0.0
    return min(_SHARE_OF_TIME_FOR_FAIRER_MODELS * contract.stopping.max_time, MOST_FAIRER_MODELS_FITTED * round_seconds)


def out_of_time(state: RunState) -> Stop:
    """Return the stop of a run that has no time for another round."""
    limit = format_seconds(state.contract.stopping.max_time)
    return Stop("stopping.max_time", f"Of the {limit} allowed, only the time for the final model was left.")


def out_of_money(state: RunState) -> Stop:
    """Return the stop of a run that cannot pay for another call to Claude."""
    spent = state.spending.total
    limit = state.contract.resources.max_cost_usd
    return Stop(COST_RULE, f"${spent:.2f} of the ${limit:g} allowed is spent, and another call could go over.")


def on_plateau(state: RunState) -> bool:
    """Return whether the rounds since the last promotion have used up the contract's `patience`."""
    return state.stale_rounds >= state.contract.stopping.patience


def called_for_by_journal(state: RunState, is_owed_a_round: bool) -> Stop | None:
    """Return the stop that the journal alone calls for: by a choice, the target, the limit on rounds, or `patience`.

    A plateau does not hold back a round that an amendment asked for.
    """
    stopping = state.contract.stopping
    score = state.champion.champion.score
    if state.is_settled:
        return SETTLED
    if stopping.target is not None and state.contract.evaluation.sign * (score - stopping.target) >= 0:
        reason = f"The champion's score, {figure(score)}, has reached the target of {stopping.target:g}."
        return Stop("stopping.target", reason)
    if state.rounds_used >= stopping.max_rounds:
        return Stop("stopping.max_rounds", f"The limit of {counted(stopping.max_rounds, 'round')} is reached.")
    if on_plateau(state) and stopping.on_plateau == "stop" and not is_owed_a_round:
        return Stop("stopping.patience", f"Nothing was promoted in the last {counted(state.stale_rounds, 'round')}.")
    return None
