"""A metric that the user wrote. It is part of the contract, so it runs in the supervisor, with the user's rights."""

import inspect
import runpy
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from runner.data.labels import Floats, Rows, Target
from runner.errors import ContractError, RoundEnded, suggestion
from runner.metrics.metric import Metric, MetricTraits, Score
from runner.records.storage import digest

KEY = ("evaluation", "metric")


@dataclass(frozen=True)
class MetricFunction:
    """The user's function of `(y_true, y_pred)`, and a hash of the file that defines it."""

    function: Callable[..., Any]
    fingerprint: str

    @classmethod
    def load(cls, place: str, folder: Path) -> Self:
        """Run the file that `file.py:function` names, relative to the folder, and take the function from it."""
        file, _, name = place.rpartition(":")
        try:
            content = (folder / file).read_bytes()
            defined = runpy.run_path(str(folder / file))
        except (Exception, SystemExit) as error:
            raise ContractError(KEY, f"{folder / file} cannot be run ({type(error).__name__}: {error}).") from None
        if not callable(defined.get(name)):
            functions = [known for known, value in defined.items() if inspect.isfunction(value)]
            raise ContractError(KEY, f'{file} defines no function "{name}". {suggestion(name, functions)}')
        return cls(defined[name], digest(content.replace(b"\r\n", b"\n")))

    @property
    def takes_weights(self) -> bool:
        return "sample_weight" in inspect.signature(self.function).parameters

    def call(self, target: Target, as_labels: bool, labels: Floats, predictions: Floats, weights: Floats) -> float:
        """Call the function with labels as the user spells them, and with predicted labels if `as_labels`."""
        guesses: np.ndarray = predictions if target.outputs > 1 else predictions[:, 0]
        truth: np.ndarray = labels if target.task == "regression" else labels.astype(int)
        if target.task == "multiclass":
            classes = np.array(target.classes)
            if target.kind == "integer":
                classes = classes.astype(float).astype(int)
            truth = classes[truth]
            if as_labels:
                guesses = classes[guesses.argmax(axis=1)]
        elif as_labels:
            guesses = (guesses > 0.5).astype(int)
        weighted = {"sample_weight": weights.copy()} if self.takes_weights else {}
        with warnings.catch_warnings(action="ignore"):
            return float(self.function(truth.copy(), guesses.copy(), **weighted))


@dataclass(frozen=True, kw_only=True)
class OwnMetric(Metric):
    """The user's function as a metric. It scores all the targets at once."""

    source: MetricFunction
    target: Target
    blocks: Rows | None = None
    """The block of each row that is measured. Without them, no influence is worked out."""

    @classmethod
    def of(cls, traits: MetricTraits, source: MetricFunction, target: Target) -> Self:
        return cls(**vars(traits), source=source, target=target)

    def on(self, rows: Rows) -> Self:
        if self.blocks is None:
            return self
        return replace(self, blocks=self.blocks[rows])

    def measure(self, labels: Floats, predictions: Floats, weights: Floats) -> Score:
        """Score the predictions. A row's influence is its share of how far the score moves without its block."""
        influence = np.zeros(len(labels))
        try:
            value = self._value(labels, predictions, weights)
        except _NoValue as fault:
            if np.ptp(labels):
                raise RoundEnded(
                    "failed", "evaluation.metric", "The contract's metric gave no score.", str(fault)
                ) from None
            return Score(np.nan, influence)
        if self.blocks is None:
            return Score(value, influence)
        for block in np.unique(self.blocks):
            rest = self.blocks != block
            try:
                without = self._value(labels[rest], predictions[rest], weights[rest])
            except _NoValue:
                continue
            influence[~rest] = (value - without) * rest.mean() / (~rest).sum()
        return Score(value, influence)

    def _value(self, labels: Floats, predictions: Floats, weights: Floats) -> float:
        try:
            value = self.source.call(self.target, self.predictions == "labels", labels, predictions, weights)
        except Exception as error:
            raise _NoValue(f"{type(error).__name__}: {error}") from None
        if not np.isfinite(value):
            raise _NoValue(f"It returned {value}.")
        return value


class _NoValue(Exception):
    """The user's function raised, or returned no finite number."""
