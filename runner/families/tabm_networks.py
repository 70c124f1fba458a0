"""TabM, where the `networks` extra is installed: many perceptrons that share most weights, and are averaged.

The authors' library builds the model, and PyTorch trains it. What is kept is the weights alone, which NumPy applies.
So a stored model holds no pickle, and an export needs neither library.
"""

from typing import Any

import numpy as np

from runner.families import design
from runner.families.family import Family, SearchHints, Setting
from runner.families.training import Floats, Mask, Matrix, State, Training, predictions_of

_RAMPS = 16
_PATIENCE = 4
"""Training stops after this many epochs in a row that do not lower the validation loss."""
_FEWEST_STEPS_IN_AN_EPOCH = 16
_MOST_STEPS_IN_AN_EPOCH = 150
_SMALLEST_BATCH = 32
_LARGEST_BATCH = 256
_LARGEST_GRADIENT = 1.0
_AVERAGING_DECAY = 0.95
_PARTS_OF_A_BLOCK = ("r", "weight", "s", "bias")


def _defaults(rows: int) -> dict[str, Any]:
    shape = {"members": 8, "width": 128, "blocks": 2}
    return shape | {"dropout": 0.15, "learning_rate": 0.002, "weight_decay": 0.01, "epochs": 60}


FAMILY = Family(
    name="tabm",
    title="TabM",
    module=__name__,
    settings={
        "members": Setting(int, 2, 64),
        "width": Setting(int, 4, 2048, tuned=(64, 384)),
        "blocks": Setting(int, 1, 6, tuned=(1, 3)),
        "dropout": Setting(float, 0, 0.9, tuned=(0, 0.4)),
        "learning_rate": Setting(float, 1e-5, 0.1, tuned=(0.0005, 0.005)),
        "weight_decay": Setting(float, 0, 10, tuned=(0.001, 0.3)),
        "epochs": Setting(int, 1, 10_000),
    },
    defaults=_defaults,
    holds_directions=False,
    hints=SearchHints(
        hypothesis="an ensemble of networks that share their weights errs less than one, and unlike trees.",
        priority_with_few_rows=45,
        priority_with_many_rows=65,
        effort=lambda params: params["members"] / 8 * params["width"] / 128 * params["blocks"] / 2,
        portfolio=({"members": 16, "width": 256, "blocks": 3, "dropout": 0.1, "epochs": 120},),
    ),
    learns_targets_together=True,
    cost=12,
    library="tabm",
    extra="networks",
)


def fit(training: Training) -> State:
    """Train until the loss on the last validation set, or on every fifth row if there is none, stops falling."""
    plans = design.plan_columns(training, "size", ramps=_RAMPS)
    columns = np.ascontiguousarray(design.build_columns(plans, training.matrix, np.float32))
    held_out = training.validation_sets[-1] if training.validation_sets else np.arange(len(columns)) % 5 == 0
    targets = training.standard_targets()
    state: State = {"problem": training.problem, "plans": plans, "centre": targets.centre, "scale": targets.scale}
    state["blocks"] = training.params["blocks"]
    return _Trainer(training, columns, state).train(held_out)


def predict(state: State, matrix: Matrix) -> Floats:
    """Return the mean of the members' probabilities or amounts, as rows × outputs."""
    return _predictions(state, design.build_columns(state["plans"], matrix))


def _predictions(state: State, columns: np.ndarray) -> Floats:
    members = range(len(state["output.weight"]))
    outputs = [predictions_of(state["problem"], _margins(state, member, columns)) for member in members]
    return np.asarray(state["centre"] + state["scale"] * np.mean(outputs, axis=0))


def _margins(state: State, member: int, columns: np.ndarray) -> np.ndarray:
    """Return one member's margins. It scales what goes into each shared layer, and what comes out, in its own way."""
    activations = columns
    for block in range(state["blocks"]):
        before, shared, after, bias = (state[f"backbone.blocks.{block}.0.{part}"] for part in _PARTS_OF_A_BLOCK)
        activations = np.maximum(activations @ (shared * before[member]).T * after[member] + bias[member], 0)
    return np.asarray(activations @ state["output.weight"][member] + state["output.bias"][member])


