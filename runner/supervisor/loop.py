"""The loop: take amendments and the inbox, ask whether to stop, get a proposal, play its round, write it down."""

import contextlib
from dataclasses import replace

from runner.agent_host.view import AgentView
from runner.agents import AgentProposal
from runner.contract.loading import ContractFile
from runner.contract.units import format_seconds
from runner.errors import RoundEnded
from runner.evaluation.data_overview import data_overview
from runner.finishing.submission import ProvisionalSubmission
from runner.inbox.entry import Entry
from runner.records import events as ev
from runner.records.clock import awake_time, frozen_time
from runner.records.storage import write_json
from runner.referee import stopping
from runner.reports import writing
from runner.rounds.candidates import screen_candidates
from runner.rounds.imposed import begin_baseline
from runner.rounds.limits import RoundInterrupted
from runner.rounds.pipeline import play_round
from runner.supervisor import ending, intake, leak_warnings, notices, owed_rounds
from runner.supervisor.amendments import ContractFollower
from runner.supervisor.live_run import LiveRun

_IDLE_SECONDS = 0.2
_SHORTEST_FREEZE_NOTED = 10
_PAUSE_BETWEEN_REPORTS = 50
"""As a multiple of what the phase reports took to write, so that they use a fiftieth of the run's time at most."""


