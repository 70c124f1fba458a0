"""From the target's cells to numbers, and back to the labels as the user spells them."""

from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from runner.contract.schema import Contract
from runner.data import numbers
from runner.data.columns import as_text, is_missing
from runner.errors import ContractError, counted, listed
from runner.metrics.registry import (
    METRICS,
    RANKING,
    SQUARED_ERROR,
)
from runner.records.recipe import Kind, Value

Floats = NDArray[np.float64]
Rows = NDArray[np.int64]
Task = Literal["binary", "multiclass", "regression"]

_MAX_CLASSES, _CASES_FOR_A_CLASS = 200, 20


class Target(Value):
    names: tuple[str, ...]
    """Several targets all have two classes or are all amounts, and their labels are rows × targets."""
    task: Task
    kind: Kind
    classes: tuple[str, ...] = ()
    """As spelled in the file. Of two, the second is the positive one."""

    @property
    def name(self) -> str:
        return ", ".join(self.names)

    @property
    def outputs(self) -> int:
        return len(self.classes) if self.task == "multiclass" else len(self.names)


def holds_amounts(values: pl.Series) -> bool:
    """A guess, for where no metric tells."""
    return values.dtype.is_numeric() and values.n_unique() > (2 if values.dtype.is_float() else 20)


def each_target(labels: Floats) -> list[Floats]:
    return [labels] if labels.ndim == 1 else list(labels.T)


def strata(labels: Floats) -> Floats:
    """One class for each row. Of several targets, it is the rarest that the row has."""
    if labels.ndim == 1:
        return labels
    rarity = 1 + np.argsort(np.argsort(-labels.sum(axis=0), kind="stable"), kind="stable")
    return np.asarray((labels * rarity).max(axis=1))


def joined(each: list[tuple[Target, Floats]]) -> tuple[Target, Floats]:
    first = each[0][0]
    if len(each) == 1:
        return each[0]
    for target, _ in each:
        if target.task == "multiclass" or target.classes != first.classes:
            raise ContractError(
                ("data", "target"),
                f'several targets must share two labels, or be amounts, and "{target.name}" holds '
                f"{listed(target.classes)}. Give it a run of its own.",
            )
    names = tuple(target.name for target, _ in each)
    return first.model_copy(update={"names": names}), np.column_stack([labels for _, labels in each])


def encode_labels(cells: pl.Series, values: pl.Series, kind: Kind, contract: Contract) -> tuple[Target, Floats]:
    """`cells` are the labels as written and `values` the same typed, with none missing."""
    if contract.evaluation.is_regression:
        return Target(names=(cells.name,), task="regression", kind=kind), _amounts(cells, values, contract)
    tally = pl.DataFrame({"value": values, "spelled": as_text(cells)}).group_by("value", maintain_order=True)
    counts = tally.agg(pl.col("spelled").first(), pl.len()).sort("value")
    _check_classes(dict(zip(counts["spelled"], counts["len"], strict=True)), cells.name, contract)
    if counts.height == 2 and _positive(counts, contract) == 0:
        counts = counts.reverse()
    labels = values.replace_strict(counts["value"], range(counts.height), return_dtype=pl.Float64).to_numpy()
    task: Task = "binary" if counts.height == 2 else "multiclass"
    return Target(names=(cells.name,), task=task, kind=kind, classes=tuple(counts["spelled"])), labels


def _amounts(cells: pl.Series, values: pl.Series, contract: Contract) -> Floats:
    metric = contract.evaluation.metric
    if not values.dtype.is_numeric():
        text = as_text(cells)
        odd = text.filter(numbers.parse_numbers(text, ".").is_null() & ~is_missing(text))
        raise ContractError(
            ("data", "target"),
            f'{metric} needs amounts, but "{cells.name}" holds {counted(len(odd), "label")} such as '
            f"{(odd if len(odd) else text)[0][:40]!r}. "
            f"Correct them, or choose a metric for classes, such as {RANKING.name}.",
        )
    amounts: Floats = values.cast(pl.Float64).to_numpy()
    if contract.evaluation.traits.objective.logarithmic and (negative := int((amounts < 0).sum())):
        signed = [m.name for m in METRICS.values() if m.task == "amounts" and not m.objective.logarithmic]
        fault = f'{metric} takes logarithms, but "{cells.name}" is negative in {counted(negative, "row")}.'
        message = f"{fault} Use {' or '.join(signed[:2])}."
        raise ContractError(("evaluation", "metric"), message)
    if np.ptp(amounts) == 0:
        raise ContractError(
            ("data", "target"), f'"{cells.name}" is the same in every row, so there is nothing to learn.'
        )
    return amounts


def _check_classes(counts: dict[str, int], name: str, contract: Contract) -> None:
    evaluation = contract.evaluation
    ranked = sorted(counts, key=lambda label: -counts[label])
    tallies = [f"{label[:40]!r} in {counted(counts[label], 'row')}" for label in ranked]
    found = f'"{name}" holds {listed(tallies, 6)}.'
    beyond_two = sum(counts[label] for label in ranked[2:])
    if len(counts) < 2:
        problem = "With one label there is nothing to learn. Check the column and `data.where`."
    elif len(counts) > _MAX_CLASSES:
        problem = f"That is over {_MAX_CLASSES} classes. For amounts, choose a metric such as {SQUARED_ERROR.name}."
    elif len({label.lower() for label in counts}) < len(counts):
        problem = "Some differ only in case. Spell each label one way."
    elif beyond_two and (
        contract.data.positive is not None
        or beyond_two < min(max(evaluation.folds, 0.01 * sum(counts.values())), _CASES_FOR_A_CLASS)
        or beyond_two < evaluation.traits.stray_label_share * sum(counts.values())
    ):
        problem = "Two labels were expected. Correct the others, or leave their rows out with `data.where`."
    else:
        return
    raise ContractError(("data", "target"), f"{found} {problem}")


def _positive(counts: pl.DataFrame, contract: Contract) -> int:
    wanted, spelled = contract.data.positive, counts["spelled"].to_list()
    flags = counts["value"].dtype == pl.Boolean or counts["value"].to_list() == [0, 1]
    if wanted is None and flags:
        return 1
    for position, (value, label) in enumerate(zip(counts["value"], spelled, strict=True)):
        aliases = [label.lower(), str(value).lower(), *([("0", "false"), ("1", "true")][position] if flags else ())]
        if wanted is not None and wanted.strip().lower() in aliases:
            return position
    fault = "Say which one to predict" if wanted is None else f"{wanted!r} is neither. Say which one to predict"
    raise ContractError(
        ("data", "target" if wanted is None else "positive"),
        f"the labels are {spelled[0]!r} and {spelled[1]!r}. {fault} with `data.positive`, such as `positive: "
        f'"{spelled[0]}"`.',
    )
