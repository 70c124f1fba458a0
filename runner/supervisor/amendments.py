"""Follows the contract's file while a run is live, and journals each edit that the run may take."""

import contextlib
import time
from dataclasses import replace

from runner.contract.amending import check_amendment, differences
from runner.contract.edits import ContractEdit
from runner.contract.loading import ContractFile
from runner.contract.loosening import loosened_keys
from runner.errors import RunnerError, listed
from runner.evaluation.contract_checks import check_scope_and_audit
from runner.features.user_tools import own_tools
from runner.records import contract_watch
from runner.records import events as ev
from runner.records.clock import awake_time
from runner.supervisor import notices
from runner.supervisor.live_run import LiveRun

_SECONDS_BETWEEN_LOOKS = 0.1
_KEYS_THAT_REVEAL_COLUMNS = {"integrity.trusted", "scope.forbidden_columns", "audit.protected"}
_KEYS_THAT_BIND_THE_AGENT = ("agent.", "scope.forbidden_columns", "audit.protected")


class ContractFollower:
    """Keeps the contract in force in step with its file."""

    def __init__(self, file: ContractFile, run: LiveRun) -> None:
        self._file = file
        """The file as it last settled."""
        self._run = run
        self._watch = contract_watch.ContractWatch(file.path, run.paths)
        self._text_last_read = file.document.text or None
        self._waiting_edit: ContractEdit | None = None
        self._announced_delay: contract_watch.Delay | None = None

    def adopt_starting_contract(self) -> None:
        """Take the contract that the run was started with, which on a resume may differ from the journal's."""
        self._amend(self._file)
        is_from_the_journal = not self._file.document.text
        if not is_from_the_journal:
            self._watch.look()
            self._watch.settle(self._file.document)

    def take_edit(self) -> None:
        """Take as much of an edit of the file as may be taken by now, or journal why it is refused."""
        text = self._watch.look()
        if text is None:
            self._warn_if_gone()
            return
        try:
            if text != self._text_last_read:
                self._read_edit()
            if self._waiting_edit:
                self._take_if_settled(self._waiting_edit)
        except RunnerError as error:
            self._refuse(error)

    def report_waiting_edit(self) -> None:
        """Journal that the run finishes without the changes that still wait, if there are any."""
        if self._waiting_edit:
            keys = listed(change.name for change in self._waiting_edit.waiting)
            reason = (
                f"The run finished before the contract's file had settled, so without the change of {keys}. "
                "If that is meant, start the run again to take it."
            )
            self._run.commit(_warning_about(self._text_last_read, reason))

    def _refuse(self, error: RunnerError) -> None:
        """Journal why an edit is refused, unless the fault may be that of a save which was caught halfway."""
        self._waiting_edit = None
        if self._watch.is_in_mid_save():
            self._text_last_read = None
            return
        reason = f"The edit of the contract is refused, and the run goes on under the old one. {error}"
        self._run.commit(_warning_about(self._text_last_read, reason))

    def _warn_if_gone(self) -> None:
        """Say once that the file has been moved or deleted, since edits of it elsewhere would go unseen."""
        reason = (
            f"{self._file.document.label}: the contract's file is no longer where the run started with it, so no edit "
            "is taken. Put it back, or start the run again with its new path."
        )
        warning = _warning_about(None, reason)
        if warning not in self._run.state.warnings and self._watch.is_gone():
            self._run.commit(warning)

    def _read_edit(self) -> None:
        """Read and check the file once a save has had a moment to finish, and take the changes that need not wait."""
        self._waiting_edit = None
        self._text_last_read = self._await_save()
        if self._text_last_read is None:
            return
        file = self._file.reread()
        self._text_last_read = file.document.text
        self._check(file)
        self._check_provider(file)
        edit = self._watch.edit(file, self._run.state)
        self._waiting_edit = edit
        if self._watch.delay(edit):
            # A part that cannot be taken alone is taken with the rest.
            with contextlib.suppress(RunnerError):
                self._amend(replace(file, contract=edit.contract_meanwhile()))

    def _await_save(self) -> str | None:
        """Wait a moment at most for the file to stop changing, and return its text.

        The moment is enough for an edit that shows no sign of a cut, which thus holds from the very next round.
        """
        deadline = awake_time() + contract_watch.SECONDS_IF_WHOLE
        while True:
            is_overdue = awake_time() > deadline
            text = self._watch.look()
            if is_overdue or self._watch.seconds_unchanged >= contract_watch.SECONDS_IF_WHOLE:
                return text
            self._run.limits.check()
            time.sleep(_SECONDS_BETWEEN_LOOKS)

    def _take_if_settled(self, edit: ContractEdit) -> None:
        """Take the whole of an edit if it has settled. Until then, say once why it waits."""
        delay = self._watch.delay(edit)
        if delay is None:
            self._amend(edit.file)
            self._file = edit.file
            self._watch.settle(edit.file.document)
            self._waiting_edit = None
        elif delay != self._announced_delay:
            reason = f"{delay.reason} Meanwhile the run goes on under the old rule."
            self._run.commit(ev.Warned(rule="contract", reason=reason))
        self._announced_delay = delay

    def _check(self, file: ContractFile) -> None:
        with file.locating():
            check_amendment(self._run.state.contract, file.contract)
            check_scope_and_audit(self._run.evaluator.dataset, file.contract)

    def _check_provider(self, file: ContractFile) -> None:
        """Raise if an edit turns to a provider for which this machine lacks the extra, the region or a key."""
        agent = file.contract.agent
        if agent.resolved_kind != "claude" or agent.provider == self._run.state.contract.agent.provider:
            return
        # The SDK takes seconds to load.
        from runner.agents.claude.connection import connect

        with file.locating():
            connect(agent).close()

    def _amend(self, file: ContractFile) -> None:
        """Put a contract in force, and journal how it differs from the last. One that may not be taken raises."""
        run = self._run
        contract = file.contract
        self._check(file)
        with file.locating():
            tools = own_tools(file)
            run.evaluator.workers.follow(contract)
        run.evaluator.own_tools = tools
        diff = differences(run.state.contract, contract)
        if not diff:
            return
        if run.state.rounds and diff.keys() & _KEYS_THAT_REVEAL_COLUMNS:
            # This comes before the amendment is on record, so that no crash can leave a column visible and unscreened.
            run.warn(run.leak_screen.find_raw_leaks(run.visibility(contract), run.limits))
        if any(key.startswith(_KEYS_THAT_BIND_THE_AGENT) for key in diff):
            # Its conversations began under the old rules of what may be sent, and to whom.
            run.dismiss_driver()
        loosened = loosened_keys(run.state.contract, contract, run.state.score_for_margins)
        was_settled = run.state.is_settled
        run.commit(ev.Amended(diff=diff, contract=contract.as_json(), loosened=loosened))
        if was_settled and not run.state.is_settled:
            reason = (
                "A limit in `stopping` was raised, so the search goes on, and may replace the model that was chosen "
                "or refitted. `runner choose` with that round's number brings it back."
            )
            run.commit(ev.Warned(rule="contract", reason=reason))
        run.warn(notices.about_contract(run.evaluator, contract))


def _warning_about(text: str | None, reason: str) -> ev.Warned:
    """Return a warning that stands for as long as the contract's file has this text or, given None, is missing."""
    return ev.Warned(rule="amendment", reason=reason, contract_stamp=contract_watch.stamp_of_contract(text))
