"""What is the same for every family: cleaning, encoding, the scale of the labels, and state as JSON."""

import base64
import io
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from runner.families.registry import (
    FAMILIES,
)
from runner.families.training import Floats, Mask, State, Training
from runner.metrics.registry import (
    traits_of,
)
from runner.models import anchoring, cleaning, each_target
from runner.models.encoding import Encoding

_ROWS_AT_ONCE = 20_000


@dataclass(frozen=True)
class Fitted:
    family: str
    steps: list[dict[str, Any]]
    encoding: Encoding
    learned: State | None
    constant: list[float]
    """The prediction where no input varies."""
    logarithmic: bool
    anchor: anchoring.Anchor | None = None

    def predict(self, inputs: pa.Table, rows: int) -> Floats:
        """Rows × outputs."""
        if self.learned is None or not rows:
            raw = np.tile(self.constant, (rows, 1))
        else:
            matrix, module = self.encoding.matrix(self.cleaned(inputs), rows), FAMILIES[self.family].learner()
            predict = partial(each_target.predict, module) if "targets" in self.learned else module.predict
            chunks = (matrix[at : at + _ROWS_AT_ONCE] for at in range(0, rows, _ROWS_AT_ONCE))
            raw = np.concatenate([predict(self.learned, chunk).reshape(len(chunk), -1) for chunk in chunks])
        if self.anchor and rows:
            level, scale = anchoring.level_and_scale(self.anchor, self.cleaned(inputs), self.logarithmic)
            raw = level[:, None] + scale[:, None] * raw
        return np.expm1(np.maximum(raw, 0)) if self.logarithmic else raw

    def cleaned(self, inputs: pa.Table) -> pa.Table:
        return cleaning.apply(self.steps, inputs)

    def importances(self) -> list[float]:
        gains = np.asarray((self.learned or {}).get("gains", np.zeros(len(self.encoding.columns))))
        return [float(gain) for gain in gains / max(gains.sum(), 1e-300)]

    def as_json(self) -> dict[str, Any]:
        learned = self.learned and {name: _stored(value) for name, value in self.learned.items()}
        return vars(self) | {"encoding": self.encoding.columns, "learned": learned}

    @classmethod
    def from_json(cls, state: dict[str, Any]) -> "Fitted":
        learned = state["learned"] and {name: _restored(value) for name, value in state["learned"].items()}
        restored: dict[str, Any] = {"encoding": Encoding(state["encoding"]), "learned": learned}
        return cls(**state | restored)


def fit(inputs: pa.Table, labels: Floats, weights: Floats, stops: list[Mask], spec: dict[str, Any]) -> Fitted:
    if not np.isfinite(labels).all():
        raise ValueError("a sealed label reached a fit, and LightGBM would have trained on it as 0")
    steps, inputs, kept = cleaning.learn(spec["steps"], inputs, labels)
    labels, weights = labels[kept], weights[kept]
    objective = traits_of(spec["metric"]).objective
    logarithmic, absolute = objective.trains_on_logarithms(labels), objective.absolute
    anchor = anchoring.learn(spec["steps"], inputs, labels, logarithmic)
    labels = np.log1p(labels) if logarithmic else labels
    if anchor:
        level, scale = anchoring.level_and_scale(anchor, inputs, logarithmic)
        labels = (labels - level) / scale
        weights = weights if objective.relative else weights * scale ** (1 if absolute else 2)
    if spec["problem"] == "multiclass":
        constant = np.bincount(labels.astype(int), weights, spec["outputs"]) / weights.sum()
    elif absolute:
        constant = np.ravel(np.quantile(labels, 0.5, 0, weights=weights, method="inverted_cdf"))
    else:
        constant = np.ravel(np.average(labels, 0, weights))
    encoding, learned = Encoding.learn(inputs), None
    matrix = encoding.matrix(inputs, len(labels))
    if np.ptp(labels) and any(_varies(column) for column in matrix.T):
        training = Training(
            matrix=matrix,
            categorical=encoding.categorical,
            labels=labels,
            weights=weights / weights.mean(),
            stops=[stop[kept] for stop in stops if 0 < stop[kept].sum() < len(labels) - 1],
            absolute=absolute,
            **{name: spec[name] for name in ("problem", "outputs", "params", "monotone", "seed")},
        )
        module = FAMILIES[spec["family"]].learner()
        is_split = each_target.is_needed(spec["family"], training)
        learned = each_target.fit(module, training) if is_split else module.fit(training)
    return Fitted(spec["family"], steps, encoding, learned, constant.tolist(), logarithmic, anchor)


def _varies(column: np.ndarray) -> bool:
    return bool(len(np.unique(column[:200])) > 1 or len(np.unique(column)) > 1)


def _stored(value: Any) -> Any:
    if not isinstance(value, np.ndarray):
        return value
    content = io.BytesIO()
    np.savez_compressed(content, value, allow_pickle=False)
    return {"npz": base64.b64encode(content.getvalue()).decode()}


def _restored(value: Any) -> Any:
    is_array = isinstance(value, dict) and "npz" in value
    return np.load(io.BytesIO(base64.b64decode(value["npz"])), allow_pickle=False)["arr_0"] if is_array else value
