"""A small neural network on NumPy: a perceptron with two hidden layers of rectified linear units.

It is trained by AdamW with dropout, and either stopped early on a validation set or annealed. What is kept is a moving
average of the parameters (Polyak averaging), and not their last value.
"""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from runner.families import design
from runner.families.family import HUBER, Family, SearchHints, Setting
from runner.families.training import Floats, Mask, Matrix, State, Training, margins_of, predictions_of

_RAMPS = 8
_LAYERS = 3
_PATIENCE = 4
"""Training stops after this many epochs in a row that do not lower the validation loss."""
_EPOCHS_UNTIL_AN_EARLY_STOP = 16
_FEWEST_STEPS_IN_AN_EPOCH = 24
_MOST_STEPS_IN_AN_EPOCH = 120
_SMALLEST_BATCH = 32
_LARGEST_BATCH = 512
_BATCHES_OF_DROPOUT_MASKS = 8
"""Dropout masks are drawn once, for this many batches of rows. Each step takes a run of them from a random place."""
_LARGEST_ERROR = 3
"""An error pulls no harder than this, unless `huber` says otherwise. Amounts are in standard deviations."""
_SHARE_OF_EPOCHS_THAT_COOL = 0.5
_FIRST_MOMENT_RATE = 0.1
"""This is 1 - β₁ in Adam's usual terms."""
_SECOND_MOMENT_RATE = 0.01
"""This is 1 - β₂ in Adam's usual terms."""
_ADAM_EPSILON = 1e-7
_NEGLIGIBLE = 1e-20


def _defaults(rows: int) -> dict[str, Any]:
    return {"width": 96, "dropout": 0.2, "learning_rate": 0.003, "weight_decay": 0.1, "epochs": 40}


def _effort(params: Mapping[str, Any]) -> float:
    length = params["epochs"] / _EPOCHS_UNTIL_AN_EARLY_STOP if params.get("anneal") else 1
    return float(length * (params["width"] / 96) ** 0.8 * (max(params.get("ramps", _RAMPS), 1) / _RAMPS) ** 0.5)


FAMILY = Family(
    name="neural",
    title="A neural model",
    module=__name__,
    settings={
        "width": Setting(int, 4, 2048, tuned=(32, 256)),
        "dropout": Setting(float, 0, 0.9, tuned=(0, 0.5)),
        "learning_rate": Setting(float, 1e-5, 0.1, tuned=(0.0005, 0.01)),
        "weight_decay": Setting(float, 0, 10, tuned=(0.003, 1)),
        "epochs": Setting(int, 1, 10_000, tuned=(15, 120)),
        "anneal": Setting(bool, 0, 1, tuned=(0, 1)),
        "ramps": Setting(int, 0, 64, tuned=(4, 24)),
        "huber": HUBER,
    },
    defaults=_defaults,
    holds_directions=False,
    hints=SearchHints(
        hypothesis="a small network finds smooth interactions that trees only approach in steps.",
        priority_with_few_rows=50,
        priority_with_many_rows=70,
        large_trees={"width": 192, "dropout": 0.1, "anneal": True},  # They pay where labels have little noise.
        portfolio=(
            {"width": 192, "dropout": 0.1, "epochs": 80},
            {"width": 64, "dropout": 0.4, "weight_decay": 0.5},
            {"width": 256, "dropout": 0.05, "anneal": True, "epochs": 100, "ramps": 16},
        ),
        effort=_effort,
        nudged_by="neural|networks?",
    ),
    learns_targets_together=True,
)


class _Layer(NamedTuple):
    weights: np.ndarray
    biases: np.ndarray


def fit(training: Training) -> State:
    """Anneal one network, or train one for each validation set. If there is none, it is stopped on every fifth row."""
    plans = design.plan_columns(training, "size", ramps=training.params.get("ramps", _RAMPS))
    columns = np.ascontiguousarray(design.build_columns(plans, training.matrix, np.float32))
    targets = training.standard_targets()
    if training.params.get("anneal"):
        networks = [_Trainer(training, columns, 0).anneal()]
    else:
        sets = training.validation_sets or [np.arange(len(columns)) % 5 == 0]
        networks = [_Trainer(training, columns, number).train(held_out) for number, held_out in enumerate(sets)]
    state: State = {"problem": training.problem, "plans": plans, "centre": targets.centre, "scale": targets.scale}
    for depth in range(_LAYERS):
        weights_key, biases_key = _keys_of_layer(depth)
        state[weights_key] = np.stack([layers[depth].weights for layers in networks])
        state[biases_key] = np.stack([layers[depth].biases for layers in networks])
    return state


def predict(state: State, matrix: Matrix) -> Floats:
    """Return the mean of the networks' probabilities or amounts, as rows × outputs."""
    columns = design.build_columns(state["plans"], matrix)
    outputs = [predictions_of(state["problem"], _forward(layers, columns)) for layers in _stored_networks(state)]
    return np.asarray(state["centre"] + state["scale"] * np.mean(outputs, axis=0))


