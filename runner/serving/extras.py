"""The columns that scoring adds to the submission's on request: points, grades and reasons."""

from collections.abc import Mapping
from typing import NamedTuple

import polars as pl

from runner.data.labels import Floats
from runner.data.layout import Layout
from runner.errors import RunnerError
from runner.fitting.scorer import Scorer
from runner.records.text import sheet_text
from runner.serving.grades import MasterScale
from runner.serving.points import points_of
from runner.serving.reason_book import ReasonBook
from runner.serving.reasons import adverse_reasons

_MOST_REASONS = 1000


class Extras(NamedTuple):
    """What is asked for beside the predictions."""

    reasons: int = 0
    """How many adverse reasons each row gets."""
    points: bool = False
    grades: bool = False

    def check(self) -> None:
        """Raise if it cannot be given by any model."""
        if not 0 <= self.reasons <= _MOST_REASONS:
            raise RunnerError(f"The number of reasons must be from 0 to {_MOST_REASONS}, and is {self.reasons}.")


class ScoredRows(NamedTuple):
    """Some rows as a model took them, and what it predicted."""

    values: Mapping[str, pl.Series]
    """The inputs as the data or the feature has them."""
    inputs: Mapping[str, pl.Series]
    predictions: Floats


def with_extras(
    frame: pl.DataFrame, extras: Extras, scorer: Scorer, scored: ScoredRows, book: ReasonBook, layout: Layout
) -> pl.DataFrame:
    """Append the columns that are asked for. One whose name the submission already uses gets an underscore after it."""
    rows = len(scored.predictions)
    columns = []
    if extras.points:
        columns.append(points_of(scorer, scored.inputs, rows).alias("points"))
    if extras.grades:
        columns.append(_grades(scorer, scored.predictions).alias("grade"))
    if extras.reasons:
        columns += adverse_reasons(
            scorer, scored.inputs, scored.values, rows, extras.reasons, book, layout
        ).get_columns()
    return frame.with_columns(column.alias(f"{column.name}_") if column.name in frame else column for column in columns)


def _grades(scorer: Scorer, predictions: Floats) -> pl.Series:
    scale = MasterScale.of_model(scorer.state)
    if scale is None:
        raise RunnerError(
            "This model has no grades. They need one target with two classes and a metric of probabilities, and a "
            "model of format 1 gets them from `runner refit`."
        )
    return pl.Series([sheet_text(name) for name in scale.names]).gather(scale.places_of(predictions[:, 0]))
