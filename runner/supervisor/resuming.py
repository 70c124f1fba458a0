"""Whether an existing run may go on under a contract, and whether a finished one has a reason to."""

import math
import time

from runner.contract.amending import check_amendment, differences
from runner.contract.loading import ContractFile
from runner.errors import RunnerError
from runner.inbox.folder import Inbox
from runner.records import contract_watch
from runner.records.state import RunState
from runner.records.workspace import RunPaths
from runner.referee import stopping
from runner.supervisor.observing import Observer

_SECONDS_BETWEEN_LOOKS = 0.2


def contract_to_resume_under(
    file: ContractFile, paths: RunPaths, state: RunState, origin: str | None, observer: Observer
) -> ContractFile:
    """Return the contract's file once any edit of it has settled, or raise if the run may not go on under it."""
    watch = contract_watch.ContractWatch(file.path, paths)
    # A pipe has been read to its end, and cannot be read again.
    is_a_pipe = file.path.is_fifo()
    announced_delay = None
    while True:
        if not is_a_pipe and watch.look() != file.document.text:
            file = file.with_flags(file.flags)
        resumed_file = file.keeping_defaults_of(state.contract)
        _check_may_resume(state, resumed_file, origin)
        delay = None if is_a_pipe else watch.delay(watch.edit(resumed_file, state), is_resuming=True)
        if delay is None:
            return resumed_file
        if math.isinf(delay.seconds):
            raise RunnerError(f"{delay.reason} Then start the run again.")
        if delay != announced_delay and delay.seconds > contract_watch.SECONDS_IF_WHOLE:
            observer.waiting(delay.reason)
        announced_delay = delay
        time.sleep(_SECONDS_BETWEEN_LOOKS)


def _check_may_resume(state: RunState, file: ContractFile, origin: str | None) -> None:
    """Raise if the contract changes what is frozen, or if `--from` names another run than this one began from."""
    with file.locating():
        check_amendment(state.contract, file.contract)
    if origin not in (None, state.started.origin):
        raise RunnerError(
            f'--from begins a new run, and "{file.contract.name}" exists. Pick a new `name`, or leave --from out.'
        )


def has_more_to_do(state: RunState, file: ContractFile, inbox: Inbox) -> bool:
    """Return whether a finished run has a reason to go on: an amendment, or whatever lifts the rule that stopped it."""
    if state.pending_choice or differences(state.contract, file.contract).keys() - {"agent.kind"}:
        return True
    stopped_by = state.stops[-1].rule
    has_another_agent = file.contract.agent.resolved_kind != state.opened.agent
    if stopped_by in (stopping.COST_RULE, stopping.NO_IDEAS.rule) and has_another_agent:
        return True
    inbox.await_arrivals()
    if stopped_by == "stopping.patience":
        return bool(inbox.waiting(nudges=True))
    if stopped_by == stopping.ASKED.rule:
        return True
    if stopped_by == stopping.NO_IDEAS.rule:
        return bool(inbox.waiting())
    return False
