"""Which of a proposal's outputs are worth adding: those that vary, and repeat neither an input nor each other.

The journal lists them, so labels of scored rows must have no say. Where they could, a rehearsal's values decide.
"""

from collections.abc import Mapping
from typing import NamedTuple

import polars as pl

from runner.errors import RoundEnded, listed
from runner.fitting.inputs import values_hash
from runner.records.recipe import Feature, FeatureSet, Recipe
from runner.rounds.context import BuildContext


class Trial(NamedTuple):
    """A set's outputs, beside the `values_hash` of each input that they may repeat."""

    outputs: pl.DataFrame
    input_hashes: Mapping[str, str]


class NothingNew(RoundEnded):
    """Every output of a set is constant, or repeats an input."""


def worth_adding(group: FeatureSet, parent: Recipe, kept: Recipe, author: str, context: BuildContext) -> list[Feature]:
    """Return the set's outputs that are worth adding. The built-in agent, in a run of its own, needs no rehearsal."""
    # Once others have written code, the built-in agent may bring theirs.
    is_alone = not any(round_.is_from_outside for round_ in context.rounds)
    if is_alone and author == context.contract.agent.resolved_kind == "builtin":
        trials = [_real_trial(group, parent, kept, context)]
    else:
        trials = _trials_without_scored_labels(group, parent, kept, context)
    return _new_features(group, trials, kept, context)


def real_outputs(group: FeatureSet, parent: Recipe, context: BuildContext) -> pl.DataFrame:
    """Return a proposed set's outputs for every row, or end the round if it fails or fails the subset test."""
    evaluator = context.evaluator
    limits = context.limits
    if group.learns:
        return evaluator.cross.for_every_row(group, evaluator.store.row_features(parent, limits), limits)
    return evaluator.store.admit(group, parent, evaluator.secret, limits)


def _real_trial(group: FeatureSet, parent: Recipe, kept: Recipe, context: BuildContext) -> Trial:
    """Return the trial on real values, which only an author that hides nothing in its code may be told of."""
    return Trial(real_outputs(group, parent, context), context.evaluator.inputs(kept, context.limits).hashes)


def _trials_without_scored_labels(
    group: FeatureSet, parent: Recipe, kept: Recipe, context: BuildContext
) -> list[Trial]:
    """Return trials in which neither the outputs nor the inputs of `kept` depend on the label of a scored row."""
    evaluator = context.evaluator
    rehearsal = evaluator.cross.rehearsal
    rehearsed_names = {feature.name for old in kept.sets if rehearsal.is_needed_for(old) for feature in old.features}
    real_hashes = evaluator.inputs(kept, context.limits).hashes
    hashes = {name: own_hash for name, own_hash in real_hashes.items() if name not in rehearsed_names}
    if not rehearsal.is_needed_for(group):
        return [Trial(real_outputs(group, parent, context), hashes)]
    trials = []
    staged_outputs = rehearsal.of_new_set(group, parent, context.limits)
    for outputs, features in zip(staged_outputs, rehearsal.of_recipe(kept, context.limits), strict=True):
        inputs = evaluator.fitter.as_inputs({name: features[name] for name in kept.features if name in features})
        trials.append(Trial(outputs, hashes | {name: values_hash(column) for name, column in inputs.items()}))
    return trials


def _new_features(group: FeatureSet, trials: list[Trial], kept: Recipe, context: BuildContext) -> list[Feature]:
    """Return the set's outputs but for those that are constant, or repeat a column, in every trial."""
    evaluator = context.evaluator
    name_by_hashes = {tuple(trial.input_hashes[name] for trial in trials): name for name in trials[0].input_hashes}
    repeated = []
    new = []
    for feature in group.features:
        name = feature.name
        columns = [evaluator.fitter.as_inputs({name: trial.outputs[name]})[name] for trial in trials]
        hashes = tuple(values_hash(column) for column in columns)
        if hashes in name_by_hashes:
            repeated.append(name_by_hashes[hashes])
        elif any(column.gather(evaluator.splits.development).n_unique() > 1 for column in columns):
            name_by_hashes[hashes] = name
            new.append(feature)
    if not new:
        raise _nothing_new([name for name in repeated if name in kept.inputs], kept)
    return new


def _nothing_new(repeated: list[str], parent: Recipe) -> NothingNew:
    if not repeated:
        reason = "Each of its columns is the same in every row, so it can gain nothing."
        return NothingNew("rejected", "promotion", reason)
    computed = parent.computed()
    origin = max(computed[name][0].round if name in parent.features else 0 for name in repeated)
    reason = f"It has the same values as {listed(repeated, 4)}, from round {origin}."
    return NothingNew("duplicate", "promotion", reason)
