"""`runner check`: what the supervisor understood of a contract and its data. It starts no run and opens no holdout."""

from collections.abc import Iterator

import numpy as np

from runner.contract.data_section import AGE, BASE, ROW
from runner.contract.loading import ContractFile
from runner.contract.schema import Contract
from runner.data import table_checks
from runner.data.labels import Rows
from runner.errors import counted, listed
from runner.evaluation import cross_validation
from runner.evaluation.evaluator import Evaluator, open_evaluator
from runner.evaluation.same_data import check_same_data
from runner.features.library import own_tools
from runner.leaks.screening import LeakScreen
from runner.leaks.visibility import Visibility, check_names
from runner.records.recipe import Recipe
from runner.records.state import RunState
from runner.records.text import figure
from runner.records.workspace import Workspace
from runner.referee import integrity, promotion
from runner.rounds.imposed import raw_recipe
from runner.supervisor import notices
from runner.workers.pool import Limits


def check_report(file: ContractFile, workspace: Workspace, state: RunState | None) -> dict[str, list[str]]:
    """Sections by title, each a list of lines. `state` is the run that `start` would resume, if there is one."""
    contract, limits = file.contract, Limits()
    with open_evaluator(file, workspace) as evaluator:
        with file.locating():
            check_names(evaluator.dataset, contract)
            own_tools(file)
            if state is not None:
                check_same_data(evaluator, state.started)
        screen = LeakScreen(evaluator)
        leaks = screen.raw_columns(Visibility(evaluator.dataset, contract, []), limits)
        visibility = Visibility(evaluator.dataset, contract, leaks)
        recipe = raw_recipe(evaluator, visibility)
        leaks += screen.carriers(recipe, visibility, None, limits)
        return {
            f'Contract "{contract.name}" is valid': [notices.scheme(evaluator, contract)],
            "Tables, as feature code sees them": list(_tables(evaluator, visibility)),
            "Folds": list(_folds(evaluator)),
            "Smallest gain it could detect": _sensitivity(
                evaluator, recipe, Visibility(evaluator.dataset, contract, leaks), contract
            ),
            "Suspected leaks": [f"{str(leak.effect).capitalize()}: {leak.reason}" for leak in leaks] or ["None found."],
            "Warnings": [note.reason for note in notices.at_start(evaluator, contract)] or ["None."],
            "What would leave the machine": notices.what_leaves(contract),
        }


def _tables(evaluator: Evaluator, visibility: Visibility) -> Iterator[str]:
    dataset = evaluator.dataset
    related, rows, data = dataset.related, dataset.rows.head(dataset.labelled), dataset.layout.data
    for name, kinds in visibility.tables().items():
        columns = [ROW, *([] if name == BASE else [AGE]), *(f"{column} ({kind})" for column, kind in kinds.items())]
        yield f"{name}: {listed(columns, 400)}"
        if name == BASE:
            continue
        compiler, parent = related.compiler, data.parent_of(name)
        counts = related.query(
            rows,
            f"SELECT count(*) AS linked, count(*) FILTER ({compiler.visible(name)}) AS visible, "
            f"count(DISTINCT p.{ROW}) FILTER ({compiler.visible(name)}) AS seeing, "
            f"count(*) FILTER ({compiler.at_boundary(name)}) AS boundary {compiler.joined(name)}",
        ).to_pylist()[0]
        matched = table_checks.match_rate(related.frames.get(parent, rows), related.frames[name], name)
        seeing = counts["seeing"] / rows.height
        yield f"  Join rate: {matched:.1%} of {parent} rows match; {seeing:.1%} of decisions see a row."
        if data.tables[name].is_events:
            fate = "admitted by `inclusive`" if data.tables[name].inclusive else "hidden"
            yield (
                f"  Of {counted(counts['linked'], 'linked row')}, "
                f"{counts['linked'] - counts['visible']:,} are hidden by time. "
                f"{counts['boundary']:,} fall at the boundary, the decision time itself, and are {fate}."
            )
    if visibility.hidden:
        yield "Hidden: " + listed(
            (f"{name} ({hidden.why.split(' (')[0]})" for name, hidden in visibility.hidden.items()), 400
        )


def _folds(evaluator: Evaluator) -> Iterator[str]:
    dataset, splits = evaluator.dataset, evaluator.splits
    time, target = dataset.layout.data.time, dataset.target

    def span(rows: Rows) -> str:
        times = dataset.rows[str(time)].gather(rows).sort() if splits.by_time else None
        return "" if times is None else f", {times[0]} to {times[-1]}"

    for number, fold in enumerate(splits.repeats[0], start=1):
        labels, cases = splits.labels[fold.scored], ""
        if target.task == "binary":
            cases = f" with {counted(int(labels.sum()), 'positive')}"
        elif target.task == "multiclass":
            cases = f" in {len(np.unique(labels))} of the {len(target.classes)} classes"
        yield f"Fold {number}: trains on {len(fold.train):,} rows, scores {len(labels):,}{cases}{span(fold.scored)}."
    if len(rows := splits.holdout.scored):
        yield f"Holdout: {counted(len(rows), 'row')}{span(rows)}. Its labels stay sealed."


def _sensitivity(evaluator: Evaluator, recipe: Recipe, visibility: Visibility, contract: Contract) -> list[str]:
    """From how far the baseline moves when only its seed does. A constant cannot move, so chance stands in."""
    baseline = cross_validation.measure(evaluator, recipe, Limits())
    if recipe.inputs:
        other = cross_validation.measure(evaluator, recipe, Limits(), seed=1000)
    else:
        chance = np.random.RandomState(contract.evaluation.seed).uniform(0.9, 1, baseline.predictions.shape)
        other = cross_validation.from_predictions(evaluator, recipe, baseline.predictions * chance)
    test = cross_validation.compare(evaluator, other, baseline)
    gain = promotion.detectable_gain(test.stderr, test.freedom, test.against, contract)
    doubt = integrity.doubt(evaluator.dataset.target.task, baseline.strength, visibility.suspects_in(recipe))
    score = f"{contract.evaluation.traits.title} {figure(test.against)}"
    return [
        f"The baseline scores {score}." + (f" Suspect: {doubt}" if doubt else ""),
        f"A true gain of about {figure(gain, like=test.against)} would be promoted four times in five. "
        "A change that moves predictions more needs more.",
    ]
