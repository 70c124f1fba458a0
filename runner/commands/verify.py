"""`runner verify`: the chain, every verdict and the champion, worked out again with no agent and no cache."""

from collections.abc import Callable

import numpy as np

from runner.errors import RunnerError, counted
from runner.evaluation import cross_validation
from runner.evaluation.cross_validation import CvResult
from runner.evaluation.evaluator import Evaluator, open_evaluator
from runner.evaluation.same_data import check_same_data
from runner.fitting.fitter import Job
from runner.fitting.scoring import score_folds
from runner.journal.replay import recorded_contract
from runner.journal.store import read_chain
from runner.leaks.releases import standing_warnings
from runner.leaks.visibility import Visibility
from runner.records import events as ev
from runner.records.state import RunState
from runner.records.text import figure
from runner.records.workspace import RunPaths
from runner.referee import decision
from runner.rounds.files import RoundFiles, most_kept
from runner.workers.pool import Limits


def verify(paths: RunPaths, say: Callable[[str], None]) -> None:
    """Says what holds, and raises at the first thing that does not."""
    if not (events := read_chain(paths).events):
        raise RunnerError(f"{paths.journal}, line 1: the journal is empty. Restore it from a copy.")
    state = RunState.replay(events)
    say(f"The hash chain holds over {counted(len(events), 'line')}.")
    for stop in state.stops:
        paths.check_model(stop.model, stop.files)
    file = recorded_contract(paths, state)
    with open_evaluator(file, paths.workspace) as evaluator:
        with file.locating():
            check_same_data(evaluator, state.started)
        say("The data and the folds are those that the run started with.")
        size = 128 + 8 * len(evaluator.splits.repeats) * evaluator.dataset.labelled * evaluator.dataset.target.outputs
        room = min(most_kept(size, contract.logging) for contract in state.contracts)
        replay = _Replay(paths, evaluator, RunState(state.started), sum(bool(r.recipe) for r in state.rounds) > room)
        for line, event in enumerate(events[1:], start=2):
            if isinstance(event, ev.Round) and (fault := replay.fault_in(event)):
                raise RunnerError(f"{paths.journal}, line {line}: round {event.round} does not verify. {fault}")
            replay.state.apply(event)
        pruned = f" {replay.pruned:,} follow from their recorded statistics, since predictions were pruned."
        say(
            f"{counted(replay.derived, 'verdict')} follow from the stored predictions.{pruned * bool(replay.pruned)} "
            f"{len(state.rounds) - replay.derived - replay.pruned:,} had no score, and left the champion as it was."
        )
        if state.rounds:
            say(_rebuilt(paths, evaluator, state, replay.champion))


class _Replay:
    def __init__(self, paths: RunPaths, evaluator: Evaluator, state: RunState, may_prune: bool) -> None:
        self._paths, self._files, self._evaluator, self._may_prune = paths, RoundFiles(paths), evaluator, may_prune
        self.state, self.derived, self.pruned = state, 0, 0
        self.champion: CvResult | None = None

    def fault_in(self, round_: ev.Round) -> str:
        state, test, won = self.state, round_.comparison, round_.verdict == "promoted"
        if round_.round != len(state.rounds) or (not won and round_.champion != state.champion.champion):
            return "Its number or its champion does not follow from the round before."
        if round_.recipe is None:
            return "It was promoted without being measured." * won
        recipe, predictions = self._files.recipe(round_), self._files.predictions(round_)
        path = self._paths.round(round_.round) / "predictions.npy"
        if predictions is None and (path.exists() or not self._may_prune):
            return f"{path} is missing, or not what the journal records. Restore it from a copy."
        own = None if predictions is None else cross_validation.from_predictions(self._evaluator, recipe, predictions)
        if own and not np.isclose(own.scored.score, round_.score or 0, rtol=1e-9):
            return f"Its predictions score {figure(own.scored.score)}, and it records {figure(round_.score or 0)}."
        if won and (round_.champion.round, round_.champion.score) != (round_.round, round_.score):
            return "It was promoted, and the champion that it records is another."
        if is_derived := bool(own and (self.champion or not test)):
            self.derived += 1
        self.pruned += not is_derived
        if test and own and self.champion:
            again = cross_validation.compare(self._evaluator, own, self.champion)
            if not np.allclose([again.gain, again.stderr], [test.gain, test.stderr], rtol=1e-6, atol=1e-12):
                return (
                    f"Its predictions give a gain of {again.gain:.6g} ± {again.stderr:.6g}, which it does not record."
                )
            test = again.model_copy(update={"drift": test.drift, "proxy": test.proxy})
        self.champion = own if won else self.champion
        if round_.round == 0 or (round_.cause and round_.cause.kind == "compliance"):
            return ""
        if test is None:
            return "It was measured, and records no comparison."
        is_simpler = round_.parent == state.champion.round or len(state.champion.models) == 1
        ruling = decision.decide(test, state.best_score if is_simpler else None, state.contract)
        return f"The contract gives the other verdict. {ruling.reason}" * (ruling.promoted != won)


def _rebuilt(paths: RunPaths, evaluator: Evaluator, state: RunState, stored: CvResult | None) -> str:
    """Other versions of a library grow other trees, so a difference within the noise is reported and passes."""
    champion, limits = state.champion, Limits()
    recipe = RoundFiles(paths).recipe(champion)
    again = cross_validation.measure(evaluator, recipe, limits)
    gap, noise = (
        again.scored.score - champion.champion.score,
        cross_validation.compare(evaluator, again, stored or again).stderr,
    )
    found = f"Rebuilt from its recipe, round {champion.round} scores {figure(again.scored.score)} in CV"
    if abs(gap) > 4 * noise + 1e-6 * abs(again.scored.score):
        raise RunnerError(f"{paths.journal}: {found}, and the journal records {figure(champion.champion.score)}.")
    is_exact = stored is not None and np.allclose(again.predictions, stored.predictions, 1e-9, 1e-12, equal_nan=True)
    found += ", with the same predictions." if is_exact else f", {gap:+.2g} from the record and within its noise."
    if (holdout := state.champion_holdout) is None or holdout.score is None or holdout.interval is None:
        return found
    recipe = Visibility(evaluator.dataset, state.contract, standing_warnings(state, state.contract)).permitted(recipe)
    evaluator, sealed = evaluator.opened(recipe, limits), evaluator.splits.holdout
    predictions, dataset = np.zeros_like(again.predictions[:1]), evaluator.dataset
    predictions[0, sealed.scored] = evaluator.fitter.fit(
        [Job(recipe, evaluator.inputs(recipe, limits), sealed)], limits
    )[0].predictions
    score = score_folds(evaluator.fitter.metric, [[sealed]], predictions, dataset.labels, dataset.weights).score
    if abs(score - holdout.score) > (1e-6 if is_exact else 0.02) * abs(score):
        raise RunnerError(
            f"{paths.journal}: the holdout scores {figure(score)}, and it records {figure(holdout.score)}."
        )
    return f"{found} On the holdout it scores {figure(score)}, against {figure(holdout.score)} on record."
