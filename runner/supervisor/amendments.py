"""Follows the contract's file while a run is live, and journals each edit that the run may take."""

import time

from runner.contract.amending import check_amendment, differences
from runner.contract.loading import ContractFile
from runner.errors import RunnerError
from runner.evaluation.contract_checks import check_scope_and_audit
from runner.features.user_tools import own_tools
from runner.records import events as ev
from runner.supervisor import notices
from runner.supervisor.live_run import LiveRun

_SECONDS_TO_SAVE = 0.5
"""Half of a contract can be a valid one that forbids nothing, so a save is given this long to finish."""
_KEYS_THAT_REVEAL_COLUMNS = {"integrity.trusted", "scope.forbidden_columns"}
_KEYS_THAT_BIND_THE_AGENT = ("agent.", "scope.forbidden_columns")


class ContractFollower:
    """Keeps the contract in force in step with its file."""

    def __init__(self, file: ContractFile, run: LiveRun) -> None:
        self._file = file
        self._run = run
        self._content = b""

    def adopt_starting_contract(self) -> None:
        """Take the contract that the run was started with, which on a resume may differ from the journal's."""
        self._amend(self._file)

    def take_edit(self) -> bool:
        """Take an edit of the file, or journal why it is refused. Return whether the contract was amended."""
        content = self._edited_content()
        if content is None:
            return False
        self._content = content
        try:
            return self._amend(self._file.reread())
        except RunnerError as error:
            reason = f"The edit of the contract is refused, and the run goes on under the old one. {error}"
            self._run.commit(ev.Warned(rule="amendment", reason=reason))
            return False

    def _edited_content(self) -> bytes | None:
        """Return the file's content once it has stopped changing, or None if it is as it was last read."""
        path = self._file.path
        try:
            content = path.read_bytes()
            if content == self._content:
                return None
            while abs(time.time() - path.stat().st_mtime) < _SECONDS_TO_SAVE:
                self._run.limits.check()
                time.sleep(_SECONDS_TO_SAVE)
                content = path.read_bytes()
        except OSError:
            # Editors save by replacing the file, so it may be absent for a moment.
            return None
        return content

    def _amend(self, file: ContractFile) -> bool:
        """Put a contract in force, and return whether it differs from the last. One that may not be taken raises."""
        run = self._run
        contract = file.contract
        with file.locating():
            check_amendment(run.state.contract, contract)
            check_scope_and_audit(run.evaluator.dataset, contract)
            tools = own_tools(file)
        run.evaluator.workers.follow(contract)
        run.evaluator.own_tools = tools
        self._file = file
        diff = differences(run.state.contract, contract)
        if not diff:
            return False
        if run.state.rounds and diff.keys() & _KEYS_THAT_REVEAL_COLUMNS:
            # This comes before the amendment is on record, so that no crash can leave a column visible and unscreened.
            run.warn(run.leak_screen.find_raw_leaks(run.visibility(contract), run.limits))
        if any(key.startswith(_KEYS_THAT_BIND_THE_AGENT) for key in diff):
            # Its conversations began under the old rules of what may be sent, and to whom.
            run.dismiss_driver()
        run.commit(ev.Amended(diff=diff, contract=contract.as_json()))
        run.warn(notices.about_contract(run.evaluator, contract))
        return True