def _keys_of_layer(depth: int) -> tuple[str, str]:
    """Return the keys under which the state holds this layer's weights and its biases, for all the networks."""
    return f"layer{2 * depth}", f"layer{2 * depth + 1}"


def _stored_networks(state: State) -> list[list[_Layer]]:
    keys = [_keys_of_layer(depth) for depth in range(_LAYERS)]
    networks = []
    for number in range(len(state["layer0"])):
        networks.append([_Layer(state[weights][number], state[biases][number]) for weights, biases in keys])
    return networks


def _forward(layers: list[_Layer], columns: np.ndarray) -> np.ndarray:
    """Return the network's margins for these rows, without dropout."""
    *hidden_layers, output_layer = layers
    activations = columns
    for layer in hidden_layers:
        activations = np.maximum(activations @ layer.weights + layer.biases, 0)
    return np.asarray(activations @ output_layer.weights + output_layer.biases)


def _layers_in(parameters: Matrix, sizes: list[int]) -> list[_Layer]:
    """Return the layers as views of one flat array, so that the optimiser can update them all in one operation."""
    layers = []
    start = 0
    for fan_in, fan_out in pairwise(sizes):
        middle = start + fan_in * fan_out
        end = middle + fan_out
        layers.append(_Layer(parameters[start:middle].reshape(fan_in, fan_out), parameters[middle:end]))
        start = end
    return layers


def _initial_parameters(training: Training, sizes: list[int], random: np.random.Generator) -> Matrix:
    """Return flat parameters: normal weights scaled by their fan-in, and biases of zero but for the classes' odds."""
    parts = []
    for fan_in, fan_out in pairwise(sizes):
        parts.append(random.normal(0, 0.5 / max(fan_in, 1) ** 0.5, fan_in * fan_out))
        # These are zeros. They are drawn all the same, since every later draw, and so every score, depends on it.
        parts.append(random.normal(0, 0.0, fan_out))
    if training.problem != "regression":
        class_shares = training.standard_targets().values.mean(axis=0)
        parts[-1] = margins_of("binary", class_shares)
    return np.concatenate(parts).astype(np.float32)


class _AveragedAdamW:
    """Adam with decoupled weight decay, which changes flat parameters in place and keeps their moving average."""

    def __init__(self, parameters: Matrix, learning_rate: float, weight_decay: float) -> None:
        self.average = parameters.copy()
        self._parameters = parameters
        self.learning_rate = learning_rate
        self._weight_decay = weight_decay
        self._first_moment = np.zeros_like(parameters)
        self._second_moment = np.zeros_like(parameters)
        self._steps = 0

    def step(self, gradient: Matrix, steps_in_epoch: int) -> None:
        """Move the parameters against the gradient, and the average toward the parameters."""
        self._steps += 1
        self._first_moment += _FIRST_MOMENT_RATE * (gradient - self._first_moment)
        self._second_moment += _SECOND_MOMENT_RATE * (gradient**2 - self._second_moment)
        first_correction = 1 - (1 - _FIRST_MOMENT_RATE) ** self._steps
        second_correction = 1 - (1 - _SECOND_MOMENT_RATE) ** self._steps
        step_size = self.learning_rate * second_correction**0.5 / first_correction
        self._parameters *= 1 - self.learning_rate * self._weight_decay
        self._parameters -= step_size * self._first_moment / (np.sqrt(self._second_moment) + _ADAM_EPSILON)
        # The average spans about the last fifth of the steps so far, and at most two epochs.
        averaging_rate = max(1 / (1 + self._steps / 5), 0.5 / steps_in_epoch)
        self.average += averaging_rate * (self._parameters - self.average)

    def go_back_to(self, parameters: Matrix) -> None:
        """Set both the parameters and their average to these values. The moments stay as they are."""
        self._parameters[:] = parameters
        self.average[:] = parameters

    def zero_negligible_values(self) -> None:
        """Zero what has nearly decayed away, since a denormal number makes every later step many times slower."""
        for values in (self._parameters, self._first_moment, self._second_moment, self.average):
            values[np.abs(values) < _NEGLIGIBLE] = 0


