"""Builds a proposal on a small sample with every check of a round, and measures nothing."""

import polars as pl

from runner.agent_host import disclosure
from runner.agent_host.laboratory.request import LabRequest
from runner.agent_host.laboratory.variants import variants_of
from runner.contract.units import format_seconds
from runner.errors import counted, listed
from runner.fitting.inputs import Inputs
from runner.fitting.jobs import Job
from runner.inbox.entry import Entry
from runner.records.recipe import Recipe
from runner.rounds.challenger import build_recipe
from runner.rounds.templates.expansion import is_of_features
from runner.rounds.templates.narrowing import sampled

_CANDIDATES_SHOWN = 12
_MOST_COLUMNS_NAMED = 100


def dry_run(request: LabRequest, entry: Entry) -> list[str]:
    """Return what a proposal's new features look like, or end the request as its round would end."""
    evaluator = request.evaluator
    lines = [f"It passes on {counted(evaluator.dataset.labelled, 'discovery row')}."]
    admitted = request.admitted(entry)
    if admitted is None:
        return lines
    if admitted.proposal.is_template and not is_of_features(admitted.proposal):
        first, *others = variants_of(entry)
        return [
            f"The first of its {len(others) + 1:,} variants, which only an experiment takes:",
            *dry_run(request, first),
        ]
    if admitted.proposal.is_template:
        admitted = sampled(admitted, request.context, _CANDIDATES_SHOWN)
        lines += admitted.attempt.remarks
    challenger = build_recipe(admitted, request.context)
    recipe = challenger.recipe
    added = challenger.attempt.added
    if not added and not recipe.model.python:
        return lines
    inputs = evaluator.inputs(recipe, request.limits)
    if recipe.model.python:
        lines += _fit_once(recipe, inputs, request)
    return lines + [disclosure.describe_feature(inputs.columns[name].alias(name), request.privacy) for name in added]


def _fit_once(recipe: Recipe, inputs: Inputs, request: LabRequest) -> list[str]:
    """Fit a model's code, since only that shows whether it runs, and say what it was given and what it took."""
    evaluator = request.evaluator
    lines = []
    for fold in evaluator.splits.repeats[0][:1]:
        (fit,) = evaluator.fitter.fit([Job(recipe, inputs, fold)], request.limits)
        brief = request.view.brief
        fits = brief.contract.evaluation.folds * brief.repeats
        lines.append(
            f"One fit on {counted(len(fold.train), 'row')} took {format_seconds(sum(fit.seconds))}. A round makes "
            f"{fits} fits on most of the training rows."
        )
    texts = [name for name in recipe.inputs if inputs.columns[name].dtype == pl.String]
    numbers = [name for name in recipe.inputs if name not in texts]
    number_names, text_names = (listed(names, _MOST_COLUMNS_NAMED) or "none" for names in (numbers, texts))
    return [*lines, f"X has these floats: {number_names}. It has these texts: {text_names}."]
