"""A run as its journal has it, for whatever reads a run without holding its lock."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from runner.contract.addresses import Snapshot
from runner.contract.data_section import Data
from runner.contract.documents import Document
from runner.contract.loading import ContractFile, contract_of, read_document
from runner.errors import RunnerError
from runner.journal.store import read_chain
from runner.records.state import RunState
from runner.records.workspace import RunPaths, Workspace, snapshot_name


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
        "actions": contract.scope.actions,
        "models": contract.scope.models,
        **contract.evaluation.model_dump(include={"better", "task", "predictions"}, exclude_none=True),
    }
    empty_document = Document(state.opened.rules, {}, {})
    file = ContractFile(root / state.opened.rules, flags, empty_document, contract)
    return file.with_snapshots(recorded_snapshots(paths, state, data))


def recorded_snapshots(paths: RunPaths, state: RunState, data: Data) -> dict[str, Snapshot]:
    """Return the snapshots that a run took as it started, each by the address that `data` gives its table."""
    hashes = state.started.data
    names = {address: snapshot_name(key) for address, key in data.snapshot_keys.items()}
    return {
        address: Snapshot(paths.snapshots.absolute() / name, hashes[name])
        for address, name in names.items()
        if name in hashes
    }


def stored_state(workspace: Workspace, name: str) -> RunState | None:
    """Return the state of the workspace's run of this name, or None if no such run has got to its first event."""
    if name not in workspace.run_names():
        return None
    events = read_chain(RunPaths(workspace, name)).events
    return RunState.replay(events) if events else None


def load_contract_in(
    workspace: Workspace, path: Path, flags: Mapping[str, Any], frames: Collection[str] = ()
) -> ContractFile:
    """Read a contract's file, and validate it as `contract_in` does."""
    return contract_in(workspace, read_document(path, str(path)), path, flags, frames)


def contract_in(
    workspace: Workspace, document: Document, path: Path, flags: Mapping[str, Any], frames: Collection[str] = ()
) -> ContractFile:
    """Validate a contract, in which `frames` are frames, and so are those that its run was started with, if any."""
    state = stored_state(workspace, str(document.values.get("name")))
    earlier_frames = state.contract.data.frames if state else []
    return contract_of(document, path, flags, [*frames, *earlier_frames])
