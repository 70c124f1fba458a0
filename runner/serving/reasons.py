"""Each row's main adverse reasons, in words."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from runner.contract.schema import Contract
from runner.data.layout import Layout
from runner.data.special_values import CODE, VALUE
from runner.fitting.scorer import Scorer
from runner.records.meanings import ColumnMeaning, meaning
from runner.records.text import one_line, sheet_text
from runner.serving.contributions import explain

_LEAST_ADVERSE_CONTRIBUTION = 1e-9
_SHOWN_WHOLE_FROM = 1000
"""A number of this size is shown without decimals, and a smaller one to four significant digits."""


@dataclass(frozen=True)
class _InputWording:
    """All that it takes to say what one input is in any row."""

    name: str
    meaning: str
    values: pl.Series
    """As the data or the feature has them. These are shown."""
    model_values: pl.Series
    """As the model takes them. These are compared with the typical value."""
    typical: Any
    labels: ColumnMeaning
    """What the training file calls the input's values."""

    def sentence(self, row: int) -> str:
        """Return a reason such as "Income is low (1,200)", safe to open in a spreadsheet."""
        subject = self.meaning[:1].upper() + self.meaning[1:]
        return sheet_text(one_line(f"{subject} is {self._description(row)}"))

    def _description(self, row: int) -> str:
        value = self.values[row]
        if isinstance(value, dict):
            if value[CODE] is not None:
                label = self.labels.of_value(value[CODE])
                return f"code {value[CODE]} ({label})" if label else f"code {value[CODE]}"
            value = value[VALUE]
        model_value = self.model_values[row]
        if model_value is None:
            return "missing"
        if label := self.labels.of_value(value):
            return label
        is_quantity = isinstance(value, int | float) and not isinstance(value, bool)
        if not is_quantity or self.typical is None or model_value == self.typical:
            return _shown(value)
        side = "high" if model_value > self.typical else "low"
        return f"{side} ({_shown(value)})"


def _shown(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    if abs(value) >= _SHOWN_WHOLE_FROM:
        return f"{value:,.0f}"
    return f"{value:.4g}"


def adverse_reasons(
    scorer: Scorer,
    inputs: Mapping[str, pl.Series],
    values: Mapping[str, pl.Series],
    rows: int,
    count: int,
    contract: Contract,
    layout: Layout,
) -> pl.DataFrame:
    """Return columns that give each row's `count` most adverse inputs: the words, the name and the contribution.

    `inputs` are as the model takes them, and `values` as they are shown. A row with too few adverse inputs has blanks.
    `base_score`, the reasons' contributions and `other_contributions` add up to `raw_score`.
    """
    recipe = scorer.recipe
    sign = 1 if contract.audit.adverse == "higher" else -1
    explanation = explain(scorer, inputs, rows)
    labelled = layout.meanings()
    wordings = [
        _InputWording(
            name,
            meaning(name, recipe, contract, labelled),
            layout.without_made_up_dates(values[name]),
            inputs[name],
            scorer.state["typical"][name],
            labelled.get(name, ColumnMeaning()),
        )
        for name in recipe.inputs
    ]
    # Zeros stand in for the inputs that a model with fewer than `count` lacks. They are never adverse.
    contributions = np.pad(explanation.contributions, [(0, 0), (0, max(count - len(recipe.inputs), 0))])
    most_adverse_first = np.argsort(-sign * contributions, axis=1, kind="stable")

    columns = {"raw_score": pl.Series(explanation.raw_scores), "base_score": pl.Series(explanation.base_scores)}
    other_contributions = explanation.raw_scores - explanation.base_scores
    for rank, positions in enumerate(most_adverse_first.T[:count], start=1):
        contribution = contributions[np.arange(rows), positions]
        is_adverse = sign * contribution > _LEAST_ADVERSE_CONTRIBUTION
        sentences: list[str | None] = [None for _ in range(rows)]
        names = sentences.copy()
        for row in np.flatnonzero(is_adverse).tolist():
            wording = wordings[positions[row]]
            sentences[row] = wording.sentence(row)
            names[row] = sheet_text(wording.name)
        # Adding zero makes -0.0 into 0.0.
        adverse_contribution = contribution * is_adverse + 0.0
        columns[f"reason_{rank}"] = pl.Series(sentences, dtype=pl.String)
        columns[f"reason_{rank}_feature"] = pl.Series(names, dtype=pl.String)
        columns[f"reason_{rank}_contribution"] = pl.Series(adverse_contribution)
        other_contributions = other_contributions - adverse_contribution
    columns["other_contributions"] = pl.Series(other_contributions)
    return pl.DataFrame(columns)
