"""Whether an existing run may go on under a contract, and whether a finished one has a reason to."""

from runner.contract.amending import check_amendment, differences
from runner.contract.loading import ContractFile
from runner.errors import RunnerError
from runner.inbox.folder import Inbox
from runner.records.state import RunState
from runner.referee import stopping


def check_may_resume(state: RunState, file: ContractFile, origin: str | None) -> None:
    """Raise if the contract changes what is frozen, or if `--from` names another run than this one began from."""
    with file.locating():
        check_amendment(state.contract, file.contract)
    if origin not in (None, state.started.origin):
        raise RunnerError(
            f'--from begins a new run, and "{file.contract.name}" exists. Pick a new `name`, or leave --from out.'
        )


def has_more_to_do(state: RunState, file: ContractFile, inbox: Inbox) -> bool:
    """Return whether a finished run has a reason to go on: an amendment, or whatever lifts the rule that stopped it."""
    if differences(state.contract, file.contract).keys() - {"agent.kind"}:
        return True
    stopped_by = state.stops[-1].rule
    has_another_agent = file.contract.agent.resolved_kind != state.opened.agent
    if stopped_by in (stopping.COST_RULE, stopping.NO_IDEAS.rule) and has_another_agent:
        return True
    inbox.await_arrivals()
    if stopped_by == "stopping.patience":
        return bool(inbox.waiting(nudges=True))
    if stopped_by == stopping.ASKED.rule:
        return "stop" not in inbox.controls()
    if stopped_by == stopping.NO_IDEAS.rule:
        return bool(inbox.waiting())
    return False
