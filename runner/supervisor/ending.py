"""The last thing that a supervisor does: open the holdout, store the final model, and write the report."""

from runner.finishing.comparing import Comparer
from runner.finishing.fairer_models import fairer_models
from runner.finishing.finish import finish
from runner.records import events as ev
from runner.referee import optimism, stopping
from runner.reports import writing
from runner.supervisor.live_run import LiveRun


def finish_run(run: LiveRun, stop: stopping.Stop) -> None:
    """Finish a run whose champion keeps to the contract, and journal why it stopped."""
    state = run.state
    paths = run.paths
    run.files.mend(state.rounds)
    run.refresh_view()
    _look_for_fairer_models(run)
    run.limits.doing("opening the holdout and fitting the final model")
    for path in run.inbox.unjournaled(state.files):
        run.inbox.give_back(path)
    for event in finish(run.evaluator, state, paths, run.visibility(), run.limits):
        run.commit(event)
    sign = state.contract.evaluation.sign
    model_number = len(state.stops) + 1
    run.commit(
        ev.Stopped(
            rule=stop.rule,
            reason=stop.reason,
            elapsed=round(run.limits.elapsed, 3),
            model=model_number,
            submission=paths.workspace.shorten(paths.submission) if state.contract.data.test else None,
            files=paths.model_hashes(model_number),
            corrected_score=None if state.chosen_round else optimism.corrected_score(state.rounds, sign),
        )
    )
    writing.write_report(paths, state, run.champion.recipe)
    run.limits.controls.clear()


def _look_for_fairer_models(run: LiveRun) -> None:
    """Journal that search, if the contract protects any column. It has the time kept for it, and any that is left."""
    contract = run.state.contract
    limits = run.limits
    comparer = Comparer(run.evaluator, run.state, run.files, run.visibility(), limits, limits.doing)
    if not comparer.seeks_fairer_models:
        return
    if run.state.holdout_just_opened:  # The search came before the crash.
        return
    seconds = stopping.seconds_for_fairer_models(contract, limits.round_seconds) + max(limits.spare(contract), 0)
    run.commit(fairer_models(comparer, seconds))
