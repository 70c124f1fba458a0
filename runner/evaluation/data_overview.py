"""Measures the data for the first phase reports. Outcome rates come from discovery rows alone."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from runner.data.labels import each_target
from runner.evaluation import diagnostics
from runner.evaluation.conditions import FEWEST_ROWS
from runner.evaluation.evaluator import Evaluator
from runner.evaluation.strength import column_strength

_ROWS, _COLUMNS, _LEADING = 4000, 300, 10


def data_overview(
    evaluator: Evaluator, visible: Mapping[str, Collection[str]], raw_inputs: Sequence[str], hidden: Mapping[str, str]
) -> dict[str, Any]:
    """Measure the `visible` columns of each table. `hidden` says why each of the others is."""
    dataset, splits, target = (
        evaluator.dataset,
        evaluator.splits,
        evaluator.dataset.target,
    )
    rows, test = splits.discovery[:_ROWS], np.arange(dataset.labelled, dataset.rows.height)
    inputs = evaluator.fitter.prepared({name: dataset.rows[name] for name in raw_inputs[:_COLUMNS]})
    strengths = {n: column_strength(target.task, splits.labels[rows], c.gather(rows)) for n, c in inputs.items()}
    labels, known = each_target(splits.labels)[0], splits.development
    commonest = int(np.bincount(labels[known].astype(int)).argmax()) if target.task == "multiclass" else None
    outcome = labels if commonest is None else 1.0 * (labels == commonest)
    label = "" if target.task == "regression" else f" = {target.classes[1 if commonest is None else commonest]}"
    time = dataset.layout.data.time
    return {
        "task": target.task,
        "outcome": {"name": target.names[0] + label, "mean": float(outcome[known].mean())},
        "file_rows": dataset.heights[0],
        "test_rows": len(test),
        "span": [str(dataset.rows[time].head(dataset.labelled).sort()[end]) for end in (0, -1)] if time else None,
        "description": dataset.description[:4000],
        "tables": [
            {"name": table.name, "coverage": table.coverage, "mean_rows": table.mean_rows}
            | {"columns": [(c.name, c.kind, c.distinct, c.missing) for c in table.columns if c.name in visible[name]]}
            for name, table in evaluator.profiles.items()
        ],
        "hidden": {name: why for name, why in hidden.items() if name not in target.names},
        "rates": [
            {"name": name, "strength": strengths[name]}
            | {"groups": [(g, len(at), float(outcome[rows[at]].mean())) for g, at in groups.items()]}
            for name in sorted(strengths, key=lambda name: -strengths[name])[:_LEADING]
            for groups in [diagnostics.groups(dataset.rows[name].gather(rows))]
        ],
        "shift": {
            name: diagnostics.psi(column.gather(known[:_ROWS]), column.gather(test[:: len(test) // _ROWS + 1]))
            for name, column in inputs.items()
            if len(test) >= FEWEST_ROWS
        },
    }
