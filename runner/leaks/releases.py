"""Which quarantines a person has lifted since, by naming them in `integrity.trusted`."""

from runner.contract.schema import Contract
from runner.records.events import Round, Warned
from runner.records.state import RunState
from runner.referee import integrity


def standing_warnings(state: RunState, contract: Contract) -> list[Warned]:
    """Without those that came of a quarantined round which a person has since released."""
    return [w for w in state.warnings if w.round is None or not is_released(state.rounds[w.round], state, contract)]


def is_released(round_: Round, state: RunState, contract: Contract) -> bool:
    then = state.judged_under[round_.round].integrity
    return integrity.released(round_, state.rounds[: round_.round], then, contract.integrity)
