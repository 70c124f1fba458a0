"""A run as its journal has it, for whatever reads a run without holding its lock."""

from runner.contract.documents import Document
from runner.contract.loading import ContractFile
from runner.errors import RunnerError
from runner.journal.store import read_chain
from runner.records.state import RunState
from runner.records.workspace import RunPaths


def load_state(paths: RunPaths) -> RunState:
    """Return the state that a run's events add up to. A journal with no event is an error."""
    events = read_chain(paths).events
    if not events:
        raise RunnerError(f'{paths.journal}: run "{paths.name}" has not got to its first event. Start it again.')
    return RunState.replay(events)


def recorded_contract(paths: RunPaths, state: RunState) -> ContractFile:
    """Return the contract in force as the journal has it, whatever has become of its file."""
    root = paths.workspace.root.resolve()
    data = state.contract.data.model_copy(update={"dir": str(root / state.opened.data_dir)})
    contract = state.contract.model_copy(update={"data": data})
    flags = {
        "agent": contract.agent.kind,
        "max_rounds": contract.stopping.max_rounds,
        "max_time": contract.stopping.max_time,
        **contract.evaluation.model_dump(include={"better", "task", "predictions"}, exclude_none=True),
    }
    empty_document = Document(state.opened.rules, {}, {})
    return ContractFile(root / state.opened.rules, flags, empty_document, contract)
