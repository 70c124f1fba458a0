"""Puts an additive model's terms in the words and units of its inputs, for the model card."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from runner.data.column_types import TEMPORAL
from runner.data.layout import Layout
from runner.families import additive
from runner.families.bins import InputBins, bins_of, blank_bin
from runner.families.training import Floats
from runner.finishing.audited_rows import AuditedRows
from runner.fitting.calibration import CALIBRATION_KEY
from runner.fitting.inputs import input_table
from runner.fitting.scorer import Scorer
from runner.models.codes import marked
from runner.models.fitted import Fitted
from runner.records.stored_shapes import StoredAxis, StoredShapes, StoredTerm


class _NamedAxis(NamedTuple):
    """An axis as it is shown, and for each of its places the model's bin."""

    stored: StoredAxis
    bins: list[int]


def shape_figures(audited: AuditedRows, scorer: Scorer) -> dict[str, Any] | None:
    """Return the terms of the final model as JSON, or None unless it is one additive model that learned any."""
    fitted = scorer.fitted[0]
    if scorer.recipe.families != (additive.FAMILY.name,) or fitted is None or not fitted.learned:
        return None
    # Several targets have a model each, and the first is shown, as it is in reasons.
    prefix = "0/" if len(scorer.target.names) > 1 else ""
    terms = fitted.learned.get(f"{prefix}terms")
    if not terms:
        return None
    names = scorer.parts[0].inputs
    naming = _AxisNamer(scorer, fitted, audited.evaluator.dataset.layout)
    stored = sorted((_stored_term(term, naming) for term in terms), key=lambda term: -term["spread"])
    used = {position for term in terms for position in term["positions"]}
    target = scorer.target
    figures = StoredShapes(
        scale=_scale(scorer, fitted),
        is_calibrated=CALIBRATION_KEY in scorer.state,
        outputs=list(target.classes if target.task == "multiclass" else target.names[:1]),
        other_targets=list(target.names[1:]),
        intercept=fitted.learned[f"{prefix}intercept"],
        shapes=[term for term in stored if len(term["axes"]) == 1],
        pairs=[term for term in stored if len(term["axes"]) == 2],
        unused=[name for position, name in enumerate(names) if position not in used],
    )
    return dict(figures)


class _AxisNamer:
    """Names the bins of a fitted model's inputs."""

    def __init__(self, scorer: Scorer, fitted: Fitted, layout: Layout) -> None:
        self._fitted = fitted
        self._names = scorer.parts[0].inputs
        self._codes = layout.data.codes_among(scorer.recipe.columns)
        feature_kinds = {name: feature.kind for name, (_, feature) in scorer.recipe.computed().items()}
        self._kinds = layout.kinds() | feature_kinds
        self._unit_of_dates = "days before the row's own time" if layout.data.time else "days since 1970"
        self._blanks_and_codes = self._matrix_of_blanks_and_codes()

    def axis(self, position: int, bins: InputBins) -> _NamedAxis:
        """Return the places of an input's values, and then those of whatever else a row may hold."""
        name = self._names[position]
        encoding = self._fitted.encoding.columns[position]
        axis = StoredAxis(input=name, unit=self._unit_of_dates if self._kinds.get(name) in TEMPORAL else "", others=[])
        shown = list(range(blank_bin(bins)))
        bin_of_blanks, *bins_of_codes = bins_of(bins, self._blanks_and_codes, position).tolist()
        others = {"blank": bin_of_blanks}
        if "levels" in bins:
            axis["categories"] = [str(value) for value in encoding["categories"][: bins["levels"]]]
            others = {"any other": blank_bin(bins)} | others
            if bin_of_blanks == blank_bin(bins):
                others = {"any other, or blank": bin_of_blanks}
        else:
            # An edge is spelled as the data spells it: 0.7, and not 0.699999988.
            axis["edges"] = [float(str(np.float32(edge))) for edge in bins["edges"]]
        others |= {f"code {code}": own for code, own in zip(self._codes.get(name, ()), bins_of_codes, strict=False)}
        for label, own in others.items():
            axis["others"].append({"name": label, "has_own_bin": own not in shown})
            shown.append(own)
        return _NamedAxis(axis, shown)

    def _matrix_of_blanks_and_codes(self) -> np.ndarray:
        """Return a row of blanks and then a row for each special value, as the model gets them after cleaning."""
        most_codes = max(map(len, self._codes.values()), default=0)
        columns = []
        for name in self._names:
            is_text = self._kinds[name] == "text"
            blanks = pl.Series([None] * (1 + most_codes), dtype=pl.String if is_text else pl.Float32)
            columns.append(marked(blanks, pl.Series([None, *range(most_codes)], dtype=pl.UInt8)))
        return self._fitted.encoding.matrix(self._fitted.cleaned(input_table(columns)), 1 + most_codes)


def _stored_term(term: Mapping[str, Any], naming: _AxisNamer) -> StoredTerm:
    axes = [naming.axis(position, bins) for position, bins in zip(term["positions"], term["axes"], strict=True)]
    worth = np.array(term["worth"])
    shares = np.array(term["shares"])
    places = np.ix_(*(axis.bins for axis in axes))
    return StoredTerm(
        axes=[axis.stored for axis in axes],
        spread=_spread(worth, shares),
        worth=worth[places].tolist(),
        shares=shares[places].tolist(),
    )


def _spread(worth: Floats, shares: Floats) -> float:
    """Return the mean size of a term over the training rows and the outputs."""
    return float((shares * np.abs(worth).mean(axis=-1)).sum())


def _scale(scorer: Scorer, fitted: Fitted) -> str:
    """Return what the terms add up to, in words."""
    target = scorer.target
    name = target.names[0]
    if target.task == "binary":
        return f"log odds of {name} = {target.classes[-1]}" if target.classes else f"log odds of {name}"
    if target.task == "multiclass":
        return f"log odds of each class of {name}"
    finish = fitted.finish or {}
    scale = name
    if fitted.logarithmic:
        scale = f"log(1 + {name})"
    elif finish.get("is_root"):
        scale = f"the square root of {name}"
    if fitted.anchor:
        level = "its trend" if "trend" in fitted.anchor else scorer.parts[0].inputs[fitted.anchor["position"]]
        scale += f", relative to {level}"
    if "factor" in finish or "offset" in finish:
        scale += f", before it is moved to the {'mean' if 'factor' in finish else 'quantile'}"
    return scale
