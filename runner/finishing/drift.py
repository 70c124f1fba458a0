"""How far the shipped model's score and its inputs have moved in the holdout and in the test rows."""

from typing import Literal

import numpy as np
import polars as pl

from runner.data.labels import Rows
from runner.evaluation import conditions
from runner.evaluation.input_drift import MOST_ROWS, shifts_of_inputs
from runner.evaluation.stability import Shift, shift
from runner.finishing.audited_rows import AuditedRows
from runner.fitting.scorer import Scorer
from runner.records.stored_figures import StoredStability

_LaterPart = Literal["holdout", "test"]

_MOST_ROWS_SCORED = 5000


def stability(audited: AuditedRows, scorer: Scorer) -> list[StoredStability]:
    """Return the PSI of the score and then of each input, against the rows outside the holdout."""
    evaluator = audited.evaluator
    recipe = scorer.recipe
    parts = _later_parts(audited)
    of_inputs = shifts_of_inputs(
        evaluator, recipe, recipe.inputs, evaluator.splits.development, list(parts.values()), audited.limits
    )
    stabilities = [_of_the_score(audited, scorer, parts)]
    for name, shifts in of_inputs.items():
        stabilities.append(_as_stored(name, dict(zip(parts, shifts, strict=True))))
    return stabilities


def _of_the_score(audited: AuditedRows, scorer: Scorer, parts: dict[_LaterPart, Rows]) -> StoredStability:
    """Compare one model's scores on both sets of rows.

    A model may score the rows that it was trained on more boldly than any others. So a shift counts only as far as
    it also shows against the out-of-fold predictions for those rows.
    """
    if not parts:
        return _as_stored(conditions.SCORE, {})
    splits = audited.evaluator.splits
    columns = audited.evaluator.inputs(scorer.recipe, audited.limits).columns

    def scores_of(rows: Rows) -> pl.Series:
        rows = conditions.evenly_spaced(rows, _MOST_ROWS_SCORED)
        return pl.Series(
            scorer.predict({name: column.gather(rows) for name, column in columns.items()}, len(rows))[:, 0]
        )

    earlier = scores_of(splits.development)
    shifts = {part: shift(earlier, scores_of(rows)) for part, rows in parts.items()}
    stored = _as_stored(conditions.SCORE, shifts)

    scored_rows = conditions.evenly_spaced(np.concatenate([fold.scored for fold in splits.repeats[0]]), MOST_ROWS)
    unseen = pl.Series(audited.predictions[:, 0])
    stored["beyond_chance"] = max(
        min(shifts[part].psi_beyond_chance, shift(unseen.gather(scored_rows), unseen.gather(rows)).psi)
        for part, rows in parts.items()
    )
    return stored


def _as_stored(name: str, shifts: dict[_LaterPart, Shift]) -> StoredStability:
    stored = StoredStability(
        name=name, beyond_chance=max((one.psi_beyond_chance for one in shifts.values()), default=0)
    )
    for part, of_part in shifts.items():
        stored[part] = of_part.psi
    return stored


def _later_parts(audited: AuditedRows) -> dict[_LaterPart, Rows]:
    """Return a sample of the holdout and one of the test rows, each if it has enough rows for a PSI."""
    parts: dict[_LaterPart, Rows] = {
        "holdout": audited.evaluator.splits.holdout.scored,
        "test": audited.evaluator.test_rows,
    }
    return {
        part: conditions.evenly_spaced(rows, MOST_ROWS)
        for part, rows in parts.items()
        if len(rows) >= conditions.FEWEST_ROWS_FOR_PSI
    }
