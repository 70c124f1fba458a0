"""Turns the target's cells into numbers, and remembers how the user spells each label."""

from typing import Literal, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from runner.contract.schema import Contract
from runner.data import numbers
from runner.data.column_types import as_text
from runner.data.columns import SHOWN_CHARACTERS
from runner.data.missing import is_missing
from runner.errors import ContractError, counted, listed
from runner.metrics.registry import ABSOLUTE_ERROR, RANKING, SQUARED_ERROR
from runner.records.recipe import Kind, Value

Floats = NDArray[np.float64]
Rows = NDArray[np.int64]
Task = Literal["binary", "multiclass", "regression"]

_MOST_CLASSES = 200
_MOST_INTEGERS_AS_CLASSES = 20
_CASES_FOR_A_CLASS = 20
_SHARE_FOR_A_CLASS = 0.01
_SHOWN_LABELS = 6
_TARGET_KEY = ("data", "target")
_SPELLINGS_OF_FLAGS = [("0", "false"), ("1", "true")]


class Target(Value):
    """What is predicted: its columns, the task that they set, and the labels of its classes."""

    names: tuple[str, ...]
    """Several targets all have two classes or are all amounts, and their labels are rows × targets."""
    task: Task
    kind: Kind
    classes: tuple[str, ...] = ()
    """The labels as the file spells them. Of two, the second is the positive one."""

    @property
    def name(self) -> str:
        """The target's column, or a list of them, for messages."""
        return ", ".join(self.names)

    @property
    def outputs(self) -> int:
        """The number of values that a model predicts for each row."""
        return len(self.classes) if self.task == "multiclass" else len(self.names)

    @property
    def has_two_outcomes(self) -> bool:
        """Whether it is one target with two classes, as a default is."""
        return self.task == "binary" and self.outputs == 1


class EncodedTarget(NamedTuple):
    """A target with its labels, which are amounts or positions in `target.classes`."""

    target: Target
    labels: Floats


def holds_amounts(values: pl.Series) -> bool:
    """Guess whether a target holds amounts and not classes, for where no metric tells."""
    most_classes = 2 if values.dtype.is_float() else _MOST_INTEGERS_AS_CLASSES
    return values.dtype.is_numeric() and values.n_unique() > most_classes


def labels_by_target(labels: Floats) -> list[Floats]:
    """Return one vector of labels for each target, whether there is one target or several."""
    return [labels] if labels.ndim == 1 else list(labels.T)


def strata(labels: Floats) -> Floats:
    """Return one class for each row. Of several targets, it is the rarest that the row has."""
    if labels.ndim == 1:
        return labels
    commonest_first = np.argsort(-labels.sum(axis=0), kind="stable")
    rarity = 1 + np.argsort(commonest_first, kind="stable")
    return np.asarray((labels * rarity).max(axis=1))


def encode_labels(cells: pl.Series, values: pl.Series, kind: Kind, contract: Contract) -> EncodedTarget:
    """Encode one target column. `cells` are its labels as written and `values` the same typed, with none missing."""
    if contract.evaluation.is_regression:
        target = Target(names=(cells.name,), task="regression", kind=kind)
        return EncodedTarget(target, _amounts(cells, values, contract))
    by_value = pl.DataFrame({"value": values, "spelled": as_text(cells)}).group_by("value", maintain_order=True)
    classes = by_value.agg(pl.col("spelled").first(), pl.len()).sort("value")
    _check_classes(dict(zip(classes["spelled"], classes["len"], strict=True)), cells.name, contract)
    task: Task = "binary" if classes.height == 2 else "multiclass"
    if task == "binary" and _positive_position(classes["value"], classes["spelled"], contract.data.positive) == 0:
        classes = classes.reverse()
    labels = values.replace_strict(classes["value"], range(classes.height), return_dtype=pl.Float64).to_numpy()
    target = Target(names=(cells.name,), task=task, kind=kind, classes=tuple(classes["spelled"]))
    return EncodedTarget(target, labels)


def join_targets(columns: list[EncodedTarget]) -> EncodedTarget:
    """Make one target of several columns, which must all be amounts or share the same two labels."""
    if len(columns) == 1:
        return columns[0]
    targets = [column.target for column in columns]
    for target in targets:
        if target.task == "multiclass" or target.classes != targets[0].classes:
            raise ContractError(
                _TARGET_KEY,
                f'several targets must share two labels, or be amounts, and "{target.name}" holds '
                f"{listed(target.classes)}. Give it a run of its own.",
            )
    joined = targets[0].model_copy(update={"names": tuple(target.name for target in targets)})
    return EncodedTarget(joined, np.column_stack([column.labels for column in columns]))