class Supervisor:
    """Takes a run from its start, or from where it was suspended, to its final model."""

    def __init__(self, file: ContractFile, run: LiveRun) -> None:
        self._run = run
        self._state = run.state
        self._contract_follower = ContractFollower(file, run)
        self._submission = ProvisionalSubmission(run.evaluator, run.state, run.paths, run.limits)
        self._frozen_time_noted = frozen_time()
        self._reported_view: AgentView | None = None
        self._next_report = 0.0

    def run(self, stop_at_once: bool) -> None:
        """Play rounds until a stopping rule holds, or none if `stop_at_once`, and then finish the run."""
        self._begin()
        if entry := owed_rounds.choice_or_refit(self._state):
            self._play(entry)
        elif self._state.stops and not stop_at_once:
            # The report of the earlier finish would go on saying that the run is over.
            writing.write_report(self._run.paths, self._state, self._run.champion.recipe)
        stop = None
        if stop_at_once:
            stop = stopping.SETTLED if self._state.is_settled else stopping.ASKED
        try:
            while stop is None:
                stop = self._step()
        finally:
            self._run.dismiss_driver()
        self._comply_with_contract()
        self._contract_follower.report_waiting_edit()
        intake.take_experiments(self._run)
        ending.finish_run(self._run, stop)

    def _step(self) -> stopping.Stop | None:
        """Play one round or wait a moment. Return why the run must stop, if it must."""
        run = self._run
        run.limits.check()
        self._note_freeze()
        run.inbox.await_arrivals()
        self._contract_follower.take_edit()
        self._comply_with_contract()
        intake.take_nudges(run)
        intake.take_experiments(run)
        view = run.view()
        owed = owed_rounds.next_owed(self._state, run.evaluator.dataset, view.visibility)
        if stop := self._reason_to_stop(is_owed_a_round=owed is not None):
            return stop
        run.driver().update_view(view)
        if self._submission.is_due() and not self._state.paused:
            run.driver().fill_spare_cores(view.brief, run.round_context())
        self._submission.follow(run.champion.recipe)
        self._write_phase_reports()
        if self._state.paused:
            self._wait("paused")
            return None
        work = owed or self._take_from_inbox(view) or self._ask_agent()
        if work is None:
            return self._wait_or_give_up(view)
        run.driver().fill_spare_cores(run.view().brief, run.round_context())
        if isinstance(work, Entry):
            self._play(work)
        else:
            self._screen_candidates(work)
        return None

    def _begin(self) -> None:
        """Measure the baseline of a new run, or catch up with whatever a crash kept a resumed run from saying."""
        run = self._run
        self._contract_follower.adopt_starting_contract()
        intake.discard_stray_controls(run)
        self._submission.begin()
        if self._state.rounds:
            run.warn(notices.about_contract(run.evaluator, self._state.contract))
            leak_warnings.after_round(self._state.rounds[-1], run)
        else:
            self._measure_baseline()
        if not run.paths.data_overview.exists():
            visibility = run.visibility()
            hidden = {name: column.why for name, column in visibility.hidden.items()}
            overview = data_overview(run.evaluator, visibility.tables(), visibility.raw_inputs(), hidden)
            write_json(run.paths.data_overview, overview)
        self._contract_follower.take_edit()

    def _measure_baseline(self) -> None:
        run = self._run
        side_fits = run.evaluator.fitter.side_fits
        run.limits.doing("screening for leaks")
        run.warn(notices.at_start(run.evaluator, self._state.contract, self._state.started.origin))
        visible_before = run.visibility().raw_inputs()
        tasks = begin_baseline(run.evaluator, run.visibility(), run.limits)
        leak_warnings.before_baseline(run)
        if run.visibility().raw_inputs() != visible_before:
            tasks = []
            side_fits.fit_soon(tasks)
        self._play(replace(owed_rounds.BASELINE, seconds_aside=side_fits.seconds_saved(tasks)))
        side_fits.fit_soon([])

    def _note_freeze(self) -> None:
        """Journal a freeze, which explains why the run ends later than `max_time` would suggest."""
        seconds = frozen_time() - self._frozen_time_noted
        self._frozen_time_noted += seconds
        if seconds >= _SHORTEST_FREEZE_NOTED:
            text = f"The run was frozen for {format_seconds(seconds)}, which counts toward no limit."
            self._run.commit(ev.Noted(text=text, seconds_frozen=round(seconds, 3)))

    def _comply_with_contract(self) -> None:
        """Bring the champion back inside the contract, if an amendment or a quarantine has put it outside."""
        run = self._run
        if not run.has_changed:
            return
        if entry := owed_rounds.compliance(self._state, run.champion.recipe, run.visibility()):
            self._play(entry)

    def _reason_to_stop(self, is_owed_a_round: bool) -> stopping.Stop | None:
        run = self._run
        if stop := intake.obey_controls(run) or stopping.called_for_by_journal(
            self._state, is_owed_a_round=is_owed_a_round
        ):
            return stop
        seconds_left = run.limits.spare(self._state.contract)
        if seconds_left < 0 or seconds_left < run.driver().least_seconds():
            return stopping.out_of_time(self._state)
        return None

    def _take_from_inbox(self, view: AgentView) -> Entry | None:
        entry = intake.take_proposal(self._run)
        return self._run.driver().placed(entry, view.brief) if entry else None

    def _ask_agent(self) -> Entry | AgentProposal | None:
        if stopping.on_plateau(self._state):
            return None
        return self._run.driver().next_entry(self._run.view().brief)

    def _play(self, entry: Entry) -> None:
        """Play an entry's round and commit it. A `stop` or a `pause` in mid-round leaves no trace of it."""
        run = self._run
        try:
            event = play_round(entry, run.round_context())
        except RoundInterrupted:
            return
        run.commit(event)
        leak_warnings.after_round(event, run)
        logging = self._state.contract.logging
        run.evaluator.store.trim_cache(logging.max_disk // 2)
        run.files.prune_predictions(self._state.champion.round, logging)

    def _screen_candidates(self, agent_proposal: AgentProposal) -> None:
        run = self._run
        # A screen journals its faults in its event. Only the end of the run's time is raised, as the next step finds.
        limiting = run.limits.limiting(self._state.contract, agent_proposal.reserve)
        with contextlib.suppress(RoundInterrupted, RoundEnded), limiting:
            run.commit(screen_candidates(agent_proposal, run.round_context()))

    def _wait_or_give_up(self, view: AgentView) -> stopping.Stop | None:
        """With nothing to judge, stop if the agent has given up and the contract does not say to wait for the inbox."""
        driver = self._run.driver()
        stop = driver.reason_to_stop(view.brief)
        waits_for_ideas = self._state.contract.stopping.on_plateau == "wait"
        if stop is not None and not (stop.rule == stopping.NO_IDEAS.rule and waits_for_ideas):
            return stop
        self._wait("waiting for the inbox" if stopping.on_plateau(self._state) else driver.activity)
        return None

    def _wait(self, activity: str) -> None:
        """Wait a moment, or until an agent's thread commits an event."""
        self._run.limits.doing(activity)
        with self._run.recorder.lock:
            self._run.recorder.lock.wait(_IDLE_SECONDS)

    def _write_phase_reports(self) -> None:
        run = self._run
        began = awake_time()
        if self._reported_view is run.view() or began <= self._next_report:
            return
        with run.recorder.lock:
            writing.write_phases(run.paths, self._state, run.champion.recipe)
        self._reported_view = run.view()
        self._next_report = began + _PAUSE_BETWEEN_REPORTS * (awake_time() - began)
