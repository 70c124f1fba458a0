"""The loop: take amendments and the inbox, ask whether to stop, get a proposal, judge it, write it down."""

import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from runner.agent_host.brief_page import render_brief
from runner.agent_host.briefing import make_brief
from runner.agent_host.discovery_tools import AgentView
from runner.agent_host.drivers import AgentDriver, start_driver
from runner.agents import Wish
from runner.contract.amending import check_amendment, differences
from runner.contract.loading import ContractFile
from runner.errors import RoundEnded, RunnerError
from runner.evaluation.data_overview import data_overview
from runner.evaluation.evaluator import Evaluator
from runner.features.library import own_tools
from runner.finishing.finish import finish
from runner.finishing.submission import ProvisionalSubmission
from runner.inbox.entry import Entry
from runner.inbox.folder import NUDGES, Inbox
from runner.inbox.parsing import read_nudge, read_proposal
from runner.journal.recorder import Recorder
from runner.leaks.releases import standing_warnings
from runner.leaks.screening import LeakScreen
from runner.leaks.visibility import Visibility, check_names
from runner.records import events as ev
from runner.records.workspace import RunPaths, write_json, write_whole
from runner.referee import stopping
from runner.reports import writing
from runner.rounds.candidates import screen_candidates
from runner.rounds.champion import ReigningChampion
from runner.rounds.context import RoundContext
from runner.rounds.files import RoundFiles
from runner.rounds.imposed import raw_recipe
from runner.rounds.limits import RoundInterrupted, RunLimits
from runner.rounds.pipeline import play_round
from runner.supervisor import notices, owed_rounds

_IDLE_SECONDS, _SAVE_SECONDS = 0.2, 0.5
_DOMINANT = 0.35


