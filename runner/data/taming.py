"""Keeps a few labels or weights that dwarf the rest from carrying every model with them, and says where they are.

What is said as a run starts comes from the labels outside the holdout alone, and so does the cap that its rounds have.
"""

from dataclasses import replace

import numpy as np

from runner.contract.data_section import HISTORY
from runner.data.dataset import Dataset
from runner.data.extremes import are_extreme, capped, extreme_size
from runner.data.frames import POSITION
from runner.data.history import without_extreme_outcomes
from runner.data.labels import Floats, Rows, labels_by_target
from runner.data.splits import Splits
from runner.errors import counted, listed
from runner.records.events import Warned

_SHOWN_ROWS = 8
_LABEL_ADVICE = "Correct each, or list it under `missing_values` and set `data.unlabelled: drop`."


def tamed(dataset: Dataset, splits: Splits) -> tuple[Dataset, Splits]:
    """Return the data with extreme weights capped, and the splits with extreme labels capped and with notes of both.

    `Dataset.labels_with_holdout` stays as it is, and the holdout is scored by it.
    """
    splits = replace(splits, notes=[*splits.notes, *_warn_of_labels(dataset, splits), *_warn_of_weights(dataset)])
    if not dataset.layout.caps_extremes:
        return dataset, splits
    if splits.is_regression:
        dataset = _with_tame_history(dataset, splits)
        splits = replace(splits, labels=capped(splits.labels))
    return replace(dataset, weights=capped(dataset.weights)), splits


def _with_tame_history(dataset: Dataset, splits: Splits) -> Dataset:
    """Blank in `history` whatever is capped as a label, and keep its size in the layout for later files."""
    sizes = {}
    for name, labels in zip(dataset.target.names, labels_by_target(splits.labels), strict=True):
        if size := extreme_size(labels):
            sizes[name] = size
    frames = dataset.related.frames
    if not sizes or HISTORY not in frames:
        return dataset
    layout = dataset.layout.model_copy(update={"extreme_outcomes": sizes})
    history = without_extreme_outcomes(frames[HISTORY], layout)
    return replace(dataset, layout=layout, related=dataset.related.changed({HISTORY: history}, layout))


def labels_to_learn(labels: Floats | None, dataset: Dataset, splits: Splits) -> Floats:
    """Return what a fit learns from: the rounds' labels and, if it is given every label, the holdout's, capped too."""
    if labels is None:
        return splits.labels
    if not dataset.layout.caps_extremes or not splits.is_regression:
        return labels
    return capped(_with_holdout(labels, splits))


def extremes_in_holdout(dataset: Dataset, splits: Splits) -> list[Warned]:
    """Return a warning for each target that has extreme labels in the holdout. It names their rows, and no label.

    This reads sealed labels, so it may not be journaled before the holdout is opened.
    """
    if not splits.is_regression:
        return []
    effect = "Such labels decide the holdout's score."
    if dataset.layout.caps_extremes:
        effect = "The final model learns from such labels capped, but they decide the holdout's score."
    holdout = splits.holdout.scored
    labels_of_each = labels_by_target(_with_holdout(dataset.labels_with_holdout, splits))
    warnings = []
    for name, labels in zip(dataset.target.names, labels_of_each, strict=True):
        rows = holdout[are_extreme(labels)[holdout]]
        if len(rows):
            finding = f'"{name}" has {counted(len(rows), "extreme label")} in the holdout, far beyond all the rest'
            reason = f"{finding}: {_places(dataset, rows)}. {effect} {_LABEL_ADVICE}"
            warnings.append(Warned(rule="data.target", reason=reason, needs_person=True))
    return warnings


def _with_holdout(labels: Floats, splits: Splits) -> Floats:
    """Return the labels that the rounds had, with those of the holdout filled in from `labels`."""
    return np.where(np.isnan(splits.labels), labels, splits.labels)


def _warn_of_labels(dataset: Dataset, splits: Splits) -> list[Warned]:
    if not splits.is_regression:
        return []
    effect = "Such labels decide the scores and the predictions."
    if dataset.layout.caps_extremes:
        effect = "Labels are capped to that range, for every model and CV score, unless `data.extremes` is keep."
    warnings = []
    for name, labels in zip(dataset.target.names, labels_by_target(splits.labels), strict=True):
        if finding := _describe_extremes(dataset, name, labels, "extreme label"):
            warnings.append(Warned(rule="data.target", reason=f"{finding} {effect} {_LABEL_ADVICE}", needs_person=True))
    return warnings


def _warn_of_weights(dataset: Dataset) -> list[Warned]:
    finding = _describe_extremes(dataset, str(dataset.layout.data.weight), dataset.weights, "extreme weight")
    if not finding:
        return []
    effect = "The other rows will count for next to nothing."
    if dataset.layout.caps_extremes:
        effect = "Weights are capped to that range, in training and in every score, unless `data.extremes` is keep."
    reason = f"{finding} {effect} Correct each, or leave its row out with `data.where`."
    return [Warned(rule="data.weight", reason=reason, needs_person=True)]


def _describe_extremes(dataset: Dataset, name: str, values: Floats, noun: str) -> str:
    """Say how many of a column's values are extreme, how far they go and where they are, or nothing if none is."""
    is_extreme = are_extreme(values)
    if not is_extreme.any():
        return ""
    farthest = values[np.nanargmax(np.abs(values))]
    others = values[~is_extreme]
    rows = np.flatnonzero(is_extreme)
    return (
        f'"{name}" has {counted(len(rows), noun)}, reaching {farthest:,.6g}: {_places(dataset, rows)}. '
        f"The rest lie from {np.nanmin(others):,.6g} to {np.nanmax(others):,.6g}."
    )


def _places(dataset: Dataset, rows: Rows) -> str:
    """Name these rows by their number among the training file's rows, and by their id if they have one."""
    data = dataset.layout.data
    positions = dataset.rows[POSITION].gather(rows).to_list()
    places = []
    for position, row in sorted(zip(positions, rows, strict=True)):
        identity = f" ({data.id} {dataset.identities[row]})" if data.id else ""
        places.append(f"row {position + 1:,}{identity}")
    return f"in {data.train}, {listed(places, _SHOWN_ROWS)}"
