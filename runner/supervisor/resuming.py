"""What an existing run asks of the contract and the data before it goes on."""

from runner.contract.amending import differences
from runner.contract.loading import ContractFile
from runner.inbox.folder import Inbox
from runner.records.state import RunState
from runner.referee import stopping


def has_more_to_do(state: RunState, file: ContractFile, inbox: Inbox) -> bool:
    """Whether a finished run has a reason to go on: an amendment, or whatever lifts the rule that stopped it."""
    rule = state.stops[-1].rule
    if differences(state.contract, file.contract).keys() - {"agent.kind"}:
        return True
    if rule in (stopping.COST, stopping.NO_IDEAS.rule) and file.contract.agent.resolved != state.opened.agent:
        return True
    inbox.await_arrivals()
    if rule == "stopping.patience":
        return bool(inbox.waiting(nudges=True))
    return (rule == stopping.ASKED.rule and "stop" not in inbox.controls()) or (
        rule == stopping.NO_IDEAS.rule and bool(inbox.waiting())
    )
