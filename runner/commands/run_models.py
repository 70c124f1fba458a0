"""The models that a run can score with: its stored final model, or one fitted from any measured round's recipe."""

from dataclasses import replace
from pathlib import Path

from runner.errors import RunnerError, listed
from runner.evaluation.evaluator import open_evaluator
from runner.evaluation.same_data import check_same_data
from runner.finishing.finish import final_job, to_final_model
from runner.finishing.rating import is_rated, out_of_fold_of, rating
from runner.journal.replay import recorded_contract
from runner.leaks.permitted import permitted_recipe
from runner.leaks.releases import standing_warnings
from runner.leaks.visibility import Visibility
from runner.records.state import RunState
from runner.records.workspace import RunPaths
from runner.rounds.files import RoundFiles
from runner.serving.final_model import FinalModel
from runner.serving.manifest import FILES
from runner.workers.limits import Limits


def stored_model(paths: RunPaths, state: RunState) -> FinalModel:
    """Load the run's latest final model. Raise if it is damaged, or uses a column that has since been forbidden."""
    if not state.stops:
        raise RunnerError(
            f'Run "{paths.name}" has no final model yet. Finish it with `runner stop`, or pass --round N.'
        )
    stop = state.stops[-1]
    model = FinalModel.load(paths.model(stop.model))
    # The folder also holds files that scoring does not read.
    needed_hashes = {name: recorded for name, recorded in stop.files.items() if Path(name).stem in FILES.values()}
    paths.check_model(stop.model, needed_hashes)
    if forbidden := _forbidden_sources(model, state):
        raise RunnerError(
            f"The final model uses {listed(sorted(forbidden))}, which the contract now forbids. "
            "Finish the run with `runner stop`, which fits a new one."
        )
    return model


def _forbidden_sources(model: FinalModel, state: RunState) -> set[str]:
    """Return the raw columns behind the model's inputs that the contract in force forbids."""
    layout = model.layout
    forbidden = [column for name in state.contract.closed_columns for column in layout.named(name)]
    used = {source for sources in model.recipe.sources().values() for source in sources}
    return used & layout.with_copies(forbidden)


def fit_model_of_round(paths: RunPaths, state: RunState, number: int) -> FinalModel:
    """Fit a measured round's recipe as the final model would be fitted. Nothing is stored."""
    if not 0 <= number < len(state.rounds) or state.rounds[number].recipe is None:
        raise RunnerError(
            f'Run "{paths.name}" has no model for round {number}. Choose a round that was promoted or rejected.'
        )
    file = recorded_contract(paths, state)
    with open_evaluator(file, paths.workspace) as evaluator:
        with file.locating():
            check_same_data(evaluator, state.started)
        recipe = RoundFiles(paths).recipe(state.rounds[number])
        visibility = Visibility(evaluator.dataset, state.contract, standing_warnings(state, state.contract))
        if permitted_recipe(recipe, visibility).inputs != recipe.inputs:
            raise RunnerError(
                f"Round {number} uses a column that is now forbidden or quarantined. Choose a later round."
            )
        opened = evaluator.with_holdout_open(recipe, Limits())
        job = final_job(opened, recipe, Limits())
        # The final job also scores the test file, for a submission that is not wanted here.
        job = replace(job, fold=replace(job.fold, scored=job.fold.scored[:0]))
        (fit,) = opened.fitter.fit([job], Limits(), opened.dataset.labels_with_holdout)
        rated = {}
        if is_rated(evaluator, state.contract):
            out_of_fold = out_of_fold_of(state.rounds[number], recipe, evaluator, RoundFiles(paths), Limits())
            rated = rating(evaluator, state.contract, out_of_fold)
        return to_final_model(opened, paths.name, number, job, fit, rated)


def model_warnings(model: FinalModel, state: RunState, is_final: bool = True) -> list[str]:
    """Return warnings that a model is suspect or, if it is the stored final one, that it is no longer the champion."""
    round_ = state.rounds[model.manifest.round]
    champion = state.champion
    warnings = []
    if round_.suspect:
        warnings.append(f"This model is suspect: {round_.suspect}")
    if is_final and not state.finished and round_.round != champion.round:
        warnings.append(
            f"This is the model of round {round_.round}, and the champion is now round {champion.round}. "
            "Finish the run to fit it."
        )
    return warnings
