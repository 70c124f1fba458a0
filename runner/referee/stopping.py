"""When a run is over."""

from dataclasses import dataclass

from runner.contract.units import format_seconds
from runner.errors import counted
from runner.records.state import RunState
from runner.records.text import figure


@dataclass(frozen=True)
class Stop:
    rule: str
    reason: str


ASKED = Stop("stop", "A person asked the run to stop.")
NO_IDEAS = Stop("stopping.on_plateau", "The agent has no idea left that the contract allows.")


def out_of_time(state: RunState) -> Stop:
    limit = format_seconds(state.contract.stopping.max_time)
    return Stop("stopping.max_time", f"Of the {limit} allowed, only the time for the final model was left.")


def on_plateau(state: RunState) -> bool:
    return state.stale_rounds >= state.contract.stopping.patience


def by_record(state: RunState, is_owed_a_round: bool) -> Stop | None:
    """The rules that the journal alone decides. A plateau does not hold back what an amendment asked for."""
    contract, stopping = state.contract, state.contract.stopping
    score = state.champion.champion.score
    if stopping.target is not None and contract.evaluation.sign * (score - stopping.target) >= 0:
        return Stop(
            "stopping.target", f"The champion's score, {figure(score)}, has reached the target of {stopping.target:g}."
        )
    if state.rounds_used >= stopping.max_rounds:
        return Stop("stopping.max_rounds", f"The limit of {counted(stopping.max_rounds, 'round')} is reached.")
    if state.cost_usd and state.cost_usd >= contract.resources.max_cost_usd:
        return Stop("resources.max_cost_usd", f"The limit of ${contract.resources.max_cost_usd:g} is spent.")
    if on_plateau(state) and stopping.on_plateau == "stop" and not is_owed_a_round:
        return Stop("stopping.patience", f"Nothing was promoted in the last {counted(state.stale_rounds, 'round')}.")
    return None
