"""Measures drift and proxies, for the conditions of promotion and for the model card. Neither needs a label."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from runner.contract import editions
from runner.contract.data_section import AGE, BASE, ROW
from runner.contract.schema import Contract
from runner.data.dataset import Dataset
from runner.data.folds import Fold
from runner.data.labels import Rows
from runner.data.layout import match_column, refers_to
from runner.evaluation import diagnostics
from runner.evaluation.cross_validation import CvResult
from runner.evaluation.evaluator import Evaluator
from runner.evaluation.input_drift import halves_of, shifts_of_inputs
from runner.evaluation.stability import psi
from runner.evaluation.threads import measure_columns
from runner.fitting.jobs import Job
from runner.records.recipe import Recipe, qualified
from runner.workers.limits import Limits

FEWEST_ROWS_FOR_PSI = 200
SCORE = "the score"
"""The name that the model's own predictions have among the inputs whose drift is measured."""
ROWS_FOR_PROXIES = 3000
_PROXY_DECIMALS = 4


class InputDrift(NamedTuple):
    """How far an input, or the score, has moved in later rows. It is stored as a list, in this order."""

    name: str
    psi: float


class Proxy(NamedTuple):
    """How well an input tells a group of a forbidden column from the rest. It is stored as a list, in this order."""

    name: str
    forbidden_column: str
    strength: float


@dataclass(frozen=True)
class Conditions:
    """What `promotion.max_psi` and `promotion.max_proxy` are held against. `PairedTest` has the same two fields."""

    drift: InputDrift | None = None
    proxy: Proxy | None = None


def measure(
    evaluator: Evaluator, contract: Contract, challenger: CvResult, champion: Recipe, limits: Limits
) -> Conditions:
    """Return the worst drift and the strongest proxy of what the challenger adds, where the contract limits them."""
    promotion = contract.promotion
    if not (promotion.max_psi or promotion.max_proxy):
        return Conditions()
    columns = evaluator.inputs(challenger.recipe, limits).columns
    new_columns = {name: columns[name] for name in challenger.recipe.inputs_beyond(champion)}
    strongest_proxy = None
    if promotion.max_proxy:
        strongest_proxy = next(iter(proxies(evaluator, contract, new_columns)), None)
    worst_drift = None
    if promotion.max_psi:
        drifts = _input_drifts(evaluator, challenger.recipe, list(new_columns), limits)
        drifts += _score_drifts(evaluator, contract, challenger, limits)
        worst_drift = max(drifts, key=lambda drift: drift.psi, default=None)
    return Conditions(worst_drift, strongest_proxy)


def _input_drifts(evaluator: Evaluator, recipe: Recipe, names: Sequence[str], limits: Limits) -> list[InputDrift]:
    """Return each input's drift in the test rows and, under time CV, in the last period."""
    splits = evaluator.splits
    earlier_rows = splits.development
    later_parts = [evaluator.test_rows]
    if splits.by_time:
        last_fold = splits.repeats[0][-1]
        earlier_rows = last_fold.train
        later_parts.append(last_fold.scored)
    later_parts = [rows for rows in later_parts if len(rows) >= FEWEST_ROWS_FOR_PSI]
    shifts_by_name = shifts_of_inputs(evaluator, recipe, names, earlier_rows, later_parts, limits)
    return [InputDrift(name, shift.psi) for name in names for shift in shifts_by_name[name]]


def _score_drifts(evaluator: Evaluator, contract: Contract, challenger: CvResult, limits: Limits) -> list[InputDrift]:
    """Return the drift of the out-of-fold predictions in the last period, or nothing where it cannot be measured."""
    *earlier_folds, last_fold = evaluator.splits.repeats[0]
    if not evaluator.splits.by_time or not earlier_folds or len(last_fold.scored) < FEWEST_ROWS_FOR_PSI:
        return []
    scores = pl.Series(challenger.predictions[0, :, 0])
    earlier_rows = np.concatenate([fold.scored for fold in earlier_folds])
    drift = psi(scores.gather(earlier_rows), scores.gather(last_fold.scored))

    # Each fold has a model of its own, and two models' scores may differ where the rows do not.
    is_in_doubt = drift > (contract.promotion.max_psi or 0) and contract.edition >= editions.ONE_MODEL_FOR_DRIFT
    if is_in_doubt and (halves := halves_of(evaluator, last_fold.train)):
        fold = Fold(halves.train, np.concatenate([halves.scored, last_fold.scored]))
        job = Job(challenger.recipe, evaluator.inputs(challenger.recipe, limits), fold, stopping="quick")
        (fit,) = evaluator.fitter.fit([job], limits)
        drift = psi(*map(pl.Series, np.split(fit.predictions[:, 0], [len(halves.scored)])))
    return [InputDrift(SCORE, drift)]


def evenly_spaced(rows: Rows, most: int) -> Rows:
    """Return no more than `most` of these rows, at equal steps from the first."""
    return rows[:: len(rows) // most + 1]


def proxies(evaluator: Evaluator, contract: Contract, columns: Mapping[str, pl.Series]) -> list[Proxy]:
    """Return every pair of an input and a forbidden column, the strongest first."""
    rows = evaluator.splits.development[:ROWS_FOR_PROXIES]
    protected = protected_columns(evaluator, contract, rows)
    if not protected:
        return []
    groups_by_column = {name: diagnostics.rows_by_group(column) for name, column in protected.items()}

    def strengths_of(name: str) -> dict[str, float]:
        values = columns[name].gather(rows)
        return {forbidden: diagnostics.proxy_strength(values, groups) for forbidden, groups in groups_by_column.items()}

    # An input's rows are read once for each group.
    rows_read = len(rows) * sum(len(groups) for groups in groups_by_column.values())
    strengths = measure_columns(strengths_of, list(columns), rows=rows_read, threads=evaluator.threads)
    pairs = []
    for forbidden in protected:
        for name in columns:
            pairs.append(Proxy(name, forbidden, round(strengths[name][forbidden], _PROXY_DECIMALS)))
    return sorted(pairs, key=lambda proxy: -proxy.strength)


def protected_columns(evaluator: Evaluator, contract: Contract, rows: Rows) -> dict[str, pl.Series]:
    """Return the protected columns on these rows, but for an incumbent score. A related one gives its latest value."""
    dataset = evaluator.dataset
    protected: dict[str, pl.Series] = {}
    for table, types in dataset.layout.types.items():
        forbidden = [name for name in types if _is_forbidden(table, name, contract)]
        if table == BASE:
            incumbent = match_column(contract.audit.incumbent or "", forbidden)
            for name in forbidden:
                if name != incumbent and types[name].kind != "tensor":
                    protected[name] = dataset.rows[name].gather(rows)
        elif table in contract.data.tables:
            names = [name for name in forbidden if name in dataset.related.frames[table]]
            protected |= _latest_values(dataset, table, names, rows)
    return protected


def _is_forbidden(table: str, column: str, contract: Contract) -> bool:
    return any(refers_to(name, table, column) for name in contract.protected_columns)


def _latest_values(dataset: Dataset, table: str, names: Sequence[str], rows: Rows) -> dict[str, pl.Series]:
    """Return the latest value that each row sees in these columns of a related table, by their qualified names."""
    if not names:
        return {}
    latest = pl.DataFrame(dataset.related.cut(dataset.rows[rows], table, names)).unique(ROW, keep="first")
    aligned = pl.DataFrame({ROW: rows}).join(latest.drop(AGE), on=ROW, how="left", maintain_order="left")
    return {qualified(table, name): aligned[name] for name in names}
