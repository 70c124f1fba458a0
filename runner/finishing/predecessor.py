"""The model that a run refits: whether its recipe suits the new data, and how it does on rows that neither saw."""

from pathlib import Path

import numpy as np
import polars as pl

from runner.contract.schema import Contract
from runner.data.column_types import NUMERIC, TEMPORAL, days_since_1970
from runner.data.dataset import Dataset
from runner.data.labels import Floats, Rows
from runner.errors import RunnerError, listed
from runner.evaluation.evaluator import Evaluator
from runner.features.new_rows import columns_read
from runner.finishing.audited_rows import AuditedRows
from runner.finishing.rivals import against
from runner.records.events import Refit
from runner.records.recipe import Recipe, qualified
from runner.records.stored_figures import StoredPredecessor
from runner.records.workspace import RunPaths, Workspace
from runner.referee import scope
from runner.serving.final_model import FinalModel
from runner.serving.row_hashes import RowHashes
from runner.serving.training_profile import PROFILE_KEY
from runner.workers.limits import Limits

_FEWEST_ROWS_TO_COMPARE = 20
_SHARE_OF_DISTINCT_ROWS = 0.8


def check_suits(old: FinalModel, dataset: Dataset, contract: Contract) -> None:
    """Raise unless the old model's recipe can be fitted on this data, under this contract."""
    opening = f'The recipe of run "{old.manifest.run}"'
    old_target = old.manifest.target
    if (old_target.task, old_target.outputs) != (dataset.target.task, dataset.target.outputs):
        raise RunnerError(f"{opening} predicts another kind of target than {dataset.target.name}. Use `start --from`.")
    if old_target.classes != dataset.target.classes:
        raise RunnerError(
            f"{opening} predicts the classes {listed(old_target.classes)}, in that order, and the new data has "
            f"{listed(dataset.target.classes)}. Give it the same labels and `positive`, or use `start --from`."
        )

    kinds = dataset.layout.kinds()
    old_kinds = old.layout.kinds()
    reads = columns_read(old.layout, old.recipe)
    names = sorted(qualified(table, name) for table, columns in reads.items() for name in columns)
    absent = sorted(reads.keys() - dataset.layout.types.keys()) or [name for name in names if name not in kinds]
    if absent:
        raise RunnerError(f"{opening} reads {listed(absent)}, which the new data lacks. Add it, or use `start --from`.")
    for name in names:
        both = {old_kinds[name], kinds[name]}
        if len(both) > 1 and not both <= set(NUMERIC) and not both <= set(TEMPORAL):
            raise RunnerError(
                f'{opening} reads "{name}" as {old_kinds[name]}, and the new data has {kinds[name]} there. '
                "Correct its cells, or list its codes under `missing_values`."
            )
    if out_of_scope := _out_of_scope(old.recipe, contract):
        raise RunnerError(f"{opening} needs {listed(out_of_scope)}, which `scope` does not allow. Allow it.")


def _out_of_scope(recipe: Recipe, contract: Contract) -> list[str]:
    languages = {"sql" for one in recipe.sets if one.sql} | {"python" for one in recipe.sets if one.python}
    families = {name for name in recipe.families if not scope.allows_family(name, contract.scope, directed=False)}
    return sorted(families | (languages - set(contract.scope.languages)))


def known_rows(dataset: Dataset, recipe: Recipe, rows: Rows) -> RowHashes:
    """Return the hashes by which these labelled rows are known when they come again in later input."""
    ids = pl.Series(dataset.identities).gather(rows) if dataset.layout.data.id else None
    return RowHashes.of(dataset.rows[rows], ids, dataset.layout, recipe)


def compare_with_predecessor(audited: AuditedRows, refit: Refit, workspace: Workspace) -> StoredPredecessor:
    """Compare the refitted model with the old one, on the audited rows that the old one was not trained on."""
    folder = RunPaths(workspace, refit.run).model(refit.model)
    compared = StoredPredecessor(run=refit.run)
    try:
        old = FinalModel.load(folder)
    except RunnerError as error:
        return compared | {"why_not": f"Its model is gone or damaged. {error}"}
    dataset = audited.evaluator.dataset
    columns = old.recipe.columns
    if old.layout.data.codes_among(columns) != dataset.layout.data.codes_among(columns):
        return compared | {"why_not": "The two contracts list different special values."}
    rows = audited.rows[~_may_have_trained_on(old, folder, dataset)[audited.rows]]
    if len(rows) < _FEWEST_ROWS_TO_COMPARE:
        return compared | {"why_not": f"Only {len(rows)} of the audited rows are known to be new to the old model."}

    predictions = audited.predictions.copy()
    predictions[rows] = _predictions_of(old, audited.evaluator, rows, audited.limits)
    return compared | {"rival": against(audited, f"The model of run {refit.run}", rows, predictions)}


def _may_have_trained_on(old: FinalModel, folder: Path, dataset: Dataset) -> np.ndarray:
    """Mark each labelled row unless its time or its hash shows that it is new to the old model."""
    data = dataset.layout.data
    may_have = np.ones(dataset.labelled, bool)
    last_decision = old.state.get(PROFILE_KEY, {}).get("last_decision")
    if data.time and last_decision is not None:
        may_have &= days_since_1970(dataset.rows[data.time][: dataset.labelled]).to_numpy() <= last_decision
    trained_on = RowHashes.load(folder)
    # With times and no ids, a revised row would pass for a new one by its cells, so the time alone decides.
    if trained_on and data.id == old.layout.data.id and (data.id or not data.time):
        hashes = known_rows(dataset, old.recipe, np.arange(dataset.labelled))
        is_known = np.isin(hashes.of_id, trained_on.of_id)
        # An extract may number its rows anew, which cells show wherever they tell rows apart.
        if len(np.unique(trained_on.of_cells)) >= _SHARE_OF_DISTINCT_ROWS * len(trained_on.of_cells):
            is_known |= np.isin(hashes.of_cells, trained_on.of_cells)
        may_have &= is_known
    return may_have


def _predictions_of(old: FinalModel, evaluator: Evaluator, rows: Rows, limits: Limits) -> Floats:
    """Score some rows of the new data with the old model, whose fitted features keep what they learned then."""
    recipe = old.recipe
    fitted_sets = recipe.fitted_sets()
    unfitted = recipe.without(feature.name for group in fitted_sets for feature in group.features)
    inputs = {name: column.gather(rows) for name, column in evaluator.inputs(unfitted, limits).columns.items()}
    features = evaluator.store.row_features(recipe, limits)
    for group in fitted_sets:
        values = evaluator.store.engine.compute(group, features, limits, old.state["features"][group.definition])
        as_inputs = evaluator.fitter.as_inputs({feature.name: values[feature.output] for feature in group.features})
        inputs |= {name: column.gather(rows) for name, column in as_inputs.items()}
    return old.scorer(evaluator.workers.sandbox).predict(inputs, len(rows))