def _amounts(cells: pl.Series, values: pl.Series, contract: Contract) -> Floats:
    """Return a target's amounts, and refuse them if the metric cannot score them or they never vary."""
    metric = contract.evaluation.metric
    if not values.dtype.is_numeric():
        raise _not_amounts(cells, metric)
    amounts: Floats = values.cast(pl.Float64).to_numpy()
    negative_rows = int((amounts < 0).sum())
    objective = contract.evaluation.traits.objective
    if objective.refuses_negative_amounts and negative_rows:
        raise _unfit_amounts(f'{metric} takes logarithms, but "{cells.name}" is negative', negative_rows)
    if objective.per_amount and (zero_rows := int((amounts == 0).sum())):
        raise _unfit_amounts(f'{metric} divides by the amount, but "{cells.name}" is zero', zero_rows)
    if contract.evaluation.wants_labels and (fractions := int((amounts != np.rint(amounts)).sum())):
        raise _unfit_amounts(f'{metric} is for grades, but "{cells.name}" is not a whole number', fractions)
    if np.ptp(amounts) == 0:
        raise ContractError(_TARGET_KEY, f'"{cells.name}" is the same in every row, so there is nothing to learn.')
    return amounts


def _not_amounts(cells: pl.Series, metric: str) -> ContractError:
    text = as_text(cells)
    misfits = text.filter(numbers.parse_numbers(text, ".").is_null() & ~is_missing(text))
    example = misfits[0] if len(misfits) else text[0]
    return ContractError(
        _TARGET_KEY,
        f'{metric} needs amounts, but "{cells.name}" holds {counted(len(misfits), "label")} such as '
        f"{example[:SHOWN_CHARACTERS]!r}. Correct them, or choose a metric for classes, such as {RANKING.name}.",
    )


def _unfit_amounts(fault: str, rows: int) -> ContractError:
    remedy = f"Use {SQUARED_ERROR.name} or {ABSOLUTE_ERROR.name}."
    return ContractError(("evaluation", "metric"), f"{fault} in {counted(rows, 'row')}. {remedy}")


def _check_classes(counts: dict[str, int], name: str, contract: Contract) -> None:
    """Refuse labels that are unlikely to be the classes that the user means. `counts` gives each label's rows."""
    if len(counts) < 2:
        problem = "With one label there is nothing to learn. Check the column and `data.where`."
    elif len(counts) > _MOST_CLASSES:
        problem = f"That is over {_MOST_CLASSES} classes. For amounts, choose a metric such as {SQUARED_ERROR.name}."
    elif len({label.lower() for label in counts}) < len(counts):
        problem = "Some differ only in case. Spell each label one way."
    elif _has_stray_labels(counts, contract):
        problem = "Two labels were expected. Correct the others, or leave their rows out with `data.where`."
    else:
        return
    commonest_first = sorted(counts, key=lambda label: -counts[label])
    tallies = [f"{label[:SHOWN_CHARACTERS]!r} in {counted(counts[label], 'row')}" for label in commonest_first]
    raise ContractError(_TARGET_KEY, f'"{name}" holds {listed(tallies, _SHOWN_LABELS)}. {problem}')


def _has_stray_labels(counts: dict[str, int], contract: Contract) -> bool:
    """Return whether there are labels beyond the two commonest that look like mistakes, and not like classes."""
    evaluation = contract.evaluation
    rows = sum(counts.values())
    other_rows = sum(sorted(counts.values(), reverse=True)[2:])
    if not other_rows:
        return False
    if contract.data.positive is not None:
        return True
    fewest_for_a_class = min(max(evaluation.folds, _SHARE_FOR_A_CLASS * rows), _CASES_FOR_A_CLASS)
    return other_rows < fewest_for_a_class or other_rows < evaluation.traits.stray_label_share * rows


def _positive_position(values: pl.Series, spelled: pl.Series, positive: str | None) -> int:
    """Return which of two sorted labels is the one to predict. Only for 0 and 1, or flags, need it not be stated."""
    are_flags = values.dtype == pl.Boolean or values.to_list() == [0, 1]
    labels = f"the labels are {spelled[0]!r} and {spelled[1]!r}."
    advice = f'Say which one to predict with `data.positive`, such as `positive: "{spelled[0]}"`.'
    if positive is None:
        if are_flags:
            return 1
        raise ContractError(_TARGET_KEY, f"{labels} {advice}")
    for position, (value, label) in enumerate(zip(values, spelled, strict=True)):
        spellings = [label.lower(), str(value).lower()]
        if are_flags:
            spellings += _SPELLINGS_OF_FLAGS[position]
        if positive.strip().lower() in spellings:
            return position
    raise ContractError(("data", "positive"), f"{labels} {positive!r} is neither. {advice}")
