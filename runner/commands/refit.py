"""`runner refit`: a finished run's recipe on a new extract, as a new run with no search."""

from pathlib import Path

from runner.commands.run_models import stored_model
from runner.errors import RunnerError
from runner.journal.replay import load_contract_in, load_state, stored_state
from runner.records.events import Refit
from runner.records.workspace import RunPaths, Workspace
from runner.supervisor.observing import Observer
from runner.supervisor.starting import start_run


def refit(rules: Path, origin: str, workspace: Workspace, observer: Observer, began: float) -> RunPaths:
    """Fit the recipe of the run `origin` under a new contract, or go on with that after a crash."""
    old_paths = workspace.find(origin)
    old_state = load_state(old_paths)
    if not old_state.stops:
        raise RunnerError(f'--from: run "{origin}" has no final model yet. Finish it with `runner stop`.')
    file = load_contract_in(workspace, rules, {"agent": "files"})
    name = file.contract.name
    existing = stored_state(workspace, name)
    if existing and (existing.started.refit is None or existing.started.refit.run != origin):
        raise RunnerError(f'{rules}: a refit is a new run, and "{name}" exists. Give the contract a new `name`.')
    old = stored_model(old_paths, old_state)
    # The features enter the new run in its first round, whichever round of the old one found them.
    sets = tuple(feature_set.model_copy(update={"round": 1}) for feature_set in old.recipe.sets)
    recipe = old.recipe.model_copy(update={"sets": sets})
    wanted = Refit(run=origin, model=old_state.stops[-1].model, recipe=recipe.model_dump(mode="json"))
    return start_run(file, workspace, origin, observer, began, refit=wanted)
