"""Stability and proxies, for the conditions of promotion and for the model card. Neither needs a label."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from runner.contract.data_section import AGE, BASE, ROW
from runner.contract.schema import Contract
from runner.data.labels import Rows
from runner.data.layout import match_column, refers_to
from runner.evaluation import diagnostics
from runner.evaluation.cross_validation import CvResult
from runner.evaluation.evaluator import Evaluator
from runner.records.recipe import Recipe, qualified
from runner.workers.pool import Limits

MOST_ROWS, _ROWS_FOR_PROXIES, FEWEST_ROWS = 20_000, 3000, 200
SCORE = "the score"


@dataclass(frozen=True)
class Conditions:
    """What `promotion.max_psi` and `promotion.max_proxy` are held against. `PairedTest` has the same two fields."""

    drift: tuple[str, float] | None = None
    proxy: tuple[str, str, float] | None = None


def protected_columns(evaluator: Evaluator, contract: Contract, rows: Rows) -> dict[str, pl.Series]:
    """The forbidden columns, but for an incumbent score. Of a related table, each row's latest value."""
    dataset, found = evaluator.dataset, dict[str, pl.Series]()
    for table, types in dataset.layout.types.items():
        names = [n for n in types if any(refers_to(given, table, n) for given in contract.scope.forbidden_columns)]
        if table == BASE:
            incumbent = match_column(contract.audit.incumbent or "", names)
            found |= {n: dataset.rows[n].gather(rows) for n in names if n != incumbent and types[n].kind != "tensor"}
        elif table in contract.data.tables and (
            names := [n for n in names if n in dataset.related.frames[table] and n not in found]
        ):
            latest = pl.DataFrame(dataset.related.cut(dataset.rows[rows], table, names)).unique(ROW, keep="first")
            aligned = pl.DataFrame({ROW: rows}).join(latest.drop(AGE), ROW, "left", maintain_order="left")
            found |= {qualified(table, name): aligned[name] for name in names}
    return found


def proxies(evaluator: Evaluator, contract: Contract, columns: Mapping[str, pl.Series]) -> list[tuple[str, str, float]]:
    """Each input against each forbidden column, the strongest first."""
    rows = evaluator.splits.development[:_ROWS_FOR_PROXIES]
    protected = {name: diagnostics.groups(own) for name, own in protected_columns(evaluator, contract, rows).items()}
    found = [
        (name, other, round(diagnostics.proxy_strength(column.gather(rows), groups), 4))
        for other, groups in protected.items()
        for name, column in columns.items()
    ]
    return sorted(found, key=lambda each: -each[2])


def measure(
    evaluator: Evaluator, contract: Contract, challenger: CvResult, champion: Recipe, limits: Limits
) -> Conditions:
    """Measure the challenger's drift and proxies, for the limits that the contract has."""
    promotion, drift, proxy = contract.promotion, None, None
    if not (promotion.max_psi or promotion.max_proxy):
        return Conditions()
    columns = evaluator.inputs(challenger.recipe, limits).columns
    new = {name: column for name, column in columns.items() if name not in champion.inputs}
    if promotion.max_proxy:
        proxy = next(iter(proxies(evaluator, contract, new)), None)
    if promotion.max_psi:
        splits, folds = evaluator.splits, evaluator.splits.repeats[0]
        test = np.arange(evaluator.dataset.labelled, evaluator.dataset.rows.height)
        later = [rows for rows in (test, *[folds[-1].scored] * splits.by_time) if len(rows) >= FEWEST_ROWS]
        known = (folds[-1].train if splits.by_time else splits.development)[:MOST_ROWS]
        drifts = [(n, diagnostics.psi(c.gather(known), c.gather(rows))) for n, c in new.items() for rows in later]
        if splits.by_time and len(folds[-1].scored) >= FEWEST_ROWS and len(folds) > 1:
            scores, earlier = pl.Series(challenger.predictions[0, :, 0]), np.concatenate([f.scored for f in folds[:-1]])
            drifts.append((SCORE, diagnostics.psi(scores.gather(earlier), scores.gather(folds[-1].scored))))
        drift = max(drifts, key=lambda each: each[1], default=None)
    return Conditions(drift, proxy)
