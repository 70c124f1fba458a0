"""What a model does to the groups of each protected column, and whether its inputs together tell who is in them."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
import pyarrow as pa

from runner.data.labels import Rows
from runner.evaluation import conditions, diagnostics
from runner.families.registry import STAND_IN
from runner.finishing.audited_rows import AuditedRows
from runner.fitting.inputs import input_table
from runner.metrics.registry import RANKING
from runner.models.learning import ModelSpec, fit_model
from runner.records.recipe import Recipe
from runner.records.stored_figures import PROXIES_SHOWN_FOR_A_COLUMN, StoredProxy, StoredRebuilding, StoredScores

_ROWS_TO_REBUILD = 8000
_MOST_GROUPS_REBUILT = 5
_SETTINGS_TO_REBUILD = {"num_iterations": 80, "learning_rate": 0.15, "max_bin": 63}


def group_scores(audited: AuditedRows) -> Iterator[StoredScores]:
    """Yield the scores of each group of each protected column. One cut-off for all rows decides who is approved."""
    rows = audited.rows
    weights = audited.evaluator.dataset.weights[rows]
    approved = audited.approved(rows, audited.predictions)
    for name, column in conditions.protected_columns(audited.evaluator, audited.contract, rows).items():
        for group, positions in diagnostics.rows_by_group(column).items():
            scores: StoredScores = {"column": name, "name": group, **audited.scores(rows[positions])}
            if audited.is_credit:
                scores["approved"] = float(np.average(approved[positions], weights=weights[positions]))
            yield scores


def proxy_groups(audited: AuditedRows, recipe: Recipe, proxies: Sequence[conditions.Proxy]) -> Iterator[StoredProxy]:
    """Yield the proxies that the card shows, each with the group that it tells from the rest."""
    evaluator = audited.evaluator
    rows = evaluator.splits.development[: conditions.ROWS_FOR_PROXIES]
    inputs = evaluator.inputs(recipe, audited.limits).columns
    for column, values in conditions.protected_columns(evaluator, audited.contract, rows).items():
        groups = diagnostics.rows_by_group(values)
        of_column = [proxy for proxy in proxies if proxy.forbidden_column == column]
        for place, (name, _, strength) in enumerate(of_column):
            if place >= PROXIES_SHOWN_FOR_A_COLUMN and strength <= audited.contract.promotion.proxy_limit:
                break
            strengths = diagnostics.strengths_by_group(inputs[name].gather(rows), groups)
            if not strengths:
                break
            group, area = max(strengths.items(), key=lambda item: item[1])
            size = len(groups[group])
            margin = diagnostics.margin_of_area(area, size, len(rows) - size)
            yield StoredProxy(
                name=name, column=column, group=group, rows=size, other_rows=len(rows) - size, area=area, margin=margin
            )


def rebuilding(audited: AuditedRows, recipe: Recipe) -> Iterator[StoredRebuilding]:
    """Yield for each stated protected column how well a booster on all the inputs tells its clearest group.

    The booster is trained on half of some rows outside the holdout and scored on the other half, and is not kept.
    """
    evaluator = audited.evaluator
    if not audited.contract.audit.protected or not recipe.inputs:
        return
    rows = evaluator.splits.development[:_ROWS_TO_REBUILD]
    columns = evaluator.inputs(recipe, audited.limits).columns
    inputs = input_table(column.gather(rows) for column in columns.values())
    # The rows of one person stay together, or the booster would only recognise them.
    clusters = evaluator.splits.clusters[rows]
    is_trained_on = pl.Series(clusters).rank("dense").to_numpy() % 2 == 0
    for name, column in conditions.protected_columns(evaluator, audited.contract, rows).items():
        groups = sorted(diagnostics.rows_by_group(column).items(), key=lambda group: -len(group[1]))
        is_two_way = len(groups) == 2 and sum(len(members) for _, members in groups) == len(rows)
        results = []
        for group, members in groups[-1:] if is_two_way else groups[:_MOST_GROUPS_REBUILT]:
            audited.limits.check()
            if told := _told_apart(inputs, members, is_trained_on, clusters):
                results.append(StoredRebuilding(column=name, group=group, area=told[0], margin=told[1]))
        if results:
            yield max(results, key=lambda result: result["area"])


def _told_apart(
    inputs: pa.Table, members: Rows, is_trained_on: np.ndarray, clusters: Rows
) -> tuple[float, float] | None:
    """Return the area under the ROC curve for one group and half its interval, unless a half lacks it or all else."""
    membership = np.bincount(members, minlength=inputs.num_rows).astype(np.float64)
    training_labels = membership[is_trained_on]
    scored_labels = membership[~is_trained_on]
    if len(np.unique(training_labels)) < 2 or len(np.unique(scored_labels)) < 2:
        return None
    spec = ModelSpec(
        family=STAND_IN.name,
        params=STAND_IN.defaults(len(training_labels)) | _SETTINGS_TO_REBUILD,
        steps=[],
        monotone=[0] * inputs.num_columns,
        problem="binary",
        outputs=1,
        metric=RANKING.name,
        seed=0,
    )
    fitted = fit_model(spec, inputs.filter(is_trained_on), training_labels, np.ones(len(training_labels)), [])
    predictions = fitted.predict(inputs.filter(~is_trained_on), len(scored_labels))
    score = RANKING.measure(scored_labels, predictions, np.ones(len(scored_labels)))
    return score.value, diagnostics.margin_of_score(score.influence, clusters[~is_trained_on])