class _Trainer:
    """Trains a model on these columns. `state` is all that its predictions need but the weights."""

    def __init__(self, training: Training, columns: Matrix, state: State) -> None:
        import tabm
        import torch

        torch.set_num_threads(1)
        torch.set_flush_denormal(True)
        torch.manual_seed(training.seed)
        params = training.params
        self._training = training
        self._columns = columns
        self._state = state
        self._targets = training.standard_targets().values.astype(np.float32)
        self._batch_size = int(np.clip(2 * len(columns) ** 0.5, _SMALLEST_BATCH, _LARGEST_BATCH))
        self._random = np.random.default_rng(training.seed)
        self._model = tabm.TabM.make(
            n_num_features=columns.shape[1],
            d_out=training.outputs,
            k=params["members"],
            d_block=params["width"],
            n_blocks=params["blocks"],
            dropout=params["dropout"],
        )
        averaging = torch.optim.swa_utils.get_ema_multi_avg_fn(_AVERAGING_DECAY)
        self._average = torch.optim.swa_utils.AveragedModel(self._model, multi_avg_fn=averaging)
        self._optimiser = torch.optim.AdamW(
            self._model.parameters(), params["learning_rate"], weight_decay=params["weight_decay"], fused=True
        )

    def train(self, held_out: Mask) -> State:
        """Return the state of the epoch with the least loss on the held-out rows, after one more on all the rows."""
        rows = np.flatnonzero(~held_out)
        best_loss = np.inf
        best_epoch = 0
        best_weights = self._weights()
        for epoch in range(self._training.params["epochs"]):
            self._train_epoch(rows)
            weights = self._weights()
            loss = self._training.loss(held_out, _predictions(self._state | weights, self._columns[held_out]))
            if loss < best_loss:
                best_loss, best_epoch, best_weights = loss, epoch, weights
            if epoch - best_epoch >= _PATIENCE:
                break
        self._go_back_to(best_weights)
        self._train_epoch(np.arange(len(self._columns)))
        return self._state | self._weights()

    def _weights(self) -> dict[str, Matrix]:
        return {name: values.numpy().copy() for name, values in self._average.module.state_dict().items()}

    def _go_back_to(self, weights: dict[str, Matrix]) -> None:
        import torch

        for model in (self._model, self._average.module):
            model.load_state_dict({name: torch.from_numpy(values) for name, values in weights.items()})

    def _train_epoch(self, rows: np.ndarray) -> None:
        """Go through these rows, which are shuffled and then repeated or cut short to fill the batches."""
        import torch

        steps = int(np.clip(len(rows) / self._batch_size, _FEWEST_STEPS_IN_AN_EPOCH, _MOST_STEPS_IN_AN_EPOCH))
        for batch in np.resize(self._random.permutation(rows), (steps, self._batch_size)):
            self._optimiser.zero_grad()
            self._loss(batch).backward()
            torch.nn.utils.clip_grad_norm_(self._model.parameters(), _LARGEST_GRADIENT)
            self._optimiser.step()
            self._average.update_parameters(self._model)

    def _loss(self, batch: np.ndarray) -> Any:
        """Return the weighted mean of each member's own loss, which keeps the members apart."""
        import torch
        from torch.nn import functional

        training = self._training
        margins = self._model(torch.from_numpy(self._columns[batch]))
        targets = torch.from_numpy(self._targets[batch])[:, None].expand_as(margins)
        if training.problem == "multiclass":
            losses = -targets * margins.log_softmax(dim=2)
        elif training.problem == "binary":
            losses = functional.binary_cross_entropy_with_logits(margins, targets, reduction="none")
        else:
            errors = margins - targets
            losses = errors.abs() if training.absolute else errors**2 / 2
        return (losses.sum(dim=2).mean(dim=1) * torch.from_numpy(training.weights[batch]).float()).mean()
