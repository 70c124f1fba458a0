"""Builds a proposal on a small sample with every check of a round, and measures nothing."""

from runner.agent_host import disclosure
from runner.agent_host.laboratory.request import LabRequest
from runner.agent_host.laboratory.variants import variants_of
from runner.errors import counted
from runner.fitting.jobs import Job
from runner.inbox.entry import Entry
from runner.rounds.challenger import build_recipe
from runner.rounds.templates.expansion import is_of_features
from runner.rounds.templates.narrowing import sampled

_CANDIDATES_SHOWN = 12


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
        # Only a fit shows whether a model's code runs.
        evaluator.fitter.fit([Job(recipe, inputs, fold) for fold in evaluator.splits.repeats[0][:1]], request.limits)
    return lines + [disclosure.describe_feature(inputs.columns[name].alias(name), request.privacy) for name in added]