class _Trainer:
    """Trains one network, in single precision. Its `number` gives it random draws of its own."""

    def __init__(self, training: Training, columns: Matrix, number: int) -> None:
        params = training.params
        self._training = training
        self._columns = columns
        self._standard = training.standard_targets()
        self._targets = self._standard.values.astype(np.float32)
        self._row_weights = training.weights.astype(np.float32)[:, None]
        self._batch_size = int(np.clip(len(columns) ** 0.5 * 2, _SMALLEST_BATCH, _LARGEST_BATCH))
        huber = params.get("huber") if training.problem == "regression" else None
        self._largest_error = huber or _LARGEST_ERROR
        self._sizes = [columns.shape[1], params["width"], max(params["width"] // 2, 2), training.outputs]

        self._random = np.random.default_rng([training.seed, number])
        parameters = _initial_parameters(training, self._sizes, self._random)
        self._dropout_masks = self._draw_dropout_masks(params["width"], params["dropout"])

        self._layers = _layers_in(parameters, self._sizes)
        self._gradient = np.zeros_like(parameters)
        self._gradient_layers = _layers_in(self._gradient, self._sizes)
        self._optimiser = _AveragedAdamW(parameters, params["learning_rate"], params["weight_decay"])

    def train(self, held_out: Mask) -> list[_Layer]:
        """Train until the loss on the held-out rows stops falling, then from the best epoch once more on all rows."""
        rows = np.flatnonzero(~held_out)
        steps = self._steps_in_an_epoch(rows)
        self._optimiser.go_back_to(self._best_parameters(rows, held_out, steps))
        # The rows that stopped it, the latest under time CV, get their turn.
        self._train_epoch(np.arange(len(self._columns)), steps)
        return _layers_in(self._optimiser.average, self._sizes)

    def anneal(self) -> list[_Layer]:
        """Train on all rows for all the epochs, at a rate that falls to nothing. That suits labels of little noise."""
        params = self._training.params
        rows = np.arange(len(self._columns))
        for epoch in range(params["epochs"]):
            share_left = 1 - epoch / params["epochs"]
            self._optimiser.learning_rate = params["learning_rate"] * min(share_left / _SHARE_OF_EPOCHS_THAT_COOL, 1)
            self._train_epoch(rows, self._steps_in_an_epoch(rows))
        return _layers_in(self._optimiser.average, self._sizes)

    def _steps_in_an_epoch(self, rows: np.ndarray) -> int:
        return int(np.clip(len(rows) / self._batch_size, _FEWEST_STEPS_IN_AN_EPOCH, _MOST_STEPS_IN_AN_EPOCH))

    def _best_parameters(self, rows: np.ndarray, held_out: Mask, steps: int) -> Matrix:
        """Train with early stopping, and return the averaged parameters of the epoch with the least validation loss."""
        training = self._training
        held_out_columns = self._columns[held_out]
        best_loss = np.inf
        best_parameters = self._optimiser.average.copy()
        epochs_since_best = 0
        for _ in range(training.params["epochs"]):
            self._train_epoch(rows, steps)
            averaged_layers = _layers_in(self._optimiser.average, self._sizes)
            outputs = predictions_of(training.problem, _forward(averaged_layers, held_out_columns))
            loss = training.loss(held_out, self._standard.centre + self._standard.scale * outputs)
            if loss < best_loss:
                best_loss = loss
                best_parameters = self._optimiser.average.copy()
                epochs_since_best = 0
            else:
                epochs_since_best += 1
            if epochs_since_best >= _PATIENCE:
                break
        return best_parameters

    def _train_epoch(self, rows: np.ndarray, steps: int) -> None:
        """Take so many steps on these rows, which are shuffled and then repeated or cut short to fill the batches."""
        for batch in np.resize(self._random.permutation(rows), (steps, self._batch_size)):
            self._backpropagate(batch)
            self._optimiser.step(self._gradient, steps)
        self._optimiser.zero_negligible_values()

    def _backpropagate(self, batch: np.ndarray) -> None:
        """Fill the gradient with that of the batch's mean loss, under dropout."""
        *hidden_layers, output_layer = self._layers
        layer_inputs = [self._columns[batch]]
        # A gate is a unit's rectifier and its dropout as one factor, which serves forward and backward.
        gates = []
        for layer in hidden_layers:
            sums = layer_inputs[-1] @ layer.weights + layer.biases
            gate = np.multiply(sums > 0, self._next_dropout_mask(units=sums.shape[1]))
            gates.append(gate)
            layer_inputs.append(sums * gate)
        derivatives = self._loss_derivatives(batch, layer_inputs[-1] @ output_layer.weights + output_layer.biases)
        for depth in reversed(range(_LAYERS)):
            gradient = self._gradient_layers[depth]
            np.matmul(layer_inputs[depth].T, derivatives, out=gradient.weights)
            derivatives.sum(axis=0, out=gradient.biases)
            if depth > 0:
                derivatives = (derivatives @ self._layers[depth].weights.T) * gates[depth - 1]

    def _loss_derivatives(self, batch: np.ndarray, margins: Matrix) -> Matrix:
        """Return the derivative of the batch's weighted mean loss in each margin."""
        errors = predictions_of(self._training.problem, margins) - self._targets[batch]
        largest = self._largest_error
        pulls = np.sign(errors) if self._training.absolute else np.clip(errors, -largest, largest)
        return np.asarray(pulls * self._row_weights[batch] / len(batch))

    def _draw_dropout_masks(self, units: int, dropout: float) -> Matrix:
        """Return factors of 0 for dropped units, and for the others what keeps the mean (inverted dropout)."""
        is_kept = self._random.random((_BATCHES_OF_DROPOUT_MASKS * self._batch_size, units)) >= dropout
        return (is_kept / (1 - dropout)).astype(np.float32)

    def _next_dropout_mask(self, units: int) -> Matrix:
        start = self._random.integers(len(self._dropout_masks) - self._batch_size)
        return self._dropout_masks[start : start + self._batch_size, :units]
