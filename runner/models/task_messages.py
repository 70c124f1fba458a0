"""The tasks that a model worker is sent and its replies, each with its form as a message.

A task's message names the function of `tasks.py` that does it.
"""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from runner.families.training import Floats, Mask
from runner.models.learning import ModelSpec
from runner.workers.messages import Message, label_columns, labels_in
from runner.workers.shared_columns import SharedColumn, gather


@dataclass(frozen=True, kw_only=True)
class SharedInputs:
    """The inputs that a task does not carry, since its worker picks their rows from the supervisor's file."""

    descriptor: int
    rows: np.ndarray
    """The training rows, and then the scored ones."""
    columns: dict[int, SharedColumn]
    """Each by its position among all the inputs."""

    def as_message(self) -> Message:
        places = [[position, column.offset, column.length] for position, column in self.columns.items()]
        tables = {"shared_rows": pa.table({"row": self.rows})}
        for position, column in self.columns.items():
            if column.texts is not None:
                tables[f"texts_{position}"] = pa.table({"text": column.texts})
        return Message({"descriptor": self.descriptor, "shared": places}, tables)

    @classmethod
    def from_message(cls, message: Message) -> Self:
        columns = {}
        for position, offset, length in message.values["shared"]:
            texts = message.tables.get(f"texts_{position}")
            columns[position] = SharedColumn(offset, length, None if texts is None else texts["text"].combine_chunks())
        rows = message.tables["shared_rows"]["row"].to_numpy()
        return cls(descriptor=message.values["descriptor"], rows=rows, columns=columns)

    def completing(self, carried: pa.Table, part: slice) -> pa.Table:
        """Return all the inputs for a part of the rows, given those that the task carries."""
        columns = list(carried.columns)
        for position, column in sorted(self.columns.items()):
            columns.insert(position, gather(self.descriptor, column, self.rows[part]))
        return pa.table({str(position): column for position, column in enumerate(columns)})


@dataclass(frozen=True, kw_only=True)
class FitTask:
    """Fit a model on some rows and predict others, whose labels are not sent."""

    spec: ModelSpec
    train_inputs: pa.Table
    labels: Floats
    weights: Floats
    validation_sets: list[Mask]
    scored_inputs: pa.Table
    scored_rows: int
    """The number of rows to predict, which a table without columns does not know."""
    keep: bool
    """Whether the reply is to hold the fitted model."""
    shared: SharedInputs

    def as_message(self) -> Message:
        values = {"task": "fit", "spec": asdict(self.spec), "scored_rows": self.scored_rows, "keep": self.keep}
        tables = {
            "train": self.train_inputs,
            "outcomes": _outcomes_table(self.labels, self.weights),
            "validation_sets": _numbered_table(self.validation_sets),
            "scored": self.scored_inputs,
        }
        shared = self.shared.as_message()
        return Message(values | shared.values, tables | shared.tables)

    @classmethod
    def from_message(cls, message: Message) -> Self:
        return cls(
            spec=ModelSpec(**message.values["spec"]),
            train_inputs=message.tables["train"],
            labels=labels_in(message.tables["outcomes"]),
            weights=message.tables["outcomes"]["weight"].to_numpy(),
            validation_sets=_arrays_in(message.tables["validation_sets"]),
            scored_inputs=message.tables["scored"],
            scored_rows=message.values["scored_rows"],
            keep=message.values["keep"],
            shared=SharedInputs.from_message(message),
        )


@dataclass(frozen=True, kw_only=True)
class FitReply:
    """What came of a `FitTask`."""

    predictions: Floats
    """The scored rows × outputs."""
    importances: list[float]
    """Each input's share of the gain."""
    state: dict[str, Any] | None
    """The fitted model as JSON, if it was to be kept."""
    seconds: float

    def as_message(self) -> Message:
        values = {"importances": self.importances, "state": self.state, "seconds": self.seconds}
        return Message(values, {"predictions": _numbered_table(self.predictions.T)})

    @classmethod
    def from_message(cls, message: Message) -> Self:
        return cls(
            predictions=np.column_stack(_arrays_in(message.tables["predictions"])),
            importances=message.values["importances"],
            state=message.values["state"],
            seconds=message.values["seconds"],
        )


@dataclass(frozen=True, kw_only=True)
class SiftTask:
    """Choose up to `keep` of many candidate inputs for a model."""

    inputs: pa.Table
    """Some inputs of the model, and then the candidates."""
    model_inputs: int
    """How many of the columns are the model's."""
    labels: Floats
    weights: Floats
    predictions: Floats
    """The model's out-of-fold predictions without the candidates, as rows × outputs."""
    periods: np.ndarray
    """A number for each row. Only differences among the rows that share one count as evidence."""
    problem: str
    outputs: int
    seed: int
    keep: int

    def as_message(self) -> Message:
        values = {
            "task": "sift",
            "model_inputs": self.model_inputs,
            "problem": self.problem,
            "outputs": self.outputs,
            "seed": self.seed,
            "keep": self.keep,
        }
        tables = {
            "inputs": self.inputs,
            "outcomes": _outcomes_table(self.labels, self.weights),
            "predictions": _numbered_table(self.predictions.T),
            "periods": pa.table({"period": self.periods}),
        }
        return Message(values, tables)

    @classmethod
    def from_message(cls, message: Message) -> Self:
        return cls(
            inputs=message.tables["inputs"],
            periods=message.tables["periods"]["period"].to_numpy(),
            model_inputs=message.values["model_inputs"],
            labels=labels_in(message.tables["outcomes"]),
            weights=message.tables["outcomes"]["weight"].to_numpy(),
            predictions=np.column_stack(_arrays_in(message.tables["predictions"])),
            problem=message.values["problem"],
            outputs=message.values["outputs"],
            seed=message.values["seed"],
            keep=message.values["keep"],
        )


@dataclass(frozen=True)
class SiftReply:
    """What came of a `SiftTask`."""

    chosen: list[int]
    """The numbers of the chosen candidates among all the candidates, the best first."""

    def as_message(self) -> Message:
        return Message({"chosen": self.chosen})

    @classmethod
    def from_message(cls, message: Message) -> Self:
        return cls(message.values["chosen"])


def _outcomes_table(labels: Floats, weights: Floats) -> pa.Table:
    return pa.table({**label_columns(labels), "weight": weights})


def _numbered_table(arrays: Iterable[np.ndarray]) -> pa.Table:
    return pa.table({str(number): array for number, array in enumerate(arrays)})


def _arrays_in(table: pa.Table) -> list[np.ndarray]:
    return [column.to_numpy() for column in table.columns]
