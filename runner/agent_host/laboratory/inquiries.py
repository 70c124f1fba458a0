"""Answers an agent's questions about the champion: its errors, its interactions, what it leaves unused, and drift."""

from collections.abc import Callable, Sequence

import numpy as np

from runner.agent_host.disclosure import may_show_aggregates
from runner.agent_host.laboratory import trials
from runner.agent_host.laboratory.request import LabRequest
from runner.agents.service import Topic
from runner.contract.data_section import BASE
from runner.data.labels import Floats
from runner.errors import counted, listed
from runner.evaluation import segments, stability
from runner.evaluation.interactions import strongest_interactions
from runner.evaluation.segments import RowErrors, RowPart
from runner.families.training import margins_of
from runner.records.recipe import qualified

_MOST_SEGMENTS = 12
_MOST_RAW_COLUMNS_TO_SEGMENT = 60
_INPUTS_IN_PAIRS = 15
_MOST_PAIRS = 8
_MOST_NAMES = 40
_MOST_DRIFTING = 10
_PSI_WORTH_TELLING = 0.1
_STDERRS_OF_A_BIAS = 3


def answer(request: LabRequest, topics: Sequence[Topic]) -> list[str]:
    """Return a titled paragraph on each topic. With none named, those are all that the contract lets be told."""
    if not topics:
        topics = list(_INQUIRIES) if may_show_aggregates(request.privacy) else ["interactions", "unused"]
    rows = counted(request.evaluator.dataset.labelled, "discovery row")
    lines = [f"The inputs of round {request.view.brief.testing_round.round}, under one model, on {rows}."]
    for topic in dict.fromkeys(topics):
        lines += ["", *_INQUIRIES[topic](request)]
    return lines


def _errors(request: LabRequest) -> list[str]:
    request.require_aggregates()
    evaluator = request.evaluator
    recipe = request.view.brief.testing_recipe
    errors = _errors_of_the_champion(request)
    # A raw column's segment is easier to reason about than a feature's, even where the model makes little of it.
    raw = sorted(request.view.visibility.raw_inputs(), key=lambda name: name in recipe.inputs)
    raw = raw[:_MOST_RAW_COLUMNS_TO_SEGMENT]
    unused = [name for name in raw if name not in recipe.inputs]
    wider = recipe.model_copy(update={"columns": (*recipe.columns, *unused)})
    inputs = evaluator.inputs(wider, request.limits).columns
    names = [*segments.leading_inputs(recipe, errors.importances), *raw]
    parts = segments.parts_along(evaluator, recipe, {name: inputs[name] for name in names})
    lines = []
    for part in segments.weakest_parts(parts, errors.losses)[:_MOST_SEGMENTS]:
        loss = segments.relative_loss(part, errors.losses)
        size = counted(int(part.is_inside.sum()), "row")
        lines.append(
            f"- {part.column} {part.part}: {loss:g} times the average loss, on {size}{_bias(part, errors, request)}"
        )
    return ["Largest errors:", *(lines or ["- No segment stands out."])]


def _bias(part: RowPart, errors: RowErrors, request: LabRequest) -> str:
    """Say whether the model is surely too high or too low in a part, where it predicts a single number."""
    evaluator = request.evaluator
    if evaluator.dataset.target.outputs != 1:
        return ""
    to_scale = evaluator.fitter.metric.objective.to_scale
    excess = (to_scale(errors.predictions[:, 0]) - to_scale(evaluator.splits.labels[errors.rows]))[part.is_inside]
    if abs(excess.mean()) <= _STDERRS_OF_A_BIAS * excess.std() / len(excess) ** 0.5:
        return ""
    return ", where it predicts too high" if excess.mean() > 0 else ", where it predicts too low"


def _interactions(request: LabRequest) -> list[str]:
    recipe = request.view.brief.testing_recipe
    errors = _errors_of_the_champion(request)
    inputs = request.evaluator.inputs(recipe, request.limits).columns
    leading = sorted(recipe.inputs, key=lambda name: -errors.importances[name])[:_INPUTS_IN_PAIRS]
    pairs = strongest_interactions(_margins(errors, request), {name: inputs[name] for name in leading})
    lines = [f"- {first} with {second}: {share:.1%}" for first, second, share in pairs[:_MOST_PAIRS]]
    return ["Strongest interactions, as shares of the variance of its score:", *(lines or ["- None was found."])]


def _margins(errors: RowErrors, request: LabRequest) -> Floats:
    evaluator = request.evaluator
    on_the_metrics_scale = evaluator.fitter.metric.objective.to_scale(errors.predictions)
    return margins_of(evaluator.dataset.target.task, on_the_metrics_scale)


def _unused(request: LabRequest) -> list[str]:
    brief = request.view.brief
    used = {source for sources in brief.testing_recipe.sources().values() for source in sources}
    used_tables = {table for group in brief.testing_recipe.sets for table in group.reads}
    lines = []
    for table in (brief.base, *brief.tables):
        columns = [column.name for column in table.columns if not column.is_key]
        names = [name for name in columns if qualified(table.name, name) not in used]
        if table.name != BASE and table.name not in used_tables:
            lines.append(f"- The whole table {table.name}: {listed(names, _MOST_NAMES) or 'its rows can be counted'}")
        elif names:
            lines.append(f"- In {table.name}: {listed(names, _MOST_NAMES)}")
    if idle := [name for name, share in brief.testing_importances.items() if not share]:
        lines.append(f"- Inputs that no tree splits on: {listed(idle, _MOST_NAMES)}")
    return ["Not used yet:", *(lines or ["- Every column is used."])]


def _drift(request: LabRequest) -> list[str]:
    request.require_aggregates()
    evaluator = request.evaluator
    recipe = request.view.brief.testing_recipe
    time = evaluator.dataset.layout.data.time
    if not time:
        return ["Drift:", "- The contract names no `data.time`, so none is measured."]
    earlier, later = np.array_split(evaluator.dataset.rows[time].arg_sort().to_numpy(), 2)
    inputs = evaluator.inputs(recipe, request.limits).columns
    psi_by_input = {
        name: stability.shift(inputs[name].gather(earlier), inputs[name].gather(later)).psi_beyond_chance
        for name in (*recipe.columns, *recipe.row_features())
    }
    worst = sorted(psi_by_input.items(), key=lambda item: -item[1])[:_MOST_DRIFTING]
    lines = [f"- {name}: {psi:.2f}" for name, psi in worst if psi >= _PSI_WORTH_TELLING]
    title = "Drift, as the PSI from the earlier half of the rows to the later:"
    return [title, *(lines or [f"- No input reaches {_PSI_WORTH_TELLING}."])]


def _errors_of_the_champion(request: LabRequest) -> RowErrors:
    """Return the errors on every row. The fits are remembered until the champion changes."""
    recipe = trials.with_testing_model(request.view.brief.testing_recipe, request)
    result = trials.trial(recipe, request)
    rows = np.arange(request.evaluator.dataset.labelled)
    predictions = result.predictions.mean(axis=0)
    losses = segments.losses_of(request.evaluator.fitter, rows, predictions)
    return RowErrors(rows, predictions, losses, trials.shares_of_inputs(recipe, result, request))


_INQUIRIES: dict[Topic, Callable[[LabRequest], list[str]]] = {
    "errors": _errors,
    "interactions": _interactions,
    "unused": _unused,
    "drift": _drift,
}
