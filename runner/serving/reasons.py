"""Each row's main adverse reasons, in words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from runner.data.labels import Floats, Rows
from runner.data.layout import Layout
from runner.data.special_values import CODE, VALUE
from runner.fitting.scorer import Scorer
from runner.records.meanings import ColumnMeaning
from runner.records.text import one_line, sheet_text
from runner.serving.contributions import explain
from runner.serving.reason_book import InputWords, ReasonBook

_LEAST_ADVERSE_CONTRIBUTION = 1e-9
_SHOWN_WHOLE_FROM = 1000
"""A number of this size is shown without decimals, and a smaller one to four significant digits."""


@dataclass(frozen=True)
class _InputWording:
    """All that it takes to say what one input is in any row."""

    words: InputWords
    values: pl.Series
    """As the data or the feature has them. These are shown."""
    model_values: pl.Series
    """As the model takes them. These are compared with the typical value."""
    typical: Any
    labels: ColumnMeaning
    """What the training file calls the input's values."""

    def sentence(self, row: int) -> str:
        """Return a reason such as "Income is low (1,200)", or "High use of credit: 0.78, above the typical 0.3"."""
        subject = self.words.meaning[:1].upper() + self.words.meaning[1:]
        shown, is_a_quantity = self._value_in_words(row)
        is_high = is_a_quantity and self.model_values[row] > self.typical
        if self.words.can_take_a_verb:
            if is_a_quantity:
                return f"{subject} is {'high' if is_high else 'low'} ({shown})"
            return f"{subject} is {shown}"
        if is_a_quantity:
            shown += f", {'above' if is_high else 'below'} the typical {_shown(self.typical)}"
        return f"{subject.rstrip('.:')}: {shown}"

    def _value_in_words(self, row: int) -> tuple[str, bool]:
        """Return a row's value in words, and whether it is a quantity that lies above or below the typical one."""
        value = self.values[row]
        if isinstance(value, dict):
            if value[CODE] is not None:
                label = self.labels.of_value(value[CODE])
                return f"code {value[CODE]} ({label})" if label else f"code {value[CODE]}", False
            value = value[VALUE]
        model_value = self.model_values[row]
        if model_value is None:
            return "missing", False
        if label := self.labels.of_value(value):
            return label, False
        is_a_number = isinstance(value, int | float) and not isinstance(value, bool)
        return _shown(value), is_a_number and self.typical is not None and model_value != self.typical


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
    book: ReasonBook,
    layout: Layout,
) -> pl.DataFrame:
    """Return columns that give each row's `count` most adverse reasons: the words, the input and the contribution.

    `inputs` are as the model takes them, and `values` as they are shown. A row with too few adverse reasons has
    blanks. `base_score`, the reasons' contributions and `other_contributions` add up to `raw_score`.
    """
    names = scorer.recipe.inputs
    sign = 1 if book.adverse == "higher" else -1
    explanation = explain(scorer, inputs, rows)
    labelled = layout.meanings()
    wordings = [
        _InputWording(
            book.inputs[name],
            layout.without_made_up_dates(values[name]),
            inputs[name],
            scorer.state["typical"][name],
            labelled.get(name, ColumnMeaning()),
        )
        for name in names
    ]
    harms, leading_inputs = _by_reason(sign * explanation.contributions, [book.inputs[name] for name in names], count)
    most_adverse_first = np.argsort(-harms, axis=1, kind="stable")

    columns = {"raw_score": pl.Series(explanation.raw_scores), "base_score": pl.Series(explanation.base_scores)}
    other_contributions = explanation.raw_scores - explanation.base_scores
    for rank, reasons in enumerate(most_adverse_first.T[:count], start=1):
        harm = harms[np.arange(rows), reasons]
        is_adverse = harm > _LEAST_ADVERSE_CONTRIBUTION
        cells: dict[str, list[str | None]] = {suffix: [None] * rows for suffix in ("", "_code", "_feature")}
        for row in np.flatnonzero(is_adverse).tolist():
            position = leading_inputs[row, reasons[row]]
            code = wordings[position].words.code
            sentence = wordings[position].sentence(row) if code is None else book.sentences[code]
            cells[""][row] = sheet_text(one_line(sentence))
            cells["_code"][row] = code and sheet_text(code)
            cells["_feature"][row] = sheet_text(names[position])
        if not book.sentences:
            del cells["_code"]
        columns |= {f"reason_{rank}{suffix}": pl.Series(texts, dtype=pl.String) for suffix, texts in cells.items()}
        # Adding zero makes -0.0 into 0.0.
        contribution = sign * harm * is_adverse + 0.0
        columns[f"reason_{rank}_contribution"] = pl.Series(contribution)
        other_contributions = other_contributions - contribution
    columns["other_contributions"] = pl.Series(other_contributions)
    return pl.DataFrame(columns)


def _by_reason(harms: Floats, words: Sequence[InputWords], count: int) -> tuple[Floats, Rows]:
    """Add up what the inputs of one code count against each row. An input without a code is a reason of its own.

    Return rows × reasons of those sums, and of the position of the most adverse input in each. There are at least
    `count` reasons: those that a model lacks are zeros, which are never adverse.
    """
    positions_by_reason: dict[str | int, list[int]] = {}
    for position, of_input in enumerate(words):
        positions_by_reason.setdefault(position if of_input.code is None else of_input.code, []).append(position)
    sums = np.zeros((len(harms), max(len(positions_by_reason), count)))
    leading_inputs = np.zeros(sums.shape, np.int64)
    for reason, positions in enumerate(positions_by_reason.values()):
        sums[:, reason] = harms[:, positions].sum(axis=1)
        leading_inputs[:, reason] = np.array(positions)[harms[:, positions].argmax(axis=1)]
    return sums, leading_inputs
