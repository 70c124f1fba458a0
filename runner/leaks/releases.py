"""Which quarantines a person has lifted since, by naming them in `integrity.trusted`."""

from runner.contract.schema import Contract
from runner.records.events import Round, Warned
from runner.records.state import RunState
from runner.referee import integrity


def standing_warnings(state: RunState, contract: Contract) -> list[Warned]:
    """Return the run's warnings, without those that came of a quarantined round which this contract releases."""
    return [
        warning
        for warning in state.warnings
        if warning.round is None or not is_released(state.rounds[warning.round], state, contract)
    ]


def is_released(round_: Round, state: RunState, contract: Contract) -> bool:
    """Return whether a round was quarantined, and this contract trusts what the one it was judged under did not."""
    earlier_rounds = state.rounds[: round_.round]
    judged_under = state.judged_under[round_.round]
    return integrity.lifts_quarantine(round_, earlier_rounds, then=judged_under.integrity, now=contract.integrity)
