"""Each input's share in the model that ships: how far it moves a row's score from the average, on average."""

import numpy as np

from runner.data.labels import Floats
from runner.finishing.audited_rows import AuditedRows
from runner.fitting.scorer import Scorer
from runner.records.clock import awake_time
from runner.records.stored_figures import StoredShares
from runner.serving.contributions import explain

_ROWS_OF_EACH_BATCH = (40, 160, 400, 1400)
_LEAST_SECONDS = 1.0
_SHARE_OF_MAX_TIME = 0.003


def shares(audited: AuditedRows, scorer: Scorer) -> StoredShares:
    """Measure the shares on audited rows. A model that is slow to explain gets fewer of them."""
    columns = audited.evaluator.inputs(scorer.recipe, audited.limits).columns
    rows = np.random.RandomState(0).permutation(audited.rows)
    deadline = awake_time() + max(_SHARE_OF_MAX_TIME * audited.contract.stopping.max_time, _LEAST_SECONDS)
    batches: list[Floats] = []
    seconds_for_a_row = 0.0
    for batch in np.split(rows, np.cumsum(_ROWS_OF_EACH_BATCH))[:-1]:
        began = awake_time()
        if not len(batch) or (batches and began + seconds_for_a_row * len(batch) > deadline):
            break
        inputs = {name: column.gather(batch) for name, column in columns.items()}
        batches.append(explain(scorer, inputs, len(batch)).contributions)
        seconds_for_a_row = (awake_time() - began) / len(batch)

    contributions = np.concatenate(batches)
    weights = audited.evaluator.dataset.weights[rows[: len(contributions)]]
    # With many classes each row's are toward its own likeliest class, so they have no common average.
    if scorer.target.task != "multiclass":
        contributions = contributions - weights @ contributions / weights.sum()
    sizes = weights @ np.abs(contributions)
    of_inputs = sizes / sizes.sum() if sizes.sum() > 0 else sizes
    return StoredShares(rows=len(contributions), of=dict(zip(scorer.recipe.inputs, of_inputs.tolist(), strict=True)))
