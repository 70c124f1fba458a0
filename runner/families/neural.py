"""A small neural network on NumPy, with dropout, averaged weights and early stopping on the loss."""

import itertools
from typing import Any

import numpy as np

from runner.families import design
from runner.families.family import (
    Family,
    SearchHints,
    Setting,
)
from runner.families.training import Floats, Mask, Matrix, State, Training, respond

Layers = list[np.ndarray]
"""Weights and biases in turn."""

_RAMPS, _PATIENCE, _FEWEST_STEPS, _MOST_STEPS = 8, 4, 24, 120


def _defaults(rows: int) -> dict[str, Any]:
    return {"width": 96, "dropout": 0.2, "learning_rate": 0.003, "weight_decay": 0.1, "epochs": 40}


FAMILY = Family(
    name="neural",
    title="A neural model",
    module=__name__,
    settings={
        "width": Setting(int, 4, 2048, tuned=(32, 256)),
        "dropout": Setting(float, 0, 0.9, tuned=(0, 0.5)),
        "learning_rate": Setting(float, 1e-5, 0.1, tuned=(0.0005, 0.01)),
        "weight_decay": Setting(float, 0, 10, tuned=(0.003, 1)),
        "epochs": Setting(int, 1, 10_000),
    },
    defaults=_defaults,
    holds_directions=False,
    hints=SearchHints(
        hypothesis="a small network finds smooth interactions that trees only approach in steps.",
        priority_with_few_rows=50,
        priority_with_many_rows=70,
        nudged_by="neural|networks?",
    ),
    learns_targets_together=True,
)


def fit(training: Training) -> State:
    """One network for each part that it stops on. Their outputs are averaged."""
    plans = design.plan(training, "size", _RAMPS)
    columns = np.ascontiguousarray(design.spread(plans, training.matrix, np.float32))
    _, centre, scale = training.standard_targets()
    state: State = {"problem": training.problem, "plans": plans, "centre": centre, "scale": scale}
    stops = training.stops or [np.arange(len(columns)) % 5 == 0]
    networks = [_Network(training, columns, number).trained(stop) for number, stop in enumerate(stops)]
    return state | {f"layer{depth}": np.stack(layers) for depth, layers in enumerate(zip(*networks, strict=True))}


def predict(state: State, matrix: Matrix) -> Floats:
    columns, layers = design.spread(state["plans"], matrix), [state[f"layer{depth}"] for depth in range(6)]
    outputs = [respond(state["problem"], _forward(list(own), columns)) for own in zip(*layers, strict=True)]
    return np.asarray(state["centre"] + state["scale"] * np.mean(outputs, axis=0))


def _forward(layers: Layers, columns: np.ndarray) -> np.ndarray:
    for weights, bias in zip(layers[:-2:2], layers[1:-2:2], strict=True):
        columns = np.maximum(columns @ weights + bias, 0)
    return np.asarray(columns @ layers[-2] + layers[-1])


class _Network:
    def __init__(self, training: Training, columns: np.ndarray, number: int) -> None:
        self._training, self._columns, self._params = training, columns, training.params
        self._random = np.random.default_rng([training.seed, number])
        targets, self._centre, self._scale = training.standard_targets()
        self._targets, self._weights = targets.astype(np.float32), training.weights.astype(np.float32)[:, None]
        sizes = [columns.shape[1], self._params["width"], max(self._params["width"] // 2, 2), training.outputs]
        self._shapes = [shape for pair in itertools.pairwise(sizes) for shape in (pair, pair[1:])]
        parts = [self._random.normal(0, (len(s) - 1) * 0.5 / max(s[0], 1) ** 0.5, s).ravel() for s in self._shapes]
        if training.problem != "regression":
            mean = np.clip(targets.mean(axis=0), 1e-4, 1 - 1e-4)
            parts[-1] = np.log(mean / (1 - mean))
        self._flat = np.concatenate(parts).astype(np.float32)
        self._average, self._steps = self._flat.copy(), 0
        self._gradient, self._momentum, self._spread = np.zeros((3, len(self._flat)), np.float32)
        self._layers, self._slopes = self._split(self._flat), self._split(self._gradient)
        self._batch = int(np.clip(len(columns) ** 0.5 * 2, 32, 512))
        masks = self._random.random((8 * self._batch, sizes[1])) >= self._params["dropout"]
        self._masks = (masks / (1 - self._params["dropout"])).astype(np.float32)

    def trained(self, stop: Mask) -> Layers:
        training, rows, held = self._training, np.flatnonzero(~stop), self._columns[stop]
        steps = int(np.clip(len(rows) / self._batch, _FEWEST_STEPS, _MOST_STEPS))
        best, kept, stale = np.inf, self._average.copy(), 0
        for _ in range(self._params["epochs"]):
            self._train(rows, steps)
            outputs = respond(training.problem, _forward(self._split(self._average), held))
            if (loss := training.loss(stop, self._centre + self._scale * outputs)) < best:
                best, kept, stale = loss, self._average.copy(), 0
            elif (stale := stale + 1) >= _PATIENCE:
                break
        # The rows that stopped it, the latest under time CV, get their turn.
        self._flat[:], self._average = kept, kept
        self._train(np.arange(len(self._columns)), steps)
        return self._split(self._average)

    def _split(self, flat: np.ndarray) -> Layers:
        ends = np.cumsum([np.prod(shape) for shape in self._shapes])[:-1]
        return [part.reshape(shape) for part, shape in zip(np.split(flat, ends), self._shapes, strict=True)]

    def _train(self, rows: np.ndarray, steps: int) -> None:
        order = np.resize(self._random.permutation(rows), (steps, self._batch))
        rate, decay = self._params["learning_rate"], self._params["weight_decay"]
        for batch in order:
            self._differentiate(batch)
            self._steps += 1
            self._momentum += 0.1 * (self._gradient - self._momentum)
            self._spread += 0.01 * (self._gradient**2 - self._spread)
            self._flat *= 1 - rate * decay
            size = rate * (1 - 0.99**self._steps) ** 0.5 / (1 - 0.9**self._steps)
            self._flat -= size * self._momentum / (np.sqrt(self._spread) + 1e-7)
            self._average += max(1 / (1 + self._steps / 5), 0.5 / steps) * (self._flat - self._average)
        # What has decayed to a denormal number makes every later step many times slower.
        for values in (self._flat, self._momentum, self._spread, self._average):
            values[np.abs(values) < 1e-20] = 0

    def _differentiate(self, batch: np.ndarray) -> None:
        layers, given, masks = self._layers, [self._columns[batch]], []
        for depth in (0, 2):
            at = self._random.integers(7 * len(batch))
            active = given[-1] @ layers[depth] + layers[depth + 1]
            masks.append((active > 0) * self._masks[at : at + len(batch), : active.shape[1]])
            given.append(active * masks[-1])
        errors = respond(self._training.problem, given[-1] @ layers[4] + layers[5]) - self._targets[batch]
        errors = np.sign(errors) if self._training.absolute else np.clip(errors, -3, 3)
        errors = errors * self._weights[batch] / len(batch)
        for depth in (2, 1, 0):
            np.matmul(given[depth].T, errors, out=self._slopes[2 * depth])
            errors.sum(axis=0, out=self._slopes[2 * depth + 1])
            if depth:
                errors = errors @ layers[2 * depth].T * masks[depth - 1]
