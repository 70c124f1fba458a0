"""What the page is told of a run's contract: its text, its amendments, and any edit of its file that is refused."""

from typing import Any

from runner.contract.amending import check_amendment
from runner.errors import RunnerError
from runner.journal.replay import recorded_contract
from runner.records.contract_watch import standing_warning
from runner.records.state import RunState
from runner.records.workspace import RunPaths
from runner.reports.contract_text import amended_keys, contract_text


def stamp_of_file(paths: RunPaths, state: RunState) -> int:
    """Return a number that changes whenever the contract's file is saved."""
    try:
        return (paths.workspace.root / state.opened.rules).stat().st_ctime_ns
    except OSError:
        return 0


def contract_view(paths: RunPaths, state: RunState) -> dict[str, Any]:
    """Return all that the contract's tab shows."""
    return {
        "text": contract_text(state),
        "amendments": amended_keys(state),
        "refusal": standing_warning(paths, state) or _fault_of_the_file(paths, state),
    }


def _fault_of_the_file(paths: RunPaths, state: RunState) -> str | None:
    """Return why the run would refuse the file, as far as that shows without its data and its supervisor."""
    recorded = recorded_contract(paths, state)
    if not recorded.path.is_file():
        return None
    try:
        file = recorded.with_flags(recorded.flags)
        # A file with another name has been taken over for a new run.
        if file.contract.name == paths.name:
            with file.locating():
                check_amendment(state.contract, file.contract)
    except RunnerError as error:
        return f"The run will refuse its contract's file as it now is. {error}"
    return None
