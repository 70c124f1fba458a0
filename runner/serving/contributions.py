"""What each input adds to a row's raw score: its log odds, or its amount.

Some families give exact figures, as LightGBM does with Shapley values. For any other model the inputs are changed one
by one from a typical row's to this row's, in one order and in its reverse, which is exact where effects add up. An
ensemble's members are then scaled to their part in its score, so that the sum holds for every recipe.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from runner.data.labels import Floats, Rows
from runner.families.registry import FAMILIES
from runner.families.training import margins_of, predictions_of
from runner.fitting.inputs import input_table
from runner.fitting.scorer import Scorer

_ROWS_AT_ONCE = 40_000
_LEAST_PROBABILITY = 1e-15
"""A probability of 0 or 1 has infinite log odds."""
_LEAST_SUM_TO_SCALE = 1e-12


class Explanation(NamedTuple):
    """Each row's raw score and base score, and the contributions, as rows × inputs, that make up the difference."""

    raw_scores: Floats
    base_scores: Floats
    contributions: Floats


class _MemberExplanation(NamedTuple):
    """What one model predicts before any input has a say, as rows × outputs, and what each of its inputs adds."""

    base_predictions: Floats
    contributions: Floats


def explain(scorer: Scorer, columns: Mapping[str, pl.Series], rows: int) -> Explanation:
    """Split each row's raw score among the inputs.

    With many classes the score is that of the row's likeliest class, and with several targets that of the first.
    """
    recipe = scorer.recipe
    task = scorer.target.task
    if not rows:
        return Explanation(np.zeros(0), np.zeros(0), np.zeros((0, len(recipe.inputs))))
    member_predictions = [scorer.predict_member(number, columns, rows) for number in range(len(scorer.parts))]
    predictions = scorer.combine_members(member_predictions)
    outputs = predictions.argmax(axis=1) if task == "multiclass" else np.zeros(rows, np.int64)

    contributions = np.zeros((rows, len(recipe.inputs)))
    member_bases = []
    for number, part in enumerate(scorer.parts):
        member = _explain_exactly(scorer, number, columns, rows)
        if member is None:
            member = _explain_by_steps(scorer, number, columns, outputs)
        change = _as_combined(scorer, member_predictions[number]) - _as_combined(scorer, member.base_predictions)
        weight = recipe.members[number].weight if recipe.members else 1
        positions = [recipe.inputs.index(name) for name in part.inputs]
        contributions[:, positions] += weight * _scaled_to(member.contributions, change[np.arange(rows), outputs])
        member_bases.append(member.base_predictions)

    raw_scores = _raw_scores(task, predictions, outputs)
    base_scores = _raw_scores(task, scorer.combine_members(member_bases), outputs)
    contributions = _scaled_to(contributions, raw_scores - base_scores)
    # Contributions that sum to nothing cannot be scaled, so the base score takes up what they leave.
    return Explanation(raw_scores, raw_scores - contributions.sum(axis=1), contributions)


def _as_combined(scorer: Scorer, predictions: Floats) -> Floats:
    """Return a member's predictions on the scale on which its ensemble adds them up."""
    scaled = scorer.objective.to_scale(predictions)
    if scorer.recipe.intercept:
        return margins_of(scorer.target.task, scaled)
    return scaled


def _raw_scores(task: str, predictions: Floats, outputs: Rows) -> Floats:
    """Return the amount, or the log odds, of one output of each row."""
    chosen = predictions[np.arange(len(outputs)), outputs]
    if task == "regression":
        return chosen
    probabilities = np.clip(chosen, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    return np.asarray(np.log(probabilities / (1 - probabilities)))


def _scaled_to(contributions: Floats, totals: Floats) -> Floats:
    """Scale each row's contributions so that they sum to its total. Those that sum to nothing stay as they are."""
    sums = contributions.sum(axis=1)
    factors = np.divide(totals, sums, out=np.ones(len(sums)), where=np.abs(sums) > _LEAST_SUM_TO_SCALE)
    return np.asarray(contributions * factors[:, None])


def _explain_exactly(
    scorer: Scorer, number: int, columns: Mapping[str, pl.Series], rows: int
) -> _MemberExplanation | None:
    """Return a member's own account, or None unless its family gives one and its margin alone is its one output."""
    fitted = scorer.fitted[number]
    if fitted is None or not FAMILIES[fitted.family].explains_itself or not fitted.learned:
        return None
    if not fitted.is_its_margin or scorer.target.outputs > 1:
        return None
    inputs = fitted.cleaned(input_table(columns[name] for name in scorer.parts[number].inputs))
    # The last column is the base score.
    by_column = FAMILIES[fitted.family].learner().contributions(fitted.learned, fitted.encoding.matrix(inputs, rows))
    if by_column is None:
        return None
    base_predictions = predictions_of(scorer.target.task, by_column[:, -1:])
    if fitted.logarithmic:
        base_predictions = np.expm1(base_predictions)
    return _MemberExplanation(base_predictions, fitted.encoding.by_input(by_column[:, :-1]))


def _explain_by_steps(
    scorer: Scorer, number: int, columns: Mapping[str, pl.Series], outputs: Rows
) -> _MemberExplanation:
    """Return the mean of what each input changes on the way from the typical row, in one order and in its reverse."""
    names = scorer.parts[number].inputs
    rows = len(outputs)
    typical_row = {name: pl.Series([scorer.state["typical"][name]], dtype=columns[name].dtype) for name in names}
    contributions = np.zeros((rows, len(names)))
    if names:
        columns_then_typical = {name: pl.concat([columns[name], typical_row[name]]) for name in names}
        forward_turns = np.random.RandomState(0).permutation(len(names))
        backward_turns = len(names) - 1 - forward_turns
        batch_size = max(_ROWS_AT_ONCE // (len(names) + 1), 1)
        for turns in (forward_turns, backward_turns):
            for start in range(0, rows, batch_size):
                batch = np.arange(start, min(start + batch_size, rows))
                paths = _score_paths(scorer, number, columns_then_typical, turns, batch, outputs)
                contributions[batch] += np.diff(paths)[:, turns] / 2
    base_predictions = np.repeat(scorer.predict_member(number, typical_row, 1), rows, axis=0)
    return _MemberExplanation(base_predictions, contributions)


def _score_paths(
    scorer: Scorer, number: int, columns_then_typical: Mapping[str, pl.Series], turns: Rows, batch: Rows, outputs: Rows
) -> Floats:
    """Return a member's raw scores, as rows × steps, on the way from the typical row to each row of the batch.

    At step 0 every input has its typical value, which is the last of its column. An input takes the row's own value at
    each step after its turn.
    """
    steps = len(turns) + 1
    typical_position = len(outputs)
    row_of_point = np.repeat(batch, steps)
    step_of_point = np.tile(np.arange(steps), len(batch))
    points = {}
    for (name, column), turn in zip(columns_then_typical.items(), turns, strict=True):
        points[name] = column.gather(np.where(step_of_point > turn, row_of_point, typical_position))
    predictions = scorer.objective.to_scale(scorer.predict_member(number, points, len(row_of_point)))
    return _raw_scores(scorer.target.task, predictions, outputs[row_of_point]).reshape(-1, steps)
