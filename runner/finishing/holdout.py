"""The opening of the holdout: the champion against the baseline, on rows that no round has used."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from runner.data.labels import Floats
from runner.errors import RunnerError, counted
from runner.evaluation.cross_validation import model_strength
from runner.evaluation.evaluator import Evaluator
from runner.fitting.scoring import Scored, paired_error, score_folds
from runner.journal.store import read_chain
from runner.records.events import Holdout, Round
from runner.records.state import RunState
from runner.records.workspace import RunPaths, Workspace
from runner.referee import integrity, promotion


class HoldoutPredictions(NamedTuple):
    """What the champion and the baseline predict for the holdout's rows, having trained on none of them."""

    champion: Floats
    baseline: Floats


def judge_holdout(
    evaluator: Evaluator, predictions: HoldoutPredictions, champion: Round, suspects: Sequence[str], opening: int
) -> Holdout:
    """Return the event of this opening. `suspects` are the columns that the champion uses and that may leak."""
    dataset = evaluator.dataset
    rows = evaluator.splits.holdout.scored
    champion_scored = _score(evaluator, predictions.champion)
    baseline_scored = _score(evaluator, predictions.baseline)
    if math.isnan(champion_scored.score):
        return Holdout(
            round=champion.round,
            rows=len(rows),
            baseline=None,
            score=None,
            gain=None,
            interval=None,
            opening=opening,
            reason=f"The {counted(len(rows), 'holdout row')} all have one label, so they give no score.",
        )
    gain = evaluator.fitter.evaluation.sign * (champion_scored.score - baseline_scored.score)
    stderr, freedom = paired_error(champion_scored, baseline_scored, evaluator.splits.clusters)
    margin = promotion.interval_margin(stderr, freedom)
    strength = model_strength(evaluator, dataset.labels_with_holdout[rows], predictions.champion)
    return Holdout(
        round=champion.round,
        rows=len(rows),
        baseline=baseline_scored.score,
        score=champion_scored.score,
        gain=gain,
        interval=(gain - margin, gain + margin),
        opening=opening,
        reason=_reason(champion, gain, margin, len(rows), opening),
        suspect=integrity.doubt_about_score(dataset.target.task, strength, suspects) or champion.suspect,
    )


def _score(evaluator: Evaluator, holdout_predictions: Floats) -> Scored:
    dataset = evaluator.dataset
    holdout = evaluator.splits.holdout
    predictions = np.zeros((1, dataset.labelled, dataset.target.outputs))
    predictions[0, holdout.scored] = holdout_predictions
    return score_folds(evaluator.fitter.metric, [[holdout]], predictions, dataset.labels_with_holdout, dataset.weights)


def _reason(champion: Round, gain: float, margin: float, rows: int, opening: int) -> str:
    if gain > margin:
        finding = "The gain holds"
    elif gain < -margin:
        finding = "The champion is worse than the baseline"
    elif champion.round == 0:
        finding = "Nothing beat the baseline. This is its score"
    else:
        finding = "No gain was shown"
    reason = f"{finding} on {counted(rows, 'row')} that no decision has used."
    if opening > 1:
        reason += f" This is opening {opening} of these rows in this workspace;"
        reason += " choosing between runs by it wears it out."
    return reason


def count_openings(workspace: Workspace, holdout_rows: str) -> int:
    """Return how often the runs of a workspace have opened the holdout whose rows have this hash."""
    openings = 0
    for name in workspace.run_names():
        try:
            events = read_chain(RunPaths(workspace, name)).events
            state = RunState.replay(events) if events else None
        except RunnerError:
            # Another run's damaged journal must not keep this one from finishing.
            continue
        if state is not None and state.started.holdout_rows == holdout_rows:
            openings += len(state.holdouts)
    return openings
