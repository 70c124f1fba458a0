"""What the supervisor demands of an agent that has stalled. Asking it to notice by itself does not work."""

from runner.records.events import Plateau
from runner.records.idea_families import family_of
from runner.records.state import RunState

_ROUNDS, _MOST_CLOSED = 5, 4


def stall(state: RunState) -> int:
    """The rounds without a promotion that make a plateau. It comes well before `patience` ends the run."""
    return min(_ROUNDS, max(state.contract.stopping.patience // 2, 1))


def demand(state: RunState) -> Plateau | None:
    """A new one for each further stretch without a promotion."""
    if state.stale_rounds < (state.plateau.stale if state.plateau else 0) + stall(state):
        return None
    recent = [r for r in state.rounds if not r.stand_in][-state.stale_rounds :]
    families = dict.fromkeys(filter(None, map(family_of, reversed(recent))))
    return Plateau(
        round=len(state.rounds) - 1,
        stale=state.stale_rounds,
        avoid=tuple(families)[:_MOST_CLOSED],
        search=state.contract.agent.web_search,
    )


def room(state: RunState) -> int:
    """How many more proposals could get a round, if none were promoted, before a limit or a first demand."""
    stopping = state.contract.stopping
    horizon = stopping.patience if state.plateau else max(stopping.patience // 2, state.stale_rounds + 1)
    return min(stopping.max_rounds - state.rounds_used, min(horizon, stopping.patience) - state.stale_rounds)