class Supervisor:
    def __init__(
        self, file: ContractFile, paths: RunPaths, evaluator: Evaluator, recorder: Recorder, limits: RunLimits
    ) -> None:
        self._file, self._paths, self._evaluator = file, paths, evaluator
        self._state, self._limits, self._recorder = recorder.state, limits, recorder
        self._inbox, self._screen = Inbox(paths), LeakScreen(evaluator)
        self._files = RoundFiles(paths)
        self._champion = ReigningChampion(evaluator, self._state, self._files, limits)
        self._provisional = ProvisionalSubmission(evaluator, self._state, paths, limits)
        self._view: AgentView | None = None
        self._driver: AgentDriver | None = None
        self._contract_bytes = b""
        self._out_of_time = False
        self._reported: tuple[AgentView | None, float] = None, 0.0

    def run(self, stop_at_once: bool) -> None:
        state = self._state
        self._amend(self._file)
        self._provisional.begin()
        if state.rounds:
            self._warn(notices.about_contract(self._evaluator, state.contract))
            self._follow_up(state.rounds[-1])
        else:
            self._begin()
        if not self._paths.first_look.exists():
            write_json(self._paths.first_look, self._data_overview())
        self._reread_contract()
        stop = stopping.ASKED if stop_at_once else None
        try:
            while stop is None:
                stop = self._step()
        finally:
            self._dismiss()
        self._finish(stop)

    def _data_overview(self) -> dict[str, Any]:
        visibility = self._visibility()
        hidden = {name: column.why for name, column in visibility.hidden.items()}
        return data_overview(self._evaluator, visibility.tables(), visibility.raw_inputs(), hidden)

    def _step(self) -> stopping.Stop | None:
        state, limits = self._state, self._limits
        limits.check()
        self._inbox.await_arrivals()
        self._reread_contract()
        self._comply()
        self._take_nudges()
        view = self._current_view()
        owed = owed_rounds.next_owed(state, self._evaluator.dataset, view.visibility)
        if stop := self._obey_controls() or stopping.by_record(state, is_owed_a_round=owed is not None):
            return stop
        if self._out_of_time or limits.spare(state.contract) < 0:
            return stopping.out_of_time(state)
        if limits.spare(state.contract) < (driver := self._hired()).least_seconds():
            return stopping.out_of_time(state)
        driver.see(view)
        self._provisional.follow(self._champion.recipe)
        self._report_phases()
        if not state.paused and (entry := owed or self._take_proposal() or self._ask(driver)):
            self._round(entry) if isinstance(entry, Entry) else self._sift(entry)
            return None
        stop = None if state.paused else driver.given_up(view.brief)
        if stop is None or (stop.rule == stopping.NO_IDEAS.rule and state.contract.stopping.on_plateau == "wait"):
            limits.doing(
                "paused" if state.paused else AgentDriver.activity if stopping.on_plateau(state) else driver.activity
            )
            with self._recorder.lock:
                self._recorder.lock.wait(_IDLE_SECONDS)
            return None
        return stop

    def _report_phases(self) -> None:
        """Whenever the run has changed, but in no more than a fiftieth of its time."""
        if self._reported[0] is not self._view and (began := time.monotonic()) > self._reported[1]:
            with self._recorder.lock:
                writing.write_phases(self._paths, self._state, self._champion.recipe)
            self._reported = self._view, began + 50 * (time.monotonic() - began)

    def _ask(self, driver: AgentDriver) -> Entry | Wish | None:
        return None if stopping.on_plateau(self._state) else driver.next_entry(self._current_view().brief)

    def _hired(self) -> AgentDriver:
        if self._driver is None:
            self._driver = start_driver(
                self._current_view(), self._evaluator, self._recorder, self._limits, self._paths
            )
        return self._driver

    def _dismiss(self) -> None:
        if self._driver is not None:
            self._driver.close()
            self._driver = None

    def _comply(self) -> None:
        if self._view is None and (
            entry := owed_rounds.compliance(self._state, self._champion.recipe, self._visibility())
        ):
            self._round(entry)

    def _commit(self, event: ev.Event) -> None:
        self._recorder.commit(event)
        self._view = None

    def _warn(self, warnings: Iterable[ev.Warned]) -> None:
        """Says each thing once, however often a resume or an amendment comes upon it."""
        for warning in warnings:
            if warning not in self._state.warnings:
                self._commit(warning)

    def _visibility(self) -> Visibility:
        state = self._state
        return Visibility(self._evaluator.dataset, state.contract, standing_warnings(state, state.contract))

    def _current_view(self) -> AgentView:
        if self._view is None:
            visibility = self._visibility()
            with self._recorder.lock:
                brief = make_brief(self._evaluator, self._state, visibility, self._champion.recipe, self._files)
            self._view = AgentView(brief, visibility)
            write_whole(self._paths.brief, render_brief(brief))
        return self._view

    def _begin(self) -> None:
        evaluator, limits = self._evaluator, self._limits
        limits.doing("screening for leaks")
        self._warn(notices.at_start(evaluator, self._state.contract, self._state.started.origin))
        self._warn(self._screen.raw_columns(self._visibility(), limits))
        self._warn(self._screen.carriers(raw_recipe(evaluator, self._visibility()), self._visibility(), None, limits))
        self._round(owed_rounds.BASELINE)

    def _round(self, entry: Entry) -> None:
        try:
            event = play_round(entry, self._round_context())
        except RoundInterrupted:
            return
        self._commit(event)
        self._out_of_time = self._out_of_time or (event.rule == "stopping.max_time" and event.author != "builtin")
        self._follow_up(event)
        logging = self._state.contract.logging
        self._evaluator.store.trim_cache(logging.max_disk // 2)
        self._files.prune_predictions(self._state.champion.round, logging)

    def _round_context(self) -> RoundContext:
        state = self._state
        return RoundContext(
            evaluator=self._evaluator,
            contract=state.contract,
            rounds=state.rounds,
            files=self._files,
            visibility=self._visibility(),
            limits=self._limits,
            state=state,
            champion=self._champion,
            leak_screen=self._screen,
        )

    def _sift(self, wish: Wish) -> None:
        try:
            with self._limits.limiting(self._state.contract):
                self._commit(screen_candidates(wish, self._round_context()))
        except RoundInterrupted:
            return
        except RoundEnded:
            self._out_of_time = True

    def _follow_up(self, event: ev.Round) -> None:
        if any(warning.round == event.round for warning in self._state.warnings):
            return
        if event.verdict == "quarantined":
            self._warn(self._screen.sources_of(event, self._visibility()))
        elif event.verdict == "promoted" and event.round:
            before = self._state.rounds[event.round - 1].champion.features
            new = tuple(name for name in event.champion.features if name in event.added or name not in before)
            if any(event.importances.get(name, 0) > _DOMINANT for name in new):
                event = event.model_copy(update={"added": new})
                self._warn(self._screen.carriers(self._champion.recipe, self._visibility(), event, self._limits))

    def _reread_contract(self) -> None:
        try:
            if (content := self._file.path.read_bytes()) == self._contract_bytes:
                return
            # Half of a contract can be a valid one that forbids nothing, so a save is given time to finish.
            while abs(time.time() - self._file.path.stat().st_mtime) < _SAVE_SECONDS:
                self._limits.check()
                time.sleep(_SAVE_SECONDS)
                content = self._file.path.read_bytes()
        except OSError:
            return  # Editors save by replacing the file, so it may be absent for a moment.
        self._contract_bytes = content
        try:
            self._amend(self._file.reread())
        except RunnerError as error:
            reason = f"The edit of the contract is refused, and the run goes on under the old one. {error}"
            self._commit(ev.Warned(rule="amendment", reason=reason))

    def _amend(self, file: ContractFile) -> None:
        state, new = self._state, file.contract
        with file.locating():
            check_amendment(state.contract, new)
            check_names(self._evaluator.dataset, new)
            tools = own_tools(file)
        self._evaluator.workers.follow(new)
        self._file, self._evaluator.own_tools = file, tools
        if not (diff := differences(state.contract, new)):
            return
        if state.rounds and diff.keys() & {"integrity.trusted", "scope.forbidden_columns"}:
            # Before the amendment is on record, so that no crash can leave a column visible and unscreened.
            visibility = Visibility(self._evaluator.dataset, new, standing_warnings(state, new))
            self._warn(self._screen.raw_columns(visibility, self._limits))
        if any(key.startswith(("agent.", "scope.forbidden_columns")) for key in diff):
            self._dismiss()  # Its conversations began under the old rules of what may be sent, and to whom.
        self._commit(ev.Amended(diff=diff, contract=new.as_json()))
        self._warn(notices.about_contract(self._evaluator, new))
        self._out_of_time = False

    def _obey_controls(self) -> stopping.Stop | None:
        controls = self._inbox.controls()
        if "stop" in controls:
            return stopping.ASKED
        for name, paused in (("pause", True), ("resume", False)):
            if name in controls:
                if self._state.paused != paused:
                    self._commit(ev.Paused(event="paused" if paused else "unpaused"))
                controls[name].unlink(missing_ok=True)
        return None

    def _claim(self, nudges: bool) -> Iterable[Path]:
        """Nudges or other files, one at a time; first any that were claimed before a crash."""
        yield from (p for p in self._inbox.unjournaled(self._state.files) if (p.suffix.lower() in NUDGES) == nudges)
        for path in self._inbox.waiting(nudges):
            self._limits.check()
            if claimed := self._inbox.claim(path):
                yield claimed

    def _take_nudges(self) -> None:
        for path in self._claim(nudges=True):
            try:
                text = read_nudge(path)
            except RunnerError as error:
                self._bad_file(path, error)
                continue
            matched, reply = self._hired().read_nudge(text, self._current_view().brief)
            self._commit(
                ev.Nudge(nudge=len(self._state.nudges) + 1, text=text, file=path.name, matched=matched, reply=reply)
            )

    def _take_proposal(self) -> Entry | None:
        for path in self._claim(nudges=False):
            try:
                return read_proposal(path)
            except RunnerError as error:
                self._bad_file(path, error)
        return None

    def _bad_file(self, path: Path, error: RunnerError) -> None:
        kept = self._paths.workspace.shorten(path)
        self._commit(ev.Warned(rule="inbox", reason=f"{error} It is kept as {kept}.", file=path.name))

    def _finish(self, stop: stopping.Stop) -> None:
        state, paths = self._state, self._paths
        self._comply()
        self._view = None
        self._current_view()
        self._limits.doing("opening the holdout and fitting the final model")
        for path in self._inbox.unjournaled(state.files):
            self._inbox.give_back(path)
        for event in finish(self._evaluator, state, paths, self._visibility(), self._limits):
            self._commit(event)
        submission = paths.workspace.shorten(paths.submission) if state.contract.data.test else None
        elapsed, model = round(self._limits.elapsed, 3), len(state.stops) + 1
        self._commit(
            ev.Stopped(
                rule=stop.rule,
                reason=stop.reason,
                elapsed=elapsed,
                model=model,
                submission=submission,
                files=paths.model_hashes(model),
            )
        )
        writing.write_report(paths, state, self._champion.recipe)
        for path in self._inbox.controls().values():
            path.unlink(missing_ok=True)
