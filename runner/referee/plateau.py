"""What the supervisor demands of an agent that has stalled. Asking it to notice by itself does not work."""

from runner.records.events import Plateau
from runner.records.idea_families import family_of
from runner.records.state import RunState

_MOST_ROUNDS_TO_A_PLATEAU = 5
_MOST_FAMILIES_TO_AVOID = 4


def new_demand(state: RunState) -> Plateau | None:
    """Return a demand to avoid the latest families of idea, once for each stretch of rounds without a promotion."""
    stale_at_last_demand = state.plateau.stale if state.plateau else 0
    if state.stale_rounds < stale_at_last_demand + _rounds_to_a_plateau(state):
        return None
    counted_rounds = [round_ for round_ in state.rounds if not round_.stand_in]
    latest_families = [family_of(round_) for round_ in reversed(counted_rounds[-state.stale_rounds :])]
    distinct_families = tuple(dict.fromkeys(family for family in latest_families if family))
    return Plateau(
        round=len(state.rounds) - 1,
        stale=state.stale_rounds,
        avoid=distinct_families[:_MOST_FAMILIES_TO_AVOID],
        search=state.contract.agent.web_search,
    )


def rounds_left(state: RunState) -> int:
    """Return how many more proposals could get a round, if none were promoted, before a limit or a first demand."""
    stopping = state.contract.stopping
    most_stale_rounds = stopping.patience
    if not state.plateau:
        stale_at_first_demand = max(stopping.patience // 2, state.stale_rounds + 1)
        most_stale_rounds = min(stale_at_first_demand, most_stale_rounds)
    return min(stopping.max_rounds - state.rounds_used, most_stale_rounds - state.stale_rounds)


def _rounds_to_a_plateau(state: RunState) -> int:
    """Return how many rounds without a promotion make a plateau. It comes well before `patience` ends the run."""
    return min(_MOST_ROUNDS_TO_A_PLATEAU, max(state.contract.stopping.patience // 2, 1))
